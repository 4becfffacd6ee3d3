"""Find what failed in an instance's history, whoever launched it and whenever."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from mmd3_assets.automation.alerts import Alerts, Delivery, OpenProblem, open_alerts
from mmd3_assets.checks.audit import REGRESSION as AUDIT_REGRESSION
from mmd3_assets.checks.gate import CORPORA_READY, NO_OPEN_REVIEW, NO_REGRESSION, NOT_BLOCKED
from mmd3_assets.defs.assets import PREFIX
from mmd3_assets.defs.events import FAILING_PARTITIONS, OFFENDERS, REPORT
from mmd3_assets.defs.form import FORM_JOB
from mmd3_assets.defs.partitions import RANGE_END, RANGE_START, model_key
from mmd3_assets.defs.runtime.op_context import EXIT_CODE
from mmd3_assets.defs.runtime.recovery import UNFINISHED
from mmd3_assets.errors import InputError
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_Models = Mapping[str, ModelVersion]
_Event = dg.DagsterEventType
_ENDINGS: tuple[Any, ...] = (_Event.RUN_SUCCESS, _Event.RUN_FAILURE, _Event.RUN_CANCELED)
_PAGE = 200
_FIRST_LOOK_SECONDS = 7 * 24 * 3600  # A host's instance may hold years of other runs.
_SECONDS_FOR_ONE_PASS = 15
_NAMED_OFFENDERS = 10
_GATE_TITLES = {
    NOT_BLOCKED.name: "the gate blocks",
    NO_OPEN_REVIEW.name: "the gate needs a review",
    NO_REGRESSION.name: "a model has regressed",
}


def send_alerts(instance: dg.DagsterInstance, settings: Settings, store: Store) -> Delivery:
    """Alert on the runs that have ended. The daemon and commands share a cursor over them."""
    deadline = time.monotonic() + _SECONDS_FOR_ONE_PASS
    with open_alerts(settings, store) as alerts:
        cursor = _cursor(instance, settings)
        while time.monotonic() < deadline and (ended := _ended_after(instance, cursor)):
            for record in ended:
                run = instance.get_run_by_id(record.run_id)
                if run and is_own(instance, run):
                    _review(instance, run, alerts, Registry(store).all())
                cursor = record.storage_id
                if time.monotonic() > deadline:
                    break
            instance.daemon_cursor_storage.set_cursor_values({_cursor_name(settings): str(cursor)})
        return alerts.outbox.deliver()


def is_settled(instance: dg.DagsterInstance, settings: Settings) -> bool:
    """No run is under way, and every one that has ended was looked at."""
    return not (
        instance.get_runs(UNFINISHED) or _ended_after(instance, _cursor(instance, settings))
    )


def is_own(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    return run.job_name.startswith(f"{PREFIX}_") or bool(_own_assets(instance, run))


def _cursor_name(settings: Settings) -> str:
    return f"{PREFIX}/alerts/{fingerprint(settings.store_location)}"


def _cursor(instance: dg.DagsterInstance, settings: Settings) -> int:
    name = _cursor_name(settings)
    return int(instance.daemon_cursor_storage.get_cursor_values({name}).get(name, 0))


def _own_assets(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[dg.AssetKey]:
    keys = run.asset_selection or [
        event.asset_key for event in _events(instance, run, _Event.ASSET_MATERIALIZATION_PLANNED)
    ]
    return sorted(key for key in keys if key.path[0] == PREFIX)


def _ended_after(instance: dg.DagsterInstance, cursor: int) -> list[dg.EventLogRecord]:
    after: dict[str, Any] = {"after_storage_id": cursor}
    if not cursor:
        after = {"after_timestamp": time.time() - _FIRST_LOOK_SECONDS}
    filters = (dg.RunStatusChangeRecordsFilter(ending, **after) for ending in _ENDINGS)
    pages = (instance.fetch_run_status_changes(f, _PAGE, ascending=True) for f in filters)
    records = (record for page in pages for record in page.records)
    return sorted(records, key=lambda record: record.storage_id)[:_PAGE]


def _events(instance: dg.DagsterInstance, run: dg.DagsterRun, kind: _Event) -> list[Any]:
    return [entry.dagster_event for entry in instance.all_logs(run.run_id, of_type=kind)]


def _review(
    instance: dg.DagsterInstance, run: dg.DagsterRun, alerts: Alerts, models: _Models
) -> None:
    assets = _own_assets(instance, run)
    checks = [e.event_specific_data for e in _events(instance, run, _Event.ASSET_CHECK_EVALUATION)]
    checks = [c for c in checks if c.asset_key in assets and FAILING_PARTITIONS not in c.metadata]
    alerts.clear(_check_subject(check) for check in checks if check.passed)
    problems = [_check_problem(check, models) for check in checks if not check.passed]
    made = {event.asset_key for event in _events(instance, run, _Event.ASSET_MATERIALIZATION)}
    places = [key.to_user_string() for key in made]
    if run.is_success:
        places.append(run.job_name)
    alerts.clear(_run_subject(run, place) for place in places)
    if run.is_failure:
        problems += _run_problems(instance, run, assets)
    alerts.raise_(problems, run.run_id)
    # No later success can close the failure of a model that has left, or was never registered.
    if run.is_failure and _model(run) not in ("", *map(model_key, models.values())):
        alerts.clear(_run_subject(run, key.to_user_string()) for key in assets)


def _check_subject(check: dg.AssetCheckEvaluation) -> str:
    return f"check {check.asset_key.to_user_string()} {check.check_name} {check.partition or ''}"


def _check_problem(check: dg.AssetCheckEvaluation, models: _Models) -> OpenProblem:
    noted: dict[str, Any] = {name: value.value for name, value in check.metadata.items()}
    finding = noted.get("finding", "")
    offenders = noted.get(OFFENDERS) or []
    is_gate = check.check_name in _GATE_TITLES
    outcome = "fails" if check.severity == dg.AssetCheckSeverity.ERROR else "warns"
    what = _GATE_TITLES[check.check_name] if is_gate else f"the check {check.check_name} {outcome}"
    lines = [f"{check.partition}: {finding}" if check.partition else finding]
    if offenders:
        # The newest models come last, and are the news.
        named = offenders[-_NAMED_OFFENDERS:] if is_gate else offenders[:_NAMED_OFFENDERS]
        more = " and more" if len(offenders) > len(named) else ""
        kind = "Corpora" if check.check_name == CORPORA_READY.name else "Items"
        lines.append(f"{'Models' if is_gate else kind}: {', '.join(named)}{more}")
    # Another model that fails on the same items is news too.
    marks = [*offenders, *(model for model in models if not is_gate and model in finding)]
    # So is a new import under a known name, which shows in the versions that gave that name up.
    marks += [
        name for name, version in models.items() if version.gave_up and version.gave_up in marks
    ]
    if check.check_name == AUDIT_REGRESSION.name:  # And so is another fall in the same slices.
        marks.append(finding)
    title = f"{what} ({check.asset_key.to_user_string()})"
    return OpenProblem(_check_subject(check), title, lines, marks, report=noted.get(REPORT, ""))


def _partitions(run: dg.DagsterRun) -> list[str]:
    """The run's only partition, or its first and its last."""
    keys = (run.tags.get(tag) for tag in ("dagster/partition", RANGE_START, RANGE_END))
    return list(dict.fromkeys(filter(None, keys)))


def _model(run: dg.DagsterRun) -> str:
    return next((key.rpartition("|")[0] for key in _partitions(run)), "")


def _run_subject(run: dg.DagsterRun, place: str) -> str:
    return f"run {place} {_model(run)}"


def _run_problems(
    instance: dg.DagsterInstance, run: dg.DagsterRun, assets: list[dg.AssetKey]
) -> Iterator[OpenProblem]:
    failures = _events(instance, run, _Event.STEP_FAILURE)
    places = {key.to_python_identifier(): key.to_user_string() for key in assets}
    for event in failures:
        error = event.step_failure_data.error
        failure = event.step_failure_data.user_failure_data
        kind = str(error.cls_name) if error else ""
        # The check has its own alert, and whoever pressed Ctrl-C needs none.
        if kind == "DagsterAssetCheckFailedError" or "Interrupt" in kind:
            continue
        place = places.get(event.step_key.partition(".")[0]) if assets else run.job_name
        if place:
            code = failure.metadata.get(EXIT_CODE) if failure else None
            if code and run.job_name == FORM_JOB:  # The run that met the fault has alerted.
                continue
            cause = (error.cause or error).message if error else ""
            if code:
                cause = failure.description
            is_input = bool(code and code.value == InputError.exit_code)
            yield _run_problem(run, place, cause or event.message, is_input=is_input)
    if not failures:
        place = next(iter(places.values()), run.job_name)
        for event in _events(instance, run, _Event.RUN_FAILURE):
            error = getattr(event.event_specific_data, "error", None)
            if not (error and "Interrupt" in str(error.cls_name)):
                cause = f"{event.message} {error.message if error else ''}"
                yield _run_problem(run, place, cause.replace(run.run_id, ""), is_input=False)


def _run_problem(run: dg.DagsterRun, place: str, cause: str, *, is_input: bool) -> OpenProblem:
    lines = [cause.strip()]
    partitions = _partitions(run)
    if partitions:
        lines.append(f"Partitions: {' to '.join(partitions)}")
    # Counts and times differ from one try to the next, but another row is another fault.
    mark = cause if is_input else re.sub(r"\w*\d[\w.,]*", "", cause)
    title = f"{'bad input stopped a run' if is_input else 'a run failed'} ({place})"
    return OpenProblem(_run_subject(run, place), title, lines, [mark])
