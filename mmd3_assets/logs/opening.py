"""Tell a log from any other table by its content, and open it."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import FileProblem
from mmd3_assets.files.encoding import as_utf8, rough_text
from mmd3_assets.files.json_records import json_values
from mmd3_assets.files.reading import content_of, error_of, first_bytes
from mmd3_assets.logs.inspect_ai import ARCHIVE_FAULTS, inspect_archive, inspect_log, is_inspect
from mmd3_assets.logs.lm_eval import is_lm_eval, lm_eval_log
from mmd3_assets.logs.promptfoo import is_promptfoo_result, promptfoo_log, promptfoo_results
from mmd3_assets.logs.samples import Log

_HEAD_BYTES = 2**20
_SIGNS = re.compile(r'"(?:doc_id|eval|evalId|promptIdx|gradingResult|group_subtasks)"\s*:')


@contextmanager
def opened_log(path: Path, encoding: str = "") -> Iterator[Log | None]:
    """The file as a log, or None if it is none.

    Samples are read as they are used, so faults are explained until the block ends.
    """
    try:
        yield _log(path, encoding)
    except FileProblem as problem:
        raise error_of(path, problem) from problem
    except (*ARCHIVE_FAULTS, zlib.error) as error:
        raise InputError(f"{path}: this archive is cut off or damaged.") from error
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        cause = f"it looks like a log, but a sample is not as that tool writes one ({error!r})."
        raise InputError(f"{path}: {cause}") from error


def _log(path: Path, encoding: str) -> Log | None:
    head = _head(path)
    if head.startswith(b"PK\x03\x04"):
        is_inspects = path.suffix == ".eval" or re.search(rb"_journal/|header\.json", head[:200])
        return inspect_archive(path) if is_inspects else None
    start = rough_text(head, encoding).lstrip()
    if not (start.startswith(("{", "[")) and _SIGNS.search(start)):
        return None
    values = json_values(as_utf8(content_of(path), encoding).decode())
    row, first = next(values)
    lines: Iterator[tuple[int, Any]] = chain([(row, first)], values)
    if isinstance(first, list):  # The samples, saved as one array.
        lines = enumerate(first, 1)
        first = first[0] if first else None
        if not isinstance(first, dict):
            return None
    if is_lm_eval(first):
        return lm_eval_log(lines, path.name)
    if is_promptfoo_result(first):
        return promptfoo_log(lines)
    if is_inspect(first):
        return inspect_log(first, first.get("samples") or [])
    results = promptfoo_results(first)
    if results:
        return promptfoo_log(enumerate(results, 1))
    if "group_subtasks" in first:
        raise FileProblem(
            "it holds only lm-eval's totals. Run lm-eval with --log_samples, and give the "
            "samples_*.jsonl files."
        )
    return None


def _head(path: Path) -> bytes:
    """The file's start. Empty for a pipe, and where the reader of tables has a better message."""
    with suppress(OSError, EOFError, zlib.error):
        if path.is_file():
            return first_bytes(path, _HEAD_BYTES)
    return b""
