"""Tables as LaTeX, for the booktabs package. Users' text is escaped."""

from collections.abc import Iterable, Sequence

import pandas as pd

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, a bare [ or * would be read as part of the \\ before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "−": "$-$",
        "–": "--",
        "δ": r"$\delta$",
        "Δ": r"$\Delta$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
    }
)
NEEDS_BOOKTABS = r"% Needs \usepackage{booktabs}."


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def latex_row(cells: Iterable[str]) -> str:
    """The cells are LaTeX already."""
    return " & ".join(cells) + r" \\"


def tabular(alignment: str, head: Sequence[str], body: Sequence[str]) -> str:
    begin = rf"\begin{{tabular}}{{{alignment}}}"
    lines = [begin, r"\toprule", *head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def latex_table(frame: pd.DataFrame) -> str:
    """Any frame as it stands: four decimals at most, and an undefined value left empty."""
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in frame.dtypes)
    head = [latex_row(latex_text(str(name)) for name in frame.columns)]
    body = [latex_row(map(_cell, row)) for row in frame.itertuples(index=False)]
    return f"{NEEDS_BOOKTABS}\n{tabular(alignment, head, body)}"


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float):
        return latex_text(f"{value:z.4f}".rstrip("0").rstrip(".").replace("-", "−"))
    return latex_text(str(value))
