"""What one of the gate's decisions found, as a clause in everyday words."""

import math

from mmd3_assets.gate.reasons import SMALLEST_MIX, VIEW_WORDS
from mmd3_assets.report.common.figures import margin_points, percent
from mmd3_assets.report.common.overview import in_100
from mmd3_assets.report.release.data import Ruling
from mmd3_assets.stats.rates import FALSE_POSITIVES
from mmd3_assets.stats.rivals import Entrant


def shortfall(one: Ruling) -> float:
    """Above zero where the subset does worse. A block rests on the error part, if there is one."""
    return one.row.shortfall if _rests_on_error(one) else -one.row.sign * one.row.gap


def finding(one: Ruling) -> str:
    part, row = one
    if row.slice.kind == "floor":
        return f"{score_of(one)}, and you require {margin_points(row.reference_value)}"
    things, variety = f"{part.data.corpus.terms.item}s", part.variety(row.slice.subset)
    other = (
        f"{'the same ' * (row.design == 'paired')}{things} in {part.variety(row.slice.reference)}"
    )
    if row.slice.kind == "regression":
        other = row.slice.baseline_name
    if math.isnan(size := shortfall(one)):
        return f"its {variety} {things} should be compared with {other}"
    if row.label:
        amount = f"{in_100(size)} in 100 {'more' if size > 0 else 'fewer'} {variety}"
        if row.metric == FALSE_POSITIVES.name:
            return f"{_when(one)}it wrongly calls {amount} {things} “{row.label}” than {other}"
        return f"{_when(one)}it misses {amount} “{row.label}” {things} than {other}"
    if row.metric != "accuracy":
        change = f"{in_100(size)} points {'worse' if size > 0 else 'better'}"
        return f"{_when(one)}its {row.metric} on {variety} {things} is {change} than {other}"
    if in_100(size) == "0":
        return f"{_when(one)}it gets as many {variety} {things} right as {other}"
    mix = ", at the same mix of labels" * _rests_on_error(one)
    change = f"{in_100(size)} in 100 {'fewer' if size > 0 else 'more'}"
    return f"{_when(one)}it gets {change} {variety} {things} right than {other}{mix}"


def score_of(one: Ruling, *, of_reference: bool = False) -> str:
    part, row = one
    subset, value = (
        (row.slice.reference, row.reference_value)
        if of_reference
        else (row.slice.subset, row.value)
    )
    things = f"{part.variety(subset or row.slice.subset)} {part.data.corpus.terms.item}s"
    if math.isnan(value):
        return f"it has no score on {things}"
    size = (
        percent(value) if row.slice.kind == "floor" else in_100(value)
    )  # A floor can be that close.
    if row.metric != "accuracy":
        return f"{_when(one)}its {row.metric} on {things} is {size} in 100"
    return f"{_when(one)}it gets {'only ' * of_reference}{size} in 100 {things} right"


def _rests_on_error(one: Ruling) -> bool:
    return bool(one.row.verdict == "block" and abs(one.row.gap - one.row.error) >= SMALLEST_MIX)


def _when(one: Ruling) -> str:
    task = one.part.task_words(one.slice.task)
    conditions = (
        Entrant(one.slice.model, one.slice.form).tuning,
        task and f"asked to {task}",
        one.row.category and f"in the category “{one.row.category}”",
        VIEW_WORDS.get(one.row.view),
    )
    return "".join(f"{words}, " for words in conditions if words)
