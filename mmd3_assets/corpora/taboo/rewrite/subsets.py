"""Make a derived subset from its source's masked items."""

from dataclasses import dataclass

import pandas as pd

from mmd3_assets.corpora.taboo.matching import holds_target, partly_visible
from mmd3_assets.corpora.taboo.rewrite.by_rules import rewrite_by_rules
from mmd3_assets.corpora.taboo.rewrite.chat import normalise_by_chat
from mmd3_assets.corpora.taboo.rewrite.outcome import EDIT_COLUMNS, RewriteOutcome
from mmd3_assets.corpora.taboo.rewrite.supplied import read_rewrites
from mmd3_assets.corpora.taboo.turns import context_of
from mmd3_assets.errors import InputError
from mmd3_assets.frames import typed_frame
from mmd3_assets.hashing import file_digest, fingerprint
from mmd3_assets.models.asking import Ask
from mmd3_assets.models.sentences import Embedder
from mmd3_assets.settings.rewrite import Rewrite

# Raise this with any change to a rule, the parser's model, the prompt or the validation.
ENGINE_VERSION = 1


def rewrite_inputs(rewrite: Rewrite) -> str:
    """A fingerprint of all but the source's items, the seed and the chat model's identity."""
    try:
        content = file_digest(rewrite.file) + rewrite.encoding if rewrite.file else ""
    except OSError as error:
        raise InputError(f"{rewrite.file}: cannot be read ({error.strerror}).") from error
    threshold = rewrite.min_similarity if rewrite.model else None
    return fingerprint(
        ENGINE_VERSION, rewrite.source, method_label(rewrite), rewrite.rates, threshold, content
    )


def method_label(rewrite: Rewrite) -> str:
    """The `method` of the subset's items, shown beside its results."""
    if rewrite.file:
        return f"file: {rewrite.file.name}"
    if rewrite.method == "normalise":
        return f"normalised by {rewrite.model or 'rules'}"
    if rewrite.profile:
        adjusted = ", adjusted" if rewrite.features else ""
        return f"dialect rules: {rewrite.profile}{adjusted}"
    names = sorted(rewrite.rates)
    features = ", ".join(names) if 0 < len(names) < 4 else f"{len(names)} features"
    return f"dialect rules: {features}"


@dataclass(frozen=True)
class Rewritten:
    items: pd.DataFrame
    edits: pd.DataFrame  # clip_id, subset, feature, ewave, turn, before, after
    lost: pd.DataFrame  # clip_id, reason
    skipped_turns: int = 0  # Turns left as they were, because the rules failed on them.


def rewrite_subset(
    name: str,
    rewrite: Rewrite,
    source_items: pd.DataFrame,
    *,
    seed: int,
    ask: Ask | None,
    embed: Embedder,
) -> Rewritten:
    """The subset that a rewrite makes of its source's items.

    `ask` is needed, and `embed` is called, only when the rewrite names a chat model.
    """
    texts = dict(zip(source_items["clip_id"], source_items["text"], strict=True))
    targets = dict(zip(source_items["clip_id"], source_items["target"], strict=True))

    # The rewriters get this test, never the targets.
    def leaks(clip_id: str, text: str) -> bool:
        return holds_target(context_of(text), targets[clip_id])

    if rewrite.file:
        outcomes = read_rewrites(rewrite.file, name, texts, rewrite.encoding)
    elif rewrite.model:
        if ask is None:
            raise ValueError(f"{name} is normalised by {rewrite.model}, so it needs `ask`.")
        outcomes = normalise_by_chat(texts, ask, embed, leaks, rewrite.min_similarity)
    else:
        outcomes = rewrite_by_rules(texts, rewrite, seed)
    for clip_id, outcome in outcomes.items():
        if not outcome.lost and leaks(clip_id, outcome.text):
            outcomes[clip_id] = RewriteOutcome(lost="leaks_target")
    return _tables(name, rewrite, source_items, outcomes)


def _tables(
    name: str, rewrite: Rewrite, source_items: pd.DataFrame, outcomes: dict[str, RewriteOutcome]
) -> Rewritten:
    kept = {clip_id: outcome for clip_id, outcome in outcomes.items() if not outcome.lost}
    items = source_items[source_items["clip_id"].isin(kept)].reset_index(drop=True)
    texts = [kept[clip_id].text for clip_id in items["clip_id"]]
    visible = [
        partly_visible(context_of(text), target)
        for text, target in zip(texts, items["target"], strict=True)
    ]
    items = items.assign(
        subset=name,
        text=pd.Series(texts, dtype="str"),
        source=rewrite.source,
        method=method_label(rewrite),
        partly_visible=pd.Series(visible, dtype=bool),
    )
    edits = typed_frame(
        [(clip_id, name, *edit) for clip_id, outcome in kept.items() for edit in outcome.edits],
        EDIT_COLUMNS,
    )
    lost = pd.DataFrame(
        [(clip_id, outcome.lost) for clip_id, outcome in outcomes.items() if outcome.lost],
        columns=["clip_id", "reason"],
        dtype="str",
    )
    return Rewritten(items, edits, lost, sum(outcome.skipped_turns for outcome in kept.values()))


def side_by_side(rewritten: Rewritten, source_items: pd.DataFrame, limit: int = 10) -> pd.DataFrame:
    """`clip_id, source, rewrite, features` of the first items that changed."""
    sources = dict(zip(source_items["clip_id"], source_items["text"], strict=True))
    items = rewritten.items
    changed = items[items["text"] != items["clip_id"].map(sources)].head(limit)
    rows = [
        (clip_id, sources[clip_id], text, _features(rewritten.edits, clip_id))
        for clip_id, text in zip(changed["clip_id"], changed["text"], strict=True)
    ]
    return pd.DataFrame(rows, columns=["clip_id", "source", "rewrite", "features"], dtype="str")


def _features(edits: pd.DataFrame, clip_id: str) -> str:
    return ", ".join(edits.loc[edits["clip_id"] == clip_id, "feature"].unique())
