"""Checks on answers that score as wrong without being wrong: truncated, refused or failed."""

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.vocabulary import TOO_LONG, subset_order

# Such answers could all have been right, so their share is how far they can move a subset's
# accuracy, and any gap with it. This is a fifth of the gate's default margin.
MOST_UNUSABLE = 0.02

USABLE = Check(
    "answers_usable",
    f"Truncated, refused and failed answers are at most {MOST_UNUSABLE:.0%} of each subset's.",
)
RECEIVED = Check("answers_received", "No request failed.")

ANSWER_CHECKS = (USABLE, RECEIVED)

_CELL = ["model", "tuned_on", "task", "subset"]
_UNUSABLE = ["truncated", "refused", "failed"]
_OUTCOMES = ["correct", "wrong", *_UNUSABLE]
_NAMED_CELLS = 10


def outcome_counts(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each cell, `n` and the five outcomes that add up to it."""
    status = predictions["status"]
    correct = predictions["correct"].astype(bool)
    flags = predictions[_CELL].assign(
        n=1,
        correct=(status == "ok") & correct,
        wrong=(status == "ok") & ~correct,
        **{name: status == name for name in _UNUSABLE},
    )
    counts = flags.groupby(_CELL, as_index=False)[["n", *_OUTCOMES]].sum()
    return counts.sort_values(
        _CELL,
        key=lambda column: column.map(subset_order) if column.name == "subset" else column,
        ignore_index=True,
    )


def check_answers(predictions: pd.DataFrame) -> list[Finding]:
    """One finding for each of `ANSWER_CHECKS`, over one cell or many."""
    return [_usable(predictions), _received(predictions)]


def _usable(predictions: pd.DataFrame) -> Finding:
    if "refusal" in predictions:
        return _usable_replies(predictions)
    counts = outcome_counts(predictions)
    shares = counts[_UNUSABLE].sum(axis=1) / counts["n"]
    distorted = counts[shares > MOST_UNUSABLE]
    if not (shares > 0).any():
        message = f"None of {len(predictions):,} answers is truncated, refused or failed."
        return Finding(USABLE.name, True, message)
    message = (
        f"Answers that are unusable, not wrong, could move a gap by up to {100 * shares.max():.1f} "
        f"points: {_described(distorted if len(distorted) else counts[shares > 0], counts)}."
    )
    unusable = predictions[predictions["status"] != "ok"].merge(distorted[_CELL])
    return Finding(USABLE.name, distorted.empty, message, sorted(set(unusable["clip_id"])))


def _usable_replies(replies: pd.DataFrame) -> Finding:
    """A free reply counts as it stands, also if it refuses or was cut off."""
    flags = pd.DataFrame(
        {
            "with no reply": replies["refusal"].isna(),
            "with no grade": replies["grade"].isna() & (replies["grade_reason"] != ""),
        }
    )
    is_unusable = flags.any(axis="columns")
    if not is_unusable.any():
        return Finding(USABLE.name, True, f"All {len(replies):,} replies can be scored.")
    shares = is_unusable.groupby([replies[name] for name in _CELL]).transform("mean")
    counts = " and ".join(f"{count:,} {name}" for name, count in flags.sum().items() if count)
    message = f"Of {len(replies):,} requests, {counts} could move a gap by up to "
    message += f"{100 * shares.max():.1f} points."
    offenders = replies.loc[is_unusable & (shares > MOST_UNUSABLE), "clip_id"]
    return Finding(USABLE.name, offenders.empty, message, sorted(set(offenders)))


def _received(predictions: pd.DataFrame) -> Finding:
    failed = predictions[predictions["status"] == "failed"]
    message = f"{len(failed):,} of {len(predictions):,} requests failed"
    if len(failed):
        reason = failed["reason"].mode()[0].rstrip(".")
        if reason:
            message += f" (most often: {reason})"
        is_too_long = failed["reason"].str.startswith(TOO_LONG)
        if not is_too_long.all():
            message += ", and a rerun asks only for those"
        if is_too_long.any():
            message += ". A text that is too long is never cut, and counts as wrong"
    return Finding(RECEIVED.name, failed.empty, f"{message}.", sorted(set(failed["clip_id"])))


def _described(cells: pd.DataFrame, all_cells: pd.DataFrame) -> str:
    telling = [name for name in _CELL if name == "subset" or all_cells[name].nunique() > 1]
    texts = [
        " ".join(filter(None, (cell[name] for name in telling)))
        + " has "
        + ", ".join(f"{cell[name]:,} {name}" for name in _UNUSABLE if cell[name])
        + f" and {cell['wrong']:,} wrong of {cell['n']:,}"
        for cell in cells.head(_NAMED_CELLS).to_dict("records")
    ]
    if len(cells) > _NAMED_CELLS:
        texts.append(f"and {len(cells) - _NAMED_CELLS} more cells")
    return "; ".join(texts)
