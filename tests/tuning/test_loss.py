"""The fast loss against the textbook one: whole sequences, one at a time, all their logits."""

from types import SimpleNamespace

import pytest

from mmd3_assets.models.local.loading import load_encoding, load_network
from mmd3_assets.settings.models import Recipe
from tests.models.local_models import CPU, save_tiny_model, version_of
from tests.tuning.making import examples_for


def prepared(version, task="twp", micro_batch=1):
    import torch

    from mmd3_assets.tuning.lora import Lora
    from mmd3_assets.tuning.loss import AnswerLoss

    encoding, lora = load_encoding(version), Lora(version, Recipe(), CPU)
    lora.set_weights([torch.randn_like(weight) * 0.02 for weight in lora.weights()])
    loss = AnswerLoss(lora.network, encoding, micro_batch)
    return lora, loss, list(map(loss.lesson, examples_for(version, task)))


def gradient_of(parameters):
    import torch

    return torch.cat([parameter.grad.flatten() for parameter in parameters])


def textbook(version, lora, lessons, folder):
    import torch
    from peft import PeftModel

    folder.mkdir()
    for name, content in lora.files().items():
        (folder / name).write_bytes(content)
    network = PeftModel.from_pretrained(
        load_network(version, CPU), folder, is_trainable=True
    ).eval()
    total = 0
    for lesson in lessons:
        tokens, labels = list(lesson.tokens), lesson.answer
        if not network.config.is_encoder_decoder:
            tokens, labels = tokens + labels, [-100] * len(tokens) + labels
        mean = network(input_ids=torch.tensor([tokens]), labels=torch.tensor([labels])).loss
        total = total + mean * len(lesson.answer)
    total.backward()
    return total.item(), gradient_of(p for p in network.parameters() if p.requires_grad)


@pytest.mark.parametrize(
    ("architecture", "prompt", "quantisation", "micro_batch", "settings"),
    [
        ("llama", "primed", "none", 1, {}),
        ("llama", "primed", "nf4", 4, {"hidden_size": 64}),
        ("llama", "zero-shot", "none", 4, {"pad_token_id": 2}),
        ("mistral", "primed", "none", 4, {"sliding_window": 16}),
        ("gpt2", "primed", "none", 4, {"chat": False}),
        ("t5", "zero-shot", "none", 4, {"chat": False}),
        ("t5gemma", "zero-shot", "none", 4, {}),
        ("llama4_text", "zero-shot", "none", 4, {}),
        ("mistral3", "zero-shot", "none", 4, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_loss_and_gradient(tmp_path, architecture, prompt, quantisation, micro_batch, settings):
    folder = save_tiny_model(tmp_path / "base", architecture, initializer_range=0.1, **settings)
    version = version_of(folder, prompt, quantisation=quantisation)
    lora, loss, lessons = prepared(version, "tws", micro_batch)
    total = loss.total(lessons, 1)
    expected, gradient = textbook(version, lora, lessons, tmp_path / "adapter")
    assert total == pytest.approx(expected, rel=1e-4)
    assert (gradient_of(lora.parameters) - gradient).norm() < 1e-3 * gradient.norm()


def test_a_base_too_large_to_expand_trains_in_four_bits(tmp_path, monkeypatch):
    from bitsandbytes.nn import Linear4bit

    version = version_of(save_tiny_model(tmp_path, hidden_size=64), quantisation="nf4")
    expanded, loss, lessons = prepared(version)
    expected = loss.total(lessons, 1)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=0))
    lora, loss, lessons = prepared(version)
    assert any(isinstance(module, Linear4bit) for module in lora.network.modules())
    lora.set_weights(expanded.weights())
    assert loss.total(lessons, 1) == pytest.approx(expected, rel=1e-4)
    gradient = gradient_of(expanded.parameters)
    assert (gradient_of(lora.parameters) - gradient).norm() < 1e-3 * gradient.norm()


def test_the_candidate_list_is_read_once_a_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.tuning.making.CANDIDATES", [f"word {n}" for n in range(100)])
    lora, loss, lessons = prepared(version_of(save_tiny_model(tmp_path), "zero-shot"), "tws")
    read = []
    embeddings = lora.network.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numel()))
    loss.total(lessons, 1)
    assert sum(read) < sum(len(lesson.tokens) for lesson in lessons) / 3
