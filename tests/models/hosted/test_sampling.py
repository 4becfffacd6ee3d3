"""The paper's top_p is sent only to a model that is given no sampling setting of its own."""

import pytest

from mmd3_assets.models.asking import ask
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.model import HostedModel
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import pinned
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import settings_text
from mmd3_assets.storage.hashing import fingerprint
from tests.models.hosted.making import questions, raws


def declared(request, store):
    """The model of a [[models]] table, as another process of the run gets it."""
    settings = Settings(models=[{"spec": "openai:scripted", "name": "bot", "request": request}])
    settings = Settings.model_validate_json(settings_text(settings))
    registry = Registry(store)
    return registry.with_id(registry.add(pinned(settings.models[0], settings, store)).id)


def asked(version, server, store):
    model = HostedModel(version, server.endpoint(), store, Ledger(store, "run"))
    return raws(ask(model, questions(1), store))


@pytest.mark.parametrize(
    ("request_", "sent"),
    [
        ({}, {"top_p": 0.2}),
        ({"temperature": 0.7}, {"temperature": 0.7}),
        ({"temperature": 0}, {"temperature": 0}),
        ({"extra_body": {"temperature": 0.7}}, {"temperature": 0.7}),
        ({"temperature": 0.7, "top_p": 0.2}, {"temperature": 0.7, "top_p": 0.2}),
        ({"temperature": 0.7, "top_p": 0.9}, {"temperature": 0.7, "top_p": 0.9}),
    ],
)
def test_no_default_top_p_is_sent_beside_a_temperature(server, store, request_, sent):
    asked(declared(request_, store), server, store)
    [call] = server.chats
    assert {name: call.body[name] for name in call.body.keys() & {"top_p", "temperature"}} == sent


@pytest.mark.parametrize(
    ("stored_as", "request_", "is_kept"),
    [
        ({}, {}, True),
        ({"temperature": 0.7}, {"temperature": 0.7, "top_p": 0.2}, True),
        ({"temperature": 0.7}, {"temperature": 0.7}, False),
        (
            {"temperature": 0.7, "extra_body": {"top_p": 0.9}},
            {"temperature": 0.7, "extra_body": {"top_p": 0.9}},
            True,
        ),
    ],
)
def test_stored_answers_stay_with_the_top_p_that_they_were_asked_with(
    server, store, stored_as, request_, is_kept
):
    """A stored model that names no top_p was asked with 0.2."""
    record = {"name": "bot", "family": "bot", "kind": "openai", "source": "scripted"}
    record |= {"address": server.url, "protocol": {"request": stored_as}}
    store.records("models").put("bot", record)
    identity = {"kind": "openai", "address": server.url, "api_version": "", "model": "scripted"}
    identity |= {"revision": "", "request": stored_as}
    store.answers("models", fingerprint(identity)).add({questions(1)[0].key: {"raw": "Stored"}})

    version = declared(request_, store)
    assert (version.name == "bot", version.family) == (is_kept, "bot")
    assert asked(version, server, store) == ["Stored" if is_kept else "question 0"]
    assert asked(ModelVersion.model_validate(record), server, store) == ["Stored"]
