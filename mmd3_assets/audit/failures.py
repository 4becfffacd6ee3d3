"""The errors of the slices that fall furthest short."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mmd3_assets.audit.outcomes import Sliced
from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.frames import NONE, Codes
from mmd3_assets.reviews.sources import CATEGORY
from mmd3_assets.stats.failures import Failures, failures_of

_MOST_SLICES = 4


def failures_by_slice(
    audited: AuditRows, slices: Sequence[Sliced], reference: Sliced, table: pd.DataFrame
) -> dict[str, Failures]:
    groupings = {"Label": "target"} if audited.score is None else {}
    groupings |= {
        c.removeprefix(CATEGORY): c for c in audited.source.rows if c.startswith(CATEGORY)
    }
    theirs = _answers(audited, reference.rows[reference.score.rows])
    place_in_theirs = np.full(len(reference.rows) + 1, NONE)
    place_in_theirs[reference.score.rows] = np.arange(len(theirs))
    short = worst_first(table[(table["shortfall"] > 0) & (table["audit_slice"] != reference.name)])
    by_name = {}
    for sliced in (slices[code] for code in short.index[:_MOST_SLICES]):
        ours = _answers(audited, sliced.rows[sliced.score.rows])
        partners = place_in_theirs[sliced.score.partners_in(reference.score)[sliced.score.rows]]
        by_name[sliced.name] = failures_of(ours, theirs, partners, groupings)
    return {name: failures for name, failures in by_name.items() if failures}


def _answers(audited: AuditRows, places: Codes) -> pd.DataFrame:
    rows, labels = audited.source.rows, audited.labels.names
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
