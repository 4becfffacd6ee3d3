"""The schedule on which hosted aliases are asked anew."""

import dagster as dg

from mmd3_assets.automation.hosted import date_aliases, spending_refusal
from mmd3_assets.defs.partitions import sync_model_partitions
from mmd3_assets.defs.runtime.op_context import AUTOMATION_KEYS, open_with
from mmd3_assets.defs.runtime.recovery import local_executor
from mmd3_assets.errors import InputError
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import reloaded
from mmd3_assets.storage import Store


def alias_schedule(loaded: Settings, status: dg.DefaultScheduleStatus) -> dg.ScheduleDefinition:
    @dg.op(required_resource_keys=AUTOMATION_KEYS)
    def mmd3_date_aliases(context: dg.OpExecutionContext) -> None:
        settings, store = open_with(reloaded(loaded), context.resources)
        refusal = _alias_refusal(settings, store)
        if refusal:
            raise dg.Failure(refusal, allow_retries=False)
        names = date_aliases(settings, store)
        sync_model_partitions(context.instance, store)
        context.log.info(f"Registered: {', '.join(names) or 'nothing new'}.")

    @dg.job(executor_def=local_executor)
    def mmd3_alias_versions() -> None:
        """Registers today's version of each watched alias, for mmd3_refresh to evaluate."""
        mmd3_date_aliases()

    def decide(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        refusal = _alias_refusal(*open_with(reloaded(loaded), context.resources))
        return dg.SkipReason(refusal) if refusal else dg.RunRequest()

    cron = loaded.automation.alias_schedule
    try:
        return dg.ScheduleDefinition(
            name="mmd3_aliases",
            description="Asks hosted aliases anew as dated versions, within the monthly budget.",
            job=mmd3_alias_versions,
            cron_schedule=cron,
            execution_timezone="UTC",
            execution_fn=decide,
            default_status=status,
            required_resource_keys=AUTOMATION_KEYS,
        )
    except dg.DagsterInvalidDefinitionError:
        message = f"mmd3.toml: automation.alias_schedule: {cron!r} is not a cron line."
        raise InputError(message) from None


def _alias_refusal(settings: Settings, store: Store) -> str:
    if not any(watch.alias for watch in settings.watch):
        return "No [[watch]] has alias = true."
    refusal = spending_refusal(settings, store)
    return f"Aliases are not asked anew: {refusal}." if refusal else ""
