"""A table's pieces as the bytes of one file. Most formats hold one piece at a time."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mmd3_assets.cli.common.options import ExportFormat
from mmd3_assets.errors import InputError
from mmd3_assets.files.writing import render_table
from mmd3_assets.report.common.markup import latex_table, markdown_table

Form = ExportFormat | Literal["guarded-csv"]
MOST_HELD_BYTES = 100 * 2**20


def rendered(frame: pd.DataFrame, format: Form, notice: str) -> bytes:
    head = notice and f"{notice}\n\n"
    if format == "markdown":
        return f"{head}{markdown_table(frame)}\n".encode()
    if format == "latex":
        return f"{head}{latex_table(frame)}".encode()
    # A file travels without the messages of the command that wrote it.
    return render_table(frame.assign(notice=notice) if notice else frame, format)


def streamed(pieces: Iterable[pd.DataFrame], format: Form, notice: str) -> Iterator[bytes]:
    """The pieces have the same columns, and no title holds a line break."""
    if format == "parquet":
        yield from _parquet(piece.assign(notice=notice) if notice else piece for piece in pieces)
    elif format in ("csv", "guarded-csv", "jsonl"):
        for number, piece in enumerate(pieces):
            content = rendered(piece, format, notice)
            yield content.partition(b"\n")[2] if number and format != "jsonl" else content
    else:
        yield rendered(_held(pieces, format), format, notice)


def _parquet(pieces: Iterator[pd.DataFrame]) -> Iterator[bytes]:
    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    if (first := next(tables, None)) is None:
        return
    with pq.ParquetWriter(sink := io.BytesIO(), first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield _taken(sink)
    yield _taken(sink)


def _taken(sink: io.BytesIO) -> bytes:
    content = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return content


def _held(pieces: Iterable[pd.DataFrame], format: str) -> pd.DataFrame:
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + piece.memory_usage(deep=True).sum()) > MOST_HELD_BYTES:
            raise InputError(
                f"As {format}, these questions pass the limit of {MOST_HELD_BYTES // 2**20} MiB. "
                "Write csv, jsonl or parquet, or choose a --task or a --subset."
            )
    return pd.concat(held, ignore_index=True) if held else pd.DataFrame()
