"""What rules share: parsed words, a little English grammar, and safe changes.

A change never breaks a word, and never touches a stretch whose exact wording matters.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

Span = tuple[int, int]
_STOPS = frozenset(".?!")

_JOINED = re.compile(r"[\w'’/-]{2}")
_FIRST_PERSON = re.compile(r"I\b")
_FULL_FORMS = {"'m": "am", "'re": "are", "'s": "is"}


@cache
def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Not "mhm" or "uh-huh", which answer a guess, nor "er" and "mm", which can be part of a clue.
FILLERS = word_set(
    "aa aah aahh ah ahh ahhh ahm eh ehh ehhh ehm em emm emmm erm hh hhh hhn hm hmm hmmm mmm uh uhh "
    "uhhh uhm uhmm uhn um umh umm ummm urm urmm"
)
OPENERS = word_set("actually alright and but no now oh ok okay so then well ya yeah yep yes")
ARTICLES = word_set("a an the")
# A clause that stops at one of these is unfinished.
DANGLING = ARTICLES | word_set(
    "and are as at because but by called for from if in into is it's its like my of on or our "
    "their to very was were which with your"
)
WH_WORDS = word_set("how what when where which who why")

WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
SENTENCE = re.compile(r"[^.?!]+[.?!]*")


def lowered(text: str) -> str:
    """The text in lower case, with straight apostrophes."""
    return text.lower().replace("’", "'")


def is_stop(text: str) -> bool:
    return bool(text) and _STOPS.issuperset(text)


@dataclass(eq=False, repr=False)
class Word:
    """A parsed word, with links to its neighbours, its head and its phrase.

    Links that lead nowhere lead to an empty word, which is false, so rules can chain them.
    """

    text: str = ""
    lemma: str = ""
    pos: str = ""
    tag: str = ""
    dep: str = ""
    start: int = 0
    turn: str = ""
    follows_pause: bool = False
    is_written: bool = False  # Else it was spoken.
    is_supplied: bool = False  # A closing mark that the writer left out.
    children: list[Word] = field(default_factory=list)
    sentence: list[Word] = field(default_factory=list)
    lower: str = field(init=False)
    head: Word = field(init=False)
    before: Word = field(init=False)
    after: Word = field(init=False)
    first: Word = field(init=False)  # Of the phrase that this word heads.
    last: Word = field(init=False)

    def __post_init__(self) -> None:
        self.lower = lowered(self.text)
        self.head = self.before = self.after = NOTHING if self.text else self
        self.first = self.last = self

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_stop(self) -> bool:
        return is_stop(self.text)

    @property
    def is_clitic(self) -> bool:
        return bool(self.before) and self.before.end == self.start and self.text[-1].isalpha()

    @property
    def is_name(self) -> bool:
        capital = self.text[:1].isupper() and self.text != "I" and not self.opens_clause
        return capital or self.pos == "PROPN"

    @property
    def opens_clause(self) -> bool:
        return not self.before or self.before.is_stop or self.before.lower in OPENERS

    @property
    def in_question(self) -> bool:
        return bool(self) and "?" in self.sentence[-1].text

    def child(self, *deps: str) -> Word:
        return next((child for child in self.children if child.dep in deps), NOTHING)

    def through(self, last: Word) -> list[Word]:
        words = [self]
        while words[-1].after and words[-1].start < last.start:
            words.append(words[-1].after)
        return words


NOTHING = Word()


def parsed_words(doc: Any, tokens: Sequence[Any], text: str, is_written: bool) -> list[Word]:
    """The words of a text, from its tokens and from the parse of what stood in for them."""
    words = [
        Word(token.text, read.lemma_.lower(), read.pos_, read.tag_, read.dep_, token.idx, text)
        for read, token in zip(doc, tokens, strict=True)
    ]
    for read, word in zip(doc, words, strict=True):
        word.is_written = is_written
        word.first = words[read.left_edge.i]
        word.last = words[read.right_edge.i]
        if read.head.i != read.i:
            word.head = words[read.head.i]
            word.head.children.append(word)
    _link_neighbours(words)
    return words


def unparsed_doc(parser: Any, tokens: Sequence[Any], spellings: Sequence[str]) -> Any:
    """These tokens alone, as the parser is to read them."""
    from spacy.tokens import Doc

    spaces = [left.idx + len(left) < right.idx for left, right in pairwise(tokens)]
    # None leaves it to the parser whether a sentence starts.
    starts = [
        True if is_stop(left.text) and not right.is_punct else None
        for left, right in pairwise(tokens)
    ]
    return Doc(parser.vocab, spellings, [*spaces, False], sent_starts=[True, *starts])


def _link_neighbours(words: Sequence[Word]) -> None:
    words[0].sentence.append(words[0])
    for left, right in pairwise(words):
        left.after = right
        right.before = left
        right.follows_pause = bool(right.turn[left.end : right.start].strip())
        right.sentence = [] if left.is_stop and not right.is_stop else left.sentence
        right.sentence.append(right)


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


def span_mask(text: str, spans: Iterable[Span]) -> bytearray:
    """For each character, 1 if it lies in one of the spans."""
    mask = bytearray(len(text))
    for start, end in spans:
        mask[start:end] = b"\1" * len(mask[start:end])
    return mask


def compatible(text: str, proposals: Iterable[Proposal], fixed: Iterable[Span]) -> list[Proposal]:
    """The proposals that can be made together, in the text's order. The earlier wins a clash."""
    frozen = span_mask(text, fixed)
    taken = bytearray(len(text))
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


def opens_sentence(text: str, start: int) -> bool:
    previous = text[max(0, start - 20) : start].rstrip(" \t")
    return not previous or previous[-1] in ".?!\r\n"


def _opens_with_capital(text: str, start: int) -> bool:
    is_capital = text[start].isupper() and not _FIRST_PERSON.match(text, start)
    return is_capital and opens_sentence(text, start)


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


@cache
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
