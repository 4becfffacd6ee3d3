"""Which model is best for each variety and which is fairest, as far as the data can tell."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import pandas as pd

from mmd3_assets.gate.result import UNMEASURED, USELESS, Cause
from mmd3_assets.report.corpus.data import Usage
from mmd3_assets.report.corpus.part import corpora_of
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.report.overview import Cells, Place, best_first, cell_results
from mmd3_assets.stats.cell_pairs import OWN, UNTUNED
from mmd3_assets.stats.rivals import Entrant, both_ways_round, leaders, rivals_table

MOST_ABREAST = 4
_UNTOLD = (Cause.PARTIAL, Cause.UNSUPPORTED, Cause.SAMPLE, *UNMEASURED)  # These hide a guesser.
_KEY = ["corpus", "task", "subset", "kind", "model", "form", "other", "other_form"]


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """The models that are asked about, with the differences between each two of them."""

    gate_results: GateResults

    @classmethod
    def of(cls, gate_results: GateResults, named: Sequence[str] = ()) -> Self:
        """The comparison of the named models.

        One named model meets the newest of the others, and one family its earlier versions.
        """
        models = list(dict.fromkeys(named))
        for further in (gate_results.models, gate_results.results):
            if len(models) < 2:
                models += [
                    name for name in further if name not in models and name in gate_results.results
                ]
        return cls(gate_results.about(models))

    @cached_property
    def entrants(self) -> list[Entrant]:
        models = best_first(self.gate_results, self.cells)
        return [entrant for model in models for entrant in self.gate_results.entrants(model)]

    @cached_property
    def cells(self) -> Cells:
        """Without the controls, and the rewrites that decide nothing."""
        return {
            place: cells
            for place, cells in cell_results(self.gate_results).items()
            if not place.part.source(place.subset) or any(cell.deciding for cell in cells.values())
        }

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The comparisons table, with each pair both ways round."""
        frames = []
        for part in corpora_of(self.gate_results):
            corpus = part.data.corpus
            rivals = rivals_table(part.data.evidence, part.data.policy, self.entrants)
            signs = {name: metric.sign for name, metric in corpus.metrics.items()}
            sign = rivals["metric"].map(signs).astype(int)
            frames.append(rivals.assign(corpus=corpus.name, sign=sign))
        return both_ways_round(frames)

    @cached_property
    def shown_pairs(self) -> list[tuple[Entrant, Entrant]]:
        """Each two of a few models, or else the first against each of the rest."""
        pairs = list(combinations(self.entrants, 2))
        count = len(self.entrants)
        return pairs if count <= MOST_ABREAST else pairs[: count - 1]

    def between(self, place: Place, kind: str, entrant: Entrant, other: Entrant) -> Any:
        return self._index.get(_row_key(place, kind, entrant, other))

    def best(self, place: Place) -> list[Entrant]:
        """The entrants that nobody is proven ahead of. A lone one is proven ahead of the rest."""
        scored = [
            entrant
            for entrant in self.entrants
            if entrant in self.cells[place] and not math.isnan(self.cells[place][entrant].value)
        ]
        beats = {(a, b) for a in scored for b in scored if self._is_ahead(place, "score", a, b)}
        return leaders(scored, beats)

    @cached_property
    def useless(self) -> list[Entrant]:
        """The entrants that only guess or refuse on every task, so their gaps show nothing."""
        return [entrant for entrant, causes in self._causes.items() if causes.issubset(USELESS)]

    @cached_property
    def _causes(self) -> Mapping[Entrant, set[str]]:
        causes: dict[Entrant, set[str]] = {}
        for cells in self.cells.values():
            for entrant, cell in cells.items():
                if cell.cause is not None:
                    causes.setdefault(entrant, set()).add(cell.cause)
        return causes

    @cached_property
    def fairest(self) -> list[Entrant]:
        """The entrants that none is proven fairer than.

        One is fairer if its shortfall is proven smaller somewhere, and larger nowhere.
        """
        smaller = set()
        for place, cells in self.cells.items():
            gaps = {
                entrant: cell.gap
                for entrant, cell in cells.items()
                if cell.gap is not None and cell.cause not in USELESS
            }
            sign = place.part.metric.sign
            behind = [entrant for entrant, gap in gaps.items() if sign * gap < 0]
            smaller |= {(a, b) for a in gaps for b in behind if self._is_ahead(place, "gap", a, b)}
        contenders = [entrant for entrant in self.entrants if entrant not in self.useless]
        if len(contenders) == 1:
            causes = self._causes.get(contenders[0], set())
            if causes.issubset((*USELESS, *_UNTOLD)):
                return []
        return leaders(contenders, {(a, b) for a, b in smaller if (b, a) not in smaller})

    def worst_variety(self, entrant: Entrant) -> tuple[Place, float] | None:
        """The place where its gap is worst, and that gap."""
        gaps = (
            (place, cells[entrant].gap) for place, cells in self.cells.items() if entrant in cells
        )
        measured = [(place, gap) for place, gap in gaps if gap is not None and not math.isnan(gap)]
        return min(measured, key=lambda at: at[0].part.metric.sign * at[1], default=None)

    def used(self, entrant: Entrant) -> Usage | None:
        """What the answers of this form took on all corpora, or None for imported answers."""
        cells = [
            usage
            for part in corpora_of(self.gate_results)
            for tuned_on, usage in part.data.usage.get(entrant.model, ())
            if (tuned_on or UNTUNED) == entrant.form or (tuned_on and entrant.form == OWN)
        ]
        return Usage(*map(sum, zip(*cells, strict=True))) if cells else None

    def _is_ahead(self, place: Place, kind: str, entrant: Entrant, other: Entrant) -> bool:
        return _row_key(place, kind, entrant, other) in self._ahead

    @cached_property
    def _ahead(self) -> Collection[tuple[str, ...]]:
        return set(map(tuple, self.rows.loc[self.rows["ahead"], _KEY].to_numpy(object).tolist()))

    @cached_property
    def _index(self) -> Mapping[tuple[str, ...], Any]:
        """The rows of the pairs that are shown, by their keys."""
        rows = self.rows[
            self.rows["model"].isin({entrant.model for entrant, _ in self.shown_pairs})
        ]
        keys = map(tuple, rows[_KEY].to_numpy(object).tolist())
        return dict(zip(keys, rows.itertuples(index=False), strict=True))


def _row_key(place: Place, kind: str, entrant: Entrant, other: Entrant) -> tuple[str, ...]:
    """A row's values in the columns of `_KEY`."""
    return (place.part.name, place.task, place.subset, kind, *entrant, *other)
