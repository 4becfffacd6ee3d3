"""Where the conversations came from: the funnel, and the paper's Tables 1 and 2."""

import pandas as pd

from mmd3_assets.report.figures import count, decimal, percent
from mmd3_assets.report.grid import Figure, Grid, Heading
from mmd3_assets.report.slices import Slices
from mmd3_assets.vocabulary import SPLITS, subset_order


def funnel(games: pd.DataFrame, items: pd.DataFrame, slices: Slices) -> Grid:
    """Empty for a corpus that came masked and has no rewrites."""
    grid = Grid("From won games to conversations", "")
    kept = {} if items.empty else items["subset"].value_counts().to_dict()
    starts = {} if games.empty else games["subset"].value_counts().to_dict()
    rewritten = {name: kept[source] for name, source in slices.sources.items() if source in kept}
    subsets = sorted({*starts, *rewritten}, key=subset_order)
    grid.columns = dict.fromkeys(Heading(slices.label(subset)) for subset in subsets)
    if starts:
        reasons = games[games["status"] == "set_aside"]
        totals = reasons.groupby(["reason", "subset"]).size()
        for subset, won in starts.items():
            grid.put("Won games", subset, count(won))
            for reason in reasons["reason"].value_counts().index:
                label = f"Set aside: {reason.replace('_', ' ')}"
                grid.put(label, subset, count(totals.get((reason, subset), 0)))
    for subset, sources in rewritten.items():
        heading = Heading("Source conversations", starts_group=bool(starts))
        grid.put(heading, slices.label(subset), count(sources))
        grid.put("Lost in rewriting", slices.label(subset), count(max(sources - kept[subset], 0)))
    for subset, start in (starts | rewritten).items():
        left = kept.get(subset, 0)
        column = slices.label(subset)
        grid.put(Heading("Kept", starts_group=True), column, Figure(count(left), strong=True))
        grid.put("Share kept, %", column, percent(left / start))
    return grid


def construction_tables(stats: pd.DataFrame, slices: Slices) -> list[Grid]:
    shape = Grid("Conversations (the paper's Table 1)", "Subset")
    sizes = Grid("Splits (the paper's Table 2)", "Subset")
    for row in stats.itertuples():
        label = slices.label(row.subset)
        shape.put(label, Heading("Mean turns"), decimal(row.turns))
        shape.put(label, Heading("Mean words"), decimal(row.words))
        shape.put(label, Heading("Single-word", "targets"), count(row.single))
        shape.put(label, Heading("Multi-word", "targets"), count(row.multiple))
        for split in SPLITS:
            sizes.put(label, split.capitalize(), count(getattr(row, split)))
    return [shape, sizes]
