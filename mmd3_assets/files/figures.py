"""How numbers are written on screen. Fractions come in, percentages go out."""

import math

UNDEFINED = "–"
_MINUS = "−"


def is_defined(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def percent(value: float, digits: int = 1) -> str:
    """0.678 is "67.8"."""
    return decimal(100 * value, digits) if is_defined(value) else UNDEFINED


def with_percent_sign(value: float) -> str:
    """0.678 is "67.8%", and what is undefined has no sign."""
    return UNDEFINED if math.isnan(value) else f"{percent(value)}%"


def points(value: float, digits: int = 1) -> str:
    """A signed difference: -0.222 is "−22.2", and what rounds to zero has no sign."""
    text = percent(value, digits)
    return f"+{text}" if is_defined(value) and round(100 * value, digits) > 0 else text


def decimal(value: float, digits: int = 2) -> str:
    if not is_defined(value):
        return UNDEFINED
    return f"{value:z.{digits}f}".replace("-", _MINUS)


def count(value: float) -> str:
    return f"{round(value):,}" if is_defined(value) else UNDEFINED


def interval(low: float, high: float, *, signed: bool = False) -> str:
    """The bounds, as in "[62.5, 72.8]", or "" where there is no interval."""
    if not (is_defined(low) and is_defined(high)):
        return ""
    write = points if signed else percent
    return f"[{write(low)}, {write(high)}]"


def p_value(value: float) -> str:
    return "<0.001" if is_defined(value) and value < 0.001 else decimal(value, 3)


def margin_points(margin: float) -> str:
    """0.1 is "10", and 0.025 is "2.5"."""
    return f"{round(100 * margin, 2):g}"
