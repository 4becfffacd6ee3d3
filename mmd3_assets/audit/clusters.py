"""The jackknife of `stats.intervals` on sparse sums.

A table of clusters by labels would be too large, and nearly all of it is zero: a cluster holds few
labels. So only the cells that occur are visited.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.tally import count_by
from mmd3_assets.reviews.spelling import NONE, Codes, Floats
from mmd3_assets.stats.intervals import ratio

Spread = tuple[Floats, Floats]  # The variance of each rate, and its number of clusters.


def cluster_spreads(
    decisions: Decisions, cluster: Codes, less: Codes | None = None
) -> dict[str, Spread]:
    """With `less`, the other side's predictions, these are the spreads of paired differences."""
    slices, labels = decisions.shape
    units, unit_keys = pd.factorize(cluster * slices + decisions.slice)
    unit_slice = unit_keys % slices

    def per_unit(rows: ArrayLike) -> Floats:
        return np.bincount(units, np.asarray(rows, np.float64), len(unit_keys)).astype(np.float64)

    def of_slices(counted: ArrayLike, totals: Floats) -> Spread:
        return sparse_jackknife(unit_slice, per_unit(counted), totals, slices)

    truth, predicted = decisions.truth, decisions.predicted
    signed = [(1, predicted)] if less is None else [(1, predicted), (-1, less)]
    labelled = truth != NONE
    sizes, all_rows = per_unit(labelled), per_unit(np.ones(len(units)))
    spreads = {
        "accuracy": of_slices(
            sum(sign * (truth == said) for sign, said in signed) * labelled, sizes
        ),
        "reject_rate": of_slices(predicted == NONE, all_rows),
        "review_burden": of_slices(decisions.uncertain | decisions.disputed, all_rows),
    }

    unit, label, hits, actual, said = _cells(
        units[labelled], truth[labelled], [(sign, said[labelled]) for sign, said in signed], labels
    )
    group = unit_slice[unit] * labels + label
    spreads["precision"] = sparse_jackknife(group, hits, said, slices * labels)
    spreads["recall"] = sparse_jackknife(group, hits, actual, slices * labels)
    spreads["false_negative_rate"] = spreads["recall"]

    # A cluster that never meets a label still counts in that label's false positive rate, with no
    # false positives among all its rows. Those of one size are alike, so they are visited once.
    kinds, kind_keys = pd.factorize(sizes.astype(np.int64) * slices + unit_slice)
    absent = np.bincount(kinds)[:, None] - count_by(kinds[unit], label, (len(kind_keys), labels))
    kind, absent_label = np.nonzero(absent)
    spreads["false_positive_rate"] = sparse_jackknife(
        np.concatenate([group, kind_keys[kind] % slices * labels + absent_label]),
        np.concatenate([said - hits, np.zeros(len(kind))]),
        np.concatenate([sizes[unit] - actual, kind_keys[kind] // slices]),
        slices * labels,
        copies=np.concatenate([np.ones(len(unit)), absent[kind, absent_label]]),
    )
    return spreads


def _cells(
    units: Codes, truth: Codes, signed: Sequence[tuple[int, Codes]], labels: int
) -> tuple[Codes, Codes, Floats, Floats, Floats]:
    """Each unit and label that meet, with their hits, actual rows and predicted rows."""
    met = [truth, *(np.where(said == NONE, truth, said) for _, said in signed)]
    cells, keys = pd.factorize(np.concatenate([units * labels + label for label in met]))
    of_truth, *of_said = np.split(cells, len(met))
    hits, said = np.zeros(len(keys)), np.zeros(len(keys))
    for (sign, predicted), own in zip(signed, of_said, strict=True):
        hits += sign * np.bincount(own[predicted == truth], minlength=len(keys))
        said += sign * np.bincount(own[predicted != NONE], minlength=len(keys))
    actual = np.bincount(of_truth, minlength=len(keys)).astype(np.float64)
    return keys // labels, keys % labels, hits, actual, said


def sparse_jackknife(
    group: Codes, counts: Floats, totals: Floats, groups: int, copies: Floats | float = 1.0
) -> Spread:
    """Each entry stands for `copies` equal clusters of its group."""
    weights = np.where(totals > 0, copies, 0.0)

    def summed(values: Floats | float) -> Floats:
        return np.bincount(group, weights * values, groups).astype(np.float64)

    clusters = summed(1.0)
    without = np.nan_to_num(ratio(summed(counts)[group] - counts, summed(totals)[group] - totals))
    centre = np.nan_to_num(ratio(summed(without), clusters))
    variance = summed((without - centre[group]) ** 2) * ratio(clusters - 1, clusters)
    return np.where(clusters < 2, np.nan, variance), clusters
