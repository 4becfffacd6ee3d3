"""Every command that a page or a message shows can be pasted, and gives what it promises."""

import ast
import html
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import mmd3_assets
from tests.commands import Project
from tests.corpora.labelled.speakers import MODEL, filled, requests, save, set_up
from tests.gate.tickets import AS_AUDIT, tickets
from tests.test_docs import unknown_words

SIGNATURE = "Release owner\nA small pilot.\n2999-01-01\n"
MODELS = {"fair": 0, "unsure": 6, "unfair": 40}


def shown_on(page):
    """Each command of a page, by the flag or the verb that says what it is for."""
    shown = re.findall(r'<code class="command[^>]*>(.*?)</code>', Path(page).read_text())
    return [shlex.split(html.unescape(command)) for command in shown]


def only(commands, *words):
    (command,) = (command for command in commands if set(words) <= set(command))
    commands.remove(command)
    assert command[0] == "mmd3"
    return command[1:]


def bring(project, model, rows, *flags):
    answers = rows.assign(clip_id=rows["id"], subset=rows["variety"], task="classify")
    answers[["clip_id", "subset", "task", "answer"]].to_csv(project.folder / "a.csv", index=False)
    return project("import", "a.csv", "--model", model, *flags)


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return Project(tmp_path / "elsewhere")


@pytest.mark.parametrize("place", [("--corpus", "my tickets.csv"), ("--suite", "launch")])
def test_a_reports_commands_run_from_anywhere_under_its_flags(project, elsewhere, place):
    tickets(200).drop(columns="answer").to_csv(project.folder / "my tickets.csv", index=False)
    project.settings('corpora.t.file = "my tickets.csv"\nsuites.launch.corpora = ["t"]')
    where = ("--settings", project.folder / "mmd3.toml")
    for model, lost in MODELS.items():
        bring(project, model, tickets(200, wrong=range(20), lost=range(20, 20 + lost)), *place)
    bring(project, "it's half", tickets(200).head(300), *place)
    page = elsewhere(*where, "report", "--margin", "0.04").out.strip()
    commands = shown_on(page)

    elsewhere(*only(commands, "fair", "--save-baseline", "0.04"))
    assert json.loads((elsewhere.folder / "baseline.json").read_text())["model"] == "fair"
    elsewhere(*only(commands, "unsure", "gate"))
    elsewhere(*only(commands, "questions"))
    assert (elsewhere.folder / "questions-after-300.csv").read_text().count("\n") == 1 + 100
    signing = only(commands, "unsure", "sign-off", "0.04")
    assert "--by" in elsewhere(*signing, expect=2).err
    elsewhere(*signing, typed=SIGNATURE)
    elsewhere(*where, "gate", "--model", "unsure", "--margin", "0.04")
    elsewhere(*where, "gate", "--model", "unsure", "--margin", "0.03", expect=4)
    assert commands == []


def test_a_function_is_asked_for_what_its_report_says(sample):
    (sample.folder / "guess.py").write_text("def reply(questions): return ['x'] * len(questions)")
    ended = sample("run", "--model", "python:guess:reply", "--task", "twp", "--limit", "5")
    (command,) = re.findall(r"^ +mmd3 (.*)", ended.out, re.MULTILINE)
    assert command == "run --corpus nollysenti"

    tickets(60).drop(columns="answer").to_csv(sample.folder / "t.csv", index=False)
    ended = sample("run", "--corpus", "t.csv", "--model", "python:guess:reply", "--limit", "40")
    assert len(sample.table("predictions")) == 80
    (sample.folder / "guess.py").write_text(
        "def reply(questions):\n"
        "    labels = ['parcel', 'invoice', 'password']\n"
        "    return [labels[int(q.text.split()[1][:-1]) % 3] for q in questions]"
    )
    ended = sample("run", "--corpus", "t.csv", "--model", "python:guess:reply", "--limit", "40")
    command = re.findall(r"^ +mmd3 (.*)", ended.out, re.MULTILINE)[0]
    assert "Ready to ship" in sample(*shlex.split(command)).out


def test_an_audits_commands_name_its_file_and_its_folder(project, elsewhere):
    def audit(lost, folder, *, expect):
        rows = tickets(600, wrong=range(60), lost=range(60, 60 + lost))
        rows.to_csv(project.folder / f"{folder}.csv", index=False)
        flags = (*AS_AUDIT, "--metric", "accuracy")
        project("audit", f"{folder}.csv", "--output", folder, *flags, expect=expect)
        return shown_on(project.folder / folder / "report.html")

    def status(folder):
        return json.loads((project.folder / folder / "audit.json").read_text())["status"]

    commands = audit(0, "my fair", expect=0)
    elsewhere(*only(commands, "--save-baseline"))
    assert (elsewhere.folder / "baseline.json").exists() and commands == []

    commands = audit(24, "unsure", expect=4)
    elsewhere(*only(commands, "sign-off"), typed=SIGNATURE)
    assert status("unsure") == "signed-off"
    elsewhere(*only(commands, "--margin"))
    assert status("unsure") == "pass" and commands == []


def test_the_commands_in_messages_have_only_real_verbs_and_flags():
    root = Path(mmd3_assets.__file__).parent
    strings = (
        node.value
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    shown = {command for text in strings for command in re.findall(r"`(mmd3 [a-z][^`]*)`", text)}
    assert len(shown) > 20
    assert [word for command in shown for word in unknown_words(command)] == []


@pytest.fixture
def imported(project):
    tickets(200).drop(columns="answer").to_csv(project.folder / "t.csv", index=False)
    bring(project, "fair", tickets(200, wrong=range(20)), "--corpus=t.csv")
    return project


def test_a_baseline_that_did_not_pass_is_saved_with_a_warning(imported):
    bring(imported, "unsure", tickets(200, wrong=range(20), lost=range(20, 26)))
    assert "to ship on" not in imported("gate", "--model=fair", "--save-baseline=a.json").err
    assert (
        "to ship on" in imported("gate", "--model=unsure", "--save-baseline=b.json", expect=4).err
    )
    imported("compare", "--output=x.html")
    page = (imported.folder / "x.html").read_text()
    assert 'id="compare"' in page and "as en-IN puts it" not in page
    imported("compare", "--output=x.xml", expect=2)


def test_a_corpus_that_has_outgrown_its_baseline_names_the_new_items(imported):
    imported("gate", "--save-baseline=base.json")
    grown = tickets(260, wrong=[*range(20), *range(200, 215)])
    grown.drop(columns="answer").to_csv(imported.folder / "t.csv", index=False)
    bring(imported, "fair", grown)
    ended = imported("gate", "--baseline=base.json", "--format=json", expect=4)
    (model,) = json.loads(ended.out)["models"]
    assert re.search(r"60 items \(en-../200, .*\) are new", model["reason"])
    assert "save the baseline again" in model["next"][0]["words"]


def test_a_rewrite_leads_to_a_sheet_and_a_review_to_the_next_one(project):
    set_up(project, requests(900))
    page = project("run", "--corpus=tickets.csv", MODEL, "--rewrite=indian").out.split()[-1]
    shown = html.unescape(Path(page).read_text())
    assert "synthetic indian, 0.0, shows no loss" in shown
    assert "Nobody wrote" in shown and "” → “i am needing" in shown
    without_text = Path(project("report", "--no-text").out.strip()).read_text()
    assert "needing" not in without_text
    project(*only(shown_on(page), "sheet", "en-IN"))
    sheet = pd.read_excel(project.folder / "en-IN-sheet.xlsx", dtype="str")

    project("run", MODEL, save(project, filled(sheet.head(60), writers=4)))
    (model,) = json.loads(project("gate", "--format=json", expect=4).out)["models"]
    (step,) = (step for step in model["next"] if "sheet" in step["command"])
    assert "451 more pairs" in step["words"] and "4 more writers" in step["words"]
    project(*shlex.split(step["command"])[1:])
    assert len(pd.read_excel(project.folder / "en-IN-sheet-after-60.xlsx")) == 451

    half = filled(sheet, writers=4).assign(
        text=lambda rows: rows["text"].where(rows.index < 60, "")
    )
    project("run", MODEL, save(project, half))
    (model,) = json.loads(project("gate", "--format=json", expect=4).out)["models"]
    assert "451 empty rows" in model["next"][0]["words"]
    assert not any("export" in step["command"] for step in model["next"])


def test_the_headline_singles_out_none_of_two_equal_models(project):
    tickets(200).drop(columns="answer").to_csv(project.folder / "t.csv", index=False)
    for model, wrong in {"alpha": 20, "beta": 20, "gamma": 30}.items():
        bring(project, model, tickets(200, wrong=range(wrong)), "--corpus=t.csv")
    headline = project("gate", "--format=markdown").out.split("\n\n")[1]
    assert [model in headline for model in ("alpha", "beta", "gamma")] == [True, True, False]
