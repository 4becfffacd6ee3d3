"""Each cell's accuracy and similarity, with intervals."""

import pandas as pd

from mmd3_assets.frames import table
from mmd3_assets.settings.data import Support
from mmd3_assets.stats.cells import NOT_ASKED, Cell
from mmd3_assets.stats.columns import METRICS
from mmd3_assets.stats.designs import Record, estimate
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.vocabulary import Metric

SCORED: tuple[Metric, ...] = ("accuracy", "similarity")


def metrics_table(evidence: Evidence, support: Support) -> pd.DataFrame:
    rows = (
        _row(cell, metric, support) | {"prompt": evidence.versions[key.model].protocol.prompt}
        for key, cell in evidence.cells.items()
        for metric in SCORED
    )
    return table(rows, METRICS)


def _row(cell: Cell, metric: Metric, support: Support) -> Record:
    scores = cell.scores(metric, cell.split)
    found = estimate(scores)
    low, high = found.interval()
    return {
        **cell.key._asdict(),
        "metric": metric,
        "n": int(found.n),
        "value": float(found.value),
        "low": float(low),
        "high": float(high),
        "split": cell.split,
        "partial": scores.partial,
        "supported": bool(found.supported(support)),
        "clusters": int(found.clusters),
        **{status: cell.count(status) for status in ("truncated", "refused", "failed")},
        "missing": cell.count(NOT_ASKED),
        "method": cell.items.method,
    }
