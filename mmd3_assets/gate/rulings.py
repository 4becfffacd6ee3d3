"""A decision row for each slice, whether or not it can be measured."""

import math
from collections.abc import Sequence

from mmd3_assets.gate.columns import DECISIONS
from mmd3_assets.gate.reasons import no_answers, reason
from mmd3_assets.gate.slices import Slice
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.comparisons import Comparison, between_versions, names_of
from mmd3_assets.stats.designs import Record, contrast, summarise
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.judging import judge

_NOTHING = {"str": "", "int64": 0, "float64": math.nan}
_BLANK = {name: _NOTHING[kind] for name, kind in DECISIONS.items()}


def rule_on(evidence: Evidence, policy: GatePolicy, slices: Sequence[Slice]) -> list[Record]:
    absent = {one: why for one in slices if (why := _why_absent(evidence, one))}
    comparisons = {one: _comparison(evidence, one) for one in slices if one not in absent}
    records = judge(
        [*comparisons.values()], policy.metric, policy, demonstration=evidence.demonstration
    )
    judged = dict(zip(comparisons, records, strict=True))
    _hold_synthetic_passes(evidence, slices, judged)
    shared = _shared_target_gaps(comparisons, policy)
    rows = []
    for one in slices:
        row = _unmeasured(one, policy) | judged.get(one, {}) | shared.get(one, {})
        rows.append(row | {"reason": absent.get(one) or reason(row, policy.support)})
    return rows


def _why_absent(evidence: Evidence, one: Slice) -> str:
    if not one.key.subset and one.design == "paired":
        return "The paired design needs a rewritten subset, and this corpus has none."
    if not one.key.subset:
        return f"There is no variety to compare with {one.reference.subset}."
    for role, key in (("reference", one.reference), ("required variety", one.key)):
        if key.subset not in evidence.subsets:
            known = ", ".join(evidence.subsets)
            return f"The {role} {key.subset} is not in this corpus, which has {known}."
    if one.design == "paired" and not one.is_regression and one.key.subset in evidence.native:
        return f"{one.key.subset} is no rewrite, so the paired design cannot judge it."
    return next(
        (no_answers(key) for key in (one.key, one.reference) if key not in evidence.cells), ""
    )


def _comparison(evidence: Evidence, one: Slice) -> Comparison:
    cell, reference = evidence.cells[one.key], evidence.cells[one.reference]
    if one.is_regression:
        return between_versions(evidence, one.form, cell, reference)
    return Comparison(
        "rewrite" if cell.items.source else "variety", one.design, one.form, cell, reference
    )


def _hold_synthetic_passes(
    evidence: Evidence, slices: Sequence[Slice], judged: dict[Slice, Record]
) -> None:
    gaps = [one for one in slices if not one.is_regression]
    if any({one.key.subset, one.reference.subset} <= {*evidence.native} for one in gaps):
        return
    for one, record in judged.items():
        if not one.is_regression and record["verdict"] != "block" and not record["obstacle"]:
            unsettled = dict.fromkeys(("passing_margin", "pairs_needed", "items_needed"), math.nan)
            record.update(unsettled, verdict="review", obstacle="synthetic")


def _shared_target_gaps(
    comparisons: dict[Slice, Comparison], policy: GatePolicy
) -> dict[Slice, Record]:
    contrasts = {
        one: contrast("shared_targets", *comparison.scores(policy.metric, policy.split))
        for one, comparison in comparisons.items()
        if comparison.kind == "variety"
    }
    return {
        one: {f"shared_{name}": figures[name] for name in ("n", "gap", "low", "high")}
        for one, figures in zip(
            contrasts, summarise([*contrasts.values()], policy.support), strict=True
        )
    }


def _unmeasured(one: Slice, policy: GatePolicy) -> Record:
    return {
        **_BLANK,
        **names_of(one.key, one.reference),
        "form": one.form,
        "kind": "regression" if one.is_regression else "gap",
        "metric": policy.metric,
        "design": one.design,
        "margin": policy.allowed_regression if one.is_regression else policy.margin,
        "verdict": "review",
    }
