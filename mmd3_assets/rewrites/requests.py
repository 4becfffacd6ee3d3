"""Dialect rules for what is common in written requests: wants, questions and possessions."""

from mmd3_assets.rewrites.grammar import (
    SUBJECT_PRONOUNS,
    Change,
    Rule,
    Word,
    drop,
    full_form,
    inflect,
    is_simple_verb,
    replace,
    said,
    swap,
    word_set,
)
from mmd3_assets.rewrites.verbs import present_be, progressive

_ASKED_STATES = word_set("have know like need want")
_ASKING_VERBS = word_set("ask check explain know see show tell understand wonder")
_PLAIN_AUXILIARIES = word_set("am are can could has have is should was were will would")
_DAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")


def progressive_wish(word: Word) -> Change | None:
    """I want to pay -> I am wanting to pay"""
    if word.lemma not in ("need", "want") or not is_simple_verb(word, "VBP", "VBZ"):
        return None
    has_infinitive = word.after.lower == "to" or word.after.after.tag == "TO"
    return progressive(word) if has_infinitive and word.before.lower in SUBJECT_PRONOUNS else None


def progressive_question(word: Word) -> Change | None:
    """do you have a room? -> are you having a room?"""
    subject = word.after
    verb = subject.after
    if word.lower != "do" or subject.lower not in word_set("i we you they"):
        return None
    if verb.text not in _ASKED_STATES or word.head is not verb or not word.in_question:
        return None
    # "Have to" is no state, and "how do I know" asks for a way to find out.
    if (verb.text == "have" and verb.after.lower == "to") or word.before.lower in ("how", "when"):
        return None
    words = f"{present_be(subject)} {subject.text} {inflect(verb.text, 'VBG')}"
    return replace(word, verb, words)


def question_auxiliary_drop(word: Word) -> Change | None:
    """where are you going? -> where you going?"""
    subject = word.after
    verb = subject.after
    if word.text not in ("am", "are") or word.before.tag not in ("WP", "WRB"):
        return None
    is_progressive = verb.tag == "VBG" and word.head is verb
    return drop(word, verb) if is_progressive and subject.lower in SUBJECT_PRONOUNS else None


def inverted_indirect_auxiliary(word: Word) -> Change | None:
    """tell me how I can pay -> tell me how can I pay"""
    verb = word.head
    subject = verb.child("nsubj", "nsubjpass")
    if word.dep not in ("aux", "auxpass") or word.text not in _PLAIN_AUXILIARIES:
        return None
    if subject.last is not word.before or word.after.is_clitic or word.after.tag == "TO":
        return None
    wh_word = subject.first.before
    asking = wh_word.before.before if wh_word.before.lower in ("me", "us") else wh_word.before
    if wh_word.lower not in word_set("how what when where why") or asking.lower not in _ASKING_VERBS:
        return None
    # "Let me know when it has come" asks for no time, and "what song" is one phrase.
    is_condition = wh_word.lower == "when" and word.text not in ("should", "was", "will")
    is_whole = subject.lower in SUBJECT_PRONOUNS or subject.first.lower in word_set("my our the your")
    if is_condition or not is_whole:
        return None
    return replace(subject.first, word, f"{full_form(word)} {said(subject.first, subject.last)}")


def bare_genitive(word: Word) -> Change | None:
    """my sister's school -> my sister school"""
    owner = word.before
    if word.lower != "'s" or word.tag != "POS" or owner.tag != "NN" or owner.is_name:
        return None
    is_owned = owner.dep == "poss" and owner.first.lower in word_set("my our the your")
    return replace(owner, word, owner.text) if is_owned and word.after.pos == "NOUN" else None


def bare_third_person(word: Word) -> Change | None:
    """the card expires in May -> the card expire in May"""
    if word.lemma in ("be", "do", "have") or not is_simple_verb(word, "VBZ"):
        return None
    subject = word.child("nsubj")
    is_sure = subject.lower in ("he", "she", "it") or subject.first.lower in ("my", "our", "your")
    return swap(word, word.lemma, subject) if is_sure and inflect(word.lemma, "VBZ") == word.text else None


def bare_day(word: Word) -> Change | None:
    """we leave on Friday -> we leave Friday"""
    is_when = word.text == "on" and word.after.lower in _DAYS and not word.after.after.is_clitic
    return drop(word, word.after) if is_when and word.head.pos == "VERB" else None


REQUEST_RULES = (
    Rule("77", bare_genitive),
    Rule("88", progressive_question),
    Rule("88", progressive_wish),
    Rule("170", bare_third_person),
    Rule("174", question_auxiliary_drop),
    Rule("216", bare_day),
    Rule("227", inverted_indirect_auxiliary),
)
