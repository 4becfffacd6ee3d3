"""The gate's verdicts gathered for each slice and for the audit, with the reasons in words."""

import math
from typing import Any

import pandas as pd

from mmd3_assets.audit import gaps as why
from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.rates import could_be_right
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.gate.verdicts import WEAK_REFERENCE, WIDE, worst_verdict
from mmd3_assets.reviews.spelling import NONE
from mmd3_assets.reviews.votes import mixed_versions
from mmd3_assets.vocabulary import Verdict

_MOST_SLICES_NAMED = 8


def slice_table(decisions: Decisions, gaps: pd.DataFrame) -> pd.DataFrame:
    """Where each slice's rows went, with model errors apart from ambiguous labels."""
    truth, predicted, disputed = decisions.truth, decisions.predicted, decisions.disputed
    settled = truth != NONE
    counts = {
        "rows": decisions.slice != NONE,
        "correct": settled & (predicted == truth),
        "model_errors": settled & (predicted != truth) & (predicted != NONE),
        "rejected": settled & (predicted == NONE),
        "disputed": disputed,
        "unreviewed": ~settled & ~disputed,
        "disputed_and_wrong": disputed & ~could_be_right(decisions),
    }
    table = pd.DataFrame({name: decisions.per_slice(rows) for name, rows in counts.items()})
    table.insert(0, "audit_slice", decisions.slice_names)
    deciding = _deciding_gaps(gaps)
    judged = [deciding.get(row.audit_slice) for row in table.itertuples()]
    settled_rows = decisions.per_slice(settled).tolist()
    return table.assign(
        verdict=[gap.verdict if gap else "" for gap in judged],
        reason=[
            _reason(gap, rows, decisions) if gap else ""
            for gap, rows in zip(judged, settled_rows, strict=True)
        ],
    )


def overall_verdict(decisions: Decisions, slices: pd.DataFrame) -> tuple[Verdict, tuple[str, ...]]:
    judged = slices[slices["verdict"] != ""]
    caveats = _caveats(decisions)
    verdict = worst_verdict([*judged["verdict"], *(["review"] if caveats else [])])
    if verdict == "pass":
        margin = _points(decisions.policy.margin)
        return verdict, (f"No slice falls short by more than the margin of {margin} points.",)
    open_slices = judged[judged["verdict"] != "pass"].sort_values("verdict", kind="stable")
    reasons = [f"{row.audit_slice}: {row.reason}" for row in open_slices.itertuples()]
    if (more := len(reasons) - _MOST_SLICES_NAMED) > 0:
        reasons[_MOST_SLICES_NAMED:] = [f"Not passed either: {plural(more, 'more slice')}."]
    return verdict, (*reasons, *caveats)


def rate_name(metric: str, label: str) -> str:
    words = metric.replace("_", " ")
    return f"{words} for “{label}”" if label else words


def _caveats(decisions: Decisions) -> list[str]:
    """What keeps the gate from passing, whatever the rates are."""
    policy, caveats = decisions.policy, []
    if missing := [name for name in policy.slices if decisions.slice_code(name) == NONE]:
        caveats.append(f"The policy needs slices that have no rows: {listed(missing)}.")
    if len(decisions.named_slices) < 2:
        caveats.append("There is only one slice, so nothing can be compared.")
    if versions := mixed_versions(decisions.votes):
        caveats.append(
            f"The votes were cast under different policy versions ({listed(versions)}). Choose "
            "those that count with --policy-version, or policy_versions in mmd3.toml."
        )
    unrecorded = {
        "source (--slice-source)": policy.slice_source,
        "consent (--consent)": policy.consent,
    }
    if absent := [what for what, text in unrecorded.items() if not text.strip()]:
        caveats.append(
            f"The policy does not record the slice labels' {' or '.join(absent)}, "
            "so the gate cannot pass."
        )
    return caveats


def _deciding_gaps(gaps: pd.DataFrame) -> dict[str, Any]:
    """Each slice's largest blocking gap, else the one that is furthest from passing."""
    judged = gaps[gaps["judged"]]
    unjudgeable = judged["reason"].isin([why.UNSUPPORTED, why.REFERENCE_UNSUPPORTED])
    distance = judged["passing_margin"].mask(unjudgeable, 2).fillna(1)
    urgency = distance.mask(judged["verdict"] == "pass", -1).mask(judged["verdict"] == "block", 3)
    first = judged.loc[urgency.groupby(judged["audit_slice"]).idxmax()]
    return {gap.audit_slice: gap for gap in first.itertuples()}


def _reason(gap: Any, settled_rows: int, decisions: Decisions) -> str:
    if gap.verdict == "pass":
        return f"Within {_points(decisions.policy.margin)} points on every judged rate."
    if gap.verdict == "block":
        return _proven_shortfall(gap)
    if settled_rows < (needed := decisions.policy.support.items):
        return (
            f"It is unsupported: it has {plural(settled_rows, 'reviewed row')}, and each "
            f"rate needs {needed:,}."
        )
    return _review_reason(gap, decisions)


def _proven_shortfall(gap: Any) -> str:
    size = gap.gap if pd.isna(gap.error) else gap.error
    mix = " at the same label mix" if abs(size - gap.gap) > 5e-4 else ""
    return (
        f"The {rate_name(gap.metric, gap.label)} is {_points(abs(size))} points "
        f"{'higher' if size > 0 else 'lower'} than in {gap.reference}{mix}, which is beyond chance."
    )


def _review_reason(gap: Any, decisions: Decisions) -> str:
    name, support = rate_name(gap.metric, gap.label), decisions.policy.support
    need = f"{support.items:,}" + (
        f" in {support.clusters} clusters" if decisions.cluster is not None else ""
    )
    if gap.reason in (why.UNSUPPORTED, why.REFERENCE_UNSUPPORTED):
        own = gap.reason == why.UNSUPPORTED
        rows, where = (gap.n, "") if own else (gap.reference_n, f" in {gap.reference}")
        too_few = plural(rows, "row") + (" in few clusters" if rows >= support.items else "")
        return f"The {name} is unsupported{where}: it has {too_few} and needs {need}."
    if gap.reason == WEAK_REFERENCE:
        return f"The {name} is so poor in {gap.reference} that no shortfall could show."
    if pd.isna(gap.passing_margin):
        return f"The {name} rests on labels that {gap.reference} does not have."
    cause = {
        why.LABEL_MIX: "The label mix allows",
        why.DISPUTES: "Disputed items allow",
        WIDE: "The evidence allows",
    }[gap.reason]
    more = ""
    if not pd.isna(gap.rows_needed) and gap.rows_needed > gap.n:
        more = (
            f" About {math.ceil(gap.rows_needed / gap.n):,} times the rows should settle this rate."
        )
    return (
        f"{cause} a shortfall of up to {_points(gap.passing_margin)} points in the {name}, "
        f"and the margin is {_points(decisions.policy.margin)}.{more}"
    )


def _points(fraction: float) -> str:
    return f"{round(100 * fraction, 1):g}"
