"""A function's versions stay apart, and comparable, when a file or its code is edited."""

import sys

import pytest

from tests.corpora.labelled.builders import TEAMS, tickets

ROWS = tickets(200).drop(columns="id").sort_values("pair_id")
ROUTER = f"""
from pathlib import Path

def route(questions):
    wrong = int(Path("wrong").read_text())
    numbers = (int(question.text.split()[1]) for question in questions)
    return [{list(TEAMS)}[(number + (number < wrong)) % 2] for number in numbers]
"""


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.delitem(sys.modules, "moving", raising=False)
    (project.folder / "moving.py").write_text(ROUTER)

    def run(rows, model, wrong=0, expect=0):
        rows.to_csv(project.folder / "tickets.csv", index=False)
        (project.folder / "wrong").write_text(str(wrong))
        return project("run", "--corpus", "tickets.csv", "--model", model, expect=expect)

    return run


@pytest.mark.parametrize("edited", [ROWS[2:], ROWS[::-1]], ids=["deleted", "reordered"])
def test_rows_that_move_in_a_file_without_ids_keep_their_baseline(project, run, edited):
    run(ROWS, "python:moving:route")
    run(edited, "python:moving:route", wrong=40)
    assert sorted(project.table("gate").groupby("model")["model_status"].first()) == [
        "block",
        "pass",
    ]


def test_a_replaced_revision_is_not_answered_by_the_code_that_replaced_it(project, run):
    run(ROWS[:200], "python:moving:route@1")
    (first,) = set(project.table("gate")["model"])
    run(ROWS, "python:moving:route@2", wrong=40)
    assert "python:moving:route@1" in run(ROWS, first, wrong=40, expect=2).err
    run(ROWS, "python:moving:route@1")
