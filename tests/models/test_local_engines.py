"""Whichever engine and batch a request lands in, it gets the plain one-at-a-time answer."""

import pytest

from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.settings.models import Hardware
from tests.models.local_models import (
    CLUES,
    CPU,
    GAMES,
    answers_of,
    plain_answers,
    requests_for,
    save_tiny_model,
    version_of,
)

GROWING_ROTATION = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10000.0}


@pytest.mark.parametrize(
    ("architecture", "settings", "fast"),
    [
        ("llama", {}, True),
        ("llama", {"chat": False, "num_key_value_heads": 4, "attention_bias": True}, True),
        ("qwen2", {}, True),
        ("qwen3", {}, True),
        ("mistral", {"sliding_window": None}, True),
        ("mistral", {"sliding_window": 16}, False),
        ("gemma2", {"sliding_window": 16}, False),
        ("llama", {"rope_parameters": GROWING_ROTATION}, False),
        ("gpt2", {"chat": False}, False),
        ("t5", {"chat": False}, False),
        ("mamba", {"chat": False}, False),
    ],
)
def test_architectures_agree_with_plain_generate(tmp_path, architecture, settings, fast):
    from mmd3_assets.models.local.resident import resident

    folder = save_tiny_model(tmp_path, architecture, **settings)
    version, games = version_of(folder), GAMES if fast else GAMES[:3]
    requests = requests_for(version, games) + requests_for(version_of(folder, "zero-shot"), games)
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)
    assert resident(version, CPU, None).fast == fast


def test_batch_size_changes_no_answer(tmp_path):
    version = version_of(save_tiny_model(tmp_path))
    requests = requests_for(version)
    one_by_one = LocalModel(version, Hardware(device="cpu", batch_tokens=1))
    expected = answers_of(LocalModel(version, CPU), requests)
    assert len(set(expected)) > len(GAMES)
    assert len(list(one_by_one.answer(requests))) == len(GAMES)
    assert answers_of(one_by_one, requests) == expected


def test_free_replies_are_handed_over_as_each_batch_ends(tmp_path):
    version = version_of(save_tiny_model(tmp_path))
    chats = [({"role": "user", "content": game},) for game in GAMES]
    requests = [
        Request(chat, max_tokens=20 + 5 * at, single_line=False, is_free=True)
        for at, chat in enumerate(chats)
    ]
    model = LocalModel(version, Hardware(device="cpu", batch_tokens=360))
    assert len(list(model.answer(requests))) == len(GAMES)


def test_replies_go_on_in_the_passes_that_read_later_prompts(tmp_path, monkeypatch):
    from mmd3_assets.models.local import fast

    kinds, run_pass = [], fast.run_pass

    def noting(network, prefix, work):
        kinds.append({feed.branch == fast.PROMPT for _, feeds in work for feed in feeds})
        return run_pass(network, prefix, work)

    monkeypatch.setattr(fast, "run_pass", noting)
    monkeypatch.setattr(fast, "_PASS_TOKENS", 24)  # So that rounds and prompts are cut, too.
    monkeypatch.setattr(fast, "_FEWEST_PASS_TOKENS", 8)
    monkeypatch.setattr(fast, "_WRITING_PASSES", 600)
    version = version_of(save_tiny_model(tmp_path))
    requests = requests_for(version)
    model = LocalModel(version, Hardware(device="cpu", batch_tokens=600))
    assert answers_of(model, requests) == plain_answers(version, requests)
    assert {True, False} in kinds


@pytest.mark.parametrize(
    ("room", "setting", "expected"),
    [(5000, None, 4096), (9000, None, 9000), (10**6, None, 12288), (9000, 70, 70)],
)
def test_a_small_model_holds_more_tokens_unless_that_is_set(
    tmp_path, monkeypatch, room, setting, expected
):
    from mmd3_assets.models.local import forward as slots
    from mmd3_assets.models.local import resident

    loaded = resident.resident(version_of(save_tiny_model(tmp_path)), CPU, None)
    cache = slots.Slots(loaded.network, 1, room).layers
    monkeypatch.setattr(resident, "_CACHE_BYTES", sum(layer.nbytes for layer in cache))
    assert loaded.batch_tokens(Hardware(device="cpu", batch_tokens=setting)) == expected


def test_half_precision_takes_the_fast_path_and_mostly_agrees(tmp_path):
    version = version_of(save_tiny_model(tmp_path, initializer_range=0.2))
    requests = [Request(prompt=GAMES[0] + str(number), max_tokens=2) for number in range(20)]
    halved = answers_of(LocalModel(version, Hardware(device="cpu", dtype="bfloat16")), requests)
    exact = plain_answers(version, requests)
    assert sum(a == b for a, b in zip(halved, exact, strict=True)) >= 14


def test_prompts_longer_than_a_pass_and_prompts_inside_others(tmp_path):
    version = version_of(save_tiny_model(tmp_path))
    long = "0123456789" * 85
    texts = [long, long + "1", long + "2" + long, long[:400], "x"]
    requests = [Request(prompt=text, max_tokens=cap) for text in texts for cap in (3, 9)]
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)


def test_a_candidate_longer_than_the_spare_cache(tmp_path):
    version = version_of(save_tiny_model(tmp_path))
    choices = tuple("0123456789" * 3 + end for end in "abcdef")
    requests = [Request(prompt=game, choices=choices) for game in GAMES[:2]]
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)


def test_the_attention_that_gpus_use_gives_the_same_answers(tmp_path, monkeypatch):
    from mmd3_assets.models.local import forward as attention

    monkeypatch.setattr(attention, "_attention", attention.portable_attention)
    version = version_of(save_tiny_model(tmp_path))
    requests = requests_for(version)
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)


@pytest.mark.slow
@pytest.mark.model
@pytest.mark.long
def test_a_real_model_agrees_and_finds_secret_words(smallest_chat_model):
    version = version_of(smallest_chat_model)
    primed = requests_for(version)
    zero_shot = requests_for(version_of(smallest_chat_model, "zero-shot"), GAMES[:2])
    answers = answers_of(LocalModel(version, CPU), [*primed, *zero_shot])
    checked = [*primed[:3], primed[-1], *zero_shot]
    assert plain_answers(version, checked) == [*answers[:3], *answers[len(primed) - 1 :]]
    selected = answers[len(GAMES) : len(primed)]
    assert sum(answer == target for answer, target in zip(selected, CLUES, strict=True)) >= 3


@pytest.mark.slow
@pytest.mark.model
@pytest.mark.parametrize("source", ["google/flan-t5-small", "distilbert/distilgpt2"])
@pytest.mark.long
def test_real_models_that_fall_back(source):
    version = version_of(source)
    requests = requests_for(version_of(source, "zero-shot"), GAMES[:2])
    requests += requests_for(version, GAMES[:1])
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)
