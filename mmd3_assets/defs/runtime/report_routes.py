"""The reports, on the UI's own port. No other file can be reached through them."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from mmd3_assets.audit.api import AUDITS
from mmd3_assets.defs.links import REPORTS
from mmd3_assets.report.audit.folder import REPORT
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, children

_HEADERS = {
    # A report holds users' text, so it gets an origin of its own and cannot reach Dagster's API.
    "Content-Security-Policy": "sandbox allow-scripts allow-modals allow-popups",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def report_route(store: Store) -> Route:
    def answer(request: Request) -> Response:
        path = _reports(store).get(request.path_params["name"])
        if path is None or not path.is_file():
            return PlainTextResponse("There is no such report. Materialize it first.", 404)
        return HTMLResponse(path.read_bytes(), headers=_HEADERS)

    return Route(f"{REPORTS}/{{name:path}}", answer)


def _reports(store: Store) -> dict[str, AnyPath]:
    """The reports by name. A request only picks from these, and never becomes part of a path."""
    pages = {page.name: page for page in children(store.file("reports")) if page.suffix == ".html"}
    audits = {
        f"{AUDITS}/{audit.name}.html": audit / REPORT for audit in children(store.file(AUDITS))
    }
    return pages | audits
