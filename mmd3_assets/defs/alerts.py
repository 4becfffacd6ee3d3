"""Find what failed in an instance's history, whoever launched it and whenever."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dagster as dg

from mmd3_assets.audit.history import AUDITS
from mmd3_assets.automation.alerts import Alerts, Delivery, open_alerts
from mmd3_assets.automation.evaluations import suites_in_use
from mmd3_assets.automation.hosted import departed_models
from mmd3_assets.automation.verdicts import Verdicts
from mmd3_assets.checks.gate import STANDINGS, Standing
from mmd3_assets.corpora.catalogue import known_corpora, offered_suites
from mmd3_assets.defs.assets import PREFIX, asset_key
from mmd3_assets.defs.events import REPORT
from mmd3_assets.defs.run_problems import EndedRun, own_assets
from mmd3_assets.defs.runtime.recovery import UNFINISHED
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.stages.results import Gate
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_Event = dg.DagsterEventType
_ENDINGS: tuple[Any, ...] = (_Event.RUN_SUCCESS, _Event.RUN_FAILURE, _Event.RUN_CANCELED)
_PAGE = 200
_FIRST_LOOK_SECONDS = 7 * 24 * 3600  # A host's instance may hold years of other runs.
_SECONDS_FOR_ONE_PASS = 15


def send_alerts(instance: dg.DagsterInstance, settings: Settings, store: Store) -> Delivery:
    """Alert on the runs that have ended. The daemon and commands share a cursor over them."""
    deadline = time.monotonic() + _SECONDS_FOR_ONE_PASS
    with open_alerts(settings, store) as alerts:
        cursor = _cursor(instance, settings)
        while time.monotonic() < deadline:
            ended = _ended_after(instance, cursor)
            if not ended:
                break
            for record in ended:
                run = instance.get_run_by_id(record.run_id)
                if run and is_own(instance, run):
                    _review(EndedRun(instance, run, Registry(store).all()), alerts, settings, store)
                cursor = record.storage_id
                if time.monotonic() > deadline:
                    break
            instance.daemon_cursor_storage.set_cursor_values({_cursor_name(settings): str(cursor)})
        alerts.clear(departed_models(alerts.topics(), store))
        return alerts.outbox.deliver()


def is_settled(instance: dg.DagsterInstance, settings: Settings) -> bool:
    """No run is under way, and every one that has ended was looked at."""
    return not (
        instance.get_runs(UNFINISHED) or _ended_after(instance, _cursor(instance, settings))
    )


def is_own(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    return run.job_name.startswith(f"{PREFIX}_") or bool(own_assets(instance, run))


def _cursor_name(settings: Settings) -> str:
    return f"{PREFIX}/alerts/{fingerprint(settings.store_location)}"


def _cursor(instance: dg.DagsterInstance, settings: Settings) -> int:
    name = _cursor_name(settings)
    return int(instance.daemon_cursor_storage.get_cursor_values({name}).get(name, 0))


def _ended_after(instance: dg.DagsterInstance, cursor: int) -> list[dg.EventLogRecord]:
    after: dict[str, Any] = {"after_storage_id": cursor}
    if not cursor:
        after = {"after_timestamp": time.time() - _FIRST_LOOK_SECONDS}
    filters = (dg.RunStatusChangeRecordsFilter(ending, **after) for ending in _ENDINGS)
    pages = (instance.fetch_run_status_changes(f, _PAGE, ascending=True) for f in filters)
    records = (record for page in pages for record in page.records)
    return sorted(records, key=lambda record: record.storage_id)[:_PAGE]


def _review(ended: EndedRun, alerts: Alerts, settings: Settings, store: Store) -> None:
    """One alert for each model whose verdict is news, or else one for all that the run found."""
    run_id = ended.run.run_id
    alerts.clear(ended.in_order(), run_id=run_id)
    problems = alerts.news_among(ended.problems())
    report = ""
    for asset, noted in ended.verdicts.items():
        report = noted.get(REPORT, "")
        standings = [Standing(**fields) for fields in noted[STANDINGS]]
        verdicts, told_elsewhere = _verdicts_of(asset, standings, alerts, settings, store)
        for message in verdicts.news(standings, told_elsewhere):
            if problems and ended.run.is_success and not message.clears:
                also = "; ".join(dict.fromkeys(problem.title for problem in problems))
                message = replace(message, lines=[*message.lines, f"Also: {also}."])
                alerts.hush(problems)
                problems = []
            alerts.publish(message, report=report, run_id=run_id)
        verdicts.keep()
    alerts.raise_as_one(problems, report=report, run_id=run_id)


def _verdicts_of(
    asset: dg.AssetKey, standings: list[Standing], alerts: Alerts, settings: Settings, store: Store
) -> tuple[Verdicts, Collection[str]]:
    """An asset's verdicts, and the families that it leaves to a suite, or a suite to a corpus."""
    name = asset.to_user_string()
    suites = []
    with suppress(Mmd3Error):
        suites = offered_suites(settings, store)
    in_use = suites_in_use(settings, store)
    for suite in suites:
        if asset == asset_key(SUITES, suite.name):
            gates = [] if suite.name in in_use else [asset_key(c, Gate.name) for c in suite.named]
            alerted = (Verdicts(alerts, gate.to_user_string()).alerted_families for gate in gates)
            return Verdicts(alerts, name, f"the suite {suite.name}"), set[str]().union(*alerted)
    corpus = known_corpora(store).get(asset.path[1])
    if corpus and any(corpus.name in suite.named for suite in suites if suite.name in in_use):
        return Verdicts(alerts, name, corpus.title), {standing.family for standing in standings}
    place = "" if asset.path[1] == AUDITS else "/".join(asset.path[1:])
    return Verdicts(alerts, name, corpus.title if corpus else place), ()
