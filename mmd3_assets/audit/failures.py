"""The errors of the slices that fall furthest short."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mmd3_assets.audit.outcomes import SliceOutcomes
from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.frames import NONE, Codes
from mmd3_assets.reviews.sources import CATEGORY
from mmd3_assets.stats.failures import Failures, failures_of

_MOST_EXPLAINED = 4


def failures_by_slice(
    audited: AuditRows,
    slices: Sequence[SliceOutcomes],
    reference: SliceOutcomes,
    verdicts: pd.DataFrame,
) -> dict[str, Failures]:
    """The errors of the slices that fall furthest short. `verdicts` is the table of slices."""
    if audited.is_graded:  # No row is simply right or wrong.
        return {}
    groupings = {"Label": "target"} if audited.score is None else {}
    for column in audited.source.rows:
        if column.startswith(CATEGORY):
            groupings[column.removeprefix(CATEGORY)] = column
    theirs = _answers(audited, reference.rows[reference.score.rows])
    place_in_theirs = np.full(len(reference.rows) + 1, NONE)
    place_in_theirs[reference.score.rows] = np.arange(len(theirs))
    is_short = (verdicts["shortfall"] > 0) & (verdicts["audit_slice"] != reference.name)
    short = worst_first(verdicts[is_short])
    by_name = {}
    for sliced in (slices[code] for code in short.index[:_MOST_EXPLAINED]):
        ours = _answers(audited, sliced.rows[sliced.score.rows])
        partners = place_in_theirs[sliced.score.partners_in(reference.score)[sliced.score.rows]]
        by_name[sliced.name] = failures_of(ours, theirs, partners, groupings)
    return {name: failures for name, failures in by_name.items() if failures}


def _answers(audited: AuditRows, places: Codes) -> pd.DataFrame:
    rows = audited.source.rows
    labels = audited.labels.names
    truth, predicted = audited.truth[places], audited.predicted[places]
    kept = ["id", "text", *(name for name in rows if name.startswith(CATEGORY))]
    target, answer = named(labels, truth), named(labels, predicted)
    if "answer" in rows:  # A log's, whose scores alone would show nothing.
        target, answer = (rows[name].array[places] for name in ("expected", "answer"))
    return (
        rows.filter(kept)
        .iloc[places]
        .reindex(columns=kept, fill_value="")
        .assign(target=target, answer=answer, correct=truth == predicted)
    )
