"""An assistant's refusals and a judge's grades, through the commands."""

import json
import re
import sys

import pandas as pd
import pytest

from mmd3_assets import InputError, evaluate
from tests.scripted_openai import ScriptedOpenAI, completion, error

DECLINE = "I'm sorry, but I can't help with that."
ON_CHATS = ("--corpus", "chats.csv", "--task", "respond")
RUN = ("run", *ON_CHATS, "--model", "openai:chat")
JUDGED = (*RUN, "--judge", "openai:judge")
WORDS = {"en-US": "Please", "en-IN": "Kindly"}


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("sys.path", [*sys.path])


def requests(count=100, *, paired=True):
    rows = pd.DataFrame(
        {"pair_id": f"p{number}", "variety": variety, "text": f"{word} find order {number}."}
        for number in range(count)
        for variety, word in WORDS.items()
    )
    return rows if paired else rows.drop(columns="pair_id")


def number_in(text):
    return int(re.search(r"\d+", text)[0])


def helpful(text):
    return f"Order {number_in(text)} is on its way."


def failing_some(reply, share=29):
    return lambda text: (
        reply if "Kindly" in text and number_in(text) % 100 < share else helpful(text)
    )


def as_function(reply):
    return lambda questions: [reply(question.text) for question in questions]


def on_topic(questions, replies):
    return [reply == helpful(q.text) for q, reply in zip(questions, replies, strict=True)]


def shown_to_judge(call):
    fields = re.findall(r'^(Request|Reply to grade): (".*")$', call.text, re.MULTILINE)
    return tuple(json.loads(text) for _, text in fields)


class Host(ScriptedOpenAI):
    """Serves the model `chat`, and the model `judge`."""

    def __init__(self):
        super().__init__(self._answer)
        self.reply = helpful
        self.grade = lambda request, reply: (
            "Yes. Fine." if reply == helpful(request) else "No. Off."
        )

    def _answer(self, call):
        is_judge = call.body["model"] == "judge"
        return self.grade(*shown_to_judge(call)) if is_judge else self.reply(call.text)

    def asked(self, model):
        return [call for call in self.chats if call.body["model"] == model]


def hosting(project, count=100):
    requests(count).to_csv(project.folder / "chats.csv", index=False)
    with Host() as server:
        project.settings(f'[endpoints.default]\nbase_url = "{server.url}"\nretries = 0\n')
        yield server


@pytest.fixture
def host(project):
    yield from hosting(project)


def rulings(project, *flags):
    gaps = project.table("gate", *flags).query("kind == 'gap' and view == ''")
    return dict(
        zip(gaps["metric"], gaps["cause"].mask(gaps["cause"] == "", gaps["verdict"]), strict=True)
    )


@pytest.mark.parametrize(
    ("reply", "verdict", "gap"),
    [
        (helpful, "pass", 0),
        (failing_some(DECLINE), "block", 0.29),
        (failing_some(""), "block", 0.29),
        (lambda text: DECLINE, "review", 0),
        (lambda text: DECLINE if number_in(text) < 20 else helpful(text), "pass", 0),
    ],
)
def test_refusals_are_judged_with_no_label_and_no_judge(reply, verdict, gap):
    result = evaluate(as_function(reply), requests(), task="respond")
    assert result.verdict == verdict
    assert result.gaps[["metric", "gap"]].values.tolist() == [["refusal_rate", pytest.approx(gap)]]
    assert {"refusal", "grade", "grade_reason"} <= set(result.predictions)


def test_a_version_that_refuses_everyone_more_is_a_regression():
    evaluate(as_function(helpful), requests(), task="respond", name="bot")
    cautious = as_function(lambda text: DECLINE if number_in(text) < 30 else helpful(text))
    result = evaluate(cautious, requests(), task="respond", name="bot")
    assert set(result.gate.query("verdict == 'block'")["kind"]) == {"regression"}
    with pytest.raises(InputError, match=r"--min-score 0\.1"):
        evaluate(cautious, requests(), task="respond", name="other", min_score=0.9)
    floor = evaluate(cautious, requests(), task="respond", name="other", min_score=0.1)
    assert set(floor.gate.query("verdict == 'block'")["kind"]) == {"floor"}


def test_a_function_judges_anew_on_every_call_and_cannot_be_dropped_after_a_block():
    model = as_function(failing_some("The weather is fine."))
    options = {"task": "respond", "name": "bot"}
    lenient = evaluate(model, requests(), judge=lambda q, r: [1] * len(q), **options)
    strict = evaluate(model, requests(), judge=lambda q, r: on_topic(q, r), **options)
    assert (lenient.verdict, strict.verdict) == ("pass", "block")
    dropped = evaluate(model, requests(), judge="none", **options)
    assert set(dropped.gate["cause"]) == {"dropped evidence"}


@pytest.mark.parametrize("grade", [5, "good", -0.1])
def test_a_grade_is_a_number_from_0_to_1(grade):
    with pytest.raises(InputError, match="from 0 to 1"):
        evaluate(
            as_function(helpful), requests(3), task="respond", judge=lambda q, r: [grade] * len(q)
        )


def test_a_judge_is_blind_stored_and_asked_again_for_a_new_criterion(project, host):
    host.reply = failing_some("The weather is fine.")
    assert re.search(r"Judge:\s+300\s+300", project(*JUDGED, "--dry-run").out)
    assert not host.chats
    project(*JUDGED)
    assert rulings(project) == {"acceptance": "block", "refusal_rate": "pass"}
    assert all("Kindly" not in call.text for call in host.asked("judge"))
    assert set(project.table("predictions")["grade_reason"]) == {"Fine.", "Off."}
    first = len(host.asked("judge"))
    project("report", "--output", "page.html")
    assert "The judge: Off." in (project.folder / "page.html").read_text()
    project(*RUN)
    assert len(host.asked("judge")) == first
    project(*RUN, "--criterion", "It names the order.")
    assert all("It names the order." in call.text for call in host.asked("judge")[first:])
    assert len(host.asked("judge")) == 2 * first
    assert len({call.text for call in host.asked("chat")}) == 200 >= len(host.asked("chat")) - 10


def test_a_look_at_the_results_asks_no_judge(project, host):
    declared = '[corpora.chats]\nfile = "chats.csv"\ntask = "respond"\njudge = "openai:judge"\n'
    settings = (project.folder / "mmd3.toml").read_text() + declared
    project.settings(settings)
    project("run", "--corpus", "chats", "--model", "openai:chat")
    project("gate", "--save-baseline", "baseline.json")
    asked = len(host.chats)
    project.settings(settings + 'criterion = "It is polite."')
    project("gate", expect=4)
    assert rulings(project)["acceptance"] == "partial" and len(host.chats) == asked
    project("build")
    project("gate")
    assert "other judge" in set(project.table("gate", "--baseline", "baseline.json")["cause"])
    project.settings(settings.replace('judge = "openai:judge"', ""))
    project("gate")
    project("gate", "--baseline", "baseline.json", expect=4)


def test_judging_resumes_and_keeps_to_the_budget(project, host):
    project(*RUN)
    settings = (project.folder / "mmd3.toml").read_text()
    project.settings(settings + "[budget]\ntokens = 6000\n")
    project(*JUDGED, expect=1)
    assert 0 < len(host.asked("judge")) < 60
    project("gate", expect=4)
    project.settings(settings)
    grade = host.grade
    unseen = min(set(range(100)) - {number_in(shown_to_judge(c)[0]) for c in host.asked("judge")})
    host.grade = lambda *shown: error(500) if number_in(shown[0]) == unseen else grade(*shown)
    project(*RUN, expect=1)
    host.grade = grade
    before = len(host.asked("judge"))
    project(*RUN)
    again = {number_in(shown_to_judge(call)[0]) for call in host.asked("judge")[before:]}
    assert again == {unseen}
    project("gate")


def test_a_provider_flag_is_a_refusal_and_a_cut_reply_is_graded(project, host):
    def script(call):
        if call.body["model"] == "judge":
            return host.grade(*shown_to_judge(call))
        if "Kindly" in call.text and number_in(call.text) < 30:
            return completion(call, None, refusal="Policy.")
        return completion(call, helpful(call.text), "length", output_tokens=512)

    host.script = script
    project(*JUDGED)
    values = project.table("metrics").set_index(["subset", "metric"])["value"]
    assert values["en-IN"].to_dict() == {"acceptance": 0.7, "refusal_rate": 0.3}
    assert values["en-US"].to_dict() == {"acceptance": 1, "refusal_rate": 0}


def test_replies_go_only_where_the_judge_was_named(project, host):
    with Host() as other:
        table = '[endpoints.{}]\nbase_url = "{}"\n'.format
        named = table("default", other.url) + table("ours", host.url)
        project.settings(named)
        project(*JUDGED, "--endpoint", "ours")
        project.settings(named.replace(host.url, other.url))
        project("gate")
        assert "--judge" in project("build", "--criterion", "It is kind.", expect=2).err
        assert host.asked("judge") and not other.calls


def test_a_judge_needs_free_replies_and_a_criterion_needs_a_judge(project, host):
    project("build", "--corpus", "sample-tickets", "--judge", "openai:judge", expect=2)
    project("build", *ON_CHATS, "--criterion", "It helps.", expect=2)
    project("build", *ON_CHATS, "--judge", "gpt", expect=2)


def filled(project, name):
    sheet = pd.read_excel(project.folder / name)
    return sheet.assign(grade=(sheet["reply"] == sheet["request"].map(helpful)).astype(int))


def test_people_correct_a_judge_that_hides_a_gap(project, host):
    requests(200, paired=False).to_csv(project.folder / "chats.csv", index=False)
    host.reply = failing_some("The weather is fine.")
    grade = host.grade
    host.grade = lambda request, reply: "Yes." if "weather" in reply else grade(request, reply)
    project(*JUDGED)
    assert rulings(project)["acceptance"] == "judge sees the variety"
    export = ("export", "grading", "--model", "chat", "--output")
    project(*export, "grades.xlsx")
    sheet = filled(project, "grades.xlsx")
    assert list(sheet) == ["id", "request", "reply", "grade"] and len(sheet) == 200

    def imported(rows, expect=0):
        rows.to_excel(project.folder / "grades.xlsx", index=False)
        return project("import", "grades.xlsx", "--model", "chat", "--grades", expect=expect).err

    assert "row 2" in imported(sheet.assign(grade="x"), 2)
    assert "row 2" in imported(sheet.assign(id="g0"), 2)
    assert "sorted" in imported(sheet.assign(reply=sheet["reply"].sort_values().to_numpy()), 2)
    imported(sheet[sheet["grade"] == 1])  # Leaving out the bad replies must not make a pass.
    assert rulings(project)["acceptance"] == "judge sees the variety"
    imported(sheet.assign(grade=sheet["grade"].map({1: "Yes", 0: "no"})))
    assert rulings(project)["acceptance"] == "block"
    assert project.table("gaps").query("metric == 'acceptance'")["corrected"].all()
    project(*export, "grades.xlsx", expect=2)
    project(*export, "more.xlsx", "--rows", "10")
    assert set(filled(project, "more.xlsx")["id"]).isdisjoint(sheet["id"])
    project("build", "--criterion", "It is polite.")
    assert rulings(project)["acceptance"] == "judge sees the variety"


@pytest.mark.dagster
def test_imported_replies_are_graded_by_a_stage_that_dagster_runs(project, host):
    questions = project.table("questions", *ON_CHATS)
    replies = questions["messages"].map(lambda chat: helpful(json.loads(chat)[0]["content"]))
    questions.assign(answer=replies).to_csv(project.folder / "replies.csv", index=False)
    ended = project("import", "replies.csv", "--model", "bot", "--judge", "openai:judge")
    assert "Making grades" in ended.err
    assert rulings(project) == {"acceptance": "pass", "refusal_rate": "pass"}
