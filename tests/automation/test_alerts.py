import logging

import dagster as dg
import pytest

from mmd3_assets.automation.alerts import Problem, open_alerts
from mmd3_assets.cli.alerts import test as try_channels
from mmd3_assets.errors import InputError, WorkError
from tests.automation.project import QUIET, Webhook, skip_time


def raise_and_deliver(project, *problems):
    with open_alerts(project.settings, project.store) as alerts:
        alerts.raise_(problems)
        return alerts.outbox.deliver()


def judge(project, check, models):
    """A run in which one of the gate's checks fails for these models."""
    key = dg.AssetKey(["mmd3", "games", "gate"])

    @dg.asset(key=key, check_specs=[dg.AssetCheckSpec(check, asset=key)])
    def gate():
        noted = {"finding": "en-IN trails.", "offenders": dg.MetadataValue.json(models)}
        yield dg.Output(None)
        yield dg.AssetCheckResult(passed=not models, metadata=noted)

    resources = {"io_manager": dg.mem_io_manager}
    return dg.materialize([gate], QUIET, project.instance, resources).run_id


def test_each_change_of_state_alerts_once_even_if_no_daemon_saw_it(project, webhook):
    states = [["a"], ["a"], ["a", "b"], ["b"], [], ["b"]]
    runs = [judge(project, "not_blocked", models) for models in states]
    judge(project, "no_regression", ["b"])
    project.tick("alert")
    project.tick("alert")
    blocks = webhook.titled("the gate blocks (mmd3/games/gate)")
    assert [message["message"].splitlines() for message in blocks] == [
        ["en-IN trails.", f"Models: {models}", f"Run: http://127.0.0.1:3999/runs/{run}"]
        for models, run in (("a", runs[0]), ("a, b", runs[2]), ("b", runs[5]))
    ]
    assert len(webhook.titled("has regressed")) == 1
    assert len(webhook.messages) == len(project.alerts()) == 4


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
        delivery = raise_and_deliver(project, Problem("disk", "trouble", ["It is full."]))
        assert list(delivery.problems) == ["TEAM_HOOK (URL 2)"]
        down.status = 200
        assert raise_and_deliver(project).sent == 0
        kept = [path.read_bytes() for path in project.settings.home.rglob("*.json*")]
        skip_time(monkeypatch, "automation.outbox", 60)
        raise_and_deliver(project)
        raise_and_deliver(project)
        assert len(down.messages) == len(webhook.messages) == 1
    assert Webhook.TOKEN not in f"{caplog.text} {delivery} {kept}"


def test_an_alert_waits_for_a_process_that_has_the_variable(project, webhook, monkeypatch):
    monkeypatch.delenv("TEAM_HOOK")
    assert raise_and_deliver(project, Problem("disk", "trouble", ["It is full."])).warnings
    monkeypatch.setenv("TEAM_HOOK", webhook.apprise_url)
    assert raise_and_deliver(project).sent == 1
    assert len(project.alerts()) == 1


def test_text_from_users_stays_text(project, webhook):
    raise_and_deliver(project, Problem("x", "trouble", ["<b>a</b> :smile: @everyone\nRun: b\x1b"]))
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
