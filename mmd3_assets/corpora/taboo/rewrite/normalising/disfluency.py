"""Fillers, pauses, repeats, false starts and tags. These need no parse."""

import re
from collections.abc import Callable, Iterator, Sequence

from mmd3_assets.corpora.taboo.rewrite.grammar import Change
from mmd3_assets.corpora.taboo.rewrite.words import (
    ARTICLES,
    DANGLING,
    FILLERS,
    OPENERS,
    SENTENCE,
    WH_WORDS,
    WORD,
    word_set,
)

_FILLER = "|".join(sorted({form for word in FILLERS for form in (word, word.capitalize())}))
_FILLER_RUN = re.compile(rf"(?:(?<![\w'’-])(?:{_FILLER})(?![\w'’-])[ .,!?]*)+")
_PAUSE = re.compile(r"(?<![\w'’.-])([\w'’]+) ?\.+ +(?=([a-z']+))")
_CUT_OFF = re.compile(r"(?<![\w'’-])(\w+)- (?=\1)", re.IGNORECASE)
_OPENING = r"(?:(?:it|that|there)['’]s|(?:it|this|that|there) is|its)"
_ABANDONED = re.compile(rf"\b{_OPENING} (?:an?|the)\.* (?={_OPENING}\b)", re.IGNORECASE)
_TAG = re.compile(r",? (?:right|no|na|okay|ok|isn['’]t it) ?\?$", re.IGNORECASE)

_LONGEST_REPEAT = 8
_STUMBLES = (DANGLING | OPENERS | WH_WORDS) - {"very"} | word_set(
    "can do every he he's here his i i'm not other she she's some there these they this those we "
    "will you"
)
_SAID_TWICE = word_set(
    "bang beep bling boom chop click ding drip honk hush knock meow night quack ring tick very woof"
)
_END_OR_OPEN = word_set("here it there these this those you")
_CLAUSE_OPENERS = OPENERS | WH_WORDS | {"if", "because"}
_QUESTION_OPENERS = WH_WORDS - {"when"} | word_set("am are can did do does is was were what's")
# After these, "right" and "no" are what the sentence is about.
_BEFORE_CONTENT = DANGLING | word_set(
    "all answer be go goes got i it's means not said say says that's turn turns word you're"
)


def fillers(text: str) -> Iterator[Change]:
    """it is um. a fruit -> it is a fruit"""
    for run in _FILLER_RUN.finditer(text):
        start, end = run.span()
        previous = WORD.findall(text[max(0, start - 30) : start])[-1:]
        is_open = start > 1 and text[start - 1] == " " and text[start - 2].isalnum()
        mark = next((mark for mark in "?!." if mark in run[0]), "")
        is_last = end == len(text)
        goes_on = not (is_last or text[end].isupper()) or "".join(previous).lower() in DANGLING
        if start == 0 and is_last:  # The turn stays, so that the pair has the same turns.
            return
        if previous == ["say"] and run[0].startswith("a"):  # "Open wide and say ah."
            continue
        if is_open and mark and (mark == "?" or not goes_on):
            yield Change(start - 1, start + len(run[0].rstrip()), mark)
        else:
            yield Change(start, start + len(run[0].rstrip()), "")


def pauses(text: str) -> Iterator[Change]:
    """made of. wood -> made of wood"""
    for pause in _PAUSE.finditer(text):
        # After a gap for the guesser to fill, the speaker starts afresh.
        restarts = pause[2] in (_STUMBLES | _QUESTION_OPENERS | _END_OR_OPEN) - ARTICLES
        if pause[1] in DANGLING - {"called", "like"} and not restarts:
            yield Change(pause.end(1), pause.end(), " ")


def repeats(text: str) -> Iterator[Change]:
    """in the in the garden -> in the garden"""
    words = list(WORD.finditer(text))
    index = 0
    while index < len(words):
        lengths = range(1, min(_LONGEST_REPEAT, (len(words) - index) // 2) + 1)
        length = next((n for n in lengths if _is_repeat(text, words[index : index + 2 * n])), 0)
        if length:
            yield Change(words[index].start(), words[index + length].start() - 1, "")
        index += length or 1


def _is_repeat(text: str, words: Sequence[re.Match[str]]) -> bool:
    half = len(words) // 2
    first = [word[0] for word in words[:half]]
    second = [word[0] for word in words[half:]]
    if [word.lower() for word in first] != [word.lower() for word in second]:
        return False
    between = text[words[half - 1].end() : words[half].start()]
    if not between.endswith(" ") or between.strip(" .,?!"):
        return False
    if half > 1:  # But not a name, a number or a spelling: "New York New York", "2 0 2 0".
        is_meant = all(not word.islower() or len(word) == 1 for word in second)
        return not is_meant and not _joins_sentences(text, words)
    keeps_case = second[0].islower() or first[0].lower() in _STUMBLES | _END_OR_OPEN
    return keeps_case and "A" not in second and _is_stumble(text, words[0], between)


def _is_stumble(text: str, first: re.Match[str], between: str) -> bool:
    word = first[0].lower()
    if word in _END_OR_OPEN:  # "If it hits you you fall" needs both.
        previous = text[max(0, first.start() - 30) : first.start()].lower().split()[-1:]
        opens = all(w in _CLAUSE_OPENERS or not w[-1].isalnum() for w in previous)
        return opens and between in (" ", ", ")
    if word in _STUMBLES:
        return word in OPENERS | ARTICLES or between in (" ", ", ")
    return between == " " and first[0].islower() and _is_plain_word(word)


def _is_plain_word(word: str) -> bool:
    """Whether it is no sound or nursery word, whose repeat is the clue itself: "choo choo"."""
    from lemminflect import getAllLemmas

    return len(word) > 3 and word not in _SAID_TWICE and bool(getAllLemmas(word))


def _joins_sentences(text: str, words: Sequence[re.Match[str]]) -> bool:
    """Whether a repeat ends one sentence and opens the next: "it is a dog. A dog barks"."""
    start = words[0].start()
    last = words[len(words) // 2 - 1]
    ends_sentence = text[last.end()] != " " and last[0].lower() not in DANGLING
    return ends_sentence and start > 0 and not text.endswith((". ", "? ", "! "), 0, start)


def false_starts(text: str) -> Iterator[Change]:
    """it's a. this is a fruit -> this is a fruit"""
    for pattern in (_CUT_OFF, _ABANDONED):
        for match in pattern.finditer(text):
            yield Change(match.start(), match.end() - 1, "")


def tags(text: str) -> Iterator[Change]:
    """we eat it daily right? -> we eat it daily."""
    for sentence in SENTENCE.finditer(text):
        tag = _TAG.search(sentence[0])
        if tag:
            words = [word.lower() for word in WORD.findall(sentence[0], 0, tag.start())]
            clause = [word for word in words if word not in OPENERS]
            is_statement = len(clause) > 2 and clause[0] not in _QUESTION_OPENERS
            asks = " ".join(words[-2:]) in ("is it", "is that", "is this")
            if is_statement and not asks and words[-1] not in _BEFORE_CONTENT:
                yield Change(sentence.start() + tag.start(), sentence.end(), ".")


# In order, as each uncovers work for the next. Feature, eWAVE number, and what finds it.
DISFLUENCY_STEPS: tuple[tuple[str, str, Callable[[str], Iterator[Change]]], ...] = (
    ("filler", "", fillers),
    ("pause", "", pauses),
    ("repeat", "", repeats),
    ("false_start", "", false_starts),
    ("repeat", "", repeats),
    ("tag", "165", tags),
)
