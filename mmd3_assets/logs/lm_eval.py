"""What lm-eval writes with --log_samples: a line for each document and filter."""

import re
from collections.abc import Iterator
from typing import Any

from mmd3_assets.logs.samples import Log, Sample
from mmd3_assets.storage.hashing import fingerprint

_FILE = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT[\d.-]+\.jsonl?(?:\.gz)?")
# Where a line does not list its metrics, they are all its fields but these.
_NOT_METRICS = re.compile(r"doc|doc_id|target|arguments|(filtered_)?resps|filter|\w+_hash")
_STANDARD_SCORES = (
    r"acc(_norm|_mutual_info|_all|_bytes)?|exact_match|em|f1|mc[12]|math_verify|pass(@|_at_)\d+"
    r"|(prompt_level_(strict|loose)|bleu|rouge[12L])_acc"
)


def is_lm_eval(first: dict[str, Any]) -> bool:
    return {"doc_id", "doc", "filtered_resps"} <= first.keys()


def lm_eval_log(lines: Iterator[tuple[int, Any]], file_name: str) -> Log:
    named = _FILE.fullmatch(file_name)
    return Log(
        "lm-eval",
        named[1] if named else "",
        (_sample(*line) for line in lines),
        "doc",
        standard_scores=_STANDARD_SCORES,
        if_doubled="Give the file of one run, from an lm-eval that names each line's filter",
    )


def _texts_in(requests: Any) -> Iterator[str]:
    """Each request's context and continuation. A multiple-choice item has a request an option."""
    for request in _values(requests):
        yield from (argument for argument in _values(request) if isinstance(argument, str))


def _values(holder: Any) -> list[Any]:
    """The members of a list, or of the object with numbered keys that a later lm-eval writes."""
    if isinstance(holder, dict):
        return list(holder.values())
    return holder if isinstance(holder, list) else [holder]


def _sample(row: int, line: dict[str, Any]) -> Sample:
    metrics = line.get("metrics") or [name for name in line if not _NOT_METRICS.fullmatch(name)]
    item = fingerprint(line["doc"])
    replies = line["filtered_resps"]
    asked = list(_texts_in(line.get("arguments")))
    text = line["doc"].get("text") or line["doc"].get("question") or next(iter(asked), "")
    if not asked and text:
        asked = [text, line["doc"].get("choices")]
    return Sample(
        row=row,
        name=f"{line['doc_id']}-{item[:6]}",  # Every task counts its documents from 0.
        item=item,
        turn=f"{line['doc_id']} {item}",
        fields=line,
        scores={name: line.get(name) for name in metrics},
        run={"filter": line["filter"]} if "filter" in line else {},
        text=text,
        prompt=asked,
        expected=line.get("target"),
        answer=replies[0] if len(replies) == 1 and isinstance(replies[0], str) else "",
        options=len(replies) if isinstance(replies[0], list) else 0,  # Each has its likelihood.
    )
