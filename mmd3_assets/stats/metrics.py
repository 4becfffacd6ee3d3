"""Each cell's score on each metric of its task, with intervals."""

import numpy as np
import pandas as pd

from mmd3_assets.frames import Columns, counts, flags, numbers, table, text
from mmd3_assets.settings.data import Support
from mmd3_assets.stats.evidence import NOT_ASKED, Cell, Evidence
from mmd3_assets.stats.outcomes import State
from mmd3_assets.stats.rates import tally
from mmd3_assets.tasks.metric import Kind, Metric

METRICS: Columns = {
    **text("model tuned_on subset task metric"),
    **counts("n"),  # Items asked. One that was truncated, refused or failed scores the worst.
    **numbers("value low high"),
    **text("prompt split"),
    **flags("partial supported"),
    **counts("clusters"),  # 0 where the corpus names none.
    **counts("truncated refused failed missing"),  # Missing items were not asked, and are not in n.
    **text("method"),  # How a rewritten subset was made; empty for a native one.
    **counts("unclear"),  # Replies that count as wrong, and may have meant the target.
    **counts("left_out"),  # Test items that its adapter has seen, or whose speakers it has.
}


def metrics_table(evidence: Evidence, support: Support) -> pd.DataFrame:
    rows = (
        _metric_row(cell, metric, support)
        | {"prompt": evidence.versions[key.model].protocol.prompt}
        for key, cell in evidence.cells.items()
        for metric in cell.task.metrics
    )
    return table(rows, METRICS)


def _metric_row(cell: Cell, metric: Metric, support: Support) -> dict[str, object]:
    outcomes = cell.outcomes(metric, cell.split)
    figures = tally(outcomes)
    low, high = figures.interval(metric)
    return {
        **cell.key._asdict(),
        "metric": metric.name,
        "n": figures.n.item(),
        "value": figures.value.item(),
        "low": np.maximum(low, metric.lowest_share).item(),
        "high": np.minimum(high, np.inf if metric.kind is Kind.RATIO else 1).item(),
        "split": cell.split,
        "partial": outcomes.partial,
        "supported": figures.supported(support).item(),
        "clusters": figures.clusters.item(),
        **{status: cell.count(status) for status in ("truncated", "refused", "failed")},
        "missing": cell.count(NOT_ASKED),
        "method": cell.items.method,
        "unclear": outcomes.count(State.UNCLEAR),
        "left_out": int(cell.left_out.sum()),
    }
