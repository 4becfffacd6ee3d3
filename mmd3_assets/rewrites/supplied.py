"""Rewrites that were made elsewhere, from a file."""

from collections.abc import Callable, Mapping
from pathlib import Path

from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field
from mmd3_assets.files.mapper import read_rows
from mmd3_assets.rewrites.outcomes import NOT_IN_SOURCE, RewriteOutcome

_FIELDS = (
    Field("clip_id", ("id",), required=True, filled=True),
    Field("text", ("transcript", "conversation"), required=True),
    Field("subset"),
)


def read_rewrites(
    path: Path,
    name: str,
    texts: Mapping[str, str],
    held_to_source: Callable[[str, str], RewriteOutcome],
    encoding: str = "",
) -> dict[str, RewriteOutcome]:
    """One outcome for each source item, and for each row that belongs to none.

    `held_to_source` takes an item's id and the text that the file has for it.
    """
    table = read_rows(path, _FIELDS, encoding=encoding)
    rows = table.rows
    if "subset" in rows and rows["subset"].nunique() > 1:
        rows = rows[rows["subset"] == name]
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
        clip_id: held_to_source(clip_id, supplied[clip_id])
        if supplied.get(clip_id)
        else RewriteOutcome(lost="not_in_file")
        for clip_id in texts
    }
    return outcomes | {
        key: RewriteOutcome(lost=NOT_IN_SOURCE) for key in supplied if key not in texts
    }
