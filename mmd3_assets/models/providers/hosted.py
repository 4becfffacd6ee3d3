"""openai: models, at any endpoint that speaks OpenAI's API."""

import json
import uuid
from collections.abc import Sequence

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Model, Reply, Request
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.model import ANSWERED_BY, HostedModel, answerers, as_fact
from mmd3_assets.models.hosted.pacing import shared_pacer
from mmd3_assets.models.hosted.usage import Tariff, Usage
from mmd3_assets.models.providers.provider import ModelContext, Provider
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Endpoint, endpoint_named
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings

_MOST_SHOWN_BODIES = 10


class OpenAI(Provider):
    kind = "openai"
    forms = ("openai:NAME",)
    untunable = ""
    is_hosted = True
    failures_may_pass = True

    def parse(self, text: str) -> tuple[str, str]:
        return text, ""

    def address(self, entry: ModelEntry, settings: Settings) -> str:
        return Address(endpoint_named(settings.endpoints, entry.request.endpoint)).shown

    def revision(
        self, source: str, asked: str, earlier: Sequence[ModelVersion], settings: Settings
    ) -> str:
        """None, or the date on which a watch last asked the alias anew."""
        return earlier[-1].base_revision if earlier else ""

    def can_drift(self, version: ModelVersion) -> bool:
        return True

    def can_still_answer(self, version: ModelVersion, *, is_newest: bool) -> bool:
        return is_newest

    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        return open_hosted(version, context)

    def estimate(
        self, version: ModelVersion, context: ModelContext, requests: Sequence[Request]
    ) -> Usage:
        return open_hosted(version, context).estimate(requests)

    def cost(self, usage: Usage) -> str:
        return "no price" if usage.unpriced_tokens else f"{usage.cost:,.4f}"

    def facts(
        self, version: ModelVersion, context: ModelContext, replies: Sequence[Reply]
    ) -> dict[str, int | float | str]:
        facts = super().facts(version, context, replies)
        tariff = Tariff(endpoint_of(context.settings, version), version.source)
        usage = tariff.usage(int(facts["input tokens"]), int(facts["output tokens"]))
        if not usage.unpriced_tokens:
            facts["cost"] = round(usage.cost, 6)
        bodies = (reply.details["sent"] for reply in replies if "sent" in reply.details)
        sent = sorted({json.dumps(body, sort_keys=True) for body in bodies})
        facts[ANSWERED_BY] = as_fact(answerers(replies))
        facts["sent"] = ", ".join(sent[:_MOST_SHOWN_BODIES])
        return facts


def endpoint_of(settings: Settings, version: ModelVersion) -> Endpoint:
    endpoint = endpoint_named(settings.endpoints, version.protocol.request.endpoint)
    address = Address(endpoint).shown
    if address != version.address:
        raise InputError(
            f"{version.name} is the model at {version.address}, and its endpoint is now {address}. "
            f"Set its base_url to the former, or name {version.spec} anew with --model, or with "
            "--judge."
        )
    return endpoint


def open_hosted(
    version: ModelVersion, context: ModelContext, endpoint: Endpoint | None = None
) -> HostedModel:
    settings, store = context.settings, context.store
    endpoint = endpoint or endpoint_of(settings, version)
    ledger = Ledger(store, context.command or uuid.uuid4().hex, settings.budget)
    return HostedModel(version, endpoint, store, ledger, shared_pacer(endpoint, settings))
