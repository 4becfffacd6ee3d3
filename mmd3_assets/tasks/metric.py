"""What a metric declares, and accuracy, which every task has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.storage.store import Store


class Metric(ABC):
    name: ClassVar[str]
    meaning: ClassVar[str]  # Completes "Accuracy is ..." in the report.
    is_rate: ClassVar[bool] = False  # Each answer scores the worst or the best, never between.
    worst: ClassVar[float] = 0  # A truncated, refused or failed answer scores this.
    best: ClassVar[float] = 1
    lowest_share: ClassVar[float] = 0  # Under 0 only where an answer can be worse than none.
    provenance: ClassVar[Mapping[str, str]] = {}  # What the report names as its makers.

    @abstractmethod
    def score(self, answers: pd.DataFrame, store: Store) -> ArrayLike:
        """A score for each row, from its `raw`, `answer`, `target` and `correct`."""

    @property
    def column(self) -> str:
        """Where the predictions table has its scores."""
        return self.name

    @property
    def higher_is_better(self) -> bool:
        return self.best > self.worst

    def shares(self, scores: ArrayLike) -> NDArray[np.float64]:
        """Statistics see a score as a share of its range, so a margin means the same for all."""
        low, high = sorted((self.worst, self.best))
        return ((np.asarray(scores, np.float64) - low) / (high - low)).clip(self.lowest_share, 1)


class Accuracy(Metric):
    name = "accuracy"
    meaning = "the share of answers that match the target"
    is_rate = True
    column = "correct"

    def score(self, answers: pd.DataFrame, store: Store) -> ArrayLike:
        return answers["correct"]


ACCURACY = Accuracy()
