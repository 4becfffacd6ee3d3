"""Turn the work that is owed into run requests, one step for each tick."""

import json
import time
from collections.abc import Iterator, Sequence

import dagster as dg

from mmd3_assets.audit.api import AUDITS
from mmd3_assets.automation.commands import is_command_at_work
from mmd3_assets.automation.refresh import OwedStep
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.alerts import is_own
from mmd3_assets.defs.assets import PREFIX, asset_key, assets_of
from mmd3_assets.defs.partitions import Partitioning, range_tags, runs_of
from mmd3_assets.defs.runtime.recovery import UNFINISHED
from mmd3_assets.defs.tags import order_tags
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.hashing import fingerprint
from mmd3_assets.pipeline.plan import Step
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.settings.root import Settings

_LATEST_BACKFILLS = 20
_WAIT_MINUTES = (2, 8, 30, 120, 480, 1440)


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
    tags = order_tags(step.work.order)
    return [
        dg.RunRequest(asset_selection=assets_of(step), tags=range_tags(run) | tags)
        for run in runs_of(step)
    ]
