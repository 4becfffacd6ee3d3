"""Which of the selected models are asked on a corpus: those that may be sent it, and can answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mmd3_assets.console import say, warn
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.recipients import may_receive
from mmd3_assets.pipeline.stages.questions import Candidates
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.runner.runner import Runner
from mmd3_assets.tasks.labelled import labels_of_classes, mismatch
from mmd3_assets.tasks.task import Task


@dataclass(frozen=True)
class Recipients:
    """The selected models, less the hosted ones that nobody named for a corpus."""

    selected: Sequence[ModelVersion]
    by_corpus: Mapping[str, list[ModelVersion]]

    @classmethod
    def among(
        cls, selected: Sequence[ModelVersion], works: Sequence[Workspace], *, are_named: bool
    ) -> Self:
        """Sort the models by corpus. It says which are left out, and refuses to leave out all."""
        by_corpus = {
            work.corpus.name: [v for v in selected if are_named or may_receive(work, v)]
            for work in works
        }
        omissions = [
            f"{listed(names)} on {work.corpus.title}"
            for work in works
            if (names := [v.name for v in selected if v not in by_corpus[work.corpus.name]])
        ]
        if omissions:
            message = (
                f"Left out: {'; '.join(omissions)}. A hosted model is sent a new corpus only if "
                "you name it with --model."
            )
            if not any(by_corpus.values()):
                raise InputError(f"No model is left to ask. {message}")
            say(message)
        return cls(selected, by_corpus)

    def of(self, work: Workspace) -> list[ModelVersion]:
        return self.by_corpus[work.corpus.name]

    def anywhere(self) -> list[ModelVersion]:
        kept = {version.name for versions in self.by_corpus.values() for version in versions}
        return [v for v in self.selected if v.name in kept or not self.by_corpus]


def able_models(
    runner: Runner,
    work: Workspace,
    versions: Sequence[ModelVersion],
    tasks: Sequence[Task],
    *,
    are_named: bool,
) -> tuple[list[ModelVersion], list[ModelVersion]]:
    """Those that can do one of these tasks, and those that can do none of the corpus's.

    In a suite that is no error, since a model may well answer the other corpora.
    """
    able, unfit, reasons = [], [], []
    for version in versions:
        suitable = [task for task in work.corpus.tasks if task.suits(version)]
        if not any(task in suitable for task in tasks):
            cannot = tasks[0].obstacle(version) + "".join(
                f" Use --task {t.name}." for t in suitable
            )
        else:
            cannot = _label_mismatch(runner, work, version)
            if cannot and are_named and not runner.suite:
                raise InputError(f"{version.spec}: {cannot}")
        if cannot:
            reasons.append(f"{version.name} is not applicable. {cannot}")
            if version.classes or not suitable:
                unfit.append(version)
        else:
            able.append(version)
    if not able and not runner.suite:
        raise InputError(" ".join(reasons))
    for reason in reasons:
        say(reason)
    return able, unfit


def _label_mismatch(runner: Runner, work: Workspace, version: ModelVersion) -> str:
    if not version.classes:
        return ""
    runner.build(work)
    labels = tuple(work.read(Candidates.name)["candidate"])
    cannot = mismatch(version, labels)
    if cannot:
        return cannot
    spare = [shown(name) for name in labels_of_classes(version, labels) if name not in labels]
    if spare:
        warn(f"{version.name} can also answer {listed(spare)}, which is always wrong here.")
    return ""
