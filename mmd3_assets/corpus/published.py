"""The paper's frozen splits, read as they are, defects included."""

import pandas as pd

from mmd3_assets.corpus.matching import partly_visible
from mmd3_assets.corpus.rows import require_filled
from mmd3_assets.corpus.sources import Corpus, source_files
from mmd3_assets.corpus.tables import ITEMS, cluster_of
from mmd3_assets.files.reading import Table, read_table
from mmd3_assets.frames import typed_frame
from mmd3_assets.vocabulary import SPLITS

_COLUMNS = ["clip_id", "transcript", "target_word"]
_ALIASES = {"transcript": ["text"], "target_word": ["target"]}


def read_published(corpus: Corpus, subset: str) -> pd.DataFrame:
    """The items of one subset, each with the split of the file that it is in."""
    source = corpus.derived.get(subset, "")
    origin = (source, "published" if source else "", "given")
    rows = []
    for split, path in zip(SPLITS, source_files(corpus, subset), strict=True):
        table = read_table(path, required=_COLUMNS, aliases=_ALIASES)
        if source:  # The rewriter failed on the longest conversations of en-MV, and left nulls.
            table = Table(path, table.rows[table.rows["transcript"] != ""])
        require_filled(table, _COLUMNS)
        for clip_id, text, target in table.rows[_COLUMNS].itertuples(index=False):
            cluster, visible = cluster_of(clip_id), partly_visible(text, target)
            rows.append((clip_id, subset, split, target, text, cluster, *origin, visible))
    return typed_frame(rows, ITEMS)
