"""What a rewrite, sheets or a judge have blocked, so that taking them away cannot make a pass.

A later version of a blocked model inherits those texts, until it has faced them itself.
"""

from collections.abc import Iterator, Mapping

import pandas as pd
from pydantic import BaseModel

from mmd3_assets.files.frames import Flags
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.result import UNMEASURED, Cause, Hold, Result
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.history import losses_since_blocks, note_results, note_sign_offs
from mmd3_assets.pipeline.workspace import ItemsTable, Workspace
from mmd3_assets.stats.evidence import NOT_ASKED, Cell, Evidence
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records
from mmd3_assets.tasks.metric import ACCEPTANCE, Metric

_Mark = tuple[str, str]  # A subset, and the digest of one of its texts or of its method.
_JUDGE: _Mark = ("", "judge")
_RESTORE = "Put back what was left out. A sign-off accepts its loss for later versions too."


class _Noted(BaseModel):
    """One version's record."""

    blocked_by: set[_Mark] = set()
    faced: set[_Mark] = set()  # Of what blocked its earlier versions.
    is_accepted: bool = False  # Someone has signed off their loss, so later versions are free.


def note_blocks(
    work: Workspace, evidence: Evidence, results: Mapping[str, Result], *, is_trial: bool = False
) -> None:
    """Keep what each block rests on, until all of that is there and no longer blocks.

    A trial under a command's flags can add a block, and clears none.
    """
    if work.store.is_read_only:
        return
    if not work.corpus.demonstration:
        note_results(work, evidence, results, holds_for_dropping(work), is_trial=is_trial)
    added = {*work.corpus.sheet_subsets, *work.corpus.asked_rewrites} & evidence.subsets.keys()
    if not (added or work.corpus.judge):
        return
    present = {subset: _marks(work, subset, evidence.subsets[subset].rows) for subset in added}
    for version, earlier, inherited in _lineage(work):
        noted = earlier.model_copy(deep=True)
        for subset in added if version.name in results else ():
            decisions = [d for d in results[version.name].decisions if d.slice.subset == subset]
            if not (is_trial or any(d.cause in (*UNMEASURED, Cause.PARTIAL) for d in decisions)):
                noted.faced |= inherited & present[subset]
                if {mark for mark in noted.blocked_by if mark[0] == subset} <= present[subset]:
                    noted.blocked_by -= present[subset]
            for block in (d for d in decisions if d.verdict == "block"):
                cell = evidence.cells[keys_of(block.slice)[0]]
                metric = evidence.corpus.metrics.get(block.metric, cell.metrics[0])
                missed = cell.items.rows[_is_missed(cell, metric)]
                noted.blocked_by |= _marks(work, subset, missed)
        if work.corpus.judge and version.name in results:
            _note_judge(noted, results[version.name], inherited, is_trial=is_trial)
        noted.is_accepted &= noted.blocked_by <= earlier.blocked_by
        if noted != earlier:
            _keep(work, version, noted)


def _is_missed(cell: Cell, metric: Metric) -> Flags:
    scores = cell.values[metric.name]
    return (cell.status != NOT_ASKED) & ~cell.lacking & ~metric.is_good(scores)


def _note_judge(noted: _Noted, result: Result, inherited: set[_Mark], *, is_trial: bool) -> None:
    """Another judge or criterion is the user's choice, and only having none is a loss."""
    graded = [decision for decision in result.decisions if decision.metric == ACCEPTANCE.name]
    if any(decision.verdict == "block" for decision in graded):
        noted.blocked_by.add(_JUDGE)
    elif not is_trial and {decision.verdict for decision in graded} == {"pass"}:
        noted.blocked_by.discard(_JUDGE)
        noted.faced |= inherited & {_JUDGE}


def note_acceptance(work: Workspace, results: Mapping[str, Result]) -> None:
    """End the inheritance at each version whose hold is signed off."""
    accepted = {name for name, result in results.items() if result.is_signed_off}
    if not accepted or work.store.is_read_only:
        return
    note_sign_offs(work, accepted)
    held = accepted & _holds_for_additions(work).keys()
    for version, noted, _ in _lineage(work):
        if version.name in held and not noted.is_accepted:
            _keep(work, version, noted.model_copy(update={"is_accepted": True}))


def holds_for_dropping(work: Workspace) -> dict[str, Hold]:
    """By model, a hold on each whose line was blocked by what the corpus no longer has."""
    losses = losses_since_blocks(work).items()
    holds = {name: Hold(Cause.DROPPED, loss, _RESTORE) for name, loss in losses}
    return holds | _holds_for_additions(work)


def _holds_for_additions(work: Workspace) -> dict[str, Hold]:
    if not _blocks(work).names():
        return {}
    owed = {
        version.name: noted.blocked_by | (inherited - noted.faced)
        for version, noted, inherited in _lineage(work)
    }
    subsets = {subset for marks in owed.values() for subset, _ in marks}
    present = set[_Mark]().union(*(_present(work, subset) for subset in subsets))
    present |= {_JUDGE} if work.corpus.judge else set()
    return {name: _hold(marks - present) for name, marks in owed.items() if marks - present}


def _hold(gone: set[_Mark]) -> Hold:
    if _JUDGE in gone:
        return Hold(
            Cause.DROPPED,
            "the judge that blocked it or an earlier version has been taken away",
            "Bring it back with --judge, or accept that with a sign-off.",
        )
    return Hold(
        Cause.DROPPED,
        f"texts of {listed(sorted({subset for subset, _ in gone}))} that blocked it or an earlier "
        "version have been changed or taken away",
        "Bring them back with --pairs or --rewrite, or accept that with a sign-off.",
    )


def _lineage(work: Workspace) -> Iterator[tuple[ModelVersion, _Noted, set[_Mark]]]:
    """Each version with its record, and with what it inherits. The oldest comes first."""

    def record_of(version: ModelVersion) -> _Noted:
        return _Noted.model_validate(_blocks(work).get(version.id) or {})

    by_family: dict[str, set[_Mark]] = {}
    for version in Registry(work.store).all().values():
        inherited = by_family.get(version.family, set())
        yield version, record_of(version), inherited
        noted = record_of(version)  # As the caller has left it.
        owed = noted.blocked_by | (inherited - noted.faced)
        by_family[version.family] = set() if noted.is_accepted else owed


def _keep(work: Workspace, version: ModelVersion, noted: _Noted) -> None:
    marks = {"blocked_by": sorted(noted.blocked_by), "faced": sorted(noted.faced)}
    _blocks(work).put(version.id, {**marks, "is_accepted": noted.is_accepted})


def _present(work: Workspace, subset: str) -> set[_Mark]:
    manifest = work.manifest(ItemsTable.name, subset) if subset in work.subsets else None
    return _marks(work, subset, work.store.tables.read(manifest, "rows")) if manifest else set()


def _marks(work: Workspace, subset: str, items: pd.DataFrame) -> set[_Mark]:
    """The texts, or for those that a program makes anew from the corpus's, how it does that."""
    rewrite = work.rewrites.get(subset)
    if rewrite and not rewrite.file:
        method = rewrite.model_dump(mode="json", exclude_defaults=True), work.settings.data.seed
        return {(subset, fingerprint(method)[:12])}
    return {(subset, fingerprint(text)[:12]) for text in items["text"].unique()}


def _blocks(work: Workspace) -> Records:
    return work.store.records("blocks", work.corpus.name)
