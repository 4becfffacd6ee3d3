"""The paper's Table 3 as Markdown and LaTeX, in which users' text is escaped."""

from collections.abc import Iterable
from itertools import groupby

from mmd3_assets.files.markup import NEEDS_BOOKTABS, latex_text, markdown_rows, markdown_text
from mmd3_assets.report.corpus.results import Column, ModelResults, ResultsTable, columns_of


def results_markdown(results: ResultsTable) -> str:
    columns = columns_of(results.stages, results.tasks, results.metrics)
    headings = [f"{column.task.upper()} {column.metric}" for column in columns]
    if len(results.stages) > 1:
        headings = [f"{column.task.upper()} {column.metric} {column.stage}" for column in columns]
    rows = []
    for model in results.models:
        for row in model.rows:
            labels = map(markdown_text, (model.title, row.label))
            figures = (str(model.figure(row, column)) for column in columns)
            rows.append([*labels, row.n(columns), *figures])
    table = markdown_rows(["Model", "Subset", "n", *headings], rows, range(2, len(columns) + 3))
    return "\n\n".join([table, *map(markdown_text, _caption_lines(results))]) + "\n"


def results_latex(results: ResultsTable) -> str:
    columns = columns_of(results.stages, results.tasks, results.metrics)
    head = _spanning(columns, "task")
    if len(results.stages) > 1:
        head += _spanning(columns, "metric")
        titles = [column.stage for column in columns]
    else:
        titles = [column.metric.capitalize() for column in columns]
    head.append(_latex_row(["Model", "Subset", "$n$", *map(latex_text, titles)]))
    blocks = ["\n".join(_model_rows(model, columns)) for model in results.models]
    alignment = "ll" + "r" * (len(columns) + 1)
    lines = [
        NEEDS_BOOKTABS,
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *head,
        r"\midrule",
        "\n\\midrule\n".join(blocks),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{latex_text(' '.join(_caption_lines(results)))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _caption_lines(results: ResultsTable) -> list[str]:
    models = [
        " ".join([f"{model.title}: {model.protocol}.", *model.notes]) for model in results.models
    ]
    return [line for line in (results.notice, *results.legend, *models) if line]


def _spanning(columns: list[Column], level: str) -> list[str]:
    """A row of headings that each span their columns, and the rules beneath them."""
    cells = ["", "", ""]
    rules = ""
    first = len(cells) + 1
    for (_, name), run in groupby((column.task, getattr(column, level)) for column in columns):
        width = len(list(run))
        text = name.upper() if level == "task" else name.capitalize()
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{text}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + width - 1}}}"
        first += width
    return [_latex_row(cells), rules]


def _model_rows(model: ModelResults, columns: list[Column]) -> list[str]:
    lines: list[str] = []
    for row in model.rows:
        figures = [model.figure(row, column) for column in columns]
        labels = ["" if lines else model.title, row.label, row.n(columns)]
        values = [figure.text + figure.marks for figure in figures]
        lines.append(_latex_row(map(latex_text, labels + values)))
        intervals = [
            rf"{{\tiny {latex_text(figure.interval)}}}" if figure.interval else ""
            for figure in figures
        ]
        if any(intervals):
            lines.append(_latex_row(["", "", "", *intervals]))
    return lines


def _latex_row(cells: Iterable[str]) -> str:
    """A row of cells that are LaTeX already."""
    return " & ".join(cells) + r" \\"
