import pytest

from tests.automation.project import endpoint_table, listing
from tests.commands import Project
from tests.corpora.labelled.builders import tickets
from tests.corpora.labelled.speakers import drawn, filled, requests
from tests.direct_engine import without_dagster
from tests.models.local_models import save_tiny_classifier

pytestmark = pytest.mark.slow

WATCH = '[[watch]]\nspec = "openai:first*"\n'
DATA = ["rows", "splits", "order", "questions"]


@pytest.mark.model
def test_a_watched_classifier_with_other_labels_alerts(project, chat):
    save_tiny_classifier(project.folder / "sorter", ["LABEL_0", "LABEL_1"])
    chat('[[watch]]\nspec = "hf:./sorter"\n')
    for _ in range(2):  # A checkpoint must be seen unchanged.
        project.tick("watch")
    assert project.refresh() == ["predictions failed"]
    assert any("labels do not match" in alert["body"] for alert in project.news())


def test_a_watch_evaluates_a_suite_whose_broken_corpus_catches_up_later(project, chat, server):
    other = project.folder / "other.csv"
    tickets(40, ("en", "pcm")).to_csv(other)
    suite = 'corpora.other.file = "other.csv"\nsuites.both.corpora = ["chat", "other"]\n'
    chat(suite + WATCH + 'suite = "both"\nsubsets = ["en-US"]\n')
    project.tick("watch")
    assert project.repository.has_sensor_def("mmd3_refresh")
    whole = other.read_text()
    other.write_text("not,a,corpus\n1,2,3\n")
    assert project.refresh()[-2:] == ["report", "both"] and len(server.chats) == 40
    assert any("corpora_ready" in alert["title"] for alert in project.news())
    other.write_text(whole + "\n")
    assert project.refresh()[-3:] == ["predictions", "report", "both"] and len(server.chats) == 120
    assert project.refresh() == [] and not project.store.records("evaluations").all()


def test_a_watch_follows_the_rewrites_and_the_sheets_in_the_settings(project, server):
    requests(12).to_csv(project.folder / "tickets.csv", index=False)
    with without_dagster():
        sheet = filled(drawn(Project(project.folder), "sheet.csv", "--home=elsewhere"))
    sheet[:5].to_csv(project.folder / "sheet.csv")
    added = 'corpora.own = { file = "tickets.csv", rewrites = "indian", pairs = "sheet.csv" }\n'
    added += "budget.monthly_tokens = 1_000_000\n"
    project.configure(added + WATCH + endpoint_table(server), corpus="own")
    server.models = listing("first")
    project.tick("watch")
    assert project.refresh() == ["rows", "rewritten_rows", *DATA[1:], "predictions", "report"]
    assert len(server.chats) == 3 * 12 + 5
    sheet.to_csv(project.folder / "sheet.csv")
    assert project.refresh() == [*DATA, "predictions", "report"] and len(server.chats) == 4 * 12
