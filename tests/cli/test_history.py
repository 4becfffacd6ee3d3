"""No change in how a corpus is given, and no deleting of its hard rows, loses a block."""

import json
import sys

import pandas as pd
import pytest

from mmd3_assets import evaluate
from mmd3_assets.gate.result import Cause
from tests.corpora.labelled.builders import TEAMS, tickets
from tests.corpora.labelled.speakers import CONFUSING, MODEL, drawn, filled, result_of, save

ROWS = tickets(120).drop(columns="id")
NUMBERS = ROWS["pair_id"].str[1:].astype(int)
SIGNED = ("--model=python:faulty:route", "--by=Ada", "--reason=Cleaned", "--expires=2999-01-01")
# It is wrong on the tickets whose numbers are below those that `faults.json` gives.
MODULE = """
import json, pathlib

def route(questions):
    faults = json.loads(pathlib.Path("faults.json").read_text())
    return [
        next(t for t in q.choices if (t in q.text) != (int(q.text.split()[1]) < faults[q.subset]))
        for q in questions
    ]
"""


class Team:
    def __init__(self, project):
        self.project = project
        (project.folder / "faulty.py").write_text(MODULE)
        self.write(ROWS)

    def write(self, rows, name="tickets.csv"):
        rows.to_csv(self.project.folder / name, index=False)
        return name

    def run(self, *flags, corpus="tickets.csv", us=0, indian=0, revision=""):
        faults = {"en-US": us, "en-IN": indian, "en-NG": indian}
        (self.project.folder / "faults.json").write_text(json.dumps(faults))
        place = [f"--corpus={corpus}"] if corpus else []
        self.project("run", *place, f"--model=python:faulty:route{revision}", *flags)

    def status(self, *flags):
        ended = self.project("gate", "--format=json", *flags, expect=(0, 3, 4))
        return json.loads(ended.out)["status"]

    def causes(self, *flags):
        return set(self.project.table("gate", *flags)["cause"])


@pytest.fixture
def team(project, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    return Team(project)


def declared(team):
    team.project.settings('corpora.mine = { file = "tickets.csv", instruction = "Which team?" }')
    return "mine"


def moved(team):
    (team.project.folder / "tickets.csv").unlink()
    ROWS[::-1].to_json(team.project.folder / "moved.jsonl", orient="records", lines=True)
    return "moved.jsonl"


CHANGES = {
    "declared": declared,
    "moved": moved,
    "reordered in place": lambda team: team.write(ROWS[::-1]),
    "grown": lambda team: team.write(tickets(200).drop(columns="id"), "more.csv"),
    "respelt": lambda team: team.write(ROWS.replace("en-IN", "en-NG"), "copy.csv"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_worse_function_is_blocked_however_its_corpus_is_given(team, change):
    team.run()
    team.run(corpus=change(team), us=30, indian=30)
    assert team.status() == "block"


def test_the_same_function_passes_on_a_copy_and_leaves_the_first_corpus_fresh(team):
    team.run(us=4, indian=4)
    (first,) = team.project.home.glob("store/tables/*/gate/manifest.json")
    before = first.read_bytes()
    team.run(corpus=team.write(ROWS[::-1], "copy.csv"), us=4, indian=4)
    assert (team.status(), team.status("--corpus=tickets.csv")) == ("pass", "pass")
    assert first.read_bytes() == before


def test_a_removed_version_is_no_baseline(team):
    team.run(revision="@1")
    (name,) = set(team.project.table("gate")["model"])
    team.run(corpus=moved(team), us=20, indian=20, revision="@2")
    assert team.status() == "block"
    team.project("models", "remove", name)
    assert team.status() == "pass"


def test_a_drop_that_is_not_ruled_out_needs_review_on_a_copy_too(team):
    team.run(revision="@1")
    team.run("--until-settled", corpus=moved(team), us=5, indian=5, revision="@2")
    assert team.status() == "review"
    team.project("sign-off", *SIGNED)
    assert team.status() == "signed-off"


def test_going_back_to_the_first_order_does_not_overwrite_the_baseline(team):
    team.run()
    for rows in (ROWS[::-1], ROWS):
        team.run(corpus=team.write(rows), us=20, indian=20)
    assert team.status() == "block"


def test_worse_answers_under_an_imports_name_are_blocked_on_a_copy(team):
    for corpus, wrong in (("tickets.csv", 0), (team.write(ROWS, "copy.csv"), 20)):
        items = team.project.table("items", f"--corpus={corpus}")
        is_wrong = items["pair_id"].str[1:].astype(int) < wrong
        answers = items.assign(answer=items["target"].mask(is_wrong, "other"))
        team.write(answers[["clip_id", "subset", "task", "answer"]], "answers.csv")
        team.project("import", "answers.csv", "--model=theirs")
    assert (team.status(), team.status("--corpus=tickets.csv")) == ("block", "pass")


def test_a_data_frame_keeps_its_history(project):
    def router(wrong):
        def route(questions):
            numbers = (int(question.text.split()[1]) for question in questions)
            return [TEAMS[(number + (number < wrong)) % 2] for number in numbers]

        return route

    def verdict(wrong, rows):
        return evaluate(router(wrong), rows, name="router", home=project.home).verdict

    shuffled = ROWS.sample(frac=1, random_state=0, ignore_index=True)
    assert verdict(0, ROWS) == "pass"
    assert [verdict(20, rows) for rows in (shuffled, ROWS[:-2])] == ["block", "block"]


def test_an_unrelated_corpus_is_judged_alone(team):
    team.run(indian=20)
    other = team.write(ROWS.assign(text=ROWS["text"] + " Thanks."), "other.csv")
    team.run(corpus=other, us=20, indian=20)
    assert team.status() == "pass"
    assert set(team.project.table("gate")["baseline"]) == {""}


@pytest.mark.parametrize("name", ["tickets.csv", "copy.csv"])
def test_deleting_the_rows_that_blocked_needs_a_sign_off(team, name):
    team.run(indian=20, revision="@1")
    team.write(ROWS[NUMBERS >= 20], name)
    for revision in ("@1", "@2"):
        team.run(corpus=name, indian=20, revision=revision)
        assert team.causes() == {"dropped evidence"}
    team.project("sign-off", *SIGNED)
    assert team.status() == "signed-off"
    team.run(corpus=name, indian=20, revision="@3")
    assert team.status() == "pass"


def test_deleting_rows_after_a_regression_needs_no_new_run_to_be_held(team):
    team.write(tickets(120))
    team.run(revision="@1")
    team.run(us=20, indian=20, revision="@2")
    team.write(tickets(120)[NUMBERS >= 20])
    assert team.causes("--model=python:faulty:route") == {"dropped evidence"}
    team.write(tickets(120))
    assert team.status() == "block"


def test_a_version_that_passes_on_all_the_rows_may_pass_on_some(team):
    team.write(ROWS[NUMBERS >= 20], "some.csv")
    team.run(indian=20, revision="@1")
    team.project.settings('suites.both.corpora = ["some.csv", "tickets.csv"]')
    team.run("--suite=both", corpus="", revision="@2")
    assert team.status() == "pass"


def test_a_saved_baseline_misses_its_rows_until_it_is_saved_again(team):
    team.run()
    team.project("gate", "--save-baseline=base.json")
    compared = ("--baseline=base.json", "--home=fresh")
    team.write(ROWS[NUMBERS >= 2])
    team.run("--home=fresh", us=2, indian=2)
    assert team.status(*compared) == "pass"
    team.write(ROWS[(NUMBERS >= 10) | (NUMBERS % 2 == 1)])  # Few of all, and many of one label.
    team.run("--home=fresh")
    assert team.causes(*compared) == {"dropped evidence"}
    team.status(*compared, "--save-baseline=base.json")
    assert team.status(*compared) == "review"
    team.status("--home=fresh", "--save-baseline=base.json")
    assert team.status(*compared) == "pass"


def test_a_saved_baseline_without_labels_misses_its_rows_too(team):
    team.run()
    team.project("gate", "--save-baseline=base.json")
    path = team.project.folder / "base.json"
    saved = json.loads(path.read_text())
    del saved["corpora"][0]["tested"]
    path.write_text(json.dumps(saved))
    team.write(ROWS[NUMBERS >= 20])
    team.run("--home=fresh", us=20, indian=20)
    assert team.status("--baseline=base.json", "--home=fresh") == "review"


def test_a_declaration_does_not_shed_the_pairs_that_blocked(desk):
    desk("run", MODEL, save(desk, filled(drawn(desk), ending=CONFUSING)))
    sheet = pd.read_csv(desk.folder / "sheet.csv", dtype="str", keep_default_na=False)
    is_easy = sheet.index % 3 == 0
    save(desk, sheet.assign(text=sheet["text"].where(is_easy, "")), "easy.csv")
    desk.settings(
        'corpora.mine = { file = "tickets.csv", reference = "en-US", pairs = "easy.csv" }'
    )
    desk("run", MODEL, "--corpus=mine")
    assert [hold.cause for hold in result_of(desk).holds] == [Cause.DROPPED]


def test_a_declaration_keeps_the_columns_that_flags_named(team):
    team.write(ROWS.rename(columns={"text": "body"}).assign(subject=ROWS["text"] + "!"))
    team.project("build", "--corpus=tickets.csv", "--column=text=body")
    team.project("build", f"--corpus={declared(team)}")
    team.project("build", "--corpus=tickets.csv", "--column=text=subject")
    assert set(team.project.table("items", "--corpus=mine")["text"]) == set(ROWS["text"])
    team.project.settings('corpora.mine = { file = "tickets.csv", columns = {} }')
    team.project("build", expect=2)
