"""Rewrite conversations by rule, turn by turn."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

from mmd3_assets.corpora.taboo.rewrite.engine import Edited, add_dialect, normalise_turn
from mmd3_assets.corpora.taboo.rewrite.outcome import RewriteOutcome
from mmd3_assets.corpora.taboo.rewrite.parser import load_parser
from mmd3_assets.corpora.taboo.turns import parse_turns
from mmd3_assets.hashing import seeded_fraction
from mmd3_assets.settings.rewrite import Rewrite
from mmd3_assets.tasks.taboo import MASK

TurnRewriter = Callable[[int, str], Edited]  # Takes the turn's index and its words.

_log = logging.getLogger(__name__)


def rewrite_by_rules(
    texts: Mapping[str, str], rewrite: Rewrite, seed: int
) -> dict[str, RewriteOutcome]:
    """Each conversation, rewritten turn by turn. Labels and the masked line never reach a rule."""
    parser = load_parser()
    rates = rewrite.rates
    outcomes = {}
    for clip_id, conversation in texts.items():
        if rewrite.method == "dialect":
            rewriter = partial(add_dialect, parser, rates, partial(seeded_fraction, seed, clip_id))
        else:
            rewriter = partial(normalise_turn, parser)
        outcomes[clip_id] = _rewrite_conversation(conversation, rewriter)
    return outcomes


def _rewrite_conversation(text: str, rewriter: TurnRewriter) -> RewriteOutcome:
    lines = text.split("\n")
    edits = []
    skipped = 0
    for index, turn in enumerate(parse_turns(text)):
        if MASK in turn.text:
            continue
        try:
            words, made = rewriter(index, turn.text)
        except Exception:  # One odd sentence must not cost the subset. It is counted instead.
            _log.debug("The rules failed on a turn, which stays as it was.", exc_info=True)
            skipped += 1
            continue
        lines[index] = lines[index].removesuffix(turn.text) + words
        edits += made
    return RewriteOutcome("\n".join(lines), tuple(edits), skipped_turns=skipped)
