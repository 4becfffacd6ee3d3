"""The checks of a rewritten subset against its source."""

import re
from collections.abc import Callable
from itertools import filterfalse

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.rewrites.grammar import lowered, word_set
from mmd3_assets.rewrites.lexicon import FUNCTION_WORDS, in_dictionary
from mmd3_assets.rewrites.noun_phrases import MASS_NOUNS
from mmd3_assets.rewrites.outcomes import NOT_IN_SOURCE, RewrittenSubset

MIN_KEPT = 0.99
MIN_CHANGED = 0.5  # Below this, most pairs are one text twice, and a gap is mostly diluted.

PAIRED = Check(
    "rewrites_paired", "Each rewrite has its source's target, split and speakers.", blocking=True
)
KEPT = Check("rewrites_kept", f"At least {MIN_KEPT:.0%} of the source's items have a rewrite.")
CHANGED = Check("rewrites_changed", f"At least {MIN_CHANGED:.0%} differ from their source.")
WELL_FORMED = Check("rewrites_well_formed", "No rewrite adds a stranded clitic or a non-word.")

REWRITE_CHECKS = (PAIRED, KEPT, CHANGED, WELL_FORMED)
STRANDED_CLITIC = re.compile(r"(?<![\w.'])(?:'(?:s|re|ve|ll|d|m)|n't)\b")

_INHERITED = ("target", "cluster", "split")
_LETTERS = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
_CLITIC = re.compile(r"(?:'(?:s|re|ve|ll|d|m)|n't)$")
# Words that lemminflect's dictionary may lack. The mass plurals are attested dialect.
_FURTHER_WORDS = (
    FUNCTION_WORDS | word_set("can't cannot nor ok won't") | {f"{noun}s" for noun in MASS_NOUNS}
)


def check_rewrites(
    rewritten: RewrittenSubset, source_items: pd.DataFrame, speakers: Callable[[str], str]
) -> list[Finding]:
    """One finding for each of `REWRITE_CHECKS`. The items need not have their split yet.

    `speakers` gives who has each turn of a text.
    """
    pairs = rewritten.items.merge(source_items, on="clip_id", suffixes=("", "_source"))
    return [
        _paired(rewritten.items, pairs, speakers),
        _kept(rewritten.lost, source_items, pairs),
        _changed(pairs, rewritten.skipped_turns),
        _well_formed(pairs),
    ]


def _paired(items: pd.DataFrame, pairs: pd.DataFrame, speakers: Callable[[str], str]) -> Finding:
    fits = pairs["text"].map(speakers) == pairs["text_source"].map(speakers)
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


def adds_stranded_clitic(source: str, rewrite: str) -> bool:
    before, after = (len(STRANDED_CLITIC.findall(lowered(text))) for text in (source, rewrite))
    return after > before


def added_non_words(source: str, rewrite: str) -> set[str]:
    return set(filterfalse(in_dictionary, _stems(rewrite) - _stems(source) - _FURTHER_WORDS))


def _stems(text: str) -> set[str]:
    words = _LETTERS.findall(lowered(text))
    return {word if word in _FURTHER_WORDS else _CLITIC.sub("", word) for word in words} - {""}
