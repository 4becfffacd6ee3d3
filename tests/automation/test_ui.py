"""The Dagster UI in a real browser, against the real daemon, from an empty home."""

import signal
from contextlib import suppress
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest

from tests.automation.project import endpoint_table, listing
from tests.automation.ui import FORM, Mailbox, Tab, forwarded, is_listening, serving, wait_for
from tests.browser import chromium
from tests.commands import Project as Command
from tests.scripted_openai import PROBE

SETTINGS = """
corpus = "corpus"
automation = { interval_seconds = 5, alias_schedule = "* * * * *" }
alerts.url_envs = ["TEAM_HOOK", "TEAM_MAIL"]
models = [{ spec = "openai:first", name = "first" }]
"""
ALIAS = """
watch = [{ spec = "openai:first", alias = true }]
budget.monthly_tokens = 1_000_000
"""


def asset(project, name):
    (corpus,) = project.store.tables.roots()
    return f"/assets/mmd3/{corpus}/{name}"


def runs(project, **tags):
    return project.instance.get_runs(dg.RunsFilter(tags=tags))


def materialize_all(tab, project):
    def ended():
        statuses = [one.status.value for one in project.instance.get_backfills()]
        return [status for status in statuses if status.startswith(("COMPLETED", "FAIL"))]

    tab.page.goto("/asset-groups")
    tab.press("Materialize all")
    # Until every asset has loaded, the dialog shows another one's partitions.
    tab.page.get_by_role("button", name="Failed and missing").wait_for()
    tab.page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
    tab.press("Launch backfill")
    wait_for(project.instance.get_backfills)
    tab.rest()
    assert wait_for(ended) == ["COMPLETED_SUCCESS"]


def open_the_report(tab, project):
    tab.page.goto(asset(project, "gate"))
    tab.see("Review: first.", "gate")
    with tab.page.expect_popup() as opened:
        tab.page.get_by_role("link", name="/reports/").click()
    report = opened.value
    report.wait_for_selector("#items-status:has-text('answers')")
    assert report.url.startswith(f"{tab.address}/reports/") and "en-MV" in report.content()
    assert report.evaluate("origin") == "null"
    report.close()
    for path in ("", "..%2F..%2Fformat.json", "audits/..%2Freports"):
        assert tab.page.request.get(f"/reports/{path}").status == 404


def add_by_partition(tab, project):
    tab.page.goto(asset(project, "predictions"))
    tab.press("Materialize")
    tab.press("Add a partition")
    tab.page.get_by_placeholder("name", exact=True).fill("openai:second")
    tab.press("Save")
    wait_for(lambda: len(project.models()) == 2)
    tab.page.goto(asset(project, "predictions?view=partitions&partition=openai:second|twp.en-IN"))
    tab.press("Materialize")
    tab.press("Launch 1 run")
    tab.see("Launched run", "typed")
    tab.rest()


def add_by_form(tab):
    tab.page.goto(FORM)
    tab.fill_in(model="openai:third\n      subsets: [en-US]\n      tasks: [tws]")
    tab.press("Launch Run")
    tab.see("open the report", "form")
    tab.rest()


def break_and_restore(tab, project, mail):
    file = next((project.folder / "corpus").rglob("transcripts_en_in.tsv"))
    whole = file.read_bytes()
    for times in (1, 2):
        file.write_bytes(whole + b"a\tstray\trow\n")
        wait_for(lambda times=times: len(mail.titled("bad input")) == times)
        assert "raw_md3" in tab.red()
        file.write_bytes(whole)
        wait_for(lambda: not tab.red())
    tab.page.goto(asset(project, "masked_games?view=checks"))
    tab.page.get_by_text("target_hidden").first.click()
    tab.see("No item shows its target.", "checks")
    tab.rest()


@pytest.mark.slow
@pytest.mark.long
def test_a_new_user_finishes_every_job(project, server, webhook, monkeypatch):
    def configure(more=""):
        (project.folder / "mmd3.toml").write_text(SETTINGS + more + endpoint_table(server))

    configure()
    server.models = listing("second", "third")
    with Mailbox() as mail, chromium() as browser:
        monkeypatch.setenv("TEAM_MAIL", mail.apprise_url)
        with serving(project.folder) as port, forwarded(port) as address:
            tab = Tab(browser, address)
            try:
                materialize_all(tab, project)
                asked = len(server.chats)
                assert "Making" not in Command(project.folder)("run").err
                assert len(server.chats) == asked + PROBE
                open_the_report(tab, project)
                add_by_partition(tab, project)
                wait_for(lambda: len(server.chats) > asked)
                add_by_form(tab)
                break_and_restore(tab, project, mail)
            finally:
                tab.keep("last")
            configure(ALIAS)
            wait_for(lambda: any(one.revision for one in project.models()))
            assert runs(project, **{"dagster/schedule_name": "mmd3_aliases"})

    assert f"Report: http://127.0.0.1:{port}/reports/" in mail.titled("needs review")[0]
    assert "transcripts_en_in.tsv" in webhook.titled("bad input")[1]["message"]
    printed = (project.folder / "ui.log").read_text()
    assert "DEBUG" not in printed and webhook.TOKEN not in printed
    (scores,) = (one for one in project.store.tables.under(()) if one.key[1] == "scores")
    cells = project.store.tables.read(scores).drop_duplicates(["model", "subset", "task"])
    assert cells["model"].str[:5].value_counts().to_dict() == {"first": 8, "secon": 1, "third": 1}


def code_servers(project):
    found = psutil.Process().children(recursive=True)
    with suppress(psutil.NoSuchProcess):
        return {
            one for one in found if "grpc" in one.cmdline() and one.cwd() == str(project.folder)
        }
    return set()


@pytest.mark.slow
def test_a_dead_code_server_is_replaced_and_a_killed_command_leaves_nothing(project):
    project.configure('[[models]]\nspec = "hf:./absent"')
    with serving(project.folder, stop=signal.SIGKILL) as port:
        assert is_listening(port)
        (first,) = wait_for(lambda: code_servers(project))
        first.kill()
        assert wait_for(lambda: code_servers(project) - {first})
    assert not is_listening(port)


def test_windows_gets_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr("mmd3_assets.cli.ui.sys", SimpleNamespace(platform="win32"))
    assert "under WSL" in Command(tmp_path)("ui", expect=2).err
