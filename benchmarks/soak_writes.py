"""Kill `mmd3 import` and `mmd3 audit` between two of their changes to the disk."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tests.audit.generated import binary, counted
from tests.cli.releases import answers, bring, everywhere, set_up
from tests.commands import Project

_ANY_VERDICT = (0, 3, 4)
_AUDIT = ("audit", "decisions.csv", "--output", "out", "--slice-source=s", "--consent=c")
_PRELOADED = ["mmd3_assets.cli.output", "mmd3_assets.pipeline.audit_folder", __name__]

State = Callable[[Project], object]


def kill_imports(folder: Path, kills: int, draws: random.Random) -> Iterator[str]:
    """Of a suite, as a new version and in place. The gate then shows all of it or none."""

    def state(project: Project) -> object:
        return project("gate", "--format=json", expect=_ANY_VERDICT).out

    for flags, share in (((), kills // 2), (("--replace",), kills - kills // 2)):
        project = set_up(_project(folder / f"import{len(flags)}"))
        bring(project, "model", everywhere(wrong=range(5)), "--suite", "launch")
        worse = [answers(name, lost=range(50)) for name in ("chat", "mail")]
        pd.concat(worse).to_csv(project.folder / "answers.csv", index=False)
        command = ("import", "answers.csv", "--model", "model", *flags)
        yield from _kill(project, command, state, share, draws)


def kill_audits(folder: Path, kills: int, draws: random.Random) -> Iterator[str]:
    """With a second file of votes. The next audit has the first's, and all or none of these."""

    def state(project: Project) -> object:
        project(*_AUDIT)
        votes = pd.read_csv(project.folder / "out" / "kept_votes.csv").drop(columns="imported_at")
        return votes.to_csv(), (project.folder / "out" / "gaps.csv").read_text()

    project = _project(folder / "audit")
    decisions = counted({"en-US": binary(500), "en-NG": binary(500)})
    decisions.to_csv(project.folder / "decisions.csv", index=False)
    for name, rows in (("first.csv", decisions[:50]), ("second.csv", decisions[-200:])):
        rows.assign(reviewer="a", label="spam", adjudicated="yes").to_csv(project.folder / name)
    project(*_AUDIT, "--reviews=first.csv")
    yield from _kill(project, (*_AUDIT, "--reviews=second.csv"), state, kills, draws)


def _project(folder: Path) -> Project:
    folder.mkdir()
    return Project(folder)


def _kill(
    project: Project, command: Sequence[str], state: State, kills: int, draws: random.Random
) -> Iterator[str]:
    before, saved = state(project), project.folder.with_suffix(".saved")
    shutil.copytree(project.folder, saved)
    changes = _run_apart(project, command, None)
    after = state(project)
    assert before != after
    # Each change once before any twice, so that few kills still reach every part.
    moments = draws.sample(range(changes), min(kills, changes))
    for moment in moments + draws.choices(range(changes), k=kills - len(moments)):
        shutil.rmtree(project.folder)
        shutil.copytree(saved, project.folder)
        _run_apart(project, command, moment)
        found = state(project)
        assert found in (before, after), f"Change {moment} of {command[0]} left half of it."
        project(*command)
        assert state(project) == after, f"The {command[0]} ended otherwise after change {moment}."
        project("doctor", *["--audit=out"] * (command[0] == "audit"))
        counts = "counts" if found == after else "does not count"
        yield f"{command[0]} before change {moment + 1} of {changes}: it {counts}"


def _run_apart(project: Project, command: Sequence[str], killed_at: int | None) -> int:
    """In a process of its own. Gives the number of changes that it made."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    changes = context.Value("i", 0)
    process = context.Process(target=_run, args=(project, command, killed_at, changes))
    process.start()
    process.join()
    assert process.exitcode == (0 if killed_at is None else -signal.SIGKILL)
    return changes.value


def _run(project: Project, command: Sequence[str], killed_at: int | None, changes: Any) -> None:
    def watch(event: str, arguments: tuple[object, ...]) -> None:
        is_change = event in ("os.rename", "os.remove") and os.path.lexists(str(arguments[0]))
        if is_change and "/dagster/" not in str(arguments[0]):
            if changes.value == killed_at:
                os.kill(os.getpid(), signal.SIGKILL)
            changes.value += 1

    sys.addaudithook(watch)
    project(*command)
