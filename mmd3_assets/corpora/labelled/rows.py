"""The rows that every labelled corpus is read into, and the checks on them."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.items import check_support
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.fields import plain_texts
from mmd3_assets.files.frames import NONE, Columns, counts, table, text
from mmd3_assets.files.wording import listed, plural, printable, shown
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.outcomes import codes_of, joined
from mmd3_assets.tasks.chats import shown_chats
from mmd3_assets.vocabulary import SPLITS

ROWS: Columns = {
    **text("clip_id subset split target text cluster pair_id category choices"),
    **text("file"),
    **counts("row"),
    **text("fault"),  # What the reader found wrong with it.
    **text("set_aside"),  # Why it is no item.
}
ITEMS: Columns = text(
    "clip_id subset split target text cluster source method task pair_id category choices"
)
REPEATED = "same text as "  # Starts the name of a cluster that the corpus did not give.

SCHEMA = Check("schema", "Every row has a text, a label, a split and its own id.", blocking=True)
LABELS = Check("known_labels", "Every label is a known one.", blocking=True)
COMPLETE = Check("pairs_complete", "Every pair has both of its sides.")
AGREE = Check("pairs_agree", "Both sides of every pair have the same label.", blocking=True)
DISJOINT = Check("splits_disjoint", "No text, pair or cluster is in two splits.", blocking=True)
SUPPORT = Check("slice_support", "The test split has enough items and clusters.")
ROW_CHECKS = (SCHEMA, LABELS, COMPLETE, AGREE, DISJOINT, SUPPORT)

_NAMED_ROWS = 5


def as_rows(read: pd.DataFrame) -> pd.DataFrame:
    """A reader's rows with every column of `ROWS`. Those that its corpus lacks are left empty."""
    rows = table(read.assign(**{name: "" for name in ROWS if name not in read}), ROWS)
    is_empty = rows["text"] == ""
    # An empty side of a pair is a missing one. Any other empty text fails the schema.
    has_other_side = rows["pair_id"].isin(set(rows["pair_id"][~is_empty]) - {""})
    is_among_texts = rows["subset"].isin(set(rows["subset"][~is_empty]))
    is_missing_side = is_empty & has_other_side & is_among_texts & (rows["set_aside"] == "")
    rows["set_aside"] = rows["set_aside"].mask(is_missing_side, "Its text is empty.")
    return rows.assign(cluster=_clusters(rows))


def _text_codes(rows: pd.DataFrame) -> pd.Series:
    """A code for each row, shared by those that ask the same thing in any case and spacing."""
    plain = plain_texts(shown_chats(rows["text"])) + "\n" + rows["choices"]
    return pd.Series(pd.factorize(plain)[0], rows.index)


def count_clusters(names: pd.Series) -> int:
    """The number of clusters. An item with none is one of its own, unless no item has one."""
    named = names[names != ""]
    return named.nunique() + len(names) - len(named) if len(named) else 0


def _clusters(rows: pd.DataFrame) -> pd.Series:
    """Each row's cluster: the given one, else its partner's, else one for each repeated text.

    A model gives a repeated text the same answer, so its copies are no further evidence.
    """
    named = rows[(rows["cluster"] != "") & (rows["pair_id"] != "")].drop_duplicates("pair_id")
    of_partner = rows["pair_id"].map(named.set_index("pair_id")["cluster"]).astype("str").fillna("")
    given = rows["cluster"].where(rows["cluster"] != "", of_partner).astype("str")
    texts = np.where(rows["text"] != "", _text_codes(rows), NONE)
    linked = joined(texts, codes_of(rows["pair_id"]).codes)
    alike = rows["clip_id"].groupby([rows["subset"], linked])
    is_repeated = (given == "") & (linked != NONE) & (alike.transform("size") > 1)
    return given.mask(is_repeated, REPEATED + alike.transform("first"))


class RowFault(NamedTuple):
    what: str  # Follows "3 rows with".
    rows: pd.Series  # Whether each has it.
    blocks: bool = True
    values: str = ""  # The column to quote beside a row's number.


class RowChecker:
    """Works out each check for all varieties at once, and tells it for one."""

    def __init__(
        self, rows: pd.DataFrame, corpus: Corpus, reference: str, support: Support
    ) -> None:
        self._rows = rows
        self._corpus = corpus
        self._support = support
        self._reference = reference
        self._is_reference = rows["subset"] == reference
        self._in_pair = rows["pair_id"] != ""
        self._places = rows.groupby("subset").indices
        self._has_one_file = rows["file"].nunique() == 1

    def findings(self, subset: str) -> list[Finding]:
        places = self._places.get(subset, [])
        rows = self._rows.iloc[places]
        findings = []
        for check, faults in self._faults.items():
            rows_by_fault = [(fault, rows[fault.rows.iloc[places]]) for fault in faults]
            failed = [(fault, bad) for fault, bad in rows_by_fault if len(bad)]
            findings.append(self._finding(check, failed))
        tested = rows.loc[rows["split"] == "test", "cluster"]
        clusters = count_clusters(tested)
        return [*findings, check_support(len(tested), clusters, self._support, self._corpus.terms)]

    @cached_property
    def _faults(self) -> dict[Check, list[RowFault]]:
        return {
            SCHEMA: self._schema(),
            LABELS: self._labels(),
            COMPLETE: self._missing_sides(),
            AGREE: self._disagreements(),
            DISJOINT: self._leaks(),
        }

    def _schema(self) -> list[RowFault]:
        rows = self._rows
        ids = rows.duplicated(["subset", "clip_id"], keep=False)
        pairs = rows.duplicated(["subset", "pair_id"], keep=False)
        return [
            RowFault("no text", rows["text"] == ""),
            RowFault("no label", (rows["target"] == "") & (not self._corpus.tasks[0].is_free)),
            RowFault("no id", rows["clip_id"] == ""),
            RowFault("the same id", ids & (rows["clip_id"] != ""), values="clip_id"),
            RowFault("the same pair_id in one variety", pairs & self._in_pair, values="pair_id"),
            RowFault(
                "a split other than train, valid and test",
                ~rows["split"].isin(SPLITS),
                values="split",
            ),
            *(
                RowFault(what, rows["fault"] == what, values="target" if "label" in what else "")
                for what in rows["fault"].unique()
                if what
            ),
        ]

    def _labels(self) -> list[RowFault]:
        rows = self._rows
        (task,) = self._corpus.tasks
        labels = rows["target"]
        given = labels != ""
        if task.has_options:
            is_foreign = given & (rows["fault"] == "") & (self._positions < 0)
            return [RowFault("a label that is none of its choices", is_foreign, values="target")]
        if not task.has_labels:
            return []
        declared = self._corpus.labels
        is_shared = labels.isin(set(labels[self._is_reference]))
        is_apart = ~is_shared.groupby(rows["subset"]).transform("any")
        faults = [RowFault(f"no label in common with {self._reference}", is_apart, values="target")]
        if declared:
            what = f"a label other than {listed([shown(label) for label in declared])}"
            return [RowFault(what, given & ~labels.isin(declared), values="target"), *faults]
        is_alone = rows["subset"].groupby(labels).transform("nunique") == 1
        is_alone &= given & ~is_apart & (len(self._places) > 1)
        return [*faults, RowFault("a label that no other variety has", is_alone, False, "target")]

    def _missing_sides(self) -> list[RowFault]:
        pairs = self._rows["pair_id"]
        is_lone = self._in_pair & ~pairs.duplicated(keep=False) & self._is_reference
        lacks_reference = self._in_pair & self._partners.isna()
        return [
            RowFault("no other side, so left out of the pairs", is_lone, False, "pair_id"),
            RowFault(
                f"no side in {self._reference}, so left out of the pairs",
                lacks_reference,
                False,
                "pair_id",
            ),
        ]

    def _disagreements(self) -> list[RowFault]:
        rows = self._rows
        (task,) = self._corpus.tasks
        if task.is_free:  # Two good replies need not be worded alike.
            return []
        partners = self._partners.dropna()
        theirs = rows["target"][partners].set_axis(partners.index)
        ours = rows["target"][partners.index]
        differs = pd.Series(False, rows.index)
        for at in partners.index[(ours != theirs) & (ours != "") & (theirs != "")]:
            # Options may be rewritten with their question, and then keep their places.
            is_reworded = (
                task.has_options
                and self._positions[at] == self._positions[partners[at]] >= 0
                and theirs[at] not in json.loads(rows["choices"][at])
            )
            differs[at] = not (is_reworded or task.is_correct(ours[at], theirs[at]))
        return [
            RowFault(f"another label than its side in {self._reference}", differs, True, "pair_id")
        ]

    def _leaks(self) -> list[RowFault]:
        """What is in two splits. A text or a cluster only warns: it leaks only in tuning."""
        rows = self._rows
        splits = rows["split"].where(rows["split"].isin(SPLITS))

        def is_divided(*keys: pd.Series) -> pd.Series:
            return splits.groupby(list(keys)).transform("nunique") > 1

        texts = is_divided(_text_codes(rows)) & (rows["text"] != "")
        is_named = (rows["cluster"] != "") & ~rows["cluster"].str.startswith(REPEATED)
        clusters = is_divided(rows["subset"], rows["cluster"]) & is_named
        pairs = is_divided(rows["pair_id"]) & self._in_pair
        return [
            RowFault("its pair's other side in another split", pairs, values="pair_id"),
            RowFault("a text that is also in another split", texts, False),
            RowFault("a cluster that is also in another split", clusters, False, "cluster"),
        ]

    @cached_property
    def _partners(self) -> pd.Series:
        """For each row, the index of its pair's row in the reference."""
        pairs = self._rows["pair_id"]
        in_reference = pairs[self._is_reference & self._in_pair].drop_duplicates()
        return pairs.map(pd.Series(in_reference.index, in_reference, dtype="Int64"))

    @cached_property
    def _positions(self) -> pd.Series:
        """The place of each label among its row's choices, or -1."""
        lists = (json.loads(choices or "[]") for choices in self._rows["choices"])
        labelled = zip(lists, self._rows["target"], strict=True)
        places = [options.index(label) if label in options else -1 for options, label in labelled]
        return pd.Series(places, self._rows.index)

    def _finding(self, check: Check, failed: Sequence[tuple[RowFault, pd.DataFrame]]) -> Finding:
        if not failed:
            return Finding(check.name, True, check.description, blocking=check.blocking)
        told = [
            f"{plural(len(bad), 'row')} with {fault.what}: {self._named(bad, fault.values)}"
            for fault, bad in failed
        ]
        where = printable(self._rows["file"].iloc[0]) if self._has_one_file else "The corpus"
        offenders = [place for _, bad in failed for place in self._where(bad)]
        blocks = any(fault.blocks for fault, _ in failed)
        message = f"{where} has {'; '.join(told)}."
        return Finding(check.name, False, message, list(dict.fromkeys(offenders)), blocks)

    def _named(self, bad: pd.DataFrame, values: str) -> str:
        first = bad.head(_NAMED_ROWS)
        places = self._where(first)
        if values:
            quoted = zip(places, first[values], strict=True)
            places = [f"{place} ({shown(value)})" for place, value in quoted]
        named = ", ".join(places)
        return f"{named} and {len(bad) - len(first):,} more" if len(bad) > len(first) else named

    def _where(self, rows: pd.DataFrame) -> list[str]:
        places = "row " + rows["row"].astype("str")
        return (places if self._has_one_file else rows["file"] + " " + places).tolist()
