"""Checks on one subset's games and items. Each finding lists the clip ids at fault."""

import re
from collections.abc import Sequence

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.suites import Expectation, run_suite
from mmd3_assets.corpus.masking import has_clue
from mmd3_assets.corpus.matching import holds_target
from mmd3_assets.corpus.tables import ITEMS, UNSPLIT_ITEMS
from mmd3_assets.corpus.turns import parse_turns
from mmd3_assets.files.problems import listed
from mmd3_assets.settings.data import DataSettings, Support
from mmd3_assets.vocabulary import DESCRIBER, GUESSER, MASK, MASKED_LINE, SPLITS

SCHEMA = Check("schema", "Items have their columns, unique ids and labelled turns.", blocking=True)
ONE_MASK = Check("one_mask", "Each item has one mask, which ends it.", blocking=True)
TARGET_HIDDEN = Check("target_hidden", "No item shows its target.", blocking=True)
HAS_CLUE = Check("has_clue", "Each item has a clue from the describer.", blocking=True)
SPLITS_DISJOINT = Check("splits_disjoint", "No game is in two splits.", blocking=True)
SLICE_SUPPORT = Check("slice_support", "The test split has enough items and speaker pairs.")
SET_ASIDE_SHARE = Check("set_aside_share", "Few of the won games are set aside.")

ITEM_CHECKS = (SCHEMA, ONE_MASK, TARGET_HIDDEN, HAS_CLUE)
SPLIT_CHECKS = (SPLITS_DISJOINT, SLICE_SUPPORT)
GAME_CHECKS = (SET_ASIDE_SHARE,)

_LABELLED_LINE = re.compile(f"(?:{DESCRIBER}|{GUESSER}):")


def _expect(fault: str, column: str, *values: object, known_defect: bool = False) -> Expectation:
    arguments = {"value_set": list(values)}
    return Expectation(fault, "ExpectColumnValuesToBeInSet", column, arguments, known_defect)


_SUITES = {
    SCHEMA: [
        _expect("an empty id, subset, target or text", "filled", True),
        Expectation("a repeated clip id", "ExpectColumnValuesToBeUnique", "clip_id"),
        _expect("a turn without a role", "labelled", True, known_defect=True),
    ],
    ONE_MASK: [
        _expect("no mask at the end", "last_line", MASKED_LINE),
        _expect("a mask before the end", "earlier_masks", 0, known_defect=True),
    ],
    TARGET_HIDDEN: [_expect("the target in view", "shows_target", False, known_defect=True)],
    HAS_CLUE: [_expect("no clue", "has_clue", True, known_defect=True)],
}
_SPLIT_SUITE = [
    _expect("an unknown split", "split", *SPLITS),
    _expect("a place in two splits", "splits_of_clip", 1),
    _expect("a speaker pair that is in two splits", "splits_of_pair", 0, 1),
    _expect("another split than the source's", "follows_source", True),
]


def check_items(items: pd.DataFrame, *, published: bool = False) -> list[Finding]:
    """One finding for each of `ITEM_CHECKS`, on items with or without their split.

    With `published`, the kinds of defect that those splits are known for only warn.
    """
    if wrong := _wrong_columns(items):
        message = f"The table lacks these columns, or has another type: {listed(wrong)}."
        return [Finding(check.name, False, message, blocking=True) for check in ITEM_CHECKS]
    rules = [rule for suite in _SUITES.values() for rule in suite]
    failing = iter(run_suite("items", rules, _facts(items)))
    return [
        _finding(check, items, [(rule, next(failing)) for rule in suite], published)
        for check, suite in _SUITES.items()
    ]


def check_splits(
    items: pd.DataFrame,
    settings: DataSettings,
    support: Support,
    *,
    source: pd.DataFrame | None = None,
) -> list[Finding]:
    """One finding for each of `SPLIT_CHECKS`. `source` is what these items were rewritten from."""
    splits = items["split"].fillna("")
    pairs = splits.groupby(items["cluster"]).transform("nunique")
    expected = {} if source is None else dict(zip(source["clip_id"], source["split"], strict=True))
    facts = pd.DataFrame(
        {
            "split": splits,
            "splits_of_clip": splits.groupby(items["clip_id"]).transform("nunique"),
            "splits_of_pair": pairs if settings.split_by == "pair" else 0,
            "follows_source": [
                expected.get(clip_id, split) == split
                for clip_id, split in zip(items["clip_id"], splits, strict=True)
            ],
        }
    )
    outcomes = list(zip(_SPLIT_SUITE, run_suite("splits", _SPLIT_SUITE, facts), strict=True))
    return [_finding(SPLITS_DISJOINT, items, outcomes), _check_support(items, support)]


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


def _check_support(items: pd.DataFrame, support: Support) -> Finding:
    test = items[items["split"] == "test"]
    pairs = test["cluster"][test["cluster"] != ""].nunique()
    passed = len(test) >= support.items and not 0 < pairs < support.clusters
    has, needs = f"{len(test):,} items", f"{support.items:,} items"
    if pairs:
        has += f" from {pairs:,} speaker pairs"
        needs += f" and {support.clusters:,} pairs"
    verdict = "" if passed else f", and is unsupported: it needs {needs}"
    return Finding(SLICE_SUPPORT.name, passed, f"The test split has {has}{verdict}.")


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


def _finding(
    check: Check,
    items: pd.DataFrame,
    outcomes: Sequence[tuple[Expectation, list[int]]],
    published: bool = False,
) -> Finding:
    failed = [(rule, rows) for rule, rows in outcomes if rows]
    if not failed:
        return Finding(check.name, True, check.description, blocking=check.blocking)
    blocking = not (published and all(rule.known_defect for rule, _ in failed))
    faults = "; ".join(f"{len(rows):,} with {rule.fault}" for rule, rows in failed)
    kept = "" if blocking else ", kept as published so that results compare with the paper's"
    positions = sorted({position for _, rows in failed for position in rows})
    offenders = list(dict.fromkeys(items["clip_id"].fillna("").iloc[positions]))
    return Finding(
        check.name, False, f"Of {len(items):,} items, {faults}{kept}.", offenders, blocking
    )
