"""The HTML that every report shares: one file that loads nothing.

The content security policy admits only the bundled style sheets and script, by their digests, so
`style=` and `onclick=` attributes do nothing: use classes.
"""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from mmd3_assets.files import figures
from mmd3_assets.files.markup import without_controls
from mmd3_assets.files.wording import plural
from mmd3_assets.report.forest import forest_axis

VERDICT_WORDS = {"pass": "Pass", "block": "Block", "review": "Review", "signed-off": "Signed off"}

_LOADER = PackageLoader("mmd3_assets.report")
# A name in a right-to-left script would draw the figure after it to its own left.
_TURNS_A_FIGURE = re.compile(
    "(?<=[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])(?=[^A-Za-z\u0590-\u08ff]{1,12}[0-9])"
)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=_LOADER,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_isolated,
    )
    jinja.filters.update(
        percent=figures.percent,
        points=figures.points,
        decimal=figures.decimal,
        number=figures.count,
        margin_points=figures.margin_points,
        plural=plural,
        passage=lambda text: escape(without_controls(text)),
    )
    jinja.tests["finite"] = figures.is_defined
    jinja.globals.update(
        interval=figures.interval, verdict_words=VERDICT_WORDS, forest_axis=forest_axis
    )
    return jinja


def render_fragment(template: str, /, **context: object) -> Markup:
    return Markup(environment().get_template(template).render(**context))


@dataclass
class Sections:
    """A page's sections as they are rendered, with the links to them."""

    prefix: str = ""  # Keeps the ids of a suite's corpora apart.
    links: dict[str, str] = field(default_factory=dict)
    html: Markup = field(default_factory=Markup)

    def add(self, template: str, /, **context: object) -> None:
        self.html += render_fragment(template, sections=self, **context)

    def link(self, name: str, heading: str) -> str:
        """Note a section for the menu, and give its id."""
        self.links[self.prefix + name] = heading
        return self.prefix + name


def render_page(*, has_items: bool, **context: object) -> str:
    style = _bundle(["page.css", "sections.css"])
    script = _bundle(["items.js"] if has_items else [])
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return str(
        render_fragment("page.html.j2", style=style, script=script, policy=policy, **context)
    )


def render_cell(**context: object) -> str:
    """HTML for a notebook. The styles are nested in one class, so that they touch nothing else."""
    rules = str(_bundle(["page.css"])).replace(":root", "&")
    return str(render_fragment("cell.html.j2", style=Markup(f".mmd3 {{{rules}}}"), **context))


def _isolated(value: object) -> object:
    """Any value that a template prints, so that no user's name can reorder what follows it."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return _TURNS_A_FIGURE.sub("\u200e", without_controls(value))


def _bundle(names: Sequence[str]) -> Markup:
    return Markup("\n".join(_LOADER.get_source(environment(), name)[0] for name in names))


def _digest(source: str) -> str:
    if not source:
        return "'none'"
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
