"""An audit's first screen: one plain sentence, what to do next, and the slices."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.tables import deciding_by_slice, worst_first
from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.reasons import VIEW_WORDS, rate_name
from mmd3_assets.gate.result import DOUBTS, Cause, Decision
from mmd3_assets.report.figures import is_defined, margin_points, percent, points
from mmd3_assets.report.first_screen import (
    Advice,
    Line,
    NextStep,
    Overview,
    Score,
    in_100,
    short_too,
    standing_out,
)
from mmd3_assets.stats.intervals import margin_to_show

_MOST_SLICES = 12
_UNSETTLED = "Not settled yet"
_SIGNING = NextStep(
    "Or accept the risk with a sign-off.",
    "mmd3 sign-off --audit FOLDER_OR_NAME --by NAME --reason WHY --expires YYYY-MM-DD",
)

_DOUBTS = {
    **dict.fromkeys(DOUBTS, "a larger shortfall is not ruled out"),
    Cause.WIDE: "there are too few rows to be sure",
    Cause.SYNTHETIC: "a program wrote those rows",
    Cause.GUESSED: "nobody chose the reference",
    Cause.WEAK_REFERENCE: "the reference scores too badly for a shortfall to show",
}


def audit_overview(result: AuditResult, name: str) -> Overview:
    accuracy = result.rates.query("metric == 'accuracy'").set_index("audit_slice")["value"]
    gaps = whole_gaps(result).set_index("audit_slice")["gap"]
    deciding = deciding_by_slice(result._gate)
    column = "Score" if result._is_graded else "Right"
    lines = []
    for row in shown_slices(result, _MOST_SLICES).itertuples():
        value = accuracy[row.audit_slice]
        gap = gaps.get(row.audit_slice)
        text = f"{percent(value)}%" if is_defined(value) else "–"
        why = _note(deciding.get(row.audit_slice, [])) if is_defined(value) else "too few to judge"
        score = Score(text, points(gap) if is_defined(gap) else "", row.verdict, why)
        note = "reference" if row.audit_slice == result.reference else ""
        lines.append(Line("", plain_name(row.audit_slice), note, {column: score}))
    if result._is_graded:
        meaning = f"the mean of {result.score}, from 0 for the worst to 100"
    else:
        meaning = "the share of right decisions"
    legend = f"Scores are {meaning}. The signed number is the gap to the reference."
    more = len(result.slices) - len(lines)
    if more > 0:
        legend += f" These are the worst slices, and slices.csv has {more:,} more."
    lead, because, steps = _advice(result, accuracy, deciding)
    blocking = (d for d in result._gate.decisions if d.verdict == "block" and d.label)
    parts = [*result._gate.suspects, *blocking]
    if parts:
        worst = max(parts, key=lambda decision: decision.shortfall)
        leading = (_leading(decisions) for decisions in deciding.values())
        if (worst.slice, worst.claim) not in ((d.slice, d.claim) for d in leading):
            because += standing_out(worst, _finding(worst, result), result.verdict)
    advice = Advice(name, result.status, lead, because, steps)
    return Overview([advice], {column: result.status}, lines, legend)


def shown_slices(result: AuditResult, most: int) -> pd.DataFrame:
    """The reference first, then the slices that are furthest from passing."""
    ordered = worst_first(result.slices)
    is_other = ordered["audit_slice"] != result.reference
    return ordered.loc[is_other.sort_values(kind="stable").index[:most]]


def whole_gaps(result: AuditResult) -> pd.DataFrame:
    """Each slice's gap in accuracy."""
    return result.gaps.query("metric == 'accuracy' and category == ''")


def gap_name(gap: Any, score: str) -> str:
    """The name of the rate in a row of the gaps."""
    name = score or rate_name(gap.metric, gap.label)
    return f"{name} in “{gap.category}”" if gap.category else name


def _note(deciding: Sequence[Decision]) -> str:
    """A few words on what a slice's verdict rests on, which may not be the accuracy beside it."""
    if not deciding or deciding[0].verdict == "pass":
        return ""
    decision = _leading(deciding)
    if decision.slice.kind == "floor":
        return "under the minimum" if decision.verdict == "block" else "near the minimum"
    if decision.slice.kind == "regression":
        return "against the baseline"
    if decision.cause is Cause.CHANCE:
        return "like guessing"
    if decision.label or decision.category:
        return f"on “{decision.label or decision.category}”"
    return f"on {decision.view}" if decision.view else ""


def _leading(deciding: Sequence[Decision]) -> Decision:
    """The decision to speak of: a drop before a gap, a block on all rows before one on a part."""
    kinds = ("regression", "gap", "floor")
    return min(
        deciding, key=lambda d: (kinds.index(d.slice.kind), d.verdict == "block" and not d.is_whole)
    )


def _advice(
    result: AuditResult, accuracy: pd.Series, deciding: Mapping[str, Sequence[Decision]]
) -> tuple[str, str, list[NextStep]]:
    if result.verdict == "pass":
        scores = " to ".join(dict.fromkeys(map(in_100, (accuracy.min(), accuracy.max()))))
        behind = (
            f"{margin_points(result.policy.margin)} in 100 behind {plain_name(result.reference)}"
        )
        steps = [NextStep("Save it as the baseline for later versions, with --save-baseline.")]
        if not result.policy.min_score:
            steps.insert(
                0, NextStep("Check that the scores are high enough, as no minimum is set.")
            )
        right = f"{_gets(result, scores)}, and " if accuracy.notna().any() else ""
        return "Ready to ship", f"{right}no slice is over {behind}", steps
    rows = list(worst_first(result.slices[result.slices["verdict"] == result.verdict]).itertuples())
    if rows:
        lead, because, steps = _on_slice(result, rows[0], deciding[rows[0].audit_slice])
    else:
        lead = "Not judged yet"
        steps = []
        if (result.slices["verdict"] == "").all():
            because = "there is no other slice to compare"
        else:
            because = "no slice falls short, but the audit is not complete"
    if result.verdict == "block":
        others = [plain_name(row.audit_slice) for row in rows[1:]]
        return lead, because + short_too(others), steps
    if result.signed_off:
        return "Signed off", because, [NextStep(result.sign_off_note)]
    steps += (NextStep(hold.doubt) for hold in result._gate.holds)
    if rows and _leading(deciding[rows[0].audit_slice]).cause is not Cause.CHANCE:
        steps.append(_SIGNING)
    return lead, because, steps


def _on_slice(
    result: AuditResult, row: Any, deciding: Sequence[Decision]
) -> tuple[str, str, list[NextStep]]:
    name = plain_name(row.audit_slice)
    decision = _leading(deciding)
    reference = plain_name(result.reference)
    if decision.chance and decision.cause is Cause.CHANCE:
        right = f"{_gets(result, f'only {in_100(decision.chance.score)}')} in {reference}"
        step = NextStep("Check that the labels are coded alike, or use another model.")
        return "Not ready", f"{right}, which guessing could do too", [step]
    if not decision.slice.subset:
        step = NextStep("Find out which variety those rows are, and audit it again.")
        return _UNSETTLED, f"{_finding(decision, result)}, and they could be anyone's", [step]
    steps = list(_ways_to_settle(result, row, deciding))
    if not decision.supported:
        few = f"against {reference}" if decision.of_reference else name
        context = f"{VIEW_WORDS[decision.view]}, " if decision.view else ""
        part = f" on “{decision.label or decision.category}”" if decision.is_strict else ""
        return _UNSETTLED, f"{context}there are too few {_rows(result)} to judge {few}{part}", steps
    finding = _finding(decision, result)
    if row.verdict == "review":
        doubt = _DOUBTS.get(decision.cause, "it cannot pass yet")
        return _UNSETTLED, f"{finding}, but {doubt}", steps
    step = NextStep(f"See where it fails in the report, improve it for {name}, and audit it again.")
    if decision.slice.kind == "regression":
        step = NextStep("Keep the earlier version, and find out what changed since.")
    return "Do not ship", finding, [step]


def _gets(result: AuditResult, amount: str) -> str:
    return f"it scores {amount} of 100" if result._is_graded else f"it gets {amount} in 100 right"


def _finding(gap: Decision, result: AuditResult) -> str:
    name = plain_name(gap.slice.subset) or "the rows with no variety"
    other = gap.slice.reference_model or plain_name(gap.slice.reference)
    if gap.slice.kind == "floor":
        required = margin_points(result.policy.min_score)
        return f"{_gets(result, percent(gap.value))} in {name}, and you require {required}"
    if in_100(gap.shortfall) == "0":
        return f"it does about as well in {name} as in {other}"
    clauses = []
    if gap.category:
        clauses.append(f"in the {gap.column} “{gap.category}”")
    if gap.view:
        clauses.append(VIEW_WORDS[gap.view])
    clauses.append(f"{_difference(gap, result)} in {name} than in {other}")
    if gap.design == "paired":
        clauses.append("on the same items")
    return ", ".join(clauses)


def _difference(gap: Decision, result: AuditResult) -> str:
    size = in_100(gap.shortfall)
    is_worse = gap.shortfall >= 0
    points_apart = f"{size} points {'worse' if is_worse else 'better'}"
    more = "more" if is_worse else "fewer"
    match gap.metric:
        case "accuracy" if result._is_graded:
            return f"it scores {points_apart}"
        case "accuracy":
            return f"it gets {size} in 100 {'fewer' if is_worse else 'more'} right"
        case "recall" | "false_negative_rate":
            return f"it misses {size} in 100 {more} “{gap.label}” cases"
        case "false_positive_rate":
            return f"it wrongly calls {size} in 100 {more} cases “{gap.label}”"
    return f"its {rate_name(gap.metric, gap.label)} is {points_apart}"


def _rows(result: AuditResult) -> str:
    return "scored items" if result.score else "reviewed rows"


def _ways_to_settle(
    result: AuditResult, row: Any, deciding: Sequence[Decision]
) -> Iterator[NextStep]:
    cause = _leading(deciding).cause
    if cause not in (Cause.WIDE, Cause.UNSUPPORTED):
        yield NextStep(row.reason)
    if cause is Cause.GUESSED:
        yield NextStep("Name the best-served slice with --reference.")
        return
    if cause not in (*DOUBTS, Cause.UNSUPPORTED):  # More rows would not help.
        return
    if cause is Cause.UNSCORED:
        yield NextStep("Run the samples that met an error again.")
    elif cause in (Cause.UNANSWERED, Cause.REJECTIONS):
        yield NextStep("Where an empty cell is the model's own rejection, write abstain.")
    if not result.score and (row.disputed or row.unreviewed):
        waiting = plural(row.disputed + row.unreviewed, "row")
        yield NextStep(
            f"Label or settle its {waiting} in review_queue.csv, and pass it to --reviews."
        )
    growth = np.max([decision.items_needed / max(decision.n, 1) for decision in deciding])
    needed = ""
    if growth > 1:
        needed = f": about {math.ceil(10 * growth) / 10:,g} times as many would do"
    kind = "differently worded " if _leading(deciding).view else ""
    yield NextStep(
        f"Add {kind}{_rows(result)} in {plain_name(row.audit_slice)} and the reference{needed}."
    )
    reviews = [decision for decision in result._gate.decisions if decision.verdict == "review"]
    margins = [d.passing_margin if d.slice.kind == "gap" else np.nan for d in reviews]
    margin = np.max(margins) if margins else 1
    if margin < 1 and not result._gate.holds:
        shortfall = margin_points(margin_to_show(margin))
        yield NextStep(f"It would pass if you accepted a shortfall of up to {shortfall} in 100.")
