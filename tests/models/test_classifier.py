import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import ask
from mmd3_assets.models.local.classifier import Classifier, padded_inputs
from mmd3_assets.models.local.loading import load_classifier
from mmd3_assets.pipeline.models import pin
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.tasks.labelled import CLASSIFY
from tests.models.local_models import CPU, GAMES, save_tiny_classifier, save_tiny_model

pytestmark = pytest.mark.model
CLASSES = ("a", "b", "c", "d")
TEXTS = [game[start:] for game in GAMES for start in (0, 11, 25)]


def replies(folder, texts, store):
    version = pin(ModelEntry(spec=f"hf:{folder}"), Settings())
    return ask(
        Classifier(version, CPU), [CLASSIFY.request(version, t, CLASSES) for t in texts], store
    )


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("bert", {}),
        ("llama", {}),
        ("gpt2", {"pad_token_id": None}),
        ("xlnet", {}),
        ("fnet", {"initializer_range": 0.1}),
        ("convbert", {"embedding_size": 32}),
    ],
)
def test_batches_give_what_the_pipeline_gives_one_at_a_time(
    tmp_path, store, architecture, settings
):
    from transformers import pipeline

    folder = save_tiny_classifier(tmp_path / "model", CLASSES, architecture, **settings)
    expected = [one["label"] for one in pipeline("text-classification", str(folder))(TEXTS)]
    assert [reply.raw for reply in replies(folder, TEXTS, store)] == expected
    assert len(set(expected)) > 1


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "distilbert"])
@pytest.mark.parametrize("onednn", [True, False])
def test_narrowing_the_last_layer_keeps_the_scores(tmp_path, monkeypatch, architecture, onednn):
    import torch

    monkeypatch.setattr("mmd3_assets.models.local.packing.prefers_onednn", lambda: onednn)
    version = pin(
        ModelEntry(spec=f"hf:{save_tiny_classifier(tmp_path, CLASSES, architecture)}"), Settings()
    )
    tokenizer, quick = Classifier(version, CPU).load()
    inputs = padded_inputs(tokenizer(TEXTS)["input_ids"], tokenizer.pad_token_id, "cpu")
    with torch.inference_mode():
        expected = load_classifier(version, CPU)[1](**inputs).logits
        torch.testing.assert_close(quick(**inputs).logits, expected, atol=1e-3, rtol=1e-3)
        assert quick.base_model(**inputs)[0].shape[:2] == (len(TEXTS), 1)


@pytest.mark.parametrize(("architecture", "longest"), [("bert", 20), ("roberta", 19)])
def test_a_text_that_does_not_fit_is_reported_and_not_cut(tmp_path, store, architecture, longest):
    folder = save_tiny_classifier(tmp_path / "m", CLASSES, architecture, max_position_embeddings=20)
    fits, too_long = replies(folder, ["#" * (longest - 2), "#" * (longest - 1)], store)
    assert (fits.status, too_long.status) == ("ok", "failed")
    assert f"has {longest + 1} tokens, but the model reads {longest} at most" in too_long.reason


@pytest.mark.parametrize(
    ("classes", "settings"),
    [(["score"], {}), (CLASSES, {"problem_type": "multi_label_classification"})],
)
def test_a_model_that_gives_no_single_label_is_refused(tmp_path, classes, settings):
    with pytest.raises(InputError, match="not one label for each text"):
        pin(
            ModelEntry(spec=f"hf:{save_tiny_classifier(tmp_path, classes, **settings)}"), Settings()
        )


def test_a_classifier_without_its_tokenizer_is_refused(tmp_path, store):
    for path in save_tiny_classifier(tmp_path / "model", CLASSES).glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="no tokenizer files"):
        replies(tmp_path / "model", TEXTS, store)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "llama"])
def test_texts_of_near_length_share_a_batch_where_padding_changes_nothing(tmp_path, architecture):
    folder = save_tiny_classifier(tmp_path, CLASSES, architecture)
    version = pin(ModelEntry(spec=f"hf:{folder}"), Settings())
    requests = [CLASSIFY.request(version, "#" * length, CLASSES) for length in (5, 9, 200, 7)]
    batches = [sorted(at for at, _ in batch) for batch in Classifier(version, CPU).answer(requests)]
    assert batches == [[2], [0, 1, 3]]


def test_only_a_classifier_has_labels_to_map(tmp_path):
    with pytest.raises(InputError, match="only a sequence classifier"):
        pin(ModelEntry(spec=f"hf:{save_tiny_model(tmp_path)}", labels={"a": "b"}), Settings())


def test_a_classifier_stays_loaded_until_another_takes_its_place(tmp_path):
    first, second = (
        pin(ModelEntry(spec=f"hf:{save_tiny_classifier(tmp_path / name, classes)}"), Settings())
        for name, classes in (("first", CLASSES), ("second", CLASSES[:2]))
    )
    _, network = Classifier(first, CPU).load()
    assert Classifier(first, CPU).load()[1] is network
    assert Classifier(second, CPU).load()[1].config.num_labels == 2
    assert Classifier(first, CPU).load()[1] is not network
