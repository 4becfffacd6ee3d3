"""Taboo's part of the report: the funnel, the paper's Tables 1 and 2, and its own figures."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import pandas as pd

from mmd3_assets.files.figures import count, decimal, percent, points
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.providers import provider_of
from mmd3_assets.report.corpus.results import FT, PT, Column, ModelResults, ResultsTable
from mmd3_assets.report.grid import Figure, Grid, Heading, Slices
from mmd3_assets.tasks.taboo import TWP, TWS
from mmd3_assets.vocabulary import SPLITS, subset_order

_PAPER_TOP_P = 0.2
_DELTA = Heading("δ", "en-IN minus en-US")


@dataclass(frozen=True)
class PaperComparison:
    tables: dict[str, list[Grid]]  # By metric.
    differences: dict[str, list[str]]  # A sentence, and the models of which it is true.
    notes: tuple[str, ...] = (
        "The paper made en-MV with Multi-VALUE, and en-TR with GPT-4.",
        "The paper's δ is worked out from its cells. It prints other values for gpt-4 TWP accuracy "
        "(−22.0) and gpt-3.5 TWS accuracy (−21.0 and −16.2).",
    )


def funnel(games: pd.DataFrame, items: pd.DataFrame, slices: Slices) -> Grid:
    """How many games each step kept. Empty for a corpus that came masked and has no rewrites."""
    grid = Grid("From won games to conversations", "")
    kept = {} if items.empty else items["subset"].value_counts().to_dict()
    starts = {} if games.empty else games["subset"].value_counts().to_dict()
    rewritten = {name: kept[source] for name, source in slices.sources.items() if source in kept}
    subsets = sorted({*starts, *rewritten}, key=subset_order)
    grid.columns = dict.fromkeys(Heading(slices.label(subset)) for subset in subsets)
    if starts:
        reasons = games[games["status"] == "set_aside"]
        totals = reasons.groupby(["reason", "subset"]).size()
        for subset, won in starts.items():
            grid.put("Won games", subset, count(won))
            for reason in reasons["reason"].value_counts().index:
                label = f"Set aside: {reason.replace('_', ' ')}"
                grid.put(label, subset, count(totals.get((reason, subset), 0)))
    for subset, sources in rewritten.items():
        heading = Heading("Source conversations", starts_group=bool(starts))
        grid.put(heading, slices.label(subset), count(sources))
        grid.put("Lost in rewriting", slices.label(subset), count(max(sources - kept[subset], 0)))
    for subset, start in (starts | rewritten).items():
        left = kept.get(subset, 0)
        column = slices.label(subset)
        grid.put(Heading("Kept", starts_group=True), column, Figure(count(left), strong=True))
        grid.put("Share kept, %", column, percent(left / start))
    return grid


def construction_tables(stats: pd.DataFrame, slices: Slices) -> list[Grid]:
    shape = Grid("Conversations (the paper's Table 1)", "Subset")
    sizes = Grid("Splits (the paper's Table 2)", "Subset")
    for row in stats.itertuples():
        label = slices.label(row.subset)
        shape.put(label, Heading("Mean turns"), decimal(row.turns))
        shape.put(label, Heading("Mean words"), decimal(row.words))
        shape.put(label, Heading("Single-word", "targets"), count(row.single))
        shape.put(label, Heading("Multi-word", "targets"), count(row.multiple))
        for split in SPLITS:
            sizes.put(label, split.capitalize(), count(getattr(row, split)))
    return [shape, sizes]


def paper_figures() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("paper_figures.toml").read_text("utf-8"))


def compare_with_paper(results: ResultsTable, slices: Slices) -> PaperComparison:
    paper = paper_figures()
    tables = {
        metric: [_table(paper, results, task.name, metric, slices) for task in (TWP, TWS)]
        for metric in ("accuracy", "similarity")
    }
    alike = grouped(results.models, lambda model: _differences(model, paper["n"]))
    return PaperComparison(tables, {text: [m.title for m in ms] for text, ms in alike.items()})


def _table(
    paper: dict[str, Any], results: ResultsTable, task: str, metric: str, slices: Slices
) -> Grid:
    grid = Grid(f"{task.upper()} {metric}", "Model")
    headings = {subset: Heading(slices.label(subset)) for subset in paper["n"]}
    grid.columns = dict.fromkeys([*headings.values(), _DELTA])
    for model in results.models:
        for stage in (stage for stage in model.stages if stage in (PT, FT)):
            label = Heading(model.title, f"ours, {stage}")
            column = Column(task, metric, stage)
            for row in model.rows:
                figure = model.figure(row, column)
                if not row.reference and row.subset in headings:
                    n = row.n([column])
                    note = "" if n in ("", count(paper["n"][row.subset])) else f"n = {n}"
                    grid.put(label, headings[row.subset], figure._replace(note=note))
                elif (row.subset, row.reference) == ("en-IN", "en-US"):
                    grid.put(label, _DELTA, figure)
    place = paper["measures"].index([task, metric])
    forms = [(name, *form) for name, stages in paper["models"].items() for form in stages.items()]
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
    provider = provider_of(version)
    asked = provider.follows_prompts
    tuned = FT in model.stages
    other_items = any(
        n != sizes[row.subset]
        for row in model.rows
        if row.subset in sizes and not row.reference
        for column, n in row.counts.items()
        if column.stage in (PT, FT)
    )
    differences = {
        "an embedding baseline, which the paper does not have": provider.only_selects,
        "answers made elsewhere, with an unknown prompt and candidates": not provider.is_asked,
        "a function, which may use its own prompt": provider.takes_questions,
        "a primed few-shot prompt, where the paper's is zero-shot": (
            asked and protocol.prompt == "primed"
        ),
        "the user's own prompt template": asked and bool(protocol.templates),
        "a system prompt": asked and bool(protocol.request.system),
        "one candidate list for all subsets, where the paper's code gives each its own": (
            provider.is_asked and protocol.candidates == "shared"
        ),
        "other sampling settings than top_p 0.2": provider.is_hosted
        and (protocol.request.top_p, protocol.request.temperature) != (_PAPER_TOP_P, None),
        "4-bit weights": protocol.quantisation == "nf4",
        "another tuning recipe than the paper's": tuned
        and (protocol.tuning is None or protocol.tuning.preset != "paper"),
        "other items than the paper's whole test split": other_items,
    }
    return (
        "; ".join(text for text, differs in differences.items() if differs)
        or "no further difference"
    )
