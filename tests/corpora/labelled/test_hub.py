"""A data set's file on a scripted hub, since no real one can be made to gain a commit."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mmd3_assets.corpora.catalogue import offered_corpora
from mmd3_assets.settings_file import load_settings
from mmd3_assets.storage import Store
from tests.corpora.labelled.builders import tickets
from tests.models.local_models import use_hub_at

ADDRESS = "hf://datasets/team/tickets/data/all.csv"
FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

        def do_HEAD(self):
            revision, _, path = self.path.removeprefix("/datasets/team/tickets/resolve/").partition(
                "/"
            )
            commit = list(server.commits)[-1] if revision == "main" else revision
            body = server.commits.get(commit, b"") if path == "data/all.csv" else b""
            self.send_response(200 if body else 404)
            for name, value in {"X-Repo-Commit": commit, "ETag": commit}.items():
                self.send_header(name, value)
            self.send_header("X-Error-Code", "" if body else "EntryNotFound")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits, server.requests = {FIRST: tickets(40).to_csv().encode()}, []
        use_hub_at(f"http://127.0.0.1:{server.server_port}", tmp_path, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_stays_at_its_first_commit_until_another_is_named(project, hub):
    project.settings(f'[corpora.tickets]\nfile = "{ADDRESS}"')
    assert f"at commit {FIRST}" in project("build", "--corpus", "tickets").err
    hub.commits[SECOND] = tickets(50).to_csv().encode()
    asked = len(hub.requests)
    assert len(project.table("items")) == 80
    assert len(hub.requests) == asked
    project.settings(f'[corpora.tickets]\nfile = "{ADDRESS.replace("/data/", f"@{SECOND}/data/")}"')
    assert len(project.table("items")) == 100


def test_the_ui_alone_pins_a_file_too(project, hub):
    project.settings(f'[corpora.tickets]\nfile = "{ADDRESS}"')
    settings = load_settings(project.folder / "mmd3.toml")
    store = Store(settings.store_location)
    offered_corpora(settings, store)
    hub.commits[SECOND] = tickets(50).to_csv().encode()
    assert offered_corpora(settings, store)[0].commit == FIRST


@pytest.mark.parametrize(
    ("address", "words"),
    [(ADDRESS + "v", "was not found"), ("hf://team/tickets.csv", "must have the form")],
)
def test_a_wrong_address_is_bad_input(project, hub, address, words):
    assert words in project("build", "--corpus", address, expect=2).err
