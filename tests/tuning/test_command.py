"""`mmd3 run --tune` on the sample, with a tiny model and with a scripted host."""

import json
import shutil

import pytest

from mmd3_assets.tuning.adapters import RECORD
from tests.commands import oracle
from tests.models.local_models import save_tiny_model
from tests.scripted_openai import ScriptedOpenAI, error

pytestmark = pytest.mark.slow

TWO_SUBSETS = ("--subset", "en-US", "--subset", "en-IN")
ONE_CELL = ("--subset", "en-US", "--task", "twp")
NO_WAITING = "[endpoints.default]\npoll_seconds = 0.01\n"
HOSTED = ("run", "--model", "openai:chat")


@pytest.fixture
def server(sample, monkeypatch):
    """Only a tuned model knows the answers."""
    knowing = oracle(sample.table("items"))
    with ScriptedOpenAI(lambda c: knowing(c) if c.body["model"] != "chat" else "no") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        sample.settings(NO_WAITING)
        yield server


def answer_counts(project):
    return project.table("predictions").groupby(["tuned_on", "subset"]).size().to_dict()


def trained_on(server, job):
    lines = server.files[job["training_file"]].splitlines()
    return [json.loads(line)["messages"][0]["content"] for line in lines]


def test_a_local_model_from_the_flag_to_an_adapter_of_ones_own(sample, tmp_path):
    base = f"hf:{save_tiny_model(tmp_path / 'tiny', hidden_size=64)}"
    sample.settings("[tuning]\nepochs = 1\n")
    command = ("run", "--model", base, "--subset", "en-US", "--tune", "--limit", 3)
    adapters = sample.home / "store" / "files" / "adapters"
    assert "tws.en-US: as for twp.en-US" in sample(*command, "--dry-run").err
    assert not adapters.exists()

    ran = sample(*command)
    assert all(heading in ran.out for heading in ("PT", "FT", "Δ"))
    assert "test targets also occur in training" in ran.err
    assert answer_counts(sample) == {("", "en-US"): 6, ("en-US", "en-US"): 6}
    assert "no_test_leak" in (sample.home / "store/files/reports/sample.html").read_text()
    [folder] = adapters.iterdir()  # The primed tasks share one.
    record = json.loads((folder / RECORD).read_text())
    assert (record["quantisation"], record["recipe"]["epochs"]) == ("nf4", 1)
    assert record["base_revision"] and record["data_fingerprint"]
    assert {path.suffix for path in folder.iterdir()} == {".digests", ".json", ".safetensors"}

    assert "already trained" in sample(*command, "--dry-run").err
    assert "Making" not in sample("run", *command[3:]).err  # The home's model keeps its recipe.
    assert "Making" not in sample(*command[:-1], 2).err  # A smaller limit drops no answer.

    own = ("run", "--model", base, "--adapter", shutil.copytree(folder, tmp_path / "mine"))
    assert "only test" in sample(*own, "--split", "all", expect=2).err
    sample(*own, *ONE_CELL, "--limit", 3, "--quantisation", "nf4")
    answers = sample.table("predictions").query("task == 'twp'").sort_values("clip_id")
    mine = answers[answers["model"].str.contains("adapter")]
    assert mine["raw"].tolist() == answers.query("tuned_on == 'en-US'")["raw"].tolist()


def test_transfer_and_pools_on_a_host(sample, server):
    command = (*HOSTED, *TWO_SUBSETS, "--task", "twp")
    ran = sample(*command, "--transfer", "--tune-on", "en-in+en-US", "--limit", 5)
    assert "en-US + en-IN" in ran.out
    tuned_on = ("", "en-US", "en-IN", "en-US+en-IN")
    expected = {(t, s): 5 for t in tuned_on for s in ("en-US", "en-IN")}
    # Two of the five are by speakers who are kept for training.
    assert answer_counts(sample) == expected | {(t, "en-IN"): 3 for t in tuned_on[1:]}

    items = sample.table("items").query("subset in ('en-US', 'en-IN')")
    prompts = trained_on(server, list(server.tuning_jobs.values())[-1])
    shown = items[[any(text in prompt for prompt in prompts) for text in items["text"]]]
    tested = items["clip_id"].isin(sample.table("predictions").query("tuned_on != ''")["clip_id"])
    assert set(shown["subset"]) == {"en-US", "en-IN"}
    assert set(shown["cluster"]).isdisjoint(items.loc[tested, "cluster"])

    sample(*command, "--tune")
    sample(*command, "--tune", "--limit", 2)
    counts = answer_counts(sample)
    unseen = items[~items["cluster"].isin(shown["cluster"])]
    tested = len(unseen.query("subset == 'en-US' and split == 'test'"))
    assert (counts["en-US", "en-US"], counts["en-US", "en-IN"]) == (tested, 3)
    assert len(server.tuning_jobs) == 3
    answers = sample.table("predictions")
    assert answers["correct"].equals(answers["tuned_on"] != "")


def test_a_changed_split_takes_tuned_answers_out_of_the_results(sample, server):
    sample(*HOSTED, *ONE_CELL, "--tune")
    sample.settings(NO_WAITING + '[data]\nsplit_by = "pair"\n')
    assert "training data have changed" in sample(*HOSTED, *ONE_CELL).err
    assert set(sample.table("predictions")["tuned_on"]) == {""}
    sample(*HOSTED, *ONE_CELL, "--tune")
    assert set(sample.table("predictions")["tuned_on"]) == {"", "en-US"}
    assert len(server.tuning_jobs) == 2


def test_a_leak_stops_the_training(sample, server, monkeypatch):
    leaky = property(lambda recipe: ("train", "test"))
    monkeypatch.setattr("mmd3_assets.settings.models.Recipe.trained_splits", leaky)
    assert "no_test_leak" in sample(*HOSTED, *ONE_CELL, "--tune", expect=1).err
    assert not server.files
    assert set(sample.table("predictions")["tuned_on"]) == {""}


def test_a_refusal_fails_nothing_and_is_tried_again_later(sample, server):
    server.before = lambda call: error(403, "Closed.") if "fine_tuning" in call.path else None
    ran = sample(*HOSTED, *TWO_SUBSETS, "--tune", "--limit", 2)
    assert ran.err.count("Tune an open model instead") == len(server.files) == 1
    server.before = lambda call: None
    sample(*HOSTED, *ONE_CELL, "--tune", "--limit", 2)
    assert ("en-US", "en-US") in answer_counts(sample)


def test_each_seed_is_a_model_of_one_family(project):
    seeds = ("--seed", 0, "--seed", 1)
    added = project("models", "add", "openai:chat", "--name", "mine", "--tune", *seeds).out.split()
    listed = project("models", "list", "--format", "jsonl").out.splitlines()
    assert len(set(added)) == 2
    assert [json.loads(line)["family"] for line in listed] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--tune", "--split", "all"), "only test"),
        (("--seed", 1), "Add --tune"),
        (("--tune", "--protocol", "paper", "--preset", "quick"), "the paper's recipe"),
        (("--tune-on", "en-US+en-XX"), "no subset 'en-XX'"),
        (("--tune", "--adapter", "."), "Choose one"),
    ],
)
def test_flags_that_are_refused(project, flags, said):
    assert said in project(*HOSTED, *flags, expect=2).err
