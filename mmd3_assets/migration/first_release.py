"""Withdraw the wrong replies and adapters that the first release stored, and the cells on them.

A withdrawn cell keeps its answers, but is stale and counts in no result until the next run makes
it again. Withdrawn replies are kept under `files/withdrawn_replies`. Where nothing shows that a
reply was right, it is withdrawn.

Keys are spelt out here as format 1 made them, so that this does not follow later changes.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

from mmd3_assets.migration.first_release_faults import NO_FAULTS, local_faults, rejudged
from mmd3_assets.models.asking import SECONDS, Reply, Request
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.storage.atomic import AnyPath, children, content_of, contents, write_atomically
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import as_object
from mmd3_assets.tasks.taboo import DESCRIBER, TWP, TWS
from mmd3_assets.tuning.adapters import ELSEWHERE, RECORD, WEIGHTS

_TASKS = {task.name: task for task in (TWP, TWS)}  # The first release had no others.
_DTYPES = ("auto", "float32", "bfloat16", "float16")

Replies = dict[str, dict[str, Any]]  # One file of a log, by request key.
Answer = tuple[str, str, str]  # A request's key, and the text and status of its reply.
Item = tuple[str, str, str, str]  # Corpus, task, subset and clip id.


def withdraw_wrong_answers(store: Store) -> None:
    """The cells go first, so that no cell counts after its replies have gone."""
    review = _Review(store)
    mistrained = review.redirect_adapters()
    logs = review.logs()
    for cell in review.cells("adapters"):
        if cell.info["notes"].get("key") in mistrained:
            _withdraw(store, cell, notes={})  # Without them, nothing can ask the adapter.
    for cell in (*review.cells("predictions"), *review.cells("tuned_predictions")):
        is_mistrained = cell.info["notes"].get("adapter", {}).get("key") in mistrained
        if is_mistrained or not review.is_right(cell, logs):
            _withdraw(store, cell, cell.info["notes"])
    for log in logs:
        for path, replies in log.corrected_files.items():
            _replace_file(store, path, replies)


@dataclass(frozen=True)
class _Answerer:
    """A registered model, plain or with one of its adapters."""

    version: ModelVersion
    tuned_as: str  # An adapter's revision, or a tuned model's name at its host.
    log_names: set[str]  # Those that its replies can be under.


@dataclass
class _ReviewedLog:
    owners: list[_Answerer]
    right_answers: set[Answer] = field(default_factory=set)
    wrong_answers: set[Answer] = field(default_factory=set)
    corrected_files: dict[AnyPath, Replies] = field(default_factory=dict)

    def is_of(self, version: ModelVersion, tuned_as: str) -> bool:
        return any((owner.version, owner.tuned_as) == (version, tuned_as) for owner in self.owners)


class _Review:
    """Judges what a store holds. It works out prompts and faults only for the models in doubt."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions = Registry(store).by_id()
        self._faults = cache(partial(local_faults, store))
        self._requests = cache(self._requests_of)
        self._requests_by_key = cache(self._requests_by_key_of)

    def cells(self, stage: str) -> Iterator[Manifest]:
        """The cells of format 1 that the first release can have had a part in."""
        for cell in self._tables_of(stage):
            if cell.format == 1 and cell.info["rows"]:
                yield cell

    def _tables_of(self, stage: str) -> Iterator[Manifest]:
        """A stage's whole tables for the first release's tasks, in every corpus."""
        tables = self._store.tables
        for corpus in tables.roots():
            for table in tables.under((corpus, stage)):
                if table.key[-1].partition(".")[0] in _TASKS and tables.is_whole(table):
                    yield table

    def redirect_adapters(self) -> set[str]:
        """Lead each key past its mistrained adapter, and return the keys of those.

        The second release trained such a model under a key of its own, which keeps its folder.
        """
        mistrained = set()
        for name, record in self._adapters.items():
            for dtype in _DTYPES:
                data = record["data_fingerprint"]
                plain_key = _adapter_key(record, dtype, data)
                mended_key = _adapter_key(record, dtype, fingerprint(data, "chat_answers"))
                if name == plain_key and self._is_mistrained(record):
                    mistrained.add(name)
                elif name != mended_key:
                    continue
                self._store.records(ELSEWHERE).put(plain_key, {"key": mended_key})
        return mistrained

    def logs(self) -> list[_ReviewedLog]:
        folders = children(self._store.root / "answers" / "models")
        names = {folder.name for folder in folders}
        return [self._reviewed(folder, names) for folder in folders]

    def is_right(self, cell: Manifest, logs: list[_ReviewedLog]) -> bool:
        """Whether each answer of the first release in the cell is a reply that still counts."""
        notes = cell.info["notes"]
        is_imported = "scope" not in notes and "adapter" not in notes
        if is_imported or notes.get("has no reply of the first release", "edition" in notes):
            return True
        corpus, _, model, _ = cell.key
        version = self._versions.get(model)
        if version is None:
            return False  # It was removed, and may come back.
        if version.kind not in ("hf", "openai"):
            return True
        if version.kind == "hf" and self._faults(version.source, version.revision) == NO_FAULTS:
            return True
        adapter = notes.get("adapter", {})
        tuned_as = adapter.get("hosted_as") or adapter.get("revision", "")
        cell_logs = [log for log in logs if log.is_of(version, tuned_as)]
        for row in self._store.tables.read(cell).query("status != 'failed'").to_dict("records"):
            request = self._requests(model).get(
                (corpus, row["task"], row["subset"], row["clip_id"])
            )
            if request is None:
                return False
            answer = (request.key, row["raw"], row["status"])
            is_backed = any(answer in log.right_answers for log in cell_logs)
            if not is_backed or any(answer in log.wrong_answers for log in cell_logs):
                return False
        return True

    def _reviewed(self, folder: AnyPath, log_names: set[str]) -> _ReviewedLog:
        paths = children(folder)
        files = [_replies_in(content) for content in contents(paths)]
        replies = [(key, reply) for file in files for key, reply in file.items()]
        # The second release's reply took the place of an earlier one, but now the earliest wins.
        asked_again = {key for key, reply in replies if "edition" in reply["details"]}
        sources = {reply["details"].get("sent", {}).get("model") for _, reply in replies}
        log = _ReviewedLog(self._owners(folder.name, log_names, sources))
        versions = [owner.version for owner in log.owners]
        for path, file in zip(paths, files, strict=True):
            kept: Replies = {}
            for key, stored in file.items():
                if not _is_in_doubt(stored):
                    kept[key] = stored
                elif key not in asked_again:
                    reply = Reply(**stored)
                    corrected = self._corrected(key, reply, versions)
                    if corrected != reply:
                        log.wrong_answers.add((key, reply.raw, reply.status))
                    if corrected:
                        kept[key] = stored | {
                            "status": corrected.status,
                            "reason": corrected.reason,
                        }
            log.right_answers.update((key, r["raw"], r["status"]) for key, r in kept.items())
            if kept != file:
                log.corrected_files[path] = kept
        return log

    def _owners(self, name: str, log_names: set[str], sources: set[str]) -> list[_Answerer]:
        owners = [answerer for answerer in self._answerers if name in answerer.log_names]
        # The name of an Azure log holds its API version, which only the settings have.
        return owners or [
            answerer
            for answerer in self._answerers
            if answerer.version.kind == "openai"
            and (answerer.tuned_as or answerer.version.source) in sources
            and not answerer.log_names & log_names
        ]

    def _corrected(self, key: str, reply: Reply, owners: list[ModelVersion]) -> Reply | None:
        """The reply as it deserves to be kept, or None to withdraw it."""
        known = (self._requests_by_key(owner.id).get(key) for owner in owners)
        if "sent" in reply.details:
            request = next(filter(None, known), None)
            if request is None and not _is_rewrite(reply):
                return None
            all_settings = [owner.protocol.request for owner in owners] or [RequestSettings()]
            verdicts = [rejudged(reply, request or Request(), chosen) for chosen in all_settings]
            return verdicts[0] if all(verdicts) else None
        if not owners:
            return reply if _is_rewrite(reply) else None
        faults = self._faults(owners[0].source, owners[0].revision)
        if faults == NO_FAULTS:
            return reply
        request = next(filter(None, known), None)
        return reply if request and not faults.spoil(request) else None

    def _is_mistrained(self, record: dict[str, Any]) -> bool:
        is_first_release = "optimiser" not in record
        if not is_first_release or record["prompt"] == "primed":
            return False
        return self._faults(record["base"], record["base_revision"]).chat_answers

    @cached_property
    def _adapters(self) -> dict[str, dict[str, Any]]:
        """The record of each training, by the name of its folder."""
        records = {}
        for folder in children(self._store.file("adapters")):
            record = as_object(content_of(folder / RECORD))
            if record and "data_fingerprint" in record:
                records[folder.name] = record
        return records

    @cached_property
    def _answerers(self) -> list[_Answerer]:
        revisions = [fingerprint(key, r["files"][WEIGHTS]) for key, r in self._adapters.items()]
        answerers = []
        for version in self._versions.values():
            if version.kind == "hf":
                for tuned_as in ("", *revisions):
                    adapter = tuned_as or version.adapter_revision
                    logs = {_local_log(version, adapter, dtype) for dtype in _DTYPES}
                    answerers.append(_Answerer(version, tuned_as, logs))
            elif version.kind == "openai":
                log = _hosted_log(version, version.source, version.revision)
                answerers.append(_Answerer(version, "", {log}))
        for cell in self._tables_of("adapters"):
            tuned_as = cell.info["notes"].get("hosted_as")
            if tuned_as and cell.key[2] in self._versions:
                version = self._versions[cell.key[2]]
                answerers.append(_Answerer(version, tuned_as, {_hosted_log(version, tuned_as, "")}))
        return answerers

    def _requests_of(self, model: str) -> dict[Item, Request]:
        """What a model is asked for each stored question."""
        version = self._versions[model]
        tables = self._store.tables
        requests = {}
        for questions in self._tables_of("questions"):
            corpus, _, problem = questions.key
            task, _, subset = problem.partition(".")
            candidates = tables.read(questions, "candidates")
            if version.protocol.candidates == "own":
                candidates = candidates[candidates["own"]]
            offered = tuple(candidates["candidate"])
            rows = tables.read(questions)
            for clip_id, text in zip(rows["clip_id"], rows["text"], strict=True):
                request = _TASKS[task].request(version, text, offered)
                requests[corpus, task, subset, clip_id] = request
        return requests

    def _requests_by_key_of(self, model: str) -> dict[str, Request]:
        return {request.key: request for request in self._requests(model).values()}


def _replies_in(content: bytes) -> Replies:
    """The replies in one file of a log. A damaged file is left for `mmd3 doctor`."""
    replies = as_object(content) or {}
    is_whole = all(isinstance(reply, dict) and "details" in reply for reply in replies.values())
    return replies if is_whole else {}


def _is_in_doubt(reply: dict[str, Any]) -> bool:
    """Whether it is the first release's, from a hosted model or a local language model."""
    details = reply["details"].keys()
    return bool(details & {"sent", "device"}) and not details & {"edition", SECONDS}


def _is_rewrite(reply: Reply) -> bool:
    """Whether it is a rewritten conversation, which is checked each time that it is used."""
    return f"{DESCRIBER}:" in reply.raw


def _withdraw(store: Store, cell: Manifest, notes: dict[str, Any]) -> None:
    """An answer without the hash of its question is left out of the scores, and reported."""
    parts = {part: store.tables.read(cell, part) for part in cell.parts}
    if "question_hash" in parts["rows"]:
        parts["rows"] = parts["rows"].assign(question_hash="")
    store.tables.write(cell.key, parts, inputs="withdrawn", info=cell.info | {"notes": notes})


def _replace_file(store: Store, path: AnyPath, replies: Replies) -> None:
    original = store.file("withdrawn_replies", path.parent.name, path.name)
    if not original.exists():
        write_atomically(original, path.read_bytes())
    write_atomically(path, json.dumps(replies).encode())


def _adapter_key(record: dict[str, Any], dtype: str, data_fingerprint: str) -> str:
    protocol = ModelProtocol(quantisation=record["quantisation"], tuning=record["recipe"])
    chosen = protocol.model_dump(mode="json", exclude_defaults=True)
    return fingerprint(
        (record["base"], record["base_revision"]), chosen, dtype, data_fingerprint, 1
    )


def _local_log(version: ModelVersion, adapter_revision: str, dtype: str) -> str:
    identity = {
        "kind": "hf",
        "source": version.source,
        "revision": version.revision,
        "quantisation": version.protocol.quantisation,
        "adapter": adapter_revision,
        "dtype": dtype,
        "decoding": 1,
    }
    return fingerprint(identity)


def _hosted_log(version: ModelVersion, source: str, revision: str) -> str:
    settings = version.protocol.request
    identity = {
        "kind": "openai",
        "address": version.address,
        "api_version": "",
        "model": source,
        "revision": revision,
        "request": settings.model_dump(mode="json", exclude_defaults=True, exclude={"endpoint"}),
    }
    return fingerprint(identity)
