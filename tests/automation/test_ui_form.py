"""The form in a real browser, against the real daemon, with no terminal."""

import threading

import dagster as dg
import pytest

from tests.automation.project import endpoint_table, is_all_clear, listing
from tests.automation.ui import FORM, Tab, serving, wait_for
from tests.browser import chromium
from tests.cli.releases import right_label
from tests.corpora.labelled.builders import tickets
from tests.models.local_models import save_tiny_classifier
from tests.tuning.test_labelled import LABELS, games

pytestmark = [pytest.mark.slow, pytest.mark.long]

SETTINGS = """
automation.interval_seconds = 5
tuning = { epochs = 20, learning_rate = 0.01, pull = 0.1 }
"""


def configure(project, server):
    server.models = listing("first")
    declared = 'models = [{ spec = "openai:first", name = "first" }]\n'  # So none is downloaded.
    (project.folder / "mmd3.toml").write_text(SETTINGS + declared + endpoint_table(server))


def ended_forms(project):
    runs = project.instance.get_runs(dg.RunsFilter(job_name="mmd3_evaluate"))
    return [run.status.value for run in reversed(runs) if run.is_finished]


def save_unfair_classifier(folder):
    """It has learnt to give every Indian English text the first label."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    save_tiny_classifier(folder, LABELS, initializer_range=0.2)
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    rows = games()
    texts = AutoTokenizer.from_pretrained(folder)(
        [*rows["text"]], padding=True, return_tensors="pt"
    )
    is_second = (rows["label"] == LABELS[1]) & (rows["variety"] == "en-US")
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(30):
        optimiser.zero_grad()
        model(**texts, labels=torch.tensor(is_second.tolist()).long()).loss.backward()
        optimiser.step()
    model.save_pretrained(folder)


def test_a_terminated_evaluation_resumes_when_it_is_executed_again(project, server):
    resumed = threading.Event()

    def script(call):
        if len(server.chats) > 100:
            resumed.wait(300)
        return right_label(call)

    tickets(200).to_csv(project.folder / "tickets.csv", index=False)
    server.script = script
    configure(project, server)
    with chromium() as browser, serving(project.folder) as port:
        tab = Tab(browser, f"http://127.0.0.1:{port}")
        try:
            tab.page.goto(FORM)
            tab.fill_in(model="first", corpus="tickets.csv")
            tab.keep("form-filled")
            tab.press("Launch Run")
            wait_for(lambda: len(server.chats) > 100)
            tab.press("Terminate")
            tab.page.get_by_role("dialog").get_by_role("button", name="Terminate").click()
            assert wait_for(lambda: ended_forms(project)) == ["CANCELED"]
            resumed.set()
            tab.see("What had finished is kept", "cancelled")
            tab.press("Re-execute all")
            tab.see("first: Pass", "resumed")
            assert wait_for(lambda: ended_forms(project)[1:]) == ["SUCCESS"]
            tab.page.goto("/runs")
            tab.see("Canceled", "runs")
        finally:
            resumed.set()
            tab.keep("last")
    statuses = [run.status.value for run in project.instance.get_runs()]
    assert statuses.count("CANCELED") == 2 and "FAILURE" not in statuses
    assert 400 <= len(server.chats) < 480 and project.news() == []


def test_a_block_is_followed_through_tuning_to_the_new_verdict(project, server):
    games().to_csv(project.folder / "games.csv", index=False)
    save_unfair_classifier(project.folder / "tiny")
    configure(project, server)
    with chromium() as browser, serving(project.folder) as port:
        tab = Tab(browser, f"http://127.0.0.1:{port}")
        try:
            tab.page.goto(FORM)
            tab.fill_in(model="hf:./tiny", corpus="games.csv", name="sorter")
            tab.press("Launch Run")
            tab.see("next step", "blocked")
            tab.page.get_by_role("link", name="Open in Launchpad").click()
            tab.fill_in(tune="true\n      preset: parity")
            tab.keep("tune")
            tab.press("Launch Run")
            assert wait_for(lambda: ended_forms(project)[1:]) == ["SUCCESS"]
            tuned = project.models()[-1].name
            tab.see(f"{tuned}: Pass", "tuned")
            with tab.page.expect_popup() as opened:
                tab.page.get_by_role("link", name="/reports/").last.click()
            opened.value.get_by_text("100").first.wait_for()
            (corpus,) = project.store.tables.roots()
            wait_for(lambda: corpus in str(tab.ask("{ assetNodes { assetKey { path } } }")))
            tab.page.goto(f"/assets/mmd3/{corpus}/gate")
            tab.see(f"Pass: {tuned}.", "new-verdict")
        finally:
            tab.keep("last")
    blocked, cleared = project.news()
    assert "sorter" in blocked["title"] and "50.0" in blocked["title"]
    assert is_all_clear(cleared) and tuned in cleared["title"]
