"""`--until-settled`, from the command and from Python."""

import json
import re

import pytest

from mmd3_assets import evaluate
from tests.cli.releases import OTHER_TEAM, right_label
from tests.corpora.labelled.builders import TEAMS, tickets
from tests.scripted_openai import error

pytestmark = pytest.mark.slow

PAIRS = 800
RUN = ("run", "--corpus=chat", "--model=openai:m", "--until-settled")


@pytest.fixture
def hosted(project, host):
    for name, varieties in {"chat": ("en-US", "en-IN"), "mail": ("en", "pcm")}.items():
        tickets(PAIRS, varieties).to_csv(project.folder / f"{name}.csv", index=False)
    return project


def judged(project, *flags, expect=0):
    return json.loads(project("gate", "--format=json", *flags, expect=expect).out)["models"][0]


def failing_on(variety):
    return lambda call: TEAMS[0] if f"from {variety} " in call.text else right_label(call)


def asked(host):
    return {call.text for call in host.chats}


def test_it_stops_says_so_everywhere_and_a_full_run_asks_only_the_rest(hosted, host):
    ended = hosted(*RUN)
    assert len(host.chats) == 400 and "en-IN gap 0.0 [" in ended.err
    assert judged(hosted)["stopped_early"] == {"asked": 400, "total": 2 * PAIRS}
    shown = (ended.out, hosted("gate", "--format=markdown").out, hosted("report").out)
    page = next(hosted.home.glob("store/files/reports/*.html")).read_text()
    assert all("after 400 of 1,600 questions" in " ".join(t.split()) for t in (*shown[:2], page))
    assert "settled early" in hosted("gate", "--format=junit").out

    hosted(*RUN)
    hosted(*RUN[:3], "--limit=5")
    assert len(asked(host)) == 400 and judged(hosted)["stopped_early"]["asked"] == 400
    host.calls.clear()
    hosted(*RUN[:3])
    assert len(host.chats) == 2 * PAIRS - 400 + 1  # One asks which model the server now is.
    assert judged(hosted)["stopped_early"] is None


def test_a_limit_takes_the_same_items_and_is_told_how_to_go_on(hosted, host):
    assert "--until-settled" in hosted(*RUN[:3], "--limit=60").out
    limited = asked(host)
    hosted(*RUN)
    assert limited < asked(host) and len(asked(host)) == 400


def test_a_failed_request_is_asked_again_and_never_replaced(hosted, host):
    victims = []

    def refusing(call):
        victims.append(call.text)
        return error(500, "Busy") if call.text == victims[0] else None

    host.before = refusing
    hosted(*RUN, expect=1)
    assert len(asked(host) | {victims[0]}) == 100 and victims.count(victims[0]) == 3
    assert judged(hosted, expect=4)["stopped_early"] is None
    host.before = lambda call: None
    hosted(*RUN)
    assert judged(hosted)["stopped_early"]["asked"] == 400


def test_it_settles_under_the_flags_that_the_gate_will_get(hosted):
    hosted(*RUN, "--margin=0.02")
    assert judged(hosted, "--margin=0.02")["stopped_early"] is None


@pytest.mark.parametrize(("variety", "code", "requests"), [("none", 0, 800), ("pcm", 3, 200)])
def test_a_suite_stops_when_all_pass_or_one_blocks(hosted, host, variety, code, requests):
    host.label = failing_on(variety)
    hosted("run", "--suite=both", *RUN[2:])
    early = judged(hosted, "--suite=both", expect=code)["stopped_early"]
    assert len(host.chats) == requests and early == {"asked": requests, "total": 4 * PAIRS}


def test_a_baseline_that_stopped_sooner_is_asked_as_far_as_the_verdict_needs(hosted, host):
    hosted(*RUN)
    host.label = lambda call: (
        OTHER_TEAM[right_label(call)]
        if call.body["model"] == "next" and re.search(r"Ticket \d*[05]7 ", call.text)
        else right_label(call)
    )
    hosted(*RUN[:2], "--model=openai:next", "--until-settled", "--baseline=openai:m")
    assert judged(hosted, "--model=openai:next", "--baseline=openai:m")["verdict"] == "pass"
    assert sum(call.body["model"] == "m" for call in host.chats) > 400


def test_neither_an_edit_nor_a_saved_baseline_loses_answers_to_an_early_stop(hosted, host):
    hosted(*RUN)
    first = asked(host)
    hosted("run", "--corpus=chat", "--model=openai:whole")
    hosted("gate", "--model=openai:whole", "--save-baseline=kept.json")
    kept = (hosted.folder / "kept.json").read_bytes()
    hosted("gate", "--model=openai:m", "--save-baseline=kept.json")
    assert (hosted.folder / "kept.json").read_bytes() == kept

    def loses_later_items(call):
        is_lost = "en-IN" in call.text and call.text not in first and "1 from" in call.text
        return OTHER_TEAM[right_label(call)] if is_lost else right_label(call)

    host.label = loses_later_items
    hosted(*RUN[:3])
    tickets(PAIRS + 1).to_csv(hosted.folder / "chat.csv", index=False)
    hosted(*RUN)
    assert judged(hosted, "--model=openai:m", expect=3)["verdict"] == "block"


@pytest.mark.parametrize("other", ["--limit=5", "--tune"])
def test_what_it_cannot_go_with_is_refused(hosted, host, other):
    assert "--until-settled" in hosted(*RUN, other, expect=2).err and not host.chats


class Counting:
    __name__ = "counting"

    def __init__(self, is_lost=lambda question: False):
        self.is_lost, self.texts = is_lost, []

    def __call__(self, questions):
        self.texts += [question.text for question in questions]
        rights = (next(team for team in TEAMS if team in q.text) for q in questions)
        return [
            OTHER_TEAM[right] if self.is_lost(question) else right
            for question, right in zip(questions, rights, strict=True)
        ]


def test_a_function_is_asked_once_and_a_worse_one_is_found_at_the_first_look(tmp_path):
    def settled(function):
        return evaluate(function, tickets(PAIRS), home=tmp_path, until_settled=True).verdict

    for _ in range(2):
        fair = Counting()
        assert settled(fair) == "pass" and len(fair.texts) == 400
    worse = Counting(lambda question: "en-IN" in question.text)
    assert settled(worse) == "block" and len(worse.texts) == 100


def test_only_the_variety_that_is_in_doubt_is_asked_to_the_end(tmp_path):
    function = Counting(lambda q: "en-NG" in q.text and int(q.text.split()[1]) % 21 == 0)
    rows = tickets(PAIRS, ("en-US", "en-IN", "en-NG"))
    result = evaluate(function, rows, home=tmp_path, until_settled=True)
    assert result.gate.groupby("subset")["n"].max().to_dict() == {"en-IN": 200, "en-NG": PAIRS}
    assert result.verdict == "review" and len(function.texts) == 2 * PAIRS + 200


@pytest.mark.parametrize(
    ("poor", "verdict", "replies"), [("", "pass", 400), ("en-IN", "block", 100)]
)
def test_a_judge_grades_each_look_once(tmp_path, poor, verdict, replies):
    graded = []

    def assistant(questions):
        return ["Hm." if poor and poor in q.text else f"Here is help: {q.text}" for q in questions]

    def judge(questions, said):
        graded.extend(said)
        return [reply != "Hm." for reply in said]

    rows = tickets(PAIRS).drop(columns="label")
    options = {"task": "respond", "judge": judge, "until_settled": True}
    assert evaluate(assistant, rows, home=tmp_path, **options).verdict == verdict
    assert len(graded) == replies
