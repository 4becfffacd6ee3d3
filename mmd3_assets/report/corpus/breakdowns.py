"""Where a gap lies: among like items, by dialect feature, by label and by type of error.

The errors have the layout of the paper's Table 4.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mmd3_assets.files.figures import (
    UNDEFINED,
    count,
    decimal,
    interval,
    is_defined,
    p_value,
    percent,
    points,
)
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.words import rate_name
from mmd3_assets.report.grid import (
    Figure,
    Grid,
    Heading,
    Slices,
    difference,
    marks_of,
    score,
)
from mmd3_assets.reviews.error_analysis import ERROR_TYPES, REVIEWERS, TOTAL
from mmd3_assets.vocabulary import members, subset_order

FEATURES_SHOWN = 6
_EXAMPLE_LENGTH = 120
_OVERALL = {"all": "All items", "shared_targets": "Shared targets", "paired": "All pairs"}
_SHOWN_AS = {"visibility": "target"}

LABELS_SHOWN = 12
_RATES = {"recall": "Recall", "precision": "Precision"}

_ERROR_ORDER = [*ERROR_TYPES, TOTAL]


def confound_tables(gaps: list[Any], confounds: list[Any], slices: Slices) -> list[Grid]:
    """One model's gaps, overall and within like items: a table for each form of it."""
    metric = slices.corpus.main_metric.name
    overall = [gap for gap in gaps if (gap.comparison, gap.metric) == ("variety", metric)]
    within = grouped(confounds, _form)
    grids = []
    for form, rows in grouped(overall, _form).items():
        grid = Grid(form, f"{_gap_title(slices)} among")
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
    grid = Grid(f"{_gap_title(slices)} by category", "Category")
    for row in confounds:
        if row.confound == "category":
            n = f"n = {count(row.n)}" if row.n == row.reference_n else _both_sizes(row)
            figure = difference(row, slices.gap_marks(row), n)
            grid.put(row.level, Heading(row.subset, f"minus {row.reference}"), figure)
    return grid


def _gap_title(slices: Slices) -> str:
    return f"{rate_name(slices.corpus.main_metric.name, '').capitalize()} gap"


def feature_tables(
    examples: Mapping[tuple[str, str], str], effects: list[Any], slices: Slices
) -> list[Grid]:
    """The features with the largest losses in each of one model's rewritten cells."""
    grids = []
    shown = (row for row in effects if row.subset in members(row.tuned_on) or not row.tuned_on)
    shown = (row for row in shown if row.subset not in slices.corpus.controls)
    by_cell = grouped(shown, lambda row: (row.tuned_on, row.subset, row.task))
    for (tuned_on, subset, task), rows in by_cell.items():
        caption = f"{slices.label(subset)} {task.upper()}, minus {rows[0].reference}"
        if tuned_on:
            caption += ", tuned"
        grid = Grid(caption, "Edited with")
        for row in rows[:FEATURES_SHOWN]:
            name = row.feature.replace("_", " ") + (f" (eWAVE {row.ewave})" if row.ewave else "")
            label = Heading(name, examples.get((subset, row.feature), ""))
            grid.put(label, "n", count(row.n))
            grid.put(label, "Lost", count(row.lost))
            grid.put(label, "Gained", count(row.gained))
            grid.put(label, "Change", difference(row, slices.gap_marks(row)))
            grid.put(label, "Other items", points(row.gap_without))
        grids.append(grid)
    return grids


def feature_examples(items: pd.DataFrame, edits: pd.DataFrame | None) -> dict[tuple[str, str], str]:
    """By subset and feature, the simplest rewrite that has it, or else the edit alone."""
    if edits is None or edits.empty:
        return {}
    texts = items[["subset", "clip_id", "source", "text"]]
    originals = texts.drop(columns="source").rename(
        columns={"subset": "source", "text": "original"}
    )
    rows = edits.merge(texts, on=["subset", "clip_id"]).merge(originals, on=["source", "clip_id"])
    rows["edits"] = rows.groupby(["subset", "clip_id"])["feature"].transform("size")
    rows["oddness"] = (rows["text"].str.len() - _EXAMPLE_LENGTH / 3).abs()
    examples = {}
    for row in (
        rows.sort_values(["edits", "oddness"]).drop_duplicates(["subset", "feature"]).itertuples()
    ):
        sides = (
            (row.original, row.text)
            if len(row.text) <= _EXAMPLE_LENGTH
            else (row.before, row.after)
        )
        examples[row.subset, row.feature] = " → ".join(
            f"“{side[:_EXAMPLE_LENGTH]}”" for side in sides
        )
    return examples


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


def label_tables(rates: list[Any], slices: Slices) -> list[Grid]:
    """One model's rates by label, a table for each rate. The widest spreads come first."""
    grids = []
    for metric, caption in _RATES.items():
        grid = Grid(caption, "Label")
        by_label = grouped((row for row in rates if row.metric == metric), lambda row: row.label)
        widest_first = sorted(by_label.items(), key=lambda labelled: -_spread(labelled[1]))
        for label, rows in widest_first[:LABELS_SHOWN]:
            for row in rows:
                counted = f"{count(row.count)} of {count(row.n)}"
                grid.put(label, slices.label(row.subset), score(row, marks_of(row), counted))
        if grid.rows:
            grids.append(grid)
    return grids


def _spread(rates: list[Any]) -> float:
    values = [row.value for row in rates if row.supported]
    return max(values) - min(values) if len(values) > 1 else -1


def error_tables(errors: list[Any], slices: Slices) -> list[Grid]:
    """One model's errors by type. Reviewers' labels and suggested ones never share a table."""
    by_source = grouped(errors, lambda row: (row.source != REVIEWERS, row.labelled_by))
    return [_error_table(rows, slices) for _, rows in sorted(by_source.items())]


def _error_table(rows: list[Any], slices: Slices) -> Grid:
    by_reviewers = rows[0].source == REVIEWERS
    suggested = f"Model-labelled by {rows[0].labelled_by}: suggestions, not reviews"
    tasks = [task.name for task in slices.corpus.tasks]
    corner = f"Errors in {_first_and_rest(tasks).upper()}"
    grid = Grid("Labelled by reviewers" if by_reviewers else suggested, corner)
    rows = sorted(
        rows,
        key=lambda row: (
            _ERROR_ORDER.index(row.error_type),
            _stage(row) != "PT",
            subset_order(row.subset),
        ),
    )
    tuned = any(row.tuned_on for row in rows)
    by_place = grouped(rows, lambda row: (row.error_type, _stage(row), row.subset))
    for (kind, stage, subset), cells in by_place.items():
        name = "Total" if kind == TOTAL else f"{ERROR_TYPES[kind].split(':')[0]} ({kind})"
        label = Heading(name, stage if tuned else "", kind == TOTAL and stage == "PT")
        disputed = any(cell.unresolved for cell in cells)
        figure = Figure(
            _by_task(cells, tasks, "count"),
            slices.cell_marks(*cells),
            note=f"disputed: {_by_task(cells, tasks, 'unresolved')}" if disputed else "",
            strong=kind == TOTAL,
        )
        grid.put(label, slices.label(subset), figure)
    for row in rows:
        if row.error_type != TOTAL:
            continue
        column = slices.label(row.subset)
        labelled = Heading(f"{slices.corpus.terms.text.capitalize()}s labelled", starts_group=True)
        grid.put(labelled, column, f"{count(row.reviewed)} of {count(row.sampled)}")
        if by_reviewers:
            grid.put("Raw agreement, %", column, percent(row.raw_agreement))
            grid.put("Krippendorff's α", column, decimal(row.alpha))
    return grid


def _stage(row: Any) -> str:
    return {"": "PT", row.subset: "FT"}.get(row.tuned_on, f"tuned on {row.tuned_on}")


def _by_task(cells: list[Any], tasks: list[str], column: str) -> str:
    counts = {cell.task: count(getattr(cell, column)) for cell in cells}
    return _first_and_rest([counts.get(task, UNDEFINED) for task in tasks])


def _first_and_rest(texts: list[str]) -> str:
    return f"{texts[0]} ({', '.join(texts[1:])})" if texts[1:] else texts[0]
