"""Pronouns: their forms, and where they are left out or added."""

from mmd3_assets.corpora.taboo.rewrite.grammar import (
    Change,
    Rule,
    append,
    drop,
    is_simple_verb,
    replace,
    said,
    subject_before,
    swap,
)
from mmd3_assets.corpora.taboo.rewrite.words import Word, word_set

# Verbs that still imply their object when it is left out.
_NEED_OBJECT = word_set("bring buy carry enjoy find keep like need put use want wear")
_IMPERSONAL = word_set("depend rain seem snow")
_TAKE_ONE_OBJECT = _NEED_OBJECT | word_set(
    "build catch cook drink drive eat grow hold learn open play read ride see sell study throw "
    "wash watch"
)


def coordinate_me(word: Word) -> Change | None:
    """my sister and I went -> my sister and me went"""
    if word.text == "I" and word.dep == "conj" and word.head.dep == "nsubj":
        return swap(word, "me")
    return None


def plural_you(word: Word) -> Change | None:
    """you guys know it -> you people know it"""
    # A lone "you" is one guesser, or anyone at all.
    if word.lower == "you" and word.after.lower == "guys":
        return replace(word, word.after, "you people")
    return None


def _asks_for_several(word: Word) -> bool:
    if word.lower not in ("what", "who") or word.lower in (word.before.lower, word.after.lower):
        return False
    if word.dep == "det":
        return word.head.tag == "NNS"
    is_plural = word.after.lower in ("are", "were") and word.after.child("nsubj").tag == "NNS"
    return is_plural and word.opens_clause


def plural_wh(word: Word) -> Change | None:
    """what games do you play? -> what all games do you play?"""
    return append(word, "all") if _asks_for_several(word) else None


def doubled_wh(word: Word) -> Change | None:
    """what games do you play? -> what what games do you play?"""
    return append(word, word.lower) if _asks_for_several(word) else None


def object_drop(word: Word) -> Change | None:
    """you buy it at a shop -> you buy at a shop"""
    verb = word.head
    if word.lower not in ("it", "them") or word.dep != "dobj" or word.before is not verb:
        return None
    ends_phrase = word.after.is_stop or word.after.lower in ("at", "in", "for", "when", "from")
    if verb.lemma in _NEED_OBJECT and ends_phrase and not verb.child("prt"):
        return drop(word, verb)
    return None


def subject_drop(word: Word) -> Change | None:
    """She is a singer. She lives in Paris. -> She is a singer. Lives in Paris."""
    verb = word.after
    if word.lower not in ("he", "she", "it", "they") or not word.opens_clause:
        return None
    if word.before.lower == "and" or word.in_question or verb.child("mark"):
        return None
    # "Live in the sea" would be an order, so the verb must show its tense.
    if not is_simple_verb(verb, "VBZ", "VBD") or subject_before(verb) is not word:
        return None
    # The pronoun is part of the clue, so it goes only when it repeats the last subject.
    earlier = word.before
    while earlier and earlier.dep not in ("nsubj", "nsubjpass"):
        earlier = earlier.before
    return drop(word, verb) if earlier.lower == word.lower else None


def dummy_subject_drop(word: Word) -> Change | None:
    """it seems that he left -> seems that he left"""
    verb = word.after
    if word.lower == "it" and word.opens_clause and verb.lemma in _IMPERSONAL:
        return drop(word, verb) if verb.tag in ("VBZ", "VBD") else None
    return None


def it_is_drop(word: Word) -> Change | None:
    """it's a fruit -> is a fruit"""
    verb = word.after
    if word.lower != "it" or verb.lower not in ("is", "'s") or word.head is not verb:
        return None
    complement = verb.child("attr", "acomp")
    is_whole = complement.pos in ("NOUN", "ADJ") and complement.first is verb.after
    if word.opens_clause and is_whole and not word.in_question and not verb.after.follows_pause:
        return replace(word, verb, "is", verb.after)
    return None


def resumptive_pronoun(word: Word) -> Change | None:
    """a thing that you wear in winter -> a thing that you wear it in winter"""
    noun = word.head
    relative = word.child("dobj")
    if word.dep != "relcl" or word.lemma not in _TAKE_ONE_OBJECT or word.tag == "VBN":
        return None
    has_gap = relative.lower in ("that", "which") and relative.start < word.start
    ends_phrase = word.after.is_stop or word.after.lower in ("at", "for", "in", "on", "to", "when")
    stranded = any(c.dep in ("prep", "prt") and not c.children for c in word.children)
    is_thing = noun.lower not in word_set("someone somebody person guy man woman place time way")
    if has_gap and ends_phrase and is_thing and not stranded and not noun.is_name:
        return swap(word, f"{said(word, word)} {'them' if noun.tag == 'NNS' else 'it'}")
    return None


PRONOUN_RULES = (
    Rule("7", coordinate_me),
    Rule("34", plural_you),
    Rule("39", plural_wh),
    Rule("40", doubled_wh),
    Rule("42", object_drop),
    Rule("43", subject_drop),
    Rule("44", dummy_subject_drop),
    Rule("46", it_is_drop),
    Rule("194", resumptive_pronoun),
)
