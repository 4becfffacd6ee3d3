from dataclasses import replace

import pandas as pd
import pytest

from mmd3_assets.report.corpus.part import results_on
from mmd3_assets.report.page import render_report
from tests.browser import LAPTOP, PHONE, chromium, visit
from tests.gate.tickets import tickets
from tests.report.generated import answers, corpus, evidence_of, labelled_data, page_of, report_data

pytestmark = pytest.mark.slow
SCRIPT = '</script><script>document.title="ran"</script><img src="x.png" onerror="alert(1)">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def report(full, tmp_path_factory):
    return saved(full, tmp_path_factory.mktemp("report"))


def saved(data, folder):
    path = folder / "report.html"
    path.write_text(page_of(data), encoding="utf-8")
    return path


def status(page):
    page.wait_for_selector(".item", state="attached")
    return page.inner_text("#items-status")


def test_filters_search_and_pages(browser, report):
    with visit(browser, report) as seen:
        page = seen.page
        assert status(page).startswith("660 conversations")
        page.select_option("[name=model]", "tiny-v1")
        page.select_option("[name=subset]", "en-IN")
        assert status(page) == "120 conversations, 240 answers"
        page.select_option("[name=task]", "tws")
        page.select_option("[name=outcome]", "wrong")
        assert status(page) == "60 conversations, 60 answers"
        assert set(page.locator(".item .outcome").all_inner_texts()) == {"✗ wrong"}

        first = page.inner_text(".item header")
        page.click("#items-next")
        assert page.inner_text("#items-place") == "Page 2 of 8"
        assert page.inner_text(".item header") != first

        page.select_option("[name=outcome]", "")
        page.fill("[name=search]", "CLUE 17.")
        assert status(page) == "1 conversation, 1 answer"
        page.fill("[name=search]", "answer: guess")  # Only in wrong raw outputs.
        assert status(page) == "60 conversations, 60 answers"
        page.fill("[name=search]", "nowhere to be found")
        assert page.inner_text("#items-status") == "Nothing matches these filters."
        assert (seen.errors, seen.requests) == ([], [])


def test_a_rewrite_stands_beside_its_source(browser, report):
    with visit(browser, report) as seen:
        page = seen.page
        page.select_option("[name=subset]", "en-MV")
        page.fill("[name=search]", "US-0001")
        assert status(page) == "1 conversation, 6 answers"
        assert page.locator(".item del").all_inner_texts() == ["a", "."]
        assert page.locator(".item ins").all_inner_texts() == [", no?"]
        assert "synthetic, dialect rules: ewave" in page.inner_text(".item header")
        assert "zero_article (eWAVE 62)" in page.text_content(".edits")
        page.click(".more")
        assert page.locator(".answer").count() == 6


def test_markup_in_users_text_stays_text(browser, tmp_path):
    items, edits = corpus(10)
    items = items.assign(text=f"Describer: {SCRIPT}\n" + items["text"], target=SCRIPT)
    cell = answers(items, SCRIPT).assign(answer=SCRIPT, raw=f"{SCRIPT}!")
    check = dict.fromkeys(["stage", "partition", "check", "message"], SCRIPT)
    evidence = evidence_of(items, edits.assign(after=SCRIPT), [cell])
    data = report_data(
        replace(
            evidence,
            corpus=evidence.corpus.model_copy(update={"name": SCRIPT, "location": "/<i>own"}),
        ),
        provenance={SCRIPT: SCRIPT},
        checks=pd.DataFrame([check | {"passed": False, "blocking": True, "offenders": [SCRIPT]}]),
    )
    with visit(browser, saved(data, tmp_path)) as seen:
        page = seen.page
        page.select_option("[name=model]", SCRIPT)
        for subset in ("en-US", "en-MV"):
            page.select_option("[name=subset]", subset)
            assert status(page) == "10 conversations, 20 answers"
            for place in (
                ".conversation",
                ".said",
                ".by",
                ".item h3",
                ".verdict h3",
                ".checks",
                ".advice",
            ):
                assert SCRIPT in page.inner_text(place)
        assert page.locator("img").count() == 0
        assert page.locator("script").count() == 2
        assert page.title() == "Release report: <i>own"
        assert (seen.errors, seen.requests) == ([], [])


def test_the_first_screen_has_every_models_verdict_and_scores(browser, report):
    with visit(browser, report) as seen:
        for part in (".sentence", ".scores thead", ".scores td"):
            box = seen.page.locator(part).first.bounding_box()
            assert box["y"] + box["height"] < seen.page.viewport_size["height"]
        assert [title.strip() for title in seen.page.locator(".advice h2").all_inner_texts()] == [
            "Signed off tiny-v2",
            "Review nearest",
            "Block tuned",
        ]
        assert "Nigerian English" in seen.page.inner_text(".scores")


def test_it_fits_a_phone_and_prints_what_is_folded(browser, report):
    with visit(browser, report, PHONE) as seen:
        status(seen.page)
        assert not seen.scrolls_sideways()
        reason = seen.page.locator(".reasons dd").first
        assert not reason.evaluate("node => node.checkVisibility()")
        seen.page.emulate_media(media="print")
        assert reason.evaluate("node => node.checkVisibility()")
        assert not seen.page.is_visible("#items")


def test_search_marks_its_matches_takes_quotes_alike_and_stays_in_the_address(browser, tmp_path):
    items, edits = corpus(20)
    items["text"] = items["text"].str.replace("Clue 1", "İt’s “clue” 1")
    data = report_data(evidence_of(items, edits, [answers(items, "a & b")]))
    with visit(browser, saved(data, tmp_path)) as seen:
        page = seen.page
        page.select_option("[name=model]", "a & b")
        page.select_option("[name=subset]", "en-IN")
        page.fill("[name=search]", "T'S \"CLUE")
        assert status(page) == "11 conversations, 22 answers"
        page.click("#items-next")
        page.reload()
        assert status(page) == "11 conversations, 22 answers"
        assert page.inner_text("#items-place") == "Page 2 of 2"
        assert page.input_value("[name=model]") == "a & b"
        assert page.locator("mark").all_inner_texts() == ["t’s “clue"] * 3
        assert seen.errors == []


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_tuned_models_first_screen_has_each_form(browser, full, tmp_path, viewport):
    (path := tmp_path / "tuned.html").write_text(render_report(results_on(full).about(["tuned"])))
    with visit(browser, path, viewport) as seen:
        page = seen.page
        forms = " ".join(page.locator(".scores th").all_inner_texts())
        assert "tuned (tuned on en-US)" in forms and "tuned (tuned on en-IN)" in forms
        assert "Do not ship" in page.inner_text(".sentence")
        assert page.is_visible("#tuning .grid") and not seen.scrolls_sideways()
        assert seen.errors == []


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize("count", [1, 3, 20])
def test_the_first_screen_names_the_best_and_each_next_step(browser, tmp_path, viewport, count):
    losses = [40, 0, 6, *range(17)][:count]
    models = {
        f"model-{number}": tickets(200, wrong=range(20 - number), lost=range(20, 20 + lost))[
            "answer"
        ]
        for number, lost in enumerate(losses)
    }
    path = saved(labelled_data(tmp_path, tickets(200), models=models), tmp_path)
    with visit(browser, path, viewport, color_scheme="dark") as seen:
        page = seen.page
        assert not seen.scrolls_sideways()
        steps = page.locator(".cards .next, .roll .step").all()
        in_sight = [step for step in steps if step.bounding_box()["y"] < viewport["height"] - 15]
        assert len(steps) == count and len(in_sight) >= min(count, 20 if viewport is LAPTOP else 8)
        best = page.locator(".advice h2").first.inner_text().split()[-1]
        assert count == 1 or best in page.inner_text(".headline")
        status(page)
        page.locator(".advice:has-text('model-0') a").first.click()
        page.wait_for_function("document.querySelector('[name=outcome]').value")
        assert status(page) == "40 texts, 40 answers"
        assert seen.errors == []


def test_long_texts_fold_and_search_takes_the_other_side_and_any_accent(browser, tmp_path):
    rows = tickets(40)
    rows.loc[0, "text"] = "Cafe\u0301 " + "long " * 300
    rows.loc[40, "text"] = "مرحبا 12"
    with visit(browser, saved(labelled_data(tmp_path, rows), tmp_path)) as seen:
        page = seen.page
        status(page)
        page.select_option("[name=subset]", "en-IN")
        page.fill("[name=search]", "CAFÉ")
        assert status(page) == "1 text, 1 answer"
        assert page.locator("mark").all_inner_texts() == ["Cafe\u0301"]
        assert page.locator("p:has-text('مرحبا')").evaluate("p => p.matches(':dir(rtl)')")
        folded = page.locator(".item").bounding_box()["height"]
        page.click(".more")
        assert page.locator(".item").bounding_box()["height"] > folded
