import html
import re
from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from mmd3_assets.corpora.taboo.report import paper_figures
from mmd3_assets.corpora.taboo.schema import SAMPLE_NOTICE
from mmd3_assets.settings.models import Recipe
from mmd3_assets.settings.policies import GatePolicy
from tests.report.generated import answers, corpus, evidence_of, page_of, report_data, version


def sections(page):
    """Each section's visible text, by id."""
    found = re.findall(r'<section id="(\w+)"(.*?)</section>', page, re.DOTALL)
    return {
        name: " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split()) for name, body in found
    }


@pytest.fixture(scope="module")
def shown(full):
    return sections(page_of(full))


def small(versions=(), names=("one",), demonstration=False, **others):
    items, edits = corpus(40)
    cells = [answers(items, name, {"en-US": 0.7, "en-IN": 0.5}) for name in names]
    return report_data(evidence_of(items, edits, cells, versions, demonstration), **others)


def test_every_section_appears_with_its_data(shown):
    assert " ".join(shown) == (
        "summary compare why verdicts results before_after paper confounds features tuning trend "
        "errors data provenance items"
    )


def test_sections_without_data_are_left_out():
    page = page_of(small())
    assert list(sections(page)) == [
        "summary",
        "verdicts",
        "results",
        "confounds",
        "data",
        "provenance",
        "items",
    ]
    assert set(re.findall(r'href="#([a-z]+)"', page)) == set(sections(page)) - {"summary"}


def test_a_corpus_without_answers_still_has_a_report():
    page = page_of(small(names=()))
    assert list(sections(page)) == ["summary", "data", "provenance", "items"]
    assert "No model has answers" in page


def test_a_sign_off_is_never_a_pass(full, shown):
    signed = shown["verdicts"].split("Signed off tiny-v2")[-1].split("Block tuned")[0]
    assert "Signed off by Release owner until 2030-06-01: Pilot only." in signed
    assert "Review" in signed
    assert "Pass" not in signed

    later = sections(page_of(replace(full, today=date(2030, 6, 2))))["verdicts"]
    assert "Review tiny-v2" in later
    assert "expired on 2030-06-01" in later
    assert "Signed off" not in later


def test_thin_and_partial_slices_are_marked_in_every_section(shown):
    for name in ("verdicts", "results", "confounds"):
        assert "−15.0†‡" in shown[name]
        assert "† Unsupported" in shown[name]
        assert "‡ Partial" in shown[name]
    assert "−15.0 " not in shown["verdicts"].replace("−15.0†‡", "")


def test_synthetic_subsets_are_named_with_their_method(shown):
    for name in ("results", "paper", "features", "tuning", "data"):
        assert "en-MV is synthetic, rewritten from en-US (dialect rules: ewave)" in shown[name]


def test_only_sample_data_carries_the_notice(full):
    assert SAMPLE_NOTICE not in html.unescape(page_of(full))
    page = html.unescape(page_of(small(demonstration=True)))
    assert page.index(SAMPLE_NOTICE) < page.index('id="verdicts"')


def test_the_paper_stands_beside_ours_with_the_differences(shown):
    assert "gpt-4 the paper's, PT 67.8 45.6 60.0 45.8 −22.2" in shown["paper"]
    assert "tuned ours, FT 80.0" in shown["paper"]
    assert "tiny-v2, tiny-v1 A primed few-shot prompt" in shown["paper"]
    assert "4-bit weights; another tuning recipe" in shown["paper"]


def test_the_paper_figures_are_the_published_ones(real_data):
    paper = paper_figures()
    expected = pd.read_csv(real_data / "expected" / "paper-table3.csv")
    for row in expected.itertuples():
        values = paper["models"][row.model]["FT" if row.tuned else "PT"][row.subset]
        for metric in ("similarity", "accuracy"):
            assert values[paper["measures"].index([row.task, metric])] == getattr(row, metric)
        assert paper["n"][row.subset] == row.n


def test_tuning_shows_the_matrix_and_unseen_targets(shown):
    assert re.search(r"en-US 80\.0 \[.*?\] n = 120 60\.0 ", shown["tuning"])
    assert re.search(r"en-IN TWP \+25\.0 \[.*?\] n = 120 \S+ \[.*?\] n = 6 ", shown["tuning"])


def test_training_seeds_show_their_spread():
    items, edits = corpus(40)
    versions = [version(f"s{seed}", family="s", tuning=Recipe(seed=seed)) for seed in (0, 1)]
    cells = [answers(items, one.name, {"en-US": 0.5}) for one in versions]
    for name, rate in (("s0", 0.6), ("s1", 0.8)):
        cells.append(answers(items, name, {"en-US": rate}, tuned_on="en-US"))
    page = page_of(report_data(evidence_of(items, edits, cells, versions)))
    assert "en-US TWP 2 70.0 14.1 60.0 to 80.0 +20.0" in sections(page)["tuning"]


def test_the_trend_runs_from_oldest_to_newest(shown):
    assert re.search(
        r"en-IN TWP against en-US tiny-v1 .*? −20\.0 .*? tiny-v2 .*? −5\.0", shown["trend"]
    )


def test_a_regression_is_drawn_against_its_own_margin():
    page = page_of(small(names=("old", "new"), policy=GatePolicy(baseline="old")))
    verdict = sections(page)["verdicts"]
    assert "against old" in verdict
    assert "The limit is 5 points" in verdict
    assert len(set(re.findall(r'class="limit" x1="([\d.]+)%"', page))) == 2


def test_suggested_error_types_stay_apart_from_reviews(shown):
    reviewed, suggested = shown["errors"].split("Model-labelled by suggester")
    assert "Ambiguous description (AD) 9 (4) disputed: 1 (1)" in reviewed
    assert "Krippendorff's α 0.61" in reviewed
    assert "Krippendorff" not in suggested


def test_the_funnel_and_the_checks(shown):
    assert "Won games 134 132 132" in shown["data"]
    assert "Set aside: one speaker 1 0 0" in shown["data"]
    assert "! warning 2 show the target." in shown["data"]
    assert "IN-0003, IN-0007" in shown["data"]


def test_a_model_tuned_only_on_a_pool_has_that_adapters_results():
    items, edits = corpus(40)
    cells = [answers(items, "pooled", tuned_on="en-US+en-IN", tasks=["twp"])]
    found = sections(page_of(report_data(evidence_of(items, edits, cells))))
    assert re.search(r"Tuned \(FT\).* en-US 40 .*? 70\.0 ", found["results"])
    assert "en-US + en-IN 70.0" in found["tuning"]
