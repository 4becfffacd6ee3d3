"""What a column of text holds: numbers, or texts that can be compared."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmd3_assets.files.problems import FileProblem
from mmd3_assets.files.wording import shown

_NO_NUMBER = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE](?:-[0-9]{1,3}|\+?[0-9]{1,2}))?"
_POINT_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,[0-9]{3})+(?:\.[0-9]*)?%?"
_COMMA_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?%?"
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}%?"
_ODD_SPACING = "  |[\t-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_BATCH_ROWS = 50_000


def plain_texts(texts: pd.Series) -> pd.Series:
    """The texts in lower case, with one space for each run of white space."""
    plain = texts.str.lower()
    # Replacing by a regular expression takes many times as long as finding, splitting and joining.
    is_odd = plain.str.contains(_ODD_SPACING)
    if is_odd.any():
        words = pc.utf8_split_whitespace(pa.array(plain[is_odd], pa.large_string()))
        joined = pc.binary_join(words, pa.scalar(" ", pa.large_string()))
        plain[is_odd] = pd.array(joined, dtype="str")
    return plain


def text_keys(texts: pd.Series) -> pd.Series:
    """A digest of each plain text, which is the same in every file. An empty text has none."""
    digests = np.zeros(len(texts), dtype=np.uint64)
    for start in range(0, len(texts), _BATCH_ROWS):  # Python's copy of every text would be large.
        batch = slice(start, start + _BATCH_ROWS)
        plain = plain_texts(texts.iloc[batch]).to_numpy(object)
        digests[batch] = pd.util.hash_array(plain, categorize=False)
    keys = pd.array(pa.array(digests).cast(pa.large_string()), dtype="str")
    return pd.Series(keys, texts.index).mask(texts == "", "")


def parse_numbers(texts: pd.Series) -> pd.Series:
    if (texts.str.fullmatch(_PLAIN) | (texts == "")).all():
        return _floats(texts)
    compact = texts.str.replace("[ '’\u00a0\u202f]", "", regex=True).str.replace("−", "-")
    compact = compact.mask(compact.str.lower().isin(_NO_NUMBER), "")
    plain = _with_decimal_points(compact).str.removesuffix("%")
    valid = plain.str.fullmatch(_PLAIN) | (compact == "")
    refuse_cells(texts, ~valid, "is not a number. Write it like 0.85, 0,85 or 85%.")
    values = _floats(plain)
    return values.mask(compact.str.endswith("%"), values / 100)


def _with_decimal_points(texts: pd.Series) -> pd.Series:
    """The numbers with a point and no grouping. The other values must show what `1,234` means."""
    either = texts.str.fullmatch(_EITHER)
    point_grouped = texts.str.fullmatch(_POINT_GROUPED) & ~either
    comma_grouped = texts.str.fullmatch(_COMMA_GROUPED) & ~either
    has_comma = texts.str.contains(",", regex=False)
    has_point = texts.str.contains(".", regex=False)
    uses_comma = (comma_grouped | (has_comma & ~either & ~point_grouped)).any()
    uses_point = (point_grouped | (has_point & ~either & ~comma_grouped)).any()
    if uses_comma == uses_point:
        cause = "could have a decimal comma or a thousands separator. Write it without a comma."
        refuse_cells(texts, either & has_comma, cause)
    elif uses_comma:
        comma_grouped |= either & has_point
    else:
        point_grouped |= either & has_comma
    texts = texts.mask(point_grouped, texts.str.replace(",", ""))
    return texts.mask(comma_grouped, texts.str.replace(".", "")).str.replace(",", ".")


def _floats(texts: pd.Series) -> pd.Series:
    return texts.mask(texts == "").astype("float64[pyarrow]").astype("float64")


def refuse_cells(texts: pd.Series, bad: pd.Series, cause: str) -> None:
    if bad.any():
        row = int(bad.idxmax())
        raise FileProblem(f"{texts.name} {shown(texts[row])} {cause}", row)
