"""The forms of nouns, adjectives and adverbs."""

from mmd3_assets.corpora.taboo.rewrite.grammar import (
    Change,
    Rule,
    inflect,
    is_common_noun,
    prepend,
    swap,
)
from mmd3_assets.corpora.taboo.rewrite.words import Word, word_set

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


FORM_RULES = (
    Rule("55", mass_plural),
    Rule("56", bare_plural),
    Rule("78", double_comparative),
    Rule("221", flat_adverb),
    Rule("222", too_for_very),
)
