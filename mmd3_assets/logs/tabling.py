"""A log's samples as a table of text, under the names that an audit gives its columns."""

from collections.abc import Iterator, Mapping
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

RUN, SCORE = "run: ", "score: "  # Start the names of the columns that the log itself brings.
_LONGEST_TEXT = 2_000
_PROMPTS_HELD = 1_000  # All of a log's prompts together may not fit in memory.
_BULK = ("events", "messages", "attachments", "eval.", "arguments.", "model_usage", "output.")


class LogTable(NamedTuple):
    rows: pd.DataFrame
    missing: list[str]  # The titles that no sample has.
    fields: list[str]  # Those that could be named.


def log_table(log: Log, path: Path, titles: Mapping[str, str]) -> LogTable:
    """`titles` has the field that each further column comes from."""
    records, numbers, found = list[dict[str, str]](), list[int](), set[str]()
    fields: list[str] = []
    prompts, keys = list[str](), list[str]()
    for sample in log.samples:
        named = {name: _field(log, sample, title) for name, title in titles.items()}
        found.update(name for name, value in named.items() if value is not ABSENT)
        fields = fields or _offered(log, sample)
        records.append(dict(_cells(sample)) | {n: _text(value) for n, value in named.items()})
        numbers.append(sample.row)
        check_rows(len(numbers))
        prompts.append("\n".join(filter(None, map(_text, sample.prompt))))
        if len(prompts) == _PROMPTS_HELD:
            keys += _keys_of(prompts)
            prompts.clear()
    if not records:
        raise InputError(f"{path}: this {log.tool} log has no samples.")
    columns = dict.fromkeys(name for record in records for name in record)
    rows = {n: pd.array(text_of_values([r.get(n) for r in records]), dtype="str") for n in columns}
    rows["text_key"] = pd.array(keys + _keys_of(prompts), dtype="str")
    missing = [name for name in titles if name not in found]
    return LogTable(pd.DataFrame(rows, index=numbers), missing, fields)


def no_such_field(path: Path, table: LogTable, title: str) -> InputError:
    return InputError(f"{path}: no sample has {title}. Its fields: {listed(table.fields, 30)}.")


def _keys_of(prompts: list[str]) -> list[str]:
    return text_keys(pd.Series(pd.array(text_of_values(prompts), dtype="str"))).tolist()


def _cells(sample: Sample) -> Iterator[tuple[str, str]]:
    yield from (("name", sample.name), ("item", sample.item), ("errored", "1" * sample.errored))
    yield "turn", sample.turn
    yield "blind", str(1 / sample.options if sample.options > 1 else 0)
    for name in ("text", "expected", "answer"):
        yield f"own {name}", _text(getattr(sample, name))[-_LONGEST_TEXT:]
    yield from ((RUN + name, _text(value)) for name, value in sample.run.items())
    yield from ((SCORE + name, _text(value)) for name, value in sample.scores.items())


def _field(log: Log, sample: Sample, title: str) -> Any:
    """A field of the user's own can also be named without the tool's prefix."""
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
    own = [name for name in names if name.startswith(f"{log.holder}.")]
    return list(dict.fromkeys([*own, *sample.run, *sample.scores, *names]))


def _text(value: Any) -> str:
    """lm-eval writes the one answer as a list."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return "" if value is ABSENT else cell_text(value).strip()
