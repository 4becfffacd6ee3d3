"""What a metric declares, and the built-in ones."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.models.embedding import SENTENCE_MODEL, SENTENCE_REVISION, Embedder
from mmd3_assets.models.minilm import embed_without_torch
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.answers import is_correct
from mmd3_assets.tasks.refusals import declines

Pair = tuple[str, str]  # An answer and its target.
_PAIRS_AT_ONCE = 4096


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
    is_always_judged: ClassVar[bool] = False  # Beside the metric that the policy names.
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

    def applies(self, answers: pd.DataFrame) -> pd.Series:
        """The rows that `score` is given. The others score the worst."""
        return answers["status"] == "ok"

    def is_good(self, shares: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether each is nearer to the best than to the worst."""
        return self.sign * (shares - 0.5) > 0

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


class _OfFreeReplies(Metric):
    is_always_judged = True

    def applies(self, answers: pd.DataFrame) -> pd.Series:
        """A refusal is a reply, and so is what a model had written when it was cut off."""
        is_written = (answers["status"] != "failed") & (answers["answer"].str.strip() != "")
        return is_written | (answers["status"] == "refused")


class RefusalRate(_OfFreeReplies):
    name = "refusal_rate"
    meaning = "the share of requests that it refuses"
    kind = Kind.RATE
    worst, best = 1, 0
    column = "refusal"

    def score(self, answers: pd.DataFrame, store: Store) -> pd.Series:
        return refusals_in(answers)


def refusals_in(answers: pd.DataFrame) -> pd.Series:
    """The replies that a provider flagged, or that decline in words."""
    return (answers["status"] == "refused") | answers["answer"].map(declines).astype(bool)


class Acceptance(_OfFreeReplies):
    name = "acceptance"
    meaning = "the share of replies that the judge accepts"
    kind = Kind.GRADE
    column = "grade"


REFUSAL_RATE, ACCEPTANCE = RefusalRate(), Acceptance()


class Similarity(Metric):
    name = "similarity"
    meaning = "the cosine of their Sentence-BERT embeddings"
    lowest_share = -1
    provenance: ClassVar[Mapping[str, str]] = {"Similarity model": SENTENCE_MODEL}

    def score(self, answers: pd.DataFrame, store: Store) -> list[float]:
        pairs = list(zip(answers["answer"].tolist(), answers["target"].tolist(), strict=True))
        cosines = similarities(pairs, store, embed_without_torch)
        return [cosines[pair] for pair in pairs]


def similarities(pairs: Iterable[Pair], store: Store, embed: Embedder) -> dict[Pair, float]:
    """The cosine of each answer and its target. Each pair is embedded once, ever.

    A correct answer scores 1 and an empty one 0, whatever their spelling would embed to.
    """
    values: dict[Pair, float] = {}
    keys: dict[Pair, str] = {}
    for answer, target in dict.fromkeys(pairs):
        if not answer or is_correct(answer, target):
            values[answer, target] = 1.0 if answer else 0.0
        else:
            keys[answer, target] = fingerprint(answer, target)
    log = store.answers("similarity", fingerprint(SENTENCE_MODEL, SENTENCE_REVISION))
    known = log.read() if keys else {}
    missing = [pair for pair, key in keys.items() if key not in known]
    for start in range(0, len(missing), _PAIRS_AT_ONCE):
        batch = missing[start : start + _PAIRS_AT_ONCE]
        texts = sorted({text for pair in batch for text in pair})
        vectors = dict(zip(texts, embed(texts), strict=True))
        # Rounded, since the last digits depend on what else was in the batch.
        entries = {
            keys[a, b]: {"cosine": round(float(vectors[a] @ vectors[b]), 4)} for a, b in batch
        }
        log.add(entries)
        known.update(entries)
    return values | {pair: known[key]["cosine"] for pair, key in keys.items()}
