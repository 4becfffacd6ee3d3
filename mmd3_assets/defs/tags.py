"""A run's tags say what is wanted of the models, so the UI can set the same as the flags."""

from collections.abc import Mapping

from mmd3_assets.errors import InputError
from mmd3_assets.pipeline.workspace import Scope, StepOptions

SPLIT = "mmd3/split"
LIMIT = "mmd3/limit"
TEST_ON = "mmd3/test-on"
TOGETHER = "mmd3/together"
COMMAND = "mmd3/command"
FROM_UI = "mmd3/from-ui"
LOCAL = "mmd3/local"
LOOK = "mmd3/look"
SENSOR = "dagster/sensor_name"
BACKFILL = "dagster/backfill"


def option_tags(step_options: StepOptions) -> dict[str, str]:
    tags = {
        SPLIT: step_options.scope.split if step_options.scope else "",
        LIMIT: str(step_options.scope.limit or "") if step_options.scope else "",
        TEST_ON: ",".join(step_options.test_on),
        TOGETHER: ",".join(step_options.together),
        COMMAND: step_options.command,
        FROM_UI: "true" if step_options.from_ui else "",
        LOOK: "true" if step_options.until_settled else "",
        LOCAL: "true" if step_options.is_local else "",
    }
    return {name: value for name, value in tags.items() if value}


def options_of(tags: Mapping[str, str], run_id: str) -> StepOptions:
    is_scoped = SPLIT in tags or LIMIT in tags
    return StepOptions(
        scope=_scope(tags.get(SPLIT, "test"), tags.get(LIMIT)) if is_scoped else None,
        test_on=_names(tags.get(TEST_ON, "")),
        together=_names(tags.get(TOGETHER, "")),
        command=tags.get(COMMAND) or tags.get(BACKFILL) or run_id,
        from_ui=FROM_UI in tags or {COMMAND, SENSOR}.isdisjoint(tags),
        until_settled=LOOK in tags,
        is_local=LOCAL in tags,
    )


def _scope(split: str, limit: str | None) -> Scope:
    if split not in ("test", "all"):
        raise InputError(f"The tag {SPLIT} is {split!r}. It can be test or all.")
    if limit is not None and not (limit.isdecimal() and int(limit) > 0):
        raise InputError(f"The tag {LIMIT} is {limit!r}. It must be a whole number from 1.")
    return Scope("all" if split == "all" else "test", int(limit) if limit else None)


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))
