"""Rewrite conversations by rule, turn by turn. Labels and the masked line never reach a rule."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from mmd3_assets.corpora.taboo.rewrite.grammar import Proposal, Rule, apply_changes, compatible
from mmd3_assets.corpora.taboo.rewrite.normalising import disfluency, standard
from mmd3_assets.corpora.taboo.rewrite.outcome import Edit, Outcome
from mmd3_assets.corpora.taboo.rewrite.parser import load_parser
from mmd3_assets.corpora.taboo.rewrite.rules import DIALECT_RULES
from mmd3_assets.corpora.taboo.rewrite.words import Span, fixed_wording, literal_spans, parse_turn
from mmd3_assets.corpora.taboo.turns import parse_turns
from mmd3_assets.hashing import seeded_fraction
from mmd3_assets.settings.rewrite import Rewrite
from mmd3_assets.tasks.taboo import MASK

Edited = tuple[str, list[Edit]]
TurnRewriter = Callable[[int, str], Edited]  # Takes the turn's index and its words.

_log = logging.getLogger(__name__)


def rewrite_by_rules(texts: Mapping[str, str], rewrite: Rewrite, seed: int) -> dict[str, Outcome]:
    parser, rates = load_parser(), rewrite.rates
    outcomes = {}
    for clip_id, text in texts.items():
        rewriter: TurnRewriter = partial(_normalise, parser)
        if rewrite.method == "dialect":
            rewriter = partial(_add_dialect, parser, rates, partial(seeded_fraction, seed, clip_id))
        outcomes[clip_id] = _rewrite_conversation(text, rewriter)
    return outcomes


def _rewrite_conversation(text: str, rewriter: TurnRewriter) -> Outcome:
    lines, edits, skipped = text.split("\n"), [], 0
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
    return Outcome("\n".join(lines), tuple(edits), skipped_turns=skipped)


def _add_dialect(
    parser: Any, rates: Mapping[str, float], draw: Callable[..., float], turn: int, text: str
) -> Edited:
    """Each place has its own draws, so one feature's rate does not reshuffle the others."""

    def chance(purpose: str, proposal: Proposal) -> float:
        return draw(purpose, turn, proposal.feature, proposal.change.start)

    proposals = _proposals(parser, [DIALECT_RULES[name] for name in rates], text)
    drawn = [
        proposal for proposal in proposals if chance("use", proposal) < rates[proposal.feature]
    ]
    return _edit(turn, text, sorted(drawn, key=partial(chance, "order")), fixed_wording(text))


def _normalise(parser: Any, turn: int, text: str) -> Edited:
    edits: list[Edit] = []
    for feature, ewave, find in disfluency.STEPS:
        found = (Proposal(feature, ewave, change) for change in find(text))
        text, made = _edit(turn, text, found, literal_spans(text))
        edits += made
    text, made = _edit(turn, text, _proposals(parser, standard.RULES, text), fixed_wording(text))
    return text, edits + made


def _proposals(parser: Any, rules: Iterable[Rule], text: str) -> Iterator[Proposal]:
    for word in parse_turn(parser, text):
        for rule in rules:
            if change := rule.propose(word):
                yield Proposal(rule.name, rule.ewave, change)


def _edit(turn: int, text: str, proposals: Iterable[Proposal], fixed: Iterable[Span]) -> Edited:
    made = compatible(text, proposals, fixed)
    edits = [
        Edit(p.feature, p.ewave, turn, text[p.change.start : p.change.end], p.change.text)
        for p in made
    ]
    return apply_changes(text, (proposal.change for proposal in made)), edits
