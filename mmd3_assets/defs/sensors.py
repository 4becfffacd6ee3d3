"""The sensors and the schedule. Each tick reads the settings anew."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import dagster as dg
from dagster._utils.schedules import is_valid_cron_schedule

from mmd3_assets.automation.alerts import Problem, open_alerts
from mmd3_assets.automation.hosted import date_aliases, look_for_shutdowns, spending_refusal
from mmd3_assets.automation.watches import Outcome, look_at_watches
from mmd3_assets.benchmark.corpora import offered_corpora
from mmd3_assets.benchmark.pools import with_remembered_pools
from mmd3_assets.benchmark.selection import offer_models
from mmd3_assets.corpus.sources import Corpus
from mmd3_assets.defs.alerting import send_alerts
from mmd3_assets.defs.assets import PREFIX
from mmd3_assets.defs.attending import local_executor
from mmd3_assets.defs.audits import audit_key
from mmd3_assets.defs.partitions import sync_model_partitions
from mmd3_assets.defs.recovery import recover
from mmd3_assets.defs.refreshing import layout_of, next_launch, owed_launches, reason_to_wait
from mmd3_assets.defs.reloading import ask_for_reload
from mmd3_assets.defs.running import RESOURCE_KEYS, STORE, with_resources
from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import Registry
from mmd3_assets.settings.loading import reloaded
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

ALERTS = "mmd3_alerts"

_KEYS = {*RESOURCE_KEYS, ALERTS}
_SECONDS_BETWEEN_SHUTDOWN_LOOKS = 6 * 3600
_SECONDS_TO_FINISH_EDITING = 300
_SECONDS_OF_WORK = 26 * 3600  # The Batch API can take a day.
_WAITING = "refresh waiting"


@dataclass(frozen=True)
class Automation:
    loaded: Settings
    corpora: Sequence[Corpus]
    is_own_instance: bool  # In a host's deployment, nothing starts or reloads by itself.

    def definitions(self) -> dg.Definitions:
        status = "RUNNING" if self.is_own_instance else "STOPPED"
        shared: dict[str, Any] = {
            "minimum_interval_seconds": self.loaded.automation.interval_seconds,
            "default_status": dg.DefaultSensorStatus[status],
            "required_resource_keys": _KEYS,
        }

        @dg.sensor(**shared)
        def mmd3_watch(context: dg.SensorEvaluationContext) -> dg.SkipReason:
            """Registers new versions of what [[watch]] names, and keeps the model partitions."""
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
            schedules=[self._alias_schedule(dg.DefaultScheduleStatus[status])],
        )

    def _open(self, resources: Any, settings: Settings | None = None) -> tuple[Settings, Store]:
        store = getattr(resources, STORE).open()
        settings = with_resources(settings or reloaded(self.loaded), resources)
        settings = with_remembered_pools(settings, store)
        alerts = getattr(resources, ALERTS).settings(settings.alerts)
        return settings.model_copy(update={"alerts": alerts}), store

    def _watch(self, context: dg.SensorEvaluationContext) -> str:
        try:
            settings, store = self._open(context.resources)
        except InputError as error:
            return str(error)
        outcome, cursor = Outcome(), json.loads(context.cursor or "{}")
        declared = fingerprint([entry.model_dump(mode="json") for entry in settings.models])
        # Once for each list of models, so that one that was removed stays removed.
        if cursor.get("offered") != declared and _offer_models(settings, store, outcome):
            cursor["offered"] = declared
        look_at_watches(settings, store, outcome)
        sync_model_partitions(context.instance, store)
        period = time.time() // _SECONDS_BETWEEN_SHUTDOWN_LOOKS
        if cursor.get("shutdowns") != (look := fingerprint(period, list(Registry(store).all()))):
            look_for_shutdowns(settings, store, outcome)
            cursor["shutdowns"] = look
        _report(settings, store, outcome)
        context.update_cursor(json.dumps(cursor))
        return " ".join(outcome.notes) or "No new version."

    def _refresh(self, context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            settings, store = self._open(context.resources)
            corpora = offered_corpora(settings, store)
        except InputError as error:
            return dg.SensorResult(skip_reason=str(error))
        if self.is_own_instance:
            recover(context.instance)
        if reason := reason_to_wait(context.instance, settings):
            stuck = Problem(_WAITING, "refreshing is held up", [reason], patience=_SECONDS_OF_WORK)
            _report(settings, store, Outcome(problems=[stuck]))
            return dg.SensorResult(skip_reason=reason)
        loaded, wanted = layout_of(self.loaded, self.corpora), layout_of(settings, corpora)
        changed = {name for name in wanted if loaded.get(name) != wanted[name]}
        outcome = self._reload(context, changed)
        outcome.in_order.append(_WAITING)
        _report(settings, store, outcome)
        corpora = [corpus for corpus in corpora if corpus.name not in changed]
        audits = [a for a in settings.audits if audit_key(a).to_user_string() not in changed]
        owed = owed_launches(context.instance, settings, store, corpora, audits)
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
            ask_for_reload(context)
        return outcome

    def _alert(self, context: dg.SensorEvaluationContext) -> str:
        subject, outcome = "settings", Outcome()
        try:
            settings, store = self._open(context.resources)
            offered_corpora(settings, store)
            outcome.in_order.append(subject)
        except InputError as error:
            settings, store = self._open(context.resources, self.loaded)
            title = "the settings cannot be used, so nothing is evaluated"
            outcome.add(Problem(subject, title, [str(error)], patience=_SECONDS_TO_FINISH_EDITING))
        _report(settings, store, outcome)
        delivery = send_alerts(context.instance, settings, store)
        return " ".join([f"Messages sent: {delivery.sent}.", *delivery.warnings, *outcome.notes])

    def _alias_schedule(self, status: dg.DefaultScheduleStatus) -> dg.ScheduleDefinition:
        @dg.op(required_resource_keys=_KEYS)
        def mmd3_date_aliases(context: dg.OpExecutionContext) -> None:
            settings, store = self._open(context.resources)
            if refusal := _alias_refusal(settings, store):
                raise dg.Failure(refusal, allow_retries=False)
            names = date_aliases(settings, store)
            sync_model_partitions(context.instance, store)
            context.log.info(f"Registered: {', '.join(names) or 'nothing new'}.")

        @dg.job(executor_def=local_executor)
        def mmd3_alias_versions() -> None:
            """Registers today's version of each watched alias, for mmd3_refresh to evaluate."""
            mmd3_date_aliases()

        def decide(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            refusal = _alias_refusal(*self._open(context.resources))
            return dg.SkipReason(refusal) if refusal else dg.RunRequest()

        cron = self.loaded.automation.alias_schedule
        if not is_valid_cron_schedule(cron):
            raise InputError(f"mmd3.toml: automation.alias_schedule: {cron!r} is not a cron line.")
        return dg.ScheduleDefinition(
            name="mmd3_aliases",
            description="Asks hosted aliases anew as dated versions, within the monthly budget.",
            job=mmd3_alias_versions,
            cron_schedule=cron,
            execution_timezone="UTC",
            execution_fn=decide,
            default_status=status,
            required_resource_keys=_KEYS,
        )


def _alias_refusal(settings: Settings, store: Store) -> str:
    if not any(watch.alias for watch in settings.watch):
        return "No [[watch]] has alias = true."
    refusal = spending_refusal(settings, store)
    return refusal and f"Aliases are not asked anew: {refusal}."


def _offer_models(settings: Settings, store: Store, outcome: Outcome) -> bool:
    try:
        offer_models(settings, store)
    except Mmd3Error as error:
        outcome.notes.append(str(error))
        return False
    return True


def _report(settings: Settings, store: Store, outcome: Outcome) -> None:
    with open_alerts(settings, store) as alerts:
        alerts.clear(outcome.in_order)
        alerts.raise_(outcome.problems)
