"""The audit's rates for each label, from a model's answers."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import undisputed
from mmd3_assets.audit.rates import measure_rates
from mmd3_assets.frames import counts, flags, numbers, table, text
from mmd3_assets.pipeline.stage import Export, Output, preview
from mmd3_assets.pipeline.stages.results import OfEvidence, read_evidence
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.reviews.spelling import NONE
from mmd3_assets.settings.data import Support
from mmd3_assets.stats.evidence import NOT_ASKED, Cell

_COLUMNS = {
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
        labels = pd.Index(work.corpus.tasks[0].candidates(evidence.items["target"].unique(), 0))
        frames = [_rates(cell, labels, work.policy.support) for cell in evidence.cells.values()]
        rows = table(pd.concat(frames) if frames else [], _COLUMNS)
        lowest = rows.query("metric == 'recall'").sort_values(
            ["supported", "value"], ascending=[False, True]
        )
        return Output({"rows": rows}, previews={"lowest recall": preview(lowest, 20)})


def _rates(cell: Cell, labels: pd.Index, support: Support) -> pd.DataFrame:
    """An answer that is no label, or is missing, is a miss of the row's label."""
    asked = cell.items.in_split(cell.split) & (cell.status != NOT_ASKED)
    said = np.where(cell.status == "ok", labels.get_indexer(cell.answers), NONE)
    decisions = undisputed(
        labels=tuple(labels),
        truth=labels.get_indexer(cell.items.rows["target"])[asked],
        predicted=said[asked],
        cluster=cell.items.clusters[asked] if cell.items.clustered else None,
        support=support,
    )
    rates = measure_rates(decisions).table()
    return rates[rates["label"] != ""].assign(**cell.key._asdict())
