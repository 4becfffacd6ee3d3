"""Results are stored under a model's id, so a name can move and nothing else has to."""

import threading

import pandas as pd

from mmd3_assets.defs.partitions import PartitionKeys
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.storage import Store
from mmd3_assets.storage.lock import only_one_process
from tests.migration.old_stores import contents_of


def bring(project, right, name="mine", *flags):
    return project("import", project.answers({"en-US": right}), "--model", name, *flags)


def store_of(project):
    return Store(project.home / "store")


def ids(project):
    return {name: version.id for name, version in Registry(store_of(project)).all().items()}


def correct(project):
    return project.table("predictions").groupby("model")["correct"].sum().to_dict()


def test_a_new_import_takes_the_name_and_leaves_the_earlier_answers_where_they_are(sample):
    bring(sample, 3)
    before = {key: kept for key, kept in contents_of(store_of(sample)).items() if "mine" in key}
    bring(sample, 5)
    bring(sample, 7)
    assert ids(sample) == {"mine@1": "mine", "mine@2": "mine~2", "mine": "mine~3"}
    assert before and before.items() <= contents_of(store_of(sample)).items()
    assert correct(sample) == {"mine@1": 3, "mine@2": 5, "mine": 7}


def test_the_ui_shows_a_model_under_its_name(sample):
    bring(sample, 3)
    bring(sample, 5)
    keys = PartitionKeys(store_of(sample))
    assert keys.partition("mine|twp.en-US") == ("mine~2", "twp.en-US")
    assert keys.key(("mine", "twp.en-US")).startswith("mine-1-")


def test_votes_stay_with_the_answers_that_were_reviewed(sample):
    bring(sample, 3)
    sample("errors", "sheet", "--output", "sheet.csv")
    sheet = pd.read_csv(sample.folder / "sheet.csv", dtype=str)
    sheet.assign(label="AD").to_csv(sample.folder / "filled.csv", index=False)
    sample("errors", "import", "filled.csv", "--reviewer", "a model")
    bring(sample, 5)
    assert set(sample.table("errors")["model"]) == {"mine@1"}


def test_a_removed_version_stays_out_when_its_name_is_used_again(sample):
    bring(sample, 3)
    sample("models", "remove", "mine")
    bring(sample, 5)
    assert correct(sample) == {"mine": 5}


def test_a_record_from_a_backup_cannot_hide_a_version(sample):
    bring(sample, 3)
    registry = Registry(store_of(sample))
    backup = registry.with_id("mine")
    bring(sample, 5)
    registry.put(backup)
    assert correct(sample) == {"mine@mine": 3, "mine": 5}


def test_a_name_that_a_rename_has_freed_gets_none_of_the_old_results(store):
    registry = Registry(store)
    first = registry.add(ModelVersion(name="old", family="", kind="openai", source="a"))
    registry.rename(first.model_copy(update={"name": "new"}), keeping=())
    second = registry.add(ModelVersion(name="old", family="", kind="openai", source="b"))
    assert registry.all()["new"].id == first.id != second.id


def test_an_import_waits_for_the_stores_lock_whichever_home_holds_it(sample):
    answers = sample.answers({"en-US": 3})
    held, seen = threading.Event(), []

    def hold():
        with only_one_process(store_of(sample).root):
            held.set()
            threading.Event().wait(1.5)
            seen.append(ids(sample))

    holder = threading.Thread(target=hold)
    holder.start()
    held.wait()
    sample("import", answers, "--model", "mine")
    holder.join()
    assert seen == [{}] and ids(sample) == {"mine": "mine"}
