"""Everything that the benchmark's report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.gate.corpus import Results
from mmd3_assets.gate.reasons import Words
from mmd3_assets.gate.result import SignOff
from mmd3_assets.gate.signoffs import all_signed
from mmd3_assets.gate.tables import Assessment, words_of
from mmd3_assets.report.benchmark.grid import Slices
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.evidence import Evidence


class CellUsage(NamedTuple):
    """What a model's answers took, whenever they were asked for."""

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
    usage: Mapping[str, Sequence[CellUsage]] = field(
        default_factory=dict
    )  # By model, for each cell.

    @property
    def corpus(self) -> Corpus:
        return self.evidence.corpus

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
