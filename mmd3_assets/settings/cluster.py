"""Running on several machines."""

from pydantic import Field

from mmd3_assets.settings.hosted import VariableName
from mmd3_assets.settings.section import Section


class Cluster(Section):
    enabled: bool = Field(
        default=False, description="Send every step to `mmd3 worker` processes. Needs `store`."
    )
    redis_url_env: VariableName = Field(
        default="MMD3_REDIS_URL",
        min_length=1,
        description="The environment variable that holds the queues' redis:// URL.",
    )
    postgres_url_env: VariableName = Field(
        default="MMD3_POSTGRES_URL",
        min_length=1,
        description="The environment variable that holds the instance's postgresql:// URL.",
    )
    silence_seconds: float = Field(
        default=60, ge=1, description="A step is given to another worker after this much silence."
    )
