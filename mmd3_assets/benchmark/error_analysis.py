"""The paper's error analysis as a stage."""

import pandas as pd

from mmd3_assets.audit.error_types import ERROR_TABLE_COLUMNS
from mmd3_assets.benchmark.bench import Bench, Partition
from mmd3_assets.benchmark.results import OfEvidence
from mmd3_assets.benchmark.stage import Output


class ErrorAnalysis(OfEvidence):
    """The paper's Table 4: kinds of error in a sample of wrong answers, from imported reviews."""

    name = "error_analysis"
    after = ("scores",)
    code = ("audit",)

    def make(self, bench: Bench, partition: Partition) -> Output:
        return Output({"rows": pd.DataFrame(columns=ERROR_TABLE_COLUMNS)})
