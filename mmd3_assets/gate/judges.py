"""Whether a judge's grades can be trusted in a comparison, and people's correction of them.

A function that the user wrote is their own metric. It is trusted until people prove it unfair.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.result import Cause, JudgeFacts
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.correction import judge_error
from mmd3_assets.stats.designs import contrast, is_mostly_paired
from mmd3_assets.stats.differences import MeanGap
from mmd3_assets.stats.evidence import Cell, Evidence
from mmd3_assets.stats.intervals import ALPHA, Mean
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.stats.rates import Breakdown, tally
from mmd3_assets.tasks.grading import Judge
from mmd3_assets.tasks.metric import ACCEPTANCE
from mmd3_assets.vocabulary import EvaluatedSplit

# A judge that lets most wrong replies through shows less than half of any gap.
MOST_MISMATCHES_ACCEPTED = 0.5


class _Trial(NamedTuple):
    """How the judge did on replies to other requests."""

    accepted: float  # A share.
    is_proven: bool  # To be smaller than that of the real replies.


def with_judge_checked(
    comparison: Comparison, evidence: Evidence, cell: Cell, reference: Cell, policy: GatePolicy
) -> Comparison:
    """The comparison, corrected where a judge's grades need that, or with what is in its way."""
    judge = evidence.corpus.judge
    if judge is None or comparison.subset.metric is not ACCEPTANCE:
        return comparison
    ours, theirs = map(_with_errors, comparison.sides, (cell, reference))
    as_corrected = replace(comparison, subset=ours, reference=theirs)
    graded = int(min(judge_error(side).n.item() for side in (ours, theirs)))
    bias = _bias_in(comparison, evidence, judge, cell, reference)
    is_corrected = graded >= policy.support.items and bool(
        bias
        or comparison.slice.kind == "floor"
        or (comparison.is_gap and _is_in_doubt(comparison, as_corrected, policy.margin))
    )
    trials = _trial(cell, comparison.slice.items), _trial(reference, comparison.slice.items)
    accepted = float(np.fmax(trials[0].accepted, trials[1].accepted))

    obstacle = hold = Cause.NONE
    is_supported = all(tally(side).supported(policy.support).item() for side in (ours, theirs))
    # Where answers or items are lacking, that is what to mend first.
    if is_supported and not comparison.is_partial:
        obstacle = Cause.NONE if is_corrected else bias
        if not judge.is_function:
            # Only the other side can rule out a block, as the subset's own replies may all be bad.
            is_untried = not (trials[1].is_proven or reference.is_saved)
            if is_untried and not is_corrected:  # People's grades can block, whatever the judge.
                obstacle = Cause.LAX_JUDGE
            is_lax = accepted > MOST_MISMATCHES_ACCEPTED and not is_corrected
            if is_lax or is_untried or not trials[0].is_proven:
                hold = Cause.LAX_JUDGE
    if reference.is_saved and evidence.saved and evidence.saved.judge != judge.key:
        obstacle = Cause.OTHER_JUDGE
    return replace(
        as_corrected if is_corrected else comparison,
        obstacle=comparison.obstacle or obstacle,
        hold=comparison.hold or hold,
        judge=JudgeFacts(graded, is_corrected, accepted),
    )


def _bias_in(
    comparison: Comparison, evidence: Evidence, judge: Judge, cell: Cell, reference: Cell
) -> Cause:
    """Why a gap may be the judge's own, unless people's grades correct it."""
    if not comparison.is_gap:
        return Cause.NONE
    if errs_unevenly(evidence, cell, reference):
        return Cause.UNEVEN_JUDGE
    return Cause.NONE if judge.is_function or _is_blind(comparison) else Cause.SIGHTED_JUDGE


def errors_on(cell: Cell, *, with_waiting: bool = False) -> Mean:
    """People's grades minus the judge's, on the cell's sample."""
    outcomes = cell.outcomes(ACCEPTANCE, cell.split)
    return judge_error(_with_errors(outcomes, cell, with_waiting=with_waiting))


def _with_errors(outcomes: Outcomes, cell: Cell, *, with_waiting: bool = False) -> Outcomes:
    if cell.grading is None:
        return outcomes
    is_graded = outcomes.state != State.FAILED
    people = cell.grading.given if with_waiting else cell.grading.people
    return replace(outcomes, errors=np.where(is_graded, people - outcomes.score, np.nan))


def _is_blind(gap: Comparison) -> bool:
    """Whether all rests on pairs, whose two replies the judge saw under one wording."""
    breakdowns = [Breakdown(ACCEPTANCE), *gap.sides.parts()]
    return gap.design == "paired" and all(
        is_mostly_paired(gap.subset, gap.partners, breakdown).all() for breakdown in breakdowns
    )


def errs_unevenly(evidence: Evidence, cell: Cell, reference: Cell) -> bool:
    """Whether its errors are proven to differ between the two varieties.

    That may be on any model's replies, or a new version would make it a fair judge again. Grades
    beyond the sample's end show it too, or so would one new item that cuts the sample short.
    """
    saved, judge = evidence.saved, evidence.corpus.judge
    if saved and judge and saved.judge == judge.key and cell.key.subset in saved.misjudged:
        return True
    for model in evidence.graded_by_people:
        cells = [evidence.cells.get(side.key._replace(model=model)) for side in (cell, reference)]
        errors = [errors_on(side, with_waiting=True) for side in cells if side]
        if len(errors) == 2 and MeanGap.between(*errors).p_value().item() < ALPHA:
            return True
    return False


def _is_in_doubt(gap: Comparison, as_corrected: Comparison, margin: float) -> bool:
    """Whether people's grades take the judge's estimate more than halfway to the margin.

    A usual sample misses a bias of twice the margin almost half of the time, if it must prove it.
    """
    before, after = (
        contrast(gap.design, *version.sides).gap.value.item() + margin
        for version in (gap, as_corrected)
    )
    return bool(after * before < before**2 / 2)


def _trial(cell: Cell, split: EvaluatedSplit) -> _Trial:
    """It is on the whole cell, since a look may hold few of the replies that were tried."""
    real = cell.outcomes(ACCEPTANCE, split)
    if cell.grading is None or np.isnan(cell.grading.mismatched[real.rows]).all():
        return _Trial(np.nan, False)
    mismatched = real.scoring(np.where(real.counted, cell.grading.mismatched, np.nan))
    measured = contrast("paired", mismatched, real, partners=np.arange(len(real.score)))
    return _Trial(measured.subset.value.item(), bool(measured.gap.p_shortfall().item() < ALPHA))
