"""Choose registered models, and open one so that it can be asked."""

from collections.abc import Iterable

from mmd3_assets.benchmark.bench import Bench
from mmd3_assets.benchmark.pinning import is_spec, parse_spec, pin
from mmd3_assets.errors import InputError
from mmd3_assets.models.embedding import EmbeddingModel
from mmd3_assets.models.hosted.address import address_of
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.model import HostedModel
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.protocol import Model
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.models.sentences import SENTENCE_MODEL
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Endpoint, endpoint_named
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

DEFAULT_MODELS = (
    ModelEntry(spec="hf:HuggingFaceTB/SmolLM2-360M-Instruct"),
    ModelEntry(spec=f"embed:{SENTENCE_MODEL}"),
)


def declared_entry(text: str, settings: Settings) -> ModelEntry | None:
    """The [[models]] table with this name, or the only one with this spec; else a bare spec."""
    if named := [entry for entry in settings.models if entry.name == text]:
        return named[0]
    if not is_spec(text):
        return None
    same = [entry for entry in settings.models if parse_spec(entry.spec) == parse_spec(text)]
    return same[0] if len(same) == 1 else ModelEntry(spec=text)


def pinned(entry: ModelEntry, settings: Settings, store: Store) -> ModelVersion:
    return pin(entry, settings.endpoints, Registry(store).all().values())


def newest_versions(versions: Iterable[ModelVersion]) -> list[ModelVersion]:
    """Of versions in the order of their registration, each family's last under each protocol."""
    return list({(v.family, v.protocol.key, v.adapter): v for v in versions}.values())


def versions_by_key(store: Store) -> dict[str, ModelVersion]:
    return {partition_key(name): version for name, version in Registry(store).all().items()}


def version_at(store: Store, key: str) -> ModelVersion:
    """The model of a partition."""
    if version := Registry(store).get(key) or versions_by_key(store).get(key):
        return version
    raise InputError(f"No model is registered as {key}. Add models with `mmd3 models add SPEC`.")


def chat_model(bench: Bench, text: str) -> ModelVersion:
    """A model that helps with the work. It is not registered, as it is not being evaluated."""
    entry = declared_entry(text, bench.settings)
    registry = Registry(bench.store)
    version = pinned(entry, bench.settings, bench.store) if entry else registry.find(text)
    if version.kind not in ("hf", "openai"):
        raise InputError(f"{text} cannot chat. Name an hf: or an openai: model.")
    return version.model_copy(update={"name": version.name or version.spec})


def endpoint_of(settings: Settings, version: ModelVersion) -> Endpoint:
    endpoint = endpoint_named(settings.endpoints, version.protocol.request.endpoint)
    if (address := address_of(endpoint)) != version.address:
        raise InputError(
            f"{version.name} is the model at {version.address}, and its endpoint is now {address}. "
            f"Set OPENAI_BASE_URL or base_url as before, or evaluate --model {version.spec} anew."
        )
    return endpoint


def open_model(bench: Bench, version: ModelVersion) -> Model:
    settings = bench.settings
    if version.kind == "openai":
        ledger = Ledger(bench.store, settings.budget, bench.order.command)
        return HostedModel(version, endpoint_of(settings, version), bench.store, ledger)
    if version.kind == "embed":
        return EmbeddingModel(version, settings.hardware)
    return LocalModel(version, settings.hardware)
