"""A corpus's tables of statistics, which need no verdict.

They are each cell's scores, what else a gap may be made of (groups of like items, and single
dialect features), and what tuning changed: for seen and unseen targets, over seeds, and in gaps.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import NONE, Columns, Flags, counts, flags, numbers, table, text
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.policies import GatePolicy, Support
from mmd3_assets.stats.cell_pairs import (
    CellPair,
    rewrite_comparisons,
    tuning_comparisons,
    variety_comparisons,
)
from mmd3_assets.stats.designs import (
    change_in_gap,
    contrast,
    is_mostly_paired,
    side_by_side,
    summarise,
)
from mmd3_assets.stats.evidence import NOT_ASKED, Cell, Evidence
from mmd3_assets.stats.intervals import ratio
from mmd3_assets.stats.outcomes import State
from mmd3_assets.stats.rates import Breakdown, tally
from mmd3_assets.tasks.metric import ACCURACY, Kind, Metric
from mmd3_assets.vocabulary import members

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

Groups = dict[tuple[str, str], Flags]

CONFOUNDS: Columns = {
    **text("model tuned_on task subset reference reference_tuned_on"),
    **text("confound"),  # length, category, target or visibility
    **text("level"),  # In words: "up to 20 words", "multi-word", "not partly visible".
    **counts("n reference_n"),
    **numbers("value reference_value gap low high"),  # Accuracy.
    **flags("supported"),
}
FEATURE_EFFECTS: Columns = {
    **text("model tuned_on task subset reference feature ewave"),
    **counts("n lost gained"),  # Items edited with the feature, and their changed answers.
    **numbers("gap low high"),  # Accuracy of those items, rewritten minus source.
    **numbers("gap_without"),  # The same for the subset's other items.
    **flags("supported exploratory"),  # Always exploratory: features occur together.
}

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

GAP_CHANGES: Columns = {
    **text("model form task metric subset reference design"),
    **counts("n"),
    **numbers("before after change low high"),  # The interval is the change's.
    **flags("supported partial"),
}


def metrics_table(evidence: Evidence, support: Support) -> pd.DataFrame:
    rows = (
        _metric_row(cell, metric, support)
        | {"prompt": evidence.versions[key.model].protocol.prompt}
        for key, cell in evidence.cells.items()
        for metric in cell.metrics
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


def confounds_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    design = policy.design if evidence.has_pairs else "all"
    comparisons = list(variety_comparisons(evidence, policy, design))
    groups = _groups(evidence) if comparisons else {}
    names, contrasts = [], []
    for pair in comparisons:
        subset, reference = pair.outcomes(pair.cell.metrics[0], policy.split)
        partners = subset.partners_in(reference)
        their_groups = groups[pair.reference.key.subset]
        whole = Breakdown(subset.metric)
        is_paired = pair.design == "paired" and is_mostly_paired(subset, partners, whole)[0]
        for group, in_group in groups[pair.cell.key.subset].items():
            ours = subset.where(in_group)
            others = their_groups.get(group, np.zeros_like(reference.counted))
            if is_paired and ours.counted.any():
                contrasts.append(contrast("paired", ours, reference, partners=partners))
            elif not is_paired and (ours.counted.any() or reference.counted[others].any()):
                contrasts.append(contrast("all", ours, reference.where(others)))
            else:
                continue
            names.append(pair.names() | {"confound": group[0], "level": group[1]})
    summaries = summarise(contrasts, policy.support)
    rows = (name | figures for name, figures in zip(names, summaries, strict=True))
    return table(rows, CONFOUNDS)


def _groups(evidence: Evidence) -> dict[str, Groups]:
    corpus = evidence.corpus
    rows = {name: subset.rows for name, subset in evidence.subsets.items()}
    words = {name: corpus.lengths(items["text"]).to_numpy(int) for name, items in rows.items()}
    # The same limits for every variety and model, or the groups would not hold like items.
    native = np.concatenate([words[name] for name in evidence.native])
    limits = np.unique(np.quantile(native, [1 / 3, 2 / 3], method="lower")).tolist()
    return {
        name: {("length", level): in_group for level, in_group in _lengths(words[name], limits)}
        | {group: in_group.to_numpy(bool) for group, in_group in corpus.like_items(items).items()}
        for name, items in rows.items()
    }


def _lengths(words: np.ndarray, limits: list[int]) -> Iterator[tuple[str, Flags]]:
    yield f"up to {limits[0]} words", words <= limits[0]
    for shortest, longest in pairwise(limits):
        span = f"{shortest + 1} to {longest}" if shortest + 1 < longest else longest
        yield f"{span} words", (words > shortest) & (words <= longest)
    yield f"over {limits[-1]} words", words > limits[-1]


def feature_effects_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    """The change in score on the items that each feature edited, the largest losses first.

    It is exploratory, as features occur together.
    """
    edited = _edited_items(evidence)
    sign = evidence.corpus.main_metric.sign
    rows, contrasts = [], []
    for place, pair in enumerate(rewrite_comparisons(evidence)):
        both, sources = side_by_side(*pair.outcomes(pair.cell.metrics[0], policy.split))
        changes = both.score - sources.score
        in_place = np.arange(len(both.score))
        for (feature, ewave), in_group in edited.get(pair.cell.key.subset, {}).items():
            if not (in_group & both.counted).any():
                continue
            others = changes[~in_group & both.counted]
            contrasts.append(contrast("paired", both.where(in_group), sources, partners=in_place))
            rows.append(
                {
                    **pair.names(),
                    "place": place,
                    "feature": feature,
                    "ewave": ewave,
                    "lost": np.count_nonzero(sign * changes[in_group] < 0),
                    "gained": np.count_nonzero(sign * changes[in_group] > 0),
                    "gap_without": float(ratio(others.sum(), len(others))),
                    "exploratory": True,
                }
            )
    for row, figures in zip(rows, summarise(contrasts, policy.support), strict=True):
        row.update(figures)
    rows.sort(key=lambda row: (row["place"], not row["supported"], sign * row["gap"]))
    return table(rows, FEATURE_EFFECTS)


def _edited_items(evidence: Evidence) -> dict[str, dict[tuple[str, str], Flags]]:
    edited: dict[str, dict[tuple[str, str], Flags]] = {}
    if evidence.edits is None or evidence.edits.empty:
        return edited
    clips = evidence.edits.groupby(["subset", "feature", "ewave"])["clip_id"]
    for (subset, feature, ewave), clip_ids in clips:
        items = evidence.subsets.get(subset)
        if items:
            edited.setdefault(subset, {})[feature, ewave] = items.clip_ids.isin(set(clip_ids))
    return edited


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
    """What is the same for the models of one training under several seeds."""
    return version.model_dump_json(
        exclude={"id": True, "name": True, "registered_at": True, "protocol": {"tuning": {"seed"}}}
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
