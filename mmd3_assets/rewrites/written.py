"""Rewrite written text: add a dialect's features, or make the control of typing slips.

`keep` is wording that must stay as it is, such as a row's options. Draws depend only on the seed
and the text, so a text gets the same rewrite wherever it stands.
"""

import logging
import random
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from mmd3_assets.rewrites.engine import edit, propose
from mmd3_assets.rewrites.grammar import WORD, Change, Edit, Proposal, lowered
from mmd3_assets.rewrites.limits import WRITTEN_RULES
from mmd3_assets.rewrites.parser import load_parser
from mmd3_assets.rewrites.passages import parse_passages, passages
from mmd3_assets.rewrites.protection import fixed_wording_lost, protected_spans
from mmd3_assets.rewrites.slips import with_slips
from mmd3_assets.storage.hashing import fingerprint, seeded_fraction

__all__ = [
    "Rewritten",
    "add_dialect_to",
    "add_typing_slips",
    "fixed_wording_lost",
    "words_changed",
]

_LINE_BREAK = re.compile(r"[\r\n]")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON can hold one, and the parser raises on it.
_LONGEST_ALIGNED = 10_000  # Words. Aligning two texts takes quadratic time.

_log = logging.getLogger(__name__)


class Rewritten(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    failed: bool = False  # The rules raised, and the text stays.


def add_dialect_to(
    texts: Sequence[str], rates: Mapping[str, float], seed: int, keep: Collection[str] = ()
) -> list[Rewritten]:
    """Each text with each feature at its rate. Give many at once, as they are parsed in batches."""
    rules = [WRITTEN_RULES[name] for name in sorted(rates)]
    spans = {text: list(passages(text)) for text in dict.fromkeys(texts)}
    readable = (text for text in spans if not _HALF_CHARACTER.search(text))
    distinct = dict.fromkeys(text[start:end] for text in readable for start, end in spans[text])
    drawn: dict[str, list[Proposal]] = {}
    for passage, words in zip(distinct, parse_passages(load_parser(), distinct), strict=True):
        try:
            drawn[passage] = _draw(passage, list(propose(rules, words)), rates, seed)
        except Exception:  # One odd sentence must not cost the subset. It is counted instead.
            _log.debug("The rules failed on a text, which stays as it was.", exc_info=True)

    def rewrite(text: str) -> Rewritten:
        if any(text[start:end] not in drawn for start, end in spans[text]):
            return Rewritten(text, failed=True)
        proposals = [
            _moved(proposal, start)
            for start, end in spans[text]
            for proposal in drawn[text[start:end]]
        ]
        if not proposals:
            return Rewritten(text)
        breaks = (match.span() for match in _LINE_BREAK.finditer(text))
        changed, edits = edit(0, text, proposals, chain(protected_spans(text, keep), breaks))
        return Rewritten(changed, tuple(edits))

    rewritten = {text: rewrite(text) for text in spans}
    return [rewritten[text] for text in texts]


def _draw(
    passage: str, proposals: list[Proposal], rates: Mapping[str, float], seed: int
) -> list[Proposal]:
    """The proposals that are drawn, in the order in which they win a clash."""
    key = fingerprint(passage)

    def chance(purpose: str, proposal: Proposal) -> float:
        return seeded_fraction(seed, key, purpose, proposal.feature, proposal.change.start)

    drawn = [
        proposal
        for proposal in proposals
        if proposal.change.end <= len(passage) and chance("use", proposal) < rates[proposal.feature]
    ]
    return sorted(drawn, key=lambda proposal: chance("order", proposal))


def _moved(proposal: Proposal, by: int) -> Proposal:
    change = proposal.change
    relies_on = tuple((start + by, end + by) for start, end in change.relies_on)
    moved = Change(change.start + by, change.end + by, change.text, relies_on)
    return Proposal(proposal.feature, proposal.ewave, moved)


def add_typing_slips(text: str, words: int, seed: int, keep: Collection[str] = ()) -> Rewritten:
    """The text with a slip in so many words, or in as many as may be changed."""
    if words <= 0:
        return Rewritten(text)
    draws = random.Random(fingerprint(seed, text))
    changed, edits = with_slips(text, words, draws, protected_spans(text, keep), keep)
    return Rewritten(changed, tuple(edits))


def words_changed(source: str, rewrite: str) -> int:
    """The fewest words that must be added, dropped or replaced to make the rewrite.

    Case and punctuation do not count, nor does the order of words in a very long text.
    """
    before, after = (WORD.findall(lowered(text)) for text in (source, rewrite))
    if max(len(before), len(after)) <= _LONGEST_ALIGNED:
        return Levenshtein.distance(before, after)
    old, new = Counter(before), Counter(after)
    return max((old - new).total(), (new - old).total())
