import numpy as np
import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models import minilm
from mmd3_assets.models.embedding import embed_sentences


@pytest.mark.model
def test_the_vectors_are_those_of_sentence_transformers():
    texts = ["Sofa", "couch", " Crème brûlée? 中文 😀\0", "a [SEP] b", "\n", "a long reply " * 100]
    texts += [f"{number} sofas" for number in range(300)]  # More than one batch of a length.
    assert np.abs(minilm.embed_without_torch(texts) - embed_sentences(texts)).max() < 1e-5


def test_damaged_weights_are_named(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"cut off")
    monkeypatch.setattr(minilm, "model_folder", lambda source, revision: tmp_path)
    with pytest.raises(InputError, match="could not be loaded"):
        minilm.embed_without_torch(["sofa"])
