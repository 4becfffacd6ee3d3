"""The one gate: from a model's outcomes and a policy to its result."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat, starmap
from typing import NamedTuple

import numpy as np

from mmd3_assets.files.frames import Codes, Floats, grouped
from mmd3_assets.gate.comparison import Comparison, Policy
from mmd3_assets.gate.measuring import Measurement, measure
from mmd3_assets.gate.result import (
    DOUBTS,
    UNMEASURED,
    Baseline,
    Cause,
    Decision,
    Hold,
    Result,
    Slice,
    worst_verdict,
)
from mmd3_assets.gate.rules import Causes, Figures, Rulings, rule
from mmd3_assets.stats.intervals import detectable_gap
from mmd3_assets.stats.rates import tally
from mmd3_assets.stats.reference import Reference
from mmd3_assets.stats.sheets import pairs_for_margin
from mmd3_assets.vocabulary import Verdict


@dataclass(frozen=True)
class Case:
    """All that one model is judged on, in one corpus or audit."""

    model: str
    policy: Policy
    reference: Reference
    comparisons: Sequence[Comparison]  # Its gaps, its regressions and its floors.
    holds: Sequence[Hold] = ()
    can_only_block: Collection[str] = ()  # The subsets that need not pass.


class ComparisonDecisions(NamedTuple):
    counted: list[Decision]  # The verdict on the model rests on these.
    suspects: list[Decision]  # Labels and categories that stand out, and decide nothing.
    shown: list[Decision]  # The other rates, where the policy asks for them.

    @property
    def verdict(self) -> Verdict:
        return worst_verdict(decision.verdict for decision in self.counted)

    @property
    def is_clear(self) -> bool:
        """Whether it passes, with no label or category that further answers might see blocked."""
        return self.verdict == "pass" and not self.suspects

    def held(self, cause: Cause) -> "ComparisonDecisions":
        return self._replace(counted=[d.held(cause) for d in self.counted]) if cause else self


class _Judged(NamedTuple):
    comparison: Comparison  # As it was required, or at the look that settled it.
    lists: ComparisonDecisions


def judge(*cases: Case) -> list[Result]:
    """A result for each case. Holm's correction runs over all of them, as over a suite."""
    policies = {comparison: case.policy for case in cases for comparison in case.comparisons}
    decided = _decide_each(policies)
    unfinished = {
        comparison: policy
        for comparison, policy in policies.items()
        if comparison.at_look and decided[comparison].verdict == "review"
    }
    at_looks = _decide_each({c.at_look: policy for c, policy in unfinished.items() if c.at_look})
    as_answered = _decide_each(
        {c.as_answered: policy for c, policy in unfinished.items() if c.as_answered}
    )
    judged = {comparison: _Judged(comparison, lists) for comparison, lists in decided.items()}
    for comparison in unfinished:
        look, answered = comparison.at_look, comparison.as_answered
        if look and _settles(look, at_looks[look], as_answered[answered] if answered else None):
            # The look has no missing answers, and any other hold stays.
            hold = Cause.NONE if comparison.hold is Cause.PARTIAL else comparison.hold
            judged[comparison] = _Judged(look, at_looks[look].held(hold))
    return [_result(case, [judged[c] for c in case.comparisons]) for case in cases]


def _decide_each(policies: Mapping[Comparison, Policy]) -> dict[Comparison, ComparisonDecisions]:
    return dict(zip(policies, decide(list(starmap(measure, policies.items()))), strict=True))


def _settles(
    look: Comparison, at_look: ComparisonDecisions, as_answered: ComparisonDecisions | None
) -> bool:
    """Whether a look decides. Answers beyond it can speak against a pass, and never for one."""
    if at_look.verdict == "block":
        return look.is_early
    return at_look.is_clear and (as_answered is None or as_answered.is_clear)


def decide(comparisons: Sequence[Sequence[Measurement]]) -> list[ComparisonDecisions]:
    """The decisions on each comparison, from its measurements."""
    decided = [ComparisonDecisions([], [], []) for _ in comparisons]
    if not comparisons:
        return decided
    figures = Figures(comparisons)
    rulings = rule(figures)
    is_shown = figures.repeated(
        m.policy.shows_every_rate and not m.breakdown.column for m in figures.measurements
    )
    is_shown &= figures.is_main & ~rulings.counts
    places = np.flatnonzero(rulings.counts | rulings.is_suspect | is_shown)
    for at, decision in zip(places, _decisions(figures, rulings, places), strict=True):
        lists = decided[figures.comparison[at]]
        if rulings.counts[at]:
            lists.counted.append(decision)
        if rulings.is_suspect[at]:
            lists.suspects.append(decision)
        if is_shown[at]:
            lists.shown.append(decision)
    return decided


def _result(case: Case, judged: Sequence[_Judged]) -> Result:
    decisions = []
    shown = [decision for _, lists in judged for decision in lists.shown]
    # A slice that blocks against the guess says nothing of whether the guess was a poor one.
    blocked = {d.slice for _, lists in judged for d in lists.counted if d.verdict == "block"}
    gaps = [gap for gap, _ in judged if gap.is_gap and gap.slice not in blocked]
    outdone = _outdoing_a_guess(gaps, case.policy) if case.reference.is_guess else {}
    for comparison, lists in judged:
        for decision in (_with_needs(d, comparison, case.policy) for d in lists.counted):
            if decision.slice.subset in case.can_only_block and not _may_block(decision):
                continue
            if _is_baselines_fault(comparison, decision):
                if case.policy.shows_every_rate:
                    shown.append(decision)
            elif comparison.lacks_variety:
                decisions.append(decision._replace(verdict="review", cause=Cause.NO_VARIETY))
            elif outdone and comparison.is_gap and comparison.look:
                # Only all the answers can show that the guess stands in the way.
                decisions.append(decision.held(Cause.PARTIAL))
            elif decision.slice in outdone:
                margin = np.maximum(decision.passing_margin, outdone[decision.slice]).item()
                decisions.append(decision._replace(passing_margin=margin).held(Cause.GUESSED))
            else:
                decisions.append(decision)
    return Result(
        model=case.model,
        decisions=tuple(decisions),
        suspects=tuple(suspect for _, lists in judged for suspect in lists.suspects),
        shown=tuple(shown),
        holds=tuple(case.holds),
        reference=case.reference,
        compared=tuple(drop.slice for drop in case.comparisons if drop.is_regression),
    )


def _may_block(decision: Decision) -> bool:
    """Whether it blocks, or might once the model has answered more."""
    is_unmeasured = decision.slice.kind == "gap" and decision.cause in UNMEASURED
    return decision.verdict == "block" or is_unmeasured or decision.awaits_answers


def _with_needs(decision: Decision, comparison: Comparison, policy: Policy) -> Decision:
    """A review of pairs from sheets, with the further pairs and writers that would settle it."""
    sheet = comparison.sheet
    if not sheet or decision.cause not in (*DOUBTS, Cause.UNSUPPORTED, Cause.FEW_WRITERS):
        return decision
    pairs, writers = map(float, sheet.lacking(policy.support))
    if sheet.is_selective:
        # Until they are written, the skipped rows are in the way of any estimate.
        pairs = max(pairs, sheet.is_skipped.sum())
    if decision.cause not in DOUBTS:
        planned = pairs_for_margin(decision.margin, policy.support) - sheet.writers.sum()
        pairs = np.fmax(
            max(pairs, planned, 1), 0 if writers else decision.items_needed - decision.n
        )
    elif not sheet.is_selective:
        pairs = np.maximum(pairs, decision.items_needed - decision.n)
        writers = np.maximum(writers, decision.clusters_needed - decision.clusters)
    return decision._replace(more_pairs=float(pairs), more_writers=float(writers))


def _is_baselines_fault(comparison: Comparison, decision: Decision) -> bool:
    """Whether a baseline that nobody named has too little to compare with, and so is left out."""
    if decision.is_provisional:
        return decision.cause not in (Cause.NONE, Cause.PARTIAL, Cause.UNCLEAR)
    is_thin = decision.cause is Cause.UNSUPPORTED and decision.slice.baseline is Baseline.APPROVED
    return is_thin and comparison.is_narrowed and not decision.is_glaring


def _outdoing_a_guess(comparisons: Sequence[Comparison], policy: Policy) -> dict[Slice, float]:
    """The slices of the best variety, if the model would not pass with that as the reference.

    Each has the margin at which it would.
    """
    gaps = [
        gap
        for gap in comparisons
        if gap.slice.subset and not gap.obstacle
        if not (gap.slice.is_synthetic or gap.slice.is_from_sheets)
    ]
    policy = replace(policy, shows_every_rate=False)
    outdoing: dict[Slice, float] = {}
    for rivals in grouped(gaps, lambda gap: (gap.slice.form, gap.slice.task)).values():
        main = [gap for gap in rivals if gap.subset.metric is rivals[0].subset.metric]
        best = max(main, key=_score).slice
        bests = {gap.subset.metric: gap.subset for gap in rivals if gap.slice == best}
        turned = [
            replace(
                gap,
                subset=gap.reference if gap.slice == best else gap.subset,
                reference=bests[gap.subset.metric],
                chance=None,
            )
            for gap in rivals
        ]
        for lists in decide([measure(gap, policy) for gap in turned]):
            for decision in lists.counted:
                # Two varieties that were never to be compared need not prove that they are level.
                matters = decision.slice == best or decision.shortfall > decision.margin
                if matters and decision.verdict != "pass":
                    outdoing[best] = np.maximum(outdoing.get(best, 0), decision.passing_margin)
    return outdoing


def _score(gap: Comparison) -> float:
    return np.nan_to_num(gap.subset.metric.sign * tally(gap.subset).value, nan=-np.inf).item()


def _decisions(figures: Figures, rulings: Rulings, places: Codes) -> Iterator[Decision]:
    subset, reference = figures.subset, figures.reference
    whole = figures.whole
    low, high = whole.interval()
    error_low, error_high = (low, high) if whole is figures.error else figures.error.interval()

    def needed(now: Floats) -> Floats:
        grown = np.maximum(np.ceil((now * rulings.growth).round(6)), now + 1)
        return np.where(now > 0, grown, np.nan)

    columns = {
        "margin": figures.margin,
        "is_strict": rulings.is_strict,
        "is_glaring": rulings.is_glaring,
        "claim": figures.claim,
        "supported": figures.is_supported,
        "n": subset.n.astype(np.int64),
        "reference_n": reference.n.astype(np.int64),
        "clusters": subset.clusters.astype(np.int64),
        "reference_clusters": reference.clusters.astype(np.int64),
        "value": subset.value,
        "reference_value": reference.value,
        "gap": whole.value,
        "low": low,
        "high": high,
        "has_mix": figures.repeated(measurement.has_mix for measurement in figures.measurements),
        "error": figures.error.value,
        "error_low": error_low,
        "error_high": error_high,
        "worst_gap": rulings.worst_gap,
        "p": whole.p_value(),
        "p_alone": rulings.test.p_alone,
        "p_shortfall": rulings.test.p_shortfall,
        "tests": rulings.test.tests,
        "detectable_gap": np.where(
            figures.margin, detectable_gap(whole.standard_error(), whole.df), np.nan
        ),
        "passing_margin": rulings.passing_margin,
        "items_needed": needed(subset.n),
        "clusters_needed": needed(subset.clusters),
    }
    by_measurement = np.split(places, places.searchsorted(figures.starts[1:-1]))
    for measurement, start, rows in zip(
        figures.measurements, figures.starts, by_measurement, strict=False
    ):
        if len(rows):
            fields = _described(
                measurement, rows - start, rulings.verdict[rows], rulings.cause[rows]
            )
            fields |= {name: values[rows].tolist() for name, values in columns.items()}
            absent = {name: repeat(value) for name, value in Decision._field_defaults.items()}
            in_order = map((absent | fields).__getitem__, Decision._fields)
            yield from starmap(Decision, zip(*in_order, strict=False))


def _described(
    measurement: Measurement, rows: Codes, verdicts: Causes, causes: Causes
) -> dict[str, Iterable[object]]:
    comparison = measurement.comparison
    breakdown = measurement.breakdown
    support = measurement.policy.support
    names = breakdown.names(comparison.subset.items)
    groups = [names[group] for group in measurement.rates.group[rows]]
    is_thin = measurement.whole.subset.supported(support) & ~measurement.whole.supported(support)
    is_thin = is_thin[rows] & (causes == Cause.UNSUPPORTED)
    is_partial = (causes == Cause.PARTIAL) & (not comparison.subset.partial)
    return {
        "slice": repeat(comparison.slice),
        "metric": repeat(breakdown.metric.name),
        "sign": repeat(breakdown.metric.sign),
        "design": repeat(measurement.design),
        "view": repeat(measurement.view),
        "label": repeat("") if breakdown.column else groups,
        "column": repeat(breakdown.column),
        "category": groups if breakdown.column else repeat(""),
        "verdict": verdicts.tolist(),
        "cause": map(Cause, causes.tolist()),
        "of_reference": (is_thin | is_partial | comparison.of_reference).tolist(),
        "unknowns": repeat(comparison.unknowns(measurement.design)),
        "chance": repeat(comparison.chance),
        "judge": repeat(comparison.judge),
        "look": repeat(comparison.look),
        "is_early": repeat(comparison.is_early and comparison.look > 0),
    }
