"""The layout of the paper's Table 3, which the page, the terminal and the exports share.

Its exports are Markdown and LaTeX, in which users' text is escaped.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.tables import Assessment
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.report.benchmark.breakdowns import category_table
from mmd3_assets.report.benchmark.grid import (
    NOT_APPLICABLE,
    NOTHING,
    Figure,
    Grid,
    Heading,
    Slices,
    by_model,
    difference,
    marks_of,
    score,
)
from mmd3_assets.report.benchmark.tuning import before_and_after, transfer_matrices
from mmd3_assets.report.figures import count
from mmd3_assets.report.markup import (
    NEEDS_BOOKTABS,
    latex_text,
    markdown_rows,
    markdown_text,
)
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.tuning.recipes import obstacle
from mmd3_assets.vocabulary import subset_order

STAGES = PT, FT, CHANGE = ("PT", "FT", "Δ")
_UNANSWERED = ("truncated", "refused", "failed", "missing")


class Column(NamedTuple):
    task: str
    metric: str
    stage: str


def columns_of(stages: Sequence[str], tasks: Iterable[Task]) -> list[Column]:
    """A column for each task, metric and stage. Accuracy comes last, as in the paper."""
    pairs = ((task.name, metric.name) for task in tasks for metric in reversed(task.metrics))
    return [Column(task, metric, stage) for task, metric in pairs for stage in stages]


@dataclass
class Row:
    subset: str
    label: str
    reference: str = ""  # Set on a δ row.
    paired: bool = False
    figures: dict[Column, Figure] = field(default_factory=dict)
    counts: dict[Column, int] = field(default_factory=dict)

    def n(self, columns: Iterable[Column]) -> str:
        """One number, unless the columns rest on different numbers of items."""
        sizes = (count(self.counts[column]) for column in columns if column in self.counts)
        return "/".join(dict.fromkeys(sizes))


@dataclass(frozen=True)
class ModelResults:
    version: ModelVersion
    rows: list[Row]
    protocol: str
    notes: list[str]
    transfer: list[Grid]
    categories: Grid
    changes: list[Grid]  # Before and after tuning.

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def is_offered_candidates(self) -> bool:
        return provider_of(self.version).is_asked and not self.version.classes

    @property
    def stages(self) -> tuple[str, ...]:
        tuned = any(column.stage == FT for row in self.rows for column in row.figures)
        return STAGES if tuned else (PT,)

    def answered(self, task: Task) -> bool:
        return any(column.task == task.name for row in self.rows for column in row.figures)

    def figure(self, row: Row, column: Column) -> Figure:
        if column in row.figures:
            return row.figures[column]
        untunable = column.stage != PT and obstacle(self.version)
        return (
            NOT_APPLICABLE if untunable or not TASKS[column.task].suits(self.version) else NOTHING
        )

    def absence(self, task: Task) -> str:
        """Why a task has no figures."""
        if any(grid.caption.startswith(task.name.upper()) for grid in self.transfer):
            return "no untuned or same-subset results: see the transfer matrix"
        cannot = task.obstacle(self.version).rstrip(".")
        return f"n/a, as {cannot[0].lower()}{cannot[1:]}" if cannot else "not run"


@dataclass(frozen=True)
class ResultsTable:
    models: list[ModelResults]  # Newest first.
    legend: list[str]
    notice: str  # Set for sample data.
    tasks: Sequence[Task]

    @property
    def stages(self) -> tuple[str, ...]:
        return max((model.stages for model in self.models), key=len, default=(PT,))


def results_of(
    evidence: Evidence, assessment: Assessment, models: Collection[str] = ()
) -> ResultsTable:
    """The table of the named models, or of all. It reads no predictions and no edits."""
    slices = Slices(evidence.corpus, evidence.items)
    metrics = by_model(assessment.metrics)
    gaps = by_model(assessment.gaps)
    within = by_model(assessment.confounds)
    names = [name for name in metrics if not models or name in models]
    changes = before_and_after(assessment, slices)
    any_tuned = any(row.tuned_on for name in names for row in metrics[name])
    shown = [
        ModelResults(
            version,
            _rows(metrics[version.name], gaps[version.name], slices),
            _protocol(version, metrics[version.name]),
            _notes(version, metrics[version.name], any_tuned),
            transfer_matrices(metrics[version.name], slices),
            category_table(within[version.name], slices),
            [change.grid() for change in changes if change.model == version.name],
        )
        for version in newest_first(evidence, names)
    ]
    marks = (marks_of(row) for name in names for row in metrics[name])
    rows = [row for model in shown for row in model.rows]
    gap_marks = (figure.marks for row in rows for figure in row.figures.values())
    by_category = (row.values() for model in shown for row in model.categories.rows.values())
    all_marks = (*marks, *gap_marks, *(figure.marks for row in by_category for figure in row))
    legend = _reading(rows) + slices.legend((row.label for row in rows), all_marks)
    return ResultsTable(shown, legend, evidence.corpus.notice, evidence.corpus.tasks)


def newest_first(evidence: Evidence, names: Iterable[str]) -> list[ModelVersion]:
    versions = map(evidence.version, sorted(names))
    return sorted(versions, key=lambda version: version.registered_at, reverse=True)


def _rows(metrics: list[Any], gaps: list[Any], slices: Slices) -> list[Row]:
    scores: dict[str, Row] = {}
    for cell in metrics:
        row = scores.setdefault(cell.subset, Row(cell.subset, slices.label(cell.subset)))
        if cell.tuned_on in ("", cell.subset):
            column = Column(cell.task, cell.metric, FT if cell.tuned_on else PT)
            row.figures[column] = score(cell, marks_of(cell))
            row.counts[column] = cell.n
    deltas: dict[tuple[str, bool], Row] = {}
    for gap in gaps:
        stage = _delta_stage(gap)
        if gap.comparison == "tuning" and gap.tuned_on == gap.subset:
            column = Column(gap.task, gap.metric, CHANGE)
            scores[gap.subset].figures[column] = difference(gap, marks_of(gap))
        elif stage:
            label = f"δ {slices.label(gap.subset)}"
            paired = gap.design == "paired"
            row = deltas.setdefault(
                (gap.subset, paired), Row(gap.subset, label, gap.reference, paired)
            )
            column = Column(gap.task, gap.metric, stage)
            row.figures[column] = difference(gap, marks_of(gap))
            if paired:
                row.counts[column] = gap.n
    return sorted(
        (*scores.values(), *deltas.values()),
        key=lambda row: (bool(row.reference), row.paired, subset_order(row.subset)),
    )


def _delta_stage(gap: Any) -> str:
    """The stage under which a gap is shown, if any. FT has each subset under its own adapter."""
    if gap.comparison not in ("variety", "rewrite") or gap.design == "shared_targets":
        return ""
    forms = {("", ""): PT, (gap.subset, gap.reference): FT}
    return forms.get((gap.tuned_on, gap.reference_tuned_on), "")


def _protocol(version: ModelVersion, metrics: list[Any]) -> str:
    style = "zero-shot" if TASKS[metrics[0].task].is_always_chat else version.protocol.prompt
    splits = {"test": "test split", "all": "all items"}
    parts = [
        "classifier" if version.classes else provider_of(version).method or f"{style} prompt",
        " and ".join(dict.fromkeys(splits[row.split] for row in metrics)),
    ]
    if version.protocol.quantisation == "nf4":
        parts.append("4-bit")
    return ", ".join(parts)


def _notes(version: ModelVersion, metrics: list[Any], any_tuned: bool) -> list[str]:
    notes, unclear, left_out = [], [], []
    accuracy = (row for row in metrics if row.metric == "accuracy")
    for subset, cells in grouped(accuracy, lambda row: row.subset).items():
        totals = {status: sum(getattr(cell, status) for cell in cells) for status in _UNANSWERED}
        unanswered = [f"{count(total)} {status}" for status, total in totals.items() if total]
        if unanswered:
            notes.append(f"{subset} {', '.join(unanswered)}")
        total = sum(cell.unclear for cell in cells)
        if total:
            unclear.append(f"{subset} {count(total)}")
        most = max(cell.left_out for cell in cells)
        if most:
            left_out.append(f"{subset} {count(most)}")
    lines = [f"Without an answer: {'; '.join(notes)}."] if notes else []
    if unclear:
        lines.append(f"Counted wrong, as they are unclear: {'; '.join(unclear)}.")
    if left_out:
        lines.append(
            "Left out of the adapter's scores and of any change from tuning, as they or their "
            f"speakers are for training: {'; '.join(left_out)}."
        )
    if any_tuned and obstacle(version):
        lines.append("FT and Δ: n/a, as this model cannot be tuned here.")
    return lines


def _reading(rows: list[Row]) -> list[str]:
    lines = ["Scores are in percent and differences in points, with 95% intervals."]
    deltas = {(row.subset, row.reference, row.paired): None for row in rows if row.reference}
    if deltas:
        named = (
            f"{subset} minus {reference}" + (", paired" if paired else "")
            for subset, reference, paired in deltas
        )
        lines.append(f"δ is {'; '.join(named)}.")
    if any(column.stage == FT for row in rows for column in row.figures):
        lines.append("PT is untuned, FT is tuned on that same subset, and Δ is FT minus PT.")
    return lines


def results_grid(
    model: ModelResults, columns: Sequence[Column], headings: Sequence[Heading], caption: str = ""
) -> Grid:
    """Some of a model's columns, after one for n."""
    grid = Grid(caption, "Subset")
    first_delta = next((row for row in model.rows if row.reference), None)
    subsets = [row.subset for row in model.rows]
    for row in model.rows:
        note = f"minus {row.reference}" if row.reference else ""
        if row.paired and subsets.count(row.subset) > 2:
            note += ", paired"
        label = Heading(row.label, note, starts_group=row is first_delta)
        grid.put(label, "n", row.n(columns))
        for column, heading in zip(columns, headings, strict=True):
            blank = bool(row.reference) and column.stage == CHANGE
            grid.put(label, heading, "" if blank else model.figure(row, column))
    return grid


def results_markdown(results: ResultsTable) -> str:
    columns = columns_of(results.stages, results.tasks)
    headings = [f"{column.task.upper()} {column.metric}" for column in columns]
    if len(results.stages) > 1:
        headings = [f"{column.task.upper()} {column.metric} {column.stage}" for column in columns]
    rows = []
    for model in results.models:
        for row in model.rows:
            labels = map(markdown_text, (model.name, row.label))
            figures = (str(model.figure(row, column)) for column in columns)
            rows.append([*labels, row.n(columns), *figures])
    table = markdown_rows(["Model", "Subset", "n", *headings], rows, range(2, len(columns) + 3))
    return "\n\n".join([table, *map(markdown_text, _caption_lines(results))]) + "\n"


def results_latex(results: ResultsTable) -> str:
    columns = columns_of(results.stages, results.tasks)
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
        " ".join([f"{model.name}: {model.protocol}.", *model.notes]) for model in results.models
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
        labels = ["" if lines else model.name, row.label, row.n(columns)]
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
