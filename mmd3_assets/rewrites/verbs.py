"""Tense, aspect, agreement and what follows a verb."""

from mmd3_assets.rewrites.grammar import (
    STATIVE_VERBS,
    SUBJECT_PRONOUNS,
    Change,
    Rule,
    Word,
    drop,
    inflect,
    is_simple_verb,
    is_singular,
    prepend,
    replace,
    said,
    subject_before,
    swap,
    word_set,
)

# Set phrases ("I mean", "here we go"), and verbs whose progressive says something else.
_NO_PROGRESSIVE = word_set(
    "be bet call die do get go guess hear hope let look mean rhyme say see seem sound suppose think"
)
_OPTIONAL_PREPOSITIONS = {"go": "to", "come": "to", "listen": "to", "reply": "to", "wait": "for"}
_CHOPPED = {
    "go": "to", "listen": "to", "live": "in", "sit": "on", "sleep": "in", "stay": "in",
    "swim": "in", "work": "at",
}  # fmt: skip


def present_be(subject: Word) -> str:
    if subject.lower == "i":
        return "am"
    return "is" if is_singular(subject) else "are"


def progressive(verb: Word) -> Change | None:
    subject = subject_before(verb)
    participle = inflect(verb.lemma, "VBG")
    singular = verb.tag == "VBZ"
    if not participle or singular != is_singular(subject) or subject.first.before.pos == "AUX":
        return None
    if verb.after.pos in ("VERB", "AUX") or (subject.tag == "WDT" and verb.after.tag == "NN"):
        return None  # In "a thing that knights use", the tagger takes "knights" for the verb.
    be = present_be(subject)
    if verb.before.pos == "ADV":
        return replace(verb.before, verb, f"{be} {verb.before.text} {participle}", subject)
    return swap(verb, f"{be} {participle}", subject)


def stative_progressive(word: Word) -> Change | None:
    """it has a tail -> it is having a tail"""
    if word.lemma not in STATIVE_VERBS or not is_simple_verb(word, "VBP", "VBZ"):
        return None
    # Without an object these are "have to", "you know" and the filler "like".
    thing = word.child("dobj", "prep")
    has_object = thing.start > word.start and thing.pos in ("NOUN", "PRON", "PROPN", "ADP")
    is_filler = word.lower == "like" and word.before.lower not in ("i", "we")
    return progressive(word) if has_object and word.after.tag != "TO" and not is_filler else None


def habitual_progressive(word: Word) -> Change | None:
    """farmers grow it in summer -> farmers are growing it in summer"""
    if word.lemma in STATIVE_VERBS | _NO_PROGRESSIVE or not is_simple_verb(word, "VBP", "VBZ"):
        return None
    # "When you fall" names an event, and "when you are falling" its middle.
    is_event = word.dep == "advcl" or any(c.tag == "WRB" or c.dep == "mark" for c in word.children)
    is_complete = any(c.start > word.start and c.pos != "PUNCT" for c in word.children)
    return progressive(word) if is_complete and not (is_event or word.child("xcomp")) else None


def perfect_for_past(word: Word) -> Change | None:
    """he wrote it in 1990 -> he has written it in 1990"""
    if not is_simple_verb(word, "VBD") or word.lemma in ("get", "have", "do", "say", "think"):
        return None
    subject = subject_before(word)
    participle = inflect(word.lemma, "VBN")
    if word.dep == "advcl" or word.child("mark") or word.after.tag == "TO" or subject.child("conj"):
        return None
    # "Put" and "read" may be present, whatever the tagger says.
    if not participle or word.lower == word.lemma or subject.last is not word.before:
        return None
    return swap(word, f"{'has' if is_singular(subject) else 'have'} {participle}", subject)


def would_for_will(word: Word) -> Change | None:
    """they will come next year -> they would come next year"""
    if word.tag != "MD" or word.head.tag != "VB":
        return None
    if word.lower == "'ll":
        return replace(word.before, word, f"{said(word.before, word.before)} would")
    return swap(word, "would") if word.text == "will" else None


def gotten_for_got(word: Word) -> Change | None:
    """she has got a car -> she has gotten a car"""
    if word.text == "got" and word.before.lower in ("has", "have", "'ve") and word.child("dobj"):
        return swap(word, "gotten")
    return None


def was_for_were(word: Word) -> Change | None:
    """if you were a king -> if you was a king"""
    if word.text == "were" and word.before.before.lower == "if":
        return swap(word, "was") if word.before.lower in SUBJECT_PRONOUNS else None
    return None


def singular_existential(word: Word) -> Change | None:
    """there are two wheels -> there is two wheels"""
    if word.text in ("are", "were") and word.before.tag == "EX":
        return swap(word, "is" if word.text == "are" else "was")
    return None


def auxiliary_drop(word: Word) -> Change | None:
    """you're riding a horse -> you riding a horse"""
    subject = word.before
    verb = word.after
    if word.lower not in word_set("am are is 'm 're 's") or word.dep != "aux":
        return None
    if verb.tag != "VBG" or word.head is not verb or subject.lower not in SUBJECT_PRONOUNS - {"it"}:
        return None
    return None if verb.after.is_clitic else replace(subject, word, said(subject, subject), verb)


def chopped_preposition(word: Word) -> Change | None:
    """the house that you live in -> the house that you live"""
    verb = word.before
    if verb.dep == "relcl" and _CHOPPED.get(verb.lemma) == word.text and word.after.is_stop:
        return drop(word, verb)
    return None


def bare_infinitive(word: Word) -> Change | None:
    """it allows you to see -> it allows you see"""
    verb = word.head
    if word.tag != "TO" or word.before.pos != "PRON" or word.after is not verb:
        return None
    return drop(word, verb) if verb.head.lemma in ("allow", "enable", "force", "want") else None


def to_infinitive(word: Word) -> Change | None:
    """it makes you laugh -> it makes you to laugh"""
    if word.dep != "ccomp" or word.pos != "VERB" or word.head.lemma not in ("make", "let"):
        return None
    subject = subject_before(word)
    is_bare = word.lower == word.lemma and not word.child("aux", "mark") and not word.follows_pause
    is_set_phrase = word.head.lemma == "let" and subject.lower in ("'s", "me", "us")
    if is_bare and subject is word.before and subject.first.before is word.head:
        return None if is_set_phrase else prepend("to", word, word.head)
    return None


def preposition_drop(word: Word) -> Change | None:
    """you listen to music -> you listen music"""
    verb = word.before
    noun = word.child("pobj")
    if _OPTIONAL_PREPOSITIONS.get(verb.lemma) != word.text or noun.pos not in ("NOUN", "PROPN"):
        return None
    could_be_verb = noun is word.after and noun.lower in ("work", "sleep", "play", "bed")
    return None if could_be_verb else drop(word, verb, word.after)


VERB_RULES = (
    Rule("88", stative_progressive),
    Rule("89", habitual_progressive),
    Rule("100", perfect_for_past),
    Rule("119", would_for_will),
    Rule("145", gotten_for_got),
    Rule("147", was_for_were),
    Rule("172", singular_existential),
    Rule("174", auxiliary_drop),
    Rule("198", chopped_preposition),
    Rule("208", bare_infinitive),
    Rule("209", to_infinitive),
    Rule("216", preposition_drop),
)
