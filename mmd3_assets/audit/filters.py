"""What the gate judges of a filter: its false positives and its misses, each as a rate of its own.

So neither can make up for the other, in a slice or in one of its categories.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from mmd3_assets.audit.probabilities import OTHER, POSITIVE
from mmd3_assets.files.frames import NONE
from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.stats.outcomes import Disputes, Outcomes, State
from mmd3_assets.stats.rates import FALSE_POSITIVES, MISSES
from mmd3_assets.tasks.metric import Kind, Metric


class FalseAlarms(Metric):
    name = FALSE_POSITIVES.name
    kind = Kind.RATE
    worst, best = 1, 0


class Misses(FalseAlarms):
    name = MISSES.name


ERRORS: dict[int, Metric] = {OTHER: FalseAlarms(), POSITIVE: Misses()}  # By the label of its rows.


def by_error(comparisons: Iterable[Comparison]) -> Iterator[Comparison]:
    """Each comparison of decisions as two, one for each error. A slice's task is that metric."""
    errors = cache(errors_on)  # A reference is compared many times.
    for comparison in comparisons:
        for label, metric in ERRORS.items():
            yield replace(
                comparison,
                slice=comparison.slice._replace(task=metric.name),
                subset=errors(comparison.subset, label),
                reference=errors(comparison.reference, label),
            )


def errors_on(decisions: Outcomes, label: int) -> Outcomes:
    """The errors on the rows of one label. A row without a probability is a missing answer."""
    assert decisions.predicted is not None
    said = decisions.predicted
    is_wanted = decisions.counted | (decisions.state == State.FAILED)
    is_wanted &= decisions.items.label == label
    disputes = None
    if decisions.disputes:
        rows = np.unique(decisions.disputes.row)
        wrong, right = rows[said[rows] != label], rows[said[rows] != 1 - label]
        disputes = Disputes(np.append(wrong, right), np.repeat([1, 0], [len(wrong), len(right)]))
    return Outcomes(
        decisions.items,
        ERRORS[label],
        np.where(is_wanted & (said != NONE), said != label, np.nan),
        np.where(is_wanted & (said == NONE), State.FAILED, State.ANSWERED).astype(np.int8),
        disputes=disputes,
    )
