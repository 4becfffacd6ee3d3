"""A judge's figures, corrected by people's grades on a random sample of the same replies.

This is prediction-powered inference (Angelopoulos and others, 2023): the judge's figure plus its
mean error, with the variance of both.
"""

import numpy as np

from mmd3_assets.files.frames import Floats
from mmd3_assets.stats.differences import Gap, MeanGap
from mmd3_assets.stats.intervals import Mean, welch_df
from mmd3_assets.stats.outcomes import Outcomes
from mmd3_assets.stats.rates import Breakdown, tally_terms
from mmd3_assets.tasks.metric import Kind

# A small sample often has none of a judge's errors, so one each way is added (Bonett and Price).
_UNSEEN_ERRORS = 2


def judge_error(outcomes: Outcomes, breakdown: Breakdown | None = None) -> Mean:
    """People's grades minus the judge's, on the sample: for all items, or for each category."""
    errors = np.full(len(outcomes.score), np.nan) if outcomes.errors is None else outcomes.errors
    sample = outcomes.scoring(np.where(outcomes.counted, errors, np.nan))
    terms = (breakdown or Breakdown(outcomes.metric)).terms(sample)
    clusterings = [] if sample.items.clusters is None else [sample.items.clusters]
    figures = tally_terms(sample, terms, Kind.MEAN, clusterings)
    unseen = _UNSEEN_ERRORS / (figures.n + _UNSEEN_ERRORS) ** 2
    # With one cluster or none there is no spread to go by, and the error could be anything.
    variance = np.nan_to_num(figures.variance, nan=1) + unseen
    return Mean(np.nan_to_num(figures.value), figures.n, variance, np.fmax(figures.df, 1))


def corrected(gap: Gap, error: Mean, reference_error: Mean | None = None) -> MeanGap:
    """The judge's gap plus the gap in its errors. A floor has no reference."""
    value: Floats = error.value
    variance, df = error.variance, error.df
    if reference_error is not None:
        between = MeanGap.between(error, reference_error)
        value, variance, df = between.value, between.variance, between.df
    of_judge = gap.standard_error() ** 2
    return MeanGap(gap.value + value, welch_df(of_judge, gap.df, variance, df), of_judge + variance)
