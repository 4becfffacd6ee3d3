"""Which of the chosen models can answer this corpus at all."""

from collections.abc import Sequence

from mmd3_assets.console import say, warn
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stages.questions import Candidates
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.runner.runner import Runner
from mmd3_assets.tasks.classes import labels_of_classes, mismatch
from mmd3_assets.tasks.task import Task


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
        other = [task for task in work.corpus.tasks if task.suits(version)]
        if not any(task in other for task in tasks):
            cannot = tasks[0].obstacle(version) + "".join(f" Use --task {t.name}." for t in other)
        elif (cannot := _label_mismatch(runner, work, version)) and are_named and not runner.suite:
            raise InputError(f"{version.spec}: {cannot}")
        if cannot:
            reasons.append(f"{version.name} is not applicable. {cannot}")
            unfit += [version] if version.classes or not other else []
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
    if cannot := mismatch(version, labels):
        return cannot
    if spare := [shown(name) for name in labels_of_classes(version, labels) if name not in labels]:
        warn(f"{version.name} can also answer {listed(spare)}, which is always wrong here.")
    return ""
