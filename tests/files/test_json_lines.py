"""The quick reader gives what the general one gives, or declines."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmd3_assets.files import json_lines
from mmd3_assets.files.cells import WantedColumns
from mmd3_assets.files.json_records import read_json

WANTED = WantedColumns(["id"], ["label"], {})
KINDS = [
    st.text(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(-(2.0**52), 2.0**52) | st.floats(-1, 1) | st.integers(-1000, 1000),
]


def as_lists(cells):
    columns = {name: column.to_pylist() for name, column in cells.columns.items()}
    return columns, cells.row_numbers.tolist(), cells.titles


@settings(max_examples=150)
@given(st.data(), st.booleans(), st.sampled_from(["", "\n", " \n\n"]))
def test_plain_lines_are_read_quickly_and_alike(data, is_escaped, ending):
    kinds = {name: st.none() | data.draw(st.sampled_from(KINDS)) for name in ("Label", "other")}
    record = st.fixed_dictionaries({"id": st.integers(0, 9)}, optional=kinds)
    records = data.draw(st.lists(record, min_size=2, max_size=6))
    content = ("\n".join(json.dumps(r, ensure_ascii=is_escaped) for r in records) + ending).encode()
    quick = json_lines.read_plain_lines(content, WANTED)
    assert as_lists(quick) == as_lists(read_json(content, WANTED))


@pytest.mark.parametrize("first", ['"x"', "1", "1.5", "true", "null"])
@pytest.mark.parametrize(
    "later",
    [
        *(
            f'{{"id": 2, "label": {value}}}'
            for value in (
                *('"2024-05-01"', '"1"', r'"\ud83d"', r'"\ude00"', '"a}\n{b"', "[1]", '{"a": 1}'),
                *("1", "-0", "1.0", "1e-7", "1e400", "12345678901.5", str(2**53 + 1), "9" * 30),
                *("NaN", "Infinity", "false", "null"),
            )
        ),
        '{"id": 2, "late": 1}',
        '{"id": 2, "id": 3}',
        '{"id": 2} {"id": 3}',
        '{"id":\n2}\n{"id": 3}{"id": 4}',
        '\n{"id": 2}',
        "{}",
    ],
)
def test_what_differs_from_the_first_lines_is_read_alike_or_declined(first, later):
    content = f'{{"id": 1, "label": {first}}}\n{later}\n'.encode()
    with patch.object(json_lines, "_SAMPLE_LINES", 1):
        quick = json_lines.read_plain_lines(content, WANTED)
    assert as_lists(quick or read_json(content, WANTED)) == as_lists(read_json(content, WANTED))


@pytest.mark.parametrize(
    "fault",
    ['{"id": Inf}', '{"id": -NaN}', '{"id": 01}', '{"id": 2,}', '{"id": 2} null', '{"id": 2}\n{"i'],
)
def test_a_late_fault_is_left_to_the_reader_that_names_it(fault):
    content = ('{"id": 1.5}\n' * 2000 + fault).encode()
    assert json_lines.read_plain_lines(content, WANTED) is None
