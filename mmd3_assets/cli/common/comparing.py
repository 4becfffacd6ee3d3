"""The comparison of models that `mmd3 compare` shows and `mmd3 export` writes."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Group, RenderableType

from mmd3_assets.cli.common.choices import chosen_models
from mmd3_assets.cli.common.console import as_text, deliver, show, warn
from mmd3_assets.cli.common.options import PolicyFlags
from mmd3_assets.cli.common.target import Target
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.report.benchmark.terminal import Fitted
from mmd3_assets.report.common.terminal import plain
from mmd3_assets.report.release import comparison_views as views
from mmd3_assets.report.release.comparison import Comparison

_WRITERS = {"json": views.comparison_json, "markdown": views.comparison_markdown}


def compared(target: Target, models: Sequence[str], flags: PolicyFlags) -> Comparison:
    named, release = chosen_models(target.store, models), target.release(flags)
    if absent := [name for name in named if name not in release.standing]:
        raise InputError(f"{listed(absent)} has no current results on {release.title}.")
    if release.missing:
        warn(f"Compared without {listed([one.title for one in release.missing])}.")
    return Comparison.of(release, named)


def show_comparison(comparison: Comparison, format: str, output: Path | None) -> None:
    if format in _WRITERS:
        deliver(_WRITERS[format](comparison), output)
        return
    parts: list[RenderableType] = []
    for grid in views.difference_grids(comparison):
        parts += [Fitted(grid), ""]
    parts += [plain(views.LEGEND, "dim"), "", Fitted(views.summary_grid(comparison)), ""]
    text = Group(*parts, *map(plain, views.conclusions(comparison)))
    if output:
        deliver(as_text(text), output)
    else:
        show(text)
