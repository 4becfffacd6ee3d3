"""The gate's answer under a command's flags, and its report."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmd3_assets.console import warn
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.files.writing import write_file
from mmd3_assets.gate.baseline_file import read_baseline
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.overrides import PolicyOverrides
from mmd3_assets.pipeline.stages.report import answer_findings
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.comparison import ModelComparison
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.report.page import render_report
from mmd3_assets.runner.runner import Runner, warn_of
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import read_whole
from mmd3_assets.storage.hashing import fingerprint


@dataclass(frozen=True)
class PolicyFlags:
    """The flags that change the policy. Every command with a verdict takes them, so all agree."""

    baseline: str = ""
    margin: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.margin is not None and not 0 < self.margin < 1:
            raise InputError(
                f"--margin {self.margin:g} must lie between 0 and 1: 0.10 is ten points."
            )
        if self.min_score is not None and not 0 <= self.min_score < 1:
            raise InputError(
                f"--min-score {self.min_score:g} must be from 0 to under 1: 0.80 is 80%."
            )

    @property
    def given(self) -> dict[str, str | float]:
        return {name: value for name, value in vars(self).items() if value not in (None, "")}

    def __str__(self) -> str:
        pairs = ((f"--{name.replace('_', '-')}", str(value)) for name, value in self.given.items())
        return " ".join(map(shlex.join, pairs))


NO_POLICY_FLAGS = PolicyFlags()


def chosen_models(store: Store, texts: Sequence[str]) -> list[str]:
    """The registered names that these mean; none when none is named."""
    return [Registry(store).newest(text).name for text in texts]


def overrides_of(store: Store, flags: PolicyFlags) -> PolicyOverrides:
    """The flags as changes to the policy. As a baseline, a model's exact name wins over a file."""
    changes = flags.given
    saved = None
    registry = Registry(store)
    known = registry.all()
    path = Path(flags.baseline)
    is_unknown = flags.baseline and flags.baseline not in known
    if is_unknown and (path.is_file() or path.suffix == ".json"):
        saved = read_baseline(path)
        changes["baseline"] = (
            f"{saved.model} in {path.name}" if saved.model in known else saved.model
        )
    elif flags.baseline:
        changes["baseline"] = registry.find(flags.baseline).name
    return PolicyOverrides(changes, saved, str(flags))


def gated(runner: Runner, models: Sequence[str], flags: PolicyFlags) -> GateResults:
    named = chosen_models(runner.store, models)
    gate_results = runner.gate_results(overrides_of(runner.store, flags)).about(named)
    warn_of_answers(runner, gate_results.models)
    return gate_results


def compared(runner: Runner, models: Sequence[str], flags: PolicyFlags) -> ModelComparison:
    named = chosen_models(runner.store, models)
    gate_results = runner.gate_results(overrides_of(runner.store, flags))
    absent = [name for name in named if name not in gate_results.results]
    if absent:
        raise InputError(f"{listed(absent)} has no current results on {gate_results.title}.")
    if gate_results.missing:
        warn(f"Compared without {listed([member.title for member in gate_results.missing])}.")
    return ModelComparison.of(gate_results, named)


def warn_of_answers(runner: Runner, models: Sequence[str]) -> None:
    def on(work: Workspace) -> None:
        title = work.corpus.title if runner.suite else ""
        warn_of(answer_findings(work, models), title)

    runner.each(on)


def report_under(
    runner: Runner, flags: PolicyFlags, output: Path | None, *, no_text: bool = False
) -> Path:
    """The report's path. Without text, or under flags that change the policy, it is a new page."""
    if not flags.given and not no_text:
        runner.score_all()
        return local_report(runner, output)
    gate_results = runner.gate_results(overrides_of(runner.store, flags))
    if not gate_results.flags and not no_text:
        return local_report(runner, output)
    name = runner.report_path.stem
    if gate_results.flags:
        name += f"-{fingerprint(gate_results.flags)[:8]}"
    if no_text:
        name += "-no-text"
    path = output or runner.settings.home / "reports" / f"{name}.html"
    write_file(path, render_report(gate_results, no_text=no_text))
    return path.resolve()


def local_report(runner: Runner, output: Path | None) -> Path:
    stored = runner.report_path
    if output is None and isinstance(stored, Path):
        return stored
    copy = output or runner.settings.home / "reports" / stored.name
    write_file(copy, read_whole(stored))
    return copy.resolve()
