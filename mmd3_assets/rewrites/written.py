"""Rewrite written text: add a dialect's features, or make the control of typing slips.

`keep` is wording that must stay as it is, such as a row's options. Draws depend only on the seed
and the text, so a text gets the same rewrite wherever it stands.
"""

import random
import tomllib
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from mmd3_assets.rewrites.engine import DIALECT_RULES, _edit, _proposals
from mmd3_assets.rewrites.grammar import WORD, Change, Edit, Proposal
from mmd3_assets.rewrites.parser import load_parser
from mmd3_assets.rewrites.protection import fixed_wording_lost, protected_spans
from mmd3_assets.storage.hashing import seeded_fraction

__all__ = [
    "WRITTEN_VERSION",
    "Rewritten",
    "add_dialect_to",
    "add_typing_slips",
    "fixed_wording_lost",
    "words_changed",
    "written_features",
    "written_rates",
]

WRITTEN_VERSION = 1  # Raise it with any change to what these functions give.


class Rewritten(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    failed: bool = False  # The rules raised, and the text stays.


def written_rates(profile: str) -> dict[str, float]:
    """For "indian" or "nigerian", the chance that each feature is applied where it can be."""
    path = files("mmd3_assets") / f"rewrites/profiles/written-{profile}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def written_features() -> list[str]:
    """Every feature that can be given a rate for written text."""
    return sorted(DIALECT_RULES)


def add_dialect_to(
    texts: Sequence[str], rates: Mapping[str, float], seed: int, keep: Collection[str] = ()
) -> list[Rewritten]:
    parser = load_parser()
    rules = [DIALECT_RULES[name] for name in rates]

    def rewrite(text: str) -> Rewritten:
        try:
            drawn = [
                p
                for p in _proposals(parser, rules, text)
                if seeded_fraction(seed, text, p.feature, p.change.start) < rates[p.feature]
            ]
        except Exception:
            return Rewritten(text, failed=True)
        changed, edits = _edit(0, text, drawn, protected_spans(text, keep))
        return Rewritten(changed, tuple(edits))

    rewritten = {text: rewrite(text) for text in dict.fromkeys(texts)}
    return [rewritten[text] for text in texts]


def add_typing_slips(text: str, words: int, seed: int, keep: Collection[str] = ()) -> Rewritten:
    """The text with a slip in so many words, or in as many as may be changed."""
    draws = random.Random(f"{seed} {text}")
    fixed = {at for start, end in protected_spans(text, keep) for at in range(start, end)}
    free = [word for word in WORD.finditer(text) if word.start() not in fixed]
    slips = [
        Proposal("typing_slip", "", Change(word.start(), word.end(), word[0] + word[0][-1]))
        for word in draws.sample(free, min(words, len(free)))
    ]
    changed, edits = _edit(0, text, slips, ())
    return Rewritten(changed, tuple(edits))


def words_changed(source: str, rewrite: str) -> int:
    """The fewest words that must be added, dropped or replaced to make the rewrite."""
    return Levenshtein.distance(WORD.findall(source.lower()), WORD.findall(rewrite.lower()))
