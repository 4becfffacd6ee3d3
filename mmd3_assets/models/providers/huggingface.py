"""hf: and embed: models, which are loaded from the hub or a folder and run on this machine."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mmd3_assets.errors import Mmd3Error, WorkError
from mmd3_assets.models.asking import Model
from mmd3_assets.models.embedding import EmbeddingModel
from mmd3_assets.models.local.classifier import Classifier, classes_of
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.providers.provider import ModelContext, Provider
from mmd3_assets.models.revisions import (
    content_fingerprint,
    folder_digest,
    is_folder,
    resolve_revision,
)
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.root import Settings


class _FromFiles(Provider):
    loads_folders = True

    def parse(self, text: str) -> tuple[str, str]:
        with suppress(OSError, RuntimeError):
            if text.startswith(("/", ".", "~")) or Path(text).is_dir():
                return str(Path(text).expanduser().resolve()), ""
        return super().parse(text)

    def revision(
        self, source: str, asked: str, earlier: Sequence[ModelVersion], settings: Settings
    ) -> str:
        known = [version.revision for version in earlier]
        if asked and asked in known:
            return asked
        revision = resolve_revision(source, asked, known[-1] if known else "")
        if asked or not known or revision in known or is_folder(source):
            return revision
        with suppress(Mmd3Error):  # A commit that only edits the model card is no new model.
            if content_fingerprint(source, revision) == content_fingerprint(source, known[-1]):
                return known[-1]
        return revision

    def changes_on_disk(self, version: ModelVersion, settings: Settings) -> dict[str, str]:
        folders = {"revision": version.source, "adapter_revision": version.adapter}
        return {
            field: folder_digest(Path(folder))
            for field, folder in folders.items()
            if is_folder(folder) and Path(folder).is_dir()
        }

    def can_still_answer(self, version: ModelVersion, *, is_newest: bool) -> bool:
        """The hub keeps every commit, and a folder only its last."""
        return not is_folder(version.source) or (is_newest and Path(version.source).is_dir())


class HuggingFace(_FromFiles):
    """A language model or a sequence classifier."""

    kind = "hf"
    forms = ("hf:ID[@REVISION]", "hf:FOLDER")
    scores_choices = True
    untunable = ""
    default_prompt = "primed"
    protocol_fields = ("prompt", "candidates", "quantisation")
    takes_adapters = True

    def classes(
        self, source: str, revision: str, earlier: Sequence[ModelVersion]
    ) -> tuple[str, ...]:
        try:
            return classes_of(source, revision)
        except WorkError:  # A model that was pinned before needs no hub to be named again.
            for version in earlier:
                if version.revision == revision:
                    return version.classes
            raise

    def conditions(self, settings: Settings) -> tuple[str, ...]:
        return () if settings.hardware.dtype == "auto" else (settings.hardware.dtype,)

    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        if version.classes:
            return Classifier(version, context.settings.hardware)
        return LocalModel(version, context.settings.hardware)

    def open_tuned(
        self, version: ModelVersion, context: ModelContext, adapter: Path, revision: str
    ) -> Model:
        hardware = context.settings.hardware
        if version.classes:
            return Classifier(version, hardware, adapter=(adapter, revision))
        return LocalModel(version, hardware, adapter=adapter, adapter_revision=revision)


class Embedding(_FromFiles):
    """A sentence embedding model, which picks the choice that lies nearest to the text."""

    kind = "embed"
    forms = ("embed:ID",)
    method = "nearest embedding"
    follows_prompts = False
    only_selects = True
    untunable = "An embedding model cannot be tuned."
    protocol_fields = ("candidates",)

    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        return EmbeddingModel(version, context.settings.hardware)
