"""OpenAI and compatible servers, as a Dagster resource."""

from collections.abc import Mapping

import dagster as dg

from mmd3_assets.settings.hosted import DEFAULT_ENDPOINT, Endpoint

API_POOL = "api"


class OpenAIResource(dg.ConfigurableResource["OpenAIResource"]):
    """Serves openai: models. What is left unset comes from [endpoints] and the environment.

    Dagster shows a resource's values, so this holds the name of the key's variable, never a key.
    """

    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: int | None = None
    requests_per_minute: float | None = None

    def endpoints(self, configured: Mapping[str, Endpoint]) -> dict[str, Endpoint]:
        names = ("base_url", "api_key_env", "concurrency", "requests_per_minute")
        chosen = {name: getattr(self, name) for name in names}
        given = {name: value for name, value in chosen.items() if value is not None}
        default = configured.get(DEFAULT_ENDPOINT, Endpoint()).model_dump()
        if self.base_url:
            default["api_key_env"] = ""  # The configured key belongs to the configured address.
        return {**configured, DEFAULT_ENDPOINT: Endpoint.model_validate(default | given)}
