"""Examine a store or Dagster's databases, and repair them if asked."""

from collections.abc import Generator, Iterator
from pathlib import Path

from mmd3_assets.audit.history import FOLDER as HISTORY
from mmd3_assets.audit.history import repair_of
from mmd3_assets.cli.doctor.signs import Sign, fault
from mmd3_assets.corpora.catalogue import current, known_corpora
from mmd3_assets.defs.runtime import databases
from mmd3_assets.defs.runtime.engine import DagsterEngine
from mmd3_assets.defs.runtime.instance import instance_folder, open_instance
from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.migration import open_store
from mmd3_assets.pipeline.plan import data_steps
from mmd3_assets.pipeline.survey import survey
from mmd3_assets.report.audit.folder import require_memory
from mmd3_assets.report.audit.losses import VOTE_STORE
from mmd3_assets.report.audit.remembered import SUMMARY
from mmd3_assets.runner.runner import Runner
from mmd3_assets.settings.loading import repair_command
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.store import mend_format


def home_store(settings: Settings, *, repair: bool) -> Iterator[Sign]:
    location = settings.store_location
    if "://" not in location and not Path(location).exists():  # A look should not make it.
        yield Sign("ok", f"{location}, not made yet")
        return
    stale = yield from _store(location, repair_command(settings), repair)
    folder = instance_folder(settings)
    bad = databases.damaged(folder)
    if bad:
        if repair:
            aside = databases.set_aside(folder, bad)
            yield Sign("note", f"{bad[0]} was damaged or missing. What is left is in {aside}.")
        else:
            yield Sign("fix", f"{bad[0]} is damaged or missing. Run `{repair_command(settings)}`.")
    if repair and stale:
        yield from _rebuild(settings, stale)


def audit_folder(folder: Path, *, repair: bool) -> Iterator[Sign]:
    stores = [folder / name for name in (VOTE_STORE, HISTORY) if (folder / name).is_dir()]
    if not stores and not (folder / SUMMARY).is_file():
        raise InputError(f"{folder} is not the output folder of an audit.")
    signs = [sign for path in stores for sign in _store(str(path), repair_of(folder), repair)]
    yield from signs
    if all(sign.status != "fix" for sign in signs):
        try:
            require_memory(folder)
        except Mmd3Error as error:
            yield fault(error)


def _store(location: str, command: str, repair: bool) -> Generator[Sign, None, set[str]]:
    """Yield a line for each fault, and return the corpora whose tables a repair touches."""
    marker = mend_format(location) if repair else None
    if marker:
        yield Sign("note", f"{marker} was damaged, and is written again.")
    store = open_store(location, create=False, repair=command)
    ailments = list(survey(store))
    for what, outcome, cure, _ in ailments:
        if cure and repair:
            cure()
            yield Sign("note", f"{what} {outcome}")
        elif cure:
            yield Sign("fix", f"{what} Run `{command}`.")
    # A record that is back may bring further tables into use.
    remaining = survey(store) if repair and ailments else ailments
    for what, outcome, cure, _ in remaining:
        if repair or not cure:
            yield Sign("fix", f"{what} " + (f"Run `{command}`." if cure else outcome))
    if not ailments:
        yield Sign("ok", f"{location}: every table, record and reply is whole")
    return {ailment.corpus for ailment in ailments if ailment.cure}


def _rebuild(settings: Settings, names: set[str]) -> Iterator[Sign]:
    store = open_store(settings.store_location, repair=repair_command(settings))
    for corpus in (corpus for name, corpus in known_corpora(store).items() if name in names):
        try:
            with open_instance(settings) as instance:
                runner = Runner(settings, store, DagsterEngine(instance), current(corpus, settings))
                (work,) = runner.works
                runner.complete(data_steps(work, ask_models=False))
                runner.score(work)
            yield Sign("ok", f"The tables of {corpus.title} are up to date again.")
        except Mmd3Error as error:
            yield fault(error)
