"""What is particular to pairs from sheets: how many are needed, who wrote them, and which not."""

import math
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.intervals import detectable_gap
from mmd3_assets.stats.outcomes import Outcomes
from mmd3_assets.stats.subsets import SubsetItems

DIFFERING_SHARE = 0.12  # Of pairs, those that a model is expected to get right on one side only.
UNNAMED = "unnamed"  # Ends the name of the cluster that has the rows with no writer.
_SKIPPING_LEVEL = 0.005  # For each of four tests, so that a fair sheet is seldom doubted.


class SheetFacts(NamedTuple):
    """About a variety that speakers wrote, beside the reference from which it was drawn."""

    is_copied: Flags  # Its rows that have their original's very words.
    is_skipped: Flags  # The reference's rows that are in a sheet, and that nobody wrote.
    is_selective: bool  # The skipped rows are proven to be unlike the written ones.
    writers: Floats  # How many pairs that differ each has written.

    @property
    def even_writers(self) -> float:
        """How many writers with equal shares these are worth (Kish)."""
        return self.writers.sum() ** 2 / max((self.writers**2).sum(), 1)

    def are_too_uneven(self, support: Support) -> bool:
        return round(self.even_writers, 6) < _fewest_even_writers(support)

    def lacking(self, support: Support) -> tuple[int, int]:
        """The further pairs and the further writers with which there are enough writers."""
        fewest = _fewest_even_writers(support)
        by_share = math.ceil(round(fewest - self.even_writers, 6))
        writers = max(max(support.clusters, 2) - len(self.writers), by_share, 0)
        if not writers:
            return 0, 0
        pairs = np.arange(writers, writers * self.writers.max(initial=1) + 1)
        even = (self.writers.sum() + pairs) ** 2 / ((self.writers**2).sum() + pairs**2 / writers)
        return int(pairs[np.argmax(even.round(6) >= fewest)]), writers


class SheetFaults(NamedTuple):
    """Of a variety's written rows, how many add less than they could."""

    written: int = 0
    copied: int = 0
    unsigned: int = 0  # With the rows of the writer whom they join.


def sheet_faults(items: SubsetItems, given: pd.DataFrame) -> SheetFaults:
    unsigned = items.rows["cluster"].str.endswith(UNNAMED)
    return SheetFaults(len(items.rows), int(_are_copies(items, given).sum()), int(unsigned.sum()))


def pairs_for_margin(margin: float, support: Support) -> int:
    """The pairs with which a model that has no gap passes at least four times in five.

    The size is that of a two-sided test, which leaves room for few writers' uncertain spread.
    """
    of_one_pair = detectable_gap(math.sqrt(DIFFERING_SHARE), max(support.clusters, 2) - 1)
    return max(math.ceil((of_one_pair.item() / margin) ** 2), support.items)


def sheet_facts(
    items: SubsetItems,
    originals: SubsetItems,
    skipped: pd.Series,
    given: pd.DataFrame,
    subset: Outcomes,
    reference: Outcomes,
) -> SheetFacts:
    """`skipped` has the pair ids of the sheets' empty rows, and `given` the corpus's own items."""
    partners = subset.partners_in(reference)
    is_paired = (partners != NONE) & subset.counted
    is_copied = is_paired & _are_copies(items, given)
    is_skipped = originals.rows["pair_id"].isin(skipped).to_numpy(bool) & reference.counted
    written = partners[is_paired & reference.counted[partners]]
    clusters = subset.items.clusters
    assert clusters is not None  # Every row of a sheet has a writer, if only an unnamed one.
    by_writer = np.bincount(clusters[subset.counted & ~is_copied])
    return SheetFacts(
        is_copied,
        is_skipped,
        _differ(originals, reference, written, np.flatnonzero(is_skipped)),
        by_writer[by_writer > 0].astype(float),
    )


def _fewest_even_writers(support: Support) -> float:
    """Half of those that are required, so that a few token rows cannot stand for a writer."""
    return support.clusters / 2


def _are_copies(items: SubsetItems, given: pd.DataFrame) -> Flags:
    """A copy of any of a pair's given sides is a copy, as the reference may have changed since."""
    sides = given[given["pair_id"].isin(items.rows["pair_id"])]
    return _wordings(items.rows).isin(_wordings(sides))


def _wordings(rows: pd.DataFrame) -> pd.MultiIndex:
    plain = (unicodedata.normalize("NFKD", text).casefold() for text in rows["text"])
    letters = ["".join(filter(str.isalnum, text)) for text in plain]
    return pd.MultiIndex.from_arrays([rows["pair_id"].tolist(), letters])


def _differ(originals: SubsetItems, reference: Outcomes, written: Codes, skipped: Codes) -> bool:
    """Whether the rows differ in the model's score on them, their length, label or category."""
    if not len(written) or not len(skipped):
        return False
    from scipy import stats  # Slow to import, and often not needed.

    p_values = []
    for values in (reference.score, originals.rows["text"].str.len().to_numpy(float)):
        if np.ptp(values[[*written, *skipped]]):
            p_values.append(stats.mannwhitneyu(values[written], values[skipped]).pvalue)
    items = reference.items
    groupings = [groups.codes for groups in items.categories.values()]
    for codes in [*groupings, items.label] if items.labels else groupings:
        size = codes.max() + 2
        passed_over, done = (
            np.bincount(codes[rows] + 1, None, size) for rows in (skipped, written)
        )
        asked = passed_over + done
        tails = stats.hypergeom.sf(passed_over - 1, asked.sum(), asked, len(skipped))
        p_values.append(tails.min() * np.count_nonzero(asked))
    return bool(min(p_values, default=1) < _SKIPPING_LEVEL)
