"""Where alerts go, as a Dagster resource."""

import dagster as dg

from mmd3_assets.settings.automation import AlertSettings


class AlertsResource(dg.ConfigurableResource["AlertsResource"]):
    """Sends alerts through apprise. What is left unset comes from [alerts].

    Dagster shows a resource's values, so this holds the names of variables, never their URLs.
    """

    url_envs: list[str] | None = None
    ui_url: str | None = None

    def settings(self, configured: AlertSettings) -> AlertSettings:
        given = {"url_envs": self.url_envs, "ui_url": self.ui_url}
        chosen = {name: value for name, value in given.items() if value is not None}
        return AlertSettings.model_validate(configured.model_dump(exclude_unset=True) | chosen)
