"""Turn the work that is owed into run requests, one step for each tick."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import dagster as dg

from mmd3_assets.audit.api import audit_fingerprint
from mmd3_assets.automation.commands import is_command_at_work
from mmd3_assets.automation.evaluations import waiting_evaluations
from mmd3_assets.automation.refresh import OwedStep, Refresh
from mmd3_assets.corpora.catalogue import remember
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.alerts import is_own
from mmd3_assets.defs.assets import PREFIX, asset_key, audit_key
from mmd3_assets.defs.history import CorpusHistory, was_reported
from mmd3_assets.defs.model_partitions import sync_model_partitions
from mmd3_assets.defs.partitions import Partitioning, PartitionKeys
from mmd3_assets.defs.runtime.recovery import UNFINISHED
from mmd3_assets.defs.suites import is_suite_done, suite_key
from mmd3_assets.defs.tags import order_tags
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.hashing import fingerprint
from mmd3_assets.pipeline.audits import fresh_audit
from mmd3_assets.pipeline.suites import Suite, suite_state
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

_LATEST_BACKFILLS = 20
_WAIT_MINUTES = (2, 8, 30, 120, 480, 1440)


@dataclass(frozen=True)
class Launch:
    title: str
    key: str  # The same for as long as a second try would meet the same inputs.
    requests: list[dg.RunRequest]


def layout_of(
    settings: Settings, corpora: Sequence[Corpus], suites: Sequence[Suite]
) -> dict[str, str]:
    """What loaded definitions fix, by asset prefix. Every run reads the other settings anew."""
    layout = {audit_key(name).to_user_string(): "" for name in settings.audits}
    # Not its corpora: one that breaks must not hold up the verdict that says so.
    layout |= {suite_key(suite.name).to_user_string(): "" for suite in suites}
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


def owed_launches(
    instance: dg.DagsterInstance,
    settings: Settings,
    store: Store,
    corpora: Sequence[Corpus],
    audits: Sequence[str],
    suites: Sequence[Suite],
) -> Iterator[Launch | str]:
    """Launches in the order of their turn, and the reasons why others are held back."""
    sync_model_partitions(instance, store, heed_deletions=True)
    yield from filter(None, (_audit_launch(instance, name, settings, store) for name in audits))
    evaluations = waiting_evaluations(settings, store)
    for corpus in corpora:
        try:
            work = Workspace(settings, store, corpus)
            for owed in Refresh(work, evaluations, CorpusHistory(instance, work)):
                if isinstance(owed, OwedStep):
                    remember(store, corpus, as_last=False)
                    yield Launch(owed.title, owed.key, _requests(work, owed))
                else:
                    yield owed
        except Mmd3Error as error:
            yield f"{corpus.name}: {error}"
    yield from filter(None, (_suite_launch(instance, suite) for suite in suites))


def next_launch(owed: Iterator[Launch | str], cursor: str | None) -> dg.SensorResult:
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
            return dg.SensorResult(launch.requests, cursor=json.dumps(tries))
        waiting[launch.key] = count, next_try
        when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(next_try))
        reasons.append(f"{launch.title} did not finish, and is tried again at {when} UTC.")
    reason = " ".join(reasons) or "All that was built is up to date."
    return dg.SensorResult(skip_reason=reason, cursor=json.dumps(waiting))


def _requests(work: Workspace, owed: OwedStep) -> list[dg.RunRequest]:
    step, tags = owed.step, PartitionKeys(work.store).range_tags
    ranges = Partitioning(work.corpus, work.settings).ranges(step.stages[0].axis, step.partitions)
    assets = [asset_key(work.corpus, stage) for stage in step.stages]
    return [
        dg.RunRequest(asset_selection=assets, tags=tags(partitions) | order_tags(owed.order))
        for partitions in ranges
    ]


def _suite_launch(instance: dg.DagsterInstance, suite: Suite) -> Launch | None:
    standing = suite.as_it_stands()
    was_made = suite.store.tables.manifest((SUITES, suite.name))
    if not (was_made or standing.corpora) or is_suite_done(instance, standing):
        return None
    request = dg.RunRequest(asset_selection=[suite_key(suite.name)])
    return Launch(
        f"The suite {suite.name}", fingerprint(suite.name, suite_state(standing)), [request]
    )


def _audit_launch(
    instance: dg.DagsterInstance, name: str, settings: Settings, store: Store
) -> Launch | None:
    audit = settings.audits[name]
    try:
        manifest = fresh_audit(name, audit, store)
        if manifest and was_reported(instance, audit_key(name), manifest):
            return None
        paths = (audit.file, audit.reviews, *audit.more_files)
        files = [path.stat().st_mtime_ns for path in paths if path]
        inputs = [files, audit_fingerprint(name, audit, store)]
    except (Mmd3Error, OSError):
        inputs = []  # The run says what is wrong with them.
    key = fingerprint(name, audit.model_dump(mode="json"), inputs)
    return Launch(f"The audit {name}", key, [dg.RunRequest(asset_selection=[audit_key(name)])])
