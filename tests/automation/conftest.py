import pytest

from tests.automation.project import Project, Webhook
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
def webhook(monkeypatch):
    with Webhook() as webhook:
        monkeypatch.setenv("TEAM_HOOK", webhook.apprise_url)
        yield webhook


@pytest.fixture
def server():
    with ScriptedOpenAI(lambda call: "Kettle") as server:
        yield server
