"""A turn of speech as parsed words, and the stretches of it whose exact wording matters."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from mmd3_assets.rewrites.grammar import (
    DANGLING,
    FILLERS,
    SENTENCE,
    WORD,
    Span,
    Word,
    is_stop,
    parsed_words,
    unparsed_doc,
)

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
    """Whether a word is a filler. `UM` and `AH` are names or spellings."""
    return word.lower() in FILLERS and not word.isupper()


def literal_spans(text: str) -> Iterator[Span]:
    """Quotations and blanks, where even a repeat or a filler is meant."""
    for pattern in (_QUOTED, _BLANK):
        yield from (match.span() for match in pattern.finditer(text))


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


def parse_turn(parser: Any, text: str) -> list[Word]:
    """A turn's words. It is parsed alone, so its parse cannot depend on what shares its batch."""
    spoken = _fluent_tokens(list(parser.make_doc(text)))
    if not spoken:
        return []
    doc = parser(unparsed_doc(parser, spoken, [token.text for token in spoken]))
    return parsed_words(doc, spoken, text, is_written=False)


def _fluent_tokens(tokens: Sequence[Any]) -> list[Any]:
    """The tokens without fillers and pauses. A pause is a full stop before lower case."""
    said = [token for token in tokens if not token.is_space and not _is_lone_filler(token)]
    kept: list[Any] = []
    for token, following in zip(said, [*said[1:], None], strict=False):
        is_pause = set(token.text) == {"."} and following and following.text[0].islower()
        is_spare = token.is_punct and (not kept or (is_stop(token.text) and is_stop(kept[-1].text)))
        if not is_pause and not is_spare:
            kept.append(token)
    return kept


def _is_lone_filler(token: Any) -> bool:
    return is_filler(token.text) and token.doc[token.i + 1 : token.i + 2].text != "-"
