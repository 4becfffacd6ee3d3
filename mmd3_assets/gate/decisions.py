"""Each model's verdict: the worst of its gaps, and of its changes from a baseline."""

import math
from collections.abc import Collection
from itertools import chain

import pandas as pd

from mmd3_assets.frames import Columns, flags, table, text
from mmd3_assets.gate.slices import DECISIONS, Slice, gap_slices, regression_slices, rule_on
from mmd3_assets.gate.verdicts import worst_verdict
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.comparisons import protocol_differences
from mmd3_assets.stats.designs import Record
from mmd3_assets.stats.evidence import Evidence

VERDICTS: Columns = {
    **text("model verdict reason"),  # The worst of the model's decisions, and why.
    **text("reference baseline"),  # The baseline is empty where there is none.
    **text("note"),  # A choice that the gate made for lack of a setting, or empty.
    **flags("regressed demonstration"),  # Regressed: a regression row blocks.
    **text("fingerprint"),  # Of these exact results and this policy; a sign-off is bound to it.
}


def gate_tables(
    evidence: Evidence, policy: GatePolicy, *, signed_off: Collection[str] = ()
) -> dict[str, pd.DataFrame]:
    """Oldest first, since a pass or a sign-off, even an expired one, sets later baselines."""
    slices = {model: gap_slices(evidence, policy, model) for model in evidence.versions}
    rows: dict[str, list[Record]] = {model: [] for model in slices}
    for row in rule_on(evidence, policy, [one for own in slices.values() for one in own]):
        rows[row["model"]].append(row)

    approved: list[ModelVersion] = []
    verdicts = []
    for model, version in evidence.versions.items():
        baseline = _baseline(evidence, policy, version, approved)
        regressions = regression_slices(slices[model], baseline) if baseline else []
        if not policy.baseline:
            # Nobody asked for this baseline, so a task that it never ran holds nothing back.
            regressions = [one for one in regressions if one.reference in evidence.cells]
        rows[model] += rule_on(evidence, policy, regressions)
        verdict = _verdict(evidence, policy, rows[model]) | {
            "model": model,
            "baseline": baseline,
            "fingerprint": _fingerprint(evidence, policy, slices[model] + regressions, rows[model]),
        }
        verdicts.append(verdict)
        if verdict["verdict"] == "pass" or (verdict["verdict"] == "review" and model in signed_off):
            approved.append(version)
    decisions = table(chain(*rows.values()), DECISIONS)
    return {"decisions": decisions, "verdicts": table(verdicts, VERDICTS)}


def _baseline(
    evidence: Evidence, policy: GatePolicy, version: ModelVersion, approved: list[ModelVersion]
) -> str:
    if policy.baseline:
        return "" if policy.baseline == version.name else policy.baseline
    tuned = any(cell.key.tuned_on for cell in evidence.cells_of(version.name))
    for earlier in reversed(approved):
        if earlier.family == version.family and not protocol_differences(
            version, earlier, tuned=tuned
        ):
            return earlier.name
    return ""


def _verdict(evidence: Evidence, policy: GatePolicy, rows: list[Record]) -> Record:
    verdict = worst_verdict(row["verdict"] for row in rows)
    deciding = [row for row in rows if row["verdict"] == verdict]
    reason = min(deciding, key=_headroom)["reason"]
    if len(deciding) > 1:
        outcome = {"pass": "pass", "block": "block", "review": "need review"}[verdict]
        share = "All" if len(deciding) == len(rows) else f"{len(deciding)} of"
        reason = f"{share} {len(rows)} slices {outcome}. {reason}"
    reference = evidence.reference(policy.reference)
    usual, note = evidence.corpus.reference, ""
    if not policy.reference and reference != usual:
        note = (
            f"This corpus has no native {usual}, so the reference is {reference}, its "
            "largest variety. To choose another, set reference under [gate] in mmd3.toml."
        )
    elif not policy.reference and (remedy := evidence.corpus.guessed_reference):
        note = f"The reference is {reference}, the largest variety. To choose another, {remedy}."
    return {
        "verdict": verdict,
        "reason": evidence.corpus.notice or reason,
        "reference": reference,
        "note": note,
        "regressed": any(row["kind"] == "regression" and row["verdict"] == "block" for row in rows),
        "demonstration": evidence.corpus.demonstration,
    }


def _headroom(row: Record) -> float:
    """Lowest for the slice that says most: one that was not measured, or else the worst."""
    return -math.inf if math.isnan(row["worst_gap"]) else row["worst_gap"] + row["margin"]


def _fingerprint(
    evidence: Evidence, policy: GatePolicy, slices: list[Slice], rows: list[Record]
) -> str:
    keys = [key for one in slices for key in (one.key, one.reference)]
    answers = [(key, cell.digest if (cell := evidence.cells.get(key)) else "") for key in keys]
    # Similarities differ in their last digits between machines, so they enter through the gaps.
    outcomes = [(row["verdict"], f"{row['gap']:.4f}") for row in rows]
    return fingerprint(policy.model_dump(mode="json"), answers, outcomes)
