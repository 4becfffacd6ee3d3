"""Replies in the form that the first release stored."""

import json
from contextlib import chdir

import pytest

from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.errors import InputError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.home.opening import open_home
from mmd3_assets.models.asking import Request, ask
from mmd3_assets.pipeline.stages.predictions import Predictions
from mmd3_assets.pipeline.stages.tuned_predictions import TunedPredictions
from mmd3_assets.pipeline.workspace import Workspace
from tests.models.hosted.making import hosted, questions
from tests.scripted_openai import error

SENT = {"model": "scripted", "top_p": 0.2, "store": False, "max_completion_tokens": 16}


def old(raw="Old", status="ok", tokens=(600, 2), finish_reason="stop", sent=SENT):
    details = {"sent": sent, "finish_reason": finish_reason}
    counts = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    return {"raw": raw, "status": status, "reason": "", **counts, "details": details}


def keep(model, store, requests, replies):
    keys = [request.key for request in requests]
    store.answers("models", fingerprint(model.identity)).add(dict(zip(keys, replies, strict=True)))


def test_only_the_replies_that_were_misjudged_change(server, store):
    cases = [
        (old(), ("Old", "ok")),
        (old("", "truncated", (600, 3)), ("", "truncated")),
        (old("On and", "truncated", finish_reason="length"), ("On and", "truncated")),
        (old("", "refused", (0, 0), ""), ("", "refused")),
        (old(sent={"model": "scripted", "max_tokens": 16}), ("Old", "ok")),
        (old(finish_reason="content_filter: OTHER"), ("Old", "refused")),
        (old("", "truncated", (600, 0), "SAFETY"), ("", "refused")),
        (old("", "truncated", (600, 0)), ("New", "ok")),
        (old(tokens=(256, 2)), ("New", "ok")),
        (old(finish_reason="MAX_TOKENS"), ("New", "ok")),
    ]
    requests = [Request(prompt=f"{number} " + "word " * 500) for number in range(len(cases))]
    model = hosted(server.endpoint(), store)
    keep(model, store, requests, [reply for reply, _ in cases])
    server.script = lambda call: "New"
    assert model.estimate(requests).requests == 3
    for _ in range(2):
        replies = ask(model, requests, store)
        assert [(reply.raw, reply.status) for reply in replies] == [now for _, now in cases]
        assert len(server.chats) == 3


@pytest.mark.parametrize("chosen", [{"reasoning_effort": "max"}, {"temperature": 0}])
def test_an_answer_given_without_a_chosen_setting_is_not_used(server, store, chosen):
    model, [name] = hosted(server.endpoint(), store, **chosen), chosen
    keep(model, store, questions(2), [old(sent=SENT | chosen), old()])
    server.script = lambda call: error(400, "Invalid value.", param=name)
    assert ask(model, questions(1), store)[0].raw == "Old"
    with pytest.raises(InputError, match=f"rejects {name}"):
        ask(model, questions(2), store)


def as_the_first_release_left_it(store_root):
    """With the first answer of each model lost in an outage."""
    for path in store_root.glob("tables/*/*predictions/**/manifest.json"):
        manifest = json.loads(path.read_text())
        del manifest["info"]["notes"]["edition"]
        path.write_text(json.dumps(manifest))
    for folder in store_root.glob("answers/models/*"):
        for number, path in enumerate(sorted(folder.iterdir())):
            replies = json.loads(path.read_text())
            for reply in replies.values():
                del reply["details"]["edition"]
            if number == 0:
                replies[next(iter(replies))] = old("", "truncated", (600, 0))
            path.write_text(json.dumps(replies))


def test_a_stored_cell_is_made_again_only_if_it_holds_such_a_reply(sample, server):
    server.script = lambda call: "Kettle"
    sample.settings("[endpoints.default]\npoll_seconds = 0.01\nconcurrency = 1\n")
    command = ("run", "--model", "openai:chat", "--subset", "en-US", "--tune", "--limit", 2)
    sample(*command, "--task", "twp", "--task", "tws")
    as_the_first_release_left_it(sample.home / "store")
    server.calls.clear()
    with chdir(sample.folder):
        settings, store = open_home(None)
        work = Workspace(settings, store, chosen_corpus(settings, store))
    for stage, remade in ((Predictions(), 1), (TunedPredictions(), 2)):  # A tuned model a task.
        cells = work.in_use(type(stage))
        assert len(cells) == 2
        assert sum(not stage.is_fresh(work, cell) for cell in cells) == remade
        stage.ensure(work, cells)
        assert all(stage.is_fresh(work, cell) for cell in cells)
    assert len(server.calls) == 3
