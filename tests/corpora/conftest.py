import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server of `mirror.root`, which notes what it is asked in `mirror.requests`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

    root = tmp_path / "mirror"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        server.root, server.requests = root, []
        monkeypatch.setenv("MMD3_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("MMD3_MIRROR", f"http://me:secret@127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
