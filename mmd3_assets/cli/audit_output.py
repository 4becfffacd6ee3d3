"""What `mmd3 audit` prints. It is apart from `output`, which needs a home's machinery."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Group, RenderableType

from mmd3_assets.audit.inputs import DecisionsFile, title_of
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.console import deliver, show
from mmd3_assets.pipeline.audit_folder import folder_commands
from mmd3_assets.report.audit import audit_json, audit_results, part_of
from mmd3_assets.report.ci import WRITERS
from mmd3_assets.report.overview import overview_of
from mmd3_assets.report.terminal import Fitted, first_screen, plain

_MOST_SLICES = 20
_MOST_GAPS = 5


def show_audit(
    result: AuditResult, files: Sequence[DecisionsFile], folder: Path, format: str
) -> None:
    gate_results = audit_results(result, title_of(files), folder_commands(files, folder))
    if format == "json":
        deliver(audit_json(result, gate_results), None)
    elif format in WRITERS:
        deliver(WRITERS[format](gate_results), None)
    else:
        parts: list[RenderableType] = []
        part = part_of(result, title_of(files))
        for grid in (part.slice_grid(_MOST_SLICES), part.largest_gaps(_MOST_GAPS, in_full=False)):
            if grid.rows:
                parts += [Fitted(grid), ""]
        lapsed = "" if result.signed_off else result.sign_off_note
        lines = filter(None, (*result.reasons[1:], result.compared, lapsed))
        show(Group(*parts, *map(plain, lines), "", first_screen(overview_of(gate_results))))
