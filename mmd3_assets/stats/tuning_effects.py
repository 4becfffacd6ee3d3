"""What tuning changed: apart for seen and unseen targets, and over training seeds."""

from statistics import fmean, stdev

import numpy as np
import pandas as pd

from mmd3_assets.frames import Columns, Flags, counts, flags, numbers, table, text
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.data import Support
from mmd3_assets.stats.comparisons import tuning_comparisons
from mmd3_assets.stats.designs import contrast, summarise
from mmd3_assets.stats.evidence import Cell, Evidence
from mmd3_assets.tasks.metric import Metric
from mmd3_assets.vocabulary import members

TUNING_EFFECTS: Columns = {
    **text("model tuned_on subset task metric"),
    **text("targets"),  # all, or those seen or unseen in training
    **counts("n"),
    **numbers("untuned tuned gap low high"),
    **flags("supported partial"),
}
SEED_SPREAD: Columns = {
    **text("family models tuned_on subset task metric"),  # Models are joined with ", ".
    **counts("seeds"),
    **numbers("mean sd lowest highest"),  # Of the tuned score.
    **numbers("mean_gap"),  # Tuned minus untuned.
}


def tuning_effects_table(evidence: Evidence, support: Support) -> pd.DataFrame:
    rows, contrasts = [], []
    for pair in tuning_comparisons(evidence):
        seen = _seen_in_training(evidence, pair.cell)
        for metric in pair.cell.task.metrics:
            tuned, untuned = pair.outcomes(metric, "test")
            parts = {"all": tuned, "seen": tuned.where(seen), "unseen": tuned.where(~seen)}
            for targets, part in parts.items():
                partial = tuned.partial or untuned.partial
                rows.append(
                    {**pair.names(), "metric": metric.name, "targets": targets, "partial": partial}
                )
                contrasts.append(contrast("paired", part, untuned, partners=pair.same_items))
    for row, figures in zip(rows, summarise(contrasts, support), strict=True):
        row.update(figures, tuned=figures["value"], untuned=figures["reference_value"])
    return table(rows, TUNING_EFFECTS)


def seed_spread_table(evidence: Evidence) -> pd.DataFrame:
    """The spread of scores over the full cells of models that differ only in training seed."""
    groups: dict[tuple[str, ...], list[Cell]] = {}
    for key, cell in evidence.cells.items():
        if key.tuned_on:
            version = evidence.versions[key.model]
            groups.setdefault((version.family, all_but_seed(version), *key[1:]), []).append(cell)
    rows = []
    for (family, *_), cells in groups.items():
        for metric in cells[0].task.metrics:
            full = [cell for cell in cells if not np.isnan(_full_score(cell, metric))]
            if len(full) > 1:
                rows.append({"family": family, **_spread(evidence, full, metric)})
    return table(rows, SEED_SPREAD)


def _seen_in_training(evidence: Evidence, cell: Cell) -> Flags:
    recipe = evidence.versions[cell.key.model].protocol.tuning
    splits = recipe.trained_splits if recipe else ("train",)
    model, tuned_on, _, task = cell.key
    rows = evidence.seen
    learnt = rows[rows["learnt"] & (rows["model"] == model) & (rows["tuned_on"] == tuned_on)]
    learnt = learnt[learnt["task"] == task]
    seen = np.zeros(len(cell.items.coded.label), dtype=bool)
    for name in members(cell.key.tuned_on):
        trained = evidence.subsets.get(name)
        if trained:
            if len(learnt):  # Where speakers are held out, the corpus's splits do not tell.
                in_training = trained.clip_ids.isin(learnt.loc[learnt["subset"] == name, "clip_id"])
            else:
                in_training = trained.rows["split"].isin(splits).to_numpy(bool)
            seen |= np.isin(cell.items.coded.label, trained.coded.label[in_training])
    return seen


def all_but_seed(version: ModelVersion) -> str:
    return version.model_dump_json(
        exclude={"name": True, "registered_at": True, "protocol": {"tuning": {"seed"}}}
    )


def _full_score(cell: Cell | None, metric: Metric) -> float:
    if cell is None:
        return np.nan
    scores = cell.outcomes(metric, "test")
    if scores.partial or not scores.counted.any():
        return np.nan
    return float(np.nanmean(scores.score))


def _spread(evidence: Evidence, cells: list[Cell], metric: Metric) -> dict[str, object]:
    tuned = [_full_score(cell, metric) for cell in cells]
    untuned = [
        _full_score(evidence.cells.get(cell.key._replace(tuned_on="")), metric) for cell in cells
    ]
    # The seeds share one base, so any of its full cells serves them all.
    untuned = [score for score in untuned if not np.isnan(score)]
    return {
        **cells[0].key._asdict(),
        "models": ", ".join(cell.key.model for cell in cells),
        "metric": metric.name,
        "seeds": len(cells),
        "mean": fmean(tuned),
        "sd": stdev(tuned),
        "lowest": min(tuned),
        "highest": max(tuned),
        "mean_gap": fmean(tuned) - fmean(untuned) if untuned else np.nan,
    }
