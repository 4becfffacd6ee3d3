"""The wording of a written text that no rewrite may change.

It is found without a parse, so the rules, the typing slips and the check of a rewrite made
elsewhere agree on it. Each pattern stops at its own opening mark or at a bound, to stay linear.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from mmd3_assets.rewrites.grammar import Span, opens_sentence
from mmd3_assets.rewrites.lexicon import FUNCTION_WORDS, NEGATIONS, NUMBER_WORDS, looks_like_name
from mmd3_assets.tasks.characters import STRAIGHT_QUOTES

_QUOTED = (
    r'(?<!\w)"[^"]*"|“[^“”]*”|«[^«»]*»',
    r"(?<!\w)['‘](?=\S)(?:[^'‘’\n]|(?<=\w)['’](?=\w))*['’](?!\w)",
    r"(?m)^ {0,3}>.*",
)
_CODE = (
    r"(?s)(```|~~~).*?(?:\1|\Z)|`[^`]+`",
    r"<[^<>\n]*>",
    r"(?m)^(?: {4}|\t| {0,3}(?:\$ |# |//|(?:def|class) \w+[(:]|import [\w.]+$|from \S+ import )).*",
    r"(?m)^(?=.*(?:\s[-+!=:]?=\s|\{\r?$|\);\r?$|\b(?:SELECT|INSERT|UPDATE|DELETE)\b)).*",
)
_OPTIONS = (
    r"(?<!\S)(?:\((?:[A-Za-z]|\d\d?|[ivx]{2,4})\)|[A-Ha-h]\)|[A-H][.:](?= )).*",
    r"(?m)^ {0,3}(?:(?:\d\d?|[a-h]|[ivx]{2,4})[.)]|[-*•]) .*",
    r"(?i)\b(?:options|choices):.*",
)
_STREET = (
    r"(?:street|st|avenue|ave|road|rd|boulevard|blvd|lane|highway|crescent|terrace|square|marg)"
)
_ADDRESSES = (
    rf"(?i)\b\d\w{{0,6}},? (?:\w+ ){{0,4}}(?:{_STREET}|drive|court|close|way|place)\b"
    r"(?: of the \w+)?",
    rf"(?i)\b(?!(?:the|an?|my|our|your|this|that) )\w+ {_STREET}\b",
)
# "The Lord of the Rings" is one name, with its small words.
_CAPITALISED = r"(?!I\b)[A-Z][\w'’]{0,30}"
_TITLE = (
    rf"(?<![\w'’])(?!(?:Is|Are|Was|Do|Does|Did|Can|Will|Has|Please|Hi|Dear) ){_CAPITALISED}"
    rf"(?:(?: (?:of|in|on|and)(?: the| an?| my)?)? {_CAPITALISED})+"
)
_FIXED = [re.compile(pattern) for pattern in (*_QUOTED, *_CODE, *_OPTIONS, *_ADDRESSES)]

# Words that are mentioned without quotation marks. The group is what must stay.
_CLAUSE = r"([^.,;?!\n]{1,120})\b"
_LANGUAGE = r"(?:[a-z]+(?:ish|ese|ian)|french|german|dutch|greek|hindi|arabic|korean|thai|latin)"
_MENTIONED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?:say|says|saying|spell|translate|define|pronounce|titled|named|call (?:me|you)"
        r"|(?:meaning|definition|spelling|translation) (?:of|for)|the (?:word|phrase|term)"
        r"|goes (?:something )?like"
        rf"|(?:word|phrase) for|name (?:is|to|as)|(?:is|was|be|['’]s) called):? {_CLAUSE}",
        rf"\b(?:what (?:does|do)|what is|what['’]s) {_CLAUSE} (?:means?|in {_LANGUAGE})\b",
        r"\b(?:play|song) (?!(?:\w+ ){0,4}(?:songs?|music|playlist|track|tunes?|game|role)\b)"
        rf"(?=(?:the|an?|my|your|our|i) ){_CLAUSE}",
    )
]

_CHUNK = re.compile(r"\S+")
_SYMBOLS = re.compile(r"[\d@_$€£₹₦%#=/\\|^~*+{}<>\[\]]|\w[.:(]\w|\w\(\)|^-+\w")
_WORD = re.compile(r"([^\W\d_]+)(?:['’][^\W\d_]+)*")
_BRACKET = re.compile(r"[{}\[\]]")
_TOKEN = re.compile(r"\w+(?:(?<=\d)[.,:]\d\w*)*|[^\w\s]")
_TAG_QUESTION = re.compile(r", (?:no|isn't it|is it not|not so) ?\?")


def protected_spans(text: str, keep: Collection[str] = ()) -> Iterator[Span]:
    """Every stretch that must stay as it is. They can overlap."""
    yield from _verbatim_spans(text, keep)
    yield from (word.span() for word in _WORD.finditer(text) if is_negation(word[0]))


def is_negation(word: str) -> bool:
    return word.lower() in NEGATIONS or word.lower().endswith(("n't", "n’t"))


def fixed_wording_lost(source: str, rewrite: str, keep: Collection[str] = ()) -> list[str]:
    """The fixed wording that a rewrite made elsewhere lost, and any negation that it added.

    Case, spacing and the style of quotation marks may differ, and "don't" may become "do not".
    """
    wordings = [source[start:end] for start, end in _merged(_verbatim_spans(source, keep))]
    wanted = {_tokens(wording): wording.strip() for wording in wordings if wording.strip()}
    before, after = (_occurrences(wanted, _tokens(text)) for text in (source, rewrite))
    # The "A" of a title is fixed, and every other "a" is free.
    needed = before & Counter(map(_tokens, wordings))
    lost = [wording for tokens, wording in wanted.items() if after[tokens] < needed[tokens]]
    negations = [_negations(source), _negations(rewrite)]
    if len(negations[0]) != len(negations[1]):
        fewer, more = sorted(negations, key=len)
        lost += Counter(more) - Counter(fewer)
    return lost


def _verbatim_spans(text: str, keep: Collection[str]) -> Iterator[Span]:
    for pattern in _FIXED:
        yield from (match.span() for match in pattern.finditer(text))
    for pattern in _MENTIONED:
        yield from (match.span(1) for match in pattern.finditer(text))
    yield from _titles(text)
    yield from _bracketed(text)
    yield from _kept(text, keep)
    for chunk in _CHUNK.finditer(text):
        if _SYMBOLS.search(chunk[0]):  # A number, an address, a placeholder or code.
            yield chunk.start(), chunk.start() + len(chunk[0].rstrip(".,;:?!"))
    for word in _WORD.finditer(text):
        if word[1].lower() in NUMBER_WORDS or (not is_negation(word[0]) and _is_name(text, word)):
            yield word.span(1)


def _is_name(text: str, word: re.Match[str]) -> bool:
    letters = word[1]
    if (
        letters.islower()
        or letters == "I"
        or (letters.istitle() and opens_sentence(text, word.start()))
    ):
        return looks_like_name(letters.lower())
    return True


def _titles(text: str) -> Iterator[Span]:
    """Runs of capitalised words, less a verb that only opens the sentence: "Call Ann Lee"."""
    for title in re.finditer(_TITLE, text):
        first, second, *_ = title[0].split()
        is_opener = opens_sentence(text, title.start()) and first.lower() not in FUNCTION_WORDS
        skipped = len(first) + 1 if is_opener and second[0].isupper() else 0
        yield title.start() + skipped, title.end()


def _bracketed(text: str) -> Iterator[Span]:
    """The outermost pairs of braces and square brackets."""
    opened: list[int] = []
    pairs: list[Span] = []
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in "{[":
            opened.append(bracket.start())
        elif opened:
            start = opened.pop()
            while pairs and pairs[-1][0] > start:
                pairs.pop()
            pairs.append((start, bracket.end()))
    yield from pairs


def _kept(text: str, keep: Collection[str]) -> Iterator[Span]:
    lowered = text.lower()
    for wording in keep:
        if wording.strip() and wording.strip().lower() in lowered:
            pattern = rf"(?<!\w){re.escape(wording.strip())}(?!\w)"
            yield from (match.span() for match in re.finditer(pattern, text, re.IGNORECASE))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text.lower().translate(STRAIGHT_QUOTES)))


def _occurrences(
    wanted: Collection[tuple[str, ...]], tokens: tuple[str, ...]
) -> Counter[tuple[str, ...]]:
    lengths = defaultdict(set)
    for wording in wanted:
        lengths[wording[0]].add(len(wording))
    runs = (
        tokens[index : index + length]
        for index, token in enumerate(tokens)
        for length in lengths.get(token, ())
        if index + length <= len(tokens)
    )
    return Counter(run for run in runs if run in wanted)


def _negations(text: str) -> list[str]:
    plain = _TAG_QUESTION.sub("", text.lower().translate(STRAIGHT_QUOTES))
    return [word[0] for word in _WORD.finditer(plain) if is_negation(word[0])]
