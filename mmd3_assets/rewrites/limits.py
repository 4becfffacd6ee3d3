"""The rules for written text, and where a rule that suits speech would spoil it."""

from collections.abc import Callable
from functools import wraps

from mmd3_assets.rewrites.engine import DIALECT_RULES
from mmd3_assets.rewrites.grammar import Change, Rule, Word, word_set
from mmd3_assets.rewrites.lexicon import NUMBER_WORDS, looks_like_name
from mmd3_assets.rewrites.requests import REQUEST_RULES

# Before these, "a" is the number one.
_UNITS = word_set(
    "buck cent cup day dollar euro foot gallon gram hour inch kilo kilogram kilometer liter litre "
    "meter metre mile minute moment month night ounce pint pound quart second tablespoon teaspoon "
    "week yard year"
)
# "In my opinion" and "on my way" name nothing that could be pointed at.
_IDIOMS = word_set(
    "apologies attention bad behalf best breath choice dear end expectations fault heart honor "
    "knowledge liking luck mind opinion own part pleasure surprise taste time view way word"
)


def _is_number(word: Word) -> bool:
    return word.lower in NUMBER_WORDS or any(character.isdigit() for character in word.text)


def _has_name_or_number(noun: Word) -> bool:
    return any(
        _is_number(word) or (word.text.isalpha() and looks_like_name(word.lower))
        for word in noun.first.through(noun)
    )


def _article_matters(word: Word) -> bool:
    counts = word.lower != "the" and word.head.lower in _UNITS
    return counts or _has_name_or_number(word.head)


def _would_count(word: Word) -> bool:
    return _article_matters(word) or any(map(_is_number, word.sentence))


def _cannot_point(word: Word) -> bool:
    earlier = (other for other in word.sentence if other.start < word.start)
    return (
        word.head.lower in _IDIOMS
        or word.after.lower in _IDIOMS
        or word.before.lower in word_set("this that these those")
        # Speakers point at one thing in a sentence, not at each.
        or any(other.lower in ("my", "our", "your") for other in earlier)
    )


def _has_no_question_mark(word: Word) -> bool:
    """Without one, only the order of its words makes it a question."""
    return word.sentence[-1].is_supplied


_UNSAFE: dict[str, Callable[[Word], bool]] = {
    "added_definite": _has_name_or_number,
    "definite_for_indefinite": _article_matters,
    "double_determiner": _cannot_point,
    "indefinite_one": _would_count,
    "uninverted_question": _has_no_question_mark,
    "zero_definite": _article_matters,
    "zero_indefinite": _article_matters,
}


def _limited(rule: Rule, is_unsafe: Callable[[Word], bool]) -> Rule:
    @wraps(rule.propose)
    def propose(word: Word) -> Change | None:
        change = rule.propose(word)
        return None if change is None or is_unsafe(word) else change

    return Rule(rule.ewave, propose)


WRITTEN_RULES = {
    rule.name: _limited(rule, _UNSAFE[rule.name]) if rule.name in _UNSAFE else rule
    for rule in (*DIALECT_RULES.values(), *REQUEST_RULES)
}
