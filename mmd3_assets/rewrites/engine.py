"""Apply the rules to one turn: add the features of a dialect, or normalise it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from mmd3_assets.rewrites.grammar import (
    Edit,
    Proposal,
    Rule,
    Span,
    Word,
    apply_changes,
    compatible,
)
from mmd3_assets.rewrites.normalising import DISFLUENCY_STEPS, STANDARD_RULES
from mmd3_assets.rewrites.noun_phrases import NOUN_PHRASE_RULES
from mmd3_assets.rewrites.sentences import SENTENCE_RULES
from mmd3_assets.rewrites.speech import fixed_wording, literal_spans, parse_turn
from mmd3_assets.rewrites.verbs import VERB_RULES

Edited = tuple[str, list[Edit]]

# Each rule looks at one word, and may propose a change there.
DIALECT_RULES = {rule.name: rule for rule in (*NOUN_PHRASE_RULES, *SENTENCE_RULES, *VERB_RULES)}


def add_dialect(
    parser: Any, rates: Mapping[str, float], draw: Callable[..., float], turn: int, text: str
) -> Edited:
    """The turn with each feature at its rate."""
    proposals = propose([DIALECT_RULES[name] for name in rates], parse_turn(parser, text))
    chosen = drawn(proposals, rates, lambda purpose, *place: draw(purpose, turn, *place))
    return edit(turn, text, chosen, fixed_wording(text))


def normalise_turn(parser: Any, turn: int, text: str) -> Edited:
    """The turn in standard English. Disfluency goes first, and then what is left is parsed."""
    edits: list[Edit] = []
    for feature, ewave, find in DISFLUENCY_STEPS:
        proposals = (Proposal(feature, ewave, change) for change in find(text))
        text, made = edit(turn, text, proposals, literal_spans(text))
        edits += made
    standard = propose(STANDARD_RULES, parse_turn(parser, text))
    text, made = edit(turn, text, standard, fixed_wording(text))
    return text, edits + made


def propose(rules: Iterable[Rule], words: Iterable[Word]) -> Iterator[Proposal]:
    for word in words:
        for rule in rules:
            change = rule.propose(word)
            if change:
                yield Proposal(rule.name, rule.ewave, change)


def drawn(
    proposals: Iterable[Proposal], rates: Mapping[str, float], draw: Callable[..., float]
) -> list[Proposal]:
    """The proposals that are drawn, in the order in which they win a clash.

    Each place has its own draws, so one feature's rate does not reshuffle the others.
    """

    def chance(purpose: str, proposal: Proposal) -> float:
        return draw(purpose, proposal.feature, proposal.change.start)

    used = [proposal for proposal in proposals if chance("use", proposal) < rates[proposal.feature]]
    return sorted(used, key=partial(chance, "order"))


def edit(turn: int, text: str, proposals: Iterable[Proposal], fixed: Iterable[Span]) -> Edited:
    made = compatible(text, proposals, fixed)
    edits = [
        Edit(p.feature, p.ewave, turn, text[p.change.start : p.change.end], p.change.text)
        for p in made
    ]
    return apply_changes(text, (proposal.change for proposal in made)), edits
