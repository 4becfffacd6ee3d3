"""Rewrites that were made elsewhere, read from a table."""

from collections.abc import Mapping
from pathlib import Path

from mmd3_assets.corpora.taboo.rewrite.outcome import RewriteOutcome, pair_with_source, spoken_turns
from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field
from mmd3_assets.files.mapper import read_rows

NOT_IN_SOURCE = "not_in_source"
_FIELDS = (
    Field("clip_id", required=True, filled=True),
    Field("text", ("transcript", "conversation"), required=True),
    Field("subset"),
)


def read_rewrites(
    path: Path, name: str, texts: Mapping[str, str], encoding: str = ""
) -> dict[str, RewriteOutcome]:
    """One outcome for each source item, and for each row that belongs to none."""
    table = read_rows(path, _FIELDS, encoding=encoding)
    rows = table.rows
    if "subset" in rows and rows["subset"].str.strip().nunique() > 1:
        rows = rows[rows["subset"].str.strip() == name]
        if rows.empty:
            raise InputError(f"{path}: it holds several subsets, and none of them is {name}.")
    supplied: dict[str, str] = {}
    for row, clip_id, rewrite in zip(rows.index, rows["clip_id"], rows["text"], strict=True):
        if supplied.setdefault(clip_id, rewrite) != rewrite:
            raise table.error(row, f"{clip_id} already has another rewrite in an earlier row")
    if texts and supplied.keys().isdisjoint(texts):
        raise InputError(
            f"{path}: none of its clip ids is in the source of {name}, whose ids look like "
            f"{next(iter(texts))}. Was it made from another corpus?"
        )
    outcomes = {
        clip_id: _supplied_outcome(text, supplied.get(clip_id, ""))
        for clip_id, text in texts.items()
    }
    return outcomes | {
        key: RewriteOutcome(lost=NOT_IN_SOURCE) for key in supplied if key not in texts
    }


def _supplied_outcome(source_text: str, text: str) -> RewriteOutcome:
    if not text.strip():
        return RewriteOutcome(lost="not_in_file")
    return pair_with_source(source_text, spoken_turns(text), "supplied")
