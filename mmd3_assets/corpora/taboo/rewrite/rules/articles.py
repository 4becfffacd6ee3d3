"""Articles and other determiners."""

from mmd3_assets.corpora.taboo.rewrite.grammar import (
    FIXED_NOUNS,
    Change,
    Rule,
    drop,
    is_common_noun,
    prepend,
    swap,
)
from mmd3_assets.corpora.taboo.rewrite.words import ARTICLES, Word, word_set

# "A little water" is not "little water", nor "the most fun" "most fun".
_QUANTIFIERS = word_set("few little lot most least more less only other couple half whole")
_PLACE_PREPOSITIONS = word_set("at during from in inside on with")
_INSTITUTIONS = word_set("breakfast college dinner lunch nature school society summer winter")
# Without its article, each of these names a substance or an activity.
_OTHER_WHEN_BARE = word_set(
    "chicken company country fish glass iron lamb land light paper play rock room space turkey work"
)


def _is_article(word: Word, *forms: str) -> bool:
    """Whether it is one of these articles, in a clause. A bare "a tow truck?" stays as it was."""
    noun = word.head
    return (
        word.lower in forms
        and word.dep == "det"
        and (word.text.islower() or (word.opens_clause and word.text != "A"))
        and noun.first is word
        and noun.dep in ("attr", "dobj", "nsubj", "nsubjpass", "pobj")
        and is_common_noun(noun)
        and word.after.lower not in _QUANTIFIERS | ARTICLES
        and word.before.lower not in ARTICLES | {"such", "what", "quite", "half"}
        and any(other.pos in ("VERB", "AUX") for other in word.sentence)
    )


def definite_for_indefinite(word: Word) -> Change | None:
    """this is a fruit -> this is the fruit"""
    noun = word.head
    is_asserted = noun.dep == "attr" and not (noun.head.child("expl", "neg") or word.in_question)
    return swap(word, "the", noun) if is_asserted and _is_article(word, "a", "an") else None


def zero_definite(word: Word) -> Change | None:
    """it grows in the garden -> it grows in garden"""
    if _is_article(word, "the") and word.head.lower not in _OTHER_WHEN_BARE:
        return drop(word, word.head)
    return None


def zero_indefinite(word: Word) -> Change | None:
    """you need a ticket -> you need ticket"""
    if _is_article(word, "a", "an") and word.head.lower not in _OTHER_WHEN_BARE:
        return drop(word, word.head)
    return None


def added_definite(word: Word) -> Change | None:
    """you see it in films -> you see it in the films"""
    is_bare = word.first is word and word.before is word.head and not word.child("conj")
    if not is_bare or not is_common_noun(word) or word.follows_pause:
        return None
    is_place = word.dep == "pobj" and word.head.lower in _PLACE_PREPOSITIONS
    is_object = word.dep == "dobj" and word.head.lemma not in ("have", "call", "get")
    is_institution = word.dep == "pobj" and word.lower in _INSTITUTIONS
    fits = (is_place or is_object) if word.tag == "NNS" else is_institution
    return prepend("the", word) if fits and word.head.head.lower not in FIXED_NOUNS else None


def indefinite_one(word: Word) -> Change | None:
    """she bought a car -> she bought one car"""
    noun = word.head
    introduces = noun.dep == "dobj" or (noun.dep == "attr" and noun.head.child("expl"))
    counted = any(other.pos == "NUM" for other in word.through(noun))
    if _is_article(word, "a", "an") and introduces and not counted and not noun.head.child("neg"):
        return swap(word, "one", noun)
    return None


def double_determiner(word: Word) -> Change | None:
    """my phone is old -> this my phone is old"""
    noun = word.head
    if word.lower not in ("my", "our") or noun.first is not word or noun.tag != "NN":
        return None
    # Players say "this" for the word to be guessed, and a second one would confuse the clue.
    if any(other.lower in ("this", "these") for other in word.sentence):
        return None
    is_argument = noun.dep in ("nsubj", "dobj") and noun.lower not in ("god", "gosh", "goodness")
    return prepend("this", word, noun) if is_argument and is_common_noun(noun) else None


def singular_demonstrative(word: Word) -> Change | None:
    """you wear these things -> you wear this things"""
    noun = word.head
    if word.lower in ("these", "those") and word.dep == "det" and noun.tag == "NNS":
        return swap(word, "this" if word.lower == "these" else "that", noun)
    return None


ARTICLE_RULES = (
    Rule("59", double_determiner),
    Rule("60", definite_for_indefinite),
    Rule("62", zero_definite),
    Rule("63", zero_indefinite),
    Rule("64", added_definite),
    Rule("66", indefinite_one),
    Rule("71", singular_demonstrative),
)
