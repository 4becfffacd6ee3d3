import html
import logging
import re
import time
from dataclasses import asdict

import dagster as dg
import pytest

from mmd3_assets.automation.alerts import OpenProblem, Outbox, open_alerts
from mmd3_assets.automation.channels import Channel
from mmd3_assets.checks.gate import STANDINGS, Standing
from mmd3_assets.cli.alerts import test as try_channels
from mmd3_assets.defs.engine import QUIET
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.settings.automation import AlertSettings
from mmd3_assets.storage.hashing import fingerprint
from tests.automation.project import Webhook, is_all_clear, skip_time
from tests.scripted_openai import Response


def raise_and_deliver(project, *problems):
    with open_alerts(project.settings, project.store) as alerts:
        alerts.raise_(problems)
        return alerts.outbox.deliver()


def standing(model, status="block", shortfall=0.3, family="chat", **more):
    failing = {"gap en-IN": shortfall} if status == "block" else {}
    fields = {"version": model, **more}
    return Standing(model, status, "Why.", shortfalls=failing, family=family, **fields)


def judge(project, *standings):
    """A run in which the gate gives these verdicts."""

    @dg.asset(key=["mmd3", "games", "gate"], dagster_type=dg.Nothing)
    def gate():
        noted = dg.MetadataValue.json(list(map(asdict, standings)))
        return dg.Output(None, metadata={STANDINGS: noted})

    return dg.materialize([gate], QUIET, project.instance).run_id


def told(project):
    """Each alert's model, after a plus sign for an all-clear."""
    project.tick("alert")
    return [
        ("+" if is_all_clear(alert) else "") + alert["body"].partition(":")[0]
        for alert in project.alerts()
    ]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([[standing("a")], [standing("a")], [standing("a", "pass")]] * 2, ["a", "+a"] * 2),
        ([[standing("a", "pass")], [standing("b", "pass")], []], []),
        ([[standing("a")], [standing("a"), standing("x", family="other")]], ["a", "x"]),
        ([[standing("a")], [standing("b", "review")], [standing("c", "pass")]], ["a", "b", "+c"]),
        ([[standing("a", shortfall=size)] for size in (0.3, 0.306, 0.312, 0.2)], ["a", "a"]),
        ([[standing("a")], [standing("renamed", version="a")], []], ["a"]),
        ([[standing("a")], *[[standing("a"), standing("tuned", "pass")]] * 2], ["a", "+tuned"]),
        (
            [
                [standing("a", status), standing("b", "pass")]
                for status in ("pass", "block", "block")
            ],
            ["a"],
        ),
        ([[standing("a")], [standing("a", "review", is_waiting=True)], [standing("a")]], ["a"]),
    ],
    ids=[
        "mended",
        "never told",
        "alone",
        "still failing",
        "further",
        "renamed",
        "tuned",
        "beside",
        "waits",
    ],
)
def test_a_verdict_alerts_once_for_each_event_even_if_no_daemon_saw_it(project, history, expected):
    for standings in history:
        judge(project, *standings)
    assert told(project) == told(project) == expected


def test_what_an_earlier_release_left_open_holds_back_no_verdict_and_is_closed(project):
    records = project.store.records("alerts", "open")
    for subject in ("check mmd3/games/gate not_blocked ", "settings"):
        records.put(fingerprint(subject), {"since": time.time(), "told": True, "marks": []})
    for status in ("block", "block", "pass"):
        judge(project, standing("a", status))
    assert told(project) == ["a", "+a"] and records.get(fingerprint("settings")) is None


def test_problems_that_were_told_together_get_one_all_clear_after_the_last(project):
    problems = [OpenProblem(name, "trouble", ["Bad."], topics=["disk"]) for name in "ab"]
    effect = OpenProblem("c", "effect", ["Worse."], follows=["disk"])
    waiting = OpenProblem("d", "outage", ["Down."], patience=60)
    with open_alerts(project.settings, project.store) as alerts:
        alerts.raise_(problems)
        alerts.raise_([effect, waiting])
        alerts.clear(["a", "d"])
        assert len(project.alerts()) == 1
        alerts.clear(["b"])
        alerts.raise_([effect])  # It had a cause of its own after all.
    assert list(map(is_all_clear, project.alerts())) == [False, True, False]


def test_an_all_clear_does_not_overtake_its_alert(project, webhook, monkeypatch):
    webhook.status = 500
    raise_and_deliver(project, OpenProblem("disk", "trouble", ["It is full."]))
    webhook.status = 200
    with open_alerts(project.settings, project.store) as alerts:
        alerts.clear(["disk"])
        assert alerts.outbox.deliver().sent == 0
    skip_time(monkeypatch, "automation.alerts", 60)
    for _ in range(2):
        raise_and_deliver(project)
    assert [message["type"] for message in webhook.messages] == ["warning", "success"]


@pytest.mark.slow
@pytest.mark.model
def test_a_command_sends_its_own_alerts_and_the_daemon_does_not_repeat_them(project, webhook):
    def lose_the_answers(tables):
        for row in tables["transcripts"][2:90:3]:
            row[1] = "No idea."

    project.write_corpus("en_in", lose_the_answers)
    project.build()
    (warning,) = webhook.titled("/masked_games")
    assert "warns" in warning["title"]
    assert warning["message"].startswith("en-IN: ") and "Items: en_inm" in warning["message"]

    (project.folder / "corpus" / "prompts_en_us.tsv").write_text("id\tword\n1\tKite\n")
    for _ in range(2):
        with pytest.raises(InputError):
            project.build()
    (failure,) = webhook.titled("bad input stopped a run")
    assert "prompts_en_us.tsv" in failure["message"]
    sent = len(webhook.messages)
    project.tick("alert")
    assert len(webhook.messages) == sent


def test_a_failed_channel_is_retried_alone_and_its_token_reaches_no_log(
    project, webhook, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    with Webhook() as down:
        down.status = 500
        monkeypatch.setenv("TEAM_HOOK", f"{webhook.apprise_url} {down.apprise_url}")
        delivery = raise_and_deliver(project, OpenProblem("disk", "trouble", ["It is full."]))
        assert list(delivery.problems) == ["TEAM_HOOK (URL 2)"]
        down.status = 200
        assert raise_and_deliver(project).sent == 0
        kept = [path.read_bytes() for path in project.settings.home.rglob("*.json*")]
        skip_time(monkeypatch, "automation.alerts", 60)
        raise_and_deliver(project)
        raise_and_deliver(project)
        assert len(down.messages) == len(webhook.messages) == 1
    assert Webhook.TOKEN not in f"{caplog.text} {delivery} {kept}"


@pytest.mark.parametrize(
    "filler", ["word ", "\U0001f600", "<*_&> "], ids=["words", "emoji", "marks"]
)
@pytest.mark.parametrize(
    ("plugin", "url", "field", "most"),
    [
        ("discord.NotifyDiscord", f"discord://{'1' * 18}/{'t' * 64}", "content", 2000),
        ("telegram.NotifyTelegram", f"tgram://123456789:{'t' * 35}/42", "text", 4096),
    ],
    ids=["Discord", "Telegram"],
)
def test_a_long_alert_is_cut_to_fit_and_keeps_its_link(
    webhook, monkeypatch, plugin, url, field, most, filler
):
    texts = []

    def receive(call):
        text = call.body[field]
        if call.body.get("parse_mode") == "HTML":  # Telegram counts what it shows.
            text = html.unescape(re.sub("<[^>]*>", "", text))
        texts.append(text)
        return Response({"ok": True}, 200 if len(text.encode("utf-16-le")) <= 2 * most else 400)

    webhook.before = receive
    monkeypatch.setattr(f"apprise.plugins.{plugin}.notify_url", f"{webhook.url}/")
    body = f"First.\n{filler * 9000}\nRun: http://127.0.0.1/runs/7"
    assert Channel("chat", url).send("mmd3: " + "long " * 300, body) == ""
    assert "First." in "".join(texts[:2])
    assert texts[-1].endswith("Run: http://127.0.0.1/runs/7")
    assert len(texts) <= (1 if field == "content" else 8)  # apprise measures Telegram's as HTML.


@pytest.fixture
def outbox(store, webhook):
    """It holds three alerts, of which the webhook refuses the oldest."""
    receive = webhook.before
    webhook.before = lambda call: (
        Response({}, 400) if "bad" in call.body["title"] else receive(call)
    )
    outbox = Outbox(store, AlertSettings(url_envs=["TEAM_HOOK"]))
    for title in ("bad", "second", "third"):
        outbox.add(title, title, "Text.")
    return outbox


def test_a_refused_alert_holds_back_no_other(outbox, webhook):
    assert list(outbox.deliver().problems) == ["TEAM_HOOK"]
    assert [message["title"] for message in webhook.messages] == ["second", "third"]
    assert len(outbox) == 1


def test_an_alert_that_times_out_delays_the_others_by_one_pass(outbox, webhook, monkeypatch):
    monkeypatch.setattr("mmd3_assets.automation.alerts._SLOW_SECONDS", 0)
    assert outbox.deliver().sent == 0
    skip_time(monkeypatch, "automation.alerts", 60)
    assert (outbox.deliver().sent, len(outbox)) == (2, 1)


def test_an_alert_waits_for_a_process_that_has_the_variable(project, webhook, monkeypatch):
    monkeypatch.delenv("TEAM_HOOK")
    assert raise_and_deliver(project, OpenProblem("disk", "trouble", ["It is full."])).warnings
    monkeypatch.setenv("TEAM_HOOK", webhook.apprise_url)
    assert raise_and_deliver(project).sent == 1
    assert len(project.alerts()) == 1


def test_text_from_users_stays_text(project, webhook):
    raise_and_deliver(
        project, OpenProblem("x", "trouble", ["<b>a</b> :smile: @everyone\nRun: b\x1b"])
    )
    assert webhook.messages[0]["message"].strip() == "<b>a</b> :smile: @\u200beveryone Run: b"


def test_trying_the_channels(project, webhook, monkeypatch):
    try_channels()
    assert len(webhook.titled("a test")) == 1
    monkeypatch.setenv("TEAM_HOOK", f"nonsense://{Webhook.TOKEN}")
    with pytest.raises(WorkError, match=r"^TEAM_HOOK: it is not a URL that apprise knows\.$"):
        try_channels()


def test_a_url_pasted_into_the_settings_is_refused_without_being_repeated(project):
    (project.folder / "mmd3.toml").write_text(f'alerts.url_envs = ["slack://{Webhook.TOKEN}"]')
    with pytest.raises(InputError, match="environment variable") as raised:
        try_channels()
    assert Webhook.TOKEN not in str(raised.value)
