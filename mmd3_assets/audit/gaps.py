"""An audit's gaps, put to the gate and laid out as a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.measuring import Designs, Figures, choose, measure
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.rejections import worst_with_rejections
from mmd3_assets.audit.scope import Scope
from mmd3_assets.audit.tally import WORKLOAD_METRICS
from mmd3_assets.gate.verdicts import CHANCE, WIDE, Comparisons, judge
from mmd3_assets.reviews.spelling import NONE, Codes, Flags, Floats
from mmd3_assets.stats.power import growth_to_settle, passing_margin

_DIGITS = 12  # Below this, a difference is rounding noise.
_MOST_ROWS_NEEDED = 10**12
# Why a gap needs review, beside the gate's own causes.
UNSUPPORTED = "unsupported"
REFERENCE_UNSUPPORTED = "reference unsupported"
LABEL_MIX = "label mix"
DISPUTES = "disputes"
UNPAIRED = "unpaired rows"
REJECTIONS = "rejections"
SYNTHETIC = "synthetic"


@dataclass(frozen=True)
class Terms:
    """How one table of gaps is judged."""

    scope: Scope
    compared: Flags  # For each slice.
    margin: float
    holds: Mapping[str, ArrayLike] = field(default_factory=dict)
    provisional: bool = False


def gap_table(decisions: Decisions, rates: Rates, reference: int, at_chance: bool) -> pd.DataFrame:
    policy, designs = decisions.policy, measure(decisions, rates, reference)
    compared = np.arange(decisions.shape[0]) < len(decisions.named_slices)
    compared[reference] = False
    rejecting = worst_with_rejections(decisions, rates, reference, designs.main)
    holds: dict[str, ArrayLike] = {CHANCE: at_chance, REJECTIONS: ~(rejecting >= -policy.margin)}
    if policy.synthetic_pairs and decisions.pair is not None:
        holds[SYNTHETIC] = decisions.per_slice(decisions.pair != NONE)[:, None] > 0
    terms = Terms(Scope.of(decisions, rates), compared, policy.margin, holds)
    return judged_table(designs, terms, decisions.slice_names[reference])


def judged_table(designs: Designs, terms: Terms, reference: str) -> pd.DataFrame:
    scope, layout = terms.scope, terms.scope.layout
    main, other = (_judged(figures, terms) for figures in designs)
    # Pairs that prove a gap outweigh all rows. All rows only settle what the pairs leave open.
    is_open = (main["verdict"] == "review") | ((main["verdict"] == "pass") & other["paired"])
    found = choose(is_open & (other["verdict"] == "block"), other, main)
    supported = found["supported"] & terms.compared[:, None]

    def published(values: Floats, where: Flags = supported) -> Floats:
        return np.where(where, values.round(_DIGITS) + 0.0, np.nan)  # Adding turns -0 into 0.

    # A gap in accuracy that only the mix of labels makes large is the user's to ask for.
    is_large = (found["verdict"] == "block") & (found["worst"] < -terms.margin)
    judged = scope.judged | (scope.blocks_only & is_large)
    split = supported & ~layout.is_one_of(*WORKLOAD_METRICS)
    rank = _ranks(published(np.abs(found["error"])), scope.claims)
    rows_needed = np.minimum(np.ceil(found["growth"] * found["n"]), _MOST_ROWS_NEEDED)
    # Of the names for one rate, one that the gate judges comes first.
    precedence = (
        4 * ~judged + 2 * scope.blocks_only + (scope.claims != np.arange(len(scope.claims)))
    )
    is_held = np.isin(found["cause"], list(terms.holds)) | terms.provisional
    table = layout.frame(
        **{name: published(found[name]) for name in ("gap", "low", "high")},
        verdict=found["verdict"],
        judged=judged,
        reason=found["cause"],
        rank=rank,
        **{name: found[name].astype(np.int64) for name in ("n", "reference_n")},
        mix=published(found["gap"] - found["error"], split),
        **{name: published(found[name], split) for name in ("error", "error_low", "error_high")},
        passing_margin=published(passing_margin(found["worst_gap"]), supported & ~is_held),
        rows_needed=published(rows_needed, found["cause"] == WIDE),
        design=np.where(found["paired"], "paired", "all"),
        p_shortfall=published(found["p_shortfall"]),
        precedence=np.where(np.isnan(rank), 0, precedence),
    )
    table.insert(1, "reference", reference)
    table = table[np.repeat(terms.compared, len(layout.metric))]
    table = table.sort_values(["rank", "precedence"], ignore_index=True)
    return table.drop(columns="precedence").astype({"rank": "Int64", "rows_needed": "Int64"})


def _judged(figures: Figures, terms: Terms) -> Figures:
    scope, higher = terms.scope, terms.scope.higher_is_better

    def bounds(name: str) -> tuple[Floats, Floats]:
        return figures[name], -figures[name]  # The gate reads only the bad end.

    found = judge(
        Comparisons(
            bounds=bounds("worst"),
            doubts={
                LABEL_MIX: bounds("worst_whole"),
                DISPUTES: bounds("worst_disputed"),
                UNPAIRED: bounds("worst_unpaired"),
            },
            p_below=np.where(higher, figures["p_short"], 1 - figures["p_short"]),
            reference_value=figures["reference_value"],
            higher_is_better=higher,
            margin=terms.margin,
            provisional=terms.provisional,
            holds=terms.holds,
            obstacles={
                UNSUPPORTED: ~figures["own_supported"],
                REFERENCE_UNSUPPORTED: ~(figures["supported"] & terms.compared[:, None]),
            },
            families=(scope.family, np.setdiff1d(scope.claims, scope.family)),
            claims=scope.claims,
            tests_unjudgeable=False,
        )
    )
    growth = growth_to_settle(
        np.where(higher, figures["error"], -figures["error"]),
        figures["standard_error"],
        terms.margin,
        tests=max(int(found.judgeable[:, scope.family].sum()), 1),
    )
    return figures | vars(found) | {"growth": growth}


def _ranks(sizes: Floats, claims: Codes) -> Floats:
    """1 for the largest. Two names for one rate share a rank."""
    distinct = np.where(claims == np.arange(len(claims)), sizes, np.nan)
    ranks = pd.Series(distinct.ravel()).rank(ascending=False, method="first")
    return ranks.to_numpy().reshape(sizes.shape)[:, claims]
