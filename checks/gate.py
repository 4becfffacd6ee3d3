"""The gate as asset checks. None blocks, since the report must still show why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.gate.reasons import leading
from mmd3_assets.gate.result import Result
from mmd3_assets.gate.suites import SuiteMember
from mmd3_assets.gate.words import Titles, loss_in_brief
from mmd3_assets.models.version import ModelVersion

NOT_BLOCKED = Check("not_blocked", "The gate blocks none of the newest versions.")
NO_OPEN_REVIEW = Check(
    "no_open_review", "No newest version waits for more evidence or for a sign-off."
)
NO_REGRESSION = Check("no_regression", "No newest version is proven worse than its baseline.")
GATE_CHECKS = (NOT_BLOCKED, NO_OPEN_REVIEW, NO_REGRESSION)
CORPORA_READY = Check("corpora_ready", "Every corpus of the suite is built and up to date.")
SUITE_CHECKS = (*GATE_CHECKS, CORPORA_READY)

STANDINGS = "standings"  # The note of a table of verdicts, and the metadata that alerts read.

_QUOTED_MODELS = 3


@dataclass(frozen=True)
class Standing:
    """One `Result` as checks, alerts and the UI show it."""

    model: str
    status: str = "review"
    reason: str = "It has no current results."
    compared: str = ""
    regressed: bool = False
    figure: str = ""  # The loss that decides, in a few words for a title.
    # By the kind and subset of what fails, its largest shortfall that blocks, or 0.
    shortfalls: Mapping[str, float] = field(default_factory=dict)
    family: str = ""
    version: str = ""  # It outlasts a rename.
    is_waiting: bool = False  # Its suite lacks a corpus, so a review says nothing of the model.
    shown_as: str = ""  # What reports call it, where that is not its name.

    @classmethod
    def of(cls, model: str, result: Result, said: tuple[str, str], titles: Titles) -> Self:
        """`said` is its reason, and the sentence on its baselines."""
        failing = [
            decision
            for decision in result.decisions
            if decision.verdict == result.status and result.status != "pass"
        ]
        shortfalls: dict[str, float] = {}
        for decision in failing:
            fault = f"{decision.slice.kind} {decision.slice.subset}"
            size = decision.shortfall if decision.verdict == "block" else 0
            shortfalls[fault] = max(shortfalls.get(fault, 0), size)
        first = leading(failing)
        figure = loss_in_brief(first, titles) if first else ""
        return cls(model, result.status, *said, result.regressed, figure, shortfalls)

    @property
    def title(self) -> str:
        return self.shown_as or self.model

    @property
    def is_failing(self) -> bool:
        return self.status in ("block", "review")


def standings_in(
    worded: pd.DataFrame,
    results: Mapping[str, Result],
    versions: Sequence[ModelVersion],
    titles: Titles,
) -> list[Standing]:
    """Where these versions stand, oldest first. `worded` is the gate's table of standings."""
    said = {row["model"]: (row["reason"], row["compared"]) for row in worded.to_dict("records")}
    standings = []
    for version in sorted(versions, key=lambda version: version.registered_at):
        name = version.name
        standing = Standing(name)
        if name in said:
            standing = Standing.of(name, results[name], said[name], titles)
        title = titles.get(name, "")
        standings.append(
            replace(standing, family=version.family, version=version.id, shown_as=title)
        )
    return standings


def check_gate(standings: Sequence[Standing]) -> list[Finding]:
    """One finding for each of `GATE_CHECKS`, whose offenders are models.

    Pass those that `mmd3 gate` judges, so that the two agree.
    """
    return [
        _finding(NOT_BLOCKED, [standing for standing in standings if standing.status == "block"]),
        _finding(
            NO_OPEN_REVIEW, [standing for standing in standings if standing.status == "review"]
        ),
        _finding(NO_REGRESSION, [standing for standing in standings if standing.regressed]),
    ]


def check_suite(missing: Sequence[SuiteMember]) -> Finding:
    message = " ".join(f"{member.title}: {member.problem}" for member in missing)
    titles = [member.title for member in missing]
    return Finding(CORPORA_READY.name, not missing, message or CORPORA_READY.description, titles)


def _finding(check: Check, failing: Sequence[Standing]) -> Finding:
    newest = failing[::-1][:_QUOTED_MODELS]
    said = (f"{standing.title}: {standing.reason} {standing.compared}" for standing in newest)
    models = [standing.model for standing in failing]
    return Finding(check.name, not failing, " ".join(said).strip() or check.description, models)
