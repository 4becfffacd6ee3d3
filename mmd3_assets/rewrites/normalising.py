"""Rules that take out disfluency, and that put dialect grammar into its standard form.

Fillers, pauses, repeats, false starts and tags go first, and need no parse.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from mmd3_assets.rewrites.grammar import (
    ARTICLES,
    DANGLING,
    FILLERS,
    OPENERS,
    SENTENCE,
    STATIVE_VERBS,
    SUBJECT_PRONOUNS,
    WH_WORDS,
    WORD,
    Change,
    Rule,
    Word,
    drop,
    inflect,
    is_common_noun,
    prepend,
    replace,
    said,
    swap,
    word_set,
)
from mmd3_assets.rewrites.lexicon import in_dictionary
from mmd3_assets.rewrites.noun_phrases import MASS_NOUNS
from mmd3_assets.rewrites.sentences import DEICTICS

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

# A parse cannot tell a count noun from a mass noun, so only these are given "a".
_COUNT_NOUNS = word_set(
    "actor actress animal app artist bird book brand browser building car character city company "
    "country device disease doctor festival game instrument job machine movie object person place "
    "planet player profession singer song sport subject thing tool vehicle website word"
)
_UNIQUE_NOUNS = word_set("beach internet kitchen moon ocean sky sun world")
_SELECTORS = word_set("first second third fourth same")
_SOUNDS_LIKE_CONSONANT = ("eu", "one", "u")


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
    return len(word) > 3 and word not in _SAID_TWICE and in_dictionary(word)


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


def _is_bare(noun: Word) -> bool:
    modifiers = noun.first.through(noun)[:-1]
    return (
        noun.tag == "NN"
        and is_common_noun(noun)
        and all(word.dep in ("amod", "compound", "advmod") for word in modifiers)
        and not any(word.lower in word_set("one other some any next last") for word in modifiers)
        and noun.first.before.pos not in ("DET", "NUM", "NOUN", "PROPN", "ADJ")
        and noun.first.before.lower not in word_set("its of this that")
        and noun.after.pos not in ("NOUN", "PROPN")
        and noun.before.dep != "advmod"
        and not noun.first.is_name
    )


def missing_definite(word: Word) -> Change | None:
    """second word is in sky -> the second word is in the sky"""
    if word.dep not in ("nsubj", "attr", "dobj", "pobj") or not _is_bare(word):
        return None
    is_unique = word.lower in _UNIQUE_NOUNS and word.dep == "pobj" and word.first is word
    return prepend("the", word.first) if is_unique or word.first.lower in _SELECTORS else None


def missing_indefinite(word: Word) -> Change | None:
    """he is famous singer -> he is a famous singer"""
    first = word.first
    if word.lower not in _COUNT_NOUNS or word.dep != "attr" or not _is_bare(word):
        return None
    # The spelling of "hour" or "unique" does not tell which article it takes.
    is_unclear = first.lower.startswith((*_SOUNDS_LIKE_CONSONANT, "hon", "hour"))
    is_selected = first.lower in _SELECTORS | {"most"} or first.tag == "JJS"
    if is_unclear or is_selected or first.before is not word.head:
        return None
    return prepend("an" if first.lower[0] in "aeio" else "a", first)


def surplus_article(word: Word) -> Change | None:
    """it is the one of the planets -> it is one of the planets"""
    following = word.after
    is_one_word = (following.text, following.after.text) == ("one", "word")
    is_counted = following.text == "another" or (is_one_word and following.after.after.is_stop)
    is_doubled = word.text in ("a", "an") and is_counted
    is_partitive = word.text == "the" and (following.text, following.after.text) == ("one", "of")
    return drop(word) if is_doubled or is_partitive else None


def partitive_plural(word: Word) -> Change | None:
    """one of the planet -> one of the planets"""
    is_partitive = word.head.lower == "of" and word.head.before.lower == "one"
    if not is_partitive or word.tag != "NN" or word.first.lower != "the" or word.child("relcl"):
        return None
    plural = inflect(word.lower, "NNS") if is_common_noun(word) else ""
    is_countable = plural not in ("", word.text) and word.lower not in MASS_NOUNS
    return swap(word, plural) if is_countable and word.after.pos != "NOUN" else None


def plural_demonstrative(word: Word) -> Change | None:
    """we use this things -> we use these things"""
    noun = word.after
    is_determiner = word.lower == "this" and word.dep == "det" and word.head is noun
    is_object = noun.tag == "NNS" and noun.dep in ("dobj", "pobj") and noun.lemma != noun.lower
    return swap(word, "these") if is_determiner and is_object and is_common_noun(noun) else None


def simple_stative(word: Word) -> Change | None:
    """she is knowing the answer -> she knows the answer"""
    auxiliary = word.before
    if word.tag != "VBG" or word.lemma not in STATIVE_VERBS or auxiliary.dep != "aux":
        return None
    # "Having lunch" and "having fun" are standard, so what is had must be counted.
    thing = word.child("dobj")
    if word.lemma == "have" and not (thing.child("nummod") or thing.tag == "NNS"):
        return None
    tag = {"is": "VBZ", "am": "VB", "are": "VB"}.get(auxiliary.text)
    return replace(auxiliary, word, inflect(word.lemma, tag)) if tag else None


def question_order(word: Word) -> Change | None:
    """what we call it? -> what do we call it?"""
    subject = word.after
    verb = subject.after
    if word.lower not in WH_WORDS - {"when", "which", "who"} or not word.in_question:
        return None
    if subject.lower not in SUBJECT_PRONOUNS or not word.opens_clause or verb.after.is_clitic:
        return None
    # In "what we eat is rice?" the clause is a subject, and no question.
    rest = verb.after.through(word.sentence[-1])[:-1]
    if verb.is_clitic or any(other.lower in ("is", "was", "are") for other in rest):
        return None
    pronoun = said(subject, subject)
    if verb.tag == "MD" or verb.text in ("am", "is", "are", "was", "were"):
        return replace(subject, verb, f"{verb.text} {pronoun}")
    is_present = verb.tag in ("VBP", "VB") and verb.after.tag not in ("VB", "VBN")
    if is_present and subject.lower not in ("he", "she", "it"):
        return prepend("do", subject)
    return None


def focus_marker(word: Word) -> Change | None:
    """we met today itself. -> we met today."""
    if word.text not in ("only", "itself") or not word.after.is_stop:
        return None
    previous = word.before
    is_manner = previous.lower in ("that", "this") and previous.before.lower == "like"
    is_setting = previous.dep == "pobj" and previous.head.lower in ("at", "in", "on")
    is_marker = previous.lower in DEICTICS or is_manner or (is_setting and word.text == "itself")
    return drop(word) if is_marker else None


# Each has the eWAVE number of the feature that it undoes.
STANDARD_RULES = (
    Rule("62", missing_definite),
    Rule("63", missing_indefinite),
    Rule("64", surplus_article),
    Rule("56", partitive_plural),
    Rule("71", plural_demonstrative),
    Rule("88", simple_stative),
    Rule("228", question_order),
    Rule("", focus_marker),
)
