"""The gate does not pass a version in place of the one that was meant."""

import pytest

from tests.cli.releases import right_label
from tests.corpora.labelled.builders import TEAMS, tickets
from tests.models.local_models import save_tiny_classifier
from tests.scripted_openai import Response, ScriptedOpenAI


@pytest.fixture
def server(project):
    tickets(100).to_csv(project.folder / "tickets.csv", index=False)
    with ScriptedOpenAI() as server:
        server.script = right_label
        yield server


def declare(project, server, table):
    endpoint = f'endpoints.default = {{ base_url = "{server.url}", retries = 0 }}'
    endpoint += f'\nendpoints.other.base_url = "{server.url}/other"'
    project.settings(f'corpus = "tickets.csv"\n{endpoint}\n[[models]]\nname = "bot"\n{table}')


def test_a_table_that_has_changed_holds_the_answers_of_before(project, server):
    declare(project, server, 'spec = "openai:good"')
    project("run")
    for table in ('spec = "openai:cheap"', 'spec = "openai:good"\nrequest.system = "Be brief."'):
        declare(project, server, table)
        project("gate", "--model", "bot", expect=4)
    project("run")
    project("gate", "--model", "bot")


def test_a_version_that_could_not_answer_holds_the_one_before_it(project, server):
    declare(project, server, 'spec = "openai:good"')
    project("run")
    server.before = lambda call: Response({"error": {"message": "No such model."}}, 404)
    project("run", "--model", "bot", "--endpoint", "other", expect=2)
    project("gate", "--model", "bot", expect=4)
    project("run", "--model", "bot")
    project("gate", "--model", "bot")


def test_other_weights_in_a_declared_folder_hold_the_answers_of_before(project):
    tickets(40).to_csv(project.folder / "tickets.csv", index=False)
    project.settings('corpus = "tickets.csv"\nmodels = [{ spec = "hf:./ship" }]')

    def is_held():
        return "has changed since" in " ".join(project("gate", expect=(3, 4)).out.split())

    save_tiny_classifier(project.folder / "ship", TEAMS)
    project("run")
    (project.folder / "ship/config.json").touch()
    assert not is_held()
    save_tiny_classifier(project.folder / "ship", TEAMS, initializer_range=0.2)
    assert is_held()
