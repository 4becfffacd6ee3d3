"""The rules for written text, and where a rule that suits speech would spoil it."""

from collections.abc import Callable
from functools import wraps

from mmd3_assets.rewrites.engine import DIALECT_RULES
from mmd3_assets.rewrites.grammar import (
    SUBJECT_PRONOUNS,
    WH_WORDS,
    Change,
    Rule,
    Word,
    inflect,
    word_set,
)
from mmd3_assets.rewrites.lexicon import NUMBER_WORDS, looks_like_name
from mmd3_assets.rewrites.requests import REQUEST_RULES

# Before these, "a" is the number one.
_UNITS = word_set(
    "buck cent cup day dollar euro foot gallon gram hour inch kilo kilogram kilometer liter litre "
    "meter metre mile minute moment month night ounce peso pint pound quart rupee second "
    "tablespoon teaspoon week yard year"
)
# "In my opinion" and "on my way" name nothing that could be pointed at.
_IDIOMS = word_set(
    "apologies attention bad behalf best breath choice dear end expectations fault feet head heart "
    "honor knowledge liking luck mind nerves opinion own part pleasure soul surprise taste time "
    "toes view way word"
)
_COMMON_VERBS = word_set("costs ends expires gets needs requires runs takes uses works")


def _is_number(word: Word) -> bool:
    return word.lower in NUMBER_WORDS or any(character.isdigit() for character in word.text)


def _is_name_or_number(word: Word) -> bool:
    return _is_number(word) or word.is_name or (word.text.isalpha() and looks_like_name(word.lower))


def _has_name_or_number(noun: Word) -> bool:
    return any(map(_is_name_or_number, noun.first.through(noun)))


def _article_matters(article: Word) -> bool:
    noun = article.head
    if article.lower == "the":
        return _is_name_or_number(article.after) or _is_name_or_number(noun)
    is_degree = article.before.lower == "of" and article.before.before.before.lower == "how"
    return noun.lower in _UNITS or is_degree or _has_name_or_number(noun)


def _would_count(article: Word) -> bool:
    """Whether "one" would be read as a number: "do I need one visa", "one table for two"."""
    return (
        _article_matters(article)
        or article.head.head.lemma in ("need", "require")
        or any(_is_number(word) or word.lower in ("if", "many") for word in article.sentence)
    )


def _would_single_out(article: Word) -> bool:
    """With "the", "are you a bot" and "if it is a fault" would ask something else."""
    subject = article.head.head.child("nsubj")
    is_asked = any(word.lower in ("if", "whether") for word in article.sentence)
    is_answer = article.head.lower in ("no", "yes")
    return subject.lower in ("i", "we", "you") or is_asked or is_answer or _article_matters(article)


def _is_no_thing(noun: Word) -> bool:
    """Whether it is a name or a unit, or follows what the parser may only take for a verb."""
    governor = noun.head
    may_be_name = _has_name_or_number(noun) or (governor.lower == "at" and noun.tag == "NNS")
    is_misread = governor.pos == "VERB" and (
        governor.tag in ("VBG", "VBN")
        or governor.lemma in ("default", "do")
        or _is_no_verb(governor)
    )
    return may_be_name or noun.lemma in _UNITS or is_misread


def _is_no_verb(word: Word) -> bool:
    return not inflect(word.lemma, "VBG")


def _is_not_counted(noun: Word) -> bool:
    """The number of "4 star hotels" and of "8pm tables" counts something else."""
    return not (noun.before.text.isdigit() or noun.before.lower in NUMBER_WORDS)


def _needs_preposition(preposition: Word) -> bool:
    """Speakers say "go market", but neither "go the market" nor "wait a table"."""
    verb = preposition.before.lemma
    return verb == "wait" or (verb in ("come", "go") and preposition.after.pos in ("DET", "PRON"))


def _has_doubtful_subject(wh_word: Word) -> bool:
    """Whether the verb may have been taken for part of the subject: "when's my flight boarding"."""
    auxiliary = wh_word.after
    subject = auxiliary.child("nsubj")
    return subject.lower.endswith("ing") or auxiliary.after.lower == "me"


def _asks_for_one(wh_word: Word) -> bool:
    """As in "what fuel the car uses" and "what are the rooms like"."""
    is_stranded = wh_word.dep != "det" and any(
        word.lower == "like" or (word.pos == "ADP" and word.after.is_stop)
        for word in wh_word.sentence
    )
    return is_stranded or wh_word.head.lower in _COMMON_VERBS


def _may_be_a_clause(possessive: Word) -> bool:
    """Whether a verb may have been taken for a plural, as in "when my flight lands"."""
    noun = possessive.head
    if noun.tag != "NNS" or possessive.after is noun:
        return False
    is_far = len(possessive.through(noun)) > 4
    return is_far or possessive.before.lower in WH_WORDS | {"if"} or noun.lower in _COMMON_VERBS


def _cannot_point(possessive: Word) -> bool:
    noun = possessive.head
    earlier = {word.lower for word in possessive.sentence if word.start < possessive.start}
    is_predicate = noun.dep == "attr" and noun.head.child("nsubj").pos == "PRON"
    return (
        not _IDIOMS.isdisjoint((noun.lower, possessive.after.lower))
        or _may_be_a_clause(possessive)
        or (noun.lower == "name" and noun.after.lemma == "be" and not noun.in_question)
        or possessive.before.lower in word_set("this that these those")
        or (is_predicate and earlier.isdisjoint(WH_WORDS))
        or noun.dep == "oprd"
        or "consider" in earlier
        or len(possessive.sentence) <= 3  # "This my name" would be read as a statement.
        # Speakers point at one thing in a sentence, not at each.
        or not earlier.isdisjoint(("my", "our", "your"))
    )


def _is_infinitive(verb: Word) -> bool:
    """As in "let them know"."""
    return verb.child("nsubj").first.before.lemma in ("help", "let", "make")


def _is_doubtful_verb(verb: Word) -> bool:
    """Whether it may be another form, as in "my list ordered", "carry ons" and "you put"."""
    subject = verb.child("nsubj")
    if _is_infinitive(verb) or inflect(verb.lemma, "VBD") == verb.lower == verb.lemma:
        return True
    if subject.lower in SUBJECT_PRONOUNS - {"it"}:
        return subject.before.pos == "AUX" or _is_name_or_number(subject.before)
    return verb.dep != "ROOT" or verb.in_question or subject.first.pos not in ("DET", "PRON")


def _is_doubtful_past(verb: Word) -> bool:
    # The dictionary may spell a regular form in another way: "programed".
    is_respelt = verb.lower.endswith("ed") and inflect(verb.lemma, "VBN") != verb.lower
    return is_respelt or _is_doubtful_verb(verb)


def _is_no_state(word: Word) -> bool:
    verb = word.head if word.dep == "aux" else word
    is_birth = verb.lemma == "have" and verb.child("dobj").lemma in word_set("baby child kid twin")
    return is_birth or _is_infinitive(verb)


def _may_describe_the_object(last: Word) -> bool:
    """In "I need everything on my list", the phrase cannot leave the object."""
    return last.head.before.lower not in ("it", "them")


def _has_no_question_mark(word: Word) -> bool:
    """Without one, only the order of its words makes it a question."""
    return word.sentence[-1].is_supplied


# For each feature, whether its change at this word is unsafe.
_UNSAFE: dict[str, Callable[[Word], bool]] = {
    "added_definite": _is_no_thing,
    "bare_plural": _is_not_counted,
    "definite_for_indefinite": _would_single_out,
    "double_determiner": _cannot_point,
    "doubled_wh": _asks_for_one,
    "fronting": _may_describe_the_object,
    "habitual_progressive": _is_doubtful_verb,
    "indefinite_one": _would_count,
    "perfect_for_past": _is_doubtful_past,
    "plural_wh": _asks_for_one,
    "preposition_drop": _needs_preposition,
    "stative_progressive": _is_no_state,
    "stative_question": _is_no_state,
    "to_infinitive": _is_no_verb,
    "uninverted_question": _has_no_question_mark,
    "uninverted_wh_question": _has_doubtful_subject,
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
