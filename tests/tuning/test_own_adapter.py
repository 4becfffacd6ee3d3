"""An adapter that is given by its folder never passes on what it was trained on."""

import json
import shutil

import pytest

from tests.commands import Project
from tests.models.local_models import save_tiny_classifier
from tests.tuning.test_labelled import LABELS, games

pytestmark = [pytest.mark.model, pytest.mark.slow]
TRAINED, TESTED = 32, 80


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A home in which an adapter has learnt to answer every item, with its base and folder."""
    project = Project(tmp_path_factory.mktemp("trained"))
    games(TRAINED, TESTED).to_csv(project.folder / "games.csv", index=False)
    base = save_tiny_classifier(project.folder / "tiny", LABELS, initializer_range=0.2)
    project.settings("[tuning]\nepochs = 12\nlearning_rate = 0.01\npull = 0.1\n")
    project("run", "--corpus=games.csv", f"--model=hf:{base}", "--tune", "--preset=parity")
    (folder,) = (project.home / "store/files/adapters").iterdir()
    return project, base, folder


@pytest.fixture
def judge(trained, project):
    """Evaluates a copy of the adapter in another home. Gives its verdict and its n by variety."""
    _, base, folder = trained

    def judged(items, *flags, without=()):
        copy = project.folder / "mine"
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(*without))
        items.to_csv(project.folder / "other.csv", index=False)
        model = (f"--model=hf:{base}", "--adapter", copy)
        project("run", "--corpus=other.csv", *model, *flags)
        return verdict_and_sizes(project)

    return judged


def verdict_and_sizes(project):
    (model,) = json.loads(project("gate", "--format=json", expect=(0, 4)).out)["models"]
    return model["verdict"], project.table("metrics")["n"].tolist()


def test_trained_rows_are_left_out_under_other_ids_case_and_splits(judge, project):
    items = games(TRAINED, TESTED).drop(columns="split")
    items = items.assign(id=items.index + 5000, pair_id=items["pair_id"] + 1000)
    is_trained = items["pair_id"] < 1000 + TRAINED
    items.loc[is_trained, "text"] = items["text"].str.upper() + "!"
    assert judge(items) == ("pass", [TESTED, TESTED])
    assert project.table("metrics")[["left_out", "missing"]].values.tolist() == [[TRAINED, 0]] * 2

    shutil.rmtree(project.folder / "mine")
    items[1:].to_csv(project.folder / "other.csv", index=False)
    project("build", "--corpus=other.csv")
    assert verdict_and_sizes(project) == ("pass", [TESTED, TESTED])


def test_a_new_wording_of_a_trained_row_is_left_out_too(judge):
    items = games(TRAINED, TESTED).drop(columns="split")
    items.loc[(items["variety"] == "en-IN") & (items["pair_id"] < TRAINED), "text"] += " only"
    assert judge(items) == ("pass", [TESTED, TESTED])


def test_trained_rows_alone_cannot_pass(judge, project):
    project.settings("[gate]\nmargin = 0.5\n")
    assert judge(games(0, TRAINED))[0] == "review"
    assert set(project.table("gate")["cause"]) == {"seen"}


@pytest.mark.parametrize(("train", "verdict"), [(TRAINED, "pass"), (0, "review")])
def test_a_folder_without_digests_passes_only_on_the_split_that_it_had(judge, train, verdict):
    assert judge(games(train, TRAINED + TESTED - train), without=["*.digests"])[0] == verdict


def test_the_home_knows_its_adapter_by_the_weights_alone(judge, trained, project):
    shutil.copytree(trained[2], project.home / "store/files/adapters" / trained[2].name)
    assert judge(games(0, TRAINED + TESTED), without=["mmd3_*"]) == ("pass", [TESTED, TESTED])


@pytest.mark.parametrize("split", ["test", "all"])
def test_an_outside_adapter_is_scored_on_the_test_split_alone(judge, split):
    items = games(TRAINED, TESTED)
    assert judge(items, "--split", split, without=["mmd3_*"]) == ("pass", [TESTED, TESTED])
