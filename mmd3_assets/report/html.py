"""The HTML that every report shares: one file that loads nothing, and its forest plots of gaps.

A page's template extends `base.html.j2` and imports `macros.html.j2`. The content security policy
admits only the bundled style sheets and scripts, by their digests, so `style=` and `onclick=`
attributes do nothing: use classes.
"""

import base64
import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mmd3_assets.files.wording import plural
from mmd3_assets.report import figures
from mmd3_assets.report.figures import is_defined
from mmd3_assets.stats.failures import Failures

_LOADER = PackageLoader("mmd3_assets.report")

VERDICT_WORDS = {"pass": "Pass", "block": "Block", "review": "Review", "signed-off": "Signed off"}


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=_LOADER,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(
        percent=figures.percent,
        points=figures.points,
        decimal=figures.decimal,
        number=figures.count,
        margin_points=figures.margin_points,
        plural=plural,
    )
    jinja.tests["finite"] = figures.is_defined
    jinja.globals.update(interval=figures.interval, verdict_words=VERDICT_WORDS)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return jinja


def render_fragment(template: str, /, **context: object) -> Markup:
    return Markup(environment().get_template(template).render(**context))


def render_page(
    template: str,
    *,
    title: str,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    **context: object,
) -> str:
    """A whole page. `styles` and `scripts` name files in templates/, besides the shared styles."""
    style = _bundle(["page.css", "overview.css", *styles])
    script = _bundle(scripts)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    page = {"style": style, "script": script, "policy": policy}
    return str(render_fragment(template, title=title, page=page, **context))


def render_cell(**context: object) -> str:
    """HTML for a notebook. The styles are nested in one class, so that they touch nothing else."""
    rules = str(_bundle(["page.css", "overview.css", "cell.css"])).replace(":root", "&")
    return str(render_fragment("cell.html.j2", style=Markup(f".mmd3 {{{rules}}}"), **context))


def _bundle(names: Sequence[str]) -> Markup:
    return Markup("\n".join(_LOADER.get_source(environment(), name)[0] for name in names))


def _digest(source: str) -> str:
    if not source:
        return "'none'"
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]

    @classmethod
    def around(cls, values: Iterable[float], most_steps: int = 6) -> "Axis":
        """The shortest axis with round ticks that holds every defined value."""
        defined = [value for value in values if is_defined(value)] or [0.0]
        low, high = min(defined), max(defined)
        if math.isclose(low, high, abs_tol=1e-9):
            room = max(abs(low) / 10, 0.05)
            low, high = low - room, high + room
        rough = (high - low) / most_steps
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        last = math.ceil(high / step - 1e-9)
        return cls(tuple(round(index * step, 12) for index in range(first, last + 1)))

    @property
    def digits(self) -> int:
        """Decimals that tell the ticks apart, when they are written in percent."""
        return max(0, math.ceil(-math.log10(100 * (self.ticks[1] - self.ticks[0])) - 1e-6))

    def share(self, value: float) -> float:
        """Where a value lies: 0 at the first tick and 1 at the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class ForestRow:
    """One gap, as a fraction. NaN draws no point, or no interval."""

    label: str
    gap: float
    low: float
    high: float
    verdict: str = ""  # pass, block, review, signed-off, or "" for a gap that is not judged.
    group: str = ""  # Neighbouring rows of one group share a heading.
    note: str = ""
    higher_is_better: bool = True  # False for an error rate, whose margin lies right of zero.
    marks: str = ""  # They follow the figure, such as "†".
    n: int | None = None
    margin: float | None = None  # In place of the plot's.
    beside: str = ""  # A second figure, written out.
    worst: float = math.nan  # What has to clear the margin, drawn as a tick.

    def limit(self, margin: float | None) -> float | None:
        """Where the margin lies on the axis."""
        margin = margin if self.margin is None else self.margin
        return -margin if margin is not None and self.higher_is_better else margin


def shown_verdict(verdict: str, *, provisional: bool) -> str:
    """The verdict to draw. A drop that is merely unproven has earned no green, and gets none."""
    return "" if provisional and verdict == "pass" else verdict


def forest_axis(rows: Sequence[ForestRow], margin: float | None) -> Axis:
    values = [0.0] + [value for row in rows for value in (row.gap, row.low, row.high, row.worst)]
    # A little room past the margin, so that the shaded zone always shows.
    values += [(row.limit(margin) or 0) * 1.2 for row in rows]
    return Axis.around(values)


def forest_plot(rows: Sequence[ForestRow], margin: float | None) -> Markup:
    """HTML rows with an SVG each, so that labels wrap and keep their size on a phone."""
    if not rows:
        return Markup()
    return render_fragment(
        "forest.html.j2", rows=rows, margin=margin, axis=forest_axis(rows, margin)
    )


class Explanation(NamedTuple):
    """A variety's errors, with the words that `failures.html.j2` needs to show them."""

    title: str
    verdict: str
    subset: str
    reference: str
    failures: Failures
    link: str = ""  # To the same pairs in the item browser.
