"""How a speaker marks a topic, or the part of a sentence that matters."""

from mmd3_assets.corpora.taboo.rewrite.grammar import (
    SUBJECT_PRONOUNS,
    Change,
    Rule,
    append,
    ends_statement,
    is_common_noun,
    prepend,
    replace,
    said,
    swap,
)
from mmd3_assets.corpora.taboo.rewrite.words import NOTHING, Word, word_set

DEICTICS = word_set("here there now today tomorrow yesterday")
_SETTINGS = word_set("after at before during in inside on under")
_INTERJECTIONS = word_set("hey oh oops ouch wow")
_LIKE = {"said": "was like", "says": "is like", "say": "are like"}
# Only nouns that settle the pronoun: "this singer" could be a he or a she.
_PRONOUNS = {
    **dict.fromkeys(word_set("boy brother dad father guy husband king man son uncle"), "he"),
    **dict.fromkeys(word_set("aunt daughter girl lady mom mother queen sister wife woman"), "she"),
    **dict.fromkeys(
        word_set("animal car city country food game movie name object part place thing word"), "it"
    ),
}


def _closing_setting(word: Word) -> Word:
    """The preposition of a phrase of place or time that ends a statement with this word."""
    preposition = word.head
    is_setting = word.dep == "pobj" and preposition.lower in _SETTINGS
    if not is_setting or not ends_statement(word) or not (is_common_noun(word) or word.is_name):
        return NOTHING
    verb = preposition.head
    return preposition if verb.pos in ("VERB", "AUX") and not verb.child("neg") else NOTHING


def focus_only(word: Word) -> Change | None:
    """he was born in Spain. -> he was born in Spain only."""
    if not ends_statement(word):
        return None
    if any(other.lower in ("only", "just", "also") for other in word.sentence):
        return None
    is_deictic = word.text in DEICTICS and word.dep in ("advmod", "npadvmod") and word.head
    # After a common noun, "only" would be heard as "nowhere else", which is a new clue.
    is_named = word.pos == "PROPN" and _closing_setting(word)
    return append(word, "only") if is_named or is_deictic else None


def focus_itself(word: Word) -> Change | None:
    """you keep it in the kitchen. -> you keep it in the kitchen itself."""
    is_definite = word.first.lower in word_set("the my your our his her their")
    if word.tag == "NN" and is_definite and _closing_setting(word):
        return append(word, "itself")
    return None


def left_dislocation(word: Word) -> Change | None:
    """my brother plays it -> my brother he plays it"""
    verb = word.head
    if word.dep not in ("nsubj", "nsubjpass") or word.last is not word or word.in_question:
        return None
    is_main = word.first.opens_clause and not verb.child("mark") and verb.dep != "relcl"
    is_followed = word.after.tag in ("VBZ", "VBP", "VBD", "MD") and not word.after.follows_pause
    is_topic = word.first.lower not in word_set("a an any each every few no what which")
    pronoun = "they" if word.tag == "NNS" else _PRONOUNS.get(word.lower)
    is_finished = verb.last is not verb and word.after.after.lower != "and"
    if pronoun and is_main and is_followed and is_topic and is_finished:
        return append(word, pronoun, word.after)
    return None


def fronting(word: Word) -> Change | None:
    """you wear it in winter. -> in winter you wear it."""
    preposition = _closing_setting(word)
    verb = preposition.head
    subject = verb.child("nsubj")
    if subject.lower not in SUBJECT_PRONOUNS or not subject.opens_clause or verb.dep != "ROOT":
        return None
    # "Put it on the shelf" needs its place, and a long clause would lose hold of it.
    rest = subject.through(preposition.before)
    is_whole = preposition.before is verb.child("dobj") and verb.lemma not in ("put", "have")
    if not is_whole or len(rest) > 6:
        return None
    return replace(subject, word, f"{said(preposition, word)} {said(subject, preposition.before)}")


def focus_like(word: Word) -> Change | None:
    """it is really big -> it is like really big"""
    # Before a noun or a number, "like" would be heard as "similar to" or "roughly".
    is_degree = word.text in ("really", "very", "super") and word.after.dep == "acomp"
    if is_degree and word.before.lemma == "be" and not word.follows_pause:
        return prepend("like", word)
    return None


def quotative_like(word: Word) -> Change | None:
    """she said oh no -> she was like oh no"""
    subject = word.before
    if word.text not in _LIKE or word.after.lower not in _INTERJECTIONS or word.child("aux"):
        return None
    fits = ("he", "she") if word.text != "say" else ("we", "you", "they")
    return swap(word, _LIKE[word.text]) if subject.lower in fits else None


FOCUS_RULES = (
    Rule("224", fronting),
    Rule("234", focus_like),
    Rule("235", quotative_like),
    Rule("", focus_only),
    Rule("", focus_itself),
    Rule("", left_dislocation),
)
