"""A version of a model: a spec, a revision and a protocol, under an id and a name."""

import re
from operator import attrgetter
from typing import Literal

from pydantic import Field

from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.settings.models import Recipe
from mmd3_assets.settings.section import Section
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.vocabulary import PromptStyle

# How the revision of a function starts when its user gave it none.
FROM_SOURCE = "src-"
PASSED_IN = "unpinned"
# Ends the revision of a model that was found to answer otherwise than before, as in unpinned+2.
_GENERATION = re.compile(r"\+(\d+)$")


class ModelProtocol(Section):
    """How a model is asked."""

    prompt: PromptStyle = "zero-shot"
    templates: dict[str, str] = Field(default={})  # The user's own Jinja text, by task.
    candidates: Literal["shared", "own"] = "shared"
    quantisation: Literal["none", "nf4"] = "none"
    request: RequestSettings = RequestSettings()
    tuning: Recipe | None = None
    labels: dict[str, str] = Field(default={})  # What a classifier's classes mean.

    @property
    def is_parity(self) -> bool:
        return self.tuning is not None and self.tuning.preset == "parity"

    @property
    def key(self) -> str:
        # Defaults are left out, so that a later release can add a field and keep the key.
        return fingerprint(self.model_dump(mode="json", exclude_defaults=True))


class ModelVersion(Section):
    id: str = ""  # Its results are stored under this. The registry gives it, and it never changes.
    name: str
    family: str
    kind: str  # That of its provider.
    source: str  # A hub id, an absolute folder, or the name at an endpoint.
    revision: str = ""  # A commit, a folder's digest, a hosted alias's date, or an import's number.
    address: str = ""  # Where a hosted model is served, since one name can mean many models.
    adapter: str = ""  # The folder of the user's own PEFT adapter.
    adapter_revision: str = ""
    protocol: ModelProtocol = ModelProtocol()
    classes: tuple[str, ...] = ()  # A sequence classifier's, in the order of its outputs.
    registered_at: str = ""
    typed_as: str = ""  # Its partition in Dagster, if it was added there.
    former_names: tuple[str, ...] = ()  # Those that its [[models]] table has taken from it.
    gave_up: str = ""  # The name that it had until a later version took it.
    edited_to: str = ""  # Its module's digest, after an edit that left its replies as they were.
    replaces_lost: bool = False  # It took the id of a model whose record was lost.

    @property
    def spec(self) -> str:
        return f"{self.kind}:{self.source}"

    @property
    def identity(self) -> str:
        """Equal for two versions that are the same model, asked in the same way."""
        pinned = (self.revision, self.address, self.adapter_revision)
        return fingerprint(self.spec, pinned, self.protocol.key)

    @property
    def line(self) -> tuple[str, str, str]:
        """What the versions of one model share when they are asked in one way."""
        return self.spec, self.address, self.protocol.key

    @property
    def first_name(self) -> str:
        """The name that it shares with the later imports that have taken it."""
        return self.gave_up or self.name

    @property
    def signed_name(self) -> str:
        """The name in the fingerprint of its results, which must outlast a change of name."""
        return (*self.former_names, self.first_name)[0]

    @property
    def is_unpinned(self) -> bool:
        """Whether it is a function with no revision from its user. Only its replies identify it."""
        return self.revision.startswith((FROM_SOURCE, PASSED_IN))

    @property
    def base_revision(self) -> str:
        """The revision of a model that can drift, without the number that a drift adds."""
        return _GENERATION.sub("", self.revision)

    @property
    def generation(self) -> int:
        """That number."""
        ending = _GENERATION.search(self.revision)
        return int(ending[1]) if ending else 1

    @property
    def module_revision(self) -> str:
        """The state of its module that a python: model stands for."""
        return self.edited_to or (self.base_revision if self.is_unpinned else self.revision)

    def is_parity_of(self, other: "ModelVersion") -> bool:
        """Whether this is the other's model, with one adapter for all varieties."""
        same = attrgetter("spec", "revision", "address", "adapter_revision", "protocol.prompt")
        return self.protocol.is_parity and same(self) == same(other)
