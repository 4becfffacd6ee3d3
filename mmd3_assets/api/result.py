"""What `evaluate` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from mmd3_assets.report.release.notebook import release_fragment
from mmd3_assets.report.release.overview import overview_of
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.tables import stored_table
from mmd3_assets.runner.verdicts import PolicyFlags, gated, report_under
from mmd3_assets.vocabulary import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationResult:
    """The gate's verdict, and the tables behind it. docs/tables.md describes their columns."""

    verdict: Verdict = "review"
    status: str = "review"  # The verdict, or signed-off.
    summary: str = "Not judged yet: nothing was asked."
    models: tuple[str, ...] = ()  # As the tables name them. Tuning makes one for each seed.
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
    gaps: pd.DataFrame = field(default_factory=pd.DataFrame)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    gate: pd.DataFrame = field(default_factory=pd.DataFrame)
    report: Path | None = None
    _html: Callable[[], str] | None = None

    def __repr__(self) -> str:
        return f"<EvaluationResult {self.status}: {self.summary}>"

    def _repr_html_(self) -> str | None:
        return self._html() if self._html else None


def result_of(runner: Runner, models: Sequence[str], flags: PolicyFlags) -> EvaluationResult:
    release = gated(runner, models, flags)
    advice, report = overview_of(release).advice, report_under(runner, flags, None)

    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["model"].isin(models)].reset_index(drop=True) if len(table) else table

    def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return own(pd.concat(tables)) if tables else pd.DataFrame()

    def stored(name: str) -> pd.DataFrame:
        return joined(runner.each(partial(stored_table, name=name)))

    parts = [part.data for part in release.parts]
    return EvaluationResult(
        verdict=release.verdict,
        status=release.overall,
        summary=" ".join(f"{one.name}: " * (len(advice) > 1) + one.sentence for one in advice),
        models=tuple(models),
        metrics=stored("metrics"),
        gaps=joined([data.assessment.gaps.assign(corpus=data.corpus.name) for data in parts]),
        predictions=stored("predictions"),
        gate=own(release.decisions()),
        report=report,
        _html=partial(release_fragment, release),
    )
