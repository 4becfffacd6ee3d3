"""Where alerts go, besides the log in the home."""

from typing import Annotated

from pydantic import AfterValidator, Field

from mmd3_assets.settings.hosted import VariableName, checked_base_url
from mmd3_assets.settings.section import Section


class AlertSettings(Section):
    url_envs: tuple[VariableName, ...] = Field(
        default=(), description="Environment variables that each hold one or more apprise URLs."
    )
    ui_url: Annotated[str, AfterValidator(checked_base_url)] = Field(
        default="http://127.0.0.1:3000", description="The Dagster UI, for the links in alerts."
    )
