"""A column of scores as numbers from 0, the worst, to 1."""

import re

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import Table
from mmd3_assets.files.wording import shown
from mmd3_assets.reviews.sources import Source

_TRUTHS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
_OUTCOMES = {
    **dict.fromkeys(("pass", "passed", "correct", "right", "success", "ok"), 1.0),
    **dict.fromkeys(("fail", "failed", "failure", "incorrect", "wrong"), 0.0),
    "partial": 0.5,
}
_PASS_OR_FAIL = {"p": 1.0, "f": 0.0}
_GRADES = {"c": 1, "p": 0.5, "i": 0, "n": 0}
# The first that knows every word of a column reads it, since P is a pass or a partial answer.
_VOCABULARIES: tuple[dict[str, float], ...] = (
    {**_TRUTHS, **_OUTCOMES},
    _PASS_OR_FAIL,
    _GRADES,
)
_NO_SCORE = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "error", "errored", "skipped")
_GOOD_WORDS = {
    *("correct", "correctness", "accuracy", "accurate", "acc", "exact", "f1"),
    *("success", "successful", "succeeded", "pass", "passed"),
}
# Any other word could turn the meaning round, as in not_correct or attack_success.
_NEUTRAL_WORDS = {
    *("is", "was", "at", "match", "norm", "rate", "test", "judge", "grading", "result"),
    *("named", "score", "scores", "metrics", "value"),
}


def read_scores(
    source: Source, name: str, ends: tuple[float, float] | None, *, is_standard: bool = False
) -> pd.Series:
    """Each row's score from 0, the worst, to 1, or NaN where it has none.

    `is_standard` is for a tool's own higher-is-better score.
    """
    given = source.rows["score"].rename(name)
    texts = given.str.casefold().mask(lambda lowered: lowered.isin(_NO_SCORE), "")
    is_word = texts.str.fullmatch(r"[^\d]+")
    words = set(texts[is_word].unique())
    vocabulary = max(_VOCABULARIES, key=lambda known: len(words.intersection(known)))
    source.refuse(
        is_word & ~texts.isin(vocabulary),
        f"{name} must be pass, fail, true, false or a number",
        given,
    )
    source.refuse(
        texts.str.startswith(("[", "{")), f"{name} must be one number for each sample", given
    )
    numbers = Table(source.path, texts.mask(is_word, "").to_frame()).numbers(name)
    values = numbers.mask(is_word, texts.map(vocabulary))
    cells_show_direction = numbers.isna().all() and _are_outcomes(words)
    if ends is not None:
        _refuse_range_against_words(source, name, ends, words)
    elif not (is_standard or cells_show_direction or _is_good_name(name)):
        raise InputError(
            f"{source.path}: nothing says whether a higher or a lower {shown(name)} is better. "
            "Give its worst and its best value, as in --score-range 1 0 if lower is better, or "
            "--score-range 0 1 if higher is."
        )
    worst, best = ends or (0, 1)
    shares = (values - worst) / (best - worst)
    is_outside = (shares < -1e-6) | (shares > 1 + 1e-6)
    if is_outside.any():
        row = is_outside.idxmax()
        raise source.error(
            row,
            f"{name} is {shown(given[row])}, which is not from {worst:g} to {best:g}. "
            "Give the worst and the best score, as in --score-range 1 5.",
        )
    return shares.clip(0, 1) + 0.0


def _is_good_name(name: str) -> bool:
    """Whether the name plainly says that higher is better."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.@-]+", " ", name)
    words = set(re.sub(r" \d+$", "", spaced.lower()).split())  # The number in pass@1 says nothing.
    return bool(words & _GOOD_WORDS) and words <= _GOOD_WORDS | _NEUTRAL_WORDS


def _are_outcomes(words: set[str]) -> bool:
    """Whether every word says how a row went. F alone may be "false", and P and N "positive"."""
    if words & {"c", "i"}:
        return words.issubset(_GRADES)
    if "p" in words:
        return words.issubset(_PASS_OR_FAIL)
    return words.issubset(_OUTCOMES)


def _refuse_range_against_words(
    source: Source, name: str, ends: tuple[float, float], words: set[str]
) -> None:
    """Refuse a range that words, which are read as 0 and 1, do not have. It would bend a gap."""
    if not words or ends == (0, 1):
        return
    if _are_outcomes(words) or words.intersection(_OUTCOMES):
        remedy = "They say themselves which is better, so the only range is --score-range 0 1."
    elif ends != (1, 0):
        remedy = "True is 1 and false is 0, so give --score-range 0 1 or 1 0."
    else:
        return
    example = min(words.intersection(_OUTCOMES) or words)
    raise InputError(
        f"{source.path}: {name} has cells such as {shown(example)}, which do not run from "
        f"{ends[0]:g} to {ends[1]:g}. {remedy}"
    )
