"""The comparison of models that `mmd3 compare` shows and `mmd3 export` writes."""

from pathlib import Path
from textwrap import fill

from rich.console import Group, RenderableType

from mmd3_assets.console import as_text, deliver, show
from mmd3_assets.report.benchmark.grid import Grid, Heading
from mmd3_assets.report.benchmark.terminal import Fitted
from mmd3_assets.report.common.terminal import plain
from mmd3_assets.report.release.comparison import Comparison
from mmd3_assets.report.release.comparison_views import (
    LEGEND,
    comparison_json,
    comparison_markdown,
    conclusions,
    difference_grids,
    summary_grid,
)

_COMPARISON_WRITERS = {"json": comparison_json, "markdown": comparison_markdown}


def _fitted(grid: Grid) -> Fitted:
    """With long names on several lines, so that three models fit side by side."""

    def folded(heading: Heading, width: int) -> Heading:
        return heading._replace(text=fill(heading.text, width), note=fill(heading.note, width))

    narrow = Grid(grid.caption, grid.corner)
    for row in grid.rows:
        for column, figure in zip(grid.columns, grid.figures(row), strict=True):
            narrow.put(
                folded(row, 24), folded(column, 17), figure._replace(note=fill(figure.note, 17))
            )
    return Fitted(narrow)


def show_comparison(comparison: Comparison, format: str, output: Path | None) -> None:
    if format in _COMPARISON_WRITERS:
        deliver(_COMPARISON_WRITERS[format](comparison), output)
        return
    parts: list[RenderableType] = []
    for grid in difference_grids(comparison):
        parts += [_fitted(grid), ""]
    parts += [plain(LEGEND, "dim"), "", _fitted(summary_grid(comparison)), ""]
    text = Group(*parts, *map(plain, conclusions(comparison)))
    if output:
        deliver(as_text(text), output)
    else:
        show(text)
