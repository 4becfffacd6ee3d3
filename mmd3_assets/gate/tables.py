"""A corpus's results as the tables `gate` and `gaps`, and as the store keeps them."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial

import pandas as pd
from pydantic import TypeAdapter

from mmd3_assets.files.frames import (
    Columns,
    counts,
    flags,
    grouped,
    numbers,
    table,
    text,
    typed_frame,
)
from mmd3_assets.gate.corpus import Results
from mmd3_assets.gate.judging import decide
from mmd3_assets.gate.measuring import measure_whole
from mmd3_assets.gate.reasons import compared_with, reason, sign_off_note, verdict_reason
from mmd3_assets.gate.result import SEVERITY, SIGNED_OFF, Decision, Result, Slice
from mmd3_assets.gate.slices import comparison_of, keys_of, policy_of
from mmd3_assets.gate.words import Words
from mmd3_assets.models.titles import titles_of
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.cell_pairs import CellPair, all_comparisons
from mmd3_assets.stats.designs import contrast, summarise
from mmd3_assets.stats.evidence import NOT_ASKED, Evidence
from mmd3_assets.stats.intervals import holm
from mmd3_assets.stats.sheets import sheet_faults
from mmd3_assets.stats.tables import (
    confounds_table,
    feature_effects_table,
    gap_changes_table,
    seed_spread_table,
    tuning_effects_table,
)

# docs/reference/columns.md says what these mean.
GATE: Columns = {
    **text("model form kind tuned_on task metric design split"),
    **text("subset reference reference_model reference_tuned_on"),
    **counts("n clusters"),
    **numbers("value reference_value gap low high worst_gap p_shortfall margin"),
    **text("verdict reason"),
    **counts("shared_n"),
    **numbers("shared_gap shared_low shared_high"),
    **numbers("detectable_gap passing_margin pairs_needed items_needed"),
    **numbers("mix error error_low error_high"),
    **flags("provisional"),
    **text("cause"),
    **numbers("p_alone"),
    **text("status model_status baseline compared sign_off_note label category view"),
    **numbers("more_pairs more_writers"),
    **flags("corrected"),
    **counts("look"),
}
GAPS: Columns = {
    **text("model tuned_on task metric subset reference reference_model reference_tuned_on design"),
    **counts("n"),
    **numbers("gap low high"),
    **text("verdict comparison split method"),
    **counts("reference_n clusters"),
    **numbers("value reference_value p p_holm"),
    **flags("supported partial"),
    **numbers("detectable_gap passing_margin pairs_needed items_needed"),
    **numbers("mix error error_low error_high"),
    **numbers("control_gap p_beyond_control"),
    **flags("corrected"),
}
# For a control, and for a rewrite that has only not blocked: neither must be shown to pass.
_NO_VERDICT: dict[str, object] = {
    "verdict": "",
    **dict.fromkeys(("passing_margin", "pairs_needed", "items_needed"), math.nan),
}
_RESULT = TypeAdapter(Result)


@dataclass(frozen=True)
class Assessment:
    """Every statistic and result of one corpus. Rates are fractions, and intervals 95%."""

    metrics: pd.DataFrame
    gaps: pd.DataFrame
    confounds: pd.DataFrame
    feature_effects: pd.DataFrame
    tuning_effects: pd.DataFrame
    seed_spread: pd.DataFrame
    gap_changes: pd.DataFrame
    results: Results  # Before any sign-off.


def words_of(evidence: Evidence, policy: GatePolicy) -> Words:
    corpus = evidence.corpus
    versions = evidence.models.values()
    return Words(
        policy.support,
        corpus.terms,
        corpus.names,
        subsets=[*evidence.subsets],
        notice=corpus.notice,
        titles=titles_of(versions),
        goals={task.name: task.goal for task in corpus.tasks if len(corpus.tasks) > 1},
        with_one_adapter={version.name for version in versions if version.protocol.is_parity},
        synthetic=evidence.subsets.keys() - {*evidence.native},
        from_sheets=corpus.sheet_subsets,
        new_items=partial(_new_items, evidence),
        sheet_faults=cache(lambda name: sheet_faults(evidence.subsets[name], evidence.given_items)),
        is_of_corpus=True,
    )


def _new_items(evidence: Evidence, slice: Slice) -> list[str]:
    cell, baseline = (evidence.comparable.get(key) for key in keys_of(slice))
    if cell is None or baseline is None or not baseline.is_saved:
        return []
    is_new = cell.wanted(slice.items) & (baseline.status == NOT_ASKED)
    return cell.items.clip_ids[is_new].tolist()


def stored(results: Results) -> pd.DataFrame:
    documents = (json.dumps(_RESULT.dump_python(result)) for result in results.values())
    return table(({"result": document} for document in documents), text("result"))


def restored(rows: pd.DataFrame) -> Results:
    results = (_RESULT.validate_python(json.loads(document)) for document in rows["result"])
    return {result.model: result for result in results}


def standings_of(results: Iterable[Result], words: Words) -> pd.DataFrame:
    return standings_table(
        (result, verdict_reason(result, words), compared_with(result, words)) for result in results
    )


def standings_table(worded: Iterable[tuple[Result, str, str]]) -> pd.DataFrame:
    """Where each model stands, from its result, its reason and the sentence on its baselines."""
    rows = (
        (result.model, result.verdict, result.status, why, compared, result.regressed)
        for result, why, compared in worded
    )
    return typed_frame(rows, {**text("model verdict status reason compared"), **flags("regressed")})


def gate_table(
    evidence: Evidence,
    policy: GatePolicy,
    results: Results,
    standings: Mapping[str, Result] | None = None,
) -> pd.DataFrame:
    """Each decision beside where its model stands: on this corpus, or as `standings` has it."""
    words = words_of(evidence, policy)
    rows = []
    shared = _on_shared_targets(evidence, policy, results.values())
    for model, result in results.items():
        standing = (standings or results)[model]
        of_model = {
            "model_status": standing.status,
            "baseline": result.baseline,
            "compared": compared_with(result, words),
            "sign_off_note": sign_off_note(standing),
        }
        for decision in result.decisions:
            is_signed = standing.is_signed_off and decision.verdict == "review"
            figures = shared.get(decision.slice, {}) if decision.is_whole else {}
            row = _row(decision) | of_model
            row |= {
                f"shared_{name}": figures.get(name, math.nan) for name in ("gap", "low", "high")
            }
            row["shared_n"] = figures.get("n", 0)
            row["status"] = SIGNED_OFF if is_signed else decision.verdict
            row["reason"] = reason(decision, words, result.holds)
            rows.append(row)
    return table(rows, GATE)


def gap_tables(evidence: Evidence, policy: GatePolicy, results: Results) -> dict[str, pd.DataFrame]:
    return {
        "gaps": gaps_table(evidence, policy, results),
        "confounds": confounds_table(evidence, policy),
        "feature_effects": feature_effects_table(evidence, policy),
        "tuning_effects": tuning_effects_table(evidence, policy.support),
        "seed_spread": seed_spread_table(evidence),
        "gap_changes": gap_changes_table(evidence, policy),
    }


def gaps_table(evidence: Evidence, policy: GatePolicy, results: Results) -> pd.DataFrame:
    """Every comparison on every metric, with the gate's worst decision on those that it judged."""
    baselines = {
        (model, baseline.reference_model)
        for model, result in results.items()
        for baseline in result.baselines
    }
    pairs = all_comparisons(evidence, policy, baselines)
    decided = grouped(
        (decision for result in results.values() for decision in result.decisions),
        lambda decision: keys_of(decision.slice),
    )
    added = evidence.corpus.rewrites_and_controls
    losses = {
        (loss.slice, loss.metric): loss for result in results.values() for loss in result.rewrites
    }
    rows = []
    for metric in evidence.corpus.metrics.values():
        scored = (pair for pair in pairs if pair.cell.task.has(metric))
        for alike in grouped(scored, lambda pair: (pair.kind, pair.design)).values():
            comparisons = [comparison_of(evidence, policy, pair, metric) for pair in alike]
            shown = decide(
                [
                    measure_whole(comparison, policy_of(policy, [metric]))
                    for comparison in comparisons
                ]
            )
            for pair, comparison, lists in zip(alike, comparisons, shown, strict=True):
                judged = decided.get(keys_of(comparison.slice), [])
                for decision in lists.counted:
                    unjudged = _NO_VERDICT if pair.cell.key.subset in added else {}
                    row = _row(decision) | (_as_judged(decision, judged) or unjudged)
                    row |= {"comparison": pair.kind, "method": pair.cell.items.method}
                    loss = losses.get((decision.slice, metric.name))
                    row["control_gap"] = loss.control_gap if loss else math.nan
                    row["p_beyond_control"] = loss.p if loss else math.nan
                    rows.append(row | {"partial": comparison.is_partial})
    family = ("model", "reference_model", "form", "comparison", "design", "metric")
    for members in grouped(rows, lambda row: tuple(row[name] for name in family)).values():
        for row, p_holm in zip(members, holm([row["p"] for row in members]), strict=True):
            row["p_holm"] = p_holm
    return table(sorted(rows, key=lambda row: str(row["model"])), GAPS)


def _as_judged(shown: Decision, judged: list[Decision]) -> dict[str, object]:
    """The verdict and the remedy of a gap that was judged, and else nothing.

    A label, a category or a further view speaks for the gap that it is a part of.
    """
    relevant = [
        decision
        for decision in judged
        if (decision.design, decision.metric) == (shown.design, shown.metric)
        or (not decision.is_whole and (decision.label or decision.metric == shown.metric))
    ]
    if not any(decision.is_whole for decision in relevant):
        return {}
    worst = max(relevant, key=lambda decision: (SEVERITY[decision.verdict], decision.is_whole))
    return {name: value for name, value in _row(worst).items() if name in _NO_VERDICT}


def _row(decision: Decision) -> dict[str, object]:
    parts = {
        "mix": decision.gap - decision.error,
        **{name: getattr(decision, name) for name in ("error", "error_low", "error_high")},
    }
    return {
        **decision._asdict(),
        **decision.slice._asdict(),
        **(parts if decision.has_mix else dict.fromkeys(parts, math.nan)),
        "pairs_needed": decision.clusters_needed,
        "provisional": decision.is_provisional,
        "corrected": bool(decision.judge and decision.judge.is_corrected),
        "cause": decision.cause.value,
        "view": decision.view.value,
    }


def _on_shared_targets(
    evidence: Evidence, policy: GatePolicy, results: Iterable[Result]
) -> dict[object, dict[str, float]]:
    if not evidence.corpus.has_shared_targets:
        return {}
    contrasts = {}
    for result in results:
        for gap in (decision.slice for decision in result.of_kind("gap")):
            if gap.split and not gap.is_synthetic:
                cell, reference = (evidence.cells[key] for key in keys_of(gap))
                pair = CellPair("variety", "shared_targets", gap.form, cell, reference)
                sides = pair.outcomes(evidence.corpus.metrics[policy.metric], policy.split)
                contrasts[gap] = contrast("shared_targets", *sides)
    return dict(zip(contrasts, summarise([*contrasts.values()], policy.support), strict=True))
