"""Sentence-BERT embeddings, for masking, rewriting, scoring and the `embed:` baseline."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmd3_assets.errors import WorkError

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Embedder = Callable[[Sequence[str]], NDArray[np.float32]]  # One unit vector for each text.


def embed_sentences(texts: Sequence[str]) -> NDArray[np.float32]:
    """The benchmark's own embedder. The model loads on first use."""
    vectors = load_encoder(SENTENCE_MODEL).encode(
        list(texts), normalize_embeddings=True, show_progress_bar=False
    )
    return np.asarray(vectors, dtype=np.float32)


@lru_cache(maxsize=2)
def load_encoder(source: str, revision: str | None = None, device: str = "cpu") -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(
            source, revision=revision, device=device, model_kwargs={"use_safetensors": True}
        )
    except OSError as error:
        raise WorkError(f"The embedding model {source} could not be loaded: {error}") from error
