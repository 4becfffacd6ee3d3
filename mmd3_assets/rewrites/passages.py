"""Written text as parsed words.

The parser learnt from edited prose. So it reads each passage with capitals, straight apostrophes
and a closing mark, while the rules see and change the words as they were written.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mmd3_assets.rewrites.grammar import Span, Word, is_stop, parsed_words, unparsed_doc

_LONGEST = 1000  # Characters. Rules look through a whole sentence, so its length must be bounded.
_WRAPPED = 55  # A line this long, before one in lower case, is taken to go on.
_BATCH = 256
_BATCH_CHARACTERS = 30_000

_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_QUESTION = re.compile(
    r"(?:(?:and|but|so|hey|hi|please|ok|okay),? )*"
    r"(?:(?:how|what|when|where|which|who|why)(?:['’]?s)?(?! (?:i|we|you|to|an?) )"
    r"|am|are|can|could|did|does|has|is|may|should|was|were|will|would"
    r"|(?:do|have)(?= (?:i|we|you|they) ))\s",
    re.IGNORECASE,
)


def passages(text: str) -> Iterator[Span]:
    """The lines that are parsed alone. Wrapped ones are joined, and long ones are cut."""
    for start, end in _lines(text):
        while end - start > _LONGEST:
            window = text[start : start + _LONGEST]
            cut = max(window.rfind(stop) for stop in (". ", "? ", "! ")) + 1
            cut = cut or max(window.rfind(" "), 0) or _LONGEST
            yield start, start + cut
            start += cut
        yield start, end


def _lines(text: str) -> list[Span]:
    lines: list[Span] = []
    may_go_on = False
    for line in _LINE.finditer(text):
        follows = may_go_on and text.count("\n", lines[-1][1], line.start()) == 1
        start = lines.pop()[0] if follows and line[0][0].islower() else line.start()
        lines.append((start, line.end()))
        may_go_on = len(line[0]) >= _WRAPPED and not is_stop(line[0][-1])
    return lines


def parse_passages(parser: Any, texts: Iterable[str]) -> Iterator[list[Word]]:
    """Each passage's words. A closing mark that was lacking is a word beyond the passage's end."""
    for batch in _batches(texts):
        closed = [text + _closing_mark(text) for text in batch]
        tokens = [[t for t in parser.make_doc(text) if not t.is_space] for text in closed]
        docs = [unparsed_doc(parser, written, _as_edited(written)) for written in tokens]
        for index, doc in enumerate(parser.pipe(docs)):
            words = parsed_words(doc, tokens[index], closed[index], is_written=True)
            words[-1].is_supplied = closed[index] != batch[index]
            yield words


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Batches of bounded size, as the parser's memory grows with the words in one."""
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if len(batch) == _BATCH or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _closing_mark(text: str) -> str:
    if text.endswith(tuple(".?!:;,")):
        return ""
    last_sentence = re.split(r"[.?!] +", text)[-1]
    return "?" if _QUESTION.match(last_sentence.lstrip()) else "."


def _as_edited(tokens: list[Any]) -> list[str]:
    spellings = []
    opens = True
    for token in tokens:
        spelling = token.text.replace("’", "'")
        needs_capital = spelling == "i" or (opens and spelling.islower())
        spellings.append(spelling.capitalize() if needs_capital else spelling)
        opens = is_stop(spelling)
    return spellings
