"""One corpus's evidence, results and tables, as a part of a report."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.files.figures import count, interval, is_defined, points
from mmd3_assets.gate.corpus import models_to_judge
from mmd3_assets.gate.failures import failures_in
from mmd3_assets.gate.reasons import reason
from mmd3_assets.gate.result import Baseline, Decision, Result, Slice
from mmd3_assets.gate.slices import judged_metrics
from mmd3_assets.gate.tables import gate_table
from mmd3_assets.gate.words import OF_REPLIES, part_names
from mmd3_assets.models.titles import tuning_note
from mmd3_assets.report.ci import gate_json
from mmd3_assets.report.commands import Commands, HomeCommands, NextStep
from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.report.corpus.items import browsed_corpus, untuned_key
from mmd3_assets.report.corpus.replies import lost_replies
from mmd3_assets.report.corpus.sections import add_corpus_sections
from mmd3_assets.report.corpus.steps import sheet_command, steps_on
from mmd3_assets.report.gate_results import GateResults, Part, SliceVerdict
from mmd3_assets.report.grid import UNSUPPORTED, marks_of
from mmd3_assets.report.html import Sections
from mmd3_assets.report.items import Browsed
from mmd3_assets.stats.cell_pairs import key_in_form
from mmd3_assets.stats.failures import Failures
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.tasks.metric import ACCURACY, REFUSAL_RATE


class CorpusPart(Part):
    def __init__(self, data: ReportData, *, advisory: bool = False) -> None:
        corpus = data.corpus
        self.data = data
        self.name = corpus.name
        self.title = corpus.title
        self.advisory = advisory
        self.rewrites = corpus.asked_rewrites
        self.has_pairs = data.evidence.has_pairs
        self.metric = corpus.metrics[data.policy.metric]
        self.meaning = "the share of right answers"
        if corpus.tasks[0].is_free:
            self.meaning = self.metric.meaning
        elif self.metric is not ACCURACY:
            self.meaning = f"the answers' {self.metric.name}"
        asked = " or ".join(f"{task.summary} ({task.name.upper()})" for task in corpus.tasks)
        self.description = " ".join(
            [f"The model reads {corpus.terms.reading}, and must {asked}.", *corpus.about]
        )
        self.words = data.words
        self.results = data.results

    def score(self, entrant: Entrant, task: str, subset: str) -> float:
        return self.data.scores.get(key_in_form(*entrant, subset, task), float("nan"))

    def slice_verdicts(self, model: str) -> Iterator[SliceVerdict]:
        result = self.results[model]
        for row in result.decisions:
            slice = row.slice
            against = {
                "gap": f"against {slice.reference} ({row.design})",
                "regression": f"against {slice.baseline_name}",
                "floor": "against the minimum score",
            }[slice.kind]
            name = f"{self.title}: {slice.subset} {slice.task} {against}"
            name = ", ".join(
                filter(None, [name, Entrant(model, slice.form).tuning, *part_names(row)])
            )
            yield SliceVerdict(name, row.verdict, reason(row, self.words, result.holds))

    def failures(self, slice: Slice, *, no_text: bool) -> Failures:
        if self.data.corpus.tasks[0].is_free:
            return lost_replies(self.data.evidence, slice, self.metric, no_text=no_text)
        return failures_in(self.data.evidence, slice, no_text=no_text)

    def by_metric(self) -> Mapping[str, Part]:
        return self._by_metric

    @cached_property
    def _by_metric(self) -> dict[str, Part]:
        names = [metric.name for metric in judged_metrics(self.data.corpus, self.data.policy)]
        if len(names) == 1:
            return {}
        return {
            name: CorpusPart(self.data.on_metric(name), advisory=self.advisory) for name in names
        }

    def heading(self, task: str) -> str:
        return OF_REPLIES.get(self.metric.name) or super().heading(task)

    def item_filters(self, decision: Decision) -> dict[str, str]:
        return {"outcome": "refused"} if decision.metric == REFUSAL_RATE.name else {}

    def browsed(self) -> Browsed:
        data = self.data
        reference = data.evidence.reference(data.policy.reference).name
        return browsed_corpus(data.evidence, self.words, reference, data.only_tuned)

    def browsed_as(self, slice: Slice) -> tuple[str, str]:
        if slice.baseline is Baseline.UNTUNED:
            return slice.model, untuned_key(slice.model)
        is_here = slice.baseline and slice.reference_model in self.results
        return slice.model, slice.reference_model if is_here else ""

    def add_sections(self, sections: Sections, *, no_text: bool) -> None:
        add_corpus_sections(sections, self, self.data, no_text=no_text)

    def steps(
        self, commands: Commands, model: str, decision: Decision | None
    ) -> Iterable[NextStep]:
        assert isinstance(commands, HomeCommands)
        return steps_on(self.data, commands, model, decision)

    def collecting(self, commands: Commands, model: str, decision: Decision) -> str:
        assert isinstance(commands, HomeCommands)
        return sheet_command(self.data, commands, model, decision)

    def label(self, subset: str) -> str:
        return self.data.slices.label(subset)

    def marks(self, decision: Decision) -> str:
        of_cells = self.data.slices.gap_marks(decision.slice, decision.metric)
        is_thin = decision.n and not decision.supported and UNSUPPORTED not in of_cells
        return UNSUPPORTED + of_cells if is_thin else of_cells

    def legend(self, labels: Iterable[str], marks: Iterable[str]) -> list[str]:
        return self.data.slices.legend(labels, marks)

    def beside(self, decision: Decision) -> str:
        is_plain_gap = decision.slice.kind == "gap" and decision.is_whole
        row = self.data.on_shared_targets(decision.slice) if is_plain_gap else None
        if row is None or not is_defined(row.gap):
            return ""
        bounds = interval(row.low, row.high, signed=True) or "(no interval)"
        return f"On shared targets: {points(row.gap)}{marks_of(row)} {bounds}, n = {count(row.n)}"

    def about(self, model: str) -> str:
        evidence = self.data.evidence
        if model not in self.data.only_tuned:
            return ""
        return tuning_note(evidence.version(model), evidence.models.values())

    def unjudged_gaps(self, entrant: Entrant) -> Mapping[tuple[str, str], float]:
        return {
            (row.task, row.subset): row.gap
            for row in self.data.unjudged_gaps.get(entrant.model, ())
            if row.tuned_on == key_in_form(*entrant, row.subset, row.task).tuned_on
        }

    def source(self, subset: str) -> str:
        if subset in self.data.corpus.controls:
            return "typing slips"
        source = self.data.slices.sources.get(subset)
        return f"from {plain_name(source, self.words.names)}" if source else ""

    def result_if_real(self, model: str) -> Result | None:
        return self.data.results_if_real.get(model)


def results_on(data: ReportData, flags: str = "") -> GateResults:
    models = models_to_judge(data.evidence, data.policy) or list(data.evidence.versions)
    commands = HomeCommands(("--corpus", data.corpus.location), data.program, flags)
    return GateResults(data.corpus.title, [CorpusPart(data)], data.results, models, commands)


def corpora_of(gate_results: GateResults) -> list[CorpusPart]:
    return [part for part in gate_results.parts if isinstance(part, CorpusPart)]


def decisions_table(gate_results: GateResults) -> pd.DataFrame:
    """The gate table. In a suite, a model's status is the suite's."""
    frames = []
    for part in corpora_of(gate_results):
        rows = gate_table(part.data.evidence, part.data.policy, part.results, gate_results.results)
        advisory = {"advisory": part.advisory} if gate_results.suite else {}
        frames.append(rows.assign(corpus=part.name, **advisory))
    return pd.concat(frames or [pd.DataFrame({"model": [], "corpus": []})], ignore_index=True)


def corpora_json(gate_results: GateResults) -> bytes:
    rows = decisions_table(gate_results)
    scope: dict[str, Any] = {
        "suite": gate_results.suite or None,
        "corpora": [part.name for part in gate_results.parts],
        "missing": [
            {"corpus": member.title, "advisory": member.advisory, "reason": member.problem}
            for member in gate_results.missing
        ],
    }
    slices = {model: rows[rows["model"] == model] for model in gate_results.models}
    return gate_json(gate_results, scope, slices)
