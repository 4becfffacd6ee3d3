"""The gate's results on a corpus, a suite or an audit, which every surface renders."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import pandas as pd

from mmd3_assets.gate.corpus import Results
from mmd3_assets.gate.reasons import compared_with, verdict_reason
from mmd3_assets.gate.result import EXIT_CODES, SIGNED_OFF, Decision, Result, Slice, worst_verdict
from mmd3_assets.gate.suites import SuiteMember, suite_baselines, suite_reason
from mmd3_assets.gate.tables import standings_table
from mmd3_assets.gate.words import Words
from mmd3_assets.report.commands import Commands, NextStep
from mmd3_assets.report.html import Sections
from mmd3_assets.report.items import Browsed
from mmd3_assets.stats.failures import Failures
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.tasks.metric import Metric
from mmd3_assets.vocabulary import Verdict

NO_RESULTS = "It has no current results on this corpus."
BEST_FIRST = ("pass", SIGNED_OFF, "review", "block")


class SliceVerdict(NamedTuple):
    name: str
    verdict: str
    reason: str


class Part(ABC):
    """One corpus or one audit. A subclass says all in which the two differ."""

    name: str
    title: str
    advisory: bool
    has_pairs: bool
    rewrites: Sequence[str] = ()  # The subsets that can only block.
    metric: Metric  # That of the scores on the first screen.
    meaning: str  # Of those scores.
    description: str  # What is asked of the model, and what a gap does and does not show.
    words: Words
    results: Results  # With the sign-offs that hold.

    @abstractmethod
    def score(self, entrant: Entrant, task: str, subset: str) -> float:
        """A score that no decision has, or NaN."""

    @abstractmethod
    def slice_verdicts(self, model: str) -> Iterable[SliceVerdict]: ...

    @abstractmethod
    def failures(self, slice: Slice, *, no_text: bool) -> Failures: ...

    @abstractmethod
    def browsed(self) -> Browsed: ...

    @abstractmethod
    def browsed_as(self, slice: Slice) -> tuple[str, str]:
        """What the item browser calls a slice's model, and its baseline if that is there too."""

    @abstractmethod
    def add_sections(self, sections: Sections, *, no_text: bool) -> None: ...

    @abstractmethod
    def steps(
        self, commands: Commands, model: str, decision: Decision | None
    ) -> Iterable[NextStep]:
        """What only this kind of part can do about a decision that is no pass, or about none."""

    def collecting(self, commands: Commands, model: str, decision: Decision) -> str:
        """The command that draws a sheet for the speakers whom a decision lacks, if any can."""
        return ""

    def label(self, subset: str) -> str:
        return subset

    def heading(self, task: str) -> str:
        """A task in words, if there could be another. A filter's tasks are its two error rates."""
        return self.words.goals.get(task, "")

    def item_filters(self, decision: Decision) -> dict[str, str]:
        """The item browser's filters for a decision, where they are not the usual ones."""
        return {}

    def marks(self, decision: Decision) -> str:
        """The signs beside a gap. One that is unsupported is shown only with such a warning."""
        return ""

    def legend(self, labels: Iterable[str], marks: Iterable[str]) -> list[str]:
        return []

    def beside(self, decision: Decision) -> str:
        """A second gap to show beside a decision's own."""
        return ""

    def about(self, model: str) -> str:
        return ""

    def unjudged_gaps(self, entrant: Entrant) -> Mapping[tuple[str, str], float]:
        """By task and subset, the gaps of the varieties that have no decision."""
        return {}

    def source(self, subset: str) -> str:
        """How a synthetic subset was made, in a few words."""
        return ""

    def result_if_real(self, model: str) -> Result | None:
        """On a sample, what the gate would say if it were none."""
        return None


class Ruling(NamedTuple):
    """A decision, with the part on which it was made."""

    part: Part
    row: Decision


@dataclass(frozen=True, eq=False)
class GateResults:
    title: str
    parts: Sequence[Part]
    results: Results  # Of every model that has any, over all the parts.
    models: Sequence[str]  # Those that are asked about. One may have no results.
    commands: Commands
    suite: str = ""
    entries: Sequence[SuiteMember] = ()  # The corpora of a suite.

    @property
    def flags(self) -> str:
        return self.commands.flags

    def about(self, models: Sequence[str]) -> Self:
        return replace(self, models=list(dict.fromkeys(models))) if models else self

    @property
    def missing(self) -> list[SuiteMember]:
        """The corpora that cannot be used."""
        return [member for member in self.entries if member.results is None]

    @property
    def notices(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (part.words.notice for part in self.parts))))

    @property
    def is_demonstration(self) -> bool:
        return bool(self.parts) and all(part.words.notice for part in self.parts)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """Each model's verdict in words."""
        return standings_table(
            (result, self.reason(name), self.compared(name))
            for name, result in self.results.items()
        )

    def reason(self, model: str) -> str:
        if model not in self.results:
            return NO_RESULTS
        if self.suite:
            return suite_reason(self.results[model], self.entries)
        return verdict_reason(self.results[model], self.parts[0].words)

    def compared(self, model: str) -> str:
        if self.suite or model not in self.results:
            return " ".join(suite_baselines(model, self.entries))
        return compared_with(self.results[model], self.parts[0].words)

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
        answered = (part for part in self.parts if model in part.results)
        return [Ruling(part, row) for part in answered for row in part.results[model].decisions]

    def entrants(self, model: str) -> list[Entrant]:
        forms = dict.fromkeys(ruling.row.slice.form for ruling in self.rulings(model))
        return [Entrant(model, form) for form in forms]

    def model_title(self, model: str) -> str:
        return self.parts[0].words.model(model) if self.parts else model

    def entrant_title(self, entrant: Entrant) -> str:
        """Its model's title, and its form only where the model has others."""
        title = self.model_title(entrant.model)
        has_others = entrant.tuning and len(self.entrants(entrant.model)) > 1
        return f"{title} ({entrant.tuning})" if has_others else title

    def where(self, part: Part, task: str) -> list[str]:
        """The corpus and the task in words, each only if there could be another."""
        corpus = f"{part.title} (advisory)" if part.advisory else part.title
        return list(filter(None, (corpus if self.suite else "", part.heading(task))))
