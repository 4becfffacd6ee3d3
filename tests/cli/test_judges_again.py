"""A judge's second time: other settings, other items, a dry run and a lost record."""

import json
import re
import sys

import pytest

from mmd3_assets import InputError, evaluate
from tests.cli.test_judges import (
    DECLINE,
    JUDGED,
    ON_CHATS,
    RUN,
    Host,
    as_function,
    failing_some,
    filled,
    helpful,
    hosting,
    on_topic,
    requests,
    rulings,
)
from tests.scripted_openai import error

FEW = ("--limit", "3")
JUDGE_TABLE = '[[models]]\nspec = "openai:judge"\n'


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("sys.path", [*sys.path])


@pytest.fixture
def host(project):
    yield from hosting(project, 36)


@pytest.fixture
def settings(project, host):
    return (project.folder / "mmd3.toml").read_text()


def test_a_function_that_judges_is_not_taken_for_a_table_with_no_name(project, host, settings):
    project.settings(settings + JUDGE_TABLE)
    evaluate(as_function(helpful), "chats.csv", task="respond", judge=on_topic, limit=3)
    project("build")
    assert not host.calls


@pytest.mark.parametrize(
    ("table", "flags", "later_table", "later_flags"),
    [
        (JUDGE_TABLE + 'request.endpoint = "ours"', (), "", ()),
        ("", ("--endpoint", "ours"), JUDGE_TABLE + 'name = "public"', ()),
        ("", ("--endpoint", "ours"), "", ("--judge", "openai:judge")),
    ],
)
def test_a_judge_stays_at_its_endpoint(
    project, host, settings, table, flags, later_table, later_flags
):
    with Host() as ours:
        settings += f'[endpoints.ours]\nbase_url = "{ours.url}"\n'
        project.settings(settings + table)
        project(*JUDGED, *FEW, *flags)
        project.settings(settings + later_table)
        project("build", "--criterion", "It is kind.", *later_flags)
        assert "It is kind." in ours.asked("judge")[-1].text and not host.asked("judge")
        project(*JUDGED, *FEW, "--endpoint", "default")
        assert host.asked("judge")


def test_a_judge_that_a_dry_run_prices_is_not_remembered(project, host):
    project(*JUDGED, *FEW, "--dry-run")
    project(*RUN, *FEW)
    assert not host.asked("judge")
    project(*JUDGED, *FEW)
    asked = len(host.asked("judge"))
    for flags in (("--criterion", "It is kind."), ("--judge", "none")):
        project(*RUN, *FEW, *flags, "--dry-run")
        assert project.table("predictions")["grade"].notna().all()
    project("build")
    assert len(host.asked("judge")) == asked


def graded_by_people(project, host):
    """A judge that hides a gap in pairs, and the filled sheet that shows it."""
    host.reply = failing_some("The weather is fine.", share=18)
    grade = host.grade
    host.grade = lambda request, reply: "Yes." if "weather" in reply else grade(request, reply)
    project(*JUDGED)
    project("export", "grading", "--output", "grades.xlsx")
    return filled(project, "grades.xlsx")


def import_grades(project, sheet):
    sheet.to_csv("grades.csv", index=False)
    project("import", "grades.csv", "--model", "chat", "--grades")


def test_a_sample_that_is_cut_short_does_not_make_an_unfair_judge_fair(project, host):
    sheet = graded_by_people(project, host)
    import_grades(project, sheet[2:])
    assert rulings(project)["acceptance"] == "judge errs by variety"
    import_grades(project, sheet)
    assert rulings(project)["acceptance"] == "block"
    requests(70).to_csv("chats.csv", index=False)
    project(*RUN)
    assert rulings(project)["acceptance"] == "judge errs by variety"


def test_the_loss_of_peoples_grades_stops_a_verdict(project, host):
    import_grades(project, graded_by_people(project, host))
    (record,) = project.home.glob("store/records/peoples_grades/*.json")
    record.unlink()
    assert "--repair" in project("gate", expect=1).err
    project("doctor", "--repair")
    project("gate", expect=3)


def judge_in_a_module(project, revision):
    (project.folder / "lenient.py").write_text("def grade(q, r):\n    return [1] * len(r)\n")
    return "--judge", f"python:lenient:grade@{revision}"


def test_peoples_grades_outlast_another_kind_of_judge(project, host):
    import_grades(project, graded_by_people(project, host))
    project("build", *judge_in_a_module(project, "v1"))
    project("gate", expect=3)


def test_another_revision_of_a_function_is_another_judge_to_a_baseline(project, host):
    project(*RUN, *judge_in_a_module(project, "v1"))
    project("gate", "--margin=0.2", "--save-baseline", "baseline.json")
    project("build", *judge_in_a_module(project, "v2"))
    assert "other judge" in set(project.table("gate", "--baseline", "baseline.json")["cause"])


def test_a_judge_that_gives_no_verdict_is_not_said_to_accept_anything(project, host):
    host.grade = lambda request, reply: "That depends."
    project(*JUDGED)
    assert project.table("predictions")["mismatched_grade"].isna().all()
    assert (
        "no verdict on 72"
        in json.loads(project("gate", "--format=json", expect=4).out)["models"][0]["reason"]
    )


def test_a_sheet_comes_back_whatever_a_spreadsheet_makes_of_a_reply(project, host):
    odd = ["1/2", "TRUE", "One\x00two.\nThree.", "=SUM(A1:A9) is the café's sum."]
    requests(4).to_csv("chats.csv", index=False)
    host.reply = lambda text: odd[int(text[-2])]
    project(*JUDGED)
    project("export", "grading", "--output", "grades.csv")
    text = (project.folder / "grades.csv").read_text("utf-8-sig")
    text = text.replace(",\n", ",1\n").replace(",1/2,", ",02-Jan,").replace(",TRUE,", ",WAHR,")
    (project.folder / "grades.csv").write_text(text.replace("é", "e\u0301"))
    project("import", "grades.csv", "--model", "chat", "--grades")
    assert project.table("predictions")["people_grade"].tolist() == [1] * 8


def test_a_function_that_judges_takes_questions_and_replies():
    with pytest.raises(InputError, match="two lists"):
        evaluate(as_function(helpful), requests(3), task="respond", judge=lambda replies: [])


def test_refusals_are_not_marked_as_partial_for_lack_of_grades(project, host):
    project(*RUN)
    host.script = lambda call: error(404)
    project("build", "--judge", "openai:judge", expect=(1, 2))
    said = " ".join(project("gate", expect=4).out.split())
    marks = dict(re.findall(r"\(en-IN\), (\w+) against US English \(en-US\): [^ †‡]+([†‡]*)", said))
    assert marks == {"acceptance": "†‡", "refusals": ""}


def imported(project, reply, *flags):
    questions = project.table("questions", *ON_CHATS)
    replies = questions["messages"].map(lambda chat: reply(json.loads(chat)[0]["content"]))
    questions.assign(answer=replies).to_csv("replies.csv", index=False)
    return project("import", "replies.csv", "--model", "bot", *flags)


def test_the_first_screen_names_a_rate_of_refusals(project, host):
    assert "Refusals" in imported(project, lambda text: DECLINE).out


def test_more_refusals_are_not_called_a_drop_or_a_score(project, host):
    imported(project, helpful)
    imported(project, lambda text: DECLINE if int(text[-2]) < 5 else helpful(text))
    gate = json.loads(project("gate", "--min-score=0.1", "--format=json", expect=3).out)
    (model,) = gate["models"]
    reasons = [model["reason"], *(row["reason"] for row in model["slices"])]
    assert {row["kind"] for row in model["slices"]} == {"gap", "regression", "floor"}
    assert not re.search("drop|scores|minimum", " ".join(reasons))


def test_build_and_import_say_what_the_judge_used(project, host):
    said = imported(project, helpful, "--judge", "openai:judge").err
    asked = len(host.chats)
    assert f"{asked} requests" in said
    assert f"{asked} requests" in project("build", "--criterion", "It is kind.").err


def test_a_filter_on_results_does_not_change_the_task(project, host):
    requests(3).assign(label="Soon.").to_csv("chats.csv", index=False)
    project(*JUDGED)
    project("export", "metrics", "--task", "answer", expect=2)
    assert project.table("predictions")["grade"].tolist() == [1] * 6


def test_the_grades_of_a_function_do_not_outlast_an_edit_of_it(project, host):
    module = project.folder / "edited_judge.py"
    module.write_text("def grade(q, r):\n    return [1] * len(r)\n")
    project(*RUN, *FEW, "--judge", "python:edited_judge:grade")
    module.write_text("def grade(q, r):\n    return [0] * len(r)\n")
    assert project.table("predictions")["grade"].isna().all()
    project("build")
    assert project.table("predictions")["grade"].tolist() == [0] * 6


def test_no_sheet_is_advised_once_people_have_graded_every_reply(project, host):
    requests(36, paired=False).to_csv("chats.csv", index=False)
    assert "export grading" in project(*JUDGED).out
    project("export", "grading", "--output", "grades.xlsx")
    import_grades(project, filled(project, "grades.xlsx"))
    assert "export grading" not in project("gate", expect=4).out
