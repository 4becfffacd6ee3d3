"""Look at what a [[watch]] names, register each new version once, and order its evaluation."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from mmd3_assets.automation.alerts import OpenProblem
from mmd3_assets.automation.checkpoints import Checkpoint, checkpoints_in
from mmd3_assets.automation.evaluations import (
    is_target_named,
    keep_target,
    order_evaluation,
    recover_target,
    watch_key,
)
from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.models.function_modules import module_files
from mmd3_assets.models.hosted.api import list_models
from mmd3_assets.models.providers import parse_spec
from mmd3_assets.models.revisions import content_fingerprint, is_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import pinned
from mmd3_assets.settings.automation import Watch
from mmd3_assets.settings.hosted import endpoint_named
from mmd3_assets.settings.root import Settings, code_folders
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import slug

_WATCHES_AT_ONCE = 16
_SECONDS_OF_OUTAGE = 6 * 3600  # A shorter one needs nobody.


@dataclass
class WatchReport:
    notes: list[str] = field(default_factory=list)
    problems: list[OpenProblem] = field(default_factory=list)
    in_order: list[str] = field(default_factory=list)  # Subjects and topics that have no problem.

    def add(self, problem: OpenProblem) -> None:
        self.notes += problem.lines
        self.problems.append(problem)

    def add_errors(
        self, subject: str, title: str, errors: Sequence[Mmd3Error], *, may_pass: bool = True
    ) -> None:
        """Bad input alerts at once, and an outage only if it lasts."""
        if not errors:
            self.in_order.append(subject)
            return
        mistakes = [str(error) for error in errors if isinstance(error, InputError) or not may_pass]
        patience = 0 if mistakes else _SECONDS_OF_OUTAGE
        self.add(OpenProblem(subject, title, list(map(str, errors)), mistakes, patience))


def look_at_watches(settings: Settings, store: Store, report: WatchReport) -> None:
    """Look at all the watches side by side, since a service that is down takes long to say so."""
    watchers = [_Watcher(watch, settings, store) for watch in settings.watch]
    with ThreadPoolExecutor(_WATCHES_AT_ONCE) as pool:
        list(pool.map(lambda watcher: watcher.look(report), watchers))


def watch_subject(watch: Watch) -> str:
    return f"watch {watch_key(watch)}"


def watched_folder(watch: Watch) -> Path | None:
    provider, source, _ = parse_spec(watch.spec)
    if watch.adapter:
        return watch.adapter
    return Path(source) if provider.loads_folders and is_folder(source) else None


def matches(watch: Watch, hosted_name: str) -> bool:
    provider, pattern, _ = parse_spec(watch.spec)
    return provider.is_hosted and (hosted_name == pattern or fnmatchcase(hosted_name, pattern))


def dated(version: ModelVersion) -> ModelVersion:
    """The version with today as its revision. That keys stored answers, so it is asked anew."""
    return version.model_copy(update={"revision": f"{datetime.now(UTC):%Y-%m-%d}"})


@dataclass(frozen=True)
class _Sighting:
    """One match of a watch."""

    place: str
    stamp: str  # Differs when the place may hold another version.
    version: Callable[[], ModelVersion]
    checkpoint: Checkpoint | None = None


@dataclass
class _WatchMemory:
    """What a watch has seen. It is in the store, so that a new instance repeats nothing."""

    seen: dict[str, str] | None = None  # Stamps by place; None before the first look.
    settling: dict[str, tuple[str, float]] = field(default_factory=dict)  # A stamp, and since when.
    looked: float = 0


class _Watcher:
    def __init__(self, watch: Watch, settings: Settings, store: Store) -> None:
        self._watch = watch
        self._settings = settings
        self._store = store
        self._key = watch_key(watch)
        self._memory = _WatchMemory(**store.records("watches").get(self._key) or {})

    def look(self, report: WatchReport) -> None:
        before = asdict(self._memory)
        subject = watch_subject(self._watch)
        try:
            self._keep_target(report)
            if self._is_due():
                self._take_new(list(self._sightings()), report)
                report.in_order.append(subject)
        except Mmd3Error as error:
            patience = 0 if isinstance(error, InputError) else _SECONDS_OF_OUTAGE
            lines = [f"{self._watch.spec}: {error}"]
            report.add(OpenProblem(subject, "a watch is failing", lines, patience=patience))
        if asdict(self._memory) != before:
            self._store.records("watches").put(self._key, asdict(self._memory))

    def _keep_target(self, report: WatchReport) -> None:
        """Fix the corpus at the first look, so that a run on another cannot redirect it."""
        watch, settings, store = self._watch, self._settings, self._store
        if is_target_named(watch, settings):
            return
        if self._memory.seen is not None:
            recover_target(watch, settings, store)
        title = keep_target(watch, settings, store).title(store)
        report.notes.append(f"{watch.spec} keeps {title}.")

    def _is_due(self) -> bool:
        if watched_folder(self._watch) or parse_spec(self._watch.spec).provider.runs_code:
            return True
        if 0 <= time.time() - self._memory.looked < self._settings.automation.remote_seconds:
            return False
        self._memory.looked = time.time()
        return True

    def _take_new(self, sightings: list[_Sighting], report: WatchReport) -> None:
        memory = self._memory
        if memory.seen is None:
            whole = [i for i, s in enumerate(sightings) if not _missing(s)]
            memory.seen = {s.place: s.stamp for s in sightings[: max(whole, default=0)]}
        if not sightings:
            report.notes.append(f"Nothing matches {self._watch.spec} yet.")
        new = [s for s in sightings if memory.seen.get(s.place) != s.stamp]
        memory.settling = {s.place: self._settling(s) for s in new if s.checkpoint}
        for sighting in new:
            if sighting.checkpoint and not self._is_finished(sighting, report):
                continue
            version = order_evaluation(sighting.version(), self._watch, self._settings, self._store)
            memory.seen[sighting.place] = sighting.stamp
            report.notes.append(f"{sighting.place} is registered as {version.name}.")

    def _settling(self, sighting: _Sighting) -> tuple[str, float]:
        known = self._memory.settling.get(sighting.place)
        # A stamp that is new has no time yet, so that one look alone never accepts it.
        return known if known and known[0] == sighting.stamp else (sighting.stamp, 0)

    def _is_finished(self, sighting: _Sighting, report: WatchReport) -> bool:
        stamp, since = self._memory.settling[sighting.place]
        topic = f"checkpoint {sighting.place}"
        subject = f"{topic} {stamp}"
        if not since or time.time() - since < self._settings.automation.settle_seconds:
            self._memory.settling[sighting.place] = stamp, since or time.time()
            report.notes.append(f"{sighting.place} may still be being written.")
            return False
        missing = _missing(sighting)
        if missing:
            lines = [f"{sighting.place} is not a whole checkpoint: {missing}."]
            title = "a checkpoint stays unfinished"
            report.add(OpenProblem(subject, title, lines, patience=3600, topics=[topic]))
        else:
            report.in_order.append(topic)
        return not missing

    def _sightings(self) -> Iterator[_Sighting]:
        """What the watch matches now, oldest first."""
        watch = self._watch
        provider, source, branch = parse_spec(watch.spec)
        folder = watched_folder(watch)
        if folder:
            for checkpoint in checkpoints_in(folder):
                place: dict[str, object] = {"spec": f"{provider.kind}:{checkpoint.folder}"}
                if watch.adapter:
                    place = {"adapter": checkpoint.folder}
                version = partial(self._pinned, folder.name, **place)
                yield _Sighting(str(checkpoint.folder), checkpoint.stamp, version, checkpoint)
        elif provider.runs_code:
            files = module_files(source, code_folders(self._settings))
            written = max(file.stat().st_mtime for file in files)
            if not 0 <= time.time() - written < self._settings.automation.settle_seconds:
                pinned_now = self._pinned("")
                yield _Sighting(source, pinned_now.module_revision, lambda: pinned_now)
        elif provider.is_hosted:
            endpoint = endpoint_named(self._settings.endpoints, watch.request.endpoint)
            for model in reversed(list_models(endpoint, watch.request)):
                if matches(watch, model.name):
                    yield _Sighting(model.name, "", partial(self._hosted, source, model.name))
        elif provider.loads_folders:
            # This asks the hub even where a cached commit would do, so an outage shows as one.
            content = content_fingerprint(source, branch)
            yield _Sighting(source, content, partial(self._on_hub, content))
        else:
            raise InputError(f"mmd3 cannot see when a {provider.kind}: model has a new version.")

    def _pinned(self, family: str, **place: object) -> ModelVersion:
        family = self._watch.family or self._watch.name or slug(family)
        entry = self._watch.model_copy(update={"family": family, **place})
        return pinned(entry, self._settings, self._store)

    def _hosted(self, pattern: str, name: str) -> ModelVersion:
        kind = parse_spec(self._watch.spec).provider.kind
        version = self._pinned("" if pattern == name else pattern, spec=f"{kind}:{name}")
        return dated(version) if self._watch.alias and not version.base_revision else version

    def _on_hub(self, content: str) -> ModelVersion:
        version = self._pinned("")
        if content_fingerprint(version.source, version.revision) != content:
            raise WorkError("The repository changed while it was read. The next look takes it.")
        return version


def _missing(sighting: _Sighting) -> str:
    return sighting.checkpoint.missing() if sighting.checkpoint else ""
