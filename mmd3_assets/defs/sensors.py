"""The sensors, which register models, launch what is owed and alert.

Each tick reads the settings anew.
"""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any

import dagster as dg

from mmd3_assets.audit.run import AUDITS
from mmd3_assets.automation.alerts import OpenProblem, open_alerts
from mmd3_assets.automation.commands import is_command_at_work
from mmd3_assets.automation.hosted import look_for_shutdowns
from mmd3_assets.automation.refresh import OwedStep, owed_work
from mmd3_assets.automation.watches import WatchReport, look_at_watches, watch_subject
from mmd3_assets.corpora.catalogue import offered_corpora, offered_suites
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.alerts import is_own, send_alerts
from mmd3_assets.defs.assets import PREFIX, asset_key, assets_of
from mmd3_assets.defs.history import InstanceHistory
from mmd3_assets.defs.partitions import (
    Partitioning,
    can_run,
    delete_partition,
    range_tags,
    register_typed,
    runs_of,
    sync_model_partitions,
)
from mmd3_assets.defs.runtime.instance import RELOAD_REQUEST, instance_folder
from mmd3_assets.defs.runtime.op_context import AUTOMATION_KEYS, open_with
from mmd3_assets.defs.runtime.recovery import UNFINISHED, recover
from mmd3_assets.defs.schedules import alias_schedule
from mmd3_assets.defs.tags import option_tags
from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.models.registry import Registry, stored_cells
from mmd3_assets.pipeline.models import offer_models
from mmd3_assets.pipeline.plan import Step
from mmd3_assets.pipeline.stages.suites import Suite
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import reloaded
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_SECONDS_TO_FINISH_EDITING = 300
_SECONDS_OF_WORK = 26 * 3600  # The Batch API can take a day.
_WAITING = "refresh waiting"
_SECONDS_TO_RELOAD = 180
_ASKED = threading.Lock()  # Never released: a reload replaces this process.

_SECONDS_BETWEEN_SHUTDOWN_LOOKS = 6 * 3600
_SECONDS_TO_SEE_A_REFUSAL = 600  # Until then, a run of the partition gives the reason.

_LATEST_BACKFILLS = 20
_WAIT_MINUTES = (2, 8, 30, 120, 480, 1440)


@dataclass(frozen=True)
class Automation:
    loaded: Settings
    corpora: Sequence[Corpus]
    suites: Sequence[Suite]
    is_own_instance: bool  # In a host's deployment, nothing starts or reloads by itself.

    def definitions(self) -> dg.Definitions:
        status = "RUNNING" if self.is_own_instance else "STOPPED"
        shared: dict[str, Any] = {
            "minimum_interval_seconds": self.loaded.automation.interval_seconds,
            "default_status": dg.DefaultSensorStatus[status],
            "required_resource_keys": AUTOMATION_KEYS,
        }

        @dg.sensor(**shared)
        def mmd3_watch(context: dg.SensorEvaluationContext) -> dg.SkipReason:
            """Registers [[models]], keys typed as partitions, and what [[watch]] finds."""
            return dg.SkipReason(self._watch(context))

        @dg.sensor(asset_selection=dg.AssetSelection.key_prefixes(PREFIX), **shared)
        def mmd3_refresh(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            """Evaluates new versions, and recomputes what a changed file or setting left stale."""
            return self._refresh(context)

        @dg.sensor(**shared)
        def mmd3_alert(context: dg.SensorEvaluationContext) -> dg.SkipReason:
            """Sends one alert for each failed check and failed run."""
            return dg.SkipReason(self._alert(context))

        return dg.Definitions(
            sensors=[mmd3_watch, mmd3_refresh, mmd3_alert],
            schedules=[alias_schedule(self.loaded, dg.DefaultScheduleStatus[status])],
        )

    def _watch(self, context: dg.SensorEvaluationContext) -> str:
        try:
            settings, store = open_with(reloaded(self.loaded), context.resources)
        except InputError as error:
            return str(error)
        cursor = Cursor(**json.loads(context.cursor or "{}"))
        outcome = look_for_models(context.instance, settings, store, cursor)
        _report(settings, store, outcome)
        context.update_cursor(json.dumps(asdict(cursor)))
        return " ".join(outcome.notes) or "No new version."

    def _refresh(self, context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            settings, store = open_with(reloaded(self.loaded), context.resources)
            suites = offered_suites(settings, store)
            corpora = offered_corpora(settings, store)
        except InputError as error:
            return dg.SensorResult(skip_reason=str(error))
        if self.is_own_instance:
            recover(context.instance)
        if reason := reason_to_wait(context.instance, settings):
            stuck = OpenProblem(
                _WAITING, "refreshing is held up", [reason], patience=_SECONDS_OF_WORK
            )
            _report(settings, store, WatchReport(problems=[stuck]))
            return dg.SensorResult(skip_reason=reason)
        loaded = layout_of(self.loaded, self.corpora, self.suites)
        wanted = layout_of(settings, corpora, suites)
        changed = {name for name in wanted if loaded.get(name) != wanted[name]}
        outcome = self._reload(context, changed)
        outcome.in_order.append(_WAITING)
        _report(settings, store, outcome)
        corpora = [corpus for corpus in corpora if corpus.name not in changed]
        audits = [
            a for a in settings.audits if asset_key(AUDITS, a).to_user_string() not in changed
        ]
        suites = [
            one for one in suites if asset_key(SUITES, one.name).to_user_string() not in changed
        ]
        sync_model_partitions(context.instance, store, heed_deletions=True)
        history = InstanceHistory(context.instance, store)
        owed = owed_work(settings, store, history, corpora, audits, suites)
        return next_launch(chain(outcome.notes, owed), context.cursor)

    def _reload(self, context: dg.SensorEvaluationContext, changed: set[str]) -> WatchReport:
        subject, outcome = "code location", WatchReport()
        if not changed:
            return WatchReport(in_order=[subject])
        line = (
            f"The assets or partitions of {', '.join(sorted(changed))} have changed, and wait "
            "until the code location is reloaded."
        )
        title = "the code location needs a reload"
        outcome.add(OpenProblem(subject, title, [line], patience=_SECONDS_TO_FINISH_EDITING))
        if self.is_own_instance:
            _ask_for_reload(context.code_location_origin, self.loaded)
        return outcome

    def _alert(self, context: dg.SensorEvaluationContext) -> str:
        subject, outcome = "settings", WatchReport()
        try:
            settings, store = open_with(reloaded(self.loaded), context.resources)
            offered_suites(settings, store)
            offered_corpora(settings, store)
            outcome.in_order.append(subject)
        except InputError as error:
            settings, store = open_with(self.loaded, context.resources)
            title = "the settings cannot be used, so nothing is evaluated"
            outcome.add(
                OpenProblem(subject, title, [str(error)], patience=_SECONDS_TO_FINISH_EDITING)
            )
        _report(settings, store, outcome)
        delivery = send_alerts(context.instance, settings, store)
        return " ".join([f"Messages sent: {delivery.sent}.", *delivery.warnings, *outcome.notes])


def _report(settings: Settings, store: Store, outcome: WatchReport) -> None:
    with open_alerts(settings, store) as alerts:
        alerts.clear(outcome.in_order)
        alerts.raise_(outcome.problems)


def _ask_for_reload(origin: Any, settings: Settings) -> None:
    def ask() -> None:
        with suppress(dg.DagsterError):
            origin.create_client().reload_code(timeout=_SECONDS_TO_RELOAD)

    if not hasattr(origin, "create_client"):
        with suppress(FileNotFoundError):
            (instance_folder(settings) / RELOAD_REQUEST).touch()
    elif _ASKED.acquire(blocking=False):  # Under `dagster dev`, as its UI's button does.
        threading.Thread(target=ask, daemon=True).start()


@dataclass
class Cursor:
    offered: str = ""  # The list of models that was last registered in full.
    declared: list[str] = field(default_factory=list)  # The ids of its models.
    watches: list[str] = field(default_factory=list)
    refused: dict[str, float] = field(default_factory=dict)  # Typed keys, and since when.
    shutdowns: str = ""


def look_for_models(
    instance: dg.DagsterInstance, settings: Settings, store: Store, cursor: Cursor
) -> WatchReport:
    outcome, watches = WatchReport(), list(map(watch_subject, settings.watch))
    _take_declared(settings, store, cursor, outcome)
    look_at_watches(settings, store, outcome)
    outcome.in_order += set(cursor.watches).difference(watches)
    cursor.watches = watches
    _take_typed(instance, settings, store, cursor, outcome)
    period = time.time() // _SECONDS_BETWEEN_SHUTDOWN_LOOKS
    if cursor.shutdowns != (look := fingerprint(period, list(Registry(store).all()))):
        look_for_shutdowns(settings, store, outcome)
        cursor.shutdowns = look
    return outcome


def _take_declared(settings: Settings, store: Store, cursor: Cursor, outcome: WatchReport) -> None:
    """Once for each list of models, so that one that was removed stays removed."""
    listed = fingerprint([entry.model_dump(mode="json") for entry in settings.models])
    if cursor.offered == listed:
        return
    ids, errors = offer_models(settings, store)
    outcome.add_errors("declared models", "a model cannot be registered", errors)
    if errors:
        cursor.offered, cursor.declared = "", sorted({*cursor.declared, *ids})
        return
    # A misspelt one that stayed after its correction would fail every later backfill.
    for model in set(cursor.declared).difference(ids):
        if not any(stored_cells(store, model)):
            Registry(store).remove(model, has_results=False)
    cursor.offered, cursor.declared = listed, ids


def _take_typed(
    instance: dg.DagsterInstance,
    settings: Settings,
    store: Store,
    cursor: Cursor,
    outcome: WatchReport,
) -> None:
    refused, errors = {}, []
    for key in sync_model_partitions(instance, store, heed_deletions=True):
        try:
            register_typed(key, settings, store)
            outcome.notes.append(f"{key} is registered.")
        except Mmd3Error as error:
            errors.append(error)
            refused[key] = cursor.refused.get(key, time.time())
            if not can_run(key) or time.time() - refused[key] > _SECONDS_TO_SEE_A_REFUSAL:
                delete_partition(instance, key)
    cursor.refused = refused
    outcome.add_errors("typed models", "a partition names no model", errors, may_pass=False)


def layout_of(
    settings: Settings, corpora: Sequence[Corpus], suites: Sequence[Suite]
) -> dict[str, str]:
    """What loaded definitions fix, by asset prefix. Every run reads the other settings anew."""
    layout = {asset_key(AUDITS, name).to_user_string(): "" for name in settings.audits}
    # Not its corpora: one that breaks must not hold up the verdict that says so.
    layout |= {asset_key(SUITES, suite.name).to_user_string(): "" for suite in suites}
    for corpus in corpora:
        sources = {name: rewrite.source for name, rewrite in corpus.rewrites(settings).items()}
        layout[corpus.name] = fingerprint(
            corpus.layout, Partitioning(corpus, settings).keys, sources
        )
    return layout


def reason_to_wait(instance: dg.DagsterInstance, settings: Settings) -> str:
    if is_command_at_work(settings.home):
        return "An mmd3 command is at work."
    for run in instance.get_runs(UNFINISHED):
        if is_own(instance, run):
            return f"Run {run.run_id[:8]} has not finished."
    # Between two of its layers no run is under way.
    for backfill in instance.get_backfills(limit=_LATEST_BACKFILLS):
        is_ours = any(key.path[0] == PREFIX for key in backfill.asset_selection or ())
        if is_ours and backfill.status.name == "REQUESTED":
            return f"Backfill {backfill.backfill_id} has not finished."
    return ""


def next_launch(owed: Iterator[OwedStep | str], cursor: str | None) -> dg.SensorResult:
    """Work that is still owed after its run waits longer each time, however that run ended."""
    tries: dict[str, tuple[int, float]] = json.loads(cursor or "{}")
    waiting, reasons = {}, []
    for launch in owed:
        if isinstance(launch, str):
            reasons.append(launch)
            continue
        count, next_try = tries.get(launch.key, (0, 0))
        if next_try <= time.time():
            wait = 60 * _WAIT_MINUTES[min(count, len(_WAIT_MINUTES) - 1)]
            tries[launch.key] = count + 1, time.time() + wait
            return dg.SensorResult(_requests(launch.step), cursor=json.dumps(tries))
        waiting[launch.key] = count, next_try
        when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(next_try))
        reasons.append(f"{launch.title} did not finish, and is tried again at {when} UTC.")
    reason = " ".join(reasons) or "All that was built is up to date."
    return dg.SensorResult(skip_reason=reason, cursor=json.dumps(waiting))


def _requests(step: Step) -> list[dg.RunRequest]:
    tags = option_tags(step.work.step_options)
    return [
        dg.RunRequest(asset_selection=assets_of(step), tags=range_tags(run) | tags)
        for run in runs_of(step)
    ]
