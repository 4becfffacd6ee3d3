"""`mmd3 ui` in a real browser. Set MMD3_SCREENSHOTS to a folder to keep what it showed."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.browser import chromium
from tests.commands import NO_REWRITES
from tests.corpora.labelled.builders import tickets
from tests.corpora.taboo.builders import write_locale
from tests.scripted_openai import ScriptedOpenAI

PATIENCE_SECONDS = 720  # Dagster starts each layer of a backfill on a 30-second tick.


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(2)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mmd3_assets", "ui", "--port", str(port)]
    server = subprocess.Popen(command, cwd=project.folder)
    try:
        wait_for(lambda: is_listening(port) or server.poll() is not None)
        yield f"http://127.0.0.1:{port}"
    finally:
        family = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(signal.SIGTERM)
        server.wait(60)
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def keep(page, name):
    if folder := os.environ.get("MMD3_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


@contextmanager
def page_at(browser, address):
    page = browser.new_page(viewport={"width": 1600, "height": 950})
    page.set_default_timeout(90_000)
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    try:
        yield page
    finally:
        keep(page, "last")
        page.close()


def press(page, label):
    page.locator("button:enabled", has_text=label).first.click()


def backfill_status(page, address):
    query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
    found = page.request.post(f"{address}/graphql", data={"query": query}).json()["data"]
    return "".join(each["status"] for each in found["partitionBackfillsOrError"]["results"][:1])


@pytest.mark.slow
def test_the_whole_graph_and_one_cell_materialize(project, monkeypatch):
    tickets().to_csv(project.folder / "tickets.csv")
    project.settings(NO_REWRITES + '[corpora.tickets]\nfile = "tickets.csv"\n')
    for locale in ("en_us", "en_in"):
        folder = write_locale(project.folder / "games", locale)
    with ScriptedOpenAI(lambda call: "Kettle") as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        project("build", "--corpus", folder)
        project("models", "add", "openai:chat", "--name", "first")
        tables = next((project.home / "store/tables").iterdir())
        with chromium() as browser, serving(project) as address, page_at(browser, address) as page:
            asset = f"{address}/assets/mmd3/{tables.name}"

            page.goto(f"{asset}/masked_games?view=partitions&partition=en-IN")
            page.get_by_text("Guesser: [MASK]").first.wait_for()
            keep(page, "preview")
            page.goto(f"{asset}/masked_games?view=checks")
            page.get_by_text("target_hidden").first.click()
            page.get_by_text("No item shows its target.").first.wait_for()
            keep(page, "checks")

            page.goto(f"{asset}/predictions?view=partitions&partition=first|twp.en-IN")
            press(page, "Materialize")
            press(page, "Launch 1 run")
            page.get_by_text("Launched run").wait_for()
            wait_for((tables / "predictions/first/twp.en-IN/manifest.json").exists)
            assert [path.name for path in tables.glob("predictions/first/*")] == ["twp.en-IN"]

            page.goto(f"{address}/asset-groups")
            press(page, "Materialize all")
            # Until every asset has loaded, the dialog shows another one's partitions.
            page.get_by_role("button", name="Failed and missing").wait_for()
            page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
            keep(page, "whole-graph")
            press(page, "Launch backfill")
            wait_for(lambda: backfill_status(page, address).startswith(("COMPLETED", "FAIL")))
            assert backfill_status(page, address) == "COMPLETED_SUCCESS"
            page.goto(f"{asset}/report?view=events")
            chart = page.locator("img[src^='data:image/svg']").last
            page.get_by_text("Show Markdown").first.click()
            assert chart.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
            keep(page, "chart")
            page.goto(f"{address}/assets/mmd3/tickets/splits?view=checks")
            page.get_by_text("pairs_agree").first.click()
            page.get_by_text("Both sides of every pair have the same label.").first.wait_for()
            keep(page, "labelled-checks")
    assert len(project.table("metrics").query("metric == 'accuracy' and model == 'first'")) == 4
    assert (tables.parent / "tickets/report/manifest.json").exists()
    assert project.table("gaps", "--corpus", "tickets")["n"].tolist() == [40]
