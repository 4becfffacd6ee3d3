"""The audit's rates for each label, from a model's answers."""

import pandas as pd

from mmd3_assets.frames import counts, flags, numbers, table, text
from mmd3_assets.pipeline.stage import Export, Output, preview
from mmd3_assets.pipeline.stages.results import OfEvidence, read_evidence
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.settings.data import Support
from mmd3_assets.stats.evidence import Cell
from mmd3_assets.stats.rates import LABEL_METRICS, Breakdown, published
from mmd3_assets.tasks.metric import ACCURACY

_RATE_COLUMNS = {
    **text("model tuned_on subset task label metric"),
    **counts("count n"),
    **numbers("value low high"),  # Empty where it is unsupported, as in an audit.
    **flags("supported"),
}


class LabelRates(OfEvidence):
    """Precision, recall and the rates of false positives and negatives, by variety and label."""

    name = "label_rates"
    exports = (Export("label_rates"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.policy.support.model_dump()

    def make(self, work: Workspace, partition: Partition) -> Output:
        evidence = read_evidence(work)
        frames = [_label_rates(cell, work.policy.support) for cell in evidence.cells.values()]
        rows = table(pd.concat(frames) if frames else [], _RATE_COLUMNS)
        lowest = rows.query("metric == 'recall'").sort_values(
            ["supported", "value"], ascending=[False, True]
        )
        return Output({"rows": rows}, previews={"lowest recall": preview(lowest, 20)})


def _label_rates(cell: Cell, support: Support) -> pd.DataFrame:
    """One cell's rates. An answer that is no label, or is missing, misses the row's label."""
    outcomes = cell.outcomes(ACCURACY, cell.split)
    names = {**cell.key._asdict(), "label": outcomes.items.labels}
    frames = (
        pd.DataFrame(
            {**names, "metric": metric.name, **published(outcomes, Breakdown(metric), support)}
        )
        for metric in LABEL_METRICS
    )
    return pd.concat(frames).sort_index(kind="stable")
