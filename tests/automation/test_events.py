"""One event gives one alert, and mending its cause gives one all-clear."""

import re

import pytest

from tests.automation.project import is_all_clear, listing
from tests.cli.releases import OTHER_TEAM, right_label
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import error

pytestmark = pytest.mark.slow

WATCH = '[[watch]]\nspec = "openai:chat-*"\n'
LENIENT = "gate = { margin = 0.2, allowed_regression = 0.2 }\n"  # So that 40 pairs can pass.
SUITE = 'corpora.mail.file = "mail.csv"\nsuites.both.corpora = ["chat", "mail"]\n'


def wrong_on_some(call):
    """The model chat-N-M gets the first M pairs wrong."""
    is_wrong = int(re.search(r"Ticket (\d+)", call.text)[1]) < int(call.body["model"].split("-")[2])
    return OTHER_TEAM[right_label(call)] if is_wrong else right_label(call)


def release(project, server, *names):
    """The watch finds the last of these. Gives its spec, and the alerts."""
    server.models = listing(*names)
    project.tick("watch")
    project.refresh()
    return project.models()[-1].spec, project.news()


def test_a_watch_finds_a_worse_version_and_then_a_good_one(project, chat, server):
    names = ["chat-1-0", "chat-2-16", "chat-3-0"]
    server.script = wrong_on_some
    chat(LENIENT + WATCH)
    assert release(project, server, names[0])[1] == []
    worse, (alert,) = release(project, server, *names[:2])
    for opening in (alert["title"], alert["body"].splitlines()[0]):
        assert worse in opening and "40.0" in opening
    assert "/reports/chat.html" in alert["body"] and not is_all_clear(alert)
    good, (alert,) = release(project, server, *names)
    assert is_all_clear(alert) and good in alert["title"]


@pytest.mark.parametrize("is_looked_up_first", [True, False])
def test_a_typo_in_a_declared_model(project, chat, server, is_looked_up_first):
    def declare(name):
        chat(f'[[models]]\nspec = "openai:{name}"\n')
        project.tick("watch")

    server.script = lambda call: error(404)
    if not is_looked_up_first:
        server.models = []
    declare("frist")
    assert project.materialize("chat/predictions", f"{project.partitions()[0]}|classify.en-US")
    (alert,) = project.news()
    assert "frist" in alert["title"]
    server.models = listing("first")
    project.cursors.clear()
    project.tick("watch")
    assert project.news() == []
    declare("first")
    assert list(map(is_all_clear, project.news())) == [True]


def test_a_typo_in_the_form_and_in_a_partition(project, chat, server):
    def script(call):
        return right_label(call) if call.body["model"] == "first" else error(404)

    server.script = script
    chat(LENIENT)
    for _ in range(2):
        assert not project.submit(model="openai:frist").success
    (alert,) = project.news()
    assert "frist" in alert["title"]
    assert project.submit(model="openai:first").success
    assert list(map(is_all_clear, project.news())) == [True]

    project.instance.add_dynamic_partitions("mmd3_models", ["opnai:first"])
    assert project.materialize("chat/predictions", "opnai:first|classify.en-US")
    project.tick("watch")
    (alert,) = project.news()
    assert "opnai:first" in alert["body"]


def test_a_suite_speaks_for_its_corpora_and_bad_data_alerts_once_whatever_fails_after_it(
    project, chat, server
):
    rows = tickets(40)
    rows.to_csv(project.folder / "mail.csv", index=False)
    chat(f'{SUITE}{WATCH}suite = "both"\n')
    name, (alert,) = release(project, server, "chat-1")
    assert name in alert["title"] and "/reports/suite-both.html" in alert["body"]

    broken = rows.assign(label=rows["label"].mask(rows.index.isin([3, 43]), ""))
    broken.to_csv(project.folder / "chat.csv", index=False)
    assert project.refresh() == ["rows", "splits failed", "both"]
    assert project.materialize("chat/candidates")
    (alert,) = project.news()
    assert "1 row with no label: row 5" in alert["body"]
    rows.to_csv(project.folder / "chat.csv", index=False)
    project.refresh()
    assert list(map(is_all_clear, project.news())) == [True]
