"""Dialect rules for whole sentences: topic and focus, word order in questions, and tags."""

from mmd3_assets.rewrites.grammar import (
    NOTHING,
    SUBJECT_PRONOUNS,
    WH_WORDS,
    Change,
    Rule,
    Word,
    append,
    ends_statement,
    full_form,
    inflect,
    is_common_noun,
    prepend,
    replace,
    said,
    swap,
    word_set,
)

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

_AUXILIARIES = word_set(
    "am are can could did do does had has have is should was were will would 's 're"
)
_DO_TAGS = {"do": "VB", "does": "VBZ", "did": "VBD"}
_REMARKS = word_set("close correct good ok okay right sorry")
_ASKING_VERBS = word_set("ask forget guess know remember tell wonder")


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


def _inverted_subject(auxiliary: Word) -> Word:
    if auxiliary.lower not in _AUXILIARIES:
        return NOTHING
    if auxiliary.after.lower in SUBJECT_PRONOUNS:
        return auxiliary.after
    clause = auxiliary.head if auxiliary.dep in ("aux", "auxpass") else auxiliary
    subject = clause.child("nsubj", "nsubjpass")
    is_short = subject.last is subject and len(subject.first.through(subject)) <= 3
    return subject if subject.first is auxiliary.after and is_short else NOTHING


def _statement_order(auxiliary: Word) -> tuple[Word, str]:
    """The last word that moves, and the words from the auxiliary on as in a statement."""
    subject = _inverted_subject(auxiliary)
    if not subject or subject.after.is_clitic:
        return NOTHING, ""
    words = said(auxiliary.after, subject)
    if auxiliary.lower not in _DO_TAGS:
        is_has = auxiliary.lower == "'s" and subject.after.tag in ("VBN", "VBD", "VB")
        return (NOTHING, "") if is_has else (subject, f"{words} {full_form(auxiliary)}")
    verb = subject.after
    form = inflect(verb.lower, _DO_TAGS[auxiliary.lower]) if verb is auxiliary.head else ""
    return (verb, f"{words} {form}") if form and verb.tag in ("VB", "VBP") else (NOTHING, "")


def uninverted_wh_question(word: Word) -> Change | None:
    """where does it live? -> where it lives?"""
    if word.lower not in WH_WORDS or not word.opens_clause or not word.in_question:
        return None
    last, words = _statement_order(word.after)
    # Before "for" or "of" the subject goes on, whatever the parse says.
    if not last or (last.pos == "NOUN" and last.after.lower in ("for", "of")):
        return None
    return replace(word, last, f"{word.lower} {words}")


def uninverted_question(word: Word) -> Change | None:
    """is it a fruit? -> it is a fruit?"""
    if not word.opens_clause or not word.in_question or word.is_clitic:
        return None
    last, words = _statement_order(word)
    is_plain = word.after.lower in SUBJECT_PRONOUNS and not last.after.is_stop
    return replace(word, last, words) if last and is_plain else None


def inverted_indirect_question(word: Word) -> Change | None:
    """I know where the key is -> I know where is the key"""
    subject = word.child("nsubj")
    wh_word = subject.first.before
    if word.text not in ("is", "are", "was", "were") or subject.last is not word.before:
        return None
    if wh_word.lower not in WH_WORDS or wh_word.before.lemma not in _ASKING_VERBS | {"i", "me"}:
        return None
    if word.dep != "ccomp" or word.last.start > word.after.start or not word.after.is_stop:
        return None
    return replace(subject.first, word, f"{word.text} {said(subject.first, subject.last)}")


def _tag_for(subject: Word, verb: Word) -> str:
    """The tag to add. It is "right" after "it is", where "isn't it" would be the standard one."""
    agrees = verb.lemma == "be" and subject.lower not in ("he", "she", "we", "you", "they")
    return "right" if agrees else "isn't it"


def _statement_verb(sentence: list[Word]) -> Word:
    """The main verb of a finished statement about something other than the speaker."""
    last = sentence[-2] if len(sentence) > 4 else NOTHING
    verbs = [word for word in sentence if word.dep == "ROOT" and word.pos in ("VERB", "AUX")]
    can_close = last.pos in ("NOUN", "PROPN", "ADJ") or last.dep in ("dobj", "pobj")
    if len(verbs) != 1 or not ends_statement(last) or not can_close:
        return NOTHING
    subject = verbs[0].child("nsubj", "nsubjpass")
    is_about_other = subject and subject.lower not in WH_WORDS | {"i"}
    is_whole = last.dep != "amod" and subject.start < verbs[0].start
    if last.lower in _REMARKS or any(word.lower == "oh" for word in sentence[-5:]):
        return NOTHING
    return verbs[0] if is_about_other and is_whole else NOTHING


def invariant_tag(word: Word) -> Change | None:
    """They live in caves. So... -> They live in caves, isn't it? So..."""
    if word.text == "?":
        return _levelled_tag(word)
    if word.text != "." or word is not word.sentence[-1]:
        return None
    verb = _statement_verb(word.sentence)
    if not verb or not _is_first_statement(word.sentence):
        return None
    return Change(word.start, word.end, f", {_tag_for(verb.child('nsubj', 'nsubjpass'), verb)}?")


def _levelled_tag(mark: Word) -> Change | None:
    pronoun = mark.before
    negation = pronoun.before
    auxiliary = negation.before
    is_tag = pronoun.lower in SUBJECT_PRONOUNS and negation.lower == "n't"
    if not is_tag or auxiliary.opens_clause or auxiliary.before.lower in WH_WORDS:
        return None
    is_invariant = auxiliary.lower == "is" and pronoun.lower == "it"
    return None if is_invariant else replace(auxiliary, pronoun, "isn't it")


def _is_first_statement(sentence: list[Word]) -> bool:
    """Whether no statement comes before it. Speakers tag what they set up, not every sentence."""
    earlier = sentence[0].before.sentence
    while earlier and not _statement_verb(earlier):
        earlier = earlier[0].before.sentence
    return not earlier


SENTENCE_RULES = (
    Rule("165", invariant_tag),
    Rule("224", fronting),
    Rule("227", inverted_indirect_question),
    Rule("228", uninverted_wh_question),
    Rule("229", uninverted_question),
    Rule("234", focus_like),
    Rule("235", quotative_like),
    Rule("", focus_only),
    Rule("", focus_itself),
    Rule("", left_dislocation),
)
