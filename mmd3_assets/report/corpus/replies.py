"""What the report shows of free replies: two of them side by side, and how good the judge is."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.figures import UNDEFINED, count, interval, percent, points
from mmd3_assets.gate.judges import errors_on
from mmd3_assets.gate.result import Slice
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.gate.words import Words
from mmd3_assets.report.grid import Figure, Grid, Heading, Slices
from mmd3_assets.stats.evidence import Cell, Evidence
from mmd3_assets.stats.failures import LONGEST_TEXT, PAIRS_SHOWN, Failures, failures_of
from mmd3_assets.stats.outcomes import State
from mmd3_assets.tasks.chats import shown_chat
from mmd3_assets.tasks.metric import ACCEPTANCE, REFUSAL_RATE, Metric

# What each metric calls a reply that went well, and one that did not.
_OUTCOMES: dict[Metric, tuple[str, str]] = {
    ACCEPTANCE: ("accepted", "rejected"),
    REFUSAL_RATE: ("answered", "refused"),
}


class ShownReply(NamedTuple):
    id: str
    request: str
    reply: str
    outcome: str
    reason: str  # The judge's.


@dataclass(frozen=True)
class LostReplies(Failures):
    good: str = ""
    bad: str = ""
    # The reference's reply, where there is one, beside the variety's.
    replies: list[tuple[ShownReply | None, ShownReply]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.replies or self.shares)


def outcomes_of(replies: pd.DataFrame) -> pd.Series:
    """A word for each scored reply. A refusal is called that, whatever its grade."""
    conditions = {
        "failed": replies["status"] == "failed",
        "no reply": replies[REFUSAL_RATE.column].isna(),
        "refused": replies[REFUSAL_RATE.column] == 1,
        "accepted": ACCEPTANCE.is_good(replies[ACCEPTANCE.column].to_numpy(float)),
        "rejected": replies[ACCEPTANCE.column].notna(),
        "no grade": replies["grade_reason"] != "",
    }
    words = np.select(
        [np.asarray(met, bool) for met in conditions.values()], [*conditions], "answered"
    )
    return pd.Series(words, replies.index, dtype="str")


def lost_replies(evidence: Evidence, slice: Slice, metric: Metric, *, no_text: bool) -> LostReplies:
    cell, other = (evidence.comparable[key] for key in keys_of(slice))
    ours, theirs = (_replies(evidence, side, slice, metric) for side in (cell, other))
    places = np.arange(len(cell.status))
    if cell.items is not other.items:
        places = cell.outcomes(metric, "all").partners_in(other.outcomes(metric, "all"))
    partners = theirs.index.get_indexer(places[ours.index])
    failures = failures_of(ours, theirs, partners, {"Category": "category"})
    is_lost = ~ours["correct"].to_numpy(bool)
    if failures.pairs:
        is_lost &= np.append(theirs["correct"].to_numpy(bool), False)[partners]
    shown = [] if no_text else np.flatnonzero(is_lost)[:PAIRS_SHOWN].tolist()
    has_other = failures.pairs and not other.is_saved
    return LostReplies(
        failures.pairs,
        failures.lost,
        failures.gained,
        shares=failures.shares,
        good=_OUTCOMES[metric][0],
        bad=_OUTCOMES[metric][1],
        replies=[
            (_shown(theirs.iloc[partners[at]]) if has_other else None, _shown(ours.iloc[at]))
            for at in shown
        ],
    )


def judge_table(evidence: Evidence, words: Words, slices: Slices) -> Grid:
    """How the judge did on each model's replies. Empty where nothing checks it."""
    grid = Grid("", "Replies")
    for model in reversed(evidence.versions):
        for cell in evidence.cells_of(model):
            row = Heading(slices.label(cell.key.subset), words.model(model))
            for column, figure in _judge_figures(cell).items():
                grid.put(row, column, figure)
    return grid


def _judge_figures(cell: Cell) -> dict[str, Figure]:
    if cell.grading is None:
        return {}
    grades = cell.values[ACCEPTANCE.name]
    figures = {}
    is_tried = ~np.isnan(cell.grading.mismatched)
    if is_tried.any():
        size = f"n = {count(is_tried.sum())}"
        real = np.nan_to_num(grades[is_tried]).mean()
        figures["Accepts the real reply"] = Figure(percent(real), note=size)
        mismatched = percent(cell.grading.mismatched[is_tried].mean())
        figures["Accepts another request's"] = Figure(mismatched, note=size)
    if is_tried.any() or cell.grading.is_unreadable.any():
        figures["No verdict"] = Figure(count(cell.grading.is_unreadable.sum()))
    error = errors_on(cell)
    if error.n.item():
        is_checked = ~np.isnan(cell.grading.people - grades)
        agreement = 1 - np.abs(cell.grading.people - grades)[is_checked].mean()
        figures["Agrees with people"] = Figure(
            percent(agreement), note=f"n = {count(is_checked.sum())}"
        )
        low, high = (end.item() for end in error.interval())
        bounds = interval(max(low, -1), min(high, 1), signed=True) or UNDEFINED
        figures["People minus the judge"] = Figure(points(error.value.item()), interval=bounds)
    return figures


def _replies(evidence: Evidence, cell: Cell, slice: Slice, metric: Metric) -> pd.DataFrame:
    """The replies that were scored, indexed by their places in the subset."""
    outcomes = cell.outcomes(metric, slice.items)
    rows = cell.items.rows.reset_index(drop=True)
    scored = evidence.predictions
    scored = scored[(scored["model"] == cell.key.model) & (scored["subset"] == cell.key.subset)]
    said = scored.assign(outcome=outcomes_of(scored)).set_index("clip_id")
    said = said[["answer", "outcome", "grade_reason"]].reindex(rows["clip_id"], fill_value="")
    replies = rows.reindex(columns=["text", "target", "category"], fill_value="").assign(
        id=rows["clip_id"],
        correct=metric.is_good(outcomes.score),
        **said.reset_index(drop=True),
    )
    return replies[outcomes.counted & (outcomes.state != State.FAILED)]


def _shown(row: pd.Series) -> ShownReply:
    def cut(text: str) -> str:
        return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"

    request = cut(shown_chat(row["text"]))
    return ShownReply(row["id"], request, cut(row["answer"]), row["outcome"], row["grade_reason"])
