"""The look that every report shares: one HTML file that loads nothing.

A page's template extends `base.html.j2` and imports `macros.html.j2`. The content security policy
admits only the bundled style sheets and scripts, by their digests, so `style=` and `onclick=`
attributes do nothing: use classes.
"""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mmd3_assets.files.wording import plural
from mmd3_assets.report.common import figures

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
