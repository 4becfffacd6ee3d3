"""Every comparison, in all three designs and on both metrics."""

import pandas as pd

from mmd3_assets.frames import table
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.columns import GAPS
from mmd3_assets.stats.comparisons import (
    rewrite_comparisons,
    tuning_comparisons,
    variety_comparisons,
    version_comparisons,
)
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.judging import judge
from mmd3_assets.stats.metrics import SCORED


def gaps_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    reference = evidence.reference(policy.reference)
    comparisons = [
        *variety_comparisons(evidence, reference, "all"),
        *variety_comparisons(evidence, reference, "shared_targets"),
        *rewrite_comparisons(evidence),
        *tuning_comparisons(evidence),
        *version_comparisons(evidence, policy),
    ]
    rows = [
        row
        for metric in SCORED
        for row in judge(comparisons, metric, policy, demonstration=evidence.demonstration)
    ]
    return table(sorted(rows, key=lambda row: row["model"]), GAPS)
