"""An audit as one HTML page. The page shows the head of long tables; the CSV files hold all."""

from typing import Any

import pandas as pd

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.report.audit.overview import audit_overview, gap_name, shown_slices, whole_gaps
from mmd3_assets.report.html import (
    Explanation,
    ForestRow,
    forest_plot,
    render_cell,
    render_page,
    shown_verdict,
)
from mmd3_assets.reviews.labels import TRUTH_VALUES, label_key
from mmd3_assets.stats.rates import LABEL_METRICS, PRECISION, RECALL

MOST_SLICES = 40
MOST_PLOTTED = 24
MOST_RANKED = 10
MOST_LABEL_ROWS = 400
MOST_TRADE_SLICES = 6
MOST_TRADE_LABELS = 6
MOST_DISPUTES = 10

HIGHER_IS_BETTER = ("accuracy", PRECISION.name, RECALL.name)
_VERDICT_ORDER = {"block": 0, "review": 1, "pass": 2, "": 3}


def render_audit_report(result: AuditResult, name: str) -> str:
    slices = shown_slices(result, MOST_SLICES)
    names = slices["audit_slice"].tolist()
    labels = _labels(result)[: max(1, MOST_LABEL_ROWS // len(names))]
    rates = result.rates[_among(result.rates, names) & result.rates["label"].isin(["", *labels])]
    gaps = result.gaps
    judged = gaps[gaps["judged"]]
    plotted = _plotted(gaps)
    ranked = gaps.dropna(subset="rank").drop_duplicates("rank")
    return render_page(
        "audit/page.html.j2",
        title=f"Slice audit: {name}",
        styles=["audit/page.css"],
        result=result,
        overview=audit_overview(result, name),
        explanations=_explanations(result),
        policy=result.policy,
        slices=list(slices.itertuples()),
        labels=labels,
        label_metrics=[metric.name for metric in LABEL_METRICS],
        rates={(r.audit_slice, r.label, r.metric): r for r in rates.itertuples()},
        plot=_plot(result, plotted, result.policy.margin),
        regressions=_plot(result, _plotted(result.regressions), result.policy.allowed_regression),
        has_pairs=(judged["design"] == "paired").any(),
        unplotted=max(len(plotted) - MOST_PLOTTED, 0),
        unsupported=judged[judged["rank"].isna()],
        ranked=ranked[ranked["gap"] != 0].head(MOST_RANKED),
        splits=whole_gaps(result).query("audit_slice in @names").dropna(subset="gap"),
        trades=_trades(result, names[:MOST_TRADE_SLICES], labels[:MOST_TRADE_LABELS]),
        flips=result.flips.head(MOST_SLICES),
        agreement=result.agreement.set_index("audit_slice").loc[names].reset_index(),
        queued=result.queue["reason"].value_counts(sort=False).to_dict(),
        disputes=result.queue[result.queue["reason"] == "disputed"].head(MOST_DISPUTES),
        gap_name=gap_name,
        higher_is_better=HIGHER_IS_BETTER,
    )


def audit_fragment(result: AuditResult) -> str:
    """What a notebook shows."""
    plots = [
        _plot(result, _plotted(result.gaps), result.policy.margin),
        _plot(result, _plotted(result.regressions), result.policy.allowed_regression),
    ]
    overview = audit_overview(result, "Audit")
    return render_cell(overview=overview, plots=plots, notices=(), notes=result.notes)


def _explanations(result: AuditResult) -> list[Explanation]:
    verdicts = result.slices.set_index("audit_slice")["verdict"]
    reference = plain_name(result.reference)
    return [
        Explanation(
            f"{plain_name(name)} against {reference}",
            verdicts[name],
            plain_name(name),
            reference,
            failures,
        )
        for name, failures in result._failures().items()
    ]


def _among(table: pd.DataFrame, slices: list[str]) -> pd.Series:
    return table["audit_slice"].isin(slices)


def _labels(result: AuditResult) -> list[str]:
    """The labels in the order to show: those that the policy names, then the commonest."""
    named = {TRUTH_VALUES.get(key, key) for key in map(label_key, result.policy.labels)}
    rows = result.rates[result.rates["metric"] == "recall"].groupby("label")["n"].sum()
    return sorted(result.labels, key=lambda label: (label_key(label) not in named, -rows[label]))


def _plotted(gaps: pd.DataFrame) -> pd.DataFrame:
    return gaps[gaps["judged"]].dropna(subset="rank").drop_duplicates(["reference", "rank"])


def _plot(result: AuditResult, gaps: pd.DataFrame, margin: float) -> str:
    ordered = gaps.assign(order=gaps["verdict"].map(_VERDICT_ORDER)).sort_values(["order", "rank"])
    by_slice = ordered.head(MOST_PLOTTED).groupby(["audit_slice", "reference"], sort=False)
    rows = [_forest_row(gap, result.score) for _, group in by_slice for gap in group.itertuples()]
    return forest_plot(rows, margin)


def _forest_row(gap: Any, score: str) -> ForestRow:
    unsplit = pd.isna(gap.error)
    values = (gap.gap, gap.low, gap.high) if unsplit else (gap.error, gap.error_low, gap.error_high)
    name = gap_name(gap, score)
    group = f"{gap.audit_slice} minus {gap.reference}"
    if gap.design == "paired":
        group += ", paired"
    return ForestRow(
        name[:1].upper() + name[1:],
        *values,
        verdict=shown_verdict(gap.verdict, provisional=getattr(gap, "provisional", False)),
        group=group,
        higher_is_better=gap.metric in HIGHER_IS_BETTER,
    )


def _trades(
    result: AuditResult, slices: list[str], labels: list[str]
) -> dict[str, dict[float, dict[str, Any]]]:
    """The rows of the thresholds table, by label ("" for all), threshold and slice."""
    table = result.thresholds
    table = table[_among(table, slices)]
    trades: dict[str, dict[float, dict[str, Any]]] = {}
    for label in ("", *labels):
        for name in slices:
            for row in table[(table["label"] == label) & _among(table, [name])].itertuples():
                trades.setdefault(label, {}).setdefault(row.threshold, {})[name] = row
    return trades
