import pytest

from mmd3_assets.models.asking import Request
from mmd3_assets.models.embedding import SENTENCE_MODEL, EmbeddingModel, embed_sentences
from tests.models.local_models import (
    CANDIDATES,
    CLUES,
    CPU,
    answers_of,
    replies_of,
    requests_for,
    version_of,
)

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def version():
    return version_of(SENTENCE_MODEL, kind="embed")


def test_the_nearest_candidate_is_selected(version):
    answers = answers_of(EmbeddingModel(version, CPU), requests_for(version))
    assert sum(answer == target for answer, target in zip(answers, CLUES, strict=True)) >= 5


def test_the_end_of_a_long_conversation_is_read(version):
    start = "Describer: Um, okay, so. " * 40
    ends = (CLUES["Penguin"], CLUES["C++"])
    requests = [Request(prompt=start + f"{end} " * 30, choices=CANDIDATES) for end in ends]
    assert answers_of(EmbeddingModel(version, CPU), requests) == ["Penguin", "C++"]


def test_it_cannot_predict_without_candidates(version):
    [reply] = replies_of(EmbeddingModel(version, CPU), [Request(prompt="It flies.")])
    assert reply.status == "failed"


def test_sentences_become_unit_vectors_that_follow_meaning():
    sofa, couch, volcano = embed_sentences(["sofa", "couch", "volcano"])
    assert sofa @ sofa == pytest.approx(1, abs=1e-5)
    assert sofa @ couch > 0.7 > sofa @ volcano
