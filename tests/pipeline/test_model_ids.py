"""Results are stored under a model's id, so a name can move and nothing else has to."""

import re
import subprocess
import sys
import threading

import pandas as pd
import pytest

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


def test_notes_on_votes_show_the_ids_of_the_sheet(sample):
    bring(sample, 3)
    bring(sample, 5)
    sample("errors", "sheet", "--model", "mine", "--output", "sheet.csv")
    row = pd.read_csv(sample.folder / "sheet.csv", dtype=str).head(1)
    for label in ("AD", "CC", "AD"):
        row.assign(label=label).to_csv(sample.folder / "filled.csv", index=False)
        said = sample("errors", "import", "filled.csv", "--reviewer", "a model").err
    assert row["id"][0] in "".join(said.split()) and "mine~2" not in said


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


def lose_record(project, model_id):
    paths = list(project.home.glob(f"store/**/models/{model_id}.json*"))
    assert len(paths) == 2
    for path in paths:
        path.unlink()


def test_a_later_version_gets_neither_the_answers_nor_the_number_of_a_lost_one(sample):
    sample("import", sample.answers({"en-US": 3, "en-IN": 3}), "--model", "mine")
    bring(sample, 5)
    lose_record(sample, "mine")
    assert "record of mine@1" in " ".join(sample("gate", expect=1).err.split())
    sample("models", "remove", "mine@1")
    bring(sample, 7)
    assert correct(sample) == {"mine@2": 5, "mine": 7}
    assert set(sample.table("predictions")["subset"]) == {"en-US"}


def test_a_damaged_version_keeps_its_number(sample):
    bring(sample, 3)
    bring(sample, 5)
    (sample.home / "store/records/models/mine.json").write_text("")
    sample("import", sample.answers({"en-US": 7}), "--model", "mine", expect=1)
    for damage in Registry(store_of(sample)).damage():
        damage.restore()
    assert correct(sample) == {"mine@1": 3, "mine@2": 5, "mine": 7}


def test_removing_a_lost_name_leaves_the_earlier_version(sample):
    bring(sample, 3)
    bring(sample, 5)
    lose_record(sample, "mine~2")
    sample("models", "remove", "mine")
    assert correct(sample) == {"mine@1": 3}


def test_an_import_under_a_lost_name_takes_its_id_and_is_held(sample):
    bring(sample, 3)
    bring(sample, 5)
    lose_record(sample, "mine~2")
    bring(sample, 6, "mine", "--replace")
    returned = Registry(store_of(sample)).all()["mine"]
    assert (returned.id, returned.replaces_lost) == ("mine~2", True)


def test_a_model_that_was_removed_under_two_names_returns_to_the_one_that_is_asked_for(store):
    version = ModelVersion(name="second", family="", kind="openai", source="a")
    for name in ("first", "second"):
        store.records("retired_models").put(name, {"name": name, "identity": version.identity})
    assert Registry(store).add(version).id == "second"


def test_a_withdrawn_registration_leaves_its_earlier_results_accounted_for(sample):
    bring(sample, 3)
    bring(sample, 5, "other")
    Registry(store_of(sample)).withdraw("mine")
    assert correct(sample) == {"other": 5}


@pytest.mark.slow
@pytest.mark.dagster
def test_two_imports_under_one_name_at_once_each_show_their_own(sample):
    files = {right: sample.answers({"en-US": right}, name=f"{right}.csv") for right in (11, 33)}
    command = [sys.executable, "-m", "mmd3_assets", "import", "--model", "mine"]
    running = [
        subprocess.Popen([*command, file], cwd=sample.folder, stdout=subprocess.PIPE, text=True)
        for file in files.values()
    ]
    shown = [process.communicate()[0] for process in running]
    scores = [re.findall(r"\(reference\) +(\S+)", out) for out in shown]
    assert scores == [["25.0%"], ["75.0%"]]
