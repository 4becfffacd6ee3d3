"""The paper's own figures beside ours, and how the two protocols differ."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from mmd3_assets.report.figures import count, decimal, points
from mmd3_assets.report.grid import Figure, Grid, Heading, grouped
from mmd3_assets.report.results import FT, PT, Column, ModelResults, Results
from mmd3_assets.report.slices import Slices
from mmd3_assets.vocabulary import TASKS

_PAPER_TOP_P = 0.2
_DELTA = Heading("δ", "en-IN minus en-US")


@dataclass(frozen=True)
class PaperComparison:
    tables: dict[str, list[Grid]]  # By metric.
    differences: dict[str, list[str]]  # A sentence, and the models of which it is true.


def paper_figures() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("paper_figures.toml").read_text("utf-8"))


def compare_with_paper(results: Results, slices: Slices) -> PaperComparison:
    paper = paper_figures()
    tables = {
        metric: [_table(paper, results, task, metric, slices) for task in TASKS]
        for metric in ("accuracy", "similarity")
    }
    alike = grouped(results.models, lambda model: _differences(model, paper["n"]))
    return PaperComparison(tables, {text: [m.name for m in ms] for text, ms in alike.items()})


def _table(paper: dict[str, Any], results: Results, task: str, metric: str, slices: Slices) -> Grid:
    grid = Grid(f"{task.upper()} {metric}", "Model")
    headings = {subset: Heading(slices.label(subset)) for subset in paper["n"]}
    grid.columns = dict.fromkeys([*headings.values(), _DELTA])
    for model in results.models:
        for stage in model.stages[:2]:
            label, column = Heading(model.name, f"ours, {stage}"), Column(task, metric, stage)
            for row in model.rows:
                figure = model.figure(row, column)
                if not row.reference and row.subset in headings:
                    n = row.n([column])
                    note = "" if n in ("", count(paper["n"][row.subset])) else f"n = {n}"
                    grid.put(label, headings[row.subset], figure._replace(note=note))
                elif (row.subset, row.reference) == ("en-IN", "en-US"):
                    grid.put(label, _DELTA, figure)
    place = paper["measures"].index([task, metric])
    forms = [(name, *form) for name, own in paper["models"].items() for form in own.items()]
    for number, (name, stage, cells) in enumerate(forms):
        label = Heading(name, f"the paper's, {stage}", starts_group=number == 0)
        for subset, values in cells.items():
            grid.put(label, headings[subset], decimal(values[place], 1))
        grid.put(label, _DELTA, points((cells["en-IN"][place] - cells["en-US"][place]) / 100))
    sizes = Heading("n, unless stated", starts_group=True)
    for subset, heading in headings.items():
        grid.put(sizes, heading, count(paper["n"][subset]))
    grid.put(sizes, _DELTA, Figure(""))
    return grid


def _differences(model: ModelResults, sizes: dict[str, int]) -> str:
    version, protocol = model.version, model.version.protocol
    asked = version.kind in ("hf", "openai")
    tuned = FT in model.stages
    other_items = any(
        n != sizes[row.subset]
        for row in model.rows
        if row.subset in sizes and not row.reference
        for column, n in row.counts.items()
        if column.stage in (PT, FT)
    )
    found = {
        "an embedding baseline, which the paper does not have": version.kind == "embed",
        "answers made elsewhere, with an unknown prompt and candidates": version.kind == "import",
        "a primed few-shot prompt, where the paper's is zero-shot": (
            asked and protocol.prompt == "primed"
        ),
        "the user's own prompt template": asked and bool(protocol.templates),
        "a system prompt": asked and bool(protocol.request.system),
        "one candidate list for all subsets, where the paper's code gives each its own": (
            version.kind != "import" and protocol.candidates == "shared"
        ),
        "other sampling settings than top_p 0.2": version.kind == "openai"
        and (protocol.request.top_p, protocol.request.temperature) != (_PAPER_TOP_P, None),
        "4-bit weights": protocol.quantisation == "nf4",
        "another tuning recipe than the paper's": tuned
        and (protocol.tuning is None or protocol.tuning.preset != "paper"),
        "other items than the paper's whole test split": other_items,
    }
    return "; ".join(text for text, differs in found.items() if differs) or "no further difference"
