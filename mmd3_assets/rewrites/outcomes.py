"""What a rewrite gives, whatever its method and its corpus: for one text, and for a subset."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import counts, text, typed_frame
from mmd3_assets.rewrites.grammar import Edit
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.storage.hashing import file_digest, fingerprint

NOT_IN_SOURCE = "not_in_source"
EDIT_COLUMNS = {**text("clip_id subset feature ewave"), **counts("turn"), **text("before after")}


@dataclass(frozen=True)
class RewriteOutcome:
    """What every method of rewriting gives back for one text."""

    text: str = ""
    edits: tuple[Edit, ...] = ()
    lost: str = ""  # Why there is no rewrite.
    skipped_turns: int = 0  # Turns left as they were, because the rules failed on them.


@dataclass(frozen=True)
class RewrittenSubset:
    items: pd.DataFrame
    edits: pd.DataFrame  # EDIT_COLUMNS
    lost: pd.DataFrame  # clip_id, reason
    skipped_turns: int = 0


def subset_of(
    name: str, method: str, source_items: pd.DataFrame, outcomes: Mapping[str, RewriteOutcome]
) -> RewrittenSubset:
    """The source's items with these texts. `outcomes` is by clip id."""
    kept = {clip_id: outcome for clip_id, outcome in outcomes.items() if not outcome.lost}
    items = source_items[source_items["clip_id"].isin(kept)].reset_index(drop=True)
    texts = pd.Series([kept[clip_id].text for clip_id in items["clip_id"]], dtype="str")
    items = items.assign(subset=name, text=texts, source=items["subset"], method=method)
    edits = ((clip_id, name, *edit) for clip_id, outcome in kept.items() for edit in outcome.edits)
    lost = ((clip_id, outcome.lost) for clip_id, outcome in outcomes.items() if outcome.lost)
    return RewrittenSubset(
        items,
        typed_frame(edits, EDIT_COLUMNS),
        typed_frame(lost, text("clip_id reason")),
        sum(outcome.skipped_turns for outcome in kept.values()),
    )


def rewrite_inputs(rewrite: Rewrite) -> str:
    """A fingerprint of all but the source's items, the seed and the chat model's identity."""
    try:
        content = file_digest(rewrite.file) + rewrite.encoding if rewrite.file else ""
    except OSError as error:
        raise InputError(f"{rewrite.file}: cannot be read ({error.strerror}).") from error
    threshold = rewrite.min_similarity if rewrite.model else None
    rates = rewrite.rates, rewrite.written_rates
    return fingerprint(rewrite.source, method_label(rewrite), rates, threshold, content)


def method_label(rewrite: Rewrite) -> str:
    """The `method` of the subset's items, shown beside its results."""
    if rewrite.file:
        return f"file: {rewrite.file.name}"
    if rewrite.into:
        return f"rewritten by {rewrite.model}, into {rewrite.into}"
    if rewrite.method == "normalise":
        return f"normalised by {rewrite.model or 'rules'}"
    if rewrite.profile:
        adjusted = ", adjusted" if rewrite.features else ""
        return f"dialect rules: {rewrite.profile}{adjusted}"
    names = sorted(rewrite.rates)
    features = ", ".join(names) if 0 < len(names) < 4 else f"{len(names)} features"
    return f"dialect rules: {features}"


def side_by_side(
    rewritten: RewrittenSubset, source_items: pd.DataFrame, limit: int = 10
) -> pd.DataFrame:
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
