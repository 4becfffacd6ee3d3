"""Hosted models change and end without notice to their users."""

import math
import time
from collections.abc import Collection, Mapping
from datetime import UTC, datetime

from mmd3_assets.automation.alerts import OpenProblem
from mmd3_assets.automation.evaluations import order_evaluation, waiting_evaluations
from mmd3_assets.automation.watches import WatchReport, dated, matches
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.models.hosted.api import list_models
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.providers.hosted import endpoint_of
from mmd3_assets.models.registry import Registry, partition_key, stored_cells
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import pinned
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import slug

_MODEL_TOPIC = "model "
_LAST_CALL_DAYS = 7
_SECONDS_BETWEEN_PROBES = 60
_PROBES: dict[str, tuple[float, bool]] = {}  # By address.


def model_topic(version: ModelVersion) -> str:
    """The topic of a problem that ends when its model is removed."""
    return _MODEL_TOPIC + version.id


def refusal_topic(name: str) -> str:
    return f"refused {partition_key(name)}"


def unlisted_topic(name: str) -> str:
    return f"unlisted {partition_key(name)}"


def departed_models(topics: Collection[str], store: Store) -> list[str]:
    """Those of these topics whose model is no longer registered."""
    of_models = [topic for topic in topics if topic.startswith(_MODEL_TOPIC)]
    registry = Registry(store)
    return [t for t in of_models if not registry.with_id(t.removeprefix(_MODEL_TOPIC))]


def has_monthly_limit(settings: Settings) -> bool:
    budget = settings.budget
    return budget.monthly_tokens is not None or budget.monthly_money is not None


def spending_refusal(settings: Settings, store: Store) -> str:
    """Why hosted work that repeats itself may not start, or "". Only a monthly limit bounds it."""
    if not has_monthly_limit(settings):
        return "neither budget.monthly_tokens nor budget.monthly_money is set"
    left = Ledger(store, "", settings.budget).allowance().left
    spent = [name for name, amount in left.items() if name.startswith("monthly") and amount <= 0]
    return f"budget.{spent[0]} is used up" if spent else ""


def endpoint_answers(settings: Settings, version: ModelVersion) -> bool:
    """Whether the model's endpoint is up. Once it is back, work need not wait for its next try."""
    seconds = min(settings.automation.remote_seconds, _SECONDS_BETWEEN_PROBES)
    when, is_up = _PROBES.get(version.address, (-math.inf, False))
    if time.monotonic() - when >= seconds:
        try:
            list_models(endpoint_of(settings, version), version.protocol.request)
            is_up = True
        except Mmd3Error:
            is_up = False
        _PROBES[version.address] = time.monotonic(), is_up
    return is_up


def date_aliases(settings: Settings, store: Store) -> list[str]:
    """Register today's version of each watched alias, and return their names."""
    registry = Registry(store)
    waiting = {
        evaluation.version.name
        for evaluation in waiting_evaluations(settings, store)
        if evaluation.corpus
    }
    names = []
    for watch in (watch for watch in settings.watch if watch.alias):
        for spec in dict.fromkeys(v.spec for v in _hosted(store) if matches(watch, v.source)):
            last = registry.named(pinned(watch.model_copy(update={"spec": spec}), settings, store))
            today = dated(last)
            # While one waits, a second would only put the same questions to the same model.
            is_due = last.name not in waiting and today.revision != last.base_revision
            if registry.has(last) and is_due:
                name = f"{slug(watch.name or last.source)[:60]}-{today.revision}"
                version = today.model_copy(update={"name": name})
                names.append(order_evaluation(version, watch, settings, store).name)
    return names


def look_for_shutdowns(settings: Settings, store: Store, report: WatchReport) -> None:
    """Ask each endpoint of the home's hosted models for its list, once."""
    by_address: dict[str, dict[str, ModelVersion]] = {}
    for version in _hosted(store):
        by_address.setdefault(version.address, {})[version.source] = version
    for address, versions in by_address.items():
        newest = list(versions.values())[-1]
        try:
            listed = list_models(endpoint_of(settings, newest), newest.protocol.request)
        except Mmd3Error as error:
            report.notes.append(f"No shutdown dates from {address}. {error}")
            continue
        _look_for_misspelt(versions, [model.name for model in listed], store, report)
        for model in listed:
            if model.name in versions and model.shutdown_date:
                is_near = (model.shutdown_date - datetime.now(UTC).date()).days <= _LAST_CALL_DAYS
                line = (
                    f"{address} shuts {model.name} down on {model.shutdown_date}. "
                    f"This home has it as {versions[model.name].name}."
                )
                subject = f"shutdown {address} {model.name}"
                marks = [str(model.shutdown_date)]
                if is_near:
                    marks.append("near")
                title = f"{model.name} will be shut down on {model.shutdown_date}"
                topics = [model_topic(versions[model.name])]
                report.add(OpenProblem(subject, title, [line], marks, topics=topics))


def _look_for_misspelt(
    versions: Mapping[str, ModelVersion],
    listed: Collection[str],
    store: Store,
    report: WatchReport,
) -> None:
    """Report unlisted models that never answered: a server may take names it does not list."""
    for source, version in versions.items():
        subject = f"unlisted {version.name} {version.registered_at}"
        if listed and source not in listed and not any(stored_cells(store, version.id)):
            line = f"{version.address} does not list {source}. Check its spelling."
            problem = OpenProblem(
                subject,
                f"{version.spec} may be misspelt",
                [line],
                topics=[model_topic(version), unlisted_topic(version.name)],
                follows=[refusal_topic(version.name)],
            )
            report.add(problem)
        else:
            report.in_order.append(subject)


def _hosted(store: Store) -> list[ModelVersion]:
    return [version for version in Registry(store).all().values() if provider_of(version).is_hosted]
