"""Which models a command means: pin a spec to a version, choose among versions, and open one."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.models.asking import QUANTISED, SECONDS, Model, Reply
from mmd3_assets.models.embedding import SENTENCE_MODEL
from mmd3_assets.models.local.classifier import classes_of
from mmd3_assets.models.providers import parse_spec, provider_of, spec_forms, spec_provider
from mmd3_assets.models.providers.provider import Provider
from mmd3_assets.models.registry import Registry, has_later_revision, newest_versions, tuned_name
from mmd3_assets.models.revisions import (
    folder_digest,
    is_folder,
)
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.pipeline.options import RunOptions
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import FILE_NAME, Settings, settings_file
from mmd3_assets.storage import Store
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.tuning.recipes import with_recipes

_MAX_TEMPLATE_BYTES = 1 << 20

REPLY_SECONDS = "seconds a reply"
DEFAULT_MODELS = (
    ModelEntry(spec="hf:HuggingFaceTB/SmolLM2-360M-Instruct"),
    ModelEntry(spec=f"embed:{SENTENCE_MODEL}"),
)


def pin(entry: ModelEntry, settings: Settings, known: Iterable[ModelVersion] = ()) -> ModelVersion:
    """The entry as it is now. `known`, oldest first, lends a revision that means the same."""
    provider, source, asked = parse_spec(entry.spec)
    _refuse_misplaced(entry, provider)
    address = provider.address(entry, settings)
    spec = f"{provider.kind}:{source}"
    earlier = [version for version in known if (version.spec, version.address) == (spec, address)]
    revision = provider.revision(source, asked, earlier, settings)
    classes = provider.classes(source, revision, earlier)
    _refuse_misplaced_for(classes, entry)
    return ModelVersion(
        name=entry.name,
        family=entry.family,
        kind=provider.kind,
        source=source,
        revision=revision,
        address=address,
        adapter=str(entry.adapter or ""),
        adapter_revision=folder_digest(entry.adapter) if entry.adapter else "",
        protocol=ModelProtocol(labels=entry.labels) if classes else _protocol(entry, provider),
        classes=classes,
    )


def _protocol(entry: ModelEntry, provider: Provider) -> ModelProtocol:
    if "prompt" not in provider.protocol_fields:  # So no setting of prompts makes another model.
        return ModelProtocol(candidates=entry.candidates)
    return ModelProtocol(
        prompt=entry.prompt or provider.default_prompt,
        templates={task: _template(path, task) for task, path in sorted(entry.templates.items())},
        candidates=entry.candidates,
        quantisation=entry.quantisation,
        request=entry.request,
    )


def is_as_declared(version: ModelVersion, entry: ModelEntry) -> bool:
    """Whether a table still means this version, but for its revision and for what flags change."""
    provider, source, _ = parse_spec(entry.spec)
    asked = version.protocol
    try:
        declared = _protocol(entry, provider)
    except InputError:  # Its template is elsewhere, as on a machine that only runs the gate.
        declared = asked
    request = declared.request.model_copy(update={"endpoint": asked.request.endpoint})
    is_same_spec = version.spec == f"{provider.kind}:{source}"
    return is_same_spec and (declared.templates, request) == (asked.templates, asked.request)


def _refuse_misplaced(entry: ModelEntry, provider: Provider) -> None:
    if (entry.adapter or entry.quantisation != "none") and not provider.takes_adapters:
        raise InputError(f"{entry.spec}: only an hf: model can have an adapter or be quantised.")
    room = {"max_tokens": entry.request.max_tokens} if provider.follows_prompts else {}
    if entry.request != RequestSettings(**room) and not provider.is_hosted:
        raise InputError(
            f"{entry.spec}: only an openai: model has an endpoint or a request table. "
            "An hf: model takes max_tokens alone."
        )


def _refuse_misplaced_for(classes: tuple[str, ...], entry: ModelEntry) -> None:
    if entry.labels and not classes:
        raise InputError(
            f"{entry.spec}: only a sequence classifier has labels to map. To rename a corpus's "
            "labels, set labels under [corpora.NAME]."
        )
    if classes and (entry.templates or entry.quantisation != "none"):
        raise InputError(f"{entry.spec} is a classifier, which takes no template or quantisation.")


def _template(path: Path, task: str) -> str:
    try:
        if path.stat().st_size > _MAX_TEMPLATE_BYTES:
            raise InputError("a template can be 1 MB at most.")
        text = path.read_text(encoding="utf-8-sig")
        TASKS[task].check_template(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8. Save the file as UTF-8.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return text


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


def select_models(
    texts: Sequence[str | ModelVersion], options: RunOptions, settings: Settings, store: Store
) -> list[ModelVersion]:
    """The named models; else the declared and the registered ones; else the defaults.

    All are pinned and named, and none is registered yet.
    """
    registry = Registry(store)
    chosen: list[ModelEntry | ModelVersion] = [
        (declared_entry(text, settings) or _registered(registry, text, settings))
        if isinstance(text, str)
        else text
        for text in texts
    ]
    if not texts:
        runnable = [v for v in registry.all().values() if provider_of(v).forms]
        declared = _named(registry, [_declared(e, settings, store) for e in settings.models])
        families = {version.family for version in declared}
        others = [v for v in runnable if v.family not in families]
        untuned = {version.family for version in others if not version.protocol.tuning}
        others = [v for v in others if not (v.protocol.tuning and v.family in untuned)]
        newest = (_as_on_disk(version, settings) for version in newest_versions(others))
        chosen = [*declared, *newest] or list(DEFAULT_MODELS)
    versions = _named(registry, [_varied(choice, options, settings, store) for choice in chosen])
    if options.tunes:
        recipes = options.recipe_choice
        tuned = [(v, base) for base in versions for v in with_recipes(base, recipes, settings)]
        # Several seeds share the name as their family.
        wish = options.name if options.name and len(tuned) == 1 else ""
        wished = [
            version.model_copy(update={"name": version.name or wish or tuned_name(base)})
            for version, base in tuned
        ]
        versions = _named(registry, wished)
    return versions


def offer_models(settings: Settings, store: Store) -> tuple[list[str], list[Mmd3Error]]:
    """Register models for the UI, which otherwise has no cell to materialize. None is evaluated.

    Gives their ids, and why others cannot be registered.
    """
    registry = Registry(store)
    ids, errors = [], []
    defaults = () if settings.watch or registry.all() else DEFAULT_MODELS
    for entry in settings.models or defaults:
        try:
            ids.append(registry.add(_declared(entry, settings, store)).id)
        except Mmd3Error as error:
            errors.append(type(error)(f"{entry.name or entry.spec}: {error}"))
    return ids, errors


def project_folder(settings: Settings) -> Path:
    """Where mmd3.toml is, or else where the command was started."""
    return (settings_file(settings) or Path(FILE_NAME)).resolve().parent


def named_in_ui(text: str, options: RunOptions, settings: Settings, store: Store) -> ModelVersion:
    require_offered_in_ui(text, settings)
    return select_models([text], options, settings, store)[0]


def require_offered_in_ui(text: str, settings: Settings) -> None:
    """The UI has no log-in, so it reaches only the project's own code and folders."""
    provider = spec_provider(text)
    if provider and text not in (entry.spec for entry in settings.models):
        if provider.runs_code:
            raise InputError(f"{text} would run code, so the UI needs it in a [[models]] table.")
        source = parse_spec(text).source
        project = project_folder(settings)
        is_a_folder = provider.loads_folders and is_folder(source)
        if is_a_folder and not Path(source).is_relative_to(project):
            raise InputError(
                f"{text} is outside {project}, so the UI needs it in a [[models]] table."
            )


def _declared(entry: ModelEntry, settings: Settings, store: Store) -> ModelVersion:
    """The entry as it is now. A model that its table has given another name takes that name."""
    version = pinned(entry, settings, store)
    if entry.name and entry in settings.models:
        Registry(store).rename(version, keeping=[other.name for other in settings.models])
    return version


def _named(registry: Registry, versions: Sequence[ModelVersion]) -> list[ModelVersion]:
    named: dict[str, ModelVersion] = {}
    for version in versions:
        version = registry.named(registry.current(version), named.values())
        named[version.name] = version
    return list(named.values())


def _as_on_disk(version: ModelVersion, settings: Settings) -> ModelVersion:
    """The version, or a new one if its folder was trained further or its module was edited."""
    current = version.model_copy(update=provider_of(version).changes_on_disk(version, settings))
    if current == version:
        return version
    classes = classes_of(current.source, current.revision) if version.classes else ()
    name = version.name if version.name == version.family else ""
    return current.model_copy(update={"name": name, "classes": classes})


def _registered(registry: Registry, text: str, settings: Settings) -> ModelVersion:
    try:
        version = registry.newest(text)
    except InputError as error:
        raise InputError(f"{error} A new model is named as {spec_forms()}.") from None
    if not provider_of(version).runs_code:
        return version
    if version.is_unpinned:
        return _as_on_disk(version, settings)
    if has_later_revision(version, registry.all().values()):
        # Another code's replies would be stored as its own.
        raise InputError(
            f"{version.name} cannot be asked, as {version.spec} has changed since. To ask it, put "
            f"the code of that revision back, and give --model {version.spec}@{version.revision}."
        )
    return version


def _varied(
    choice: ModelEntry | ModelVersion, options: RunOptions, settings: Settings, store: Store
) -> ModelVersion:
    of_spec = {"adapter": options.adapter, "name": options.name, "family": options.family}
    update: dict[str, Any] = {field: value for field, value in of_spec.items() if value}
    if isinstance(choice, ModelEntry):
        if options.endpoint:
            update["request"] = choice.request.model_copy(update={"endpoint": options.endpoint})
        choice = _declared(choice.model_copy(update=update), settings, store)
    elif update or options.endpoint:
        raise InputError("--adapter, --endpoint, --name and --family need a spec, such as hf:ID.")
    variable = () if choice.classes else provider_of(choice).protocol_fields
    changes = {name: value for name, value in options.protocol_changes.items() if name in variable}
    protocol = choice.protocol.model_copy(update=changes)
    if protocol == choice.protocol:
        return choice
    family = choice.family or choice.name
    return choice.model_copy(
        update={"protocol": protocol, "name": options.name or "", "family": family}
    )


def still_askable(store: Store) -> list[ModelVersion]:
    """Those that can answer as they were, newest first. An alias or a folder may have moved on."""
    versions = list(Registry(store).all().values())
    now = {(v.source, v.address): v.revision for v in versions}
    adapters = {v.adapter: v.adapter_revision for v in versions}

    def is_askable(version: ModelVersion) -> bool:
        is_newest = now[version.source, version.address] == version.revision
        return (
            provider_of(version).can_still_answer(version, is_newest=is_newest)
            and adapters[version.adapter] == version.adapter_revision
            and (not version.adapter or Path(version.adapter).is_dir())
        )

    return list(filter(is_askable, reversed(versions)))
