"""Dialect rules for determiners, pronouns, and the forms of nouns, adjectives and adverbs."""

from mmd3_assets.rewrites.grammar import (
    ARTICLES,
    FIXED_NOUNS,
    Change,
    Rule,
    Word,
    append,
    drop,
    inflect,
    is_common_noun,
    is_simple_verb,
    prepend,
    replace,
    said,
    subject_before,
    swap,
    word_set,
)

# "A little water" is not "little water", nor "the most fun" "most fun".
_QUANTIFIERS = word_set("few little lot most least more less only other couple half whole")
_PLACE_PREPOSITIONS = word_set("at during from in inside on with")
_INSTITUTIONS = word_set("breakfast college dinner lunch nature school society summer winter")
# Without its article, each of these names a substance or an activity.
_OTHER_WHEN_BARE = word_set(
    "chicken company country fish glass iron lamb land light paper play rock room space turkey work"
)

# Verbs that still imply their object when it is left out.
_NEED_OBJECT = word_set("bring buy carry enjoy find keep like need put use want wear")
_IMPERSONAL = word_set("depend rain seem snow")
_TAKE_ONE_OBJECT = _NEED_OBJECT | word_set(
    "build catch cook drink drive eat grow hold learn open play read ride see sell study throw "
    "wash watch"
)

# Only those whose plural names the same thing: "woods" and "glasses" do not.
MASS_NOUNS = word_set(
    "advice clothing equipment evidence food fruit furniture homework information luggage "
    "research slang software stuff"
)
# With these, "too" cannot be heard as "more than is wanted".
_PRAISE = word_set(
    "beautiful cute delicious famous funny good handsome interesting nice popular pretty smart "
    "talented tasty useful"
)
_MANNER_ADVERBS = word_set(
    "badly carefully clearly correctly loudly properly quickly quietly slowly smoothly softly"
)


def _is_article(word: Word, *forms: str) -> bool:
    """Whether it is one of these articles, in a clause. A bare "a tow truck?" stays as it was."""
    noun = word.head
    # "The next time" and "the order number" are no idioms, but speech leaves them alone too.
    is_specified = word.is_written and word.lower == "the" and word.after is not noun
    return (
        word.lower in forms
        and word.dep == "det"
        and (word.text.islower() or (word.opens_clause and word.text != "A"))
        and noun.first is word
        and noun.dep in ("attr", "dobj", "nsubj", "nsubjpass", "pobj")
        and (is_common_noun(noun) or (is_specified and noun.text in ("number", "time", "way")))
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
    if word.lower not in ("my", "our", "your") or noun.lower in ("god", "gosh", "goodness"):
        return None
    # The parser makes nothing of "my to do list".
    is_owned = (
        noun.pos in ("NOUN", "PROPN") and noun.start > word.start
    ) or word.after.lower == "to"
    if not (is_owned if word.is_written else _suits_a_clue(word)):
        return None
    return prepend("these" if noun.tag == "NNS" and noun.text.isalpha() else "this", word, noun)


def _suits_a_clue(possessive: Word) -> bool:
    noun = possessive.head
    # Players say "this" for the word to be guessed, and a second one would confuse the clue.
    if possessive.lower == "your" or any(w.lower in ("this", "these") for w in possessive.sentence):
        return False
    is_argument = noun.dep in ("nsubj", "dobj") and noun.first is possessive
    return is_argument and noun.tag == "NN" and is_common_noun(noun)


def singular_demonstrative(word: Word) -> Change | None:
    """you wear these things -> you wear this things"""
    noun = word.head
    if word.lower in ("these", "those") and word.dep == "det" and noun.tag == "NNS":
        return swap(word, "this" if word.lower == "these" else "that", noun)
    return None


def coordinate_me(word: Word) -> Change | None:
    """my sister and I went -> my sister and me went"""
    if word.lower == "i" and word.dep == "conj" and word.head.dep == "nsubj":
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


def mass_plural(word: Word) -> Change | None:
    """they sell furniture -> they sell furnitures"""
    if word.text not in MASS_NOUNS or word.dep not in ("dobj", "pobj") or word.child("relcl"):
        return None
    singular = word.first.lower in word_set("a an another each every much one that this")
    return None if singular else swap(word, f"{word.text}s")


def bare_plural(word: Word) -> Change | None:
    """it has four wheels -> it has four wheel"""
    number = word.child("nummod")
    if word.tag != "NNS" or not number or word.dep.startswith("nsubj") or not is_common_noun(word):
        return None
    is_regular = word.text.endswith("s") and inflect(word.lemma, "NNS") == word.text
    return swap(word, word.lemma, number) if is_regular and word.lemma != word.text else None


def double_comparative(word: Word) -> Change | None:
    """it is bigger -> it is more bigger"""
    if word.tag != "JJR" or not word.text.endswith("er") or word.dep not in ("acomp", "amod"):
        return None
    if word.before.lower in ("more", "less", "an") or word.is_name or word.opens_clause:
        return None
    return prepend("more", word, word.before)


def flat_adverb(word: Word) -> Change | None:
    """he runs quickly -> he runs quick"""
    if word.text in _MANNER_ADVERBS and word.head.pos == "VERB" and word.head.start < word.start:
        return swap(word, word.text.removesuffix("ly"))
    return None


def too_for_very(word: Word) -> Change | None:
    """she is very famous -> she is too famous"""
    adjective = word.after
    if word.text not in ("very", "really") or word.before.lower in ("very", "really", "not", "n't"):
        return None
    is_praise = adjective.lower in _PRAISE and adjective.dep == "acomp"
    return swap(word, "too") if is_praise and adjective.after.lower != "to" else None


NOUN_PHRASE_RULES = (
    Rule("7", coordinate_me),
    Rule("34", plural_you),
    Rule("39", plural_wh),
    Rule("40", doubled_wh),
    Rule("42", object_drop),
    Rule("43", subject_drop),
    Rule("44", dummy_subject_drop),
    Rule("46", it_is_drop),
    Rule("55", mass_plural),
    Rule("56", bare_plural),
    Rule("59", double_determiner),
    Rule("60", definite_for_indefinite),
    Rule("62", zero_definite),
    Rule("63", zero_indefinite),
    Rule("64", added_definite),
    Rule("66", indefinite_one),
    Rule("71", singular_demonstrative),
    Rule("78", double_comparative),
    Rule("194", resumptive_pronoun),
    Rule("221", flat_adverb),
    Rule("222", too_for_very),
)
