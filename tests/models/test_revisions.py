import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from huggingface_hub import constants

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models import revisions
from mmd3_assets.models.revisions import content_fingerprint, model_folder, resolve_revision
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import pin
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings

FIRST, CARD_EDITED, RETRAINED = "1" * 40, "2" * 40, "3" * 40
FILES = {"config.json": "a", "tokenizer.json": "b", "model.safetensors": "c", "README.md": "d"}
COMMITS = {
    FIRST: FILES,
    CARD_EDITED: FILES | {"README.md": "e", "onnx/config.json": "f", "eval_results.json": "g"},
    RETRAINED: FILES | {"model.safetensors": "h"},
}


class Hub(BaseHTTPRequestHandler):
    """What the real hub cannot be made to show: a history of ours, a gate and an outage."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        _, _, _, _, name, *rest = path.split("/")
        commit = rest[1] if rest and rest[1] != "main" else RETRAINED
        files = {"config.json": "a", "pytorch_model.bin": "b"} if name == "old" else FILES
        if name == "down":
            self.reply(503, {})
        elif name == "unknown" or commit not in COMMITS:
            self.reply(404, {})
        elif rest[:1] == ["tree"]:
            blobs = COMMITS[commit].items()
            self.reply(200, [{"type": "file", "path": p, "oid": b, "size": 1} for p, b in blobs])
        else:
            siblings = [{"rfilename": file} for file in files]
            self.reply(
                200, {"id": name, "sha": commit, "gated": name == "gated", "siblings": siblings}
            )

    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield
    server.shutdown()
    server.server_close()


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "model")


def write_files(folder):
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_text(content)
    return folder


def test_a_hub_id_is_pinned_to_a_commit(hub):
    assert resolve_revision("team/model") == RETRAINED
    assert resolve_revision("team/model", FIRST) == FIRST


@pytest.mark.parametrize(
    ("source", "revision", "message"),
    [
        ("team/unknown", "", "team/unknown was not found"),
        ("team/model", "v9", "at revision 'v9' was not found"),
        ("team/gated", "", "gated"),
        ("team/old", "", "no weights in safetensors"),
        ("not a/valid/id", "", "neither a folder nor a hub id"),
    ],
)
def test_a_model_that_cannot_be_had_is_bad_input(hub, source, revision, message):
    with pytest.raises(InputError, match=message):
        resolve_revision(source, revision)


def test_only_weights_tokenizer_and_config_make_the_fingerprint(hub):
    first, edited, retrained = (content_fingerprint("team/model", commit) for commit in COMMITS)
    assert first == edited != retrained


@pytest.mark.parametrize("offline", [False, True])
def test_without_the_hub_the_cached_commit_is_used(hub, tmp_path, monkeypatch, offline):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    with pytest.raises(WorkError, match="could not be fetched"):
        resolve_revision("team/down")
    snapshot = write_files(tmp_path / "models--team--down" / "snapshots" / FIRST)
    assert resolve_revision("team/down") == FIRST
    if offline:
        assert model_folder("team/down", FIRST) == snapshot
    with pytest.raises(WorkError):
        resolve_revision("team/down", RETRAINED)


def test_offline_the_registered_commit_wins_over_an_old_reference(hub, tmp_path):
    cache = tmp_path / "models--team--down"
    for commit in (FIRST, RETRAINED):
        write_files(cache / "snapshots" / commit)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(FIRST)
    known = ModelVersion(name="m", family="m", kind="embed", source="team/down", revision=RETRAINED)
    pinned = [
        pin(ModelEntry(spec=f"embed:team/down{at}"), Settings(), [known]).revision
        for at in ("", "@main", f"@{FIRST}")
    ]
    assert pinned == [RETRAINED, RETRAINED, FIRST]
    assert resolve_revision("team/down") == FIRST
    assert resolve_revision("team/model", registered=FIRST) == RETRAINED


def test_a_folder_is_pinned_to_its_content(folder, tmp_path):
    pinned = resolve_revision(str(folder))
    (folder / "README.md").write_text("A new card.")
    assert model_folder(str(folder), pinned) == folder
    assert resolve_revision(str(write_files(tmp_path / "copy"))) == pinned
    (folder / "tokenizer.json").write_text("x")
    with pytest.raises(InputError, match="changed since"):
        model_folder(str(folder), pinned)


@pytest.mark.parametrize("missing", ["model.safetensors", "config.json"])
def test_a_folder_needs_weights_and_a_config(folder, missing):
    (folder / missing).unlink()
    with pytest.raises(InputError, match=r"has no weights|but no config"):
        resolve_revision(str(folder))


def test_an_embedding_module_needs_safetensors_too(folder):
    (folder / "2_Dense").mkdir()
    (folder / "2_Dense" / "pytorch_model.bin").write_text("weights")
    with pytest.raises(InputError, match="safetensors"):
        resolve_revision(str(folder))


def test_every_vocabulary_file_that_transformers_names_is_part_of_a_model(folder):
    models = Path(find_spec("transformers").origin).parent / "models"
    sources = "".join(path.read_text() for path in models.glob("*/tokenization_*.py"))
    tables = re.findall(r"VOCAB_FILES_NAMES = \{(.*?)\}", sources, re.DOTALL)
    names = set(re.findall(r': "([\w.-]+)"', "".join(tables))) - FILES.keys()
    assert {"bpe.codes", "vocab.txt"} <= names
    digests = {resolve_revision(str(folder))}
    for name in names:
        (folder / name).write_text("words")
        digests.add(resolve_revision(str(folder)))
    assert len(digests) == len(names) + 1


def test_a_large_file_is_read_again_only_when_it_changes(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    weights, read, digest = folder / "model.safetensors", [], revisions.file_digest
    weights.write_bytes(bytes(2**24))
    monkeypatch.setattr(revisions, "file_digest", lambda path: read.append(path) or digest(path))
    pinned = resolve_revision(str(folder))
    assert resolve_revision(str(folder)) == pinned and read.count(weights) == 1
    weights.write_bytes(b"1" * 2**24)
    os.utime(weights, (1, 1))
    assert resolve_revision(str(folder)) != pinned


@pytest.mark.model
def test_the_real_hub_gives_a_commit_and_its_files(small_chat_model):
    commit = resolve_revision(small_chat_model)
    assert re.fullmatch("[0-9a-f]{40}", commit)
    assert (model_folder(small_chat_model, commit) / "model.safetensors").exists()
