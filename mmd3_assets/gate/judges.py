"""Whether a judge's grades can be trusted in a comparison, and people's correction of them.

A function that the user wrote is their own metric. It is trusted until people prove it unfair.
"""

from dataclasses import replace

import numpy as np

from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.result import Cause, JudgeFacts
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.correction import judge_error
from mmd3_assets.stats.designs import contrast, is_mostly_paired
from mmd3_assets.stats.differences import MeanGap
from mmd3_assets.stats.evidence import Cell, Evidence
from mmd3_assets.stats.intervals import ALPHA, Mean
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.stats.rates import Breakdown
from mmd3_assets.tasks.metric import ACCEPTANCE

# A judge that lets most wrong replies through shows less than half of any gap.
MOST_MISMATCHES_ACCEPTED = 0.5


def with_judge_checked(
    comparison: Comparison, evidence: Evidence, cell: Cell, reference: Cell, support: Support
) -> Comparison:
    """The comparison, corrected where a judge's grades need that, or with what is in its way."""
    judge = evidence.corpus.judge
    if judge is None or comparison.subset.metric is not ACCEPTANCE:
        return comparison
    sides = [_with_errors(*side) for side in zip(comparison.sides, (cell, reference), strict=True)]
    graded = [int(judge_error(side).n.item()) for side in sides]
    is_sighted = comparison.is_gap and not (judge.is_function or _is_blind(comparison))
    is_uneven = comparison.is_gap and _errs_unevenly(evidence, cell, reference)
    is_floor = comparison.slice.kind == "floor"
    is_corrected = (is_sighted or is_uneven or is_floor) and min(graded) >= support.items
    obstacle = hold = Cause.NONE
    if (is_sighted or is_uneven) and not is_corrected:
        obstacle = Cause.UNEVEN_JUDGE if is_uneven else Cause.SIGHTED_JUDGE
    trials = [_trial(side, of) for side, of in zip(sides, (cell, reference), strict=True)]
    (accepted, is_proven), (accepted_there, is_proven_there) = trials
    accepted = np.fmax(accepted, accepted_there)
    if not (judge.is_function or comparison.is_partial):
        # Only the other side can rule out a block, as the subset's own replies may all be bad.
        if not (is_proven_there or reference.is_saved):
            obstacle = Cause.LAX_JUDGE
        if not is_proven or (accepted > MOST_MISMATCHES_ACCEPTED and not is_corrected):
            hold = Cause.LAX_JUDGE
    if reference.is_saved and evidence.saved and evidence.saved.judge != judge.key:
        obstacle = Cause.OTHER_JUDGE
    if is_corrected:
        comparison = replace(comparison, subset=sides[0], reference=sides[1])
    return replace(
        comparison,
        obstacle=comparison.obstacle or obstacle,
        hold=comparison.hold or hold,
        judge=JudgeFacts(min(graded), is_corrected, float(accepted)),
    )


def errors_on(cell: Cell) -> Mean:
    """People's grades minus the judge's, on the cell's sample."""
    return judge_error(_with_errors(cell.outcomes(ACCEPTANCE, cell.split), cell))


def _with_errors(outcomes: Outcomes, cell: Cell) -> Outcomes:
    if cell.grading is None:
        return outcomes
    is_graded = outcomes.state != State.FAILED
    return replace(
        outcomes, errors=np.where(is_graded, cell.grading.people - outcomes.score, np.nan)
    )


def _is_blind(gap: Comparison) -> bool:
    """Whether all rests on pairs, whose two replies the judge saw under one wording."""
    breakdowns = [Breakdown(ACCEPTANCE), *gap.sides.parts()]
    return gap.design == "paired" and all(
        is_mostly_paired(gap.subset, gap.partners, breakdown).all() for breakdown in breakdowns
    )


def _errs_unevenly(evidence: Evidence, cell: Cell, reference: Cell) -> bool:
    """Whether its errors are proven to differ between the two varieties.

    That may be on any model's replies, or a new version would make it a fair judge again.
    """
    for model in evidence.graded_by_people:
        cells = [evidence.cells.get(side.key._replace(model=model)) for side in (cell, reference)]
        errors = list(map(errors_on, filter(None, cells)))
        if len(errors) == 2 and MeanGap.between(*errors).p_value().item() < ALPHA:
            return True
    return False


def _trial(outcomes: Outcomes, cell: Cell) -> tuple[float, bool]:
    """The share of mismatched replies that it accepts, and whether that is proven to be fewer."""
    if cell.grading is None or np.isnan(cell.grading.mismatched[outcomes.rows]).all():
        return np.nan, False
    real = replace(outcomes, errors=None)
    mismatched = real.scoring(np.where(real.counted, cell.grading.mismatched, np.nan))
    measured = contrast("paired", mismatched, real, partners=np.arange(len(real.score)))
    return measured.subset.value.item(), bool(measured.gap.p_shortfall().item() < ALPHA)
