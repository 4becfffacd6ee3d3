"""What a metric declares, and accuracy, which every task has."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.storage import Store


class Kind(Enum):
    """How the scores of single items make one figure, which decides its interval."""

    RATE = auto()  # Each item scores the worst or the best, never between.
    GRADE = auto()  # A mean of scores from 0 to 1, which count as parts of a pass.
    MEAN = auto()  # A mean of any scores.
    RATIO = auto()  # A total over a total, such as errors over words. It can pass its bounds.


class Metric:
    name: ClassVar[str]
    meaning: ClassVar[str]  # Completes "Accuracy is ..." in the report.
    kind: ClassVar[Kind] = Kind.MEAN
    worst: ClassVar[float] = 0  # A truncated, refused or failed answer scores this.
    best: ClassVar[float] = 1
    lowest_share: ClassVar[float] = 0  # Under 0 only where an answer can be worse than none.
    provenance: ClassVar[Mapping[str, str]] = {}  # What the report names as its makers.

    def score(self, answers: pd.DataFrame, store: Store) -> ArrayLike:
        """A score for each row, from its `raw`, `answer`, `target` and `correct`."""
        return answers[self.column]

    @property
    def column(self) -> str:
        """Where the predictions table has its scores."""
        return self.name

    @property
    def higher_is_better(self) -> bool:
        return self.best > self.worst

    @property
    def sign(self) -> int:
        """The factor that makes a gap negative where it is a shortfall."""
        return 1 if self.higher_is_better else -1

    def shares(self, scores: ArrayLike) -> NDArray[np.float64]:
        """Scores as shares of the range, so that a margin means the same for every metric."""
        low, high = sorted((self.worst, self.best))
        return ((np.asarray(scores, np.float64) - low) / (high - low)).clip(self.lowest_share, 1)


class Accuracy(Metric):
    name = "accuracy"
    meaning = "the share of answers that match the target"
    kind = Kind.RATE
    column = "correct"


ACCURACY = Accuracy()
