"""A labelled file through the commands, from the first run to a verdict."""

import json
import re
from pathlib import Path

import pytest

from mmd3_assets.models.embedding import SENTENCE_MODEL
from tests.browser import PHONE, chromium, visit
from tests.corpora.labelled.builders import TEAMS, tickets, write_redial
from tests.models.local_models import save_tiny_classifier, save_tiny_model
from tests.scripted_openai import PROBE, ScriptedOpenAI
from tests.stats.builders import only

pytestmark = pytest.mark.slow

DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.fixture
def server(monkeypatch):
    def team(call):
        return re.search(r"about (\w+)", call.text)[1].replace("_", " ").title() + "."

    with ScriptedOpenAI(team) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def save(project, rows):
    rows.to_csv(project.folder / "tickets.csv", index=False)


def test_a_hosted_model_is_estimated_asked_once_and_passes(project, server):
    save(project, tickets(100).rename(columns={"text": "body", "label": "team"}))
    run = ("run", "--corpus", "tickets.csv", "--model", "openai:chat")
    assert "--column text=COLUMN --column label=COLUMN" in project(*run, expect=2).err
    estimate = project(*run, "--column", "text=body", "--column", "label=team", "--dry-run")
    assert ("200" in estimate.out, server.chats) == (True, [])

    project(*run, "--limit", 10)
    asked = project.table("predictions")["clip_id"].str.split("/").str[1]
    assert asked.value_counts().tolist() == [2] * 10
    project("gate", expect=4)
    assert "Indian English (en-IN)" in project(*run).out
    assert len(server.chats) == 200 + PROBE
    project("gate")
    assert "cannot be tuned" in project(*run, "--tune", expect=2).err

    (project.folder / "tickets.csv").rename(project.folder / "moved.csv")
    assert "tickets.csv is gone" in project("gate").err


def test_a_new_instruction_asks_again_and_a_corrected_label_does_not(project, server):
    rows = tickets()
    save(project, rows)
    declared = 'corpus = "own"\n[corpora.own]\nfile = "tickets.csv"\n'
    project.settings(declared)
    project("run", "--model", "openai:chat")
    rows.loc[[0, 40], "label"] = TEAMS[1]
    save(project, rows)
    project("run")
    assert (len(server.chats), project.table("predictions")["correct"].sum()) == (80 + PROBE, 78)
    project.settings(declared + 'instruction = "Route it."')
    assert "has no current results" in project("gate", expect=4).err
    project("run")
    assert len(server.chats) == 160 + PROBE
    assert server.chats[-1].text.startswith("Route it.")


def test_questions_go_out_and_answers_come_back_by_id_alone(project):
    rows = tickets(100).assign(category=["chat", "<b>mail</b>"] * 100)
    save(project, rows)
    questions = project.table("questions", "--corpus", "tickets.csv")
    assert "billing; lost parcel" in json.loads(questions["messages"][0])[0]["content"]
    is_lost = (rows["variety"] == "en-IN") & (rows.index % 4 == 1)
    answers = rows[["id"]].assign(answer=rows["label"].mask(is_lost, "billing"))
    answers.to_csv(project.folder / "answers.csv")
    assert "Accuracy gap by category" in project("import", "answers.csv", "--model", "mine").out
    project("gate", expect=3)
    rates = project.table("label_rates").query("subset == 'en-IN' and label == 'lost_parcel'")
    assert only(rates, metric="recall")[["count", "n", "value"]].tolist() == [25, 50, 0.5]
    assert only(project.table("gaps"))["corpus"].startswith("tickets_")

    with chromium() as browser, visit(browser, Path(project("report").out.strip()), PHONE) as seen:
        assert "25 of 50" in seen.page.inner_text("#labels")
        assert "<b>mail</b>" in seen.page.inner_text("#confounds")
        seen.page.wait_for_selector(".item", state="attached")
        seen.page.select_option("[name=outcome]", "wrong")
        shown = seen.page.inner_text(".item")
        assert all(f"Ticket 1 from {variety}" in shown for variety in ("en-US", "en-IN"))
        assert (seen.errors, seen.scrolls_sideways()) == ([], False)


@pytest.mark.parametrize(
    ("columns", "declared"),
    [({}, 'labels = { 0 = "ham", 1 = "spam" }'), ({"choices": "1|7"}, "")],
)
def test_answers_may_be_coded_as_the_file_codes_its_labels(project, columns, declared):
    rows = tickets().assign(label=[0, 1] * 40, **columns)
    save(project, rows)
    project.settings(f'corpus = "own"\n[corpora.own]\nfile = "tickets.csv"\n{declared}')
    for name, answers in (("coded", rows["label"]), ("foreign", "LABEL_X")):
        rows[["id"]].assign(answer=answers).to_csv(project.folder / "answers.csv")
        said = project("import", "answers.csv", "--model", name).err
        assert ("80 of 80 answers are none of the labels" in said) == (name == "foreign")
    assert project.table("predictions").groupby("model")["correct"].sum().tolist() == [80, 0]


def test_a_bad_row_stops_the_run_before_any_request_until_it_is_mended(project, server):
    rows = tickets()
    rows.loc[43, "label"] = "billing"
    save(project, rows)
    run = ("run", "--corpus", "tickets.csv", "--model", "openai:chat")
    assert "tickets.csv has 1 row with another label" in project(*run, expect=2).err
    assert server.chats == []
    save(project, tickets())
    project(*run)


def test_a_hosted_model_has_room_to_reason(project, server):
    folder = write_redial(project.folder / "redial")
    server.script = lambda call: "First, 9 and 9.\n\nSo: <answer>60 min</answer>"
    project("run", "--corpus", folder, "--model", "openai:chat")
    assert min(call.room for call in server.chats) >= 1024
    right = project.table("predictions").query("correct")["clip_id"]
    assert (len(right), set(right.str[:8])) == (16, {"planning"})


@pytest.mark.model
@pytest.mark.parametrize("task", ["classify", "choose", "answer"])
def test_each_kind_of_local_model_answers_or_is_not_applicable(project, task):
    rows = tickets(4).assign(choices="billing|lost_parcel|other")
    save(project, rows)
    project.settings(f'corpus = "own"\n[corpora.own]\nfile = "tickets.csv"\ntask = "{task}"')
    specs = {
        "writer": f"hf:{save_tiny_model(project.folder / 'writer')}",
        "sorter": f"hf:{save_tiny_classifier(project.folder / 'sorter', map(str.upper, TEAMS))}",
        "all-minilm": f"embed:{SENTENCE_MODEL}",
    }
    ended = project("run", *(f"--model={spec}" for spec in specs.values()))
    answers = project.table("predictions")
    unable = {"classify": [], "choose": ["sorter"], "answer": ["sorter", "all-minilm"]}[task]
    report = Path(project("report").out.strip()).read_text()
    for name in specs:
        assert answers["model"].str.startswith(name).sum() == (0 if name in unable else 8)
        for text in (ended.err, report):
            notice = re.search(rf"{name}\S* is not applicable", text, re.IGNORECASE)
            assert bool(notice) == (name in unable)
    if task != "answer":
        assert set(answers["answer"]) <= {*TEAMS, "other"}
        assert answers[answers["model"].str.startswith("all-minilm")]["correct"].all()


@pytest.mark.model
def test_a_classifier_is_refused_until_its_labels_are_mapped(project):
    save(project, tickets(4))
    spec = f"hf:{save_tiny_classifier(project.folder / 'sorter', ['LABEL_0', 'LABEL_1'])}"
    run = ("run", "--corpus", "tickets.csv", "--model", spec)
    refusal = project(*run, expect=2).err
    assert "has 'LABEL_0', 'LABEL_1', and the corpus has 'billing', 'lost_parcel'" in refusal
    mapping = '{ LABEL_0 = "billing", LABEL_1 = "lost_parcel" }'
    project.settings(f'[[models]]\nspec = "{spec}"\nlabels = {mapping}')
    project(*run)
    assert set(project.table("predictions")["answer"]) <= set(TEAMS)


@pytest.mark.model
@pytest.mark.long
def test_distilbert_is_blocked_on_real_pidgin(project, real_data):
    project("run", "--corpus", real_data / "nollysenti", "--model", DISTILBERT)
    right = project.table("predictions").groupby("subset")["correct"].sum()
    assert right.tolist() == pytest.approx([464, 429], abs=2)
    project("gate", expect=3)
