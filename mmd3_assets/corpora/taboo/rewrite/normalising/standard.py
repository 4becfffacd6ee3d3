"""Rules that put dialect grammar into its standard form. Each names the feature that it undoes."""

from mmd3_assets.corpora.taboo.rewrite.grammar import (
    STATIVE_VERBS,
    SUBJECT_PRONOUNS,
    Change,
    Rule,
    drop,
    inflect,
    is_common_noun,
    prepend,
    replace,
    said,
    swap,
)
from mmd3_assets.corpora.taboo.rewrite.rules.focus import DEICTICS
from mmd3_assets.corpora.taboo.rewrite.rules.forms import MASS_NOUNS
from mmd3_assets.corpora.taboo.rewrite.words import WH_WORDS, Word, word_set

# A parse cannot tell a count noun from a mass noun, so only these are given "a".
_COUNT_NOUNS = word_set(
    "actor actress animal app artist bird book brand browser building car character city company "
    "country device disease doctor festival game instrument job machine movie object person place "
    "planet player profession singer song sport subject thing tool vehicle website word"
)
_UNIQUE_NOUNS = word_set("beach internet kitchen moon ocean sky sun world")
_SELECTORS = word_set("first second third fourth same")
_SOUNDS_LIKE_CONSONANT = ("eu", "one", "u")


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
