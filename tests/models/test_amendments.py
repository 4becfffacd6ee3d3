"""Of what the first release stored, only what a mend changes is asked or trained again."""

import shutil
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from mmd3_assets import load_settings
from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.asking import Reply, Request, ask
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.plan import PREDICTIONS
from mmd3_assets.pipeline.stages.scores import Scores
from mmd3_assets.pipeline.training_sets import stored_adapter
from mmd3_assets.pipeline.workspace import Order, Scope, Workspace
from mmd3_assets.storage import Store
from mmd3_assets.tuning.adapters import TrainingData, adapter_key
from tests.models.local_models import (
    CHAT_TEMPLATE,
    CPU,
    THINKING_TEMPLATE,
    save_tiny_model,
    version_of,
)

CHAT = Request(messages=({"role": "user", "content": "Which word?"},), max_tokens=2)
PRIMED = Request(prompt="Word:", max_tokens=2)
REQUESTS = {
    "chat": CHAT,
    "primed": PRIMED,
    "chat choice": replace(CHAT, choices=("Kite", "Tea")),
    "primed choice": replace(PRIMED, choices=("Kite", "Tea")),
}
MAGISTRAL = {"special": ["[THINK]", "[/THINK]"]}


def store_as_first_release(model, store):
    replies = {request.key: asdict(Reply("earlier")) for request in REQUESTS.values()}
    store.answers("models", fingerprint(model.identity)).add(replies)


@pytest.mark.parametrize(
    ("settings", "asked", "trained"),
    [
        ({}, [], []),
        ({"special": ["<|tool|>"], "chat": CHAT_TEMPLATE + "<think></think>"}, [], []),
        (MAGISTRAL, ["chat", "primed"], []),
        ({"chat": CHAT_TEMPLATE + "{# <seed:think> #}"}, ["chat", "primed"], []),
        ({"chat": THINKING_TEMPLATE}, ["chat choice"], ["chat"]),
    ],
)
def test_only_what_changes_is_done_again(tmp_path, store, settings, asked, trained):
    version = version_of(save_tiny_model(tmp_path / "model", **settings))
    model = LocalModel(version, CPU, store=store)
    store_as_first_release(model, store)
    replies = dict(zip(REQUESTS, ask(model, list(REQUESTS.values()), store), strict=True))
    assert [name for name, reply in replies.items() if reply.raw != "earlier"] == asked

    shutil.rmtree(version.source)  # What has been found and asked must outlast the model.
    again = ask(LocalModel(version, CPU, store=store), list(REQUESTS.values()), store)
    assert again == list(replies.values())
    work = SimpleNamespace(store=store, settings=SimpleNamespace(hardware=CPU))
    for name in ("chat", "primed"):
        data = TrainingData([(REQUESTS[name], "Kite")])
        is_kept = stored_adapter(work, version, data).key == adapter_key(
            version, CPU, data.fingerprint
        )
        assert is_kept == (name not in trained)


def test_earlier_cells_leave_the_results_until_they_are_asked_again(sample, tmp_path, monkeypatch):
    settings, store = load_settings(None, home=sample.home), Store(sample.home / "store")
    work = Workspace(settings, store, chosen_corpus(settings, store), Order(Scope("test", 2)))
    Registry(store).add(version_of(save_tiny_model(tmp_path / "model", **MAGISTRAL)))
    cells = [("model", "twp.en-US"), ("model", "tws.en-US")]

    answer, asked = LocalModel.answer, []

    def as_first_release(model, requests):
        for arrivals in answer(model, requests):
            yield [(position, replace(reply, details={})) for position, reply in arrivals]

    def scored_tasks():
        PREDICTIONS.ensure(work, cells)
        Scores().ensure(work, [()])
        return set(work.read(Scores.name)["task"])

    monkeypatch.setattr(LocalModel, "answer", as_first_release)
    assert scored_tasks() == {"tws"}
    monkeypatch.setattr(LocalModel, "answer", lambda m, r: asked.extend(r) or answer(m, r))
    assert scored_tasks() == {"twp", "tws"}
    assert [request.choices for request in asked] == [(), ()]
    assert all(PREDICTIONS.is_fresh(work, cell) for cell in cells)
