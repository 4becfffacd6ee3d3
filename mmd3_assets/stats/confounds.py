"""What else a gap may be made of: groups of like items, and single dialect features."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from mmd3_assets.frames import Columns, Flags, counts, flags, numbers, table, text
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.comparisons import rewrite_comparisons, variety_comparisons
from mmd3_assets.stats.designs import contrast, is_mostly_paired, side_by_side, summarise
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.intervals import ratio
from mmd3_assets.stats.rates import Breakdown
from mmd3_assets.tasks.metric import ACCURACY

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


def confounds_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    design = policy.design if evidence.has_pairs else "all"
    comparisons = list(variety_comparisons(evidence, policy, design))
    groups = _groups(evidence) if comparisons else {}
    names, contrasts = [], []
    for pair in comparisons:
        subset, reference = pair.outcomes(ACCURACY, policy.split)
        partners = subset.partners_in(reference)
        their_groups = groups[pair.reference.key.subset]
        is_paired = (
            design == "paired" and is_mostly_paired(subset, partners, Breakdown(ACCURACY))[0]
        )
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
    """The change in accuracy on the items that each feature edited, the largest losses first.

    It is exploratory, as features occur together.
    """
    edited = _edited_items(evidence)
    rows, contrasts = [], []
    for place, pair in enumerate(rewrite_comparisons(evidence)):
        both, sources = side_by_side(*pair.outcomes(ACCURACY, policy.split))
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
                    "lost": np.count_nonzero(changes[in_group] < 0),
                    "gained": np.count_nonzero(changes[in_group] > 0),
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
    if evidence.edits is None or evidence.edits.empty:
        return edited
    clips = evidence.edits.groupby(["subset", "feature", "ewave"])["clip_id"]
    for (subset, feature, ewave), clip_ids in clips:
        items = evidence.subsets.get(subset)
        if items:
            edited.setdefault(subset, {})[feature, ewave] = items.clip_ids.isin(set(clip_ids))
    return edited
