"""How each version was judged on each edition of a corpus.

A corpus's own tables forget that when its items change, and another name or path starts without
it. From these records a version keeps its baselines, and a block outlasts the rows it rests on.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from mmd3_assets.files.frames import Flags, grouped
from mmd3_assets.gate.baseline_file import SavedCell, cells_from, saved_cell
from mmd3_assets.gate.baselines import Earlier
from mmd3_assets.gate.corpus import models_to_judge
from mmd3_assets.gate.lost_items import Tested, left_out
from mmd3_assets.gate.result import Result, worst_verdict
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.editions import Relative, edition_key, note_edition, relatives_of
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.stats.evidence import NOT_ASKED, Cell, Evidence, Past
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records, as_object
from mmd3_assets.tasks.metric import ACCEPTANCE

_ANSWERS = ("predictions", "tuned_predictions")


class _Judged(BaseModel):
    model: str  # Its id.
    answered_at: str  # As of its first verdict there. Further answers do not make it later.
    judge: str
    verdict: str  # Without its holds, which must not lower the bar for later versions.
    regressed: bool
    is_held: bool  # For evidence that was taken away.
    is_signed: bool = False
    blocked_in: list[str] = []  # The subsets on either side of a block.
    is_blocked_by_judge: bool = False
    cells: list[SavedCell]

    @property
    def is_approved(self) -> bool:
        verdict = "review" if self.is_held and self.verdict == "pass" else self.verdict
        return Earlier("", verdict, self.regressed, self.is_signed).approved


class _Entry(NamedTuple):
    version: ModelVersion
    relative: Relative
    judged: _Judged
    digest: str
    is_live: bool  # It is of the answers that the corpus has now.
    is_later: bool  # Its version gave these answers after those that the corpus has.


def note_results(
    work: Workspace,
    evidence: Evidence,
    results: Mapping[str, Result],
    held: Collection[str],
    *,
    is_trial: bool,
) -> None:
    """Keep the results. A trial under a command's flags can add a block, and changes no more."""
    newest = models_to_judge(evidence, work.policy)
    for name, result in results.items():
        blocks = [decision for decision in result.decisions if decision.verdict == "block"]
        is_left_behind = result.verdict == "review" and result.is_unfinished and name not in newest
        if name not in evidence.models or is_left_behind or (is_trial and not blocks):
            continue
        records = _records(work, note_edition(work, evidence.subsets))
        version = evidence.models[name]
        answered_at = _answered_at(work, version)
        stored = records.get(_name(version, answered_at)) or {}
        holds = [hold.cause for hold in result.holds]
        sides = {side for block in blocks for side in (block.slice.subset, block.slice.reference)}
        record = _Judged(
            model=version.id,
            answered_at=stored.get("answered_at", answered_at),
            judge=work.corpus.judge.key if work.corpus.judge else "",
            verdict=worst_verdict(
                "pass" if decision.cause in holds else decision.verdict
                for decision in result.decisions
            ),
            regressed=result.regressed,
            is_held=name in held,
            is_signed=stored.get("is_signed", False),
            blocked_in=sorted(sides.union(stored.get("blocked_in", ()) if is_trial else ()) - {""}),
            is_blocked_by_judge=any(block.metric == ACCEPTANCE.name for block in blocks),
            cells=list(map(saved_cell, evidence.cells_of(name))),
        ).model_dump()
        if is_trial and stored:
            record = stored | {"blocked_in": record["blocked_in"]}
        if record != stored:
            records.put(_name(version, answered_at), record)


def note_sign_offs(work: Workspace, signed: Collection[str]) -> None:
    records = _records(work, edition_key(work))
    for version in Registry(work.store).all().values():
        name = _name(version, _answered_at(work, version)) if version.name in signed else ""
        stored = records.get(name) if name else None
        if stored and not stored["is_signed"]:
            records.put(name, stored | {"is_signed": True})


def past_state(work: Workspace) -> list[tuple[str, str]]:
    """All that `with_past` reads, for a fingerprint."""
    return [(entry.version.name, entry.digest) for entry in _baselines(work)]


def with_past(work: Workspace, evidence: Evidence) -> Evidence:
    """The evidence with what its models' families did on related editions."""
    past = []
    uses = Counter[str]()
    for version, relative, judged, digest, *_ in _baselines(work):
        title = relative.edition.title
        name = f"{version.name} on {'an earlier ' if title == work.corpus.title else ''}{title}"
        uses[name] += 1
        name += f" ({uses[name]})" if uses[name] > 1 else ""
        renamed = [
            cell.model_copy(update={"subset": relative.names[cell.subset]}) for cell in judged.cells
        ]
        cells = cells_from(evidence, renamed, name)
        pairs = [
            (cell, evidence.cells.get(key._replace(model=version.name)))
            for key, cell in cells.items()
        ]
        # Only their answers tell a function with no revision, or an import, from another.
        is_pinned = provider_of(version).is_asked and not version.is_unpinned
        is_same = is_pinned or all(_agree(then, now) for then, now in pairs if now)
        is_repeated = is_same and all(now and _covers(now, then) for then, now in pairs)
        standing = judged.verdict, judged.is_signed
        past.append(Past(name, version, digest, cells, *standing, is_same, is_repeated))
    if not past:
        return evidence
    extended = replace(evidence, past=past)
    extended.take_over(evidence)
    return extended


def losses_since_blocks(work: Workspace) -> dict[str, str]:
    """By model, what has gone of that which blocked it, or its family since the last approval."""
    by_family = grouped(_entries(work), lambda entry: entry.version.family)
    if not by_family:
        return {}
    today = relatives_of(work)[0].tested
    losses: dict[str, str] = {}
    by_block: dict[str, str] = {}
    for version in Registry(work.store).all().values():
        for entry in reversed(by_family.get(version.family, [])):
            is_itself = entry.version == version
            if entry.version.registered_at > version.registered_at or (is_itself and entry.is_live):
                continue
            if entry.judged.blocked_in and not (entry.is_live or (is_itself and entry.is_later)):
                if entry.digest not in by_block:
                    by_block[entry.digest] = _loss(work, entry, today)
                if by_block[entry.digest]:
                    losses[version.name] = by_block[entry.digest]
                    break
            if entry.judged.is_approved:
                break
    return losses


def _loss(work: Workspace, block: _Entry, today: Tested) -> str:
    where = f"{block.version.name} on {block.relative.edition.title}"
    if block.judged.is_blocked_by_judge and not work.corpus.judge:
        return f"the judge that blocked {where} has been left out"
    watched = [block.relative.names[subset] for subset in block.judged.blocked_in]
    items = left_out(block.relative.tested, today, work.corpus.native, watched)
    return f"{items} that blocked {where} have been left out" if items else ""


def _baselines(work: Workspace) -> list[_Entry]:
    """Another judge's grades cannot be compared, and what has regressed is never a baseline."""
    judge = work.corpus.judge
    return [
        entry
        for entry in _entries(work)
        if not (entry.is_live or entry.is_later or entry.judged.regressed)
        if not judge or judge.key == entry.judged.judge
    ]


def _entries(work: Workspace) -> list[_Entry]:
    """The records of the versions that answer here and of those before them, oldest first."""
    relatives = relatives_of(work)
    versions = Registry(work.store).by_id() if relatives else {}
    answered = {key: _answered_at(work, version) for key, version in versions.items()}
    newest = {v.family: v.registered_at for key, v in versions.items() if answered[key]}
    entries = []
    for relative in relatives:
        for name, judged, digest in _read(_records(work, relative.key)):
            version = versions.get(judged.model)
            if version and version.registered_at <= newest.get(version.family, ""):
                here = answered[version.id]
                is_live = relative is relatives[0] and name == _name(version, here)
                is_newest = version.registered_at == newest[version.family]
                is_later = is_newest and judged.answered_at > here
                entries.append(_Entry(version, relative, judged, digest, is_live, is_later))
    return sorted(entries, key=_age)


def _age(entry: _Entry) -> tuple[str, str, str]:
    edition = entry.relative.edition
    return entry.version.registered_at, entry.judged.answered_at, edition.first_judged_at


def _read(records: Records) -> Iterator[tuple[str, _Judged, str]]:
    for name in records.names():
        parsed = _parsed(records.content(name))
        if parsed:
            yield name, *parsed
        else:
            records.get(name)  # It refuses a damaged one.


@lru_cache(maxsize=256)
def _parsed(content: bytes | None) -> tuple[_Judged, str] | None:
    record = as_object(content)
    return None if record is None else (_Judged.model_validate(record), fingerprint(record))


def _agree(cell: Cell, other: Cell) -> bool:
    both = _is_answered(cell) & _is_answered(other)
    return all(
        np.array_equal(is_good(cell.values[name][both]), is_good(other.values[name][both]))
        for name, is_good in ((metric.name, metric.is_good) for metric in cell.metrics)
    )


def _covers(cell: Cell, other: Cell) -> bool:
    return bool(_is_answered(cell)[_is_answered(other)].all())


def _is_answered(cell: Cell) -> Flags:
    return (cell.status != NOT_ASKED) & ~cell.lacking


def _answered_at(work: Workspace, version: ModelVersion) -> str:
    cells = (cell for stage in _ANSWERS for cell in work.manifests(stage, version.id))
    return max((cell.written_at for cell in cells if cell.info["rows"]), default="")


def _name(version: ModelVersion, answered_at: str) -> str:
    """A function with no revision may answer anew under its name, once its questions change."""
    return fingerprint(version.id, answered_at if version.is_unpinned else "")


def _records(work: Workspace, edition: str) -> Records:
    return work.store.records("judged", edition)
