"""What `mmd3 doctor` looks at, and repairs if asked. One fault does not hide the next."""

import os
import shutil
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import dagster as dg
import psutil

from mmd3_assets.audit.history import FOLDER as HISTORY
from mmd3_assets.audit.history import repair_of
from mmd3_assets.audit.remembered import SUMMARY, VOTE_STORE
from mmd3_assets.automation.alerts import Outbox, log_path
from mmd3_assets.automation.channels import channels_in
from mmd3_assets.automation.checkpoints import checkpoints_in
from mmd3_assets.automation.evaluations import is_target_named, target_of, waiting_evaluations
from mmd3_assets.automation.hosted import has_monthly_limit, spending_refusal
from mmd3_assets.automation.watches import watched_folder
from mmd3_assets.corpora.catalogue import (
    DEFAULT_CORPUS,
    chosen_suite,
    corpus_named,
    current,
    declared_suite,
    known_corpora,
    last_corpus,
)
from mmd3_assets.defs.alerts import is_own
from mmd3_assets.defs.engine import DagsterEngine
from mmd3_assets.defs.runtime import databases
from mmd3_assets.defs.runtime.databases import plainly_damaged
from mmd3_assets.defs.runtime.instance import instance_folder, open_instance
from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.migration import open_store
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import list_models
from mmd3_assets.models.providers import parse_spec
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.audit_folder import require_memory, restore_summary
from mmd3_assets.pipeline.integrity import survey
from mmd3_assets.pipeline.plan import data_steps
from mmd3_assets.process.environment import cache_folder
from mmd3_assets.runner.runner import Runner
from mmd3_assets.settings.hosted import DEFAULT_ENDPOINT, RequestSettings, endpoint_named
from mmd3_assets.settings.root import Settings, settings_file
from mmd3_assets.settings_file import repair_command
from mmd3_assets.storage import Store
from mmd3_assets.storage.store import mend_format

_GB = 2**30
_LEAST_FREE_GB, _AMPLE_FREE_GB = 0.5, 5
_HEARTBEAT_SECONDS = 120


class Sign(NamedTuple):
    """One line that `mmd3 doctor` prints."""

    status: Literal["ok", "note", "fix"]
    text: str


def examine(settings: Settings, *, repair: bool = False) -> Iterator[tuple[str, Sign]]:
    yield "settings", Sign("ok", str(settings_file(settings) or "No mmd3.toml: the defaults."))
    store = None
    location = settings.store_location
    try:
        yield from (("store", sign) for sign in _home_store(settings, repair=repair))
        if "://" in location or Path(location).exists():
            store = open_store(location, create=False, repair=repair_command(settings))
    except Exception as error:
        yield "store", _fault(error)
        return  # A home that is refused stays untouched.
    areas: dict[str, Callable[[Settings, Store | None], Iterator[Sign]]] = {
        "device": _device,
        "corpus": _corpus,
        "endpoints": _endpoints,
        "disk": _disk,
        "instance": _instance,
        "watches": _watches,
        "alerts": _alerts,
    }
    for area, look in areas.items():
        try:
            yield from ((area, sign) for sign in look(settings, store))
        except Exception as error:
            yield area, _fault(error)


def audit_folder(folder: Path, *, repair: bool) -> Iterator[Sign]:
    stores = [folder / name for name in (VOTE_STORE, HISTORY) if (folder / name).is_dir()]
    if not stores and not (folder / SUMMARY).is_file():
        raise InputError(f"{folder} is not the output folder of an audit.")
    signs = [sign for path in stores for sign in _store(str(path), repair_of(folder), repair)]
    yield from signs
    if all(sign.status != "fix" for sign in signs):
        try:
            if repair and restore_summary(folder):
                yield Sign("note", f"{folder / SUMMARY} is restored from its copy.")
            require_memory(folder)
        except Mmd3Error as error:
            yield _fault(error)


def _fault(error: Exception) -> Sign:
    """The line for an error. Another library's message is left out: it may quote a password."""
    if isinstance(error, Mmd3Error):
        return Sign("fix", str(error))
    cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else ""
    return Sign("fix", f"It cannot be examined ({cause or type(error).__name__}).")


def _home_store(settings: Settings, *, repair: bool) -> Iterator[Sign]:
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


def _store(location: str, command: str, repair: bool) -> Generator[Sign, None, set[str]]:
    """Yield a line for each fault, and return the corpora whose tables a repair touches."""
    marker = mend_format(location) if repair else None
    if marker:
        yield Sign("note", f"{marker} was damaged, and is written again.")
    store = open_store(location, create=False, repair=command)
    faults = list(survey(store))
    if not faults and store.read_format().is_new:
        yield Sign("note", f"{location} holds nothing yet. The first run makes it.")
    elif not faults:
        yield Sign("ok", f"{location}: every table, record and reply is whole")
    cured: dict[str, str] = {}  # Each fault's corpus.
    # A record that is back may bring further tables into use.
    while repair and any(fault.cure and fault.what not in cured for fault in faults):
        for what, outcome, cure, corpus in faults:
            if cure and what not in cured:
                cure()
                cured[what] = corpus
                yield Sign("note", f"{what} {outcome}")
        faults = list(survey(store))
    for what, outcome, cure, _ in faults:
        yield Sign("fix", f"{what} Run `{command}`." if cure else f"{what} {outcome}")
    return set(cured.values())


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
            yield _fault(error)


def _device(settings: Settings, _: Store | None) -> Iterator[Sign]:
    hardware = settings.hardware
    device = hardware.chosen_device()
    size = f"{os.cpu_count()} cores, {psutil.virtual_memory().total / _GB:.0f} GB of memory"
    if device == "cuda":
        import torch

        card = torch.cuda.get_device_properties(0)
        size = f"{card.name}, {card.total_memory / _GB:.0f} GB"
    yield Sign("ok", f"{device} in {hardware.chosen_dtype()} ({size})")
    if device == "cpu" and hardware.device == "auto" and shutil.which("nvidia-smi"):
        yield Sign("note", "There is an NVIDIA driver, but torch sees no GPU. Use its CUDA build.")


def _corpus(settings: Settings, store: Store | None) -> Iterator[Sign]:
    last = last_corpus(store) if store else None
    default = last.location if last else DEFAULT_CORPUS
    texts: Sequence[str] = [settings.corpus or default]
    suite = chosen_suite(settings, store)
    if suite:
        texts = declared_suite(suite, settings).corpora
    for text in texts:
        try:
            yield from _one_corpus(text, settings, store)
        except Mmd3Error as error:
            yield _fault(error)


def _one_corpus(text: str, settings: Settings, store: Store | None) -> Iterator[Sign]:
    corpus = corpus_named(text, settings, known_corpora(store) if store else {})
    is_ready, state = corpus.try_files()
    yield Sign(
        "ok" if is_ready else "note", f"{corpus.location} ({', '.join(corpus.subsets)}){state}"
    )
    if corpus.demonstration:
        yield Sign("note", "The sample is a demonstration. For evidence, use --corpus md3.")


def _endpoints(settings: Settings, store: Store | None) -> Iterator[Sign]:
    requests = {name: RequestSettings() for name in settings.endpoints}
    if os.environ.get("OPENAI_BASE_URL"):
        requests[DEFAULT_ENDPOINT] = RequestSettings()
    entries = (*settings.models, *settings.watch)
    used = [entry.request for entry in entries if parse_spec(entry.spec).provider.is_hosted]
    requests |= {request.endpoint or DEFAULT_ENDPOINT: request for request in used}
    if not requests:
        yield Sign("ok", "None is configured; only openai: models need one.")
    registered = Registry(store).all().values() if store else ()
    for name, request in requests.items():
        try:
            endpoint = endpoint_named(settings.endpoints, name)
            address = Address(endpoint).shown
            listed = list_models(endpoint, request)
        except Mmd3Error as error:
            yield Sign("fix", f"{name}: {error}")
            continue
        yield Sign("ok", f"{name}: {address} answers; models listed: {len(listed)}")
        in_use = {version.source for version in registered if version.address == address}
        for model in listed:
            if model.name in in_use and model.shutdown_date:
                yield Sign("note", f"{model.name} will be shut down on {model.shutdown_date}.")


def _disk(settings: Settings, _: Store | None) -> Iterator[Sign]:
    from huggingface_hub import constants

    folders = [settings.home, cache_folder(), Path(constants.HF_HUB_CACHE)]
    if settings.store and "://" not in settings.store:
        folders.append(Path(settings.store))
    for folder in folders:
        present = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        free = shutil.disk_usage(present).free / _GB
        text = f"{folder}: {free:,.1f} GB free"
        if not present.is_dir() or not os.access(present, os.W_OK):
            yield Sign("fix", f"{present} is not a folder that you can write to.")
        elif free < _AMPLE_FREE_GB:
            yield Sign("fix" if free < _LEAST_FREE_GB else "note", f"{text}. Free some space.")
        else:
            yield Sign("ok", text)


def _instance(settings: Settings, _: Store | None) -> Iterator[Sign]:
    if not instance_folder(settings).exists():
        yield Sign("ok", f"{instance_folder(settings)}, not made yet")
        return
    if any(plainly_damaged(instance_folder(settings))):
        return  # The store's lines have named it.
    with open_instance(settings) as instance:
        started = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
        running = sum(is_own(instance, run) for run in started)
        runs = f"{instance.get_runs_count():,} runs, {running} in progress"
        yield Sign("ok", f"{instance_folder(settings)}: {runs}")
        beat = instance.get_daemon_heartbeats().get("SENSOR")
    if beat and time.time() - beat.timestamp < _HEARTBEAT_SECONDS:
        yield Sign("ok", "The daemon has run in the last two minutes.")
    elif settings.watch:
        yield Sign("note", "No daemon runs, so nothing is watched. Start `mmd3 ui`.")


def _watches(settings: Settings, store: Store | None) -> Iterator[Sign]:
    is_bounded = has_monthly_limit(settings)
    for watch in settings.watch:
        folder = watched_folder(watch)
        if folder and not folder.is_dir():
            yield Sign("fix", f"{folder} is not a folder.")
        elif folder:
            yield Sign("ok", f"{watch.spec}; checkpoints: {len(checkpoints_in(folder))}")
        elif parse_spec(watch.spec).provider.is_hosted and not is_bounded:
            effect = "is never asked anew" if watch.alias else "can spend without a limit"
            advice = "Set monthly_tokens or monthly_money under [budget]."
            yield Sign("fix" if watch.alias else "note", f"{watch.spec} {effect}. {advice}")
        else:
            yield Sign("ok", watch.spec)
        if store and not is_target_named(watch, settings):
            title = target_of(watch, settings, store).title(store)
            yield Sign("note", f"{watch.spec} keeps {title}. To change that, set corpus or suite.")
    if store is None:
        return
    refusal = spending_refusal(settings, store) if is_bounded else ""
    if refusal:
        yield Sign("note", f"Hosted models wait: {refusal}.")
    waiting = [evaluation.version.name for evaluation in waiting_evaluations(settings, store)]
    if waiting:
        yield Sign("note", f"Not yet evaluated: {', '.join(dict.fromkeys(waiting))}.")


def _alerts(settings: Settings, store: Store | None) -> Iterator[Sign]:
    yield Sign("ok", f"Logged in {log_path(settings)}")
    for variable in settings.alerts.url_envs:
        channels = channels_in(variable)
        if not channels:
            yield Sign("fix", f"{variable} is not set. Put an apprise URL in it.")
        for channel in channels:
            if channel.is_valid():
                yield Sign("ok", f"{channel.name} is valid. `mmd3 alerts test` tries it.")
            else:
                yield Sign("fix", f"{channel.name} is not a URL that apprise knows.")
    waiting = len(Outbox(store, settings.alerts)) if store else 0
    if waiting:
        yield Sign("note", f"Alerts that have not reached every channel yet: {waiting}.")
