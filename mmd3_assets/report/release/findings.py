"""What one of the gate's decisions found, as a clause in everyday words."""

import math

from mmd3_assets.gate.reasons import SMALLEST_MIX, VIEW_WORDS
from mmd3_assets.report.common.figures import margin_points, percent
from mmd3_assets.report.common.overview import in_100
from mmd3_assets.report.release.data import Ruling
from mmd3_assets.stats.rates import FALSE_POSITIVES
from mmd3_assets.stats.rivals import Entrant


def shortfall(ruling: Ruling) -> float:
    """The gap, above zero where the subset does worse, or the error part that a block rests on."""
    return ruling.row.shortfall if _rests_on_error(ruling) else -ruling.row.sign * ruling.row.gap


def finding(ruling: Ruling) -> str:
    part, row = ruling
    if row.slice.kind == "floor":
        return f"{score_of(ruling)}, and you require {margin_points(row.reference_value)}"
    things = f"{part.data.corpus.terms.item}s"
    variety = part.variety(row.slice.subset)
    if row.slice.kind == "regression":
        other = row.slice.baseline_name
    elif row.design == "paired":
        other = f"the same {things} in {part.variety(row.slice.reference)}"
    else:
        other = f"{things} in {part.variety(row.slice.reference)}"
    size = shortfall(ruling)
    if math.isnan(size):
        return f"its {variety} {things} should be compared with {other}"
    if row.label:
        amount = f"{in_100(size)} in 100 {'more' if size > 0 else 'fewer'} {variety}"
        if row.metric == FALSE_POSITIVES.name:
            return f"{_when(ruling)}it wrongly calls {amount} {things} “{row.label}” than {other}"
        return f"{_when(ruling)}it misses {amount} “{row.label}” {things} than {other}"
    if row.metric != "accuracy":
        change = f"{in_100(size)} points {'worse' if size > 0 else 'better'}"
        return f"{_when(ruling)}its {row.metric} on {variety} {things} is {change} than {other}"
    if in_100(size) == "0":
        return f"{_when(ruling)}it gets as many {variety} {things} right as {other}"
    mix = ", at the same mix of labels" if _rests_on_error(ruling) else ""
    change = f"{in_100(size)} in 100 {'fewer' if size > 0 else 'more'}"
    return f"{_when(ruling)}it gets {change} {variety} {things} right than {other}{mix}"


def score_of(ruling: Ruling, *, of_reference: bool = False) -> str:
    part, row = ruling
    subset = row.slice.reference if of_reference else row.slice.subset
    value = row.reference_value if of_reference else row.value
    things = f"{part.variety(subset or row.slice.subset)} {part.data.corpus.terms.item}s"
    if math.isnan(value):
        return f"it has no score on {things}"
    # A score can be within a point of its floor, so that keeps its decimal.
    size = percent(value) if row.slice.kind == "floor" else in_100(value)
    if row.metric != "accuracy":
        return f"{_when(ruling)}its {row.metric} on {things} is {size} in 100"
    only = "only " if of_reference else ""
    return f"{_when(ruling)}it gets {only}{size} in 100 {things} right"


def _rests_on_error(ruling: Ruling) -> bool:
    return bool(
        ruling.row.verdict == "block" and abs(ruling.row.gap - ruling.row.error) >= SMALLEST_MIX
    )


def _when(ruling: Ruling) -> str:
    task = ruling.part.task_words(ruling.slice.task)
    conditions = (
        Entrant(ruling.slice.model, ruling.slice.form).tuning,
        f"asked to {task}" if task else "",
        f"in the category “{ruling.row.category}”" if ruling.row.category else "",
        VIEW_WORDS.get(ruling.row.view),
    )
    return "".join(f"{words}, " for words in conditions if words)
