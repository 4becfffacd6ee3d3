"""The job that does in the UI what `mmd3 run` does."""

import inspect
import threading

import dagster as dg
import pandas as pd
import pytest

from mmd3_assets.cli.run import run as run_command
from mmd3_assets.corpora.labelled import drawing
from mmd3_assets.defs.columns import COLUMNS
from mmd3_assets.defs.form_fields import form_schema, in_form_words
from tests.automation.project import failure_of, is_all_clear
from tests.automation.ui import wait_for
from tests.cli.releases import right_label
from tests.corpora.labelled.builders import corpus_of, tickets
from tests.corpora.labelled.speakers import filled
from tests.direct_engine import DirectEngine
from tests.scripted_openai import ScriptedOpenAI


@pytest.fixture
def direct_form(monkeypatch):
    """The form makes its tables without runs of their own."""
    monkeypatch.setattr("mmd3_assets.defs.form.DagsterEngine", lambda *_, **__: DirectEngine())


def outcome(project, **form):
    result = project.submit(**form)
    assert result.success, failure_of(result)
    (event,) = (event for event in result.all_node_events if event.is_successful_output)
    return {name: entry.value for name, entry in event.step_output_data.metadata.items()}


def test_the_form_has_a_field_for_each_flag_of_the_command():
    fields = {name.removesuffix("s") for name in form_schema()}
    flags = {name.removesuffix("s") for name in inspect.signature(run_command).parameters}
    # The UI judges under the settings alone, so it has no field for the policy.
    assert flags - fields == {"home", "baseline", "margin", "min_score"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--seed is for training. Add --tune.", "`seed` is for training. Add `tune: true`."),
        ("Leave out --split all, or --subset.", "Leave out `split: all`, or `subsets`."),
        ("Give --column text=A --column label=B.", "Give `column: [text=A, label=B]`."),
        ("Try `mmd3 run --model best`.", "Try the form with `model: best`."),
        ("Try `mmd3 gate --model a`, a--tune or --home.",) * 2,
    ],
)
def test_a_message_names_fields_and_not_flags(message, expected):
    assert in_form_words(message) == expected


@pytest.mark.slow
def test_the_form_reads_a_file_for_free_replies(project, direct_form, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    rows = tickets(2)
    rows.drop(columns="label").to_csv(project.folder / "requests.csv", index=False)
    outcome(project, model="openai:first", corpus="requests.csv", tasks=["respond"])
    assert {call.text for call in server.chats} == set(rows["text"])


@pytest.mark.slow
def test_the_form_estimates_and_then_evaluates_through_to_the_report(project, chat, server):
    assert " 80 " in outcome(project, model="openai:first", dry_run=True)["estimate"]
    assert (server.chats, project.models()) == ([], [])
    said = outcome(project, model="openai:first", name="v1", corpus="chat")
    gate = project.shown("chat/gate")
    assert gate["verdict 1"] == f"v1: {said['v1']}" and len(server.chats) == 80
    assert said["open the report"] == gate["open the report"] == "/reports/chat.html"
    assert gate["verdict"] == "Review: v1." and "dagster/column_schema" not in gate
    assert project.shown("chat/metrics")["accuracy: v1 classify.en-IN"] == 1
    assert project.shown("chat/gaps")["gap: v1 classify.en-IN"] == 0
    assert "The first 8 of 80 rows. 72 are left out." in project.shown("chat/scores")["preview"]
    for manifest in project.store.tables.under(("chat",)):
        assert set(manifest.info["columns"]) <= set(COLUMNS)
    assert "Report: http://127.0.0.1:3999/reports/chat.html" in project.news()[-1]["body"]

    server.script = lambda call: "billing"
    chat('suites.launch.corpora = ["chat"]')
    said = outcome(project, model="openai:second", name="v1", suite="launch")
    assert said["open the report"] == project.shown("suites/launch")["open the report"]
    assert said["open the report"] == "/reports/suite-launch.html"
    assert project.shown("chat/gate")["verdict"].startswith("Block: v1-")
    assert project.shown("chat/metrics")["accuracy: v1 classify.en-IN"] == 0.5
    (alert,) = project.news()
    assert "/reports/suite-launch.html" in alert["body"]


@pytest.mark.slow
def test_a_file_of_the_project_and_a_second_version_of_its_family(
    project, unbuilt_chat, direct_form, server
):
    rows = tickets(200).rename(columns={"label": "sent to"})
    rows.to_csv(project.folder / "tickets.csv", index=False, encoding="cp1252")
    form = {"corpus": "tickets.csv", "family": "router", "encoding": "cp1252"}
    refusal = failure_of(project.submit(model="openai:first", **form))
    assert "`column: [label=COLUMN]`" in refusal and "--" not in refusal
    said = outcome(project, model="openai:first", name="v1", column="label=sent to", **form)
    assert said["v1"].startswith("Pass")
    server.script = lambda call: "billing"
    said = outcome(project, model=["openai:second"], name="v2", **form)
    assert said["v2"].startswith("Block") and "v1" in said["v2"]
    assert not any(map(is_all_clear, project.news()))


@pytest.mark.slow
def test_the_ui_can_name_no_code_file_or_endpoint_of_its_own(
    project, chat, direct_form, server, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside") / "private.csv"
    for path in (outside, project.folder / ".hidden.csv"):
        tickets().to_csv(path, index=False)
    (project.folder / "link.csv").symlink_to(outside)
    (project.folder / "corpus" / "linked.tsv").symlink_to(outside)
    for form, message in (
        ({"model": ""}, "Fill in model"),
        ({"model": ["openai:first", "python:mine:answer"]}, "needs it in a [[models]] table"),
        ({"model": "hf:../elsewhere"}, "is outside"),
        ({"endpoint": server.url}, "endpoint"),
        ({"corpus": str(outside)}, "leads outside"),
        ({"corpus": f"../{outside.parent.name}/absent.csv"}, "leads outside"),
        ({"corpus": "link.csv"}, "leads outside"),
        ({"corpus": "./corpus"}, "leads outside"),
        ({"corpus": ".hidden.csv"}, "is hidden"),
        ({"corpus": "absent.csv"}, "has no 'absent.csv'"),
        ({"adapter": str(outside.parent)}, "leads outside"),
        ({"corpus": "chat", "column": ["text=id"]}, "give the path"),
        ({"corpus": "chat", "suite": "english"}, "Leave corpus or suite empty"),
        ({"subsets": ["en-XX"]}, "no subset 'en-XX'"),
        ({"seed": 1}, "Add `tune: true`"),
        ({"limit": 0}, "limit cannot be 0"),
    ):
        assert message in failure_of(project.submit(**{"model": "openai:first", **form}))
    assert (server.chats, project.models(), project.news()) == ([], [], [])
    with ScriptedOpenAI() as other:
        elsewhere = {"mmd3_openai": {"config": {"base_url": other.url, "api_key_env": "PATH"}}}
        assert project.submit(elsewhere, model="openai:first", subsets=["en-US"]).success
    assert (len(server.chats), other.chats) == (40, [])


@pytest.mark.slow
def test_terminating_the_inner_run_cancels_the_form_too(project, chat, server):
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
    ended = threading.Event()

    def terminate():  # All that the UI's button can do to a run that it did not launch.
        wait_for(lambda: server.chats)
        project.instance.report_run_canceling(project.instance.get_runs(started)[0])

    server.script = lambda call: ended.wait(60) and right_label(call)
    threading.Thread(target=terminate).start()
    try:
        project.submit(model="openai:first")
    finally:
        ended.set()
    statuses = [run.status.value for run in project.instance.get_runs()]
    (form,) = project.instance.get_runs(dg.RunsFilter(job_name="mmd3_evaluate"))
    assert statuses[0] == form.status.value == "CANCELED" and "FAILURE" not in statuses
    assert project.refresh() == [] and project.news() == []


@pytest.mark.slow
def test_the_form_takes_a_sheet_of_the_project_and_no_other(
    project, unbuilt_chat, direct_form, server, tmp_path_factory
):
    folder = project.folder
    rows = tickets(40, ["en-US"])[["text", "label"]]
    rows.to_csv(folder / "plain.csv", index=False)
    drawable = drawing.drawable(corpus_of(folder, rows).read(), pd.Series([], dtype="str"))
    sheet = filled(drawing.draw(drawable, 40, "en-IN", 0, by_label=True))
    outside = tmp_path_factory.mktemp("outside") / "sheet.csv"
    for path in (folder / "sheet.csv", outside):
        sheet.to_csv(path, index=False)
    form = {"model": "openai:first", "name": "v1", "corpus": "plain.csv"}
    assert "outside" in failure_of(project.submit(**form, pairs=str(outside)))
    assert "40 pairs from 10 writers" in outcome(project, **form, pairs="sheet.csv")["v1"]
