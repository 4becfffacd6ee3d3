"""Of what the first release stored, only what was wrong is asked or trained again."""

import json
import shutil
from dataclasses import replace

import pytest

from mmd3_assets.errors import WorkError
from mmd3_assets.migration import first_release_faults, open_store
from mmd3_assets.migration.first_release_faults import local_faults, rejudged
from mmd3_assets.models.asking import Reply, Request
from mmd3_assets.models.registry import Registry
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.settings.models import Hardware
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tuning.adapters import RECORD, StoredAdapter, adapter_key
from tests.commands import NO_REWRITES, oracle
from tests.migration.old_stores import (
    HOSTED_LOG,
    LOCAL_MODEL,
    TUNED,
    contents_of,
    faulty_store,
    frozen_store,
    unmigrated,
)
from tests.models.local_models import CHAT_TEMPLATE, THINKING_TEMPLATE, save_tiny_model, version_of
from tests.scripted_openai import ScriptedOpenAI

SENT = {"model": "scripted", "top_p": 0.2, "store": False, "max_completion_tokens": 16}
CHAT = Request(messages=({"role": "user", "content": "word " * 500},))
PRIMED = Request(prompt="Word:")
REQUESTS = {
    "chat": CHAT,
    "primed": PRIMED,
    "chat choice": replace(CHAT, choices=("Kite", "Tea")),
    "primed choice": replace(PRIMED, choices=("Kite", "Tea")),
}


def old(raw="Old", status="ok", tokens=(600, 2), finish_reason="stop", sent=SENT):
    return Reply(raw, status, "", *tokens, {"sent": sent, "finish_reason": finish_reason})


def withdrawn_cells(store):
    cells = store.tables.under(("sample",))
    return {cell.key[1:] for cell in cells if cell.inputs == "withdrawn"}


def spoilt(faults):
    return [name for name, request in REQUESTS.items() if faults.spoil(request)]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (old(), "ok"),
        (old("", "truncated", (600, 3)), "truncated"),
        (old("On and", "truncated", finish_reason="length"), "truncated"),
        (old("", "refused", (0, 0), ""), "refused"),
        (old(sent={"model": "scripted", "max_tokens": 16}), "ok"),
        (old(finish_reason="content_filter: OTHER"), "refused"),
        (old("", "truncated", (600, 0), "SAFETY"), "refused"),
        (old("", "truncated", (600, 0)), None),
        (old(tokens=(256, 2)), None),
        (old(finish_reason="MAX_TOKENS"), None),
    ],
)
def test_only_the_hosted_replies_that_were_misjudged_change(reply, status):
    judged = rejudged(reply, CHAT, RequestSettings())
    assert (judged.status if judged else None) == status


@pytest.mark.parametrize("chosen", [{"reasoning_effort": "max"}, {"temperature": 0}])
def test_an_answer_given_without_a_chosen_setting_is_withdrawn(chosen):
    assert rejudged(old(sent=SENT | chosen), CHAT, RequestSettings(**chosen))
    assert rejudged(old(), CHAT, RequestSettings(**chosen)) is None


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, []),
        ({"special": ["<|tool|>"], "chat": CHAT_TEMPLATE + "<think></think>"}, []),
        ({"special": ["[THINK]", "[/THINK]"]}, ["chat", "primed"]),
        ({"chat": CHAT_TEMPLATE + "{# <seed:think> #}"}, ["chat", "primed"]),
        ({"chat": THINKING_TEMPLATE}, ["chat choice"]),
    ],
)
def test_a_tokenizer_shows_which_requests_were_put_wrongly(tmp_path, store, settings, names):
    version = version_of(save_tiny_model(tmp_path / "model", **settings))
    assert spoilt(local_faults(store, version.source, version.revision)) == names
    shutil.rmtree(version.source)
    assert spoilt(local_faults(store, version.source, version.revision)) == names


def test_a_model_whose_files_cannot_be_had_is_doubted(tmp_path, store, monkeypatch):
    def unreachable(*_, **__):
        raise WorkError("The hub cannot be reached.")

    assert spoilt(local_faults(store, str(tmp_path / "gone"), "1")) == ["chat", "chat choice"]
    monkeypatch.setattr(first_release_faults, "model_folder", unreachable)
    assert spoilt(local_faults(store, "owner/name", "1")) == ["chat", "primed", "chat choice"]


@pytest.mark.parametrize("commit", ["59a04c0", "f0a12da"])
def test_a_frozen_home_keeps_its_replies_adapters_and_tables_as_they_are(commit, tmp_path):
    root = frozen_store(commit, tmp_path)
    before = contents_of(unmigrated(root))
    after = contents_of(open_store(root))
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    tables = {key for key in changed if key[0] not in ("format.json", "records")}
    # The first release's cells of imported answers gain a note.
    assert {key[3] for key in tables} <= {"imported", "signed"}
    assert {(key[2], key[5]) for key in tables} <= {("predictions", "manifest.json")}


def test_wrong_replies_are_kept_aside_and_their_cells_keep_their_answers(tmp_path):
    root = faulty_store(tmp_path)
    before = contents_of(unmigrated(root))
    cell = ("sample", "predictions", "hosted", "twp.en-US")
    rows = unmigrated(root).tables.read(unmigrated(root).tables.manifest(cell))
    store = open_store(root)
    assert withdrawn_cells(store) == {
        cell[1:],
        ("predictions", TUNED, "twp.en-US"),
        ("tuned_predictions", TUNED, "twp.en-US"),
    }
    assert store.tables.read(store.tables.manifest(cell))["raw"].equals(rows["raw"])
    assert not store.answers("models", HOSTED_LOG).read()
    assert all(
        content in contents_of(store).values()
        for key, content in before.items()
        if key[0] == "answers"
    )


def test_a_cell_that_only_its_copy_holds_is_withdrawn_too(tmp_path):
    store = unmigrated(faulty_store(tmp_path))
    cell = ("sample", "predictions", "hosted", "twp.en-US")
    store.tables.renew_copy(cell)
    store.root.joinpath("tables", *cell, "manifest.json").write_text("")
    assert cell[1:] in withdrawn_cells(open_store(store.root))


def test_a_removed_model_keeps_only_its_rewrites(tmp_path):
    store = unmigrated(frozen_store("59a04c0", tmp_path))
    for name in ("hosted", "chat-zero-shot-own-f88c7a"):
        store.records("models").delete(name)
    rewrite = {"raw": "Describer: It flies.", "status": "ok", "details": {"sent": SENT}}
    store.answers("models", HOSTED_LOG).add({"rewrite": rewrite})
    store = open_store(store.root)
    assert list(store.answers("models", HOSTED_LOG).read()) == ["rewrite"]
    assert ("predictions", "hosted", "twp.en-US") in withdrawn_cells(store)


def test_an_azure_log_is_known_by_its_model(tmp_path):
    logs = frozen_store("59a04c0", tmp_path) / "answers" / "models"
    (logs / HOSTED_LOG).rename(logs / "with-an-api-version")
    store = open_store(logs.parents[1])
    assert not withdrawn_cells(store)
    assert not store.file("withdrawn_replies").exists()


@pytest.mark.parametrize("was_trained_again", [False, True])
def test_a_key_leads_past_a_mistrained_adapter(tmp_path, was_trained_again):
    store = unmigrated(frozen_store("59a04c0", tmp_path))
    store.records("amendments").put(LOCAL_MODEL, {"writing": False, "chat_answers": True})
    [folder] = store.file("adapters").iterdir()
    record = json.loads((folder / RECORD).read_bytes()) | {"prompt": "zero-shot"}
    (folder / RECORD).write_text(json.dumps(record))
    mended_data = fingerprint(record["data_fingerprint"], "chat_answers")
    mended_key = adapter_key(Registry(store).with_id(TUNED), Hardware(), mended_data)
    if was_trained_again:
        shutil.copytree(folder, folder.with_name(mended_key))
    store = open_store(store.root)
    adapter = StoredAdapter.for_key(store, folder.name)
    assert adapter.key == mended_key
    assert bool(adapter.record()) == was_trained_again
    assert StoredAdapter(store, folder.name).record()
    assert withdrawn_cells(store) == {
        (stage, TUNED, problem)
        for stage in ("adapters", "tuned_predictions")
        for problem in ("twp.en-US", "tws.en-US")
    }


def as_the_first_release_left_it(root):
    """Format 1, with the first reply of each model given up by its server."""
    (root / "format.json").write_text('{"format": 1}')
    shutil.rmtree(root / "copies")
    for path in root.glob("tables/**/manifest.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 1}))
    for folder in root.glob("answers/models/*"):
        for number, path in enumerate(sorted(folder.iterdir())):
            replies = json.loads(path.read_text())
            for reply in replies.values():
                del reply["details"]["seconds"]
            if number == 0:
                next(iter(replies.values()))["details"]["finish_reason"] = "error"
            path.write_text(json.dumps(replies))


def test_a_withdrawn_cell_counts_again_once_its_wrong_reply_is_asked_again(sample):
    with ScriptedOpenAI(oracle(sample.table("items"))) as server:
        endpoint = f'[endpoints.default]\nbase_url = "{server.url}"\npoll_seconds = 0.01\n'
        sample.settings(NO_REWRITES + endpoint)
        run = ("run", "--model", "openai:chat", "--subset", "en-US", "--tune", "--limit", 2)
        sample(*run, "--task", "twp", "--task", "tws")
        answers = sample.table("predictions")
        as_the_first_release_left_it(sample.home / "store")
        server.calls.clear()
        # The untuned model keeps one of its two cells, and each task's tuned model none.
        assert len(sample.table("predictions")) == len(answers) / 4
        assert not server.calls
        sample(*run, "--task", "twp", "--task", "tws")
        assert len(server.chats) in (3, 4)  # One may be the probe that sees who answers.
        assert sample.table("predictions").equals(answers)
