"""Text that a spreadsheet would run as a formula is written behind an apostrophe."""

from typing import Any

import pyarrow.compute as pc

# Apostrophes that the text has of its own are guarded too, so that the two steps are inverses.
_FORMULA = r"['\s]*[=+\-@]"


def guard_formulas(column: Any) -> Any:
    return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")


def unguard_formulas(column: Any) -> Any:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
