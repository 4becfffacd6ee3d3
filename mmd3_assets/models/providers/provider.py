"""What every kind of spec says about its models. No other code tests a model's kind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Model, Reply, Request, stored_replies, unanswered
from mmd3_assets.models.hosted.usage import Usage, message_tokens, text_tokens
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import PromptStyle


@dataclass(frozen=True)
class ModelContext:
    """What a model is opened with."""

    settings: Settings
    store: Store
    command: str = ""  # Models that are opened for one command share its budget.
    corpus: str = ""


class Provider(ABC):
    """One kind of spec: what its models can answer, how they are identified and how asked.

    The defaults suit a chat model that runs on this machine and never changes.
    """

    kind: ClassVar[str]  # What comes before the colon.
    forms: ClassVar[tuple[str, ...]] = ()  # How a user writes its specs; none if nobody can.
    method: ClassVar[str] = ""  # How it answers, for the report, if that is not by a prompt.

    # What it can answer.
    follows_prompts: ClassVar[bool] = True
    scores_choices: ClassVar[bool] = False  # It is held to a request's choices, and continues text.
    only_selects: ClassVar[bool] = False  # It gets no prompt, and picks one of the choices.
    takes_questions: ClassVar[bool] = False  # It also gets each item's own text and id.
    untunable: ClassVar[str] = "This kind of model cannot be tuned."  # Empty if it can.

    # How it is identified.
    loads_folders: ClassVar[bool] = False  # Its source is a folder or a repository on the hub.
    runs_code: ClassVar[bool] = False  # Its source names the user's own code.
    default_prompt: ClassVar[PromptStyle] = "zero-shot"
    protocol_fields: ClassVar[tuple[str, ...]] = ("prompt", "candidates")  # Flags may change these.

    # How it is asked.
    is_asked: ClassVar[bool] = True  # Otherwise its answers are given to mmd3.
    is_hosted: ClassVar[bool] = False  # At an endpoint, so text leaves, costs money and waits.
    failures_may_pass: ClassVar[bool] = False  # So a failed request is worth making again.
    takes_adapters: ClassVar[bool] = False

    def takes_prompts(self, version: ModelVersion) -> bool:
        return self.follows_prompts and not version.classes

    def parse(self, text: str) -> tuple[str, str]:
        """The source, and the revision that was asked for, from what follows the colon."""
        source, _, revision = text.partition("@")
        return source, revision

    def address(self, entry: ModelEntry, settings: Settings) -> str:
        return ""

    def revision(
        self, source: str, asked: str, earlier: Sequence[ModelVersion], settings: Settings
    ) -> str:
        """The revision that a spec means now. `earlier` has its known versions, oldest first."""
        return asked

    def classes(
        self, source: str, revision: str, earlier: Sequence[ModelVersion]
    ) -> tuple[str, ...]:
        """Its labels, if it is a sequence classifier."""
        return ()

    def can_drift(self, version: ModelVersion) -> bool:
        """Whether it can come to answer otherwise under the same spec."""
        return False

    def changes_on_disk(self, version: ModelVersion, settings: Settings) -> dict[str, str]:
        """The fields that differ now that its files were trained further, or edited."""
        return {}

    def is_at_hand(self, version: ModelVersion) -> bool:
        """Whether this process can ask it."""
        return True

    def can_still_answer(self, version: ModelVersion, *, is_newest: bool) -> bool:
        """Whether the sensor can ask it as it was. `is_newest` is among its source's revisions."""
        return True

    def conditions(self, settings: Settings) -> tuple[str, ...]:
        """The settings that change its answers, though they make no other version of it."""
        return ()

    @abstractmethod
    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        """The model to ask. This must be cheap: it loads and connects only when it is asked."""

    def open_tuned(
        self, version: ModelVersion, context: ModelContext, adapter: Path, revision: str
    ) -> Model:
        """The model with an adapter that mmd3 trained, if it `takes_adapters`."""
        raise InputError(self.untunable)

    def estimate(
        self, version: ModelVersion, context: ModelContext, requests: Sequence[Request]
    ) -> Usage:
        """What the requests that have no stored reply would use."""
        stored = stored_replies(self.open(version, context), context.store)
        missing = unanswered(requests, stored).values()
        return Usage(
            requests=len(missing),
            input_tokens=sum(message_tokens(r.messages) + text_tokens(r.prompt) for r in missing),
            output_tokens=sum(r.max_tokens for r in missing) if self.takes_prompts(version) else 0,
        )

    def cost(self, usage: Usage) -> str:
        """What a dry run shows as the cost."""
        return "local"

    def facts(
        self, version: ModelVersion, context: ModelContext, replies: Sequence[Reply]
    ) -> dict[str, int | float | str]:
        """What a cell shows of the replies that it holds, whenever they were asked for."""
        return {
            "input tokens": sum(reply.input_tokens for reply in replies),
            "output tokens": sum(reply.output_tokens for reply in replies),
        }
