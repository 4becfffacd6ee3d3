"""The table of gaps: each slice against the reference, largest first."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.judging import WIDE, judge
from mmd3_assets.audit.mix import compare
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.spelling import Codes, Flags, Floats
from mmd3_assets.audit.tally import WORKLOAD_METRICS

_DIGITS = 12  # Below this, a difference is rounding noise.
_MOST_ROWS_NEEDED = 10**12


def gap_table(decisions: Decisions, rates: Rates, reference: int) -> pd.DataFrame:
    layout, gaps = rates.layout, compare(decisions, rates, reference)
    found = judge(decisions, rates, gaps)

    def published(values: Floats, where: Flags = gaps.supported) -> Floats:
        return np.where(where, values.round(_DIGITS) + 0.0, np.nan)  # Adding turns -0 into 0.

    split = gaps.supported & ~layout.is_one_of(*WORKLOAD_METRICS)
    (low, high), (error_low, error_high) = gaps.whole.interval(), gaps.error.interval()
    rank = _ranks(published(np.abs(gaps.error.value)), found.claims)
    rows_needed = np.minimum(np.ceil(found.growth * rates.rate.n), _MOST_ROWS_NEEDED)
    # Of the names for one rate, one that the gate judges comes first.
    precedence = 2 * ~found.judged + (found.claims != np.arange(len(found.claims)))
    table = layout.frame(
        gap=published(gaps.whole.value),
        low=published(low),
        high=published(high),
        verdict=found.verdict,
        judged=found.judged,
        reason=found.reason,
        rank=rank,
        n=rates.rate.n.astype(np.int64),
        reference_n=rates.rate.n[reference].astype(np.int64),
        mix=published(gaps.whole.value - gaps.error.value, split),
        error=published(gaps.error.value, split),
        error_low=published(error_low, split),
        error_high=published(error_high, split),
        passing_margin=published(found.passing_margin),
        rows_needed=published(rows_needed, found.reason == WIDE),
        precedence=np.where(np.isnan(rank), 0, precedence),
    )
    table.insert(1, "reference", layout.slice_names[reference])
    table = table[np.repeat(gaps.compared, len(layout.metric))]
    table = table.sort_values(["rank", "precedence"], ignore_index=True)
    return table.drop(columns="precedence").astype({"rank": "Int64", "rows_needed": "Int64"})


def _ranks(sizes: Floats, claims: Codes) -> Floats:
    """1 for the largest. Two names for one rate share a rank."""
    distinct = np.where(claims == np.arange(len(claims)), sizes, np.nan)
    ranks = pd.Series(distinct.ravel()).rank(ascending=False, method="first")
    return ranks.to_numpy().reshape(sizes.shape)[:, claims]
