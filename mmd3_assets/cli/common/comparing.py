"""The comparison of models that `mmd3 compare` shows and `mmd3 export` writes."""

from pathlib import Path
from textwrap import fill

from rich.console import Group, RenderableType

from mmd3_assets.console import as_text, deliver, show
from mmd3_assets.report.benchmark.grid import Grid, Heading
from mmd3_assets.report.benchmark.terminal import Fitted
from mmd3_assets.report.common.terminal import plain
from mmd3_assets.report.release import comparison_views as views
from mmd3_assets.report.release.comparison import Comparison

_WRITERS = {"json": views.comparison_json, "markdown": views.comparison_markdown}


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
    if format in _WRITERS:
        deliver(_WRITERS[format](comparison), output)
        return
    parts: list[RenderableType] = []
    for grid in views.difference_grids(comparison):
        parts += [_fitted(grid), ""]
    parts += [plain(views.LEGEND, "dim"), "", _fitted(views.summary_grid(comparison)), ""]
    text = Group(*parts, *map(plain, views.conclusions(comparison)))
    if output:
        deliver(as_text(text), output)
    else:
        show(text)
