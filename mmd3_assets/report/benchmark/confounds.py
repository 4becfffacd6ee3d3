"""What else a gap may be made of: other targets, length, and single dialect features."""

from typing import Any

import pandas as pd

from mmd3_assets.frames import grouped
from mmd3_assets.report.benchmark.grid import Figure, Grid, Heading, Slices, difference
from mmd3_assets.report.common.figures import count, decimal, interval, is_defined, p_value, points
from mmd3_assets.vocabulary import subset_order

FEATURES_SHOWN = 6
_OVERALL = {"all": "All items", "shared_targets": "Shared targets", "paired": "All pairs"}
_SHOWN_AS = {"visibility": "target"}


def confound_tables(gaps: list[Any], confounds: list[Any], slices: Slices) -> list[Grid]:
    """One model's accuracy gaps, overall and within like items: a table for each form of it."""
    overall = [gap for gap in gaps if (gap.comparison, gap.metric) == ("variety", "accuracy")]
    within = grouped(confounds, _form)
    grids = []
    for form, rows in grouped(overall, _form).items():
        grid = Grid(form, "Accuracy gap among")
        for gap in sorted(rows, key=lambda row: (row.design, row.task, subset_order(row.subset))):
            note = f"{count(gap.n)} targets" if gap.design == "shared_targets" else _both_sizes(gap)
            if is_defined(gap.p_holm):
                note += f", p {_stated(gap.p_holm)}"
            marks = slices.gap_marks(gap)
            grid.put(_OVERALL[gap.design], _column(gap), difference(gap, marks, note))
            if is_defined(gap.error):
                bounds = interval(gap.error_low, gap.error_high, signed=True)
                grid.put(
                    "An equal mix of labels", _column(gap), Figure(points(gap.error), marks, bounds)
                )
        kinds = grouped(within.get(form, []), lambda row: row.confound)
        for kind, levels in kinds.items():
            name = _SHOWN_AS.get(kind, kind).capitalize()
            for row in levels:
                first = row.level == levels[0].level
                label = Heading(f"{name}: {row.level}", starts_group=first)
                figure = difference(row, slices.gap_marks(row), _both_sizes(row))
                grid.put(label, _column(row), figure)
        grids.append(grid)
    return grids


def category_table(confounds: list[Any], slices: Slices) -> Grid:
    grid = Grid("Accuracy gap by category", "Category")
    for row in confounds:
        if row.confound == "category":
            n = f"n = {count(row.n)}" if row.n == row.reference_n else _both_sizes(row)
            figure = difference(row, slices.gap_marks(row), n)
            grid.put(row.level, Heading(row.subset, f"minus {row.reference}"), figure)
    return grid


def feature_tables(effects: list[Any], slices: Slices) -> list[Grid]:
    """The features with the largest losses in each of one model's rewritten cells."""
    grids = []
    shown = (row for row in effects if row.tuned_on in ("", row.subset))
    by_cell = grouped(shown, lambda row: (row.tuned_on, row.subset, row.task))
    for (tuned_on, subset, task), rows in by_cell.items():
        caption = f"{slices.label(subset)} {task.upper()}, minus {rows[0].reference}"
        if tuned_on:
            caption += ", tuned"
        grid = Grid(caption, "Edited with")
        for row in rows[:FEATURES_SHOWN]:
            ewave = f"eWAVE {row.ewave}" if row.ewave else ""
            label = Heading(row.feature.replace("_", " "), ewave)
            grid.put(label, "n", count(row.n))
            grid.put(label, "Lost", count(row.lost))
            grid.put(label, "Gained", count(row.gained))
            grid.put(label, "Change", difference(row, slices.gap_marks(row)))
            grid.put(label, "Other items", points(row.gap_without))
        grids.append(grid)
    return grids


def feature_rate_table(rates: pd.DataFrame, slices: Slices) -> Grid:
    grid = Grid("", "Per 1,000 words")
    for row in rates.itertuples():
        rate = decimal(row.per_1000_words, 1)
        grid.put(row.feature.replace("_", " "), slices.label(row.subset), rate)
    return grid


def _form(row: Any) -> str:
    if row.tuned_on != row.reference_tuned_on:
        return "Each variety tuned on itself"
    return f"Tuned on {row.tuned_on}" if row.tuned_on else ""


def _column(row: Any) -> Heading:
    return Heading(f"{row.subset} {row.task.upper()}", f"minus {row.reference}")


def _both_sizes(row: Any) -> str:
    return f"n = {count(row.n)} vs {count(row.reference_n)}"


def _stated(p: float) -> str:
    text = p_value(p)
    return text.replace("<", "< ") if text.startswith("<") else f"= {text}"
