"""Counts by slice and label, and the layout that puts all seven metrics in one array."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.reviews.spelling import NONE, Codes, Flags, Floats

WORKLOAD_METRICS = ("reject_rate", "review_burden")  # These count rows with no label too.
SLICE_METRICS = ("accuracy", *WORKLOAD_METRICS)
LABEL_METRICS = ("precision", "recall", "false_positive_rate", "false_negative_rate")
HIGHER_IS_BETTER = ("accuracy", "precision", "recall")

Fractions = dict[str, tuple[Floats, Floats]]  # Each metric's count and denominator.


def count_by(groups: ArrayLike, labels: ArrayLike, shape: tuple[int, int]) -> Floats:
    """A table of rows by group and label, without those whose label is NONE."""
    kept = np.asarray(labels) != NONE
    cells = np.asarray(groups)[kept] * shape[1] + np.asarray(labels)[kept]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)


@dataclass(frozen=True)
class Tally:
    """Rows with a settled label, by slice and label. A rejection is a miss of the row's label."""

    hits: Floats
    actual: Floats
    said: Floats

    @classmethod
    def of(cls, slices: Codes, truth: Codes, predicted: Codes, shape: tuple[int, int]) -> "Tally":
        return cls(
            hits=count_by(slices, np.where(truth == predicted, truth, NONE), shape),
            actual=count_by(slices, truth, shape),
            said=count_by(slices, np.where(truth == NONE, NONE, predicted), shape),
        )

    def fractions(self) -> Fractions:
        labelled = self.actual.sum(axis=1)
        return {
            "accuracy": (self.hits.sum(axis=1), labelled),
            "precision": (self.hits, self.said),
            "recall": (self.hits, self.actual),
            "false_positive_rate": (self.said - self.hits, labelled[:, None] - self.actual),
            "false_negative_rate": (self.actual - self.hits, self.actual),
        }


@dataclass(frozen=True)
class Layout:
    """One row for each slice, and one column for each rate that a slice has."""

    slice_names: tuple[str, ...]
    label_names: tuple[str, ...]

    @cached_property
    def metric(self) -> NDArray[np.str_]:
        return np.array([*SLICE_METRICS, *LABEL_METRICS * len(self.label_names)])

    @cached_property
    def label(self) -> Codes:
        per_label = np.repeat(np.arange(len(self.label_names)), len(LABEL_METRICS))
        return np.concatenate([np.full(len(SLICE_METRICS), NONE), per_label])

    def is_one_of(self, *metrics: str) -> Flags:
        return np.isin(self.metric, metrics)

    def columns(self, metric: str) -> Codes:
        return np.flatnonzero(self.metric == metric)

    def arrange(self, by_metric: Mapping[str, Floats]) -> Floats:
        """NaN for the metrics that are not given."""
        table = np.full((len(self.slice_names), len(self.metric)), np.nan)
        for metric, values in by_metric.items():
            table[:, self.columns(metric)] = values.reshape(len(table), -1)
        return table

    def arrange_pairs(self, by_metric: Fractions) -> tuple[Floats, Floats]:
        first, second = (
            self.arrange({metric: pair[side] for metric, pair in by_metric.items()})
            for side in (0, 1)
        )
        return first, second

    def frame(self, **values: ArrayLike) -> pd.DataFrame:
        """One row for each cell of these arrays, which may broadcast."""
        shape = len(self.slice_names), len(self.metric)
        columns = np.tile(np.arange(shape[1]), shape[0])
        return pd.DataFrame(
            {
                "audit_slice": named(self.slice_names, np.repeat(np.arange(shape[0]), shape[1])),
                "label": named(self.label_names, self.label[columns]),
                "metric": named(tuple(self.metric.tolist()), columns),
                **{name: np.broadcast_to(array, shape).ravel() for name, array in values.items()},
            }
        )


def named(names: tuple[str, ...], codes: Codes) -> pd.api.extensions.ExtensionArray:
    """The text of each code, and "" for NONE."""
    return pd.array([*names, ""], dtype="str").take(codes)
