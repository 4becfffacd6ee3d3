"""However weights are read and held, they stay the published ones."""

import os
import subprocess
import sys

import pytest

from mmd3_assets.models.local.loading import load_network
from mmd3_assets.models.local.model import LocalModel
from tests.models.local_models import (
    CPU,
    GAMES,
    answers_of,
    plain_answers,
    requests_for,
    save_tiny_model,
    version_of,
)

MANY_SHAPES = """
import psutil, torch
from mmd3_assets.models.local.packing import PackedLinear, can_pack

linear, sizes = torch.nn.Linear(256, 256, bias=False), []
layer = PackedLinear(linear.weight) if can_pack(linear.weight) else linear
for rows in range(800, 100, -1):
    layer(torch.zeros(rows, 256))
    sizes.append(psutil.Process().memory_info().rss)
print(sizes[-1] - sizes[100])
"""


def test_memory_does_not_grow_with_the_shapes_of_the_passes():
    unset = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    assert int(subprocess.check_output([sys.executable, "-c", MANY_SHAPES], env=unset)) < 20e6


def resave(folder, dtype, **options):
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    (folder / "model.safetensors").unlink()
    network.save_pretrained(folder, **options)
    return folder


def assert_same_weights(network, folder):
    import torch
    from transformers import AutoModelForCausalLM

    expected = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    torch.testing.assert_close(network.state_dict(), expected.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(list(network.buffers()), list(expected.buffers()), atol=0, rtol=0)
    assert len(list(network.parameters())) == len(list(expected.parameters()))
    assert network.name_or_path == expected.name_or_path


@pytest.mark.parametrize(
    ("architecture", "dtype", "shard"),
    [("llama", "bfloat16", "40KB"), ("gpt2", "float16", "1GB")],
)
def test_half_precision_is_widened_without_mapping_the_file(
    tmp_path, monkeypatch, architecture, dtype, shard
):
    folder = resave(save_tiny_model(tmp_path, architecture), dtype, max_shard_size=shard)
    with monkeypatch.context() as patched:
        patched.setattr("transformers.modeling_utils.safe_open", None)
        network = load_network(version_of(folder), CPU)
    assert_same_weights(network, folder)


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_large_model_is_held_in_half_only_if_no_bit_is_lost(tmp_path, monkeypatch, dtype, onednn):
    from mmd3_assets.models.local import packing
    from mmd3_assets.models.local.resident import release, resident

    monkeypatch.setattr(packing, "_SMALL_MODEL_BYTES", 0)
    monkeypatch.setattr(packing, "_HEAD_BLOCK", 100)
    monkeypatch.setattr(packing, "prefers_onednn", lambda: onednn)
    folder = save_tiny_model(tmp_path, tie_word_embeddings=True, attention_bias=True)
    version = version_of(resave(folder, dtype))
    network = resident(version, CPU, None).network
    if not packing.can_pack(network.model.norm.weight):
        pytest.skip("weights are laid out anew only on x86")
    requests = requests_for(version, GAMES[:2])
    assert answers_of(LocalModel(version, CPU), requests) == plain_answers(version, requests)
    layer = network.model.layers[0].mlp.up_proj
    assert isinstance(layer, packing.HalvedLinear) == (dtype == "bfloat16")
    assert isinstance(layer, packing.PackedLinear) == (onednn and dtype == "float32")
    assert str(network.lm_head.weight.dtype) == f"torch.{dtype}"
    packing.unpack(network)
    assert not isinstance(network.lm_head, packing.TiedLinear)
    assert_same_weights(network, folder)
    release()


def test_a_file_of_mixed_precision_is_not_rounded(tmp_path):
    from safetensors.torch import load_file, save_file

    from mmd3_assets.models.local.packing import unpack

    folder = resave(save_tiny_model(tmp_path), "bfloat16")
    weights = load_file(folder / "model.safetensors", backend="pread")
    weights["model.norm.weight"] = weights["model.norm.weight"].float() + 1e-4
    save_file(weights, folder / "model.safetensors")
    network = load_network(version_of(folder), CPU, to_pack=True)
    unpack(network)
    assert_same_weights(network, folder)
