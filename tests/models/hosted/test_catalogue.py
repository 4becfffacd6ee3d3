from datetime import UTC, date, datetime

import pytest

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.hosted.api import ListedModel, list_models
from tests.scripted_openai import Response, ScriptedOpenAI


def test_models_are_listed_newest_first_with_their_dates(server):
    server.models = [
        {"id": "old", "created": 86400, "shutdown_date": "2027-01-14"},
        {"id": "undated", "created": None, "shutdown_date": "soon"},
        {"id": "new", "created": 2 * 86400},
    ]
    assert list_models(server.endpoint()) == [
        ListedModel("new", datetime(1970, 1, 3, tzinfo=UTC), None),
        ListedModel("old", datetime(1970, 1, 2, tzinfo=UTC), date(2027, 1, 14)),
        ListedModel("undated", None, None),
    ]


def test_an_endpoint_that_cannot_list_gives_its_reason(server):
    with ScriptedOpenAI() as gone:
        endpoint = gone.endpoint()
    with pytest.raises(WorkError, match="cannot be reached"):
        list_models(endpoint)
    server.key = "a-key"
    with pytest.raises(InputError, match="wants a key"):
        list_models(server.endpoint())
    server.before = lambda call: Response({"hello": "world"})
    with pytest.raises(WorkError, match="did not answer with a list"):
        list_models(server.endpoint())
