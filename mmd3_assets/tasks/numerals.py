"""Numbers in words, in fraction signs or with a word of size, rewritten as digits."""

import re
import unicodedata
from fractions import Fraction

# Digits may be grouped in threes, or in the Indian way, as in 1,00,000.
_DIGITS = r"(?:\d{1,3}(?:,\d{2,3}){0,9},\d{3}(?!\d)|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}"
AMOUNT = rf"(?:\d{{1,9}} )?\d{{1,9}}/[1-9]\d{{0,8}}|{_DIGITS}"

_UNDER_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_UNDER_TWENTY.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SIZES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    **dict.fromkeys(("lakh", "lac"), 10**5),
    **dict.fromkeys(("million", "mn", "mln"), 10**6),
    **dict.fromkeys(("crore", "cr"), 10**7),
    **dict.fromkeys(("billion", "bn", "bln"), 10**9),
    "trillion": 10**12,
}
SIZE = rf"(?:{'|'.join(_SIZES)})s?\b"
NUMBER_WORD = rf"(?:{'|'.join(_WORDS)})\b"
_IN_WORDS = re.compile(
    r"\b(?<!no )(?<!this )(?<!that )"
    rf"(?:({_TENS.replace(' ', '|')})[ -](?=(?:{'|'.join(_UNDER_TWENTY.split()[1:10])})\b))?"
    rf"({'|'.join(_WORDS)})\b",
    re.IGNORECASE,
)
_FRACTION_SIGN = re.compile(r"(?:(?<=\d) ?)?([¼-¾⅐-⅞])")
_AND_A_HALF = re.compile(r"(?<=\d) and a half\b", re.IGNORECASE)
_ONE_OF_A_SIZE = re.compile(rf"(?<!half )(?<!of )(?<!quarter )\ba (?={SIZE})", re.IGNORECASE)
_SIZED_PART = re.compile(rf"({AMOUNT})(?:((?:[ -]?{SIZE}){{1,3}})|(?-i:k)\b)", re.IGNORECASE)
# Such as "2 crore 50 lakh" or "1 hundred and 5".
_SIZED = re.compile(
    rf"(?<![\d.,/^])(?:{_SIZED_PART.pattern})(?:,? (?:and )?(?:{_SIZED_PART.pattern})){{0,5}}"
    rf"(?: (?:and )?(?P<rest>\d{{1,3}})(?![\d/]|[.,]\d))?",
    re.IGNORECASE,
)


def value_of(amount: str) -> Fraction:
    """The value of a text that `AMOUNT` matches."""
    return sum(map(Fraction, amount.replace(",", "").split()), Fraction(0))


def words_in_digits(text: str) -> str:
    """The text with numbers under a hundred in digits, so that "twenty-one" is 21."""
    return _IN_WORDS.sub(lambda m: str(sum(_WORDS[w.casefold()] for w in m.groups() if w)), text)


def in_digits(text: str) -> str:
    """The text with 3½ as "3 1/2", and "2.5 lakh" as 250000. What is in doubt stays as it was."""
    text = _FRACTION_SIGN.sub(_sign_as_fraction, text).replace("\u2044", "/")
    text = _ONE_OF_A_SIZE.sub("1 ", _AND_A_HALF.sub(" 1/2", text))
    return _SIZED.sub(_multiplied, text)


def fraction_at(match: re.Match[str], fraction: str) -> str:
    """A fraction to put in place of a match, with a space if it follows a whole number."""
    is_mixed = match.string[match.start() - 1 : match.start()].isdigit()
    return f" {fraction}" if is_mixed else fraction


def _sign_as_fraction(sign: re.Match[str]) -> str:
    return fraction_at(sign, unicodedata.normalize("NFKC", sign[1]))


def _multiplied(sized: re.Match[str]) -> str:
    """The sum of the parts. Unless each is under the size before it, they are several numbers."""
    total = Fraction(0)
    last_size = None
    parts = [(amount, _size(words)) for amount, words in _SIZED_PART.findall(sized[0])]
    for amount, size in [*parts, (sized["rest"] or "0", 1)]:
        value = value_of(amount) * size
        if last_size is not None and value >= last_size:
            return sized[0]
        total += value
        last_size = size
    return str(total)


def _size(words: str) -> int:
    size = 1 if words else 1000  # With no word, it was a k.
    for word in re.findall(SIZE, words.casefold()):
        size *= _SIZES[word.removesuffix("s")]
    return size
