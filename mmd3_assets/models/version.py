"""A registered model: a spec, a revision and a protocol."""

from typing import Literal

from pydantic import Field

from mmd3_assets.hashing import fingerprint
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.settings.section import Section
from mmd3_assets.settings.tuning import Recipe
from mmd3_assets.vocabulary import TASKS, PromptStyle, Task

Kind = Literal["hf", "embed", "openai", "import"]


class ModelProtocol(Section):
    """All that a comparison of two versions must hold equal."""

    prompt: PromptStyle = "zero-shot"
    templates: dict[Task, str] = Field(default={})  # The user's own Jinja text.
    candidates: Literal["shared", "own"] = "shared"
    quantisation: Literal["none", "nf4"] = "none"
    request: RequestSettings = RequestSettings()
    tuning: Recipe | None = None

    @property
    def key(self) -> str:
        # Defaults are left out, so that a later release can add a field and keep the key.
        return fingerprint(self.model_dump(mode="json", exclude_defaults=True))


class ModelVersion(Section):
    name: str
    family: str
    kind: Kind
    source: str  # A hub id, an absolute folder, or the name at an endpoint.
    revision: str = ""  # A commit, a folder's digest, or a hosted alias's date.
    address: str = ""  # Where a hosted model is served, since one name can mean many models.
    adapter: str = ""  # The folder of the user's own PEFT adapter.
    adapter_revision: str = ""
    protocol: ModelProtocol = ModelProtocol()
    registered_at: str = ""

    @property
    def spec(self) -> str:
        return f"{self.kind}:{self.source}"

    @property
    def tasks(self) -> tuple[Task, ...]:
        return ("tws",) if self.kind == "embed" else TASKS
