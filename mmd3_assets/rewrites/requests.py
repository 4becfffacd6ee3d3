"""Dialect rules for what is common in written requests: wants, questions and possessions."""

from mmd3_assets.rewrites.grammar import (
    NOTHING,
    SUBJECT_PRONOUNS,
    WH_WORDS,
    Change,
    Rule,
    Word,
    drop,
    inflect,
    is_simple_verb,
    replace,
    said,
    swap,
    word_set,
)
from mmd3_assets.rewrites.verbs import present_be, progressive

_ASKED_STATES = word_set("contain cost enjoy have know like need owe require want")
_ASKED_HABITS = word_set("accept allow charge earn live spend work")
_DEFINITE = word_set("my our the your")
_ASKING_VERBS = word_set("ask check explain know see show tell understand wonder")
_PLAIN_AUXILIARIES = word_set("am are can could has have is should was were will would")
_DAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")


def progressive_wish(word: Word) -> Change | None:
    """I want to pay -> I am wanting to pay"""
    if word.lemma not in ("need", "want") or not is_simple_verb(word, "VBP", "VBZ"):
        return None
    has_infinitive = word.after.lower == "to" or word.after.after.tag == "TO"
    return progressive(word) if has_infinitive and word.before.lower in SUBJECT_PRONOUNS else None


def _asked_verb(auxiliary: Word) -> Word:
    """The verb of a question with "do", if only its subject stands between them."""
    verb = auxiliary.head
    subject = verb.child("nsubj")
    if auxiliary.lower not in ("do", "does") or not auxiliary.in_question or verb.tag != "VB":
        return NOTHING
    # "How do I know" and "when do I pay" ask what to do.
    asks_advice = auxiliary.before.lower in ("how", "when")
    is_plain = subject.first is auxiliary.after and subject.last is verb.before
    is_shared = verb.child("conj") and not verb.child("conj").child("nsubj")
    return verb if is_plain and not asks_advice and not is_shared else NOTHING


def _as_progressive(auxiliary: Word, verb: Word) -> Change | None:
    subject = verb.child("nsubj")
    be = "is" if auxiliary.lower == "does" else present_be(subject)
    words = f"{be} {said(subject.first, subject.last)} {inflect(verb.text, 'VBG')}"
    return replace(auxiliary, verb, words)


def stative_question(word: Word) -> Change | None:
    """do you have a room? -> are you having a room?"""
    verb = _asked_verb(word)
    if verb.text not in _ASKED_STATES or verb.after.tag == "VBG":
        return None
    is_idiom = verb.text == "have" and (
        verb.after.lower == "to" or verb.child("dobj").lower in ("date", "time")
    )
    return None if is_idiom else _as_progressive(word, verb)


def habitual_question(word: Word) -> Change | None:
    """where do you work? -> where are you working?"""
    verb = _asked_verb(word)
    # "What do I use" asks for advice.
    is_habit = verb.text in _ASKED_HABITS or (verb.text == "use" and word.lower == "does")
    return _as_progressive(word, verb) if is_habit else None


def question_auxiliary_drop(word: Word) -> Change | None:
    """where are you going? -> where you going?"""
    subject = word.after
    verb = subject.after
    if word.text not in ("am", "are") or word.before.tag not in ("WP", "WRB"):
        return None
    is_progressive = verb.tag == "VBG" and word.head is verb
    return drop(word, verb) if is_progressive and subject.lower in SUBJECT_PRONOUNS else None


def _indirect_wh_word(subject: Word) -> Word:
    """The "how" of "tell me how many days I have", given the subject of that clause."""
    word = subject.first.before
    for _ in range(4):
        if word.lower in WH_WORDS or word.pos not in ("NOUN", "ADJ", "ADV"):
            break
        word = word.before
    asking = word.before.before if word.before.lower in ("me", "us") else word.before
    is_phrase = word.after is subject.first or word.lower in ("how", "what", "which")
    is_asked = word.lower in WH_WORDS and asking.lower in _ASKING_VERBS
    return word if is_asked and is_phrase else NOTHING


def inverted_indirect_request(word: Word) -> Change | None:
    """tell me how I can pay -> tell me how can I pay"""
    verb = word.after
    if word.dep not in ("nsubj", "nsubjpass") or word.last is not word or verb.is_clitic:
        return None
    is_whole = word.lower in SUBJECT_PRONOUNS or word.first.lower in _DEFINITE
    wh_word = _indirect_wh_word(word) if is_whole else NOTHING
    if not wh_word or word.head not in (verb, verb.head) or verb.after.is_clitic:
        return None
    # "Let me know when it is ready" asks for no time.
    if wh_word.lower == "when" and verb.text not in ("should", "was", "were", "will"):
        return None
    subject = said(word.first, word)
    if verb.pos == "AUX" and verb.text in _PLAIN_AUXILIARIES and verb.after.lower != "to":
        return replace(word.first, verb, f"{verb.text} {subject}")
    if verb.pos == "VERB" and verb.tag == "VBP" and word.lower in SUBJECT_PRONOUNS:
        return replace(word, verb, f"do {subject} {verb.text}")
    return None


def bare_genitive(word: Word) -> Change | None:
    """my sister's school -> my sister school"""
    owner = word.before
    if word.lower != "'s" or word.tag != "POS" or owner.tag != "NN" or owner.is_name:
        return None
    is_owned = owner.dep == "poss" and owner.first.lower in _DEFINITE
    # In "my name's Frank" it is the verb.
    has_verb = any(other.pos in ("AUX", "VERB") for other in word.sentence)
    is_genitive = is_owned and has_verb and word.after.pos == "NOUN"
    return replace(owner, word, owner.text) if is_genitive else None


def bare_third_person(word: Word) -> Change | None:
    """the card expires in May -> the card expire in May"""
    if word.lemma in ("be", "do", "have") or not is_simple_verb(word, "VBZ"):
        return None
    subject = word.child("nsubj")
    is_sure = subject.lower in ("he", "she", "it") or subject.first.lower in ("my", "our", "your")
    return (
        swap(word, word.lemma, subject)
        if is_sure and inflect(word.lemma, "VBZ") == word.text
        else None
    )


def bare_day(word: Word) -> Change | None:
    """we leave on Friday -> we leave Friday"""
    is_when = word.text == "on" and word.after.lower in _DAYS and not word.after.after.is_clitic
    return drop(word, word.after) if is_when and word.head.pos == "VERB" else None


REQUEST_RULES = (
    Rule("77", bare_genitive),
    Rule("88", stative_question),
    Rule("89", habitual_question),
    Rule("88", progressive_wish),
    Rule("170", bare_third_person),
    Rule("174", question_auxiliary_drop),
    Rule("216", bare_day),
    Rule("227", inverted_indirect_request),
)
