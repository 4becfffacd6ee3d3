"""The results that one verdict rests on."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import pandas as pd

from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.frames import grouped
from mmd3_assets.gate.decisions import models_to_judge
from mmd3_assets.gate.signoffs import SIGNED_OFF, exit_code, with_standings
from mmd3_assets.gate.suites import Entry
from mmd3_assets.gate.verdicts import worst_verdict
from mmd3_assets.report.benchmark.data import ReportData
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
    def decisions(self) -> Mapping[str, list[Any]]:
        """By model."""
        return grouped(self.data.assessment.decisions, lambda row: row.model)

    @cached_property
    def scores(self) -> Mapping[tuple[str, ...], float]:
        """By a cell's key and a metric."""
        rows = self.data.assessment.metrics.itertuples()
        return {(r.model, r.tuned_on, r.subset, r.task, r.metric): r.value for r in rows}

    @cached_property
    def unjudged_gaps(self) -> Mapping[str, list[Any]]:
        """By model, the gaps of the native varieties that the policy passes over."""
        policy, gaps = self.data.policy, self.data.assessment.gaps
        gaps = gaps[(gaps["comparison"] == "variety") & (gaps["design"] != "shared_targets")]
        gaps = gaps[~gaps["subset"].isin(self.data.assessment.decisions["subset"])]
        return grouped(gaps[gaps["metric"] == policy.metric], lambda row: row.model)

    def variety(self, subset: str) -> str:
        name = plain_name(subset, self.data.corpus.names)
        return f"synthetic {name}" if subset in self.data.slices.sources else name

    def task_words(self, task: str) -> str:
        """Empty where the corpus has only one."""
        return TASKS[task].goal if len(self.data.corpus.tasks) > 1 else ""

    def heading(self, task: str) -> str:
        title = self.title[:1].upper() + self.title[1:] if " " in self.title else self.title
        return ": ".join(
            filter(None, (title + " (advisory)" * self.advisory, self.task_words(task)))
        )


class Ruling(NamedTuple):
    part: Part
    row: Any  # Of its decisions.


@dataclass(frozen=True, eq=False)
class Release:
    title: str
    parts: Sequence[Part]
    standings: pd.DataFrame  # Of every model that has results, over all the parts.
    models: Sequence[str]  # Those that are asked about. One may have no results.
    suite: str = ""
    missing: Sequence[Entry] = field(default_factory=tuple)  # Corpora that cannot be used.
    flags: str = ""  # Those that make its policy differ from the settings'.

    @classmethod
    def of(cls, data: ReportData) -> Self:
        models = models_to_judge(data.evidence, data.policy) or list(data.evidence.versions)
        return cls(data.corpus.title, [Part(data)], data.standings, models)

    def about(self, models: Sequence[str]) -> Self:
        return replace(self, models=list(dict.fromkeys(models))) if models else self

    @cached_property
    def standing(self) -> Mapping[str, Any]:
        return {row.model: row for row in self.standings.itertuples()}

    def status(self, model: str) -> str:
        return self.standing[model].status if model in self.standing else "review"

    @property
    def overall(self) -> str:
        """The worst status. With no model, nothing passes."""
        statuses = list(map(self.status, self.models))
        verdict = worst_verdict("pass" if one == SIGNED_OFF else one for one in statuses)
        return SIGNED_OFF if verdict == "pass" and SIGNED_OFF in statuses else verdict

    @property
    def exit_code(self) -> int:
        return exit_code(self.overall)

    @property
    def verdict(self) -> Verdict:
        """Before any sign-off."""
        known = self.standing
        return worst_verdict(known[m].verdict if m in known else "review" for m in self.models)

    def rulings(self, model: str) -> list[Ruling]:
        return [Ruling(part, row) for part in self.parts for row in part.decisions.get(model, [])]

    def entrants(self, model: str) -> list[Entrant]:
        forms = dict.fromkeys(one.row.form for one in self.rulings(model))
        return [Entrant(model, form) for form in forms]

    def decisions(self) -> pd.DataFrame:
        """The gate table. In a suite, a model's status is the suite's."""
        frames = [
            with_standings(part.data.assessment.decisions, part.data.standings).assign(
                corpus=part.data.corpus.name, advisory=part.advisory
            )
            for part in self.parts
        ]
        rows = (
            pd.concat(frames, ignore_index=True)
            if frames
            else pd.DataFrame({"model": [], "corpus": []})
        )
        if not self.suite or rows.empty:
            return rows.drop(columns="advisory", errors="ignore")
        own = {name: rows[name] for name in ("baseline", "compared")}
        return with_standings(rows, self.standings).assign(**own)

    def command(self, verb: str, *words: str) -> str:
        """Always for the whole release, since a home remembers what was used last."""
        where = self.suite or self.parts[0].data.corpus.location
        return shlex.join(
            ["mmd3", *verb.split(), "--suite" if self.suite else "--corpus", where, *words]
        )
