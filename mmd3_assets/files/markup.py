"""Users' text and tables as Markdown and LaTeX, in which nothing becomes markup."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd
from tabulate import tabulate

from mmd3_assets.files.cells import cell_text

NEEDS_BOOKTABS = r"% Needs \usepackage{booktabs}."
# What steers a terminal, or turns the text around it. Joiners stay, as words and emoji have them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
# Markup anywhere, then what starts a link, then what starts a list or underlines a heading.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#$!@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)")
_LATEX = str.maketrans(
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


def without_controls(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def markdown_text(text: str) -> str:
    """Text on one line, in which nothing becomes markup, a link or an image."""
    return _MARKDOWN.sub(r"\\\g<0>", _CONTROLS.sub("?", " ↵ ".join(text.strip().splitlines())))


def latex_text(text: str) -> str:
    return _CONTROLS.sub("?", " ".join(text.split())).translate(_LATEX)


def markdown_rows(
    titles: Sequence[str], rows: Iterable[Sequence[str]], figures: Collection[int]
) -> str:
    """A table of Markdown cells. Text is not padded, as one long cell would swell each row."""
    sides = ["right" if place in figures else None for place in range(len(titles))]
    cells = list(rows)
    return tabulate(
        cells,
        titles,
        "pipe",
        disable_numparse=True,
        stralign=None,
        colalign=sides if cells else None,
    )


def markdown_table(frame: pd.DataFrame) -> str:
    figures = [place for place, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]
    rows = (list(map(_markdown_cell, row)) for row in frame.itertuples(index=False))
    return markdown_rows([markdown_text(str(name)) for name in frame.columns], rows, figures)


def latex_table(frame: pd.DataFrame) -> str:
    """Any frame as it stands: four decimals at most, and an undefined value left empty."""
    sides = "".join("r" if dtype.kind in "iuf" else "l" for dtype in frame.dtypes)
    cells = frame.astype(object).map(_latex_cell).rename(columns=lambda name: latex_text(str(name)))
    return f"{NEEDS_BOOKTABS}\n{cells.to_latex(index=False, column_format=sides)}"


def _markdown_cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    is_fraction = isinstance(value, float) and not value.is_integer()
    return f"{value:.3f}" if is_fraction else markdown_text(cell_text(value))


def _latex_cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float):
        return latex_text(f"{value:z.4f}".rstrip("0").rstrip(".").replace("-", "−"))
    return latex_text(str(value))
