import os

import pytest

from mmd3_assets.models.asking import ask
from mmd3_assets.models.hosted.ledger import Ledger
from tests.models.hosted.making import hosted, questions
from tests.scripted_openai import ScriptedOpenAI


@pytest.fixture
def server(monkeypatch):
    """Echoes the question. It is also the default endpoint, so no test can reach another."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_"))]:
        monkeypatch.delenv(name)
    with ScriptedOpenAI() as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        yield scripted


@pytest.fixture
def run(server, store):
    """Ask the first `count` questions, as a new process would."""

    def run(count=1, *, request=None, budget=None, run_id="run", **endpoint):
        ledger = Ledger(store, run_id, budget)
        model = hosted(server.endpoint(**endpoint), store, ledger, **request or {})
        return ask(model, questions(count), store)

    return run
