"""What transcribed speech is made of, and which stretches of a clue must keep their wording."""

import re
from collections.abc import Iterator

Span = tuple[int, int]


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

_QUOTED = re.compile(r"\"[^\"]{1,300}\"|“[^”]{1,300}”|(?<!\w)['‘]\w.{0,120}?['’](?!\w)")
_BLANK = re.compile(
    r"\b(?:blank(?:s|ed|ing|ety)?|blink|dash|something something|dot dot)\b|_{2,}", re.IGNORECASE
)
_CITATION = re.compile(
    r"\b(?:say|says|said|saying|phrase|expression|idiom|proverb|quote|slogan|lyrics?|sings?|sang"
    r"|song|called|named|titled|spelled|spelt|rhymes? with|sounds? like)\b"
    r"(?:[^.?!]|\.(?= (?-i:[a-z])))*",
    re.IGNORECASE,
)
_LEAD_IN_WORDS = 4


def is_filler(word: str) -> bool:
    """`UM` and `AH` are names or spellings."""
    return word.lower() in FILLERS and not word.isupper()


def literal_spans(text: str) -> Iterator[Span]:
    """Quotations and blanks, where even a repeat or a filler is meant."""
    for pattern in (_QUOTED, _BLANK):
        yield from (found.span() for found in pattern.finditer(text))


def fixed_wording(text: str) -> Iterator[Span]:
    """Where the exact words are the clue: what is cited, and what leads up to a gap to fill."""
    yield from literal_spans(text)
    for sentence in SENTENCE.finditer(text):
        if _BLANK.search(sentence[0]):
            yield sentence.span()
    for citation in _CITATION.finditer(text):
        yield citation.start() + len(citation[0].split()[0]) + 1, citation.end()
    yield from _lead_ins(text)


def _lead_ins(text: str) -> Iterator[Span]:
    words = [word for word in WORD.finditer(text) if not is_filler(word[0])]
    for index, word in enumerate(words):
        mark = text[word.end() : word.end() + 1]
        dangles = word[0].lower() in DANGLING
        trails_off = index == len(words) - 1 and (dangles or mark not in (".", "?", "!"))
        if trails_off or (dangles and mark == "?"):
            yield words[max(0, index + 1 - _LEAD_IN_WORDS)].start(), word.end()
