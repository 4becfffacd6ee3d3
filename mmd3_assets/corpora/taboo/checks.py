"""Checks on one subset's games and items. Each finding lists the clip ids at fault."""

import re

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.items import Expectation, one_of, run_suite, suite_finding
from mmd3_assets.corpora.taboo.masking import has_clue
from mmd3_assets.corpora.taboo.matching import holds_target
from mmd3_assets.corpora.taboo.schema import ITEMS, UNSPLIT_ITEMS, parse_turns
from mmd3_assets.files.wording import listed
from mmd3_assets.settings.policies import DataSettings
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASK, MASKED_LINE

SCHEMA = Check("schema", "Items have their columns, unique ids and labelled turns.", blocking=True)
ONE_MASK = Check("one_mask", "Each item has one mask, which ends it.", blocking=True)
TARGET_HIDDEN = Check("target_hidden", "No item shows its target.", blocking=True)
HAS_CLUE = Check("has_clue", "Each item has a clue from the describer.", blocking=True)
SET_ASIDE_SHARE = Check("set_aside_share", "Few of the won games are set aside.")

ITEM_CHECKS = (SCHEMA, ONE_MASK, TARGET_HIDDEN, HAS_CLUE)
GAME_CHECKS = (SET_ASIDE_SHARE,)

_LABELLED_LINE = re.compile(f"(?:{DESCRIBER}|{GUESSER}):")


_SUITES = {
    SCHEMA: [
        one_of("an empty id, subset, target or text", "filled", True),
        Expectation("a repeated clip id", "ExpectColumnValuesToBeUnique", "clip_id"),
        one_of("a turn without a role", "labelled", True, known_defect=True),
    ],
    ONE_MASK: [
        one_of("no mask at the end", "last_line", MASKED_LINE),
        one_of("a mask before the end", "earlier_masks", 0, known_defect=True),
    ],
    TARGET_HIDDEN: [one_of("the target in view", "shows_target", False, known_defect=True)],
    HAS_CLUE: [one_of("no clue", "has_clue", True, known_defect=True)],
}


def check_items(items: pd.DataFrame, *, published: bool = False) -> list[Finding]:
    """One finding for each of `ITEM_CHECKS`, on items with or without their split.

    With `published`, the kinds of defect that those splits are known for only warn.
    """
    wrong = _wrong_columns(items)
    if wrong:
        message = f"The table lacks these columns, or has another type: {listed(wrong)}."
        return [Finding(check.name, False, message, blocking=True) for check in ITEM_CHECKS]
    rules = [rule for suite in _SUITES.values() for rule in suite]
    failing = iter(run_suite("items", rules, _facts(items)))
    return [
        suite_finding(check, items, [(rule, next(failing)) for rule in suite], published)
        for check, suite in _SUITES.items()
    ]


def check_games(games: pd.DataFrame, settings: DataSettings) -> list[Finding]:
    """One finding for each of `GAME_CHECKS`."""
    aside = games[games["status"] == "set_aside"]
    share = len(aside) / len(games) if len(games) else 0.0
    passed = share <= settings.max_set_aside
    message = f"{len(aside):,} of {len(games):,} won games ({share:.1%}) are set aside"
    if not passed:
        message += f", which is over the limit of {settings.max_set_aside:.1%}"
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in aside["reason"].value_counts().items())
    message += f": {reasons}." if reasons else "."
    return [
        Finding(SET_ASIDE_SHARE.name, passed, message, [] if passed else list(aside["clip_id"]))
    ]


def _wrong_columns(items: pd.DataFrame) -> list[str]:
    types = ITEMS if "split" in items else UNSPLIT_ITEMS
    return [
        name for name, dtype in types.items() if name not in items or items[name].dtype != dtype
    ]


def _facts(items: pd.DataFrame) -> pd.DataFrame:
    """What the suites judge. It has no nulls, which expectations would pass over."""
    core = items[["clip_id", "subset", "target", "text"]].fillna("").reset_index(drop=True)
    texts = core["text"].tolist()
    return pd.DataFrame(
        {
            "clip_id": core["clip_id"],
            "filled": (core != "").all(axis="columns"),
            "labelled": [all(map(_LABELLED_LINE.match, text.split("\n"))) for text in texts],
            "last_line": [text.rpartition("\n")[2] for text in texts],
            "earlier_masks": [text.removesuffix(MASK).count(MASK) for text in texts],
            "shows_target": list(map(holds_target, texts, core["target"])),
            "has_clue": [has_clue(parse_turns(text)) for text in texts],
        }
    )
