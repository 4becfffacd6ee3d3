"""Make a derived subset from its source's masked items."""

from dataclasses import replace

import pandas as pd

from mmd3_assets.corpora.taboo.matching import holds_target, partly_visible
from mmd3_assets.corpora.taboo.rewrite.methods import (
    Normalising,
    rewrite_by_rules,
    supplied_outcome,
)
from mmd3_assets.corpora.taboo.schema import context_of, parse_turns
from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Ask
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.rewrites.outcomes import RewriteOutcome, RewrittenSubset, method_label, subset_of
from mmd3_assets.rewrites.supplied import read_rewrites
from mmd3_assets.settings.corpora import Rewrite, feature_names


def rewrite_subset(
    name: str,
    rewrite: Rewrite,
    source_items: pd.DataFrame,
    *,
    seed: int,
    ask: Ask | None,
    embed: Embedder,
) -> RewrittenSubset:
    """The subset that a rewrite makes of its source's items.

    `ask` is needed, and `embed` is called, only when the rewrite names a chat model.
    """
    misfits = ["into"] if rewrite.into else sorted(rewrite.rates.keys() - set(feature_names()))
    if misfits:
        raise InputError(f"[rewrites.{name}]: {misfits[0]} is for labelled data, not for games.")
    texts = dict(zip(source_items["clip_id"], source_items["text"], strict=True))
    targets = dict(zip(source_items["clip_id"], source_items["target"], strict=True))

    # The rewriters get this test, never the targets.
    def leaks(clip_id: str, text: str) -> bool:
        return holds_target(context_of(text), targets[clip_id])

    def supplied(clip_id: str, text: str) -> RewriteOutcome:
        return supplied_outcome(texts[clip_id], text)

    if rewrite.file:
        outcomes = read_rewrites(rewrite.file, name, texts, supplied, rewrite.encoding)
    elif rewrite.model:
        if ask is None:
            raise ValueError(f"{name} is normalised by {rewrite.model}, so it needs `ask`.")
        outcomes = Normalising(texts, leaks).outcomes(ask, embed, rewrite.min_similarity)
    else:
        outcomes = rewrite_by_rules(texts, rewrite, seed)
    for clip_id, outcome in outcomes.items():
        if not outcome.lost and leaks(clip_id, outcome.text):
            outcomes[clip_id] = RewriteOutcome(lost="leaks_target")
    made = subset_of(name, method_label(rewrite), source_items, outcomes)
    visible = map(partly_visible, made.items["text"].map(context_of), made.items["target"])
    items = made.items.assign(partly_visible=pd.Series(list(visible), dtype=bool))
    return replace(made, items=items)


def speakers_of(text: str) -> str:
    return "\n".join(turn.speaker for turn in parse_turns(text))
