"""Everything that the benchmark's report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.corpus import Results, judged_as_real
from mmd3_assets.gate.result import SignOff, Slice
from mmd3_assets.gate.signoffs import all_signed
from mmd3_assets.gate.tables import Assessment, words_of
from mmd3_assets.gate.words import Words
from mmd3_assets.report.grid import Slices
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.evidence import CellKey, Evidence


class Usage(NamedTuple):
    """What some answers took, whenever they were asked for."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0  # NaN where a hosted model has no price.
    timed_replies: int = 0
    seconds: float = 0  # Of the timed replies together.


@dataclass(frozen=True, kw_only=True, eq=False)
class ReportData:
    """One corpus's evidence, results and tables. An empty table leaves its section out."""

    evidence: Evidence
    assessment: Assessment
    policy: GatePolicy
    sign_offs: Sequence[SignOff] = ()
    today: date = field(default_factory=date.today)  # Decides which sign-offs still hold.
    tables: Mapping[str, pd.DataFrame]  # The corpus's own exports.
    # stage, partition, check, passed, blocking, message, offenders (a list of clip ids)
    checks: pd.DataFrame = field(default_factory=pd.DataFrame)
    provenance: Mapping[str, str] = field(default_factory=dict)
    not_applicable: Mapping[str, str] = field(default_factory=dict)  # Why, by model.
    # By model, and then by what an adapter was tuned on, for each cell.
    usage: Mapping[str, Sequence[tuple[str, Usage]]] = field(default_factory=dict)
    program: Sequence[str] = ("mmd3",)  # How the commands that it shows start.

    @property
    def corpus(self) -> Corpus:
        return self.evidence.corpus

    def on_metric(self, metric: str) -> "ReportData":
        """With the figures and the decisions of one judged metric alone."""
        results = {
            model: replace(
                result, decisions=tuple(d for d in result.decisions if d.metric == metric)
            )
            for model, result in self.assessment.results.items()
        }
        policy = self.policy.model_copy(update={"metric": metric})
        return replace(self, policy=policy, assessment=replace(self.assessment, results=results))

    def table(self, name: str) -> pd.DataFrame:
        return self.tables.get(name, pd.DataFrame())

    @cached_property
    def results(self) -> Results:
        """The gate's results as they stand today, with the sign-offs that hold."""
        return all_signed(self.assessment.results, self.sign_offs, self.today)

    @cached_property
    def words(self) -> Words:
        return words_of(self.evidence, self.policy)

    @cached_property
    def slices(self) -> Slices:
        return Slices(self.corpus, self.evidence.items, self.assessment.metrics)

    @cached_property
    def results_if_real(self) -> Results:
        return judged_as_real(self.evidence, self.policy) if self.corpus.demonstration else {}

    @cached_property
    def only_tuned(self) -> list[str]:
        """The models that are judged with their adapters alone. Untuned, they are baselines."""
        return [
            model
            for model, result in self.results.items()
            if all(decision.slice.tuned_on for decision in result.decisions)
        ]

    def as_judged(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of a table that speak of the models as they would ship."""
        if rows.empty:
            return rows
        return rows[~rows["model"].isin(self.only_tuned) | (rows["tuned_on"] != "")]

    @cached_property
    def scores(self) -> Mapping[CellKey, float]:
        metrics = self.assessment.metrics
        rows = metrics[metrics["metric"] == self.policy.metric].itertuples()
        return {CellKey(row.model, row.tuned_on, row.subset, row.task): row.value for row in rows}

    @cached_property
    def unjudged_gaps(self) -> Mapping[str, list[Any]]:
        """By model, the gaps of native varieties that the policy passes over, and of rewrites."""
        judged = {row.slice.subset for result in self.results.values() for row in result.decisions}
        gaps = self._gaps.query("design != 'shared_targets'")
        is_left_out = (gaps["comparison"] == "variety") & ~gaps["subset"].isin(judged)
        added = self.corpus.rewrites_and_controls
        is_added = (gaps["comparison"] == "rewrite") & gaps["subset"].isin(added)
        return grouped(gaps[is_left_out | is_added], lambda row: row.model)

    def on_shared_targets(self, slice: Slice) -> Any:
        return self._shared_gaps.get(_compared(slice))

    @property
    def _gaps(self) -> pd.DataFrame:
        return self.assessment.gaps[self.assessment.gaps["metric"] == self.policy.metric]

    @cached_property
    def _shared_gaps(self) -> Mapping[tuple[str, ...], Any]:
        shared = self._gaps.query("design == 'shared_targets'")
        return {_compared(gap): gap for gap in shared.itertuples()}


def _compared(row: Any) -> tuple[str, ...]:
    return row.model, row.tuned_on, row.subset, row.task, row.reference_tuned_on
