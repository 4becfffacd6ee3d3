"""From comparisons to verdicts: the one path of both the gaps table and the gate."""

import math
from collections.abc import Sequence

from mmd3_assets.settings.data import Support
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.comparisons import Comparison
from mmd3_assets.stats.designs import Record, contrast, summarise
from mmd3_assets.stats.power import detectable_gap, growth_to_settle, passing_margin
from mmd3_assets.stats.verdicts import LOWEST_REFERENCE_SCORE, holm, verdicts
from mmd3_assets.vocabulary import Metric


def judge(
    comparisons: Sequence[Comparison], metric: Metric, policy: GatePolicy, *, demonstration: bool
) -> list[Record]:
    """A record for each comparison. Its `obstacle` names what rules out both pass and block."""
    records = _measure(comparisons, metric, policy)
    families: dict[tuple[str, ...], list[Record]] = {}
    for one, record in zip(comparisons, records, strict=True):
        record["obstacle"] = "sample" if demonstration else _obstacle(record)
        record["margin"] = policy.allowed_regression if one.kind == "version" else policy.margin
        family = (record["model"], record["reference_model"], one.form, one.kind, one.design)
        families.setdefault(family, []).append(record)
    for members in families.values():
        _judge_family(members, policy.support)
    return records


def _measure(comparisons: Sequence[Comparison], metric: Metric, policy: GatePolicy) -> list[Record]:
    contrasts, at_worst = [], {}
    records: list[Record] = []
    for place, one in enumerate(comparisons):
        subset, reference = one.scores(metric, policy.split)
        contrasts.append(contrast(one.design, subset, reference))
        # The subset's missing answers already count as wrong; the reference's may have been right.
        if (reference.unanswered & reference.counted).any():
            at_worst[place] = contrast(one.design, subset, reference.at_best())
        records.append(
            {
                **one.names(),
                "comparison": one.kind,
                "design": one.design,
                "form": one.form,
                "metric": metric,
                "split": one.split(policy.split),
                "method": one.cell.items.method,
                "protocol_differences": one.protocol_differences,
                "subset_partial": subset.partial,
                "partial": subset.partial or reference.partial,
                "reference_unanswered": int((reference.unanswered & reference.counted).sum()),
            }
        )
    for record, figures in zip(records, summarise(contrasts, policy.support), strict=True):
        record.update(figures, worst_gap=figures["pass_low"], worst_value=figures["gap"])
    for place, worst in zip(at_worst, summarise([*at_worst.values()], policy.support), strict=True):
        record = records[place]
        record.update(
            worst_gap=min(worst["pass_low"], record["pass_low"]), worst_value=worst["gap"]
        )
    return records


def _obstacle(record: Record) -> str:
    found = {
        "partial": record["partial"],
        "protocol": record["protocol_differences"],
        "unsupported": not record["supported"] or math.isnan(record["low"]),
        "low_reference": record["reference_value"] < LOWEST_REFERENCE_SCORE,
    }
    return next((name for name, applies in found.items() if applies), "")


def _judge_family(records: list[Record], support: Support) -> None:
    def column(name: str) -> list[float]:
        return [record[name] for record in records]

    shortfalls, errors = holm(column("p_below")), column("standard_error")
    judgeable = [not record["obstacle"] for record in records]
    found = {
        "p_holm": holm(column("p")),
        "p_shortfall": shortfalls,
        "verdict": verdicts(column("worst_gap"), shortfalls, column("margin"), judgeable=judgeable),
        "detectable_gap": detectable_gap(errors, column("df")),
        "passing_margin": passing_margin(column("worst_gap")),
        "growth": growth_to_settle(
            column("gap"),
            errors,
            column("margin"),
            tests=len(records),
            worst_case=column("worst_value"),
        ),
    }
    for name, values in found.items():
        for record, value in zip(records, values.tolist(), strict=True):
            record[name] = value
    for record in records:
        record.update(_needed(record, support))
        if record["obstacle"]:
            record["passing_margin"] = math.nan


def _needed(record: Record, support: Support) -> Record:
    """How large the subset must be to settle a review that more data can settle."""
    settles = record["obstacle"] in ("", "unsupported") and math.isfinite(record["growth"])
    if record["verdict"] != "review" or not settles:
        return {"pairs_needed": math.nan, "items_needed": math.nan}
    growth = max(
        record["growth"],
        support.items / min(record["n"], record["reference_n"]),
        *(
            support.clusters / record[name]
            for name in ("clusters", "reference_clusters")
            if record[name]
        ),
    )

    def grown(count: int) -> float:
        return max(math.ceil(round(count * growth, 6)), count + 1) if count else math.nan

    return {"pairs_needed": grown(record["clusters"]), "items_needed": grown(record["n"])}
