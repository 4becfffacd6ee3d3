"""Checks on a training: what it saw, and whether it learned."""

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.stats.subsets import origins_of
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.chats import shown_chats

NO_TEST_LEAK = Check(
    "no_test_leak", "No test item, and no other wording of one, was trained on.", blocking=True
)
LOSS_FELL = Check("loss_fell", "The loss fell. It also counts the test targets that training saw.")
TUNING_CHECKS = (NO_TEST_LEAK, LOSS_FELL)

Original = tuple[str, str]  # The native subset that an item comes from, and its id or pair.


def originals_of(items: pd.DataFrame) -> list[Original]:
    """Each item's original. A rewrite shares its source's, and the sides of a pair share one."""
    native = origins_of(items)
    ids = items["clip_id"]
    if "pair_id" in items:
        is_alone = items["pair_id"] == ""
        native = native.where(is_alone, "")
        ids = ids.where(is_alone, items["pair_id"])
    return list(zip(native, ids, strict=True))


def with_other_wordings(chosen: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """The chosen ones among `items`, with their rewrites and the other sides of their pairs."""
    wanted = set(originals_of(chosen))
    return items[pd.array([original in wanted for original in originals_of(items)], dtype=bool)]


def is_among(rows: pd.DataFrame, items: pd.DataFrame) -> pd.Series:
    """For each row, whether its subset and id are those of one of the items."""
    known = set(zip(items["subset"], items["clip_id"], strict=True))
    keys = zip(rows["subset"], rows["clip_id"], strict=True)
    return pd.Series([key in known for key in keys], rows.index, dtype=bool)


def originals_in_test(items: pd.DataFrame) -> set[Original]:
    return set(originals_of(items[items["split"] == "test"]))


def unpunctuated(texts: pd.Series) -> pd.Series:
    """Without the marks that end a clause. Those inside a word or a number stay."""
    return texts.str.replace(r"[.,;:!?…]+(\s|$)", " ", regex=True)


def copies_of_tests(items: pd.DataFrame) -> set[Original]:
    """Items that repeat a test item's text and target, in any case, spacing or punctuation."""
    texts = unpunctuated(shown_chats(items["text"])).str.casefold().str.split().str.join(" ")
    targets = items["target"].map(normalise)
    repeats = (items["split"] == "test").groupby([texts, targets]).transform("any")
    return set(originals_of(items[repeats])) - originals_in_test(items)


def check_leaks(used: pd.DataFrame, items: pd.DataFrame) -> Finding:
    """Whether a test item is among those `used` to train or stop on.

    `items` is every subset as it is now.
    """
    barred = originals_in_test(items) | copies_of_tests(items)
    originals = zip(used["clip_id"], originals_of(used), strict=True)
    leaked = sorted({clip for clip, original in originals if original in barred})
    message = (
        f"{len(leaked) or 'None'} of the {len(used):,} items for training "
        f"{'are' if len(leaked) > 1 else 'is'} a test item, or a rewrite, pair or copy of one."
    )
    return Finding(NO_TEST_LEAK.name, not leaked, message, leaked, blocking=True)


def check_loss(
    losses: pd.DataFrame, kept_epoch: int, trained: pd.DataFrame, tested: pd.DataFrame
) -> Finding:
    """Whether the kept epoch's loss is under the base's, on valid where there is one.

    A host gives no losses.
    """
    seen = set(map(normalise, trained["target"]))
    targets = list(map(normalise, tested["target"]))
    overlap = (
        f"{len(seen.intersection(targets)):,} of {len(set(targets)):,} test targets also occur in "
        f"training, which is {sum(t in seen for t in targets):,} of {len(targets):,} test items."
    )
    if losses.empty:
        return Finding(LOSS_FELL.name, True, f"No loss was reported. {overlap}")
    split = "valid" if losses["valid_loss"].notna().any() else "train"
    curve = losses.set_index("epoch")[f"{split}_loss"]
    first = curve[0]
    kept = curve[kept_epoch]
    fell = bool(kept < first)
    change = f"fell from {first:.3f} to" if fell else f"did not fall: it went from {first:.3f} to"
    message = f"The {split} loss {change} {kept:.3f} in epoch {kept_epoch}. {overlap}"
    return Finding(LOSS_FELL.name, fell, message)


def nothing_trained(reason: str) -> list[Finding]:
    message = f"Not applicable. {reason}"
    return [Finding(check.name, True, message, blocking=check.blocking) for check in TUNING_CHECKS]
