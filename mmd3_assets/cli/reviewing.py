"""The work of `mmd3 errors`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from mmd3_assets.audit.error_analysis import import_sheet
from mmd3_assets.audit.error_sheet import SHEET_HELP, draw_sheet, write_sheet
from mmd3_assets.audit.error_suggestions import suggest_types
from mmd3_assets.benchmark.models import chat_model, open_model
from mmd3_assets.cli.choices import chosen_models
from mmd3_assets.cli.console import say
from mmd3_assets.cli.session import Session
from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import ask
from mmd3_assets.progress import reporter
from mmd3_assets.vocabulary import SAMPLE_NOTICE

_WHERE = "The report and `mmd3 export errors` show the counts."


def write_error_sheet(session: Session, output: Path, models: Sequence[str]) -> None:
    bench = session.bench
    sheet = _sheet(session, chosen_models(bench, models))
    write_sheet(sheet.assign(notice=SAMPLE_NOTICE) if bench.corpus.demonstration else sheet, output)
    say(f"Wrote {len(sheet)} errors to {output}.\n{SHEET_HELP}")


def import_error_sheet(session: Session, file: Path, reviewer: str) -> None:
    bench = session.bench
    predictions = _predictions(session)
    imported = import_sheet(file, predictions, bench.store, bench.corpus.name, reviewer=reviewer)
    session.score()
    say(f"{imported.message} {_WHERE}")


def suggest_error_types(session: Session, model: str) -> None:
    bench = session.bench
    version = chat_model(bench, model)
    sheet = _sheet(session, ())
    progress = reporter(version.name)
    asker = partial(ask, open_model(bench, version), store=bench.store, progress=progress)
    made = suggest_types(sheet, asker, bench.store, bench.corpus.name, labelled_by=version.name)
    session.score()
    say(f"{made.typed} errors are model-labelled; {made.unreadable} replies gave no type. {_WHERE}")


def _predictions(session: Session) -> pd.DataFrame:
    session.build()
    session.score()
    return session.bench.read("scores")


def _sheet(session: Session, models: Sequence[str]) -> pd.DataFrame:
    bench, predictions = session.bench, _predictions(session)
    if models:
        predictions = predictions[predictions["model"].isin(models)]
    sheet = draw_sheet(predictions, bench.items(), seed=bench.settings.data.seed)
    if sheet.empty:
        raise InputError("There are no wrong answers on this corpus. Start with `mmd3 run`.")
    return sheet
