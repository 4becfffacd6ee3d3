"""The rows that every labelled corpus is read into, before any is checked or set aside."""

import numpy as np
import pandas as pd

from mmd3_assets.files.values import plain_texts
from mmd3_assets.frames import NONE, Columns, counts, table, text
from mmd3_assets.stats.outcomes import codes_of, joined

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


def text_codes(rows: pd.DataFrame) -> pd.Series:
    """A code for each row, shared by those that ask the same thing in any case and spacing."""
    plain = plain_texts(rows["text"]) + "\n" + rows["choices"]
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
    texts = np.where(rows["text"] != "", text_codes(rows), NONE)
    linked = joined(texts, codes_of(rows["pair_id"]).codes)
    alike = rows["clip_id"].groupby([rows["subset"], linked])
    is_repeated = (given == "") & (linked != NONE) & (alike.transform("size") > 1)
    return given.mask(is_repeated, REPEATED + alike.transform("first"))
