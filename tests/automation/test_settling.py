import pytest

from tests.automation.project import BASE, endpoint_table, is_all_clear, listing
from tests.cli.releases import right_label
from tests.corpora.labelled.builders import TEAMS, tickets

pytestmark = pytest.mark.slow


@pytest.fixture
def labelled(project, server, monkeypatch):
    tickets(400).to_csv(project.folder / "tickets.csv")
    declared = BASE.replace('"corpus"', '"own"') + 'corpora.own.file = "tickets.csv"\n'
    monkeypatch.setattr("tests.automation.project.BASE", declared + "gate.margin = 0.1\n")
    server.script = right_label
    return project


def test_a_watch_goes_from_look_to_look_and_alerts_only_on_the_verdict(labelled, server):
    watch = '[[watch]]\nspec = "openai:chat*"\nuntil_settled = true\n'
    labelled.configure(watch + endpoint_table(server))
    server.models = listing("chat-1")
    labelled.tick("watch")
    assert labelled.refresh()[-4:] == ["questions", "predictions", "predictions", "report"]
    assert len(server.chats) == 200 and not labelled.news()

    server.models = listing("chat-1", "chat-2")
    server.script = lambda call: TEAMS[0] if "en-IN" in call.text else right_label(call)
    labelled.tick("watch")
    assert labelled.refresh() == ["predictions", "report"]
    (alert,) = labelled.news()
    assert len(server.chats) == 300 and "after 100 of 800 questions" in alert["body"]


def test_a_watch_asks_on_within_a_budget_once_an_edit_opens_its_verdict(labelled, server):
    watch = '[[watch]]\nspec = "openai:chat*"\nuntil_settled = true\n' + endpoint_table(server)
    labelled.configure(watch)
    server.models = listing("chat-1")
    labelled.tick("watch")
    labelled.refresh()
    assert len(server.chats) == 200

    # No look can pass before it has 30 items of the rare category, which takes all the items.
    rows = tickets(400)
    rows["category"] = ["rare" if number % 400 < 30 else "common" for number in rows.index]
    rows.to_csv(labelled.folder / "tickets.csv")
    labelled.refresh()
    (alert,) = labelled.news()
    assert len(server.chats) == 200 and "review" in alert["title"]

    labelled.configure("budget.monthly_tokens = 9_000_000\n" + watch)
    labelled.refresh()
    (alert,) = labelled.news()
    assert len(server.chats) == 800 and is_all_clear(alert)


def test_the_form_stops_early(labelled, server):
    labelled.configure(endpoint_table(server))
    assert labelled.submit(model="openai:chat", until_settled=True).success
    assert len(server.chats) == 200 and not labelled.refresh()
