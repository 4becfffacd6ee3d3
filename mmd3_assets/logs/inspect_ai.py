"""Inspect's logs: one JSON document, or an .eval archive with a member for each sample."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mmd3_assets.files.cells import FileProblem, check_size
from mmd3_assets.logs.samples import Log, Sample
from mmd3_assets.storage.hashing import fingerprint

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MOST_UNPACKED_BYTES = 50 * 2**30
ARCHIVE_FAULTS = (zipfile.BadZipFile, ZstdError, EOFError, json.JSONDecodeError)
_HEADERS = ("header.json", "_journal/start.json")  # The first is written when the run ends.
_NEWEST_FORMAT = 2  # Inspect's LOG_SCHEMA_VERSION. It too refuses a later one.
_SETUP = ("task", "task_version", "task_args", "model_args", "model_generate_config", "model_roles")
_GRADES = {"C": "correct", "P": "partial", "I": "incorrect", "N": "incorrect"}
# Its built-in scorers. One that a task uses twice gets a number.
_STANDARD_SCORES = (
    r"(scores\.)?(includes|match|pattern|answer|exact|f1|choice|math|model_graded_(qa|fact))"
    r"\d*(\.value)?"
)


def is_inspect(document: dict[str, Any]) -> bool:
    about = document.get("eval")
    return isinstance(about, dict) and {"task", "model"} <= about.keys()


def inspect_archive(path: Path) -> Log | None:
    with zipfile.ZipFile(path) as archive:
        # A sample that was tried again is there twice, and the later one counts.
        members = {member.filename: member for member in archive.infolist()}
        header = next((members[name] for name in _HEADERS if name in members), None)
        if header is None:
            return None
        check_size(max(member.file_size for member in members.values()))
        if sum(member.file_size for member in members.values()) > MOST_UNPACKED_BYTES:
            raise FileProblem(f"it unpacks to over {MOST_UNPACKED_BYTES // 2**30} GiB. Split it.")
        document = json.loads(archive.read(header))

    def samples() -> Iterator[Any]:
        with zipfile.ZipFile(path) as archive:
            for name in sorted(members):
                if name.startswith("samples/") and name.endswith(".json"):
                    yield json.loads(archive.read(name))

    return inspect_log(document, samples())


def inspect_log(document: dict[str, Any], samples: Iterable[Any]) -> Log:
    version = document.get("version", _NEWEST_FORMAT)
    if version not in range(1, _NEWEST_FORMAT + 1):
        raise FileProblem(
            f"it has version {version!r} of Inspect's format, and this mmd3 reads versions up to "
            f"{_NEWEST_FORMAT}. Upgrade mmd3."
        )
    about = document["eval"]
    status = document.get("status", "started")
    return Log(
        tool="Inspect",
        task=about["task"],
        samples=(_sample(row, sample, about) for row, sample in enumerate(samples, 1)),
        holder="metadata",
        standard_scores=_STANDARD_SCORES,
        setup=fingerprint(document.get("plan"), [about.get(name) for name in _SETUP]),
        doubt="" if status == "success" else f"its status is {status}, so samples may be missing",
        reported=_reported(document.get("results") or {}),
    )


def _reported(results: dict[str, Any]) -> dict[str, float]:
    """The log's own figure for each score, under both of the score's names."""
    figures = {}
    for score in results.get("scores") or []:
        metric = score["metrics"].get("accuracy") or score["metrics"].get("mean")
        if metric:
            figures[score["name"]] = metric["value"]
            figures[f"{score['scorer']}.{score['name']}"] = metric["value"]
    return figures


def _flat_scores(name: str, value: Any) -> dict[str, Any]:
    """A scorer's scores by name. It can give several."""
    if isinstance(value, dict):
        return {f"{name}.{key}": inner for key, inner in value.items()}
    return {name: value}


def _sample(row: int, sample: dict[str, Any], about: dict[str, Any]) -> Sample:
    given = sample.get("scores") or {}
    if sample.get("score"):  # The first format has one score, without its scorer's name.
        given = {"score": sample["score"]}
    scores = {
        name: _GRADES.get(value, value) if isinstance(value, str) else value
        for scorer, score in given.items()
        for name, value in _flat_scores(scorer, score.get("value")).items()
    }
    asked = sample["input"]
    output = sample.get("output") or {}
    messages = [asked] if isinstance(asked, str) else [message["content"] for message in asked]
    text = messages[-1]
    choices = sample.get("choices") or ()
    return Sample(
        row=row,
        name=str(sample["id"]),
        item=fingerprint(str(sample["id"]), text),
        fields={**sample, "eval": about},
        scores=scores,
        run={"model": about["model"]},
        text=text,
        prompt=[*messages, *choices],
        expected=sample.get("target"),
        answer=output.get("completion"),
        errored=bool(sample.get("error") or sample.get("invalidation")),
        options=len(choices),
    )
