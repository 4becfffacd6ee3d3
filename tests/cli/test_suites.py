"""Suites, comparisons and the forms for CI, through the commands."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from mmd3_assets.storage import Store
from tests.browser import PHONE, chromium, visit
from tests.cli.releases import (
    CORPORA,
    OTHER_TEAM,
    SIGNED,
    answers,
    bring,
    everywhere,
    right_label,
    set_up,
    words,
)
from tests.commands import Project
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import PROBE, ScriptedOpenAI

pytestmark = pytest.mark.slow
UNSURE = {"lost": range(16), "gained": range(16, 30)}


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    project = set_up(Project(tmp_path_factory.mktemp("three")))
    bring(project, "unfair", everywhere(wrong=range(4), lost=range(4, 34)), "--suite", "launch")
    bring(project, "fair", everywhere(wrong=range(30)))
    bring(project, "useless", [one.assign(answer="billing") for one in everywhere()])
    return project


def gate(project, *flags, expect):
    return json.loads(project("gate", "--format", "json", *flags, expect=expect).out)


def junit(project, *flags, expect):
    root = ElementTree.fromstring(project("gate", "--format", "junit", *flags, expect=expect).data)
    return {name: int(root.get(name)) for name in ("tests", "failures", "skipped")}


def failed_checks(project, suite):
    manifest = Store(project.home / "store").tables.manifest(("_suites", suite))
    return {one["check"] for one in manifest.info["findings"] if not one["passed"]}


@pytest.mark.dagster
def test_every_form_tells_three_models_apart(three):
    said = words(three("gate", expect=3).out)  # The home remembers the suite.
    assert "Do not ship. chat: Indian English (en-IN) scores 15.0 points below" in said
    assert "It is blocked on mail too" in said
    assert "1 of 3 models can ship: fair" in said and "Suite launch: block" in said
    found = gate(three, expect=3)
    assert found["verdict"] == "block"
    assert [
        (m["model"], m["verdict"], m["baseline"], len(m["slices"])) for m in found["models"]
    ] == [
        ("unfair", "block", None, 2),
        ("fair", "pass", None, 2),
        ("useless", "review", None, 2),
    ]
    assert junit(three, expect=3) == {"tests": 6, "failures": 4, "skipped": 0}
    assert junit(three, "--model", "fair", expect=0)["failures"] == 0
    assert "Suite launch" in three("gate", "--output", "gate.md", expect=3).out
    summary = (three.folder / "gate.md").read_text()
    assert summary.startswith("## Block: the launch suite") and "Ticket" not in summary
    assert "| Mail | Nigerian Pidgin | 83.0% (−15.0, block) |" in summary
    table = three.table("gate")
    assert set(table["corpus"]) == set(CORPORA)
    assert dict(table[["model", "model_status"]].to_numpy()) == {
        m["model"]: m["status"] for m in found["models"]
    }
    assert failed_checks(three, "launch") == {"not_blocked", "no_open_review"}
    assert "unfair is blocked on the suite launch" in (three.home / "alerts.jsonl").read_text()


def test_compare_names_the_best_and_never_calls_a_guesser_fairest(three):
    said = words(three("compare").out)
    assert "fair is fairest" in said and "not shown to do the task: useless" in said
    assert "unfair is best for US English (chat); English (mail)." in said
    assert "cannot tell which of fair and unfair is best for Indian English" in said
    found = json.loads(
        three("compare", "--format", "json", "--model", "fair", "--model", "unfair").out
    )
    assert found["fairest"]["model"] == "fair"
    assert [one["model"] for one in found["best"]] == ["unfair", None] * 2
    rows = three.table("comparisons", "--model", "fair").query(
        "other == 'unfair' and subset == 'pcm'"
    )
    assert dict(rows[["kind", "difference"]].to_numpy()) == pytest.approx(
        {"score": 0.02, "gap": 0.15}
    )
    assert "has no model" in three("compare", "--model", "nobody", expect=2).err


def test_the_suites_page_on_a_phone_and_in_print(three):
    path = three.folder / three("report").out.strip()
    with chromium() as browser, visit(browser, path, PHONE) as seen:
        page = seen.page
        assert page.locator(".sentence b").all_inner_texts() == [
            "Ready to ship.",
            "Do not ship.",
            "Not ready.",
        ]
        assert page.locator(".sentence").last.bounding_box()["y"] < PHONE["height"] - 100
        assert not seen.scrolls_sideways()
        lost = page.locator(".explained[open] .lost").first.inner_text()
        assert "Ticket 10 from en-US" in lost and "✗ Answered: lost_parcel" in lost
        page.locator(".explained summary").nth(1).click()
        page.locator(".explained a").nth(1).click()
        page.wait_for_selector("#items-status:has-text('30 texts')")
        assert page.input_value("[name=corpus]") == "mail"
        assert "In English (en): billing (correct)" in page.inner_text(".item")
        page.set_viewport_size({"width": 688, "height": 1016})  # A4 within its margins.
        page.emulate_media(media="print")
        summary = page.locator("#summary").evaluate("node => node.offsetTop + node.offsetHeight")
        assert summary < 1016 and (seen.errors, seen.requests) == ([], [])


def test_a_baseline_file_works_in_an_empty_home_and_never_lowers_the_bar(three, project):
    file = project.folder / "baseline.json"
    assert "one model" in three("gate", "--save-baseline", file, expect=2).err
    three("gate", "--model", "fair", "--save-baseline", file)
    saved = file.read_text()
    assert not any(word in saved for word in ("Ticket", "billing", "parcel", "en-US/"))
    set_up(project)
    CORPORA["chat"][::-1].to_csv(project.folder / "chat.csv", index=False)
    bring(project, "fair", everywhere(wrong=range(31)), "--suite", "launch")
    (model,) = gate(project, "--baseline", file, expect=0)["models"]
    assert model["baseline"] == "fair in baseline.json" and len(model["slices"]) == 6
    bring(project, "fair", everywhere(wrong=range(60)), "--replace")
    project("gate")
    ended = project("gate", "--baseline", file, "--save-baseline", file, expect=3)
    assert "15.0 points below the baseline, fair in baseline.json" in words(ended.out)
    assert "was not written" in ended.err and file.read_text() == saved
    bring(project, "fair", everywhere(wrong=range(4, 38)), "--replace")
    ended = project("gate", "--baseline", file, "--save-baseline", file, expect=4)
    assert "a drop from the baseline is not ruled out" in words(ended.err)
    ended = project("gate", "--corpus", "chat", "--save-baseline", file)
    assert "no longer cover" in words(ended.err) and file.read_text() == saved
    for text, message in (
        (saved[:-40], "is not a baseline"),
        (saved.replace('"format": 1', '"format": 2'), "Upgrade mmd3"),
        (saved.replace('"outcomes": "', '"outcomes": "1', 1), "differ in number"),
    ):
        file.write_text(text)
        assert message in project("gate", "--baseline", file, expect=2).err


def test_a_variety_leaves_the_gate_only_where_the_first_screen_says_so(project):
    rows = tickets(200, ("en-US", "en-IN", "en-NG"))
    wrong = rows["label"].map(OTHER_TEAM)

    def judged(rows, failing, *flags, expect):
        rows.to_csv(project.folder / "wide.csv", index=False)
        given = rows.assign(answer=rows["label"].mask(rows["variety"] == failing, wrong))
        given = given.assign(subset=rows["variety"], task="classify")[
            ["subset", "task", "id", "answer"]
        ]
        bring(project, "m", [given], "--corpus", "wide.csv", "--replace")
        return words(project("gate", *flags, expect=expect).out)

    judged(rows, "", "--save-baseline", "base.json", expect=0)
    said = judged(rows[rows["variety"] != "en-NG"], "", "--baseline", "base.json", expect=4)
    assert "Not judged yet" in said and "Answer the missing questions" not in said
    project.settings('gate.varieties = ["en-IN"]')
    said = judged(rows, "en-NG", expect=0)
    assert "Your policy leaves out Nigerian English" in said
    assert "0.0% (−100.0, not judged)" in project("gate", "--format", "markdown").out
    project.settings('gate.baseline = "base.json"')
    assert "Give base.json to --baseline" in judged(rows, "", expect=4)


def test_an_advisory_corpus_blocks_but_holds_nothing_up_and_a_review_is_signed_as_a_whole(project):
    set_up(project)
    bring(project, "m", [answers("chat"), answers("mail", **UNSURE)], "--suite", "gentle")
    assert "Advisory and unsettled: mail" in words(project("gate").out)
    assert junit(project, expect=0) == {"tests": 2, "failures": 0, "skipped": 1}
    said = words(project("gate", "--suite", "launch", expect=4).out)
    assert "Not settled yet" in said and "mmd3 sign-off --suite launch --model m" in said
    assert "--corpus mail" not in said  # It would leave the suite for one of its corpora.
    project("sign-off", "--model", "m", *SIGNED)
    assert gate(project, expect=0)["status"] == "signed-off" and not failed_checks(
        project, "launch"
    )
    bring(project, "m", [answers("chat"), answers("mail", lost=range(40))], "--suite", "gentle")
    project("gate", expect=3)
    project("gate", "--suite", "launch", "--model", "m@1")


def test_a_broken_corpus_loses_no_work_and_old_results_do_not_pass_for_it(project, monkeypatch):
    set_up(project)
    mail, run = project.folder / "mail.csv", ("run", "--model", "openai:scripted")
    shutil.move(mail, kept := project.folder / "kept.csv")
    with ScriptedOpenAI(right_label, latency=0.01) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ended = project(*run, "--suite", "launch", expect=1)
        assert "mail is left out" in words(ended.out) and len(server.chats) == 400
        assert failed_checks(project, "launch") == {"no_open_review", "corpora_ready"}
        assert "without mail" in project("sign-off", "--model", "scripted", *SIGNED, expect=2).err
        assert "Advisory and unsettled: mail" in words(project(*run, "--suite", "gentle").out)
        shutil.copy(kept, mail)
        estimate = words(project(*run, "--suite", "launch", "--dry-run").out).split("whole suite")[
            1
        ]
        assert " 800 400 " in estimate
        assert "Suite launch: pass" in project(*run).out and len(server.chats) == 800 + 2 * PROBE
    bring(project, "other", everywhere())
    models = json.loads(project("compare", "--format", "json").out)["models"]
    hosted, imported = (model["usage"] for model in models)
    assert hosted["input_tokens"] > 800 and hosted["seconds_a_reply"] > 0
    assert hosted["cost"] is None and imported is None
    CORPORA["mail"].assign(label=lambda rows: rows["label"].mask(rows.index == 3, "")).to_csv(mail)
    (missing,) = gate(project, expect=4)["missing"]
    assert "row 5" in missing["reason"]


def test_one_budget_covers_the_suite(project, monkeypatch):
    with ScriptedOpenAI(right_label) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        set_up(project, "budget.tokens = 3000")
        ended = project("run", "--suite", "launch", "--model", "openai:scripted", expect=1)
    used = ended.err.split(" requests and ")[1].split(" tokens")[0]
    assert "budget.tokens" in ended.err and 0 < int(used.replace(",", "")) <= 3000


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ("", ("--suite", "lunch"), "no suite 'lunch'"),
        ("", ("--suite", "launch", "--corpus", "chat"), "Leave out --corpus"),
        ("", ("--suite", "launch", "--subset", "en-NG"), "No corpus of the suite has 'en-ng'"),
        ('suites.x = { corpora = ["chat"], advisory = ["mail"] }', (), "not among its corpora"),
        ('suites.x = { corpora = ["chat"], advisory = ["chat"] }', (), "is not advisory"),
        ('suites.x.corpora = ["chat", "chat"]', (), "once"),
        ('watch = [{ spec = "openai:x", suite = "lunch" }]', (), "no suite 'lunch'"),
    ],
)
def test_bad_input_is_refused(project, settings, flags, message):
    assert message in set_up(project, settings)("build", *flags, expect=2).err
