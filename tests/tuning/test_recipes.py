import subprocess
import sys

import pytest

from mmd3_assets.models.local.quantising import bitsandbytes_runs
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.models import PRESETS, Hardware, Recipe
from mmd3_assets.settings.root import Settings
from mmd3_assets.tuning.recipes import RecipeChoice, with_recipes

BASE = ModelVersion(name="m", family="m", kind="hf", source="some/model")


def protocols(version=BASE, tuning=None, **choice):
    settings = Settings(hardware={"device": "cpu"}, tuning=tuning or {})
    return [tuned.protocol for tuned in with_recipes(version, RecipeChoice(**choice), settings)]


def test_quick_qlora_is_the_default_on_a_cpu():
    assert protocols() == [ModelProtocol(quantisation="nf4", tuning=PRESETS["quick"])]


def test_the_papers_recipe():
    [protocol] = protocols(preset="paper", tuning={"preset": "quick"})
    recipe = protocol.tuning
    assert (recipe.epochs, recipe.batch, recipe.learning_rate) == (20, 16, 2e-4)
    assert (protocol.quantisation, recipe.optimiser) == ("nf4", "paged_adamw_8bit")
    assert recipe.trained_splits == ("train", "valid")


def test_each_seed_and_each_number_makes_another_model():
    made = [*protocols(seeds=(0, 1, 1)), *protocols(tuning={"epochs": 9})]
    assert len({protocol.key for protocol in made}) == len(made) == 3


def test_a_model_keeps_its_recipe_unless_a_flag_changes_it():
    tuned = BASE.model_copy(update={"protocol": ModelProtocol(tuning=Recipe(epochs=9, seed=4))})
    assert protocols(tuned, tuning={"epochs": 2}) == [tuned.protocol]
    assert protocols(tuned, seeds=[5])[0].tuning == Recipe(epochs=9, seed=5)
    assert protocols(tuned, preset="paper")[0].tuning == PRESETS["paper"].model_copy(
        update={"seed": 4}
    )


@pytest.mark.parametrize("update", [{"kind": "embed"}, {"kind": "import"}, {"adapter": "/mine"}])
def test_some_models_get_no_recipe(update):
    assert protocols(BASE.model_copy(update=update)) == [ModelProtocol()]


def test_plain_lora_where_bitsandbytes_cannot_run(monkeypatch, caplog, request):
    monkeypatch.setitem(sys.modules, "bitsandbytes.functional", None)
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    bitsandbytes_runs.cache_clear()
    request.addfinalizer(bitsandbytes_runs.cache_clear)
    [protocol] = protocols(preset="paper")
    assert (protocol.quantisation, protocol.tuning.optimiser) == ("none", "adamw")
    assert "plain LoRA" in caplog.text


def test_the_papers_recipe_falls_back_to_adamw_on_mps(monkeypatch, caplog):
    monkeypatch.setattr(Hardware, "chosen_device", lambda _: "mps")
    monkeypatch.setattr("mmd3_assets.tuning.recipes.bitsandbytes_runs", lambda _: True)
    assert protocols(preset="paper", quantisation="nf4")[0].tuning.optimiser == "adamw"
    assert "no 8-bit optimiser here (mps)" in caplog.text


def test_the_stages_import_no_torch():
    script = "import sys, mmd3_assets.runner.evaluate; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
