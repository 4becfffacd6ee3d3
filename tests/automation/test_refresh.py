import os
from datetime import UTC, datetime

import dagster as dg
import pytest

from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.defs.engine import QUIET
from mmd3_assets.defs.runtime.recovery import PROCESS, process_tag
from mmd3_assets.home.opening import open_runner
from mmd3_assets.pipeline.workspace import Workspace
from tests.audit.test_verdicts import SIGNED, parallel
from tests.automation.project import endpoint_table, is_all_clear, listing, skip_time
from tests.commands import Project as Command
from tests.scripted_openai import error

pytestmark = pytest.mark.slow

DATA = ["masked_games", "splits", "order", "questions"]
WATCH = '[[watch]]\nspec = "openai:chat*"\ntasks = ["twp"]\nsplit = "all"\n'
BLANK = "..."  # To score any other wrong answer would load a sentence model.
BUDGET = "[budget]\nmonthly_tokens = 1000000\n"


def read(project, table):
    corpus = chosen_corpus(project.settings, project.store)
    return Workspace(project.settings, project.store, corpus).read(table)


def reword_one_game(tables):
    tables["transcripts"][1][1] = "It whistles on a stove."


def tick_schedule(project):
    resources = project.repository.get_top_level_resources()
    with dg.build_schedule_context(project.instance, resources=resources) as context:
        return project.repository.get_schedule_def("mmd3_aliases").evaluate_tick(context)


def test_new_versions_are_evaluated_once_and_a_change_redoes_only_what_follows(
    project, server, monkeypatch
):
    project.configure(WATCH + endpoint_table(server))
    server.script, server.models = lambda call: BLANK, listing("chat-1")
    project.tick("watch")
    assert project.refresh() == [*DATA, "predictions", "report"]
    assert len(server.chats) == 80

    # A model that fails holds up no other, and is tried again only later.
    server.script = lambda call: error(404) if call.body["model"] == "chat-2" else BLANK
    server.models = listing("chat-1", "chat-2", "chat-3")
    project.tick("watch")
    assert project.refresh() == ["predictions failed", "predictions", "report"]
    first, failing, third = (version.name for version in project.models())
    assert set(read(project, "gaps")["model"]) == {first, third}
    assert f"{failing} did not finish" in project.tick("refresh").skip_message
    skip_time(monkeypatch, "defs.sensors", 130)
    assert project.refresh() == ["predictions failed"]
    project.tick("alert")
    (alert,) = [alert for alert in project.alerts() if failing in alert["body"]]
    assert "/predictions" in alert["title"]

    # Without the watch, its waiting version is withdrawn. Stale hosted cells need a budget.
    project.configure(endpoint_table(server))
    asked = len(server.chats)
    project.write_corpus("en_in", reword_one_game)
    assert project.refresh() == [*DATA, "questions", "report"]
    assert "monthly_tokens" in project.tick("refresh").skip_message
    assert len(server.chats) == asked
    project.configure(BUDGET + endpoint_table(server))
    assert project.refresh() == ["predictions", "predictions", "report"]
    assert len(server.chats) == asked + 2


def test_an_alias_is_asked_anew_as_a_dated_version_within_the_monthly_budget(
    project, chat, server, monkeypatch
):
    watch = '[[watch]]\nspec = "openai:chat*"\nalias = true\nsubsets = ["en-US"]\n'
    chat(watch)
    server.models = listing("chat")
    project.tick("watch")
    project.refresh()
    assert "monthly_tokens" in tick_schedule(project).skip_message

    class NextCentury(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(2100, 1, 4, tzinfo=zone)

    monkeypatch.setattr("mmd3_assets.automation.watches.datetime", NextCentury)
    chat(watch + BUDGET)
    assert tick_schedule(project).run_requests
    for _ in range(2):
        job = project.repository.get_job("mmd3_alias_versions")
        job.execute_in_process(QUIET, instance=project.instance)
    assert project.refresh() == ["predictions", "report"]
    assert len(server.chats) == 80
    first, second = project.models()
    assert (first.revision, second.name) == (f"{datetime.now(UTC):%F}", "chat-2100-01-04")
    assert first.family == second.family
    assert set(read(project, "metrics")["model"]) == {first.name, second.name}

    chat(watch + "[budget]\nmonthly_tokens = 100\n")
    assert "used up" in tick_schedule(project).skip_message


def test_an_audit_follows_its_file_and_its_sign_off_and_each_worse_file_alerts_once(project):
    def replace_decisions(**errors):
        parallel(**errors).to_csv(project.folder / "decisions.csv")
        assert project.refresh() == ["routing"]
        (alert,) = project.news()
        return alert

    def gate_passes():
        key = dg.AssetCheckKey(dg.AssetKey(["mmd3", "audits", "routing"]), "audit_gate")
        (last,) = project.instance.event_log_storage.get_asset_check_execution_history(key, 1)
        return last.evaluation.passed

    project.configure('[audits.routing]\nfile = "decisions.csv"')
    with open_runner(None, None):
        assert "command is at work" in project.tick("refresh").skip_message
    assert not is_all_clear(replace_decisions()) and not gate_passes()
    Command(project.folder)("sign-off", "--audit", "routing", *SIGNED)
    assert gate_passes() and project.refresh() == []
    assert list(map(is_all_clear, project.news())) == [True]
    for wrong, drop in ((120, "30.0"), (130, "32.5")):
        alert = replace_decisions(wrong=range(wrong))
        assert "routing" in alert["title"] and drop in alert["title"]
        assert "/reports/audits/routing.html" in alert["body"]
    assert not gate_passes()


def test_a_run_whose_process_died_alerts_and_holds_nothing_up(project):
    host, _, start = process_tag()[PROCESS].rsplit(" ", 2)
    run = dg.DagsterRun(
        "__ASSET_JOB",
        status=dg.DagsterRunStatus.STARTED,
        asset_selection={dg.AssetKey(["mmd3", "games", "predictions"])},
        tags={PROCESS: f"{host} {os.getpid()} {float(start) - 60}"},  # An earlier owner of the id.
    )
    project.instance.add_run(run)
    project.instance.add_run(dg.DagsterRun("mmd3_evaluate", status=run.status, tags=run.tags))
    assert "up to date" in project.tick("refresh").skip_message
    project.tick("alert")
    (alert,) = project.alerts()
    assert project.instance.get_run_by_id(alert["run"]).is_failure


def test_settings_that_break_or_outgrow_the_loaded_code_skip_with_a_reason(project, monkeypatch):
    assert "up to date" in project.tick("refresh").skip_message
    project.write_corpus("en_ng")
    assert "until the code location is reloaded" in project.tick("refresh").skip_message

    (project.folder / "mmd3.toml").write_text("corpsu = 1")
    for sensor in ("watch", "refresh", "alert"):
        assert "did you mean corpus" in project.tick(sensor).skip_message
    assert not project.alerts()
    skip_time(monkeypatch, "automation.alerts", 400)
    project.tick("alert")
    assert ["line 1: corpsu" in alert["body"] for alert in project.alerts()] == [True]
