"""What every op does around the core's work: resources, logs and failures."""

import errno
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import dagster as dg

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.form_fields import FORM_JOB, in_form_words
from mmd3_assets.defs.tags import COMMAND, FROM_UI, SENSOR, options_of
from mmd3_assets.errors import Mmd3Error, storage_error
from mmd3_assets.models.hosted.ledger import BudgetReached
from mmd3_assets.pipeline.workspace import Workspace, with_remembered_pools
from mmd3_assets.process.interrupts import heed_stop
from mmd3_assets.process.progress import LOGGER, progress_of
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

# Prefixed, so that they cannot collide with a host deployment's own resources.
STORE, GPU, OPENAI, ALERTS = "mmd3_store", "mmd3_gpu", "mmd3_openai", "mmd3_alerts"
RESOURCE_KEYS = {STORE, GPU, OPENAI}
AUTOMATION_KEYS = {*RESOURCE_KEYS, ALERTS}
EXIT_CODE, OVER_BUDGET = "exit code", "over budget"

_Context = dg.AssetExecutionContext | dg.OpExecutionContext
_SECONDS_BETWEEN_PROGRESS = 10
# Runs side by side share one logger, and each takes only what is said on its behalf.
_CONTEXTS: ContextVar[tuple[_Context, ...]] = ContextVar("contexts", default=())
_COMMAND_AGAIN = re.compile(r"run the same command again[^.]*")


def with_resources(settings: Settings, resources: Any) -> Settings:
    update = {
        "hardware": getattr(resources, GPU).hardware(settings.hardware),
        "endpoints": getattr(resources, OPENAI).endpoints(settings.endpoints),
    }
    return settings.model_copy(update=update)


def open_with(settings: Settings, resources: Any) -> tuple[Settings, Store]:
    """The settings and the store that a sensor's or a schedule's resources give."""
    store = getattr(resources, STORE).open()
    settings = with_remembered_pools(with_resources(settings, resources), store)
    alerts = getattr(resources, ALERTS).settings(settings.alerts)
    return settings.model_copy(update={"alerts": alerts}), store


@contextmanager
def open_workspace(
    context: dg.AssetExecutionContext, settings: Settings, corpus: Corpus
) -> Iterator[Workspace]:
    with reporting_to(context):
        yield Workspace(
            with_resources(settings, context.resources),
            getattr(context.resources, STORE).open(),
            corpus,
            step_options=options_of(context.run.tags, context.run.run_id),
        )


@contextmanager
def reporting_to(context: _Context) -> Iterator[None]:
    """Send the core's log to the run's, and make its errors failures that keep their message."""
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(_HANDLER)
    token = _CONTEXTS.set((*_CONTEXTS.get(), context))
    try:
        heed_stop()
        yield
    except Mmd3Error as error:
        raise _failure(error, context.run) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        raise _failure(storage_error(error), context.run) from None
    finally:
        _CONTEXTS.reset(token)


def _failure(error: Mmd3Error, run: dg.DagsterRun) -> dg.Failure:
    message = str(error)
    if SENSOR in run.tags:
        message = _COMMAND_AGAIN.sub("it is tried again by itself", message)
    elif FROM_UI in run.tags or COMMAND not in run.tags:
        message = _in_its_words(_COMMAND_AGAIN.sub("launch it again", message), run)
    metadata = {EXIT_CODE: error.exit_code, OVER_BUDGET: isinstance(error, BudgetReached)}
    return dg.Failure(message, metadata=metadata, allow_retries=False)


def _in_its_words(message: str, run: dg.DagsterRun) -> str:
    return in_form_words(message) if run.job_name == FORM_JOB or FROM_UI in run.tags else message


class _RunLogs(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._last_progress: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        progress = progress_of(record)
        if progress:
            waited = time.time() - self._last_progress.get(progress.label, 0)
            if waited < _SECONDS_BETWEEN_PROGRESS and 0 < progress.done < progress.total:
                return
            self._last_progress[progress.label] = time.time()
        for context in _CONTEXTS.get():
            context.log.log(record.levelno, _in_its_words(record.getMessage(), context.run))


_HANDLER = _RunLogs()
