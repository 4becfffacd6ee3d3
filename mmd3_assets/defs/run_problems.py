"""What one ended run shows to be wrong, or in order again."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dagster as dg

from mmd3_assets.automation.alerts import OpenProblem
from mmd3_assets.automation.hosted import model_topic, refusal_topic, unlisted_topic
from mmd3_assets.checks import audit, gate
from mmd3_assets.checks.gate import CORPORA_READY, STANDINGS
from mmd3_assets.defs.assets import PREFIX
from mmd3_assets.defs.events import FAILING_PARTITIONS, OFFENDERS
from mmd3_assets.defs.form_fields import FORM_JOB
from mmd3_assets.defs.partitions import RANGE_END, RANGE_START, model_key
from mmd3_assets.defs.runtime.cancelling import is_interrupt
from mmd3_assets.defs.runtime.op_context import EXIT_CODE
from mmd3_assets.defs.runtime.recovery import process_of
from mmd3_assets.defs.tags import COMMAND
from mmd3_assets.errors import InputError
from mmd3_assets.models.version import ModelVersion

_Event = dg.DagsterEventType
# These only repeat a verdict, which has an alert of its own.
_VERDICT_CHECKS = {
    *(check.name for check in (gate.NOT_BLOCKED, gate.NO_REGRESSION, gate.NO_OPEN_REVIEW)),
    *(check.name for check in (audit.NOT_BLOCKED, audit.REGRESSION, audit.GATE)),
}
_NAMED_OFFENDERS = 10
_BAD_DATA = "bad data"  # A topic, of any corpus.


def _events_of(instance: dg.DagsterInstance, run: dg.DagsterRun, kind: _Event) -> list[Any]:
    return [entry.dagster_event for entry in instance.all_logs(run.run_id, of_type=kind)]


def own_assets(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[dg.AssetKey]:
    keys = run.asset_selection or [
        event.asset_key for event in _events_of(instance, run, _Event.ASSET_MATERIALIZATION_PLANNED)
    ]
    return sorted(key for key in keys if key.path[0] == PREFIX)


@dataclass(frozen=True)
class EndedRun:
    instance: dg.DagsterInstance
    run: dg.DagsterRun
    models: Mapping[str, ModelVersion]

    @cached_property
    def verdicts(self) -> dict[dg.AssetKey, dict[str, Any]]:
        """The metadata of each asset that gave verdicts."""
        return {key: noted for key, noted in self._made.items() if STANDINGS in noted}

    def problems(self) -> list[OpenProblem]:
        """The gravest first. The verdicts are not among them."""
        failed = [check for check in self._checks if not check.passed]
        failed.sort(key=lambda check: check.severity != dg.AssetCheckSeverity.ERROR)
        return [*self._failures(), *map(self._check_problem, failed)]

    def in_order(self) -> Iterator[str]:
        yield from (_check_subject(check) for check in self._checks if check.passed)
        places = [key.to_user_string() for key in self._made]
        if self.run.is_success:
            places.append(self.run.job_name)
        for place in places:
            # No run can mend a model that has left, as a misspelt one does. The next one stands in.
            yield from (self._run_subject(place), f"run {place} ")
        if self._made and self._model:
            yield unlisted_topic(self._model.name)

    @cached_property
    def _assets(self) -> list[dg.AssetKey]:
        return own_assets(self.instance, self.run)

    @cached_property
    def _made(self) -> dict[dg.AssetKey, dict[str, Any]]:
        return {
            event.asset_key: _values(event.event_specific_data.materialization.metadata)
            for event in self._events(_Event.ASSET_MATERIALIZATION)
            if event.asset_key in self._assets
        }

    @cached_property
    def _checks(self) -> list[dg.AssetCheckEvaluation]:
        checks = (e.event_specific_data for e in self._events(_Event.ASSET_CHECK_EVALUATION))
        return [
            check
            for check in checks
            if check.asset_key in self._assets
            and FAILING_PARTITIONS not in check.metadata
            and not (check.asset_key in self.verdicts and check.check_name in _VERDICT_CHECKS)
        ]

    @cached_property
    def _partitions(self) -> list[str]:
        """The run's only partition, or its first and its last."""
        keys = (self.run.tags.get(tag) for tag in ("dagster/partition", RANGE_START, RANGE_END))
        return list(dict.fromkeys(filter(None, keys)))

    @cached_property
    def _model_key(self) -> str:
        return next((key.rpartition("|")[0] for key in self._partitions), "")

    @cached_property
    def _model(self) -> ModelVersion | None:
        """None also where the run's model is not registered."""
        return next((v for v in self.models.values() if model_key(v) == self._model_key), None)

    def _events(self, kind: _Event) -> list[Any]:
        return _events_of(self.instance, self.run, kind)

    def _run_subject(self, place: str) -> str:
        return f"run {place} {self._model.id if self._model else ''}"

    def _check_problem(self, check: dg.AssetCheckEvaluation) -> OpenProblem:
        noted = _values(check.metadata)
        finding = noted.get("finding", "")
        offenders = noted.get(OFFENDERS) or []
        is_of_suite = check.check_name == CORPORA_READY.name
        lines = [f"{check.partition}: {finding}" if check.partition else finding]
        if offenders and not is_of_suite:
            more = " and more" if len(offenders) > _NAMED_OFFENDERS else ""
            lines.append(f"Items: {', '.join(offenders[:_NAMED_OFFENDERS])}{more}")
        # Another model that fails on the same items is news too.
        marks = [*offenders, *(model for model in self.models if model in finding)]
        # So is a new import under a known name, which shows in the versions that gave that name up.
        marks += [name for name, v in self.models.items() if v.gave_up and v.gave_up in marks]
        is_blocking = check.severity == dg.AssetCheckSeverity.ERROR
        asset = check.asset_key.to_user_string()
        title = f"the check {check.check_name} {'fails' if is_blocking else 'warns'} ({asset})"
        problem = OpenProblem(_check_subject(check), title, lines, marks)
        if is_of_suite:
            return replace(problem, follows=[_BAD_DATA])
        if self._model:
            return replace(problem, topics=[model_topic(self._model)])
        if self.verdicts:
            return problem
        if is_blocking:
            return replace(problem, topics=[_BAD_DATA, _unsound_topic(asset)])
        # One build of a corpus takes several runs.
        build = f"build {check.asset_key.path[1]} {self.run.tags.get(COMMAND, self.run.run_id)}"
        return replace(problem, topics=[build], follows=[build])

    def _failures(self) -> Iterator[OpenProblem]:
        run = self.run
        # The sensor that registers models tells why a typed partition is refused.
        is_refused = self._model_key and not self._model and COMMAND not in run.tags
        if not run.is_failure or is_refused:
            return
        failures = self._events(_Event.STEP_FAILURE)
        places = {key.to_python_identifier(): key.to_user_string() for key in self._assets}
        for event in failures:
            error = event.step_failure_data.error
            failure = event.step_failure_data.user_failure_data
            # The check has its own alert, and whoever pressed Ctrl-C needs none.
            if is_interrupt(event) or (error and error.cls_name == "DagsterAssetCheckFailedError"):
                continue
            place = places.get(event.step_key.partition(".")[0]) if places else run.job_name
            code = failure.metadata.get(EXIT_CODE) if failure else None
            if not place or (code and run.job_name == FORM_JOB):  # Its inner run has alerted.
                continue
            if code:
                is_input = code.value == InputError.exit_code
                yield self._failure(place, failure.description, is_input=is_input)
            else:
                yield self._failure(place, (error.cause or error).message if error else "")
        for event in () if failures else self._events(_Event.RUN_FAILURE):
            if not is_interrupt(event):
                error = getattr(event.event_specific_data, "error", None)
                cause = f"{event.message} {error.message if error else ''}".replace(run.run_id, "")
                problem = self._failure(next(iter(places.values()), run.job_name), cause)
                process = f"process {process_of(run) or run.run_id}"  # It may have led several.
                yield replace(problem, topics=[*problem.topics, process], follows=[process])

    def _failure(self, place: str, cause: str, *, is_input: bool = False) -> OpenProblem:
        lines = [cause.strip() or "A step failed."]
        if self._partitions:
            lines.append(f"Partitions: {' to '.join(self._partitions)}")
        # Counts and times differ from one try to the next, but another row is another fault.
        mark = cause if is_input else re.sub(r"\w*\d[\w.,]*", "", cause)
        name = self._model.name if self._model else self._model_key
        what = f"a run of {name}" if name else "a run"
        title = f"bad input stopped {what} ({place})" if is_input else f"{what} failed ({place})"
        topics = [model_topic(self._model)] if self._model else []
        follows = [_unsound_topic(place)]
        if is_input and name:
            topics.append(refusal_topic(name))
            follows.append(unlisted_topic(name))
        elif is_input:
            topics.append(_BAD_DATA)
        subject = self._run_subject(place)
        return OpenProblem(subject, title, lines, [mark], topics=topics, follows=follows)


def _values(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {label: entry.value for label, entry in metadata.items()}


def _check_subject(check: dg.AssetCheckEvaluation) -> str:
    return f"check {check.asset_key.to_user_string()} {check.check_name} {check.partition or ''}"


def _unsound_topic(asset: str) -> str:
    """A blocking check fails on the asset's corpus, so later runs refuse its tables."""
    return f"unsound {asset.rpartition('/')[0]}"
