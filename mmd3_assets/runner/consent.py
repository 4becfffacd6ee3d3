"""Which of the models that a command selects are asked on each of its corpora."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mmd3_assets.console import say
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.recipients import may_receive
from mmd3_assets.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Recipients:
    """The selected models, less the hosted ones that nobody named for a corpus."""

    selected: Sequence[ModelVersion]
    by_corpus: Mapping[str, list[ModelVersion]]

    @classmethod
    def among(
        cls, selected: Sequence[ModelVersion], works: Sequence[Workspace], *, are_named: bool
    ) -> Self:
        """It says which are left out, and refuses to leave out all."""
        by_corpus = {
            work.corpus.name: [v for v in selected if are_named or may_receive(work, v)]
            for work in works
        }
        omissions = [
            f"{listed(names)} on {work.corpus.title}"
            for work in works
            if (names := [v.name for v in selected if v not in by_corpus[work.corpus.name]])
        ]
        if omissions:
            message = (
                f"Left out: {'; '.join(omissions)}. A hosted model is sent a new corpus only if "
                "you name it with --model."
            )
            if not any(by_corpus.values()):
                raise InputError(f"No model is left to ask. {message}")
            say(message)
        return cls(selected, by_corpus)

    def of(self, work: Workspace) -> list[ModelVersion]:
        return self.by_corpus[work.corpus.name]

    def anywhere(self) -> list[ModelVersion]:
        kept = {version.name for versions in self.by_corpus.values() for version in versions}
        return [v for v in self.selected if v.name in kept or not self.by_corpus]
