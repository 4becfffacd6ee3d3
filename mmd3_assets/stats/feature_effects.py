"""Which dialect features go with lost answers. Exploratory: features occur together."""

import numpy as np
import pandas as pd

from mmd3_assets.frames import table
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.columns import FEATURE_EFFECTS
from mmd3_assets.stats.comparisons import rewrite_comparisons
from mmd3_assets.stats.designs import contrast, paired_scores, summarise
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.intervals import Flags, ratio


def feature_effects_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    """Within each cell, the features with the largest losses come first."""
    edited = _edited_items(evidence)
    rows, contrasts = [], []
    for place, one in enumerate(rewrite_comparisons(evidence)):
        both, sources = paired_scores(*one.scores("accuracy", policy.split))
        changes, source_scores = both.values - sources, both.holding(sources)
        for (feature, ewave), members in edited.get(one.cell.key.subset, {}).items():
            if not (members & both.counted).any():
                continue
            others = changes[~members & both.counted]
            contrasts.append(contrast("paired", both.where(members), source_scores))
            rows.append(
                {
                    **one.names(),
                    "place": place,
                    "feature": feature,
                    "ewave": ewave,
                    "lost": np.count_nonzero(changes[members] < 0),
                    "gained": np.count_nonzero(changes[members] > 0),
                    "gap_without": float(ratio(others.sum(), len(others))),
                    "exploratory": True,
                }
            )
    for row, figures in zip(rows, summarise(contrasts, policy.support), strict=True):
        row.update(figures)
    rows.sort(key=lambda row: (row["place"], not row["supported"], row["gap"]))
    return table(rows, FEATURE_EFFECTS)


def _edited_items(evidence: Evidence) -> dict[str, dict[tuple[str, str], Flags]]:
    edited: dict[str, dict[tuple[str, str], Flags]] = {}
    if evidence.edits.empty:
        return edited
    clips = evidence.edits.groupby(["subset", "feature", "ewave"])["clip_id"]
    for (subset, feature, ewave), clip_ids in clips:
        if items := evidence.subsets.get(subset):
            edited.setdefault(subset, {})[feature, ewave] = items.clip_ids.isin(set(clip_ids))
    return edited
