"""Where the settings name no corpus, a watch keeps its own."""

import pytest

from mmd3_assets.automation.evaluations import waiting_evaluations
from mmd3_assets.automation.watches import WatchReport, look_at_watches
from mmd3_assets.home.opening import open_home
from tests.automation.project import listing
from tests.cli.releases import right_label, set_up
from tests.commands import Project
from tests.direct_engine import without_dagster

pytestmark = pytest.mark.slow


@pytest.fixture
def watching(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    server.script, server.models = right_label, listing("m-1")
    more = f"""
automation.remote_seconds = 0
endpoints.default.base_url = "{server.url}"
watch = [{{ spec = "openai:m-*" }}]
"""
    with without_dagster():
        yield set_up(Project(tmp_path), more)


def look():
    """What it says, and the corpus of each evaluation that waits."""
    settings, store = open_home(None)
    look_at_watches(settings, store, outcome := WatchReport())
    waiting = waiting_evaluations(settings, store)
    return " ".join(outcome.notes), {(one.version.source, one.corpus) for one in waiting}


@pytest.mark.parametrize("trial", ["--corpus=mail", "--suite=launch"])
def test_a_trial_elsewhere_does_not_redirect_it(watching, server, trial):
    watching("build", "--corpus=chat")
    server.models = []
    look()
    watching("build", trial)
    server.models = listing("m-1")
    said, waiting = look()
    assert waiting == {("m-1", "chat")} and "chat" in said


def test_one_from_before_such_records_keeps_the_corpus_of_its_answers(watching, server):
    watching("run", "--corpus=chat", "--model=openai:m-1", "--limit=1")
    look()
    for path in watching.home.glob("store/**/watch_targets/*"):
        path.unlink()
    watching("build", "--corpus=mail")
    server.models = listing("m-1", "m-2")
    assert ("m-2", "chat") in look()[1]
