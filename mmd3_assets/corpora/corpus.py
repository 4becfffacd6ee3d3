"""What a corpus declares. From its items on, nothing else is known about it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.hashing import fingerprint, slug
from mmd3_assets.tasks.grading import Judge
from mmd3_assets.tasks.metric import ACCEPTANCE, Metric
from mmd3_assets.tasks.task import ByName, Task, metrics_of
from mmd3_assets.vocabulary import control_of

# What a stage is partitioned by. "given" is the subsets that come with the corpus.
Axis = Literal["none", "given", "derived", "subset", "problem", "cell", "tuned_cell"]


class StoredTable:
    """A table in the store, with a manifest for each partition. A `Stage` also makes one."""

    name: str
    axis: ClassVar[Axis] = "none"
    judges_input: ClassVar[bool] = False  # A check that blocks then means bad input.


@dataclass(frozen=True)
class Terms:
    """A corpus's own words, for messages and the report. Each noun takes an "s" for its plural."""

    item: str = "item"
    text: str = "text"
    cluster: str = "cluster"  # Items that are not independent share one.
    reading: str = "a text"  # Completes "The model reads ...".
    roles: tuple[str, ...] = ()  # Labels that start a line of a text.
    differences: str = "their topics and length"  # Completes "Varieties also differ in ...".
    sample_notice: str = "This is a demonstration, and no evidence about any variety."


class Corpus(BaseModel, ABC):
    """A subclass is a kind of corpus. Its fields are the record that a home stores."""

    model_config = ConfigDict(frozen=True)

    layouts: ClassVar[tuple[str, ...]]  # A record's layout tells its kind.
    terms: ClassVar[Terms] = Terms()
    about: ClassVar[tuple[str, ...]] = ()  # What its gap does and does not show, and its credit.
    larger: ClassVar[Mapping[str, str]] = {}  # For a variety, where to find more evidence on it.
    columns: ClassVar[Mapping[str, str]] = {}  # What those of its own tables mean, for the UI.
    has_shared_targets: ClassVar[bool] = False  # Whether gaps are also shown on those alone.

    name: str  # Lower-case letters, digits and underscores, as asset keys need.
    layout: str
    location: str  # As --corpus takes it: a name, or an absolute path.
    encoding: str = ""  # Of its text files, where the user has named one.
    column_titles: dict[str, str] = {}  # What --column has said of a file of games.
    demonstration: bool = False
    native: tuple[str, ...]
    derived: dict[str, str] = {}  # Each frozen rewrite that comes with the corpus, and its source.
    # What a user has added to a labelled corpus.
    sheet_subsets: tuple[str, ...] = ()  # The native ones that speakers wrote in sheets.
    asked_rewrites: tuple[str, ...] = ()  # Each has a control, and can only block.
    judge: Judge | None = None  # Of free replies.
    # What the home keeps in place of the fields that a dry run only tries.
    as_remembered: dict[str, Judge | None] = Field(default={}, exclude=True)

    @classmethod
    @abstractmethod
    def find(cls, text: str) -> "Corpus | None":
        """What `--corpus` means by this, if it is of this kind. It downloads nothing."""

    @classmethod
    def find_encoded(cls, text: str, encoding: str) -> "Corpus | None":
        """As `find`, for files in this encoding. A kind overrides it if its `find` reads them."""
        corpus = cls.find(text)
        return corpus.model_copy(update={"encoding": encoding}) if corpus else None

    @property
    @abstractmethod
    def stages(self) -> Sequence[StoredTable]:
        """Its own `Stage`s, in any order. One is an `Items`."""

    @property
    @abstractmethod
    def tasks(self) -> tuple[Task, ...]: ...

    @property
    def policy(self) -> GatePolicy:
        """Its default policy, which [gate] in the settings overrides."""
        return GatePolicy()

    @property
    def reference(self) -> str:
        """The reference that its makers or settings name. Empty where it is left to the gate."""
        return ""

    @property
    def title(self) -> str:
        return self.name

    @property
    def origin(self) -> str:
        """Where its content comes from."""
        return self.location

    @property
    def instruction(self) -> str:
        """An instruction that replaces its tasks' own."""
        return ""

    @property
    def labels(self) -> tuple[str, ...]:
        """Candidates that are offered even if no item has them."""
        return ()

    @property
    def names(self) -> Mapping[str, str]:
        """Its varieties in words, where the usual names will not do."""
        return {}

    def variety_name(self, subset: str) -> str:
        return subset

    @property
    def subsets(self) -> tuple[str, ...]:
        return (*self.native, *self.derived)

    @property
    def controls(self) -> dict[str, str]:
        """Each subset of typing slips, and the rewrite whose control it is. None is judged."""
        return {control_of(name): name for name in self.asked_rewrites}

    @property
    def rewrites_and_controls(self) -> tuple[str, ...]:
        return (*self.asked_rewrites, *self.controls)

    @property
    def metrics(self) -> ByName[Metric]:
        """Those that it measures, the main one first."""
        every = metrics_of(self.tasks).values()
        return ByName("metric", (m for m in every if self.judge or m is not ACCEPTANCE))

    @property
    def main_metric(self) -> Metric:
        return next(iter(self.metrics.values()))

    @property
    def notice(self) -> str:
        return self.terms.sample_notice if self.demonstration else ""

    @property
    def files_are_gone(self) -> bool:
        """Whether its path is gone. Its stored tables then stand in, so results stay readable."""
        return Path(self.location).is_absolute() and not Path(self.location).exists()

    def try_files(self) -> tuple[bool, str]:
        """For `mmd3 doctor`: whether they are at hand, and a phrase. A bad one raises its error."""
        return True, " is known"

    def rewrites(self, settings: Settings) -> dict[str, Rewrite]:
        """The subsets that its stages derive under these settings."""
        return {}

    def decoded(self, answers: pd.Series, offered: pd.Series) -> pd.Series:
        """Imported answers as labels. They may be coded as its own file codes the right ones."""
        return answers

    def provenance(self, settings: Settings) -> dict[str, str]:
        """What the report says of how its items were made."""
        return {}

    def lengths(self, texts: pd.Series) -> pd.Series:
        """The texts' lengths in words, to compare items of like length."""
        return texts.str.split().str.len()

    def like_items(self, items: pd.DataFrame) -> dict[tuple[str, str], pd.Series]:
        """Further groups to compare within, by confound and level."""
        return {}


def asset_name(title: str) -> str:
    return slug(title).replace("-", "_").replace(".", "_")


def name_at(location: str, title: str) -> str:
    """The name of the corpus at a location. Two files of one title are two corpora."""
    return f"{asset_name(title)[:32].strip('_') or 'corpus'}_{fingerprint(location)[:8]}"
