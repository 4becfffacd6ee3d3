"""What every tool's log comes down to: samples, and their table of text.

The table's columns have the names that an audit gives them.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import cell_text, check_rows, text_of_values
from mmd3_assets.files.fields import text_keys
from mmd3_assets.files.json_records import ABSENT, field_at, field_names

# These start the names of the columns that the log itself brings.
RUN = "run: "
SCORE = "score: "
_LONGEST_TEXT = 2_000
_PROMPTS_HELD = 1_000  # All of a log's prompts together may not fit in memory.
_BULK = ("events", "messages", "attachments", "eval.", "arguments.", "model_usage", "output.")


class Sample(NamedTuple):
    row: int  # Its line, or its place in the log.
    name: str  # The tool's own id, which another run gives it too.
    item: str  # The same for every repeat of one question.
    fields: Mapping[str, Any]  # What dotted names reach.
    scores: Mapping[str, Any]
    run: Mapping[str, str]  # Such as its filter or its model. Rows that differ here do not mix.
    text: Any  # What a reader is shown.
    prompt: Sequence[Any]  # All that the model was given, its options included.
    expected: Any
    answer: Any
    errored: bool = False
    options: int = 0  # How many answers it had to choose from, where that is known.
    turn: str = ""  # What one run has only once, where the log shows that.


class Log(NamedTuple):
    tool: str
    task: str
    samples: Iterator[Sample]
    holder: str  # The field under which the tool keeps the user's own.
    standard_scores: str  # A pattern for the names of the tool's own higher-is-better scores.
    errors_fail: bool = False  # Whether the tool's own figure counts an error, or leaves it out.
    doubt: str = ""  # Why no pass may rest on it.
    reported: Mapping[str, float] = {}  # Its own figures, by score.
    if_doubled: str = ""  # What to do about a turn that is there twice.
    setup: str = ""  # A fingerprint of how the model was asked, where the log shows all of that.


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


def _keys_of(prompts: list[str]) -> list[str]:
    return text_keys(pd.Series(pd.array(text_of_values(prompts), dtype="str"))).tolist()


def _cells(sample: Sample) -> dict[str, str]:
    return {
        "name": sample.name,
        "item": sample.item,
        "errored": "1" if sample.errored else "",
        "turn": sample.turn,
        "blind": str(1 / sample.options if sample.options > 1 else 0),
        "logged text": _text(sample.text)[-_LONGEST_TEXT:],
        "expected": _text(sample.expected)[-_LONGEST_TEXT:],
        "answer": _text(sample.answer)[-_LONGEST_TEXT:],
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
