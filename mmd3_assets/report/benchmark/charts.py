"""Charts as Markdown with one inline SVG image, which Dagster shows in an asset's metadata."""

import base64
import re
from dataclasses import replace

import pandas as pd

from mmd3_assets.files.wording import plural
from mmd3_assets.report.benchmark.verdicts import Verdicts
from mmd3_assets.report.figures import is_defined
from mmd3_assets.report.html import VERDICT_WORDS, Axis, ForestRow, forest_axis, render_fragment
from mmd3_assets.report.markup import markdown_text

_MOST_LINES = 60
_TOP, _STEP = 34, 26
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def forest_markdown(verdicts: Verdicts) -> str:
    """The newest models' gaps against the margin; empty if nothing was judged."""
    lines: list[str | ForestRow] = []
    shown = 0
    for model in verdicts.models:
        if lines and len(lines) + len(model.slices) >= _MOST_LINES:
            break
        shown += 1
        lines.append(_NOT_IN_XML.sub(" ", f"{model.name}: {VERDICT_WORDS[model.status].lower()}"))
        for row in (judged.plotted for judged in model.slices):
            lines.append(replace(row, label=_NOT_IN_XML.sub(" ", f"{row.label} {row.group}")))
    rows = [line for line in lines if isinstance(line, ForestRow)]
    if not rows:
        return ""
    left = 30 + 7 * max(len(row.label) for row in rows)
    longest_heading = max(len(line) for line in lines if isinstance(line, str))
    svg = render_fragment(
        "forest.svg.j2",
        lines=lines,
        axis=forest_axis(rows, None),
        left=left,
        top=_TOP,
        step=_STEP,
        width=max(left + 540, 720, 30 + 8 * longest_heading),
        height=_TOP + _STEP * len(lines) + 36,
    )
    left_out = len(verdicts.models) - shown
    notes = [verdicts.notice, *verdicts.legend]
    if left_out:
        notes.append(f"The report has {plural(left_out, 'older model')} too.")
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
