"""A running `mmd3 ui`, reached as through a tunnel, and a real mail server for its alerts."""

import os
import re
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from pathlib import Path

import psutil
from aiosmtpd.controller import Controller

PATIENCE_SECONDS = 600
FORM = "/locations/mmd3_assets.definitions/jobs/mmd3_evaluate/playground"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(1)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(folder, stop=signal.SIGTERM):
    """Gives its port. What it prints goes to ui.log."""
    command = [sys.executable, "-m", "mmd3_assets", "ui", "--port", str(port := free_port())]
    with (folder / "ui.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(lambda: is_listening(port) or server.poll() is not None)
        yield port
    finally:
        family = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(stop)
        server.wait(60)
    _, alive = psutil.wait_procs(family, timeout=90)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@contextmanager
def forwarded(port):
    """Gives an address with another port, as `ssh -L` does."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                threading.Thread(target=pump, args=(self.request, far), daemon=True).start()
                pump(far, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class Mailbox:
    def __init__(self):
        self.letters, self._server = [], Controller(self, "127.0.0.1", free_port())
        address = f"127.0.0.1:{self._server.port}"
        self.apprise_url = f"mailto://{address}?from=mmd3@example.com&to=team@example.com"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.letters.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def titled(self, words):
        found = (letter for letter in self.letters if words in letter["Subject"])
        found = (letter for letter in found if "all clear" not in letter["Subject"])
        return [letter.get_body(["plain"]).get_content() for letter in found]


class Tab:
    """Set MMD3_SCREENSHOTS to a folder to keep what it showed."""

    def __init__(self, browser, address):
        self.address = address
        self.page = browser.new_page(viewport={"width": 1600, "height": 1100}, base_url=address)
        self.page.set_default_timeout(120_000)
        self.page.route(lambda url: not url.startswith(address), lambda route: route.abort())

    def press(self, label):
        self.page.locator("button:enabled", has_text=label).last.click()

    def fill_in(self, **fields):
        """Write over these lines of the Launchpad."""
        for field, value in fields.items():
            self.page.locator(".CodeMirror-line", has_text=re.compile(rf"\b{field}:")).last.click()
            for key in ("End", "Shift+Home"):
                self.page.keyboard.press(key)
            self.page.keyboard.insert_text(f"{field}: {value}")

    def see(self, text, name):
        self.page.get_by_text(text).first.wait_for()
        self.keep(name)

    def keep(self, name):
        if folder := os.environ.get("MMD3_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder) / f"{name}.png")

    def rest(self):
        """An open page polls, which slows the runs on two cores."""
        self.page.goto("about:blank")

    def ask(self, query):
        return self.page.request.post("/graphql", data={"query": query}).json()["data"]

    def red(self):
        """The assets that the graph shows as failed or under way, or whose checks could not run."""
        nodes = self.ask(
            """{ assetNodes { assetKey { path } partitionStats { numFailed numMaterializing }
              assetChecksOrError { ... on AssetChecks {
                checks { executionForLatestMaterialization { status } } } } } }"""
        )["assetNodes"]
        return {
            node["assetKey"]["path"][-1]
            for node in nodes
            if any((node["partitionStats"] or {}).values())
            or any(
                status in str(node["assetChecksOrError"])
                for status in ("EXECUTION_FAILED", "SKIPPED", "IN_PROGRESS")
            )
        }
