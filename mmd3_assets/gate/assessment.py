"""Every statistic and verdict of one corpus."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.gate.decisions import decide
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.confounds import confounds_table
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.feature_effects import feature_effects_table
from mmd3_assets.stats.gaps import gaps_table
from mmd3_assets.stats.metrics import metrics_table
from mmd3_assets.stats.tuning_effects import seed_spread_table, tuning_effects_table


@dataclass(frozen=True)
class Assessment:
    """`vars(assessment)` can be stored as a table's parts, and `Assessment(**parts)` reads them.

    The columns are in `stats.columns` and `gate.columns`, under each field's name.
    """

    metrics: pd.DataFrame
    gaps: pd.DataFrame
    confounds: pd.DataFrame
    feature_effects: pd.DataFrame
    tuning_effects: pd.DataFrame
    seed_spread: pd.DataFrame
    decisions: pd.DataFrame  # A row for each slice that the policy judges.
    verdicts: pd.DataFrame  # A row for each model.


def metric_tables(evidence: Evidence, policy: GatePolicy) -> dict[str, pd.DataFrame]:
    return {"metrics": metrics_table(evidence, policy.support)}


def gap_tables(evidence: Evidence, policy: GatePolicy) -> dict[str, pd.DataFrame]:
    return {
        "gaps": gaps_table(evidence, policy),
        "confounds": confounds_table(evidence, policy),
        "feature_effects": feature_effects_table(evidence, policy),
        "tuning_effects": tuning_effects_table(evidence, policy.support),
        "seed_spread": seed_spread_table(evidence),
    }


def gate_tables(
    evidence: Evidence, policy: GatePolicy, *, signed_off: Collection[str] = ()
) -> dict[str, pd.DataFrame]:
    """`signed_off` names the models that were ever signed off, which can serve as baselines."""
    decisions, verdicts = decide(evidence, policy, signed_off=signed_off)
    return {"decisions": decisions, "verdicts": verdicts}


def assess(
    evidence: Evidence, policy: GatePolicy, *, signed_off: Collection[str] = ()
) -> Assessment:
    return Assessment(
        **metric_tables(evidence, policy),
        **gap_tables(evidence, policy),
        **gate_tables(evidence, policy, signed_off=signed_off),
    )
