"""Open what `corpus` names. A DataFrame is first kept as a file, named by its content."""

import hashlib
import io
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from mmd3_assets.corpora.catalogue import known_corpora, remember
from mmd3_assets.corpora.labelled.additions import Additions, with_additions
from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import name_key, text_of_index, text_of_series
from mmd3_assets.files.writing import write_file
from mmd3_assets.home.opening import open_home, open_runner, refuse_both
from mmd3_assets.pipeline.workspace import StepOptions
from mmd3_assets.process.interrupts import keeping_handlers
from mmd3_assets.runner.runner import Runner
from mmd3_assets.settings.corpora import LabelledFile
from mmd3_assets.settings.section import validated

AnyCorpus: TypeAlias = str | os.PathLike[str] | pd.DataFrame | list[dict[str, Any]] | None
_FROM_ITEMS = {"variety": "subset", "label": "target"}


@contextmanager
def opened(
    corpus: AnyCorpus,
    suite: str,
    home: Path | None,
    declared: Mapping[str, Any],
    step_options: StepOptions,
    additions: Additions,
) -> Iterator[Runner]:
    """A runner for the corpus or suite. `declared` has keys of a [corpora.NAME] table."""
    with warnings.catch_warnings(), keeping_handlers():
        # Dagster cannot shut its own unused loop down while a notebook's runs, and says so.
        warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
        with _opened(corpus, suite, home, declared, step_options, additions) as runner:
            yield runner


@contextmanager
def _opened(
    corpus: AnyCorpus,
    suite: str,
    home: Path | None,
    declared: Mapping[str, Any],
    step_options: StepOptions,
    additions: Additions,
) -> Iterator[Runner]:
    declared = {key: value for key, value in declared.items() if value}
    refuse_both(corpus is not None, suite)
    if isinstance(corpus, list) and corpus and all(isinstance(row, dict) for row in corpus):
        corpus = pd.DataFrame(corpus)
    if isinstance(corpus, pd.DataFrame):
        declared |= {"task": additions.task} if additions.task else {}
        path = _as_corpus(corpus, home, declared, additions)
        step_options = replace(step_options, is_local=True)
        with (
            _naming_the_frame(path),
            open_runner(home, str(path), step_options=step_options, additions=additions) as runner,
        ):
            yield runner
        return
    if not isinstance(corpus, str | os.PathLike | None):
        raise InputError(
            f"corpus is a name, a path, a pandas DataFrame or a list of dicts, not {type(corpus)}."
        )
    columns = [f"{field}={title}" for field, title in declared.pop("columns", {}).items()]
    encoding = declared.pop("encoding", "")
    if declared:
        raise InputError(
            f"{min(declared)} describes a DataFrame. For a file, set it under [corpora.NAME]."
        )
    location = os.fspath(corpus) if corpus else None
    with open_runner(
        home, location, suite, columns, step_options, encoding=encoding, additions=additions
    ) as runner:
        yield runner


def _as_corpus(
    frame: pd.DataFrame, home: Path | None, declared: Mapping[str, Any], additions: Additions
) -> Path:
    settings, store = open_home(home)
    rows = _as_text(frame)
    keys = set(map(name_key, rows))
    if {"clipid", "subset", "target"} <= keys:
        declared = {**_of_items(rows), **declared}
    if keys.isdisjoint(("id", "clipid")) and frame.index.is_unique:
        rows["id"] = text_of_index(frame.index)
    content = io.BytesIO()
    rows.to_parquet(content, index=False)
    digest = hashlib.sha256(content.getbuffer()).hexdigest()[:16]
    path = settings.home / "frames" / digest / "DataFrame"
    write_file(path, content.getvalue())
    if "conversation" not in keys or declared:  # Otherwise it holds games.
        with _naming_the_frame(path):
            file = validated(LabelledFile, {**declared, "file": str(path)})
            corpus = OwnCorpus.declared_as(file.file, file)
            earlier = known_corpora(store).get(corpus.name)
            remember(store, with_additions(corpus, earlier, settings, additions), as_last=False)
    return path


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    titles = list(map(str, frame.columns))
    twice = [title for title in titles if titles.count(title) > 1]
    if twice:
        raise InputError(f"The DataFrame has the column {twice[0]} more than once.")
    return pd.DataFrame({t: text_of_series(frame.iloc[:, at]) for at, t in enumerate(titles)})


def _of_items(rows: pd.DataFrame) -> dict[str, Any]:
    """The declaration that makes a part of what `load_items` gives a corpus too."""
    tasks = set(rows.get("task", ["classify"]))
    if "" in tasks or len(tasks) > 1:
        raise InputError(
            "These items are games of Taboo, or of several tasks. Name their corpus, and narrow it "
            "with subset= or limit=."
        )
    rewritten = rows["subset"][rows["source"] != ""] if "source" in rows else ()
    as_its_own = {"answer": "answer", "reasoning": "answer", "respond": "respond"}
    return {
        "columns": {field: title for field, title in _FROM_ITEMS.items() if field not in rows},
        "task": as_its_own.get(min(tasks, default=""), ""),
        "synthetic": sorted(set(rewritten)),
    }


@contextmanager
def _naming_the_frame(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(path) not in str(error):
            raise
        message = str(error).replace(f"{path}, row", "The DataFrame, counting from 1, row")
        message = message.replace(str(path), "The DataFrame").replace("The file has", "It has")
        if "Name yours with" in message:
            message = re.sub(r"--column .*?NAME\]", "column={FIELD: NAME}", message)
        message = re.sub(r"--task respond, or .*", 'task="respond".', message)
        raise InputError(message) from None
