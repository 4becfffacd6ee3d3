"""Charts as Markdown with one inline SVG image, which Dagster shows in an asset's metadata."""

import base64
from dataclasses import replace

import pandas as pd

from mmd3_assets.files.figures import is_defined
from mmd3_assets.files.markup import markdown_text
from mmd3_assets.files.wording import plural
from mmd3_assets.report.forest import Axis, ForestRow, forest_axis
from mmd3_assets.report.gate_results import Part
from mmd3_assets.report.html import VERDICT_WORDS, render_fragment
from mmd3_assets.report.slices import legend_for, verdicts_of

_MOST_LINES = 60
_TOP, _STEP = 34, 26


def forest_markdown(part: Part) -> str:
    """The newest models' gaps against the margin; empty if nothing was judged."""
    verdicts = verdicts_of(part)
    lines: list[str | ForestRow] = []
    shown = 0
    for model in verdicts:
        if lines and len(lines) + len(model.slices) >= _MOST_LINES:
            break
        shown += 1
        lines.append(f"{model.title}: {VERDICT_WORDS[model.status].lower()}")
        for row in (judged.plotted for judged in model.slices):
            lines.append(replace(row, label=f"{row.label} {row.group}"))
    rows = [line for line in lines if isinstance(line, ForestRow)]
    if not rows:
        return ""
    left = 30 + 7 * max(len(row.label) for row in rows)
    longest_heading = max(len(line) for line in lines if isinstance(line, str))
    svg = render_fragment(
        "forest.svg.j2",
        lines=lines,
        axis=forest_axis(rows),
        left=left,
        top=_TOP,
        step=_STEP,
        width=max(left + 540, 720, 30 + 8 * longest_heading),
        height=_TOP + _STEP * len(lines) + 36,
    )
    notes = [part.words.notice, *legend_for(part, rows)]
    if shown < len(verdicts):
        notes.append(f"The report has {plural(len(verdicts) - shown, 'older model')} too.")
    image = _image("Gaps against the margin", svg)
    return "\n\n".join([image, *(markdown_text(note) for note in notes if note)])


def loss_markdown(losses: pd.DataFrame) -> str:
    """The curves of `train_loss` and `valid_loss` by `epoch`; empty if no loss is defined."""
    curves = {}
    for name in ("train", "valid"):
        pairs = zip(losses["epoch"], losses[f"{name}_loss"], strict=True)
        curve = sorted((epoch, loss) for epoch, loss in pairs if is_defined(loss))
        if curve:
            curves[name] = curve
    if not curves:
        return ""
    points = [point for curve in curves.values() for point in curve]
    svg = render_fragment(
        "loss.svg.j2",
        curves=curves,
        epochs=Axis.around([0, 1, *(epoch for epoch, _ in points)], most_steps=10),
        losses=Axis.around([0, *(loss for _, loss in points)]),
        width=560,
        height=300,
    )
    return _image("Loss by epoch", svg)


def _image(description: str, svg: str) -> str:
    return f"![{description}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
