"""No output takes the place of an input or of people's work."""

import shutil

import pandas as pd
import pytest

from mmd3_assets.files.writing import render_table
from tests.commands import Project
from tests.corpora.labelled.speakers import requests
from tests.direct_engine import without_dagster

WRITERS = [
    ("export", "gaps", "--output"),
    ("export", "predictions", "--output"),
    ("export", "questions", "--output"),
    ("export", "results", "--format=markdown", "--output"),
    ("report", "--output"),
    ("compare", "--output"),
    ("gate", "--output"),
    ("gate", "--model=a", "--save-baseline"),
]
DONE = (0, 4)


@pytest.fixture(scope="module")
def _judged(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("outputs"))
    rows = requests(80).assign(id=range(80), variety=["en-US", "en-IN"] * 40)
    rows.to_csv(project.folder / "tickets.md", index=False)  # Only its use shows what it is.
    rows.assign(answer=rows["label"])[["id", "answer"]].to_csv(
        project.folder / "answers.csv", index=False
    )
    project.settings('corpora.tickets.file = "tickets.md"')
    with without_dagster():
        for model in "ab":
            project("import", "answers.csv", "--corpus=tickets", "--model", model)
        project("gate", "--model=a", "--save-baseline=baseline.json", expect=DONE)
    return project


@pytest.fixture
def judged(_judged, tmp_path):
    shutil.copytree(_judged.folder, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


def refuses(project, command, name):
    before = (project.folder / name).read_bytes()
    project(*command, name, expect=2)
    assert (project.folder / name).read_bytes() == before


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_writes_over_an_input(_judged, command):
    link = _judged.folder / f"link{WRITERS.index(command)}.md"
    link.symlink_to("tickets.md")
    for name in (".mmd3/../tickets.md", link.name, "mmd3.toml", "answers.csv"):
        refuses(_judged, command, name)
    if "--save-baseline" not in command:
        refuses(_judged, command, "baseline.json")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet", "txt"])
def test_questions_that_have_been_answered_are_kept(judged, suffix):
    command = ("export", "questions", "--output")
    judged(*command, f"q.{suffix}")
    filled = judged.table("questions").assign(answer=pd.Series({5: "refund"}))
    (judged.folder / f"q.{suffix}").write_bytes(render_table(filled, suffix.replace("txt", "csv")))
    refuses(judged, command, f"q.{suffix}")


def test_predictions_that_someone_has_corrected_are_kept(judged):
    command = ("export", "predictions", "--output")
    judged(*command, "p.csv")
    path = judged.folder / "p.csv"
    pd.read_csv(path).assign(answer="refund").to_csv(path, index=False)
    refuses(judged, command, "p.csv")


def test_any_output_replaces_an_earlier_one(judged):
    for command in WRITERS[:-1]:
        judged(*command, "out.csv", expect=DONE)
    assert "en-IN" in (judged.folder / "out.csv").read_text()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *zip(WRITERS[:4], ["g.xlsx", "p.csv", "q.jsonl", "results"], strict=True),
        *zip(WRITERS[4:], ["r.html", "c.json", "g.txt", "b.json"], strict=True),
        (("gate", "--output"), "g.json"),
    ],
)
def test_an_output_that_another_home_wrote_is_replaced(judged, command, name):
    judged(*command, name, expect=DONE)
    shutil.rmtree(judged.home / "written", ignore_errors=True)
    written = (judged.folder / name).stat().st_ino
    judged(*command, name, expect=DONE)
    assert (judged.folder / name).stat().st_ino != written


def test_a_partial_import_is_completed_from_the_questions_that_it_lacks(judged):
    answers = pd.read_csv(judged.folder / "answers.csv", dtype=str)
    answers[:70].to_csv(judged.folder / "part.csv", index=False)
    assert "partial:" in judged("import", "part.csv", "--model=c").err
    assert judged.table("questions", "--model=c")["clip_id"].isin(answers["id"][70:]).sum() == 10
    answers[70:].to_csv(judged.folder / "rest.csv", index=False)
    assert "partial:" not in judged("import", "rest.csv", "--model=c").err
    assert judged.table("questions", "--model=c").empty
