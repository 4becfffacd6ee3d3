"""Add a dialect's features to written text.

`keep` is wording that must stay as it is, such as a row's options. Draws depend only on the seed
and the text, so a text gets the same rewrite wherever it stands.
"""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import chain

from mmd3_assets.rewrites.engine import drawn, edit, propose
from mmd3_assets.rewrites.grammar import Change, Proposal
from mmd3_assets.rewrites.limits import WRITTEN_RULES
from mmd3_assets.rewrites.outcomes import RewriteOutcome
from mmd3_assets.rewrites.parser import load_parser
from mmd3_assets.rewrites.passages import parse_passages, passages
from mmd3_assets.rewrites.protection import protected_spans
from mmd3_assets.storage.hashing import fingerprint, seeded_fraction

_LINE_BREAK = re.compile(r"[\r\n]")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON can hold one, and the parser raises on it.

_log = logging.getLogger(__name__)


def add_dialect_to(
    texts: Sequence[str], rates: Mapping[str, float], seed: int, keep: Collection[str] = ()
) -> list[RewriteOutcome]:
    """Each text with each feature at its rate. Give many at once, as they are parsed in batches."""
    rules = [WRITTEN_RULES[name] for name in sorted(rates)]
    spans = {text: list(passages(text)) for text in dict.fromkeys(texts)}
    readable = (text for text in spans if not _HALF_CHARACTER.search(text))
    distinct = dict.fromkeys(text[start:end] for text in readable for start, end in spans[text])
    chosen: dict[str, list[Proposal]] = {}
    for passage, words in zip(distinct, parse_passages(load_parser(), distinct), strict=True):
        draw = partial(seeded_fraction, seed, fingerprint(passage))
        try:
            within = [p for p in propose(rules, words) if p.change.end <= len(passage)]
            chosen[passage] = drawn(within, rates, draw)
        except Exception:  # One odd sentence must not cost the subset. It is counted instead.
            _log.debug("The rules failed on a text, which stays as it was.", exc_info=True)

    def rewrite(text: str) -> RewriteOutcome:
        if any(text[start:end] not in chosen for start, end in spans[text]):
            return RewriteOutcome(text, skipped_turns=1)
        proposals = [
            _moved(proposal, start)
            for start, end in spans[text]
            for proposal in chosen[text[start:end]]
        ]
        if not proposals:
            return RewriteOutcome(text)
        breaks = (match.span() for match in _LINE_BREAK.finditer(text))
        changed, edits = edit(0, text, proposals, chain(protected_spans(text, keep), breaks))
        return RewriteOutcome(changed, tuple(edits))

    rewritten = {text: rewrite(text) for text in spans}
    return [rewritten[text] for text in texts]


def _moved(proposal: Proposal, by: int) -> Proposal:
    change = proposal.change
    relies_on = tuple((start + by, end + by) for start, end in change.relies_on)
    moved = Change(change.start + by, change.end + by, change.text, relies_on)
    return Proposal(proposal.feature, proposal.ewave, moved)
