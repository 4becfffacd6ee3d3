"""The layout of the paper's Table 3, which the page, the terminal and the exports share."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mmd3_assets.files.figures import count
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.words import rate_name
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.report.corpus.breakdowns import category_table
from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.report.corpus.tuning import transfer_matrices
from mmd3_assets.report.grid import (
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
from mmd3_assets.stats.cell_pairs import OWN, key_in_form
from mmd3_assets.tasks.metric import ACCURACY, REFUSAL_RATE
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.tuning.recipes import obstacle
from mmd3_assets.vocabulary import subset_order

STAGES = PT, FT, CHANGE = ("PT", "FT", "Δ")
STAGE_WORDS = {PT: "Untuned (PT)", FT: "Tuned (FT)", CHANGE: "Change (Δ)"}
_UNANSWERED = ("truncated", "refused", "failed", "missing")
_OF_REPLIES = {
    "truncated": "Cut off, and scored as they stand",
    "refused": "Flagged by the provider as refusals",
    "failed": "Failed",
    "missing": "Not asked",
}


class Column(NamedTuple):
    task: str
    metric: str
    stage: str


def columns_of(
    stages: Sequence[str], tasks: Iterable[Task], metrics: Collection[str]
) -> list[Column]:
    """A column for each task, metric and stage. Accuracy comes last, as in the paper."""
    pairs = ((task.name, metric.name) for task in tasks for metric in reversed(task.metrics))
    measured = ((task, metric) for task, metric in pairs if metric in metrics)
    return [Column(task, metric, stage) for task, metric in measured for stage in stages]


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
    title: str
    rows: list[Row]
    protocol: str
    notes: list[str]
    transfer: list[Grid]
    categories: Grid
    metrics: Collection[str]  # Those that its corpus measures.
    is_only_tuned: bool  # Its untuned figures are a baseline, and no results of its own.

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def is_offered_candidates(self) -> bool:
        return provider_of(self.version).is_asked and not self.version.classes

    @property
    def stages(self) -> tuple[str, ...]:
        tuned = any(column.stage == FT for row in self.rows for column in row.figures)
        if not tuned:
            return (PT,)
        return (FT, CHANGE) if self.is_only_tuned else STAGES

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
    metrics: Collection[str]

    @property
    def stages(self) -> tuple[str, ...]:
        return STAGES if any(FT in model.stages for model in self.models) else (PT,)


def results_of(data: ReportData, models: Collection[str] = ()) -> ResultsTable:
    """The table of the named models, or of all. It reads no predictions and no edits."""
    evidence = data.evidence
    slices = data.slices
    metrics = by_model(data.assessment.metrics)
    gaps = by_model(data.assessment.gaps)
    within = by_model(data.as_judged(data.assessment.confounds))
    names = [name for name in reversed(evidence.versions) if not models or name in models]
    names = [name for name in names if name in metrics]
    any_tuned = any(row.tuned_on for name in names for row in metrics[name])
    shown = []
    for name in names:
        version = evidence.version(name)
        is_only_tuned = name in data.only_tuned
        judged = [row for row in metrics[name] if row.tuned_on or not is_only_tuned]
        shown.append(
            ModelResults(
                version,
                data.words.model(name),
                _rows(metrics[name], gaps[name], slices, _tuned_form(data, name)),
                _protocol(version, metrics[name]),
                _notes(version, judged, any_tuned),
                transfer_matrices(metrics[name], slices),
                category_table(within[name], slices),
                list(evidence.corpus.metrics),
                is_only_tuned,
            )
        )
    marks = (marks_of(row) for name in names for row in metrics[name])
    rows = [row for model in shown for row in model.rows]
    gap_marks = (figure.marks for row in rows for figure in row.figures.values())
    by_category = (row.values() for model in shown for row in model.categories.rows.values())
    all_marks = (*marks, *gap_marks, *(figure.marks for row in by_category for figure in row))
    legend = _reading(rows) + slices.legend((row.label for row in rows), all_marks)
    corpus = evidence.corpus
    return ResultsTable(shown, legend, corpus.notice, corpus.tasks, list(corpus.metrics))


def _tuned_form(data: ReportData, model: str) -> str:
    """The form whose figures stand under FT: its one adapter, or else one for each subset."""
    forms = {decision.slice.form for decision in data.results[model].decisions}
    return forms.pop() if len(forms) == 1 and model in data.only_tuned else OWN


def _rows(metrics: list[Any], gaps: list[Any], slices: Slices, form: str) -> list[Row]:
    def adapter(subset: str) -> str:
        return key_in_form("", form, subset, "").tuned_on

    scores: dict[str, Row] = {}
    for cell in metrics:
        row = scores.setdefault(cell.subset, Row(cell.subset, slices.label(cell.subset)))
        if cell.tuned_on in ("", adapter(cell.subset)):
            column = Column(cell.task, cell.metric, FT if cell.tuned_on else PT)
            row.figures[column] = score(cell, marks_of(cell))
            row.counts[column] = cell.n
    deltas: dict[tuple[str, bool], Row] = {}
    for gap in gaps:
        stages = {("", ""): PT, (adapter(gap.subset), adapter(gap.reference)): FT}
        is_a_gap = gap.comparison in ("variety", "rewrite") and gap.design != "shared_targets"
        stage = stages.get((gap.tuned_on, gap.reference_tuned_on), "") if is_a_gap else ""
        if gap.comparison == "tuning" and gap.tuned_on == adapter(gap.subset):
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
    accuracy = (row for row in metrics if row.metric == ACCURACY.name)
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
    of_replies = [row for row in metrics if row.metric == REFUSAL_RATE.name]
    for status, words in _OF_REPLIES.items():
        counts = [
            f"{row.subset} {count(getattr(row, status))}"
            for row in of_replies
            if getattr(row, status)
        ]
        lines += [f"{words}: {'; '.join(counts)}."] if counts else []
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
        lines.append(
            "PT is untuned, FT is tuned on that same subset or on all, and Δ is FT minus PT."
        )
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


def task_grid(model: ModelResults, task: Task) -> Grid:
    columns = columns_of(model.stages, [task], model.metrics)
    if len(model.stages) == 1:
        headings = [Heading(rate_name(column.metric, "").capitalize()) for column in columns]
    else:
        headings = [Heading(STAGE_WORDS[column.stage], column.metric) for column in columns]
    return results_grid(model, columns, headings, f"{task.name.upper()}: {task.summary}")
