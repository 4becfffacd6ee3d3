"""Paired differences between models that answered the same items: in score, and in gap."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmd3_assets.files.frames import (
    NONE,
    Codes,
    Columns,
    Flags,
    Floats,
    counts,
    flags,
    numbers,
    table,
    text,
)
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.cell_pairs import OWN, UNTUNED, key_in_form, narrows_candidates
from mmd3_assets.stats.differences import Gap, MeanGap, PairedRateGap
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.intervals import ALPHA, Mean, floats, holm, is_supported
from mmd3_assets.stats.outcomes import CodedItems, Outcomes
from mmd3_assets.stats.rates import counts_passes
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.tasks.task import Task

_Pairs = Codes  # Two rows of places among the entrants.
_CELLS_AT_ONCE = 2_000_000
_TURNED = {"model": "other", "other": "model", "form": "other_form", "other_form": "form"}

RIVALS: Columns = {
    **text("task subset model other"),
    **text("kind"),  # score, or gap: the subset's gap to its reference
    **numbers("difference low high"),  # The model minus the other, with its 95% interval.
    **counts("n"),
    **text("metric form other_form"),
    **numbers("p"),
    **flags("comparable"),  # Both are whole and supported, and had the same candidates.
}


class Entrant(NamedTuple):
    """A model in one form in which it could be shipped."""

    model: str
    form: str = UNTUNED

    @property
    def tuning(self) -> str:
        return {UNTUNED: "", OWN: "tuned on each variety"}.get(self.form, f"tuned on {self.form}")

    def __str__(self) -> str:
        return f"{self.model} ({self.tuning})" if self.tuning else self.model


@dataclass(frozen=True)
class _Field:
    """Every entrant's scores on one subset, one in each row. NaN does not count."""

    items: CodedItems
    values: Floats
    whole: Flags
    narrowed: Flags  # It chose from the subset's own candidates.

    def against(self, pairs: _Pairs) -> Floats:
        """For each pair, the first minus the second, item by item."""
        return self.values[pairs[0]] - self.values[pairs[1]]

    def partners_in(self, other: "_Field") -> Codes:
        ours, theirs = (
            Outcomes.answered(field.items, ACCURACY, field.values[0]) for field in (self, other)
        )
        return ours.partners_in(theirs)

    def is_fair(self, pairs: _Pairs) -> Flags:
        first, second = pairs
        are_whole = self.whole[first] & self.whole[second]
        return are_whole & (self.narrowed[first] == self.narrowed[second])

    def by_cluster(self, values: Floats | Flags) -> Floats:
        if self.items.clusters is None:
            return floats(values)
        return np.asfortranarray(values) @ self._members  # SciPy would copy any other order.

    @cached_property
    def _members(self) -> Any:
        places = np.arange(self.values.shape[1])
        return sparse.csr_array((np.ones(len(places)), (places, self.items.clusters)))


class _Differences(NamedTuple):
    """For each pair of entrants, a difference on each item of a field."""

    field: _Field
    values: Floats  # 0 where it does not count.
    totals: Floats  # By cluster, the items that count.

    @classmethod
    def of(cls, field: _Field, values: Floats) -> "_Differences":
        counted = ~np.isnan(values)
        if counted.all():  # As is usual, and then one row of totals serves every pair.
            totals = field.by_cluster(counted[:1])
            return cls(field, values, np.broadcast_to(totals, (len(values), totals.shape[1])))
        return cls(field, np.where(counted, values, 0), field.by_cluster(counted))

    @property
    def mean(self) -> Mean:
        return Mean.clustered(self.field.by_cluster(self.values), self.totals)

    def paired_rates(self) -> PairedRateGap:
        gained, lost = self.values > 0, self.values < 0
        if self.field.items.clusters is None:
            return PairedRateGap.independent(gained.sum(-1), lost.sum(-1), self.totals.sum(-1))
        by_cluster = self.field.by_cluster
        return PairedRateGap.clustered(by_cluster(gained), by_cluster(lost), self.totals)

    def supported(self, policy: GatePolicy) -> Flags:
        clusters = 0 if self.field.items.clusters is None else (self.totals > 0).sum(-1)
        return is_supported(self.totals.sum(-1), clusters, policy.support)


def rivals_table(
    evidence: Evidence, policy: GatePolicy, entrants: Sequence[Entrant]
) -> pd.DataFrame:
    """The differences between each two entrants, once, with the earlier as `model`."""
    frames = []
    reference = evidence.reference(policy.reference).name
    models, forms = np.array(entrants, object).reshape(-1, 2).T
    for task in evidence.corpus.tasks:
        metric = evidence.corpus.metrics[policy.metric]
        if not task.has(metric):
            metric = ACCURACY
        fields = {
            subset: _field(evidence, policy, entrants, task, subset, metric)
            for subset in evidence.subsets
        }
        for subset, field in fields.items():
            source = evidence.subsets[subset].source
            against = source or reference
            other = fields.get(against) if against != subset else None
            is_paired = bool(source) or subset in evidence.corpus.sheet_subsets
            is_paired |= policy.design == "paired" and evidence.has_pairs
            for pairs in _batches(len(entrants), len(evidence.items)):
                names = {"task": task.name, "subset": subset, "metric": metric.name}
                sides = {"model": models[pairs[0]], "form": forms[pairs[0]]}
                sides |= {"other": models[pairs[1]], "other_form": forms[pairs[1]]}
                for figures in _differences(
                    field, other, pairs, metric, policy, is_paired=is_paired
                ):
                    frames.append(pd.DataFrame({**figures, **names, **sides}))
    rows = pd.concat(frames).dropna(subset="difference") if frames else []
    return table(rows, RIVALS)


def _batches(entrants: int, items: int) -> list[_Pairs]:
    """Every two entrants, in batches that keep the memory bounded."""
    pairs = np.array(np.triu_indices(entrants, 1))
    size = max(_CELLS_AT_ONCE // max(items, 1), 1)
    return [pairs[:, start : start + size] for start in range(0, pairs.shape[1], size)]


def _field(
    evidence: Evidence,
    policy: GatePolicy,
    entrants: Sequence[Entrant],
    task: Task,
    subset: str,
    metric: Metric,
) -> _Field:
    items = evidence.subsets[subset]
    values = np.full((len(entrants), len(items.clip_ids)), np.nan)
    whole, narrowed = np.zeros((2, len(entrants)), bool)
    for at, entrant in enumerate(entrants):
        cell = evidence.cells.get(key_in_form(*entrant, subset, task.name))
        if cell:
            split = cell.split if policy.split == "evaluated" or cell.key.tuned_on else policy.split
            scores = cell.outcomes(metric, split)
            values[at] = scores.score
            whole[at] = not scores.partial
            has_own_candidates = evidence.version(entrant.model).protocol.candidates == "own"
            narrowed[at] = has_own_candidates and narrows_candidates(evidence, cell)
    return _Field(items.coded, values, whole, narrowed)


def _differences(
    field: _Field,
    reference: _Field | None,
    pairs: _Pairs,
    metric: Metric,
    policy: GatePolicy,
    *,
    is_paired: bool,
) -> Iterator[dict[str, object]]:
    """The differences in score, and then in gap, which is the gap in the paired differences."""
    on_items = field.against(pairs)
    here = _Differences.of(field, on_items)
    if not here.totals.any():
        return
    gap: Gap = here.paired_rates() if counts_passes(metric) else MeanGap.paired(here.mean)
    yield _figures("score", gap, here, field.is_fair(pairs) & here.supported(policy))
    if reference is None:
        return
    on_theirs = reference.against(pairs)
    there = _Differences.of(reference, on_theirs)
    places = field.partners_in(reference)
    is_fair = field.is_fair(pairs) & reference.is_fair(pairs) & there.supported(policy)
    if is_paired and (places != NONE).sum() >= min(policy.support.items, len(places)):
        on_pairs = on_items - on_theirs[:, places]
        on_pairs[:, places == NONE] = np.nan
        here = _Differences.of(field, on_pairs)
        gap = MeanGap.paired(here.mean, largest=2)
    else:
        gap = MeanGap.between(here.mean, there.mean)
    yield _figures("gap", gap, here, is_fair & here.supported(policy))


def _figures(
    kind: str, gap: Gap, differences: _Differences, comparable: Flags
) -> dict[str, object]:
    low, high = gap.interval()
    return {
        "kind": kind,
        "difference": gap.value,
        "low": low,
        "high": high,
        "n": differences.totals.sum(-1),
        "p": gap.p_value(),
        "comparable": comparable,
    }


def both_ways_round(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables of rivals, each with its `corpus` and its metric's `sign`, corrected together."""
    rows = pd.concat(frames or [table([], RIVALS).assign(corpus="", sign=1)], ignore_index=True)
    rows["p_holm"] = rows["p"].where(rows["comparable"]).groupby(rows["kind"]).transform(holm)
    turned = rows.rename(columns=_TURNED).assign(
        difference=0 - rows["difference"], low=-rows["high"], high=-rows["low"]
    )
    both = pd.concat([rows, turned], ignore_index=True)
    both["ahead"] = (both["p_holm"] < ALPHA) & (both["difference"] * both["sign"] > 0)
    return both[["corpus", *RIVALS, "p_holm", "ahead"]]


def leaders(
    entrants: Sequence[Entrant], beats: Collection[tuple[Entrant, Entrant]]
) -> list[Entrant]:
    """The unbeaten. One that is alone in that keeps the company of those it has not beaten."""
    unbeaten = [b for b in entrants if not any((a, b) in beats for a in entrants)]
    if len(unbeaten) != 1:
        return unbeaten or list(entrants)
    return [*unbeaten, *(b for b in entrants if b != unbeaten[0] and (unbeaten[0], b) not in beats)]
