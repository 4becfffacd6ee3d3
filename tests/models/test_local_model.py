import json
import subprocess
import sys

import pytest

from benchmarks.race_reference import first_line
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.local.planning import Backlog
from mmd3_assets.models.revisions import folder_digest
from mmd3_assets.settings.models import Hardware
from tests.models.local_models import (
    CPU,
    GAMES,
    answers_of,
    plain_answers,
    replies_of,
    requests_for,
    save_tiny_model,
    version_of,
    with_config,
)


@pytest.fixture
def folder(tmp_path):
    return save_tiny_model(tmp_path / "base", hidden_size=64)


def save_adapter(folder, version, seed, **settings):
    import torch
    from peft import LoraConfig, get_peft_model

    from mmd3_assets.models.local.loading import load_network

    torch.manual_seed(seed)
    settings = {"target_modules": "all-linear", "lora_alpha": 64} | settings
    network = get_peft_model(load_network(version, CPU), LoraConfig(**settings))
    for parameter in network.parameters():
        if parameter.requires_grad:
            parameter.data.normal_(std=0.3)
    network.save_pretrained(folder)
    return folder


def test_a_prompt_too_long_fails_alone_and_is_not_cut(folder):
    requests = [Request(prompt="7" * 2040), Request(prompt="7" * 2000)]
    long, short = replies_of(LocalModel(version_of(folder), CPU), requests)
    assert (long.status, long.raw) == ("failed", "")
    assert "2041 tokens" in long.reason and "2048" in long.reason
    assert (short.status, short.input_tokens) == ("ok", 2001)


def test_both_tasks_and_all_items_read_shared_text_once(folder, monkeypatch):
    from mmd3_assets.models.local.forward import PROMPT, Slots

    read, place = [], Slots.place

    def counting(slots, feeds):
        read.extend(len(feed.tokens) for feed in feeds if feed.branch == PROMPT)
        return place(slots, feeds)

    monkeypatch.setattr(Slots, "place", counting)
    version = version_of(folder)
    replies = replies_of(LocalModel(version, CPU), requests_for(version))
    assert len(read) == 1 + len(GAMES)
    assert sum(read) < 2 * max(reply.input_tokens for reply in replies)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
@pytest.mark.parametrize("fits", [2, 0])
def test_running_out_of_memory_halves_the_batch(tmp_path, monkeypatch, architecture, fits):
    import torch

    version = version_of(save_tiny_model(tmp_path, architecture))
    requests = [Request(prompt=f"{n}{GAMES[0]}", max_tokens=2) for n in range(6)]
    expected, refused, take = answers_of(LocalModel(version, CPU), requests), [], Backlog.take

    def small_device(backlog, room):
        batch = take(backlog, room)
        if len(backlog.started) > fits:
            refused.append(len(backlog.started))
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return batch

    monkeypatch.setattr(Backlog, "take", small_device)
    if fits:
        assert answers_of(LocalModel(version, CPU), requests) == expected
    else:
        with pytest.raises(WorkError, match="out of memory on one prompt"):
            answers_of(LocalModel(version, CPU), requests)
    assert refused[0] == 6 and len(refused) <= 3


@pytest.mark.parametrize("other_base", [False, True])
def test_another_model_may_be_used_while_replies_are_under_way(folder, tmp_path, other_base):
    version = version_of(folder)
    requests = [Request(prompt=game, max_tokens=cap) for cap, game in enumerate(GAMES, 3)]
    if other_base:
        other = LocalModel(version_of(save_tiny_model(tmp_path / "other")), CPU)
    else:
        other = LocalModel(version, CPU, adapter=save_adapter(tmp_path / "adapter", version, 1))
    arrivals, yields = [], 0
    for batch in LocalModel(version, Hardware(device="cpu", batch_tokens=100)).answer(requests):
        arrivals, yields = [*arrivals, *batch], yields + 1
        answers_of(other, requests[:1])
    assert yields > 1
    answers = [first_line(reply.raw) for _, reply in sorted(arrivals, key=lambda one: one[0])]
    assert answers == plain_answers(version, requests)


@pytest.mark.parametrize("quantisation", ["none", "nf4"])
def test_adapters_take_turns_on_one_load(folder, tmp_path, quantisation):
    from mmd3_assets.models.local.resident import resident

    version = version_of(folder, quantisation=quantisation)
    requests = requests_for(version, GAMES[:3])
    first = save_adapter(tmp_path / "first", version, 1)
    second = save_adapter(tmp_path / "second", version, 2, target_modules=["q_proj"])
    network, seen = resident(version, CPU, None).network, set()
    for adapter in (first, second, ""):
        answers = answers_of(LocalModel(version, CPU, adapter=adapter), requests)
        assert answers == plain_answers(version, requests, adapter)
        seen.add(tuple(answers))
    assert len(seen) == 3
    assert resident(version, CPU, None).network is network


@pytest.mark.parametrize("settings", [{"modules_to_save": ["lm_head"]}, {"use_dora": True}])
def test_other_kinds_of_adapter_leave_no_trace(folder, tmp_path, settings):
    version = version_of(folder)
    requests = requests_for(version, GAMES[:2])
    adapter = save_adapter(tmp_path / "adapter", version, 1, **settings)
    tuned = answers_of(LocalModel(version, CPU, adapter=adapter), requests)
    assert tuned == plain_answers(version, requests, adapter)
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)


def test_an_adapter_of_another_base_is_refused(folder, tmp_path):
    adapter = save_adapter(tmp_path / "adapter", version_of(save_tiny_model(tmp_path / "other")), 1)
    with pytest.raises(InputError, match=r"adapter .* could not be loaded"):
        answers_of(LocalModel(version_of(folder), CPU, adapter=adapter), [Request(prompt="a")])


def test_identity_holds_all_that_changes_answers(folder, tmp_path):
    version = version_of(folder)
    adapter = save_adapter(tmp_path / "adapter", version, 1)
    models = [
        LocalModel(version, CPU),
        LocalModel(version, Hardware(dtype="bfloat16")),
        LocalModel(version, CPU, adapter=adapter),
        LocalModel(version_of(folder, quantisation="nf4"), CPU),
        LocalModel(version.model_copy(update={"revision": "other"}), CPU),
    ]
    assert len({json.dumps(model.identity) for model in models}) == len(models)
    assert LocalModel(version, Hardware(threads=1, batch_tokens=9)).identity == models[0].identity
    own = {"adapter": str(adapter), "adapter_revision": folder_digest(adapter)}
    assert LocalModel(version.model_copy(update=own), CPU).identity == models[2].identity


def test_requests_and_identities_need_no_torch():
    script = """
import sys
from mmd3_assets.models.embedding import EmbeddingModel
from mmd3_assets.settings.models import Hardware
from mmd3_assets.models.local.planning import Backlog
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.tasks.taboo import TWS
version = ModelVersion(name="a", family="a", kind="hf", source="a/b")
TWS.request(version, "Guesser: [MASK]", ["Kite"]).key
LocalModel(version, Hardware()).identity, EmbeddingModel(version, Hardware()).identity
sys.exit(bool({"torch", "transformers"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def cut_weights(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])


def drop_tokenizer(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()


def quantised_by(method, **settings):
    return with_config(quantization_config={"quant_method": method, **settings})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_weights, "could not be loaded"),
        (drop_tokenizer, "tokenizer"),
        (lambda folder: (folder / "adapter_config.json").write_text("{}"), "Give its base"),
        (with_config(num_hidden_layers=3), "lacks 9 of the weights"),
        (with_config(model_type="bert"), "embed:"),
        (with_config(model_type="new", auto_map={"AutoConfig": "new.Config"}), "its own code"),
        (with_config(intermediate_size=16), "another shape.*down_proj"),
        (with_config(hidden_size="wide"), "could not be loaded.*Check that its files"),
        (with_config(model_type="vit"), "Choose a language model"),
        (quantised_by("awq"), "`pip install gptqmodel`.*mmd3's environment"),
        (quantised_by("gptq", bits=4), "could not be loaded.*mmd3's environment"),
        (quantised_by("compressed-tensors"), "pip install compressed-tensors.*environment"),
        (quantised_by("higgs"), "Run it on a CUDA GPU"),
        (quantised_by("exl2"), "quantised by exl2.*unquantised release"),
    ],
)
def test_a_folder_that_cannot_be_used_gives_one_message(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message) as raised:
        answers_of(LocalModel(version_of(folder), CPU), [Request(prompt="a")])
    assert "\n" not in str(raised.value)


def test_nf4_on_a_quantised_model_says_what_to_do(folder):
    quantised_by("awq")(folder)
    with pytest.raises(InputError, match="--quantisation none"):
        answers_of(LocalModel(version_of(folder, quantisation="nf4"), CPU), [Request(prompt="a")])


def test_a_failing_chat_template_stops_only_chats(tmp_path):
    folder = save_tiny_model(tmp_path, chat="{{ raise_exception('No users.') }}")
    model = LocalModel(version_of(folder), CPU)
    assert replies_of(model, [Request(prompt="a")])[0].output_tokens
    with pytest.raises(InputError, match=r"chat template .* \(No users\)"):
        answers_of(model, requests_for(version_of(folder, "zero-shot")))


def test_a_tokenizer_of_another_model_gives_one_message(tmp_path):
    version = version_of(save_tiny_model(tmp_path, vocab_size=50))
    with pytest.raises(WorkError, match="tokenizer and weights belong together"):
        answers_of(LocalModel(version, CPU), requests_for(version))


def test_a_models_own_sampling_settings_are_ignored(folder):
    requests = requests_for(version_of(folder), GAMES[:2])
    with_config(model_type="mistral", sliding_window=4096)(folder)
    expected = answers_of(LocalModel(version_of(folder), CPU), requests)
    suggested = {"do_sample": True, "repetition_penalty": 0.1, "num_beams": 3, "eos_token_id": 2}
    (folder / "generation_config.json").write_text(json.dumps(suggested))
    assert answers_of(LocalModel(version_of(folder), CPU), requests) == expected


def test_hardware_follows_the_device(monkeypatch):
    import torch

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (Hardware().chosen_device(), Hardware().chosen_dtype()) == ("cpu", "float32")
    with pytest.raises(InputError, match="cuda"):
        Hardware(device="cuda").chosen_device()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    assert (Hardware().chosen_device(), Hardware().chosen_dtype()) == ("cuda", "bfloat16")
