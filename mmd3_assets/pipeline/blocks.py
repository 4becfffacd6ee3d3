"""What a rewrite or sheets have blocked, so that taking them away cannot make a pass."""

from collections.abc import Mapping

import pandas as pd

from mmd3_assets.files.wording import listed
from mmd3_assets.gate.result import UNMEASURED, Cause, Hold, Result
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.workspace import ItemsTable, Workspace
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records
from mmd3_assets.tasks.metric import ACCURACY


def note_blocks(work: Workspace, evidence: Evidence, results: Mapping[str, Result]) -> None:
    """Keep what each block rests on, until all of that is there and no longer blocks."""
    added = {*work.corpus.sheet_subsets, *work.corpus.asked_rewrites} & evidence.subsets.keys()
    present = {subset: _marks(evidence.subsets[subset].rows) for subset in added}
    for model, result in results.items() if added else ():
        model_id = evidence.version(model).id
        noted = _blocks(work).get(model_id) or {}
        grounds = {subset: set(marks) for subset, marks in noted.items()}
        for subset in added:
            decisions = [d for d in result.decisions if d.slice.subset == subset]
            is_open = any(d.cause in (*UNMEASURED, Cause.PARTIAL) for d in decisions)
            if not is_open and grounds.get(subset, set()) <= present[subset]:
                grounds.pop(subset, None)
            for block in (d for d in decisions if d.verdict == "block"):
                cell = evidence.cells[keys_of(block.slice)[0]]
                missed = cell.items.rows[cell.values[ACCURACY.name] == 0]
                grounds.setdefault(subset, set()).update(_marks(missed))
        record = {subset: sorted(marks) for subset, marks in grounds.items()}
        if record != noted:
            _blocks(work).put(model_id, record)


def holds_for_dropping(work: Workspace) -> dict[str, Hold]:
    """By model, a hold on each that was blocked by what the corpus no longer has."""
    blocks = _blocks(work).all()
    present = {subset: _present(work, subset) for subset in set().union(*blocks.values())}
    versions = Registry(work.store).by_id() if present else {}
    holds = {}
    for model_id in blocks.keys() & versions.keys():
        gone = [name for name, marks in blocks[model_id].items() if not present[name] >= set(marks)]
        if gone:
            holds[versions[model_id].name] = Hold(
                Cause.DROPPED,
                f"texts of {listed(sorted(gone))} that blocked it have been changed or taken away",
                "Bring them back with --pairs or --rewrite, or accept that with a sign-off.",
            )
    return holds


def _present(work: Workspace, subset: str) -> set[str]:
    manifest = work.manifest(ItemsTable.name, subset) if subset in work.subsets else None
    return _marks(work.store.tables.read(manifest, "rows")) if manifest else set()


def _marks(items: pd.DataFrame) -> set[str]:
    """People's texts, or a rewrite's method, since its texts change with the corpus's."""
    marks = items["method"].where(items["method"] != "", items["text"])
    return {fingerprint(mark)[:12] for mark in marks.unique()}


def _blocks(work: Workspace) -> Records:
    return work.store.records("blocks", work.corpus.name)
