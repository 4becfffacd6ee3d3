"""What a rewrite must never add: a stranded clitic, or a word that is not English."""

import re

from mmd3_assets.rewrite.feature_rates import DETECTORS
from mmd3_assets.rewrite.rules.forms import MASS_NOUNS
from mmd3_assets.rewrite.speech import word_set

_LETTERS = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
_CLITIC = re.compile(r"(?:'(?:s|re|ve|ll|d|m)|n't)$")
# lemminflect's dictionary holds only words that inflect. The mass plurals are attested dialect.
_UNINFLECTED = word_set(
    "a about after against all although among an and any anybody anyone anything as at because "
    "before between both but by can't cannot could during each either every everybody everyone "
    "everything for from he her hers herself him himself his how i if in into it its itself me "
    "might must my myself neither no nobody none nor not nothing of ok on onto or our ours per "
    "shall she should since some somebody someone something than that the their theirs them "
    "themselves these they this those to toward towards unless until upon us via we what when "
    "where whereas whether which while who whom whose why with without won't would you your "
    "yours yourself"
) | {f"{noun}s" for noun in MASS_NOUNS}


def adds_stranded_clitic(source: str, rewrite: str) -> bool:
    stranded = DETECTORS["stranded_clitic"]
    return len(stranded.findall(_plain(rewrite))) > len(stranded.findall(_plain(source)))


def added_non_words(source: str, rewrite: str) -> set[str]:
    from lemminflect import getAllLemmas

    added = _stems(rewrite) - _stems(source) - _UNINFLECTED
    return {word for word in added if not getAllLemmas(word)}


def _stems(text: str) -> set[str]:
    words = _LETTERS.findall(_plain(text))
    return {word if word in _UNINFLECTED else _CLITIC.sub("", word) for word in words} - {""}


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")
