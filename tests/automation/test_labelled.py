import pytest

from tests.automation.project import BASE, endpoint_table, listing
from tests.corpora.labelled.builders import tickets
from tests.models.local_models import save_tiny_classifier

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
