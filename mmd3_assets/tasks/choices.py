"""Read which of a list of labels or options a reply gives."""

import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from mmd3_assets.tasks.answers import gives_no_answer, normalise
from mmd3_assets.tasks.characters import as_seen
from mmd3_assets.tasks.clauses import CROSS, NO, Clause, Names, clauses_of, names_of, tokens_of
from mmd3_assets.tasks.quantities import as_number, stated_number
from mmd3_assets.tasks.replies import MAX_LINE, ParsedReply

_WORDS_IN_A_BARE_ANSWER = 2
_LETTERS_IN_A_STEM = 3
# A bare answer of this kind stands for some choice, and does not say which.
_POINTS = re.compile(
    r"\b(?:yes|no|true|false|first|second|third|fourth|fifth|last|former|latter)\b|\d"
)
_RECONSIDERS = re.compile(r"(?:wait|actually|correction|on (?:second thought|reflection))\b")
_CONCLUDES = re.compile(r"(?:overall|therefore|thus|hence|in (?:conclusion|summary|short))\b")
_VERDICT_KEY = re.compile(r"value|verdict|result|applies|applicable|present|detected|flagged|match")
_SCORE = re.compile(r"(?:score|probability): (0(?:\.\d+)?|\d(?:\.\d+)?e-\d+)", re.IGNORECASE)
_IN_BETWEEN = re.compile(r"\b(?:neutral|mixed|ambiguous)\b")
_NUMBERED = re.compile(r"^\d[.)] ", re.MULTILINE)


class ChoiceReading(NamedTuple):
    answer: str  # One of the choices as it is spelt there; else what was said.
    possible: frozenset[str] = frozenset()  # If it gives no choice, those that it may have meant.
    named: frozenset[str] = frozenset()


@lru_cache(maxsize=32)
def spoken(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The labels as words, such as "book flight", which a model reads and writes more readily."""
    plain = tuple(" ".join(label.replace("_", " ").split()) for label in labels)
    keys = set(map(choice_key, plain))
    return plain if len(keys) == len(labels) and "" not in keys else labels


def letters_of(options: tuple[str, ...]) -> str:
    """The options' letters. Empty where a letter could be taken for an option itself."""
    is_clear = not any(len(option) == 1 and option.isalpha() for option in options)
    return ascii_uppercase[: len(options)] if is_clear and len(options) <= 26 else ""


def choice_key(text: str) -> str:
    """A key that ignores case and punctuation, but keeps -1, 1 and 0.1 apart."""
    seen = as_seen(text)
    number = as_number(seen)
    return normalise(seen.replace("_", " ")) if number is None else f"#{number}"


@lru_cache(maxsize=1024)
def read_choice(said: ParsedReply, choices: tuple[str, ...], letters: str = "") -> ChoiceReading:
    names = _names(choices, letters)
    if said.is_open:
        named = _named_in(clauses_of("\n".join((*said.lines, said.marked)), names))
        return ChoiceReading(said.marked, named if len(named) > 1 else frozenset(choices), named)
    passage = _passage(said, choices, names)
    shown = " ".join(passage.split())[:MAX_LINE]
    by_value = _by_value(choices)
    if by_value and passage not in choices:  # "4 out of 5" is 4.
        top = re.escape(by_value[max(by_value)])
        passage = re.sub(rf"(?<=\d) ?(?:/|out of) ?{top}\b", "", passage)
    choice = _exactly(passage, choices)
    if choice:
        vetoes = [flag for flag in said.flags if _is_veto(flag, choice, len(choices))]
        if vetoes:
            return ChoiceReading(f"{shown}, {vetoes[0]}", frozenset(choices))
        return ChoiceReading(choice)
    clauses = clauses_of(passage, names)
    choice = _given(clauses) or _left_by_denial(clauses, choices)
    if choice:
        is_vetoed = any(_is_veto(flag, choice, len(choices)) for flag in said.flags)
        return ChoiceReading(shown, frozenset(choices)) if is_vetoed else ChoiceReading(choice)
    named = _named_in(clauses)
    number = _lone_number(passage, clauses, named, by_value) if by_value else None
    if number is not None:
        as_percent = by_value.get(100 * number) if number < 1 else None
        possible = frozenset([as_percent] if as_percent else [])
        return ChoiceReading(by_value.get(number, shown), possible, named)
    return ChoiceReading(shown, _possible(passage, clauses, choices), named)


def _passage(said: ParsedReply, choices: tuple[str, ...], names: Names) -> str:
    """The part of a reply that holds its answer."""
    # In {"spam": false} the key is the label, so the value is no answer by itself.
    flags = [flag for flag in said.flags if _names_any(flag.partition(":")[0], names)]
    if said.marked and not _names_any(said.marked, names) and flags:
        return "\n".join(flags)
    if said.marked:
        truths = [flag for flag in flags if not flag[-1].isdigit()]
        return "\n".join(dict.fromkeys([said.marked, *truths]))
    # A first line that is a choice and no more outranks a sentence, which may be its reason.
    is_outranked = _exactly(said.lines[0], choices) and not _exactly(said.stated, choices)
    if _names_any(said.stated, names) and not is_outranked:
        return said.stated
    text = "\n".join(dict.fromkeys(filter(None, [*said.lines, *flags])))
    return _NUMBERED.sub("", text) if len(_NUMBERED.findall(text)) > 1 else text


def _named_in(clauses: Iterable[Clause]) -> frozenset[str]:
    return frozenset(choice for clause in clauses for choice in clause.choices)


def _names_any(text: str, names: Names) -> bool:
    return any(clause.choices for clause in clauses_of(text, names))


def _exactly(text: str, choices: tuple[str, ...]) -> str:
    exact = _as_seen(choices).get(text)
    if exact:
        return exact
    has_more = re.search(rf"[\n?]|{CROSS}", text)  # "Spam?" asks, and gives nothing.
    return "" if has_more else _by_key(choices).get(choice_key(text), "")


def _is_veto(flag: str, choice: str, among: int) -> bool:
    """Whether it may deny the choice beside it, as in {"label": "spam", "value": false}.

    So may a score below an even share, which a filter with one output gives for harmless text.
    """
    score = _SCORE.fullmatch(flag)
    if score:
        return float(score[1]) < 1 / among and not re.match(r"no[nt] ", choice_key(choice))
    key, _, value = flag.partition(":")
    says_no = NO.fullmatch(" ".join(tokens_of(value))) and choice_key(value) != choice_key(choice)
    return bool(says_no and _VERDICT_KEY.search(key.lower()))


def _given(clauses: list[Clause]) -> str:
    """The one choice that the clauses give, if nothing else in them speaks against it."""
    giving = [
        (at, clause)
        for at, clause in enumerate(clauses)
        if clause.role in ("alone", "asserted") and not clause.is_reason
    ]
    if len({clause.choices[0] for _, clause in giving}) != 1:
        return ""
    first_at, first = giving[0]
    last_at, last = giving[-1]
    ends_with_it = last is clauses[-1] and last.role == "alone"
    if not ends_with_it and _opens_with_another(clauses):
        return ""
    choice = first.choices[0]
    if any(clause.role == "denied" and clause.choices[0] == choice for clause in clauses):
        return ""
    # After a choice that opens the reply, the rest explains it, until it takes a turn.
    is_explaining = first_at <= 1 and (first.role == "alone" or first.speaks_of_whole)
    for clause in clauses[last_at + 1 :]:
        if _RECONSIDERS.match(clause.text):
            return ""
        has_turned = clause.contrasts or bool(_CONCLUDES.match(clause.text))
        is_explaining &= not has_turned
        names_another = clause.role != "denied" and set(clause.choices) - {choice}
        is_offered = clause.is_offer and not clause.is_reason
        if names_another and (has_turned or is_offered or not (is_explaining or clause.is_reason)):
            return ""
    return choice


def _opens_with_another(clauses: list[Clause]) -> bool:
    """Whether it opens with a bare answer that is no choice, as in "Neutral. It is ..."."""
    opening = next((c for c in clauses if c.choices or not (c.is_filler or ":" in c.after)), None)
    if opening is None or opening.choices or opening.has_doubt:
        return False
    is_bare = len(opening.words) <= _WORDS_IN_A_BARE_ANSWER and "#" not in opening.text
    return is_bare and opening.after.isdisjoint({"!", "so", "="})


def _left_by_denial(clauses: list[Clause], choices: tuple[str, ...]) -> str:
    """The choice that a flat denial of "spam" leaves: "not spam", or the other of two."""
    naming = [clause for clause in clauses if clause.choices]
    denied = _named_in(naming)
    if len(denied) != 1 or any(clause.role != "denied" for clause in naming):
        return ""
    # "It is not positive, it is neutral" goes on to another answer.
    goes_on = naming[0].after.isdisjoint(".!\n:=?-(") and "because" not in naming[0].after
    goes_on |= any(_IN_BETWEEN.search(clause.text) for clause in clauses)
    if not naming[0].is_flat or goes_on or _opens_with_another(clauses):
        return ""
    key = choice_key(*denied)
    by_key = _by_key(choices)
    others = [choice for choice in choices if choice not in denied]
    opposites = [by_key[name] for name in (f"not {key}", f"non {key}") if name in by_key]
    return others[0] if len(others) == 1 else next(iter(opposites), "")


def _lone_number(
    passage: str, clauses: list[Clause], named: frozenset[str], by_value: dict[Fraction, str]
) -> Fraction | None:
    """The number in a reply such as "4 stars", unless a letter or a doubt stands beside it."""
    if "\n" in passage or any(clause.has_doubt or "?" in clause.after for clause in clauses):
        return None
    number = stated_number(passage)
    is_alone = number is not None and named <= {by_value.get(number)}
    return number if is_alone else None


def _possible(passage: str, clauses: list[Clause], choices: tuple[str, ...]) -> frozenset[str]:
    """What a reply may have meant that gives no choice."""
    named = _named_in(clauses)
    standing = _named_in(clause for clause in clauses if clause.role != "denied")
    denied = named - standing if not any(clause.contrasts for clause in clauses) else frozenset()
    wavers = len(standing) > 1 and not any(clause.has_doubt for clause in clauses)
    if wavers or (not named and gives_no_answer(passage)):
        return standing
    words = normalise(passage).split()
    if not named and len(words) <= _WORDS_IN_A_BARE_ANSWER and not _POINTS.search(" ".join(words)):
        # It is another answer, such as "neutral", unless it is like "pos" or "unsafe".
        is_alike = any(_are_alike(word, choice_key(choice)) for word in words for choice in choices)
        return frozenset(choices if is_alike else ())
    return frozenset(choices) - denied


def _are_alike(word: str, key: str) -> bool:
    parts = [part for part in key.split() if len(part) >= _LETTERS_IN_A_STEM]
    return any(
        part in word or part[:_LETTERS_IN_A_STEM] == word[:_LETTERS_IN_A_STEM] for part in parts
    )


@lru_cache(maxsize=32)
def _names(choices: tuple[str, ...], letters: str) -> Names:
    spellings = {as_seen(choice): choice for choice in choices}
    return names_of(spellings | dict(zip(letters, choices, strict=False)))


@lru_cache(maxsize=32)
def _as_seen(choices: tuple[str, ...]) -> dict[str, str]:
    return {as_seen(choice): choice for choice in choices} | {choice: choice for choice in choices}


@lru_cache(maxsize=32)
def _by_key(choices: tuple[str, ...]) -> dict[str, str]:
    """The choices by `choice_key`. Those that share one are left out, and must be given exactly."""
    keys = {choice: choice_key(choice) for choice in choices}
    uses = Counter(keys.values())
    return {key: choice for choice, key in keys.items() if key and uses[key] == 1}


@lru_cache(maxsize=32)
def _by_value(choices: tuple[str, ...]) -> dict[Fraction, str]:
    """The choices by their value. Empty unless every choice is a number of its own."""
    by_key = _by_key(choices)
    if len(by_key) < len(choices) or not all(key.startswith("#") for key in by_key):
        return {}
    return {Fraction(key[1:]): choice for key, choice in by_key.items()}
