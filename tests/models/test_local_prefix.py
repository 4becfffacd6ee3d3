"""Off the fast path a shared prefix is read once, unless that could change an answer."""

import math

import pytest

from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.model import LocalModel
from tests.models.local_models import (
    CANDIDATES,
    CPU,
    GAMES,
    answers_of,
    plain_answers,
    save_tiny_model,
    version_of,
)

OPENING = "0123456789" * 4
REQUESTS = [
    *(Request(prompt=OPENING + end, max_tokens=4) for end in ("a", GAMES[0], "xy" * 30)),
    *(Request(prompt=OPENING + end, choices=CANDIDATES) for end in ("b", GAMES[1])),
]
BOTH_KINDS = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}


def long_rotation(steady):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    rotation = {"rope_type": "longrope", "rope_theta": 1e4, **factors}
    return {"rope_parameters": rotation, "original_max_position_embeddings": steady}


def longest_shared(version):
    from mmd3_assets.models.local.resident import resident

    return resident(version, CPU, None).longest_shared


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("phi", {}),
        ("phi3", long_rotation(512)),
        ("gemma3_text", BOTH_KINDS),
        ("mistral", {"sliding_window": 16}),
        ("llama4_text", {"attention_chunk_size": 16}),
        ("bloom", {}),
    ],
)
def test_it_is_read_once_and_changes_no_answer(tmp_path, architecture, settings):
    from mmd3_assets.models.local.resident import resident

    version, read = version_of(save_tiny_model(tmp_path, architecture, **settings)), []
    loaded = resident(version, CPU, None)
    assert loaded.longest_shared and not loaded.fast
    opening = loaded.encoding.prompt(Request(prompt=OPENING))
    loaded.network.get_input_embeddings().register_forward_hook(
        lambda _, tokens, __: read.extend(tokens[0].tolist())
    )
    assert answers_of(LocalModel(version, CPU), REQUESTS) == plain_answers(version, REQUESTS)
    assert [row[: len(opening)] for row in read].count(opening) == 1


def test_rotation_that_changes_with_length_shares_nothing_beyond_it(tmp_path):
    version = version_of(save_tiny_model(tmp_path, "phi3", **long_rotation(50)))
    requests = [Request(prompt=OPENING + game, max_tokens=1) for game in GAMES]
    assert longest_shared(version) == 50
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)


@pytest.mark.parametrize("architecture", ["qwen3_5_text", "qwen2_5_vl", "t5"])
def test_other_kinds_of_state_are_not_shared(tmp_path, architecture):
    assert longest_shared(version_of(save_tiny_model(tmp_path, architecture))) == 0


def test_a_model_whose_tokens_see_later_ones_fails_the_trial(tmp_path):
    def longest(name, **settings):
        folder = save_tiny_model(tmp_path / name, "gemma3_text", **BOTH_KINDS, **settings)
        return longest_shared(version_of(folder))

    assert longest("causal") == math.inf
    assert longest("both ways", use_bidirectional_attention=True) == 0
