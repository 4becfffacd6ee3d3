"""Sentence-BERT cosine between answers and targets. Each pair is embedded once, ever."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import pandas as pd

from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.sentences import (
    SENTENCE_MODEL,
    SENTENCE_REVISION,
    Embedder,
    embed_sentences,
)
from mmd3_assets.storage import Store
from mmd3_assets.tasks.answers import is_correct
from mmd3_assets.tasks.metric import Metric

Pair = tuple[str, str]  # An answer and its target.
_PAIRS_AT_ONCE = 4096


class Similarity(Metric):
    name = "similarity"
    meaning = "the cosine of their Sentence-BERT embeddings"
    lowest_share = -1
    provenance: ClassVar[Mapping[str, str]] = {"Similarity model": SENTENCE_MODEL}

    def score(self, answers: pd.DataFrame, store: Store) -> list[float]:
        pairs = list(zip(answers["answer"].tolist(), answers["target"].tolist(), strict=True))
        cosines = similarities(pairs, store, embed_sentences)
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
