"""The kinds of spec. To add one, subclass `Provider` and list it here."""

from typing import NamedTuple

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Model
from mmd3_assets.models.providers.functions import ModuleFunction, PassedFunction
from mmd3_assets.models.providers.hosted import OpenAI
from mmd3_assets.models.providers.huggingface import Embedding, HuggingFace
from mmd3_assets.models.providers.provider import ModelContext, Provider
from mmd3_assets.models.version import ModelVersion


class AnswersFromFile(Provider):
    """Answers that were made elsewhere, and that `mmd3 import` has stored."""

    kind = "import"
    method = "imported answers"
    follows_prompts = False
    untunable = "Imported answers have no model to tune."
    protocol_fields = ()
    is_asked = False

    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        raise InputError(f"{version.name} holds imported answers, and cannot be asked.")


PROVIDERS: dict[str, Provider] = {
    provider.kind: provider
    for provider in (
        HuggingFace(),
        Embedding(),
        OpenAI(),
        ModuleFunction(),
        PassedFunction(),
        AnswersFromFile(),
    )
}


class Spec(NamedTuple):
    provider: Provider
    source: str
    revision: str  # The one that was asked for, if any.


def provider_of(version: ModelVersion) -> Provider:
    return PROVIDERS[version.kind]


def spec_provider(text: str) -> Provider | None:
    """The provider whose prefix a user's text starts with, if it is a spec."""
    prefix, colon, _ = text.partition(":")
    provider = PROVIDERS.get(prefix.strip().lower())
    return provider if colon and provider and provider.forms else None


def parse_spec(text: str) -> Spec:
    provider = spec_provider(text)
    rest = text.partition(":")[2].strip()
    if provider is None or not rest or not rest.isprintable():
        raise InputError(f"{text!r} is not a model. Write {spec_forms()}.")
    return Spec(provider, *provider.parse(rest))


def spec_forms() -> str:
    *others, last = (form for provider in PROVIDERS.values() for form in provider.forms)
    return f"{', '.join(others)} or {last}"
