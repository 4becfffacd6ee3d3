"""Numbers and durations as people write them, read without evaluating anything.

Numbers in words, in fraction signs or with a word of size are first rewritten as digits.
"""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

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

Span = tuple[Fraction, Fraction]  # The least and the most seconds that a duration can mean.

_CURRENCY = r"(?:[$£€₦₹₵]|(?:Rs\.?|INR|NGN|KS[hH]s?|USD|N|R) ?)"
_NUMBER = re.compile(rf"(?<![\w.])(?P<minus>[-−–])?{_CURRENCY}?(?P<amount>{AMOUNT})(?!\d)")
# In a target or a label, N95 and R2 are codes, and not naira and rand.
_ALONE = re.compile(rf"(?![NR] ?\d)\+?{_NUMBER.pattern} ?%?")
_LATEX_FRACTION = re.compile(r"(?:(?<=\d) ?)?\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_SQUARED_UNIT = re.compile(r"(?:(?<=[a-z]{2})|(?<=[ \d]m))(?:\^[23]\b|[²³])|\^\\?circ\b")
_LATEX = re.compile(r"\\(?:text(?:bf)?|math(?:rm|bf)|boxed)|\\[()\[\],!]|\\(?![A-Za-z])|[{}]")
# With one of these, a number is not the answer's own.
_DOUBTED = re.compile(
    r"\b(?:not|never|or|than|least|most|if|unless|except|wrong|incorrect|up to|nearly|almost"
    r"|cannot|unable|step \d+|more (?:information|context|details?))\b"
    r"|n['’]t\b|\b(?:over|under|above|below|before|after) \W?\d|[<>≤≥≠]|\d\+(?! ?\d)",
    re.IGNORECASE,
)
# With one of these, what follows the last "=" is not the result of the working before it.
_NO_RESULT = re.compile(
    r"[<>!]=[^=]*\Z|(?:\b(?:or|not|never|cannot)|n['’]t)\b[^=,.]{0,20}=[^=]*\Z"
    r"|\b[a-z] ?= ?\S+(?:,| and) [a-z] ?=[^=\d]*[\d.]+\W*\Z",
    re.IGNORECASE,
)
_SHORT_SIZE = r" ?(?:mm|[bklmt])\b"  # A size beside money, and a unit elsewhere.
# With one of these, its value would have to be worked out.
_FACTOR = re.compile(
    r"\b(?:minus|negative|plus|twice|thrice|double|triple|squared|cubed|root|sqrt|power|pi|log|ln"
    r"|sin|cos|tan|factorial|point \d|half|halves|(?:third|quarter|fourth|fifth|sixth|seventh"
    rf"|eighth|ninth|tenth|hundredth|thousandth)s?|arab|kharab|grand|mil)\b|(?<![a-z]){SIZE}"
    r"|\\[a-z]|[\^√∛π∞±×÷‰⁰¹²³⁴-⁹ⁿα-κ]|\d ?[*·] ?\w|\d!\B.|\d ?/ ?[a-z]\b|\b[a-z] ?[-+*/] ?\d"
    r"|\d ?[-+] ?[a-z]\b|\d(?-i:[a-einrtxyzBKLMT])\b|\d (?-i:[eixyzBM])\b"
    rf"|\b(?-i:{_CURRENCY})[\d.,]+{_SHORT_SIZE}|[$£€₦₹₵][\d.,]+{_SHORT_SIZE}"
    rf"|\d{_SHORT_SIZE} (?:naira|rupees|dollars|pounds|euros|people|users)\b"
    r"|\d ?(?:[a-z]+illions?|lpa|tn|laakh|karod)\b|\d ?(?!\d)[\u0900-\u0dff]|\d[\u0304\u0305\u0307]"
    rf"|\bbelow zero\b|\d (?:(?:[a-z]+ )?and |to |feet |foot )?{NUMBER_WORD}"
    rf"|\b{NUMBER_WORD} \d",
    re.IGNORECASE,
)
_RESTATES = re.compile(r"[(;]|[.,:] |\b(?:so|is|are)\b")  # Between a number and its repetition.
_IN_SMALL_COINS = re.compile(r"%|\bper ?cent|\bcents?\b|\bpaise\b|\bkobo\b")
_SEVERAL_PARTS = re.compile(r"\d(?: ?(?:[-+/:,ex]|times|out of|in|over|divided by) ?| )\d")
_WORDS_IN_A_BARE_NUMBER = 2

_DAY = 86_400
_UNITS = {
    r"s|secs?|seconds?": (1, 1),
    r"m|mins?|minutes?": (60, 60),
    r"h|hrs?|hours?": (3600, 3600),
    r"d|days?": (_DAY, _DAY),
    r"w|wks?|weeks?": (7 * _DAY, 7 * _DAY),
    r"mos?|months?": (28 * _DAY, 31 * _DAY),
    r"y|yrs?|years?": (365 * _DAY, 366 * _DAY),
}
_ANY_UNIT = rf"(?:{'|'.join(_UNITS)})(?![a-z])"
_PART = re.compile(rf"({AMOUNT})[ -]?({_ANY_UNIT})")
_DURATION = re.compile(rf"{_PART.pattern}(?:(?:\.?,? (?:and )?)?{_PART.pattern})*")
_SHARED_UNIT = re.compile(rf"(?<![\d.])({AMOUNT}) ?(?:-|–|to) ?(?=(?:{AMOUNT}) ?({_ANY_UNIT}))")
_CLOCK = re.compile(r"\b(\d{1,6}):([0-5]\d):([0-5]\d)\b")
_WHOLE = re.compile(rf"{_DURATION.pattern}(?: ?(?:to|-|–) ?{_DURATION.pattern})?")
_WRITTEN_UNITS = (("day", _DAY), ("hour", 3600), ("minute", 60), ("second", 1))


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


def as_number(text: str) -> Fraction | None:
    """The value of a text that is one number and nothing else."""
    number = _ALONE.fullmatch(text.strip())
    return _value(number) if number else None


def as_quantity(text: str) -> Fraction | None:
    """As `as_number`, where the number may also be written as 3½ or "2.5 lakh"."""
    return as_number(in_digits(text))


def stated_number(text: str) -> Fraction | None:
    """The one number in an answer such as "$1,200" or "12 apples". None if there is any doubt."""
    plain = _in_numerals(text.rpartition("=")[2])
    numbers = list(_NUMBER.finditer(plain))
    values = set(map(_value, numbers))
    gaps = (plain[left.end() : right.start()] for left, right in pairwise(numbers))
    if _NO_RESULT.search(text) or not all(map(_RESTATES.search, gaps)):  # As in "5 ft 5 in".
        return None
    has_other_digits = re.search(r"\d", _NUMBER.sub("", plain))  # As in 5e3.
    if len(values) != 1 or has_other_digits or _DOUBTED.search(plain) or _FACTOR.search(plain):
        return None
    # In a sentence, "one" and "two" often count something else.
    is_in_words = not re.search(r"[\d¼-¾⅐-⅞]", text)
    return None if is_in_words and len(plain.split()) > _WORDS_IN_A_BARE_NUMBER else values.pop()


def may_be_number(answer: str, target: str) -> bool:
    """Whether an answer could come to this number, once it is worked out or put in other terms."""
    plain = _in_numerals(answer)
    number = as_quantity(target) or Fraction(0)
    if not re.search(r"\d", plain):
        is_nought = number == 0 and re.search(r"\b(?:no|none|nothing|nil)\b", plain, re.IGNORECASE)
        return bool(is_nought or _FACTOR.search(plain))
    values = set(map(_value, _NUMBER.finditer(plain)))
    if _IN_SMALL_COINS.search(plain) and {number * 100, number % 1 * 100 or number * 100} & values:
        return True  # As in "550 cents" or "5 dollars and 50 cents".
    if ("%" in target and number / 100 in values) or _differ_by_rounding(answer, target):
        return True
    if number < 0 and -number in values and re.search("[a-z]{3}", plain):
        return True  # As in "a loss of $40".
    is_worked_out = _FACTOR.search(plain) or _SEVERAL_PARTS.search(plain)
    return stated_number(answer) is None and bool(is_worked_out)


def as_duration(text: str) -> Span | None:
    """The span of a text that is a duration, or a range of two, and nothing else."""
    if not _WHOLE.fullmatch(_in_units(text)):
        return None
    spans = stated_durations(text)
    return min(low for low, _ in spans), max(high for _, high in spans)


def stated_durations(text: str) -> list[Span]:
    """Each duration in an answer: "1 hour 20 minutes" is one, and "10 to 15 min" is two."""
    plain = _in_units(text)
    rest = _DURATION.sub(" ", plain)
    is_qualified = _DOUBTED.search(rest.replace(" or ", " ")) or _FACTOR.search(rest)
    if is_qualified or re.search(r"\d|^[-−–]|\b(?:over|under) ", rest):
        return []
    return [_span(duration[0]) for duration in _DURATION.finditer(plain)]


def has_quantity(text: str, target: str) -> bool | None:
    """Whether the target's number or duration is anywhere in the text. None for another target."""
    number = as_quantity(target)
    if number is not None:
        numerals = in_digits(words_in_digits(_without_latex(text)))
        return number in map(_value, _NUMBER.finditer(numerals))
    allowed = as_duration(target)
    if not allowed:
        return None
    durations = _DURATION.finditer(_in_units(text.replace("=", " ")))
    spans = (_span(duration[0]) for duration in durations)
    return any(low <= allowed[1] and high >= allowed[0] for low, high in spans)


def duration_text(seconds: int) -> str:
    parts = []
    for unit, size in _WRITTEN_UNITS:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count} {unit}s" if count > 1 else f"{count} {unit}")
    return " ".join(parts) or "0 seconds"


def _differ_by_rounding(answer: str, target: str) -> bool:
    """Whether one is the other rounded, as 0.33 is 1/3. A whole number is taken as exact."""
    value = stated_number(answer)
    number = as_quantity(target)
    if value is None or number is None:
        return False
    decimals = (re.findall(r"\.(\d{1,30})", text)[-1:] for text in (answer, target))
    places = [len(digits) for last in decimals for digits in last]
    return any(round(value, n) == number or round(number, n) == value for n in places)


def _without_latex(text: str) -> str:
    return _LATEX.sub("", _SQUARED_UNIT.sub("", _LATEX_FRACTION.sub(_latex_as_fraction, text)))


def _latex_as_fraction(latex: re.Match[str]) -> str:
    return fraction_at(latex, f"{latex[1]}/{latex[2]}")


def _in_numerals(text: str) -> str:
    """The text with its numbers in digits. Beside digits, words stay: "the two cost $12"."""
    plain = " ".join(_SQUARED_UNIT.sub("", _without_latex(text)).split())
    is_in_digits = re.search(r"\d", plain) and not re.search(SIZE, plain, re.IGNORECASE)
    return in_digits(plain if is_in_digits else words_in_digits(plain))


def _in_units(text: str) -> str:
    plain = " ".join(_without_latex(text).lower().rpartition("=")[2].split())
    plain = re.sub(r"\bhalf an? ", "1/2 ", in_digits(words_in_digits(plain)))
    plain = re.sub(r"\ban? (?=second|minute|hour|day|week|month|year)", "1 ", plain)
    return _SHARED_UNIT.sub(r"\1 \2 to ", _CLOCK.sub(r"\1 h \2 m \3 s", plain))


@lru_cache(maxsize=4096)  # Every model gives much the same durations.
def _span(duration: str) -> Span:
    low = high = Fraction(0)
    for amount, unit in _PART.findall(duration):
        least, most = next(size for names, size in _UNITS.items() if re.fullmatch(names, unit))
        low += value_of(amount) * least
        high += value_of(amount) * most
    return low, high


def _value(number: re.Match[str]) -> Fraction:
    amount = value_of(number["amount"])
    return -amount if number["minus"] else amount
