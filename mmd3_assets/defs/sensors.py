"""The sensors. Each tick reads the settings anew."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

import dagster as dg

from mmd3_assets.audit.api import AUDITS
from mmd3_assets.automation.alerts import Problem, open_alerts
from mmd3_assets.automation.refresh import owed_work
from mmd3_assets.automation.watches import Outcome
from mmd3_assets.corpora.catalogue import offered_corpora
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.suites import offered_suites
from mmd3_assets.defs.alerts import send_alerts
from mmd3_assets.defs.assets import PREFIX, asset_key
from mmd3_assets.defs.history import InstanceHistory
from mmd3_assets.defs.model_partitions import sync_model_partitions
from mmd3_assets.defs.run_requests import layout_of, next_launch, reason_to_wait
from mmd3_assets.defs.runtime.instance import RELOAD_REQUEST, instance_folder
from mmd3_assets.defs.runtime.op_context import AUTOMATION_KEYS, open_with
from mmd3_assets.defs.runtime.recovery import recover
from mmd3_assets.defs.schedules import alias_schedule
from mmd3_assets.defs.watching import Cursor, look_for_models
from mmd3_assets.errors import InputError
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.settings.loading import reloaded
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

_SECONDS_TO_FINISH_EDITING = 300
_SECONDS_OF_WORK = 26 * 3600  # The Batch API can take a day.
_WAITING = "refresh waiting"
_SECONDS_TO_RELOAD = 180
_ASKED = threading.Lock()  # Never released: a reload replaces this process.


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
            stuck = Problem(_WAITING, "refreshing is held up", [reason], patience=_SECONDS_OF_WORK)
            _report(settings, store, Outcome(problems=[stuck]))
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

    def _reload(self, context: dg.SensorEvaluationContext, changed: set[str]) -> Outcome:
        subject, outcome = "code location", Outcome()
        if not changed:
            return Outcome(in_order=[subject])
        line = (
            f"The assets or partitions of {', '.join(sorted(changed))} have changed, and wait "
            "until the code location is reloaded."
        )
        title = "the code location needs a reload"
        outcome.add(Problem(subject, title, [line], patience=_SECONDS_TO_FINISH_EDITING))
        if self.is_own_instance:
            _ask_for_reload(context.code_location_origin, self.loaded)
        return outcome

    def _alert(self, context: dg.SensorEvaluationContext) -> str:
        subject, outcome = "settings", Outcome()
        try:
            settings, store = open_with(reloaded(self.loaded), context.resources)
            offered_suites(settings, store)
            offered_corpora(settings, store)
            outcome.in_order.append(subject)
        except InputError as error:
            settings, store = open_with(self.loaded, context.resources)
            title = "the settings cannot be used, so nothing is evaluated"
            outcome.add(Problem(subject, title, [str(error)], patience=_SECONDS_TO_FINISH_EDITING))
        _report(settings, store, outcome)
        delivery = send_alerts(context.instance, settings, store)
        return " ".join([f"Messages sent: {delivery.sent}.", *delivery.warnings, *outcome.notes])


def _report(settings: Settings, store: Store, outcome: Outcome) -> None:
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
