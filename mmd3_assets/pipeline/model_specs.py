"""Turn what a user names into a version: a spec pinned to a revision and a protocol."""

from collections.abc import Iterable
from pathlib import Path

from mmd3_assets.errors import InputError
from mmd3_assets.models.providers import parse_spec
from mmd3_assets.models.providers.provider import Provider
from mmd3_assets.models.revisions import (
    folder_digest,
)
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.tasks.task import TASKS

_MAX_TEMPLATE_BYTES = 1 << 20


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


def _refuse_misplaced(entry: ModelEntry, provider: Provider) -> None:
    if (entry.adapter or entry.quantisation != "none") and not provider.takes_adapters:
        raise InputError(f"{entry.spec}: only an hf: model can have an adapter or be quantised.")
    if entry.request != RequestSettings() and not provider.is_hosted:
        raise InputError(f"{entry.spec}: only an openai: model has an endpoint or a request table.")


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
