"""`mmd3 import`."""

from pathlib import Path

from mmd3_assets.benchmark.imports import import_answers
from mmd3_assets.benchmark.plan import prediction_step
from mmd3_assets.cli.console import warn
from mmd3_assets.cli.results import show_results
from mmd3_assets.cli.session import Session
from mmd3_assets.errors import InputError


def import_file(session: Session, file: Path, model: str, family: str) -> None:
    if not model.strip():
        raise InputError("--model needs a name for the imported answers.")
    if not file.is_file():
        raise InputError(f"{file}: there is no such file.")
    session.build(session.bench.subsets)
    imported = import_answers(session.bench, file, model.strip(), family)
    for notice in imported.notices:
        warn(notice)
    session.launcher.complete([prediction_step(imported.version.name, imported.problems)])
    show_results(session, [imported.version.name])
