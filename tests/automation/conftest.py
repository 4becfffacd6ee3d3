import pytest

from tests.automation.project import Project, Webhook, endpoint_table, listing
from tests.cli.releases import right_label
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import ScriptedOpenAI


@pytest.fixture
def project(tmp_path, monkeypatch):
    for variable in ("MMD3_HOME", "MMD3_CORPUS", "MMD3_STORE", "OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("MMD3_SETTINGS", str(tmp_path / "mmd3.toml"))
    monkeypatch.chdir(tmp_path)
    with Project(tmp_path) as project:
        yield project


@pytest.fixture
def chat(project, server):
    """Sets the project to a labelled corpus and a model that knows its labels."""
    tickets(40).to_csv(project.folder / "chat.csv", index=False)
    server.script, server.models = right_label, listing("first", "second")

    def configure(text=""):
        own = '\n[corpora.chat]\nfile = "chat.csv"\n'
        project.configure(text + own + endpoint_table(server), corpus="chat")

    configure()
    return configure


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as webhook:
        monkeypatch.setenv("TEAM_HOOK", webhook.apprise_url)
        yield webhook


@pytest.fixture
def server():
    with ScriptedOpenAI(lambda call: "Kettle") as server:
        yield server
