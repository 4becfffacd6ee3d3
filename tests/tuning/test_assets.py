"""What the UI does: materialize partitions, with no command around them."""

import dagster as dg
import pytest

from mmd3_assets import Settings, build_definitions
from mmd3_assets.defs.partitions import RANGE_END, RANGE_START, sync_model_partitions
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.workspace import remember_pool
from mmd3_assets.storage import Store
from tests.models.local_models import save_tiny_model

KEYS = [dg.AssetKey(["mmd3", "sample", name]) for name in ("adapters", "tuned_predictions")]


def materialize(project, model, problem, tags=None, **settings):
    settings = Settings(home=project.home, **settings)
    job = build_definitions(settings).resolve_implicit_global_asset_job_def()
    with dg.instance_for_test() as instance:
        sync_model_partitions(instance, Store(settings.store_location))
        tags = dict.fromkeys((RANGE_START, RANGE_END), f"{model}|{problem}") | (tags or {})
        result = job.execute_in_process(instance=instance, asset_selection=KEYS, tags=tags)
    events = result.get_asset_materialization_events()
    return [
        event.materialization.metadata for event in events
    ], result.get_asset_check_evaluations()


def test_a_pool_from_the_settings_shows_its_loss_and_checks(sample, tmp_path):
    sample.settings("[tuning]\nepochs = 1\n")
    base = f"hf:{save_tiny_model(tmp_path / 'tiny')}"
    name = sample("models", "add", base, "--tune", "--quantisation", "none").out.strip()
    tags = {"mmd3/test-on": "en-NG", "mmd3/limit": "2"}
    (adapter, answers), checks = materialize(
        sample, name, "twp.en-US+en-IN", tags, tuning={"pools": ["en-IN+en-US"]}
    )
    assert "data:image/svg" in adapter["loss"].value
    assert "LoRA" in adapter["recipe"].value.split()
    assert (answers["tested on"].value, answers["answers"].value) == ("en-NG", 2)
    assert {(check.check_name, check.partition) for check in checks} == {
        (check, f"{name}|twp.en-US+en-IN") for check in ("no_test_leak", "loss_fell")
    }


@pytest.mark.parametrize("kind", ["embed", "import", "hf"])
def test_a_model_without_a_recipe_is_not_applicable(project, kind):
    store = Store(project.home / "store")
    Registry(store).add(ModelVersion(name="m", family="m", kind=kind, source="never/loaded"))
    remember_pool(store, "en-US+en-NG")
    tables, checks = materialize(project, "m", "tws.en-US+en-NG")
    assert ["not applicable" in metadata for metadata in tables] == [True, True]
    assert [check.passed for check in checks] == [True, True]
