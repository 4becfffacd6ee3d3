"""The pinned Sentence-BERT model in numpy, so that scoring answers needs no torch.

Importing torch takes longer than embedding a run's answers, and several times the memory.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mmd3_assets.errors import InputError
from mmd3_assets.models.embedding import SENTENCE_MODEL, SENTENCE_REVISION
from mmd3_assets.models.local.failures import cause_of
from mmd3_assets.models.revisions import model_folder

Array = NDArray[np.float32]

# As in the pinned revision's configuration.
_LAYERS, _HEADS, _WIDTH, _MOST_TOKENS, _EPSILON = 6, 12, 384, 256, 1e-12
_TOKENS_AT_ONCE = 1024


def embed_without_torch(texts: Sequence[str]) -> Array:
    """What `embed_sentences` gives, up to rounding."""
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    folder = model_folder(SENTENCE_MODEL, SENTENCE_REVISION)
    damaged = f"Delete {folder.parents[1]}, to have it downloaded again."
    try:
        weights = load_file(folder / "model.safetensors")
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # The tokenizer's errors have no class of their own.
        raise InputError(
            f"{SENTENCE_MODEL} could not be loaded: {cause_of(error)}. {damaged}"
        ) from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    tokens = [tokenizer.encode(text).ids for text in texts]
    vectors = np.empty((len(texts), _WIDTH), np.float32)
    # Texts of one length go together, so that none needs padding.
    by_length = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
    for length, group in groupby(by_length, lambda at: len(tokens[at])):
        places, size = list(group), _TOKENS_AT_ONCE // length
        for start in range(0, len(places), size):
            batch = places[start : start + size]
            vectors[batch] = _mean_states(weights, np.array([tokens[at] for at in batch]))
    if not np.isfinite(vectors).all():
        raise InputError(f"The embeddings of {SENTENCE_MODEL} are not numbers. {damaged}")
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _mean_states(weights: Mapping[str, Array], tokens: NDArray[np.int64]) -> Array:
    """BERT's last layer, averaged over the tokens of each text."""
    count, length = tokens.shape

    def linear(values: Array, name: str) -> Array:
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normed(values: Array, name: str) -> Array:
        spread = np.sqrt(values.var(-1, keepdims=True) + _EPSILON)
        standard = (values - values.mean(-1, keepdims=True)) / spread
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def by_head(values: Array) -> Array:
        return values.reshape(count, length, _HEADS, -1).swapaxes(1, 2)

    embedded = (
        weights["embeddings.word_embeddings.weight"][tokens]
        + weights["embeddings.token_type_embeddings.weight"][0]
        + weights["embeddings.position_embeddings.weight"][:length]
    )
    states = normed(embedded.reshape(-1, _WIDTH), "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        query, key, value = (
            by_head(linear(states, f"{layer}.attention.self.{name}"))
            for name in ("query", "key", "value")
        )
        attention = special.softmax(query @ key.swapaxes(2, 3) / (_WIDTH / _HEADS) ** 0.5, -1)
        attended = (attention @ value).swapaxes(1, 2).reshape(-1, _WIDTH)
        states += linear(attended, f"{layer}.attention.output.dense")
        states = normed(states, f"{layer}.attention.output")
        inner = linear(states, f"{layer}.intermediate.dense")
        states += linear(inner * special.ndtr(inner), f"{layer}.output.dense")  # GELU.
        states = normed(states, f"{layer}.output")
    return states.reshape(count, length, _WIDTH).mean(1)
