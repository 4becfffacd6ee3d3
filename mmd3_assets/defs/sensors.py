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

from mmd3_assets.audit.history import AUDITS
from mmd3_assets.automation.alerts import OpenProblem, open_alerts
from mmd3_assets.automation.commands import is_command_at_work
from mmd3_assets.automation.hosted import look_for_shutdowns
from mmd3_assets.automation.refresh import OwedStep, owed_work
from mmd3_assets.automation.watches import WatchReport, look_at_watches, watch_subject
from mmd3_assets.corpora.catalogue import offered_corpora, offered_suites
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.alerts import is_own, send_alerts
from mmd3_assets.defs.assets import PREFIX, asset_key, assets_of
from mmd3_assets.defs.history import InstanceHistory, disown_former_cells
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
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import reloaded
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_SECONDS_TO_FINISH_EDITING = 300
_SECONDS_OF_WORK = 26 * 3600  # The Batch API can take a day.
_SECONDS_TO_RELOAD = 180
_SECONDS_BETWEEN_SHUTDOWN_LOOKS = 6 * 3600
_SECONDS_TO_SEE_A_REFUSAL = 600  # Until then, a run of the partition gives the reason.
_WAIT_MINUTES = (2, 8, 30, 120, 480, 1440)  # Before each further try of a step.
_LATEST_BACKFILLS = 20
_WAITING = "refresh waiting"  # The subject of an alert.
_ASKED = threading.Lock()  # Never released: a reload replaces this process.


@dataclass
class _Cursor:
    """What the sensor mmd3_watch keeps from one tick to the next."""

    offered: str = ""  # The list of models that was last registered in full.
    declared: list[str] = field(default_factory=list)  # The ids of its models.
    watches: list[str] = field(default_factory=list)
    refused: dict[str, float] = field(default_factory=dict)  # Typed keys, and since when.
    shutdowns: str = ""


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
            """Sends one alert for each new fault or failing verdict, and one when it is mended."""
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
        cursor = _Cursor(**json.loads(context.cursor or "{}"))
        report = _look_for_models(context.instance, settings, store, cursor)
        _alert_on(settings, store, report)
        context.update_cursor(json.dumps(asdict(cursor)))
        return " ".join(report.notes) or "No new version."

    def _refresh(self, context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            settings, store = open_with(reloaded(self.loaded), context.resources)
            suites = offered_suites(settings, store)
            corpora = offered_corpora(settings, store)
        except InputError as error:
            return dg.SensorResult(skip_reason=str(error))
        if self.is_own_instance:
            recover(context.instance)
        reason = _reason_to_wait(context.instance, settings)
        if reason:
            stuck = OpenProblem(
                _WAITING, "refreshing is held up", [reason], patience=_SECONDS_OF_WORK
            )
            _alert_on(settings, store, WatchReport(problems=[stuck]))
            return dg.SensorResult(skip_reason=reason)
        loaded = _layout_of(self.loaded, self.corpora, self.suites)
        wanted = _layout_of(settings, corpora, suites)
        changed = {name for name in wanted if loaded.get(name) != wanted[name]}
        report = self._reload(context, changed)
        report.in_order.append(_WAITING)
        _alert_on(settings, store, report)
        corpora = [corpus for corpus in corpora if corpus.name not in changed]
        audits = [name for name in settings.audits if _asset_name(AUDITS, name) not in changed]
        suites = [suite for suite in suites if _asset_name(SUITES, suite.name) not in changed]
        sync_model_partitions(context.instance, store, heed_deletions=True)
        disown_former_cells(context.instance, store)
        history = InstanceHistory(context.instance, store)
        owed = owed_work(settings, store, history, corpora, audits, suites)
        return _next_launch(chain(report.notes, owed), context.cursor)

    def _reload(self, context: dg.SensorEvaluationContext, changed: set[str]) -> WatchReport:
        subject = "code location"
        if not changed:
            return WatchReport(in_order=[subject])
        line = (
            f"The assets or partitions of {', '.join(sorted(changed))} have changed, and wait "
            "until the code location is reloaded."
        )
        title = "the code location needs a reload"
        report = WatchReport()
        report.add(OpenProblem(subject, title, [line], patience=_SECONDS_TO_FINISH_EDITING))
        if self.is_own_instance:
            _ask_for_reload(context.code_location_origin, self.loaded)
        return report

    def _alert(self, context: dg.SensorEvaluationContext) -> str:
        subject = "settings"
        report = WatchReport()
        try:
            settings, store = open_with(reloaded(self.loaded), context.resources)
            offered_suites(settings, store)
            offered_corpora(settings, store)
            report.in_order.append(subject)
        except InputError as error:
            settings, store = open_with(self.loaded, context.resources)
            title = "the settings cannot be used, so nothing is evaluated"
            report.add(
                OpenProblem(subject, title, [str(error)], patience=_SECONDS_TO_FINISH_EDITING)
            )
        _alert_on(settings, store, report)
        delivery = send_alerts(context.instance, settings, store)
        return " ".join([f"Messages sent: {delivery.sent}.", *delivery.warnings, *report.notes])


def _look_for_models(
    instance: dg.DagsterInstance, settings: Settings, store: Store, cursor: _Cursor
) -> WatchReport:
    report = WatchReport()
    watches = list(map(watch_subject, settings.watch))
    _take_declared(settings, store, cursor, report)
    look_at_watches(settings, store, report)
    report.in_order += set(cursor.watches).difference(watches)
    cursor.watches = watches
    _take_typed(instance, settings, store, cursor, report)
    period = time.time() // _SECONDS_BETWEEN_SHUTDOWN_LOOKS
    look = fingerprint(period, list(Registry(store).all()))
    # A model that is being asked for the first time leaves again if it is misspelt.
    if cursor.shutdowns != look and not _reason_to_wait(instance, settings):
        look_for_shutdowns(settings, store, report)
        cursor.shutdowns = look
    return report


def _take_declared(settings: Settings, store: Store, cursor: _Cursor, report: WatchReport) -> None:
    """Register [[models]] once for each list of them, so that a removed one stays removed."""
    listed = fingerprint([entry.model_dump(mode="json") for entry in settings.models])
    if cursor.offered == listed:
        return
    ids, errors = offer_models(settings, store)
    report.add_errors("declared models", "a model cannot be registered", errors)
    if errors:
        cursor.offered = ""
        cursor.declared = sorted({*cursor.declared, *ids})
        return
    # A misspelt one that stayed after its correction would fail every later backfill.
    for model_id in set(cursor.declared).difference(ids):
        if not any(stored_cells(store, model_id)):
            Registry(store).withdraw(model_id)
    cursor.offered = listed
    cursor.declared = ids


def _take_typed(
    instance: dg.DagsterInstance,
    settings: Settings,
    store: Store,
    cursor: _Cursor,
    report: WatchReport,
) -> None:
    refused, errors = {}, []
    for key in sync_model_partitions(instance, store, heed_deletions=True):
        try:
            register_typed(key, settings, store)
            report.notes.append(f"{key} is registered.")
        except Mmd3Error as error:
            errors.append(error)
            refused[key] = cursor.refused.get(key, time.time())
            if not can_run(key) or time.time() - refused[key] > _SECONDS_TO_SEE_A_REFUSAL:
                delete_partition(instance, key)
    cursor.refused = refused
    report.add_errors("typed models", "a partition names no model", errors, may_pass=False)


def _asset_name(group: str, name: str) -> str:
    return asset_key(group, name).to_user_string()


def _layout_of(
    settings: Settings, corpora: Sequence[Corpus], suites: Sequence[Suite]
) -> dict[str, str]:
    """What loaded definitions fix, by asset prefix. Every run reads the other settings anew."""
    layout = {_asset_name(AUDITS, name): "" for name in settings.audits}
    # Not its corpora: one that breaks must not hold up the verdict that says so.
    layout |= {_asset_name(SUITES, suite.name): "" for suite in suites}
    for corpus in corpora:
        sources = {name: rewrite.source for name, rewrite in corpus.rewrites(settings).items()}
        layout[corpus.name] = fingerprint(
            corpus.layout, Partitioning(corpus, settings).keys, sources, corpus.judge is None
        )
    return layout


def _reason_to_wait(instance: dg.DagsterInstance, settings: Settings) -> str:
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


def _next_launch(owed: Iterator[OwedStep | str], cursor: str | None) -> dg.SensorResult:
    """Launch the first step that may be tried. One still owed after its run waits ever longer."""
    tries: dict[str, tuple[int, float]] = json.loads(cursor or "{}")
    waiting, reasons = {}, []
    for owed_step in owed:
        if isinstance(owed_step, str):
            reasons.append(owed_step)
            continue
        count, next_try = tries.get(owed_step.key, (0, 0))
        if next_try <= time.time():
            wait = 60 * _WAIT_MINUTES[min(count, len(_WAIT_MINUTES) - 1)]
            tries[owed_step.key] = count + 1, time.time() + wait
            return dg.SensorResult(_requests(owed_step.step), cursor=json.dumps(tries))
        waiting[owed_step.key] = count, next_try
        when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(next_try))
        reasons.append(f"{owed_step.title} did not finish, and is tried again at {when} UTC.")
    reason = " ".join(reasons) or "All that was built is up to date."
    return dg.SensorResult(skip_reason=reason, cursor=json.dumps(waiting))


def _requests(step: Step) -> list[dg.RunRequest]:
    tags = option_tags(step.work.step_options)
    return [
        dg.RunRequest(asset_selection=assets_of(step), tags=range_tags(run) | tags)
        for run in runs_of(step)
    ]


def _alert_on(settings: Settings, store: Store, report: WatchReport) -> None:
    with open_alerts(settings, store) as alerts:
        alerts.clear(report.in_order)
        alerts.raise_(report.problems)


def _ask_for_reload(origin: Any, settings: Settings) -> None:
    def ask() -> None:
        with suppress(dg.DagsterError):
            origin.create_client().reload_code(timeout=_SECONDS_TO_RELOAD)

    if not hasattr(origin, "create_client"):
        with suppress(FileNotFoundError):
            (instance_folder(settings) / RELOAD_REQUEST).touch()
    elif _ASKED.acquire(blocking=False):  # Under `dagster dev`, as its UI's button does.
        threading.Thread(target=ask, daemon=True).start()
