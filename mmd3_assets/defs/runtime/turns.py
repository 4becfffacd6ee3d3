"""A run waits here for its models and its slots, before the steps that need them."""

import random
import threading
from collections.abc import Collection, Mapping

import dagster as dg

from mmd3_assets.defs.runtime.recovery import UNFINISHED, recover
from mmd3_assets.process.interrupts import pause
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.storage.hashing import fingerprint

_ASKING = "mmd3/asking-"  # Starts a run's tag, which counts only until the run ends.
_WAIT_SECONDS, _RETRY_SECONDS = 0.5, 10
_MOST_RETRIES = 1_000_000
_CLAIMING = threading.Lock()  # SQLite would give two threads the same slot.


def wait_for_models(
    context: dg.AssetExecutionContext, asset: str, turns: Collection[str], *, on_worker: bool
) -> None:
    """Wait until no other run asks these models, and claim them.

    Each run writes its claim and then reads the others', so of two one at least steps back.
    """
    instance = context.instance
    run_id = context.run.run_id
    has_said = bool(context.retry_number)

    def rival() -> str:
        runs = (run for run in instance.get_runs(UNFINISHED) if run.run_id != run_id)
        return next((run.run_id for run in runs if _claims(run).intersection(turns)), "")

    while True:
        other = rival()
        if not other:
            instance.add_run_tags(run_id, {_tag(asset): " ".join([run_id, *turns])})
            other = rival()
            if not other:
                return
            release_models(context, asset)
        if recover(instance):
            continue
        if not has_said:
            has_said = True
            LOGGER.info("Waiting for run %s, which is asking the same model.", other[:8])
        if on_worker:  # The other run may need this very worker.
            raise dg.RetryRequested(_MOST_RETRIES, _RETRY_SECONDS * random.uniform(0.5, 1))
        pause(_WAIT_SECONDS * random.uniform(0.5, 1))


def release_models(context: dg.AssetExecutionContext, asset: str) -> None:
    context.instance.add_run_tags(context.run.run_id, {_tag(asset): "none"})


def _tag(asset: str) -> str:
    return _ASKING + fingerprint(asset)[:8]


def _claims(run: dg.DagsterRun) -> set[str]:
    """What a run has claimed. A claim starts with its id, since a rerun inherits the tags."""
    claims = (
        claim
        for tag, claim in run.tags.items()
        if tag.startswith(_ASKING) and claim.startswith(run.run_id)
    )
    return set(" ".join(claims).split())


def claim_slots(context: dg.AssetExecutionContext, steps: Mapping[str, str]) -> None:
    """Wait for a slot for each later step, by pool.

    In one process, Dagster's own wait spins and ignores Ctrl-C.
    """
    pools = context.instance.event_log_storage

    def claim(pool: str, step: str) -> bool:
        with _CLAIMING:
            return pools.claim_concurrency_slot(pool, context.run.run_id, step).is_claimed

    for pool, step in sorted(steps.items()):
        has_said = False
        while pool in pools.get_concurrency_keys() and not claim(pool, step):
            if not recover(context.instance) and not has_said:
                has_said = True
                holders = pools.get_concurrency_info(pool).assigned_run_ids
                held = f", which run {', '.join(sorted(run[:8] for run in holders))} is using"
                LOGGER.info("Waiting for a slot in the %s pool%s.", pool, held if holders else "")
            pause(_WAIT_SECONDS)
