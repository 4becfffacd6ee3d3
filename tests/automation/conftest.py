import shutil

import pytest
from dagster._core.storage.defs_state.base import set_defs_state_storage

from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.settings.root import Settings
from tests.automation.project import BASE, Project, Webhook, endpoint_table, listing
from tests.cli.releases import right_label
from tests.commands import Project as Command
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import ScriptedOpenAI

CHAT = '\n[corpora.chat]\nfile = "chat.csv"\n'


@pytest.fixture(scope="session")
def _empty_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("empty")
    with open_instance(Settings(home=home)):
        return home


@pytest.fixture(scope="session")
def _chat_home(tmp_path_factory):
    command = Command(tmp_path_factory.mktemp("chat"))
    tickets(40).to_csv(command.folder / "chat.csv", index=False)
    command.settings(BASE + CHAT)
    command("--home", command.home, "build", "--corpus", "chat")
    return command.home


@pytest.fixture
def project(_empty_home, tmp_path, monkeypatch):
    monkeypatch.setenv("MMD3_SETTINGS", str(tmp_path / "mmd3.toml"))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(_empty_home, tmp_path / ".mmd3")
    # An earlier test can leave Dagster pointing at the storage of an instance that is gone.
    with set_defs_state_storage(None), Project(tmp_path) as project:
        yield project


@pytest.fixture
def unbuilt_chat(project, server):
    """Sets the project to a labelled corpus and a model that knows its labels."""
    tickets(40).to_csv(project.folder / "chat.csv", index=False)
    server.script, server.models = right_label, listing("first", "second")

    def configure(text=""):
        project.configure(text + CHAT + endpoint_table(server), corpus="chat")

    configure()
    return configure


@pytest.fixture
def chat(_chat_home, project, unbuilt_chat):
    """The same, with the corpus's data assets made and reported."""
    shutil.copytree(_chat_home, project.settings.home, dirs_exist_ok=True)
    assert project.materialize("chat/rows") == ""  # Its table names the file, which has moved.
    return unbuilt_chat


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as webhook:
        monkeypatch.setenv("TEAM_HOOK", webhook.apprise_url)
        yield webhook


@pytest.fixture
def server():
    with ScriptedOpenAI(lambda call: "Kettle") as server:
        yield server
