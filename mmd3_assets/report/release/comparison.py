"""Which model is best for each variety and which is fairest, as far as the data can tell."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from mmd3_assets.frames import table
from mmd3_assets.gate.result import UNMEASURED, USELESS, Cause
from mmd3_assets.report.benchmark.data import Used
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.overview import Entry, Place, best_first, entries_of
from mmd3_assets.stats.intervals import ALPHA, holm
from mmd3_assets.stats.rivals import RIVALS, Entrant, rivals_table

MOST_ABREAST = 4
_UNTOLD = (Cause.PARTIAL, Cause.UNSUPPORTED, Cause.SAMPLE, *UNMEASURED)  # These hide a guesser.
_KEY = ["corpus", "task", "subset", "kind", "model", "form", "other", "other_form"]
_TURNED = {"model": "other", "other": "model", "form": "other_form", "other_form": "form"}


@dataclass(frozen=True, eq=False)
class Comparison:
    release: Release

    @classmethod
    def of(cls, release: Release, named: Sequence[str] = ()) -> "Comparison":
        """One named model meets the newest of the others, and one family its earlier versions."""
        models = list(dict.fromkeys(named))
        for further in (release.models, release.results):
            if len(models) < 2:
                models += [
                    name for name in further if name not in models and name in release.results
                ]
        return cls(release.about(models))

    @cached_property
    def entrants(self) -> list[Entrant]:
        return [one for model in best_first(self.release) for one in self.release.entrants(model)]

    @cached_property
    def entries(self) -> Mapping[Place, Mapping[Entrant, Entry]]:
        return entries_of(self.release, self.entrants)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The comparisons table, with each pair both ways round."""
        frames = []
        for part in self.release.parts:
            found = rivals_table(part.data.evidence, part.data.policy, self.entrants)
            metrics = part.data.corpus.metrics
            signs = found["metric"].map(
                lambda name, known=metrics: 1 if known[name].higher_is_better else -1
            )
            frames.append(found.assign(corpus=part.data.corpus.name, sign=signs.astype(int)))
        rows = pd.concat(frames or [table([], RIVALS).assign(corpus="", sign=1)], ignore_index=True)
        rows["p_holm"] = rows["p"].where(rows["comparable"]).groupby(rows["kind"]).transform(holm)
        turned = rows.rename(columns=_TURNED).assign(
            difference=0 - rows["difference"], low=-rows["high"], high=-rows["low"]
        )
        both = pd.concat([rows, turned], ignore_index=True)
        both["ahead"] = (both["p_holm"] < ALPHA) & (both["difference"] * both["sign"] > 0)
        return both[["corpus", *RIVALS, "p_holm", "ahead"]]

    @cached_property
    def shown_pairs(self) -> list[tuple[Entrant, Entrant]]:
        """Each two of a few models, or else the first against each of the rest."""
        pairs, count = list(combinations(self.entrants, 2)), len(self.entrants)
        return pairs if count <= MOST_ABREAST else pairs[: count - 1]

    def between(self, place: Place, kind: str, one: Entrant, other: Entrant) -> Any:
        key = (place.part.data.corpus.name, place.task, place.subset, kind, *one, *other)
        return self._index.get(key)

    def best(self, place: Place) -> list[Entrant]:
        """Those that nobody is proven ahead of. With one, it is proven ahead of all the rest."""
        scored = [one for one, entry in self.entries[place].items() if not math.isnan(entry.value)]
        beats = {(a, b) for a in scored for b in scored if self._is_ahead(place, "score", a, b)}
        return _leaders(scored, beats)

    @cached_property
    def useless(self) -> list[Entrant]:
        """No better than guessing on every task, so their small gaps show nothing."""
        return [one for one, causes in self._causes.items() if causes.issubset(USELESS)]

    @cached_property
    def _causes(self) -> Mapping[Entrant, set[str]]:
        causes: dict[Entrant, set[str]] = {}
        for entries in self.entries.values():
            for one, entry in entries.items():
                if entry.gap and entry.decisions:
                    causes.setdefault(one, set()).add(entry.gap.cause)
        return causes

    @cached_property
    def fairest(self) -> list[Entrant]:
        """One is fairer if its shortfall is proven smaller somewhere, and larger nowhere."""
        smaller = set()
        for place, entries in self.entries.items():
            gaps = {
                one: e.gap
                for one, e in entries.items()
                if e.gap and getattr(e.gap, "cause", "") not in USELESS
            }
            sign = (
                1
                if place.part.data.corpus.metrics[place.part.data.policy.metric].higher_is_better
                else -1
            )
            behind = [one for one, gap in gaps.items() if sign * gap.gap < 0]
            smaller |= {(a, b) for a in gaps for b in behind if self._is_ahead(place, "gap", a, b)}
        contenders = [one for one in self.entrants if one not in self.useless]
        if len(contenders) == 1 and self._causes.get(contenders[0], set()).issubset(
            (*USELESS, *_UNTOLD)
        ):
            return []
        return _leaders(contenders, {(a, b) for a, b in smaller if (b, a) not in smaller})

    def worst_variety(self, one: Entrant) -> tuple[Place, float] | None:
        """Where its gap is worst."""
        gaps = [
            (
                place,
                entry.gap.gap,
                place.part.data.corpus.metrics[entry.gap.metric].higher_is_better,
            )
            for place, entries in self.entries.items()
            if (entry := entries.get(one)) and entry.gap and not math.isnan(entry.gap.gap)
        ]
        return min(gaps, key=lambda gap: gap[1] if gap[2] else -gap[1])[:2] if gaps else None

    def used(self, model: str) -> Used | None:
        """None for imported answers."""
        cells = [cell for part in self.release.parts for cell in part.data.usage.get(model, ())]
        return Used(*map(sum, zip(*cells, strict=True))) if cells else None

    def _is_ahead(self, place: Place, kind: str, one: Entrant, other: Entrant) -> bool:
        return (
            place.part.data.corpus.name,
            place.task,
            place.subset,
            kind,
            *one,
            *other,
        ) in self._ahead

    @cached_property
    def _ahead(self) -> Collection[tuple[str, ...]]:
        return set(map(tuple, self.rows.loc[self.rows["ahead"], _KEY].to_numpy(object).tolist()))

    @cached_property
    def _index(self) -> Mapping[tuple[str, ...], Any]:
        """Of the pairs that are shown."""
        rows = self.rows[self.rows["model"].isin({one.model for one, _ in self.shown_pairs})]
        keys = map(tuple, rows[_KEY].to_numpy(object).tolist())
        return dict(zip(keys, rows.itertuples(index=False), strict=True))


def _leaders(
    entrants: Sequence[Entrant], beats: Collection[tuple[Entrant, Entrant]]
) -> list[Entrant]:
    """The unbeaten. One that is alone in that keeps the company of those it has not beaten."""
    unbeaten = [b for b in entrants if not any((a, b) in beats for a in entrants)]
    if len(unbeaten) != 1:
        return unbeaten or list(entrants)
    return [*unbeaten, *(b for b in entrants if b != unbeaten[0] and (unbeaten[0], b) not in beats)]
