from dataclasses import replace

import pytest

from mmd3_assets.models.asking import ask
from mmd3_assets.models.local.classifier import Classifier
from mmd3_assets.pipeline.models import pin
from mmd3_assets.settings.models import Hardware, ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.tasks.labelled import CLASSIFY
from mmd3_assets.tuning.adapters import Tie, TrainingData
from tests.models.local_models import GAMES, save_tiny_classifier
from tests.tuning.making import job_for

pytestmark = [pytest.mark.model, pytest.mark.slow]
CLASSES = ("a", "b")


@pytest.mark.parametrize(
    ("architecture", "dtype"),
    [("bert", "float16"), ("distilbert", "float16"), ("llama", "bfloat16"), ("xlnet", "float32")],
)
def test_a_classifier_learns_its_items(tmp_path, store, architecture, dtype):
    from mmd3_assets.tuning.training import train

    folder = save_tiny_classifier(tmp_path / "m", CLASSES, architecture, initializer_range=0.2)
    version, hardware = (
        pin(ModelEntry(spec=f"hf:{folder}"), Settings()),
        Hardware(device="cpu", dtype=dtype),
    )
    requests, labels = (
        [CLASSIFY.request(version, game, CLASSES) for game in GAMES[:4]],
        list("abba"),
    )
    ties = [Tie(True, str(n), "") for n in range(4)]
    data = TrainingData(list(zip(requests, labels, strict=True)), ties=ties)
    job = job_for(version, tmp_path, data, epochs=25, learning_rate=0.01, pull=0.1)
    files, outcome = train(replace(job, hardware=hardware))
    assert outcome["dtype"] == dtype
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    tuned = Classifier(version, hardware, adapter=(tmp_path, "tuned"))
    assert [reply.raw for reply in ask(tuned, requests, store)] == labels
