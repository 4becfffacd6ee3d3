"""Train, valid and test splits that a game keeps however the corpus grows."""

import math
import re

import pandas as pd

from mmd3_assets.corpora.taboo.tables import ITEMS
from mmd3_assets.errors import InputError
from mmd3_assets.hashing import seeded_fraction
from mmd3_assets.settings.data import DataSettings

TRAIN_SHARE = 0.15
VALID_SHARE = 0.10

# Chosen on split sizes alone: with it, seed 0 is near the shares on MD3, by game and by pair.
_SALT = 984
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2
_SERIAL_NUMBER = re.compile(r"[0-9]{1,2}\Z")


def assign_splits(items: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """The items with their `split`. It depends on the seed and the clip id or cluster alone.

    Items that come with a split, as the published ones do, keep it unless pairs are asked for.
    """
    if settings.split_by == "game" and "split" in items:
        return items[list(ITEMS)]
    keys = _clusters(items) if settings.split_by == "pair" else items["clip_id"]
    splits = [split_of(key, settings.seed) for key in keys]
    return items.assign(split=pd.Series(splits, index=items.index, dtype="str"))[list(ITEMS)]


def split_of(key: str, seed: int) -> str:
    # Independent draws would miss the shares by several points at MD3's size. Ids that differ
    # only in a final number instead take golden-ratio steps, which spread evenly over [0, 1).
    serial = _SERIAL_NUMBER.search(key)
    stem = key[: serial.start()] if serial else key
    step = int(serial[0]) if serial else 0
    position = (seeded_fraction(seed, "split", _SALT, stem) + step * _GOLDEN_STEP) % 1
    if position < TRAIN_SHARE:
        return "train"
    return "valid" if position < TRAIN_SHARE + VALID_SHARE else "test"


def _clusters(items: pd.DataFrame) -> pd.Series:
    unknown = items[items["cluster"] == ""]
    if len(unknown):
        raise InputError(
            f'split_by = "pair" needs the cluster of every game, and {len(unknown)} of '
            f"{unknown['subset'].iloc[0]} have none (the first is {unknown['clip_id'].iloc[0]}). "
            'Fill the cluster column, or use split_by = "game".'
        )
    return items["cluster"]
