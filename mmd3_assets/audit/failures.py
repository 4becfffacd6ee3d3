"""The rows behind an audit's decisions, for a reader who asks where it fails."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmd3_assets.audit.baselines import EarlierRows
from mmd3_assets.audit.filters import ERRORS, errors_on
from mmd3_assets.audit.outcomes import SliceOutcomes
from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.files.frames import NONE, Codes
from mmd3_assets.gate.result import Slice
from mmd3_assets.reviews.sources import CATEGORY
from mmd3_assets.stats.failures import Failures, failures_of

_COUNTS = ["errors", "words"]


@dataclass(frozen=True, eq=False)
class JudgedRows:
    audited: AuditRows
    slices: Sequence[SliceOutcomes]
    reference: SliceOutcomes
    baselines: Sequence[EarlierRows]

    @property
    def categories(self) -> list[str]:
        return [name for name in self.audited.source.rows if name.startswith(CATEGORY)]

    def failures(self, slice: Slice) -> Failures:
        """A slice's errors, beside those of the reference or of the earlier decisions."""
        if self.audited.is_graded:  # No row is simply right or wrong.
            return Failures()
        sliced = next(sliced for sliced in self.slices if sliced.name == slice.subset)
        counted = _counted(sliced, slice)
        places = sliced.rows[counted]
        if slice.baseline:
            theirs = self.earlier(slice.reference_model, places).dropna(subset="score")
            places = theirs.index.to_numpy()
            partners = np.arange(len(places))
        else:
            theirs = self.answers(self.reference.rows[_counted(self.reference, slice)])
            partners = theirs.index.get_indexer(self._partners(sliced)[counted])
        groupings = {"Label": "target"} if self.audited.score is None else {}
        groupings |= {column.removeprefix(CATEGORY): column for column in self.categories}
        return failures_of(self.answers(places), theirs, partners, groupings)

    def worth_reading(self, most: int) -> pd.DataFrame:
        """Some rows that count, the wrong ones first, with the place of each one's `partner`.

        Every slice and label takes its turn, so that the largest cannot crowd the others out.
        """
        audited = self.audited
        partners = np.full(len(audited.slice), NONE)
        for sliced in self.slices:
            if sliced is not self.reference:
                partners[sliced.rows] = self._partners(sliced)
        counted = pd.DataFrame({"slice": audited.slice, "label": audited.truth})
        counted = counted.assign(score=audited.right).dropna()
        counted["is_right"] = counted["score"] >= 1
        counted["turn"] = counted.groupby(["is_right", "slice", "label"]).cumcount()
        chosen = counted.sort_values(["is_right", "turn"], kind="stable").head(most)
        places = chosen.sort_values("score", kind="stable").index.to_numpy()
        others = np.intersect1d(partners[places], counted.index)
        places = pd.unique(np.concatenate([places, others]))
        subsets = named(audited.slice_names, audited.slice[places])
        return self.answers(places).assign(subset=subsets, partner=partners[places])

    def answers(self, places: Codes) -> pd.DataFrame:
        """These rows as `failures_of` takes them, with a `score`. Their places are the index."""
        audited = self.audited
        rows = audited.source.rows
        labels = audited.labels.names
        truth, predicted = audited.truth[places], audited.predicted[places]
        kept = ["id", "text", *self.categories, *(_COUNTS if audited.is_speech else ())]
        target, answer = named(labels, truth), named(labels, predicted)
        if "answer" in rows:  # A log's, whose scores alone would show nothing.
            target, answer = (rows[name].array[places] for name in ("expected", "answer"))
        shown = rows.filter(kept).iloc[places].reindex(columns=kept, fill_value="").set_axis(places)
        score = audited.right[places]
        if audited.probability is not None:
            shown["probability"] = audited.probability[places]
        return shown.assign(target=target, answer=answer, score=score, correct=score >= 1)

    def earlier(self, name: str, places: Collection[int]) -> pd.DataFrame:
        """As `answers`, but as a baseline decided those of these rows that it has."""
        earlier = next(baseline for baseline in self.baselines if baseline.name == name)
        rows = np.flatnonzero(np.isin(earlier.place, np.asarray(places)))
        score = (earlier.truth == earlier.predicted)[rows].astype(float)
        answer = named(self.audited.labels.names, earlier.predicted[rows])
        today = self.answers(earlier.place[rows])
        if self.audited.probability is not None:
            score[earlier.predicted[rows] == NONE] = np.nan
            today["probability"] = earlier.table.reindex(columns=["probability"]).to_numpy()[rows]
        if self.audited.is_speech:
            today[_COUNTS] = earlier.table[_COUNTS].to_numpy()[rows]
        if self.audited.score is not None:  # Only the score was kept.
            answer = np.full(len(rows), "")
            score = (
                earlier.table["score"].to_numpy(float)[rows] if "score" in earlier.table else score
            )
        return today.assign(answer=answer, score=score, correct=score >= 1)

    def _partners(self, sliced: SliceOutcomes) -> Codes:
        """For each of a slice's rows, the place of its other side in the reference, or NONE."""
        return np.append(self.reference.rows, NONE)[sliced.score.partners_in(self.reference.score)]


def _counted(sliced: SliceOutcomes, slice: Slice) -> Codes:
    """The rows that a decision rests on. Each of a filter's errors has those of one label."""
    labels = {metric.name: label for label, metric in ERRORS.items()}
    return (errors_on(sliced.score, labels[slice.task]) if slice.task else sliced.score).rows
