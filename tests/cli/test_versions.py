"""A worse version, through the commands: it blocks, it alerts, and every output says the same."""

import json
import re
import sys

import pytest

from mmd3_assets.models.registry import Registry
from mmd3_assets.storage import Store
from tests.corpora.labelled.builders import TEAMS, tickets
from tests.scripted_openai import ScriptedOpenAI

pytestmark = pytest.mark.slow

ROWS = tickets(200)
NUMBER = ROWS["pair_id"].str[1:].astype(int)
SIGNED = ("--by", "Release owner", "--reason", "A small pilot.", "--expires", "2999-01-01")
OTHER_TEAM = dict(zip(TEAMS, reversed(TEAMS), strict=True))


@pytest.fixture
def own(project):
    ROWS.to_csv(project.folder / "tickets.csv", index=False)
    project.settings('corpus = "tickets.csv"')
    return project


def answers(wrong=0, *, unsure=False):
    """The last `wrong` pairs fail on both sides. With `unsure`, the sides also differ by chance."""
    is_wrong = 200 - wrong <= NUMBER
    if unsure:
        is_wrong |= (NUMBER < 30) & ((NUMBER < 16) == (ROWS["variety"] == "en-IN"))
    return ROWS[["id"]].assign(answer=ROWS["label"].mask(is_wrong, ROWS["label"].map(OTHER_TEAM)))


def bring(project, rows, *flags, model="m"):
    rows.to_csv(project.folder / "answers.csv", index=False)
    return " ".join(project("import", "answers.csv", "--model", model, *flags).err.split())


def alerts(project):
    path = project.home / "alerts.jsonl"
    sent = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [alert["body"] for alert in sent if "has regressed" in alert["title"]]


def statuses(project, *flags):
    return dict(project.table("gate", *flags)[["model", "model_status"]].to_numpy())


def failed_checks(project):
    tables = Store(project.home / "store").tables
    gate = next(m for root in tables.roots() if (m := tables.manifest((root, "gate"))))
    return {one["check"] for one in gate.info["findings"] if not one["passed"]}


def page(project, section, *flags):
    html = project.folder.joinpath(project("report", *flags).out.strip()).read_text()
    part = html.split(f'<section id="{section}">')[1].split("</section>")[0]
    return " ".join(re.sub(r"<[^>]+>", " ", part).split())


@pytest.mark.dagster
def test_each_worse_import_after_a_review_blocks_and_alerts(own):
    bring(own, answers(unsure=True))
    assert "No baseline" in own("gate", expect=4).out
    assert "The earlier one is kept as m@1" in bring(own, answers(70))
    assert "Compared with m@1, which was never approved" in own("gate", expect=3).out
    assert len(alerts(own)) == 1
    bring(own, answers(72))
    own("gate", "--model", "m", expect=3)
    assert len(alerts(own)) == 2
    assert statuses(own) == {"m@1": "review", "m@2": "block", "m": "block"}
    assert set(own.table("gaps").query("reference_model == 'm@1' != model")["verdict"]) == {"block"}
    assert failed_checks(own) == {"not_blocked", "no_regression"}
    trend = page(own, "trend")
    assert re.findall("Pass|Review|Block", trend) == ["Review", "Block", "Block"]

    bring(own, answers())
    own("gate")
    assert (len(alerts(own)), failed_checks(own)) == (2, set())


@pytest.mark.dagster
def test_a_worse_system_prompt_blocks_and_alerts(own, monkeypatch):
    def reply(call):
        number, team = re.search(r"Ticket (\d+) .* about (\w+)", call.text).groups()
        is_rushed = "Hurry." in json.dumps(call.body) and int(number) < 70
        return OTHER_TEAM[team] if is_rushed else team

    declared = 'corpus = "tickets.csv"\n[[models]]\nname = "prod"\nspec = "openai:chat"\n'
    with ScriptedOpenAI(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for system in ("Take care.", "Hurry."):
            own.settings(f'{declared}request.system = "{system}"')
            own("run")
    assert "changed since: system prompt" in own("gate", "--model", "prod", expect=3).out
    assert "changed since: system prompt" in alerts(own)[0]


def test_more_subsets_or_the_same_answers_are_no_new_version(own):
    for rows in (answers(5)[:200], answers(5)[200:], answers(5)[::-1], answers(5)[:20]):
        assert "new version" not in bring(own, rows.assign(answer=rows["answer"].str.upper()))
    assert statuses(own) == {"m": "pass"}


def test_an_unfinished_import_of_other_answers_never_stands_on_the_old_ones(own):
    bring(own, answers())
    assert "has no answers yet to classify on en-IN" in bring(own, answers(2)[:199])
    own("gate", "--model", "m", expect=4)
    bring(own, answers(2))
    assert statuses(own) == {"m@1": "pass", "m": "pass"}


def test_a_sign_off_stays_with_its_version_and_replace_discards(own, monkeypatch):
    bring(own, answers(unsure=True))
    own("sign-off", "--model", "m", *SIGNED)
    with monkeypatch.context() as patched:
        patched.setattr(Registry, "put", lambda *_: sys.exit(1))
        answers(1, unsure=True).to_csv(own.folder / "answers.csv", index=False)
        own("import", "answers.csv", "--model", "m", expect=1)
    bring(own, answers(1, unsure=True))
    assert statuses(own) == {"m@1": "signed-off", "m": "review"}
    assert "discarded" in bring(own, answers(70), "--replace")
    assert statuses(own) == {"m@1": "signed-off", "m": "block"}


def test_a_new_version_takes_the_name_on_every_corpus(own):
    ROWS[NUMBER < 100].to_csv(own.folder / "fewer.csv", index=False)
    bring(own, answers()[NUMBER < 100], "--corpus", "fewer.csv")
    for wrong in (0, 70):
        bring(own, answers(wrong))
    assert statuses(own, "--corpus", "fewer.csv") == {"m@1": "pass"}
    own("gate", "--model", "m", "--corpus", "fewer.csv", expect=4)


def test_a_baseline_that_the_settings_name_is_not_excused_by_taking_its_name(own):
    own.settings('corpus = "tickets.csv"\n[gate]\nbaseline = "m"')
    for wrong in (0, 70):
        bring(own, answers(wrong))
    bring(own, answers(70), model="other")
    own("gate", expect=3)


def test_the_command_the_export_and_the_report_agree_under_any_flags(own):
    bring(own, answers(), model="best")
    bring(own, answers(40, unsure=True))
    own("sign-off", "--model", "m", "--margin", "0.03", *SIGNED)
    for flags, status, code in (
        ((), "review", 4),
        (("--margin", "0.03"), "signed-off", 0),
        (("--margin", "0.2"), "pass", 0),
        (("--margin", "0.2", "--baseline", "best"), "block", 3),
        (("--margin", "0.2", "--min-score", "0.6"), "pass", 0),
        (("--margin", "0.2", "--min-score", "0.72"), "review", 4),
        (("--margin", "0.2", "--min-score", "0.9"), "block", 3),
    ):
        own("gate", "--model", "m", *flags, expect=code)
        assert statuses(own, *flags)["m"] == status
        assert f"{status.replace('-', ' ').capitalize()} m " in page(own, "verdicts", *flags)
    assert "It was given under --margin 0.03" in page(own, "verdicts")
    assert failed_checks(own) == {"no_open_review"}
    own.settings('corpus = "tickets.csv"\n[gate]\nmargin = 0.03')
    own("gate")
    assert failed_checks(own) == set()
    assert "gate and gaps" in own("export", "items", "--margin", "0.2", expect=2).err
    assert "0.80 is 80%" in own("gate", "--min-score", "80", expect=2).err


def test_a_model_is_warned_of_its_own_answers_only(own):
    bring(own, answers().assign(status=["refused"] * 40 + ["ok"] * 360), model="shy")
    assert "refused" not in bring(own, answers())
    assert "refused" not in own("gate", "--model", "m").err
    assert "40 refused" in own("gate", "--model", "shy").err


def test_failures_or_a_new_family_do_not_hide_a_drop(own):
    bring(own, answers())
    failing = answers().assign(status=(NUMBER < 70).map({True: "failed", False: "ok"}))
    assert "new version" in bring(own, failing)
    own("gate", expect=4)
    bring(own, answers(70), "--family", "shipping")
    assert "Compared with m@1" in own("gate", expect=3).out


def test_a_replaced_import_does_not_pass_on_another_corpus(own):
    ROWS.to_csv(own.folder / "more.csv", index=False)
    bring(own, answers(), "--corpus", "more.csv")
    bring(own, answers())
    bring(own, answers(70))
    assert "m has no current results" in own("gate", "--corpus", "more.csv", expect=4).err
