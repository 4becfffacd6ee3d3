"""Each rewrite's loss beside that of its control, which has typing slips in the same rows."""

import math

from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.result import Result, RewriteLoss
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.designs import contrast, summarise
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.intervals import ALPHA, holm
from mmd3_assets.vocabulary import control_of


def rewrite_losses(
    evidence: Evidence, policy: GatePolicy, gaps: list[Comparison], result: Result
) -> tuple[RewriteLoss, ...]:
    """One for each rewrite: on the first metric that blocks it, or else on the policy's."""
    blocked = {(d.slice, d.metric) for d in result.decisions if d.verdict == "block"}
    slices = {slice for slice, _ in blocked}
    rewrites = (
        gap
        for gap in gaps
        if gap.slice.is_synthetic and gap.slice.subset in evidence.corpus.asked_rewrites
    )
    losses = []
    for slice, on_metrics in grouped(rewrites, lambda gap: gap.slice).items():
        gap = max(on_metrics, key=lambda gap: (gap.slice, gap.subset.metric.name) in blocked)
        losses.append(_loss(evidence, policy, gap, blocks=slice in slices))
    adjusted = holm([loss.p for loss in losses]).tolist()
    return tuple(
        loss._replace(p=p, is_larger=p < ALPHA) for loss, p in zip(losses, adjusted, strict=True)
    )


def _loss(evidence: Evidence, policy: GatePolicy, gap: Comparison, *, blocks: bool) -> RewriteLoss:
    control = control_of(gap.slice.subset)
    (figures,) = summarise([contrast("paired", *gap.sides)], policy.support)
    of_control = dict.fromkeys(figures, math.nan)
    p = math.nan
    cell = evidence.cells.get(keys_of(gap.slice)[0]._replace(subset=control))
    slips = cell and cell.outcomes(gap.subset.metric, gap.slice.items)
    # A failed request scores as a wrong answer, and must not decide which loss is the larger.
    if slips and not (slips.partial or gap.is_partial):
        (of_control,) = summarise([contrast("paired", slips, gap.reference)], policy.support)
        beyond = contrast("paired", gap.subset, slips)
        if beyond.supported(policy.support).item():
            p = beyond.gap.p_shortfall(gap.subset.metric.sign).item()
    return RewriteLoss(
        slice=gap.slice,
        blocks=blocks,
        n=int(figures["n"]),
        gap=float(figures["gap"]),
        low=float(figures["low"]),
        high=float(figures["high"]),
        control=control,
        control_gap=float(of_control["gap"]),
        control_low=float(of_control["low"]),
        control_high=float(of_control["high"]),
        p=p,
        is_larger=False,
        metric=gap.subset.metric.name,
        sign=gap.subset.metric.sign,
    )
