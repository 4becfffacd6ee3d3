"""What `mmd3 audit` prints: a summary for the terminal, or JSON, Markdown or JUnit for CI."""

from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.tables import SLICE_METRICS, worst_first
from mmd3_assets.files.wording import printable
from mmd3_assets.report import figures
from mmd3_assets.report.audit.overview import audit_overview, gap_name, shown_slices
from mmd3_assets.report.ci import JunitCase, json_document, json_rows, junit, markdown_summary
from mmd3_assets.report.first_screen import first_screen

_MOST_SLICES = 20
_MOST_GAPS = 5
_ASCII = str.maketrans("“”−–—", '""---')
_STYLES = {"pass": "green", "block": "red", "review": "yellow", "signed-off": "magenta"}


def print_audit(result: AuditResult, name: str, console: Console) -> None:
    """Print the summary, also where the terminal's encoding lacks some of the characters."""
    with console.capture() as captured:
        console.print(Group(_summary(result), ""))
        console.print(first_screen(audit_overview(result, name), with_table=False), crop=False)
    text = captured.get()
    if not console.encoding.startswith("utf"):
        text = text.translate(_ASCII)
    console.file.write(text.encode(console.encoding, "replace").decode(console.encoding))


def _summary(result: AuditResult) -> RenderableType:
    verdict = Text.assemble("Gate: ", (result.status, f"bold {_STYLES[result.status]}"))
    reasons = [_plain(f"- {reason}") for reason in result.reasons]
    closing = filter(None, (result.sign_off_note, result.compared))
    return Group(_slices(result), *_largest_gaps(result), verdict, *reasons, *map(_plain, closing))


def _slices(result: AuditResult) -> Table:
    headings = (
        [f"{result.score} %"] if result.score else ["Accuracy %", "Rejected %", "To review %"]
    )
    table = _table("Slice", "Rows", *headings, "Verdict")
    whole = result.rates[result.rates["label"] == ""]
    rates = {(rate.audit_slice, rate.metric): rate for rate in whole.itertuples()}
    for row in shown_slices(result, _MOST_SLICES).itertuples():
        accuracy, *workload = (
            rates[row.audit_slice, metric] for metric in SLICE_METRICS[: len(headings)]
        )
        verdict = row.verdict
        if not verdict and row.audit_slice == result.reference:
            verdict = "reference"
        table.add_row(
            _plain(row.audit_slice),
            figures.count(row.rows),
            _rate(accuracy),
            *(figures.percent(rate.value) for rate in workload),
            _verdict(verdict),
        )
    more = len(result.slices) - _MOST_SLICES
    if more > 0:
        table.caption = f"slices.csv has {more:,} more."
    return table


def _largest_gaps(result: AuditResult) -> list[Table]:
    gaps = result.gaps.dropna(subset="rank").drop_duplicates("rank")
    gaps = gaps[gaps["gap"] != 0].head(_MOST_GAPS)
    headings = ["Points"] if result.score else ["Points", "From mix"]
    table = _table(f"Largest gaps against {result.reference}", *headings)
    for gap in gaps.itertuples():
        cells: list[RenderableType] = [
            _plain(f"{gap.audit_slice}: {gap_name(gap, result.score)}"),
            Text(f"{figures.points(gap.gap)} {figures.interval(gap.low, gap.high, signed=True)}"),
        ]
        if not result.score:
            cells.append(figures.points(gap.mix))
        table.add_row(*cells)
    return [table] if len(gaps) else []


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE, pad_edge=False)
    table.add_column(_plain(first), overflow="fold")
    for heading in others:
        table.add_column(_plain(heading), justify="right", overflow="fold")
    return table


def _rate(rate: Any) -> Text:
    if not rate.supported:
        return Text("unsupported")
    return Text(f"{figures.percent(rate.value)} {figures.interval(rate.low, rate.high)}")


def _verdict(word: str) -> Text:
    return Text(word, _STYLES.get(word, "dim"))


def _plain(text: str) -> Text:
    """Text in which neither markup nor escape codes act, as names come from the user's file."""
    return Text(printable(text))


def audit_json(result: AuditResult, name: str) -> bytes:
    """The verdict in the shape that `mmd3 gate` gives, with the decisions as its one model."""
    (advice,) = audit_overview(result, name).advice
    standing = {"verdict": result.verdict, "status": result.status}
    model = {
        "model": name,
        **standing,
        "baseline": result.baseline or None,
        "compared": result.compared,
        "reason": " ".join(result.reasons),
        "summary": advice.sentence,
        "next": [step._asdict() for step in advice.steps],
        "sign_off_note": result.sign_off_note,
        "slices": json_rows(worst_first(result.slices)),
    }
    return json_document({**standing, "reference": result.reference, "models": [model]})


def audit_markdown(result: AuditResult, name: str) -> bytes:
    return markdown_summary(f"the audit of {name}", result.status, audit_overview(result, name))


def audit_junit(result: AuditResult, name: str) -> bytes:
    excuse = result.sign_off_note if result.signed_off else ""
    judged = worst_first(result.slices[result.slices["verdict"] != ""])
    cases = [
        JunitCase(row.audit_slice, row.verdict, row.reason, excuse) for row in judged.itertuples()
    ]
    caveats = " ".join(hold.doubt for hold in result._gate.holds)
    cases.append(
        JunitCase("the audit is complete", "review" if caveats else "pass", caveats, excuse)
    )
    return junit(f"mmd3 audit: {name}", {name: cases})


WRITERS = {"json": audit_json, "markdown": audit_markdown, "junit": audit_junit}
