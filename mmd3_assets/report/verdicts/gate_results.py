"""The gate's results over a corpus or a suite, which every report of them reads."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import pandas as pd

from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.corpus import Results, models_to_judge
from mmd3_assets.gate.result import EXIT_CODES, SIGNED_OFF, Decision, Result, Slice, worst_verdict
from mmd3_assets.gate.suites import SuiteMember, suite_baselines, suite_reason
from mmd3_assets.gate.tables import gate_table, standings_of, standings_table
from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.first_screen import capitalised
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import Verdict

NO_RESULTS = "It has no current results on this corpus."


@dataclass(frozen=True, eq=False)
class Part:
    """One corpus, with the words in which the first screen speaks of it."""

    data: ReportData
    advisory: bool = False

    @property
    def title(self) -> str:
        return self.data.corpus.title

    @cached_property
    def decisions(self) -> Mapping[str, Sequence[Decision]]:
        """The decisions that count, by model."""
        return {model: result.decisions for model, result in self.data.results.items()}

    @cached_property
    def scores(self) -> Mapping[tuple[str, ...], float]:
        """Every score, by a cell's key and a metric."""
        rows = self.data.assessment.metrics.itertuples()
        return {
            (row.model, row.tuned_on, row.subset, row.task, row.metric): row.value for row in rows
        }

    @cached_property
    def unjudged_gaps(self) -> Mapping[str, list[Any]]:
        """By model, the gaps of the native varieties that the policy passes over."""
        gaps = self.data.assessment.gaps
        gaps = gaps[(gaps["comparison"] == "variety") & (gaps["design"] != "shared_targets")]
        judged = {
            decision.slice.subset for decisions in self.decisions.values() for decision in decisions
        }
        gaps = gaps[~gaps["subset"].isin(judged)]
        return grouped(gaps[gaps["metric"] == self.data.policy.metric], lambda row: row.model)

    def variety(self, subset: str) -> str:
        name = plain_name(subset, self.data.corpus.names)
        return f"synthetic {name}" if subset in self.data.slices.sources else name

    def task_words(self, task: str) -> str:
        """What the task asks for, or nothing where the corpus has only one."""
        return TASKS[task].goal if len(self.data.corpus.tasks) > 1 else ""

    def heading(self, task: str) -> str:
        title = capitalised(self.title) if " " in self.title else self.title
        if self.advisory:
            title += " (advisory)"
        return ": ".join(filter(None, (title, self.task_words(task))))


class Ruling(NamedTuple):
    """A decision, with the corpus on which it was made."""

    part: Part
    row: Decision

    @property
    def slice(self) -> Slice:
        return self.row.slice


@dataclass(frozen=True, eq=False)
class GateResults:
    """The gate's results over one corpus or a suite, and the models that are asked about."""

    title: str
    parts: Sequence[Part]
    results: Results  # Of every model that has any, over all the parts.
    models: Sequence[str]  # Those that are asked about. One may have no results.
    suite: str = ""
    entries: Sequence[SuiteMember] = ()  # The corpora of a suite.
    flags: str = ""  # Those that make its policy differ from the settings'.

    @classmethod
    def of(cls, data: ReportData) -> Self:
        models = models_to_judge(data.evidence, data.policy) or list(data.evidence.versions)
        return cls(data.corpus.title, [Part(data)], data.results, models)

    def about(self, models: Sequence[str]) -> Self:
        return replace(self, models=list(dict.fromkeys(models))) if models else self

    def where(self, part: Part, task: str) -> list[str]:
        """The corpus and the task in words, each only if there could be another."""
        corpus = part.title if self.suite else ""
        return [words for words in (corpus, part.task_words(task)) if words]

    @property
    def missing(self) -> list[SuiteMember]:
        """The corpora that cannot be used."""
        return [member for member in self.entries if member.results is None]

    @cached_property
    def standings(self) -> pd.DataFrame:
        """Each model's verdict in words."""
        if not self.suite:
            return standings_of(self.results.values(), self.parts[0].data.words)
        return standings_table(
            (
                result,
                suite_reason(result, self.entries),
                " ".join(suite_baselines(name, self.entries)),
            )
            for name, result in self.results.items()
        )

    def said(self, model: str, column: str) -> str:
        """A model's `reason`, or the sentence on what it was `compared` with."""
        return self.standings.set_index("model").at[model, column]

    def result(self, model: str) -> Result:
        """A model's result. One that has no decisions needs review."""
        return self.results.get(model) or Result(model=model)

    def status(self, model: str) -> str:
        return self.result(model).status

    @property
    def overall(self) -> str:
        """The worst status. With no model, nothing passes."""
        statuses = list(map(self.status, self.models))
        verdict = worst_verdict("pass" if status == SIGNED_OFF else status for status in statuses)
        return SIGNED_OFF if verdict == "pass" and SIGNED_OFF in statuses else verdict

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.overall]

    @property
    def verdict(self) -> Verdict:
        """The worst verdict, before any sign-off."""
        return worst_verdict(self.result(model).verdict for model in self.models)

    def rulings(self, model: str) -> list[Ruling]:
        return [Ruling(part, row) for part in self.parts for row in part.decisions.get(model, [])]

    def entrants(self, model: str) -> list[Entrant]:
        forms = dict.fromkeys(ruling.slice.form for ruling in self.rulings(model))
        return [Entrant(model, form) for form in forms]

    def decisions(self) -> pd.DataFrame:
        """The gate table. In a suite, a model's status is the suite's."""
        frames = []
        for part in self.parts:
            data = part.data
            rows = gate_table(data.evidence, data.policy, data.results, self.results)
            advisory = {"advisory": part.advisory} if self.suite else {}
            frames.append(rows.assign(corpus=data.corpus.name, **advisory))
        return pd.concat(frames or [pd.DataFrame({"model": [], "corpus": []})], ignore_index=True)

    def command(self, verb: str, *words: str) -> str:
        """A command that names the corpus or the suite, since a home remembers the last one."""
        where = self.suite or self.parts[0].data.corpus.location
        return shlex.join(
            ["mmd3", *verb.split(), "--suite" if self.suite else "--corpus", where, *words]
        )
