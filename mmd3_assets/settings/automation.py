"""What is watched for new model versions, how often, and where alerts go."""

from typing import Annotated

from pydantic import AfterValidator, Field

from mmd3_assets.settings.hosted import VariableName, checked_base_url
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.section import ModelSpec, Section, SubsetName
from mmd3_assets.vocabulary import EvaluatedSplit


class Watch(ModelEntry):
    spec: ModelSpec = Field(
        description="hf:ID[@BRANCH], hf:FOLDER of checkpoints, openai:PATTERN or a python: spec."
    )
    suite: str = Field("", description="Evaluate on this suite; empty: as `mmd3 run` would.")
    subsets: tuple[SubsetName, ...] = Field(
        (), description="The subsets to ask; empty: the corpus's own, and its built rewrites."
    )
    tasks: tuple[str, ...] = Field((), description="The tasks to ask; empty: all of them.")
    split: EvaluatedSplit = Field("test", description='The items that are asked: "test" or "all".')
    until_settled: bool = Field(False, description="Stop asking once the verdict is settled.")
    alias: bool = Field(
        False, description="A hosted model that changes silently: ask it anew on the schedule."
    )


class AutomationSettings(Section):
    interval_seconds: int = Field(default=15, ge=1, description="Seconds between a sensor's ticks.")
    remote_seconds: float = Field(
        default=300, ge=0, description="Between two looks at a watched repository or endpoint."
    )
    settle_seconds: float = Field(
        default=30, ge=0, description="How long a checkpoint must stay unchanged."
    )
    alias_schedule: str = Field(
        default="0 3 * * 1", description="When aliases are asked anew, as cron fields in UTC."
    )


class AlertSettings(Section):
    url_envs: tuple[VariableName, ...] = Field(
        default=(), description="Environment variables that each hold one or more apprise URLs."
    )
    ui_url: Annotated[str, AfterValidator(checked_base_url)] = Field(
        default="http://127.0.0.1:3000",
        description="For the links in alerts. Left out: where `mmd3 ui` last listened.",
    )
