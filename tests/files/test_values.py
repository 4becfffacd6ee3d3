import math

import pytest

from mmd3_assets.errors import InputError


@pytest.fixture
def column(read):
    return lambda *cells: read("id;label\n" + "".join(f"1;{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0.85", "1e-120", "-2", "+.5", "1.234", ""], [0.85, 1e-120, -2, 0.5, 1.234, math.nan]),
        (["0,85", "0,125", "1,234", "1.234,5", "2.000"], [0.85, 0.125, 1.234, 1234.5, 2000]),
        (["85%", "12,5 %", "N/A", "−1"], [0.85, 0.125, math.nan, -1]),
        (["1,234", "0.5", "1,23,456", "1 000"], [1234, 0.5, 123456, 1000]),
    ],
)
def test_numbers(column, cells, numbers):
    assert column(*cells).numbers("label").tolist() == pytest.approx(numbers, nan_ok=True)


@pytest.mark.parametrize("cell", ["high", "1,234", "inf", "%", "1.2.3"])
def test_what_is_no_clear_number_is_named(column, cell):
    with pytest.raises(InputError, match=f"row 3: label '{cell}'"):
        column("1", cell).numbers("label")
