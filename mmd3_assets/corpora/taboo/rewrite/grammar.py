"""What rules share: a little English grammar, and changes that never break a word."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from mmd3_assets.corpora.taboo.rewrite.words import DANGLING, NOTHING, Span, Word, word_set

_JOINED = re.compile(r"[\w'’/-]{2}")
_FIRST_PERSON = re.compile(r"I\b")
SUBJECT_PRONOUNS = word_set("i you he she it we they")
STATIVE_VERBS = word_set(
    "believe belong consist contain cost depend hate have know like love need own prefer "
    "remember resemble understand want"
)
# Nouns that measure or classify what follows, and others whose article is part of an idiom.
FIXED_NOUNS = word_set(
    "bit blank bunch couple deal dozen few fun half heck hell hundred kind little lot lots million "
    "number one ones opposite order rest sort thousand time times ton tons way while"
)
_FULL_FORMS = {"'m": "am", "'re": "are", "'s": "is"}


@dataclass(frozen=True)
class Change:
    start: int
    end: int
    text: str
    relies_on: tuple[Span, ...] = ()  # Words that no other change may then touch.


@dataclass(frozen=True)
class Proposal:
    feature: str
    ewave: str
    change: Change


class Edit(NamedTuple):
    """A change that was made, as the log of edits holds it."""

    feature: str
    ewave: str
    turn: int
    before: str
    after: str


def compatible(text: str, proposals: Iterable[Proposal], fixed: Iterable[Span]) -> list[Proposal]:
    """The proposals that can be made together, in the text's order. The earlier wins a clash."""
    frozen = bytearray(len(text))
    taken = bytearray(len(text))
    for start, end in fixed:
        frozen[start:end] = b"\1" * len(frozen[start:end])
    accepted = []
    for proposal in proposals:
        change = proposal.change
        spans = [(change.start, change.end), *change.relies_on]
        clashes = any(1 in taken[start:end] for start, end in spans)
        if clashes or 1 in frozen[change.start : change.end] or _splits_a_word(text, change):
            continue
        for start, end in spans:
            taken[start:end] = b"\1" * (end - start)
        accepted.append(proposal)
    return sorted(accepted, key=lambda proposal: proposal.change.start)


def apply_changes(text: str, changes: Iterable[Change]) -> str:
    """The text with these changes, which must be in order and apart.

    A sentence's capital passes to its new first word.
    """
    pieces: list[str] = []
    position = 0
    owes_capital = False

    def write(piece: str) -> None:
        nonlocal owes_capital
        if piece:
            plain = piece.partition(" ")[0].islower()  # Not "iPhone".
            pieces.append(piece[0].upper() + piece[1:] if owes_capital and plain else piece)
            owes_capital = False

    for change in changes:
        write(text[position : change.start])
        owes_capital = owes_capital or _opens_with_capital(text, change.start)
        write(change.text)
        position = change.end
        if not change.text and text.startswith(" ", position):
            position += 1
    write(text[position:])
    return "".join(pieces).rstrip() if position >= len(text) else "".join(pieces)


def _splits_a_word(text: str, change: Change) -> bool:
    """Whether a change starts or ends inside a word, which could strand an `'s`."""
    return any(edge and _JOINED.match(text, edge - 1) for edge in (change.start, change.end))


def _opens_with_capital(text: str, start: int) -> bool:
    opens_sentence = start == 0 or text.endswith((". ", "? ", "! "), 0, start)
    return opens_sentence and text[start].isupper() and not _FIRST_PERSON.match(text, start)


@dataclass(frozen=True)
class Rule:
    ewave: str  # Empty for a feature that eWAVE does not list.
    propose: Callable[[Word], Change | None]

    @property
    def name(self) -> str:
        return self.propose.__name__


def said(first: Word, last: Word) -> str:
    """These words as they would stand inside a sentence."""
    text = first.turn[first.start : last.end]
    keeps_capital = first.is_name or first.text == "I" or not first.text.istitle()
    return text if keeps_capital else text[0].lower() + text[1:]


def replace(first: Word, last: Word, text: str, *relies_on: Word) -> Change | None:
    """A change of these words to `text`. None across a filler or a pause, which would be lost."""
    if any(word.follows_pause for word in first.through(last)[1:]):
        return None
    return Change(first.start, last.end, text, tuple((w.start, w.end) for w in relies_on if w))


def swap(word: Word, text: str, *relies_on: Word) -> Change | None:
    return replace(word, word, text, *relies_on)


def drop(word: Word, *relies_on: Word) -> Change | None:
    """A change that leaves a word out. Before a punctuation mark, the space in front goes too."""
    if word.turn.startswith(" ", word.end):
        return swap(word, "", *relies_on)
    if not word.before or word.follows_pause or not word.after.is_stop or word.before.is_stop:
        return None
    return Change(word.before.end, word.end, "", tuple((w.start, w.end) for w in relies_on if w))


def prepend(text: str, word: Word, *relies_on: Word) -> Change | None:
    return swap(word, f"{text} {said(word, word)}", *relies_on)


def append(word: Word, text: str, *relies_on: Word) -> Change | None:
    return swap(word, f"{word.text} {text}", *relies_on)


def inflect(lemma: str, tag: str) -> str:
    """A lemma's form. Empty unless lemminflect's dictionary has it, so that no word is invented."""
    from lemminflect import getInflection

    return next(iter(getInflection(lemma, tag, inflect_oov=False)), "")


def full_form(verb: Word) -> str:
    return _FULL_FORMS.get(verb.lower, verb.lower)


def subject_before(verb: Word) -> Word:
    """The verb's own subject, if nothing but an adverb stands between them."""
    subject = verb.child("nsubj")
    previous = verb.before.before if verb.before.pos == "ADV" else verb.before
    return subject if subject and subject.last is previous else NOTHING


def is_simple_verb(verb: Word, *tags: str) -> bool:
    """A one-word verb after its subject, which no second verb shares."""
    shared = any(c.dep == "conj" and not c.child("nsubj") for c in verb.children)
    restarted = verb.lower in (verb.before.lower, verb.after.lower, verb.after.after.lower)
    return (
        verb.pos == "VERB"
        and verb.tag in tags
        and verb.text.islower()
        and bool(subject_before(verb))
        and not (shared or restarted or verb.child("aux", "auxpass", "neg"))
    )


def is_singular(subject: Word) -> bool:
    if subject.lower in ("that", "which", "who") and subject.head.dep == "relcl":
        return subject.before.tag not in ("NNS", "NNPS")
    plural = subject.tag in ("NNS", "NNPS") or subject.child("conj")
    return not plural and subject.lower not in word_set("i you we they these those some many all")


def is_common_noun(noun: Word) -> bool:
    """A noun whose phrase is no name or idiom."""
    phrase = noun.first.through(noun)
    return (
        noun.pos == "NOUN"
        and noun.lower not in FIXED_NOUNS
        and len(noun.text) > 1
        and not any(word.is_name for word in phrase[1:])
        and not noun.is_name
    )


def ends_statement(word: Word) -> bool:
    """Whether a full stop follows at once, after a word on which a sentence can end."""
    stop = word.after
    return stop.text == "." and stop.start == word.end and word.lower not in DANGLING
