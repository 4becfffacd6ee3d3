"""Half precision, scores that are not numbers, and models that do not fit."""

import pytest

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.asking import ask, stored_replies
from mmd3_assets.models.embedding import EmbeddingModel
from mmd3_assets.models.local.classifier import Classifier
from mmd3_assets.models.local.loading import load_classifier, load_network
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.pipeline.models import pin
from mmd3_assets.settings.models import Hardware, ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.tasks.labelled import CLASSIFY
from mmd3_assets.tasks.taboo import TWP, TWS
from tests.models.local_models import (
    CANDIDATES,
    CPU,
    GAMES,
    requests_for,
    save_tiny_classifier,
    save_tiny_model,
    version_of,
    with_config,
)

pytestmark = pytest.mark.model
HALF = Hardware(device="cpu", dtype="float16")
CLASSES = ("a", "b")


def scale(folder, name, factor):
    from safetensors.torch import load_file, save_file

    path = folder / "model.safetensors"
    weights = {key: w * factor if name in key else w.clone() for key, w in load_file(path).items()}
    save_file(weights, path, metadata={"format": "pt"})
    return folder


@pytest.mark.parametrize("task", [TWP, TWS], ids=["writing", "scoring"])
@pytest.mark.parametrize(
    ("architecture", "layer"),
    [("llama", "mlp"), ("gpt2", "mlp"), ("t5", "DenseReluDense")],
    ids=["fast", "plain", "encoder-decoder"],
)
def test_an_overflow_is_no_answer(tmp_path, store, task, architecture, layer):
    version = version_of(scale(save_tiny_model(tmp_path / "m", architecture), layer, 1e6))
    requests = [task.request(version, game, CANDIDATES) for game in GAMES[:2]]
    with pytest.raises(WorkError, match="float32"):
        ask(LocalModel(version, HALF), requests, store)
    assert not stored_replies(LocalModel(version, HALF), store)


def test_an_infinite_score_is_no_class(tmp_path, store):
    from safetensors.torch import load_file, save_file

    path = save_tiny_classifier(tmp_path / "m", CLASSES) / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    weights["classifier.bias"] += 1e5
    save_file(weights, path, metadata={"format": "pt"})
    version = pin(ModelEntry(spec=f"hf:{path.parent}"), Settings())
    requests = [CLASSIFY.request(version, GAMES[0], CLASSES)]
    assert ask(Classifier(version, CPU), requests, store)[0].status == "ok"
    with pytest.raises(WorkError, match="float32"):
        ask(Classifier(version, HALF), requests, store)


def test_an_embedding_that_is_not_a_number_selects_nothing(tmp_path, store):
    folder = scale(save_tiny_classifier(tmp_path / "m", CLASSES), "encoder", float("nan"))
    version = version_of(folder, kind="embed")
    with pytest.raises(WorkError, match="not numbers"):
        ask(EmbeddingModel(version, CPU), requests_for(version), store)


@pytest.mark.parametrize(
    ("setting", "saved_in", "expected"),
    [
        ("auto", "float32", "float32"),
        ("auto", None, "float32"),
        ("auto", "float16", "float32"),
        ("auto", "bfloat16", "bfloat16"),
        ("float16", "float32", "float16"),
    ],
)
def test_on_cuda_a_classifier_is_rounded_only_if_asked(
    tmp_path, monkeypatch, setting, saved_in, expected
):
    """The choice is CUDA's, and the weights go to the CPU."""
    monkeypatch.setattr(Hardware, "chosen_device", lambda _: "cuda")
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(
        "mmd3_assets.models.local.loading.device_maps_for", lambda *_, **__: ["cpu"]
    )
    with_config(dtype=saved_in)(save_tiny_classifier(tmp_path, CLASSES))
    version = pin(ModelEntry(spec=f"hf:{tmp_path}"), Settings())
    assert str(load_classifier(version, Hardware(dtype=setting))[1].dtype) == f"torch.{expected}"


def spill_from_the_gpu(*_):
    from transformers import BitsAndBytesConfig
    from transformers.quantizers.quantizer_bnb_4bit import Bnb4BitHfQuantizer

    quantiser = Bnb4BitHfQuantizer(BitsAndBytesConfig(load_in_4bit=True))
    quantiser.validate_environment(device_map={"model": 0, "lm_head": "cpu"})


def run_out_of_memory(*_):
    raise MemoryError


@pytest.mark.parametrize(
    ("quantisation", "fault"),
    [("nf4", spill_from_the_gpu), ("nf4", run_out_of_memory), ("none", run_out_of_memory)],
)
def test_only_an_unquantised_model_that_is_too_large_is_told_to_quantise(
    tmp_path, monkeypatch, quantisation, fault
):
    monkeypatch.setattr("mmd3_assets.models.local.loading.first_that_loads", fault)
    with pytest.raises(WorkError, match="smaller model") as raised:
        load_network(version_of(save_tiny_model(tmp_path), quantisation=quantisation), CPU)
    advice = str(raised.value).replace(str(tmp_path), "")
    assert ("quantis" in advice) == (quantisation == "none")


def test_xlnet_is_not_asked_to_write(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        load_network(version_of(save_tiny_model(tmp_path, "xlnet")), CPU)
