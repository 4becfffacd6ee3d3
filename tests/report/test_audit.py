import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.audit.inputs import DecisionsFile
from mmd3_assets.cli.audit_output import show_audit
from mmd3_assets.report.audit import audit_results
from mmd3_assets.report.page import render_report
from tests.audit.generated import RECORDED, binary, counted, random_decisions, votes
from tests.browser import LAPTOP, PHONE, chromium, visit
from tests.gate.tickets import AS_AUDIT, tickets

COLUMNS = {"predicted": "answer", "reviewed": "label"}
MARKUP = "<img src=x onerror=alert(1)>[bold]"


def render_audit_report(result, name):
    return render_report(audit_results(result, name))


@pytest.fixture(scope="module")
def result():
    decisions = random_decisions(labels=("a", "b", MARKUP), slices=("en-US", MARKUP))
    decisions = decisions.assign(text=MARKUP, pair_id=decisions.index // 2)
    decisions.loc[:4, "audit_slice"] = "tiny"
    return audit_decisions(decisions, reviews=votes("d9 ann a", "d9 bo b", rationale=MARKUP))


def test_the_report_shows_users_text_as_text_and_fits_a_phone(result, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(render_audit_report(result, MARKUP), encoding="utf-8")
    with chromium() as browser:
        for viewport in (LAPTOP, PHONE):
            with visit(browser, path, viewport) as seen:
                assert (seen.errors, seen.requests) == ([], [])
                assert not seen.scrolls_sideways()
                assert seen.page.locator("img").count() == 0
                assert MARKUP in seen.page.inner_text("#reviews")
                assert "so the gate cannot pass" in seen.page.inner_text("#policy")
                assert "unsupported" in seen.page.inner_text("#slices tr:has-text('tiny')")
                for link in seen.page.locator("nav a").all():
                    assert seen.page.locator(link.get_attribute("href")).count() == 1


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_terminal_shows_users_text_as_text(result, encoding, monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setenv("COLUMNS", "200")
    with redirect_stdout(screen):
        show_audit(result, [DecisionsFile(Path("decisions.csv"))], Path("out"), "text")
    assert MARKUP.encode() in screen.buffer.getvalue()


def test_one_small_slice_still_gives_a_report():
    page = render_audit_report(audit_decisions(counted({"en-US": binary(5)})), "small")
    assert "There is only one slice" in page
    assert ">nan<" not in page


def test_many_slices_and_labels_keep_the_page_small():
    decisions = random_decisions(20_000, labels=np.arange(40), slices=np.arange(60))
    page = render_audit_report(audit_decisions(decisions), "wide")
    assert "slices.csv has all 60 slices" in page
    assert "rates.csv has all 40 labels" in page
    assert len(page) < 1_000_000


def failing_texts(result, folder):
    """What one click on the first screen shows: the count, and the first item."""
    (folder / "report.html").write_text(render_audit_report(result, "v2.csv"), encoding="utf-8")
    with chromium() as browser, visit(browser, folder / "report.html") as seen:
        seen.page.wait_for_selector(".item")
        seen.page.click("#summary a")
        seen.page.wait_for_function("document.querySelector('[name=subset]').value")
        assert seen.errors == []
        return seen.page.inner_text("#items-status"), seen.page.inner_text(".item")


def test_a_block_without_pairs_is_one_click_from_its_failing_texts(tmp_path):
    rows = tickets(300, lost=range(60)).drop(columns="pair_id")
    status, item = failing_texts(audit_decisions(rows, columns=COLUMNS, **RECORDED), tmp_path)
    assert status == "60 messages, 60 answers" and "as en-IN puts it" in item


def test_a_drop_is_explained_against_the_earlier_version(project):
    flags = (*AS_AUDIT, "--output=out", "--save-baseline=v1.json")
    tickets(300, wrong=range(10)).to_csv(project.folder / "v1.csv", index=False)
    project("audit", "v1.csv", *flags)
    rows = tickets(300, wrong=range(40), lost=range(40, 50))
    baseline = project.folder / "v1.json"
    result = audit_decisions(rows, columns=COLUMNS, baseline=baseline, **RECORDED)
    assert re.match(r"In Indian.* 13\.3 points.* 10\.0 points in US English", result.reasons[0])
    assert "40 went from right to wrong" in render_audit_report(result, "v2.csv")
    status, item = failing_texts(result, project.folder)
    assert status == "40 messages, 40 answers" and re.search(r"v1.json: \w+ \(correct\)", item)


def test_a_name_cannot_turn_the_figures_after_it():
    names = ("en-US", "a\u202eb\x1b[2J", "عربي")
    page = render_audit_report(audit_decisions(random_decisions(slices=names)), "x\u202e.csv")
    assert not re.search("[\u202e\x1b]", page) and "a\ufffdb" in page
    assert not re.search("عربي[^A-Za-z<\u200e]*[0-9]", page)


def test_a_drop_on_other_rows_links_to_its_wrong_ones(project):
    tickets(300).to_csv(project.folder / "v1.csv", index=False)
    project("audit", "v1.csv", *AS_AUDIT, "--output=out", "--save-baseline=v1.json")
    rows = tickets(300, wrong=range(60)).assign(id=lambda rows: "new " + rows["id"])
    result = audit_decisions(rows, columns=COLUMNS, baseline=project.folder / "v1.json")
    assert failing_texts(result, project.folder)[0] == "60 messages, 60 answers"


def test_synthetic_pairs_are_called_synthetic():
    result = audit_decisions(tickets(300, lost=range(60)), columns=COLUMNS, synthetic_pairs=True)
    assert result.verdict == "block" and result.reasons[0].startswith("The synthetic Indian")
