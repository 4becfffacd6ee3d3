"""The errors behind one of a corpus's decisions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmd3_assets.gate.result import Slice
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.stats.evidence import Cell, Evidence
from mmd3_assets.stats.failures import Failures, failures_of
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.vocabulary import EvaluatedSplit


def failures_in(evidence: Evidence, slice: Slice, *, no_text: bool) -> Failures:
    cell, other = (evidence.comparable[key] for key in keys_of(slice))
    split = slice.items
    ours, theirs = _answers(cell, split), _answers(other, split)
    places = np.arange(len(cell.status))
    if cell.items is not other.items:
        places = cell.outcomes(ACCURACY, split).partners_in(other.outcomes(ACCURACY, split))
    partners = theirs.index.get_indexer(places[ours.index])
    groupings = {"Label": "target"} if cell.task.has_labels else {}
    failures = failures_of(ours, theirs, partners, groupings | {"Category": "category"})
    if other.is_saved:  # A file holds no answers to compare with.
        failures = replace(failures, confusions=[])
    if not no_text:
        return failures
    labels = set(evidence.items["target"]) if cell.task.has_labels else set()
    between_labels = [c for c in failures.confusions if {c.target, c.answer} <= labels]
    return replace(failures, examples=[], confusions=between_labels)


def _answers(cell: Cell, split: EvaluatedSplit) -> pd.DataFrame:
    """The items that count, with their answers, indexed by their places in the subset."""
    scores = cell.outcomes(ACCURACY, split)
    rows = cell.items.rows.reset_index(drop=True)
    in_brackets = np.char.add(np.char.add("(", cell.status), ")")
    said = np.where(cell.status == "ok", cell.answers, in_brackets)
    answers = rows.reindex(columns=["text", "target", "category"], fill_value="").assign(
        id=rows["clip_id"], answer=said, correct=scores.score > 0
    )
    return answers[scores.counted]
