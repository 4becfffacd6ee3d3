"""When an input is as it was again, the graph goes green by itself and the next break alerts."""

import dagster as dg
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from mmd3_assets.defs.server import report_route
from tests.audit.test_verdicts import parallel
from tests.automation.project import failure_of, is_all_clear
from tests.cli.releases import right_label
from tests.commands import Project as Command
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import error

pytestmark = pytest.mark.slow

CELL = ("chat/predictions", "first|classify.en-US")


def alerts_titled(project, words):
    project.tick("alert")
    return [
        alert["body"]
        for alert in project.alerts()
        if words in alert["title"] and not is_all_clear(alert)
    ]


def test_a_corpus_file_and_an_audit_file(project, chat):
    chat('[audits.routing]\nfile = "decisions.csv"\n')
    parallel(40).to_csv(project.folder / "decisions.csv")
    assert project.refresh() == ["routing"]
    files = {path: path.read_bytes() for path in project.folder.glob("*.csv")}
    for times in (1, 2):
        for path in files:
            path.write_text("id,nothing\n1,2\n")
        assert project.refresh() == ["routing failed", "rows failed"]
        assert len(alerts_titled(project, "bad input")) == 2 * times
        for path, content in files.items():
            path.write_bytes(content)
        assert project.refresh() == ["routing", "rows"]
    client = TestClient(Starlette(routes=[report_route(project.store)]))
    assert "<html" in client.get(project.shown("audits/routing")["open the report"]).text
    assert client.get("/reports/audits/routing/slices.csv").status_code == 404


def test_what_failed_in_the_ui_is_finished_once_the_endpoint_is_back(project, unbuilt_chat, server):
    Command(project.folder)("models", "add", "openai:first", "--name", "first")
    assert "has not been made yet" in project.materialize(*CELL)
    server.before = lambda call: error(401)
    assert project.refresh()[-2:] == ["questions", "predictions failed"]
    assert "tried again by itself" in alerts_titled(project, "/predictions")[-1]
    assert not any("same command" in alert["body"] for alert in project.alerts())
    server.before = lambda call: None
    assert project.refresh() == ["predictions", "report"]
    assert project.shown("chat/scores")["answers"] == 40


def test_a_form_outlasts_an_outage_and_a_few_failed_requests(project, chat, server):
    server.before = lambda call: error(503)
    assert "launch it again" in failure_of(project.submit(model="openai:first"))
    server.before = lambda call: None
    server.script = lambda call: error(500) if "Ticket 7 " in call.text else right_label(call)
    assert project.refresh()[0] == "predictions"
    assert "did not finish" in project.tick("refresh").skip_message
    server.script = right_label
    chat("budget.tokens = 1000000")  # An edit ends the wait.
    assert project.refresh() == ["predictions", "report"]
    assert project.shown("chat/metrics")["accuracy: first classify.en-IN"] == 1


def test_nothing_else_that_failed_is_paid_for_unasked(project, chat, server):
    mmd3 = Command(project.folder)
    server.script = lambda call: error(401)
    assert not project.submit(model="openai:typo", name="v1").success
    mmd3("models", "add", "openai:first", "--name", "first")
    assert "same command" in mmd3("run", "--model=first", "--subset=en-IN", expect=2).err
    chat('[[watch]]\nspec = "openai:second"')
    project.tick("watch")
    assert project.refresh() == ["predictions failed"]
    server.script = right_label
    chat("budget.tokens = 1")
    assert "budget.tokens" in project.materialize(*CELL)
    mmd3("models", "add", "openai:third", "--name", "v1")
    chat()
    assert project.refresh() == []


def test_a_slice_that_fails_is_not_hidden_by_one_that_ran_later(project, unbuilt_chat):
    def last_result():
        key = dg.AssetCheckKey(dg.AssetKey(["mmd3", "chat", "splits"]), "slice_support")
        return project.instance.get_latest_asset_check_evaluation_record(key).evaluation

    rows = tickets(200)
    rows[:205].to_csv(project.folder / "chat.csv", index=False)
    project.build()
    assert project.materialize("chat/splits", "en-US") == ""
    assert not last_result().passed and last_result().description.startswith("en-IN: ")
    assert len(project.news()) == 1  # Several checks warn, in several runs of one build.
    rows.to_csv(project.folder / "chat.csv", index=False)
    assert project.materialize("chat/rows") + project.materialize("chat/splits", "en-IN") == ""
    assert last_result().passed
