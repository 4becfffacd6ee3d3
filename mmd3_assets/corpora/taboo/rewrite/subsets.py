"""Make a derived subset from its source's masked items, and check it against them.

Its items also face the checks of any subset.
"""

import re
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.corpora.taboo.matching import holds_target, partly_visible
from mmd3_assets.corpora.taboo.rewrite.feature_rates import DETECTORS
from mmd3_assets.corpora.taboo.rewrite.methods import (
    EDIT_COLUMNS,
    NOT_IN_SOURCE,
    RewriteOutcome,
    normalise_by_chat,
    read_rewrites,
    rewrite_by_rules,
)
from mmd3_assets.corpora.taboo.schema import context_of, parse_turns
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import typed_frame
from mmd3_assets.models.asking import Ask
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.rewrites.grammar import word_set
from mmd3_assets.rewrites.noun_phrases import MASS_NOUNS
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.storage.hashing import file_digest, fingerprint

# Raise this with any change to a rule, the parser's model, the prompt or the validation.
ENGINE_VERSION = 1

MIN_KEPT = 0.99
MIN_CHANGED = 0.5  # Below this, most pairs are one text twice, and a gap is mostly diluted.

PAIRED = Check(
    "rewrites_paired", "Each rewrite has its source's target, split and speakers.", blocking=True
)
KEPT = Check("rewrites_kept", f"At least {MIN_KEPT:.0%} of the source's items have a rewrite.")
CHANGED = Check("rewrites_changed", f"At least {MIN_CHANGED:.0%} differ from their source.")
WELL_FORMED = Check("rewrites_well_formed", "No rewrite adds a stranded clitic or a non-word.")

REWRITE_CHECKS = (PAIRED, KEPT, CHANGED, WELL_FORMED)

_INHERITED = ("target", "cluster", "split")
_LETTERS = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
_CLITIC = re.compile(r"(?:'(?:s|re|ve|ll|d|m)|n't)$")
# lemminflect's dictionary holds only words that inflect. The mass plurals are attested dialect.
_UNINFLECTED = word_set(
    "a about after against all although among an and any anybody anyone anything as at because "
    "before between both but by can't cannot could during each either every everybody everyone "
    "everything for from he her hers herself him himself his how i if in into it its itself me "
    "might must my myself neither no nobody none nor not nothing of ok on onto or our ours per "
    "shall she should since some somebody someone something than that the their theirs them "
    "themselves these they this those to toward towards unless until upon us via we what when "
    "where whereas whether which while who whom whose why with without won't would you your "
    "yours yourself"
) | {f"{noun}s" for noun in MASS_NOUNS}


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
class RewrittenSubset:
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
) -> RewrittenSubset:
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
) -> RewrittenSubset:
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
    return RewrittenSubset(
        items, edits, lost, sum(outcome.skipped_turns for outcome in kept.values())
    )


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


def check_rewrites(rewritten: RewrittenSubset, source_items: pd.DataFrame) -> list[Finding]:
    """One finding for each of `REWRITE_CHECKS`. The items need not have their split yet."""
    pairs = rewritten.items.merge(source_items, on="clip_id", suffixes=("", "_source"))
    return [
        _paired(rewritten.items, pairs),
        _kept(rewritten.lost, source_items, pairs),
        _changed(pairs, rewritten.skipped_turns),
        _well_formed(pairs),
    ]


def _paired(items: pd.DataFrame, pairs: pd.DataFrame) -> Finding:
    fits = pairs["text"].map(_speakers) == pairs["text_source"].map(_speakers)
    for column in _INHERITED:
        if f"{column}_source" in pairs:
            fits &= pairs[column] == pairs[f"{column}_source"]
    offenders = sorted(set(items["clip_id"]) - set(pairs.loc[fits, "clip_id"]))
    message = f"{len(items) - len(offenders)} of {len(items)} rewrites pair with a source item."
    return Finding(PAIRED.name, not offenders, message, offenders, blocking=True)


def _kept(lost: pd.DataFrame, source_items: pd.DataFrame, pairs: pd.DataFrame) -> Finding:
    total = len(source_items)
    missing = sorted(set(source_items["clip_id"]) - set(pairs["clip_id"]))
    is_stray = lost["reason"] == NOT_IN_SOURCE
    reasons = ", ".join(f"{n} {why}" for why, n in lost["reason"][~is_stray].value_counts().items())
    message = f"{len(missing)} of {total} source items were lost"
    if reasons:
        message += f" ({reasons})"
    if is_stray.any():
        message += f", and {is_stray.sum()} supplied rewrites have no source item"
    return Finding(KEPT.name, total - len(missing) >= MIN_KEPT * total, f"{message}.", missing)


def _changed(pairs: pd.DataFrame, skipped_turns: int) -> Finding:
    unchanged = sorted(pairs.loc[pairs["text"] == pairs["text_source"], "clip_id"])
    message = f"{len(unchanged)} of {len(pairs)} rewrites are unchanged"
    if skipped_turns:
        message += f", and the rules failed on {skipped_turns} turns, which stay as they were"
    passed = len(pairs) - len(unchanged) >= MIN_CHANGED * len(pairs)
    return Finding(CHANGED.name, passed, f"{message}.", unchanged)


def _well_formed(pairs: pd.DataFrame) -> Finding:
    texts = list(zip(pairs["clip_id"], pairs["text_source"], pairs["text"], strict=True))
    stranded = {clip_id for clip_id, old, new in texts if adds_stranded_clitic(old, new)}
    invented = {clip_id for clip_id, old, new in texts if added_non_words(old, new)}
    message = (
        f"Of {len(texts)} rewrites, {len(stranded)} add a stranded clitic and {len(invented)} "
        "add a word that the dictionary lacks."
    )
    return Finding(
        WELL_FORMED.name, not (stranded or invented), message, sorted(stranded | invented)
    )


def _speakers(text: str) -> str:
    return "\n".join(turn.speaker for turn in parse_turns(text))


def adds_stranded_clitic(source: str, rewrite: str) -> bool:
    stranded = DETECTORS["stranded_clitic"]
    return len(stranded.findall(_plain(rewrite))) > len(stranded.findall(_plain(source)))


def added_non_words(source: str, rewrite: str) -> set[str]:
    from lemminflect import getAllLemmas

    added = _stems(rewrite) - _stems(source) - _UNINFLECTED
    return {word for word in added if not getAllLemmas(word)}


def _stems(text: str) -> set[str]:
    words = _LETTERS.findall(_plain(text))
    return {word if word in _UNINFLECTED else _CLITIC.sub("", word) for word in words} - {""}


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")
