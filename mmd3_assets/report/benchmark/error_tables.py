"""The layout of the paper's Table 4."""

from typing import Any

from mmd3_assets.frames import grouped
from mmd3_assets.report.benchmark.grid import Figure, Grid, Heading, Slices
from mmd3_assets.report.common.figures import UNDEFINED, count, decimal, percent
from mmd3_assets.reviews.error_sheet import ERROR_TYPES, REVIEWERS, TOTAL
from mmd3_assets.vocabulary import subset_order

_ERROR_ORDER = [*ERROR_TYPES, TOTAL]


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
