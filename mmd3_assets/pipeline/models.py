"""Choose registered models, and open one so that it can be asked."""

from collections.abc import Sequence
from statistics import median

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import QUANTISED, SECONDS, Model, Reply
from mmd3_assets.models.providers import parse_spec, provider_of, spec_provider
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.sentences import SENTENCE_MODEL
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.model_specs import pin
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

REPLY_SECONDS = "seconds a reply"
DEFAULT_MODELS = (
    ModelEntry(spec="hf:HuggingFaceTB/SmolLM2-360M-Instruct"),
    ModelEntry(spec=f"embed:{SENTENCE_MODEL}"),
)


def declared_entry(text: str, settings: Settings) -> ModelEntry | None:
    """The [[models]] table with this name, or the only one with this spec; else a bare spec."""
    for entry in settings.models:
        if entry.name == text:
            return entry
    if not spec_provider(text):
        return None
    same = [entry for entry in settings.models if parse_spec(entry.spec) == parse_spec(text)]
    return same[0] if len(same) == 1 else ModelEntry(spec=text)


def pinned(entry: ModelEntry, settings: Settings, store: Store) -> ModelVersion:
    return Registry(store).current(_first_pinned(entry, settings, store))


def _first_pinned(entry: ModelEntry, settings: Settings, store: Store) -> ModelVersion:
    """The entry as it was before any drift."""
    return pin(entry, settings, Registry(store).all().values())


def version_at(store: Store, model_id: str) -> ModelVersion:
    """The model of a cell."""
    version = Registry(store).with_id(model_id)
    if version is None:
        raise InputError(
            f"No model is registered as {model_id}. Add models with `mmd3 models add SPEC`."
        )
    return version


def chat_model(work: Workspace, text: str) -> ModelVersion:
    """A model that helps with the work. It is not registered, as it is not being evaluated."""
    entry = declared_entry(text, work.settings)
    registry = Registry(work.store)
    version = _first_pinned(entry, work.settings, work.store) if entry else registry.find(text)
    if not provider_of(version).takes_prompts(version):
        raise InputError(f"{text} cannot chat. Name an hf: or an openai: model.")
    return version.model_copy(update={"name": version.name or version.spec})


def open_model(work: Workspace, version: ModelVersion) -> Model:
    return provider_of(version).open(version, work.model_context)


def usage_facts(
    work: Workspace, version: ModelVersion, replies: Sequence[Reply]
) -> dict[str, int | float | str]:
    """What these replies used, whenever they were asked for, and who gave them."""
    facts = provider_of(version).facts(version, work.model_context, replies)
    times = [reply.details[SECONDS] for reply in replies if SECONDS in reply.details]
    if times:
        # Not the mean, as the first reply waits for a model to load.
        facts[REPLY_SECONDS] = median(times)
    shares = [reply.details[QUANTISED] for reply in replies if QUANTISED in reply.details]
    if shares:
        facts[QUANTISED] = shares[0]
    return facts
