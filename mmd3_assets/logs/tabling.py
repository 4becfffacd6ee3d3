"""A log's samples as a table of text, under the names that an audit gives its columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import cell_text, text_of_values
from mmd3_assets.files.problems import check_rows
from mmd3_assets.files.values import text_keys
from mmd3_assets.files.wording import listed
from mmd3_assets.logs.samples import Log, Sample
from mmd3_assets.nested import ABSENT, field_at, field_names

# These start the names of the columns that the log itself brings.
RUN = "run: "
SCORE = "score: "
_LONGEST_TEXT = 2_000
_PROMPTS_HELD = 1_000  # All of a log's prompts together may not fit in memory.
_BULK = ("events", "messages", "attachments", "eval.", "arguments.", "model_usage", "output.")


class LogTable(NamedTuple):
    rows: pd.DataFrame
    missing: list[str]  # The titles that no sample has.
    fields: list[str]  # Those that could be named.


def log_table(log: Log, path: Path, titles: Mapping[str, str]) -> LogTable:
    """A row of text for each sample. `titles` has the field that each further column comes from."""
    records: list[dict[str, str]] = []
    numbers: list[int] = []
    present: set[str] = set()
    fields: list[str] = []
    prompts: list[str] = []
    keys: list[str] = []
    for sample in log.samples:
        named = {name: _field(log, sample, title) for name, title in titles.items()}
        present.update(name for name, value in named.items() if value is not ABSENT)
        fields = fields or _offered(log, sample)
        records.append(_cells(sample) | {name: _text(value) for name, value in named.items()})
        numbers.append(sample.row)
        check_rows(len(numbers))
        prompts.append("\n".join(filter(None, map(_text, sample.prompt))))
        if len(prompts) == _PROMPTS_HELD:
            keys += _keys_of(prompts)
            prompts.clear()
    if not records:
        raise InputError(f"{path}: this {log.tool} log has no samples.")
    columns = dict.fromkeys(name for record in records for name in record)
    rows = {
        name: pd.array(text_of_values([record.get(name) for record in records]), dtype="str")
        for name in columns
    }
    rows["text_key"] = pd.array(keys + _keys_of(prompts), dtype="str")
    missing = [name for name in titles if name not in present]
    return LogTable(pd.DataFrame(rows, index=numbers), missing, fields)


def no_such_field(path: Path, table: LogTable, title: str) -> InputError:
    return InputError(f"{path}: no sample has {title}. Its fields: {listed(table.fields, 30)}.")


def _keys_of(prompts: list[str]) -> list[str]:
    return text_keys(pd.Series(pd.array(text_of_values(prompts), dtype="str"))).tolist()


def _cells(sample: Sample) -> dict[str, str]:
    return {
        "name": sample.name,
        "item": sample.item,
        "errored": "1" if sample.errored else "",
        "turn": sample.turn,
        "blind": str(1 / sample.options if sample.options > 1 else 0),
        "own text": _text(sample.text)[-_LONGEST_TEXT:],
        "own expected": _text(sample.expected)[-_LONGEST_TEXT:],
        "own answer": _text(sample.answer)[-_LONGEST_TEXT:],
        **{RUN + name: _text(value) for name, value in sample.run.items()},
        **{SCORE + name: _text(value) for name, value in sample.scores.items()},
    }


def _field(log: Log, sample: Sample, title: str) -> Any:
    """The value that a title names, or ABSENT. A user's own field needs no prefix of the tool's."""
    scorer = title.removeprefix("scores.").removesuffix(".value")
    tried = (
        field_at(dict(sample.run), title),
        field_at(dict(sample.scores), scorer.replace(".value.", ".")),
        field_at(sample.fields, title),
        field_at(sample.fields, f"{log.holder}.{title}"),
    )
    return next((value for value in tried if value is not ABSENT), ABSENT)


def _offered(log: Log, sample: Sample) -> list[str]:
    names = [name for name in field_names(dict(sample.fields), 2) if not name.startswith(_BULK)]
    users_fields = [name for name in names if name.startswith(f"{log.holder}.")]
    return list(dict.fromkeys([*users_fields, *sample.run, *sample.scores, *names]))


def _text(value: Any) -> str:
    """A value as a cell. lm-eval writes a single answer as a list."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return "" if value is ABSENT else cell_text(value).strip()
