"""Sentence-BERT cosine between answers and targets. Each pair is embedded once, ever."""

from collections.abc import Iterable

from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.sentences import SENTENCE_MODEL, SENTENCE_REVISION, Embedder
from mmd3_assets.storage import Store
from mmd3_assets.tasks.answers import is_correct

Pair = tuple[str, str]  # An answer and its target.
_PAIRS_AT_ONCE = 4096


def similarities(pairs: Iterable[Pair], store: Store, embed: Embedder) -> dict[Pair, float]:
    """A correct answer scores 1 and an empty one 0, whatever their spelling would embed to."""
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
        found = {keys[a, b]: {"cosine": round(float(vectors[a] @ vectors[b]), 4)} for a, b in batch}
        log.add(found)
        known.update(found)
    return values | {pair: known[key]["cosine"] for pair, key in keys.items()}
