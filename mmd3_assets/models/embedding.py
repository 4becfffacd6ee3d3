"""Sentence-BERT embeddings, for masking, rewriting and scoring, and the `embed:` model.

That model is the baseline that picks the candidate nearest to an item's text.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Arrivals, Reply, Request
from mmd3_assets.models.local.loading import load_encoder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# Pinned, so that masking and similarity mean the same on every machine.
SENTENCE_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

Embedder = Callable[[Sequence[str]], NDArray[np.float32]]  # One unit vector for each text.

_REQUESTS_AT_ONCE = 256
_BATCH = 32
_CPU_WINDOWS = 8  # They are long, and a language model may still be loaded beside the encoder.


def embed_sentences(texts: Sequence[str]) -> NDArray[np.float32]:
    """The benchmark's own embedder. The model loads on first use."""
    return encode(load_encoder(SENTENCE_MODEL, SENTENCE_REVISION, "cpu"), texts)


def encode(encoder: Any, texts: Sequence[str], batch: int = _BATCH) -> NDArray[np.float32]:
    vectors = encoder.encode(
        list(texts), batch_size=batch, normalize_embeddings=True, show_progress_bar=False
    )
    if not np.isfinite(vectors).all():  # The first candidate would be the nearest, every time.
        raise WorkError("The embeddings are not numbers. Check that the model's weights are whole.")
    return np.asarray(vectors, dtype=np.float32)


class EmbeddingModel:
    def __init__(self, version: ModelVersion, hardware: Hardware) -> None:
        self._version = version
        self._hardware = hardware

    @property
    def identity(self) -> Mapping[str, object]:
        return {"kind": "embed", "source": self._version.source, "revision": self._version.revision}

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        if not requests:
            return
        self._hardware.apply_threads()
        version = self._version
        encoder = load_encoder(version.source, version.revision, self._hardware.chosen_device())
        candidates: dict[tuple[str, ...], Any] = {}
        for start in range(0, len(requests), _REQUESTS_AT_ONCE):
            batch = requests[start : start + _REQUESTS_AT_ONCE]
            offered = dict.fromkeys(request.choices for request in batch if request.choices)
            # Only the last batch's are kept, since every item may have its own.
            candidates = {
                choices: candidates[choices] if choices in candidates else encode(encoder, choices)
                for choices in offered
            }
            read = _embed_whole(encoder, [request.prompt for request in batch])
            yield [
                (position, _nearest(request, candidates, *embedded))
                for position, (request, embedded) in enumerate(zip(batch, read, strict=True), start)
            ]


def _nearest(
    request: Request, candidates: Mapping[tuple[str, ...], Any], vector: Any, tokens: int
) -> Reply:
    if not request.choices:
        return Reply("", "failed", "An embedding model can only select among candidates.")
    if not vector.any():  # The first candidate would be the nearest, every time.
        return Reply("", "failed", "The model knows no word of this text.")
    nearest = int((candidates[request.choices] @ vector).argmax())
    return Reply(request.choices[nearest], input_tokens=tokens)


def _embed_whole(encoder: Any, texts: Sequence[str]) -> list[tuple[Any, int]]:
    """Each text's vector and tokens. The encoder would cut a long text, so it reads windows."""
    windows = [_windows(encoder, text) for text in texts]
    batch = _CPU_WINDOWS if encoder.device.type == "cpu" else _BATCH
    vectors = iter(encode(encoder, [window for parts in windows for window, _ in parts], batch))
    return [
        (sum(next(vectors) * max(size, 1) for _, size in parts), sum(size for _, size in parts))
        for parts in windows
    ]


def _windows(encoder: Any, text: str) -> list[tuple[str, int]]:
    """Halve the text, between words where it has any, until each part fits."""
    size = _token_count(getattr(encoder, "tokenizer", None), text)
    if size <= (encoder.max_seq_length or size) or len(text) < 2:
        return [(text, size)]
    middle = len(text) // 2
    cut = max(text.rfind(" ", middle // 2, middle), 0) or middle
    return _windows(encoder, text[:cut]) + _windows(encoder, text[cut:])


def _token_count(tokenizer: Any, text: str) -> int:
    if callable(tokenizer):
        return len(tokenizer(text, verbose=False)["input_ids"])
    if hasattr(tokenizer, "no_truncation"):  # Static embeddings, which can average any length.
        tokenizer.no_truncation()
        return len(tokenizer.encode(text, add_special_tokens=False))
    return len(text.split())
