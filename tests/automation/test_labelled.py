import pytest

from tests.automation.project import BASE, endpoint_table, listing
from tests.commands import Project
from tests.corpora.labelled.builders import tickets
from tests.corpora.labelled.speakers import drawn, filled, requests
from tests.models.local_models import save_tiny_classifier

pytestmark = pytest.mark.slow

DATA = ["rows", "splits", "candidates", "questions"]


@pytest.fixture
def labelled(project, monkeypatch):
    tickets().to_csv(project.folder / "tickets.csv")
    declared = BASE.replace('"corpus"', '"own"') + 'corpora.own.file = "tickets.csv"\n'
    monkeypatch.setattr("tests.automation.project.BASE", declared)
    return project


def test_a_watched_model_is_evaluated_and_a_bad_row_alerts(labelled, server):
    labelled.configure('[[watch]]\nspec = "openai:chat*"\n' + endpoint_table(server))
    server.models = listing("chat-1")
    labelled.tick("watch")
    assert labelled.refresh() == [*DATA, "predictions", "report"]
    assert len(server.chats) == 80
    rows = tickets()
    rows.loc[43, "label"] = ""
    rows.to_csv(labelled.folder / "tickets.csv")
    assert labelled.refresh() == ["rows", "splits failed"]
    labelled.tick("alert")
    assert any("1 row with no label: row 45" in alert["body"] for alert in labelled.alerts())


@pytest.mark.model
def test_a_watched_classifier_with_other_labels_alerts(labelled):
    save_tiny_classifier(labelled.folder / "sorter", ["LABEL_0", "LABEL_1"])
    labelled.configure('[[watch]]\nspec = "hf:./sorter"\n')
    for _ in range(2):  # A checkpoint must be seen unchanged.
        labelled.tick("watch")
    assert labelled.refresh() == [*DATA, "predictions failed"]
    labelled.tick("alert")
    assert any("labels do not match" in alert["body"] for alert in labelled.alerts())


def test_a_watch_evaluates_a_suite_whose_broken_corpus_catches_up_later(labelled, server):
    tickets(40, ("en", "pcm")).to_csv(labelled.folder / "other.csv")
    suite = 'corpora.other.file = "other.csv"\nsuites.both.corpora = ["own", "other"]\n'
    watch = '[[watch]]\nspec = "openai:chat*"\nsuite = "both"\nsubsets = ["en-US"]\n'
    labelled.configure(suite + watch + endpoint_table(server))
    server.models = listing("chat-1")
    labelled.tick("watch")
    assert labelled.repository.has_sensor_def("mmd3_refresh")
    whole = (other := labelled.folder / "other.csv").read_text()
    other.write_text("not,a,corpus\n1,2,3\n")
    assert labelled.refresh()[-2:] == ["report", "both"] and len(server.chats) == 40
    labelled.tick("alert")
    assert any("corpora_ready" in alert["title"] for alert in labelled.alerts())
    other.write_text(whole + "\n")
    assert labelled.refresh()[-3:] == ["predictions", "report", "both"] and len(server.chats) == 120
    assert labelled.refresh() == [] and not labelled.store.records("evaluations").all()


def test_a_watch_follows_the_rewrites_and_the_sheets_in_the_settings(labelled, server):
    requests(12).to_csv(labelled.folder / "tickets.csv", index=False)
    sheet = filled(drawn(Project(labelled.folder), "sheet.csv", "--home=elsewhere"))
    sheet[:5].to_csv(labelled.folder / "sheet.csv")
    added = 'corpora.own.rewrites = "indian"\ncorpora.own.pairs = "sheet.csv"\n'
    added += "budget.monthly_tokens = 1_000_000\n"
    labelled.configure(added + '[[watch]]\nspec = "openai:chat*"\n' + endpoint_table(server))
    server.models = listing("chat-1")
    labelled.tick("watch")
    assert labelled.refresh() == ["rows", "rewritten_rows", *DATA[1:], "predictions", "report"]
    assert len(server.chats) == 3 * 12 + 5
    sheet.to_csv(labelled.folder / "sheet.csv")
    assert labelled.refresh() == [*DATA, "predictions", "report"] and len(server.chats) == 4 * 12
