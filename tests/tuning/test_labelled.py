"""Tuning on a labelled file, with a tiny classifier and a tiny language model."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from mmd3_assets.checks.tuning import check_leaks, copies_of_tests
from mmd3_assets.storage import Store
from mmd3_assets.tuning.adapters import RECORD, Tie
from tests.models.local_models import save_tiny_classifier, save_tiny_model

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parent.parent.parent / "docs/guides/tuning.md"
WORDS = {"en-US": ("hot water", "it flies"), "en-IN": ("for tea", "on a string")}
LABELS = ("kettle_and_pot", "kite")


def games(train=32, test=80):
    return pd.DataFrame(
        {
            "pair_id": number,
            "variety": variety,
            "split": "train" if number < train else "test",
            "text": f"{clues[number % 2]} {number}",
            "label": LABELS[number % 2],
        }
        for variety, clues in WORDS.items()
        for number in range(train + test)
    )


def test_a_pass_with_an_adapter_that_plain_peft_loads(project, monkeypatch):
    games().to_csv(project.folder / "games.csv", index=False)
    base = save_tiny_classifier(project.folder / "tiny", LABELS, initializer_range=0.2)
    project.settings("[tuning]\nepochs = 20\nlearning_rate = 0.01\npull = 0.1\n")
    command = ["run", "--corpus=games.csv", f"--model=hf:{base}", "--tune", "--preset=parity"]

    assert "hf:./tiny, tuned: pass" in project(*command).out
    (change,) = project.table("gap_changes").itertuples()
    assert (change.form, change.after) == ("en-US+en-IN", pytest.approx(0))
    (model,) = json.loads(project("gate", "--model", change.model, "--format=json").out)["models"]
    assert model["baseline"] == "the untuned model"
    assert {one["form"] for one in model["slices"]} == {change.form}
    assert "Before and after tuning" in next(project.home.glob("store/files/reports/*")).read_text()
    assert "Making" not in project(*command).err

    (folder,) = (project.home / "store/files/adapters").iterdir()
    assert json.loads((folder / RECORD).read_text())["pulled"] == 32
    snippet = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    exec(snippet.replace("ADAPTER_FOLDER", str(folder)), scope := {})
    texts = [f"{clue} 99" for clues in WORDS.values() for clue in clues]
    assert list(map(scope["classify"], texts)) == [*LABELS, *LABELS]
    project("run", "--model", f"hf:{base}", "--adapter", folder)
    own = project.table("metrics").query("model.str.contains('adapter')")
    assert own["value"].tolist() == [1, 1]


def test_a_language_model_learns_labels_on_one_side_or_on_all(project):
    games(8, 4).to_csv(project.folder / "games.csv", index=False)
    base = save_tiny_model(project.folder / "tiny", max_position_embeddings=4096)
    project.settings("[tuning]\nepochs = 2\nquantisation = 'none'\n")
    run = ("run", "--corpus=games.csv", f"--model=hf:{base}")
    project(*run, "--tune-on=en-US")
    assert "The train loss fell" in project(*run, "--tune", "--preset=parity").err
    assert set(project.table("gap_changes")["form"]) == {"en-US", "en-US+en-IN"}
    records = [json.loads(p.read_text()) for p in project.home.glob(f"store/files/*/*/{RECORD}")]
    assert {record.get("pulled") for record in records} == {None, 8}


def test_transfer_tests_each_sides_adapter_on_both(project):
    games(4, 4).to_csv(project.folder / "games.csv", index=False)
    base = save_tiny_classifier(project.folder / "tiny", LABELS)
    project("run", "--corpus=games.csv", f"--model=hf:{base}", "--transfer")
    cells = project.table("metrics").query("tuned_on in ['en-US', 'en-IN']")
    assert set(cells["tuned_on"] + " " + cells["subset"]) == {
        f"{trained} {tested}" for trained in WORDS for tested in WORDS
    }


def test_the_advice_leads_on_where_there_is_nothing_to_train_on(project):
    base = save_tiny_classifier(project.folder / "tiny", LABELS)
    project.settings("[tuning]\nepochs = 1\n")

    def advised(items, model, *flags):
        items.drop(columns="pair_id").to_csv(project.folder / "games.csv", index=False)
        project("run", "--corpus=games.csv", "--model", model, *flags)
        named = ["--model", model] * (not flags)
        (judged,) = json.loads(project("gate", *named, "--format=json", expect=4).out)["models"]
        return judged["next"][0]

    items = games(4, 4).query("split == 'test' or variety == 'en-IN'")
    command = shlex.split(advised(items, f"hf:{base}", "--tune")["command"])[1:]
    assert "none was pulled" in " ".join(project(*command).err.split())
    tuned = command[command.index("--model") + 1]
    step = advised(games(0, 4), tuned)
    assert "--adapter" in step["words"] and not step["command"]  # Only the user knows the folder.


def test_the_sides_of_a_pair_are_one_item():
    items = games(2, 1).rename(columns={"variety": "subset", "label": "target"}).astype("str")
    items = items.assign(clip_id=items.index.astype("str"), source="")
    assert check_leaks(items.query("split == 'train'"), items).passed
    moved = items.assign(split=["train", "train", "test", "train", "train", "train"])
    assert check_leaks(moved.query("split == 'train'"), moved).offenders == ["5"]
    items.loc[0, "text"] = items["text"][2]
    assert copies_of_tests(items) == {("", "0")}


def test_an_item_is_pulled_to_its_pair_or_else_to_its_target():
    import torch

    from mmd3_assets.tuning.loss import Lesson, pull_on, set_anchors

    ties = [(True, "a", "x"), (True, "b", "x"), (False, "a", "x"), (False, "c", "x")]
    lessons = [Lesson([], answer=[0], tie=Tie(*tie)) for tie in (*ties, (False, "d", "y"))]
    states = torch.tensor([[1.0, 0], [0, 1], [0, 1], [1, 1], [1, 0]])
    assert (pull_on(states, lessons, 5), set_anchors(lessons)) == (0, 2)
    assert [one.anchor.tolist() for one in lessons[:4]] == [[1, 0], [0, 1], [1, 0], [0.5, 0.5]]
    assert pull_on(states, lessons, 5).item() == pytest.approx(5, abs=1e-5)


def test_parity_learns_from_rewrites_of_the_train_split_and_not_from_controls(project):
    rows = games(8, 4).query("variety == 'en-US'").drop(columns=["variety", "pair_id"])
    # The first train row's rewrite is a test row's text.
    texts = ["hot water 8", *("so " + rows["text"][1:])]
    rows.loc[0, "text"] = "warm water 8"
    rows.assign(id=rows.index + 2).to_csv(project.folder / "games.csv", index=False)
    pd.DataFrame({"id": rows.index + 2, "text": texts}).to_csv(project.folder / "mine.csv")
    base = save_tiny_classifier(project.folder / "tiny", LABELS)
    project.settings('[tuning]\nepochs = 1\n[rewrites.mine]\nfile = "mine.csv"\n')
    run = ("run", "--corpus=games.csv", f"--model=hf:{base}", "--rewrite=mine")
    project(*run, "--tune", "--preset=parity")
    store = Store(project.home / "store")
    (corpus,) = store.records("corpora").names()
    (adapter,) = store.tables.under((corpus, "adapters"))
    learnt = store.tables.read(adapter, "rows").groupby("subset")["clip_id"].agg(sorted)
    assert learnt.to_dict() == {"mine": list("3456789"), "original": list("3456789")}
    assert adapter.info["facts"]["pulled"] == 7
    tuned = project.table("metrics").query("tuned_on == 'mine+original'")
    assert set(tuned["subset"]) == {"original", "mine", "mine-typos"}


def test_a_label_that_training_lacks_is_named_before_any_training(project):
    rows = games()
    rows[(rows["split"] == "test") | (rows["label"] != "kite")].to_csv(project.folder / "games.csv")
    base = save_tiny_classifier(project.folder / "tiny", LABELS)
    said = project("run", "--corpus=games.csv", f"--model=hf:{base}", "--tune", "--dry-run").err
    assert "No item to tune on has these labels" in said and "kite" in said
