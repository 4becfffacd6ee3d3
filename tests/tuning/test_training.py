import json
from dataclasses import replace

import pytest

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.storage import Store
from mmd3_assets.tuning.adapters import CONFIG, WEIGHTS, CannotTune, StoredAdapter, TrainingData
from tests.models.local_models import (
    CPU,
    THINKING_TEMPLATE,
    replies_of,
    save_tiny_model,
    version_of,
)
from tests.tuning.making import examples_for, job_for, weights_of


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("tiny"), hidden_size=64, initializer_range=0.1)
    return version_of(folder, "zero-shot")


def train(job):
    from mmd3_assets.tuning.training import train

    return train(job)


def interfere(monkeypatch, before):
    """Call `before(loss, lessons)` ahead of each forward pass."""
    from mmd3_assets.tuning.loss import AnswerLoss

    forward = AnswerLoss._loss

    def interfering(loss, lessons, **others):
        before(loss, lessons)
        return forward(loss, lessons, **others)

    monkeypatch.setattr(AnswerLoss, "_loss", interfering)


@pytest.mark.slow
@pytest.mark.model
@pytest.mark.long
def test_a_real_model_learns_through_the_four_bit_path(tmp_path, store, smallest_chat_model):
    from mmd3_assets.models.local.resident import release

    version = version_of(smallest_chat_model, "zero-shot", quantisation="nf4")
    invented = ["Zorblat", "Quiffle", "Marnix"]
    examples = examples_for(version, answers=invented)
    requests = [replace(request, single_line=False) for request, _ in examples]
    before = replies_of(LocalModel(version, CPU), requests)
    assert not any(word in reply.raw for word in invented for reply in before)

    recipe = {"epochs": 16, "learning_rate": 2e-3, "optimiser": "paged_adamw_8bit"}
    files, outcome = train(
        job_for(version, tmp_path, TrainingData(examples), micro_batch=3, **recipe)
    )
    assert outcome["losses"][-1]["train_loss"] < outcome["losses"][0]["train_loss"] / 10
    config = json.loads(files[CONFIG])
    assert (config["base_model_name_or_path"], config["revision"]) == (
        version.source,
        version.revision,
    )

    adapter = StoredAdapter(store, "key")
    folder = adapter.fetch(adapter.save(files, outcome)["files"], tmp_path)
    after = replies_of(LocalModel(version, CPU, adapter=folder), requests)
    release()
    # Only the end token can stop these replies before their cap.
    assert [(reply.raw, reply.status) for reply in after] == [(word, "ok") for word in invented]


@pytest.mark.parametrize("optimiser", ["adamw", "paged_adamw_8bit"])
def test_a_killed_training_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch, optimiser):
    # At this rank a matrix is large enough for its optimiser state to be held in 8 bits.
    recipe = {"optimiser": optimiser, "dropout": 0.1, "rank": 64}
    whole, expected = train(job_for(tiny, tmp_path / "whole", **recipe))
    passes = []

    def count(loss, lessons):
        passes.append(lessons)
        if len(passes) == 6 * 3 + 2:  # Six items measured, two epochs, and some of the third.
            raise KeyboardInterrupt

    interfere(monkeypatch, count)
    with pytest.raises(KeyboardInterrupt):
        train(job_for(tiny, tmp_path, **recipe))
    passes.clear()
    resumed, outcome = train(job_for(tiny, tmp_path, **recipe))
    assert len(passes) == 6
    assert (resumed[WEIGHTS], outcome["losses"]) == (whole[WEIGHTS], expected["losses"])


def test_a_training_that_moves_to_mps_starts_again_with_adamw(tiny, tmp_path, monkeypatch):
    job = job_for(tiny, tmp_path, epochs=1, optimiser="paged_adamw_8bit")
    assert train(job)[1]["optimiser"] == "paged_adamw_8bit"
    monkeypatch.setattr("mmd3_assets.tuning.recipes.bitsandbytes_runs", lambda _: False)
    files, outcome = train(job)
    assert outcome["optimiser"] == "adamw"
    assert files[WEIGHTS] == train(job_for(tiny, tmp_path / "plain", epochs=1))[0][WEIGHTS]


def test_tuning_closes_the_reasoning_that_a_template_opens(tmp_path):
    folder = save_tiny_model(tmp_path / "base", chat=THINKING_TEMPLATE, hidden_size=64)
    version = version_of(folder, "zero-shot")
    data = TrainingData(examples_for(version, answers=["Kite"]))
    job = job_for(version, tmp_path, data, epochs=40, learning_rate=2e-2, rank=16)
    for name, content in train(job)[0].items():
        (tmp_path / name).write_bytes(content)
    [reply] = replies_of(LocalModel(version, CPU, adapter=tmp_path), [data.train[0][0]])
    assert (reply.raw, reply.status) == ("\n</think>\n\nKite", "ok")


def test_a_damaged_checkpoint_starts_again(tiny, tmp_path, caplog):
    job = job_for(tiny, tmp_path, epochs=1)
    first, _ = train(job)
    job.checkpoint.write_bytes(job.checkpoint.read_bytes()[:-10])
    assert train(job)[0][WEIGHTS] == first[WEIGHTS]
    assert "damaged" in caplog.text


def test_another_seed_gives_another_adapter(tiny, tmp_path):
    trained = (train(job_for(tiny, tmp_path / str(seed), seed=seed, epochs=1)) for seed in (0, 1))
    assert len({files[WEIGHTS] for files, _ in trained}) == 2


@pytest.mark.parametrize(("room", "micro_batch"), [(2, 2), (0, 1)])
def test_out_of_memory_keeps_the_effective_batch(tiny, tmp_path, monkeypatch, room, micro_batch):
    import torch

    expected, _ = train(job_for(tiny, tmp_path / "roomy", micro_batch=4))

    def run_out(loss, lessons):
        fits = len(lessons) <= room or loss._network.is_activation_checkpointing
        if torch.is_grad_enabled() and not fits:
            for parameter in loss._network.parameters():  # What a failed pass leaves behind.
                parameter.grad = torch.ones_like(parameter) if parameter.requires_grad else None
            raise torch.OutOfMemoryError("CUDA out of memory.")

    interfere(monkeypatch, run_out)
    files, outcome = train(job_for(tiny, tmp_path, micro_batch=4))
    assert outcome["micro_batch"] == micro_batch
    assert (weights_of(files) - weights_of(expected)).norm() < 1e-3 * weights_of(expected).norm()


def test_no_memory_at_all_says_what_to_do(tiny, tmp_path, monkeypatch):
    def run_out(loss, lessons):
        raise MemoryError

    interfere(monkeypatch, run_out)
    with pytest.raises(WorkError, match="out of memory on a single item"):
        train(job_for(tiny, tmp_path))


def test_it_stops_early_and_keeps_the_best_epoch(tiny, tmp_path):
    examples = examples_for(tiny)
    data = TrainingData(examples, [(request, "#%&@#%&@#%&@#%&@") for request, _ in examples])
    files, outcome = train(job_for(tiny, tmp_path, data, epochs=30, patience=2))
    losses, kept = [row["valid_loss"] for row in outcome["losses"]], outcome["kept_epoch"]
    assert len(losses) - 1 == kept + 2 < 30
    assert losses[kept] == min(losses[1:])
    shorter, _ = train(job_for(tiny, tmp_path / "shorter", data, epochs=kept, patience=2))
    assert files[WEIGHTS] == shorter[WEIGHTS]


def test_an_item_too_long_is_counted_and_never_cut(tiny, tmp_path):
    long = (Request(prompt="word " * 3000), "Kite")
    data = TrainingData([long, *examples_for(tiny)])
    assert train(job_for(tiny, tmp_path, data, epochs=1))[1]["too_long"] == 1
    with pytest.raises(CannotTune, match="No training item fits"):
        train(job_for(tiny, tmp_path, TrainingData([long])))


def test_an_adapter_on_object_storage_is_fetched_and_verified(tmp_path):
    adapter = StoredAdapter(Store(f"memory://{tmp_path.name}"), "key")
    assert adapter.record() is None
    digests = adapter.save({WEIGHTS: b"weights", CONFIG: b"{}"}, {})["files"]
    local = adapter.fetch(digests, tmp_path) / WEIGHTS
    local.write_bytes(b"spoilt")
    assert (adapter.fetch(digests, tmp_path) / WEIGHTS).read_bytes() == b"weights"
    local.unlink()
    (adapter.folder / WEIGHTS).write_bytes(b"spoilt")
    with pytest.raises(WorkError, match="train it anew"):
        adapter.fetch(digests, tmp_path)
    assert adapter.record() is None
