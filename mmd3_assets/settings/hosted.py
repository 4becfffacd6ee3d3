"""Endpoints, and the settings that a hosted model is asked with."""

from mmd3_assets.settings.section import Section


class Endpoint(Section):
    pass


class RequestSettings(Section):
    endpoint: str = ""


class Budget(Section):
    pass
