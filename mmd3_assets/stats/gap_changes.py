"""What an adapter did to each variety's gap: the gap with it, minus the gap without."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from mmd3_assets.frames import NONE, Columns, counts, flags, numbers, table, text
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.comparisons import CellPair, variety_comparisons
from mmd3_assets.stats.designs import change_in_gap, is_mostly_paired, summarise
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.rates import Breakdown
from mmd3_assets.tasks.metric import ACCURACY

GAP_CHANGES: Columns = {
    **text("model form task metric subset reference design"),
    **counts("n"),
    **numbers("before after change low high"),  # The interval is the change's.
    **flags("supported partial"),
}


def gap_changes_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    contrasts = []
    for pair in _tuned_gaps(evidence, policy):
        cells = (pair.cell, pair.reference)
        bases = [evidence.cells.get(cell.key._replace(tuned_on="")) for cell in cells]
        if not all(bases):
            continue
        for metric in pair.cell.task.metrics:
            sides = [cell.outcomes(metric, "test") for cell in (*cells, *bases) if cell]
            before, change = change_in_gap(*sides, is_paired=pair.design == "paired")
            rows.append(
                {
                    **pair.names(),
                    "form": pair.form,
                    "metric": metric.name,
                    "design": pair.design,
                    "before": before,
                    "partial": any(side.partial for side in sides),
                }
            )
            contrasts.append(change)
    for row, figures in zip(rows, summarise(contrasts, policy.support), strict=True):
        row.update(figures, change=figures["gap"], after=row["before"] + figures["gap"])
    return table(rows, GAP_CHANGES)


def _tuned_gaps(evidence: Evidence, policy: GatePolicy) -> Iterator[CellPair]:
    """The gaps of tuned cells: on pairs where the gate has them, and else on all items."""
    design = policy.design if evidence.has_pairs else "all"
    for pair in variety_comparisons(evidence, policy, design):
        if pair.cell.key.tuned_on:
            subset, reference = pair.outcomes(ACCURACY, "test")
            partners = subset.partners_in(reference)
            has_enough = (partners[subset.rows] != NONE).sum() >= policy.support.items
            has_pairs = has_enough or is_mostly_paired(subset, partners, Breakdown(ACCURACY))[0]
            yield pair if has_pairs else replace(pair, design="all")
