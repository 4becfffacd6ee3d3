"""The Table 3 layout as Markdown and LaTeX, and any frame as LaTeX. Users' text is escaped."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import pandas as pd

from mmd3_assets.files.writing import markdown_text
from mmd3_assets.report.benchmark.results import Column, ModelResults, Results, columns_of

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


def results_markdown(results: Results) -> str:
    columns = columns_of(results.stages, results.tasks)
    tuned = len(results.stages) > 1
    headings = [f"{c.task.upper()} {c.metric}" + f" {c.stage}" * tuned for c in columns]
    rows = [["Model", "Subset", "n", *headings], ["---", "---", *["---:"] * (len(columns) + 1)]]
    for model in results.models:
        for row in model.rows:
            labels = map(markdown_text, (model.name, row.label))
            rows.append([*labels, row.n(columns), *(str(model.figure(row, c)) for c in columns)])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([table, *map(markdown_text, _notes(results))]) + "\n"


def results_latex(results: Results) -> str:
    columns = columns_of(results.stages, results.tasks)
    head = [
        *_spanning(columns, "task"),
        *(_spanning(columns, "metric") if len(results.stages) > 1 else []),
    ]
    last = [c.stage if len(results.stages) > 1 else c.metric.capitalize() for c in columns]
    head.append(latex_row(["Model", "Subset", "$n$", *map(latex_text, last)]))
    blocks = ["\n".join(_model_rows(model, columns)) for model in results.models]
    table = tabular("ll" + "r" * (len(columns) + 1), head, ["\n\\midrule\n".join(blocks)])
    return (
        f"{NEEDS_BOOKTABS}\n\\begin{{table*}}\n\\centering\\small\n{table}"
        f"\\caption{{{latex_text(' '.join(_notes(results)))}}}\n\\end{{table*}}\n"
    )


def _notes(results: Results) -> list[str]:
    models = [" ".join([f"{m.name}: {m.protocol}.", *m.notes]) for m in results.models]
    return [line for line in (results.notice, *results.legend, *models) if line]


def _spanning(columns: list[Column], level: str) -> list[str]:
    cells, rules, first = ["", "", ""], "", 4
    for (_, name), run in groupby((column.task, getattr(column, level)) for column in columns):
        width, text = len(list(run)), name.upper() if level == "task" else name.capitalize()
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{text}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + width - 1}}}"
        first += width
    return [latex_row(cells), rules]


def _model_rows(model: ModelResults, columns: list[Column]) -> list[str]:
    lines: list[str] = []
    for row in model.rows:
        figures = [model.figure(row, column) for column in columns]
        labels = ["" if lines else model.name, row.label, row.n(columns)]
        lines.append(latex_row(map(latex_text, labels + [f.text + f.marks for f in figures])))
        intervals = [f.interval and rf"{{\tiny {latex_text(f.interval)}}}" for f in figures]
        if any(intervals):
            lines.append(latex_row(["", "", "", *intervals]))
    return lines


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
