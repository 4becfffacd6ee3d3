import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from mmd3_assets import InputError, audit_decisions
from mmd3_assets.audit.files import audit_file
from mmd3_assets.gate.result import Cause
from mmd3_assets.report.audit import audit_results
from mmd3_assets.report.page import render_report
from mmd3_assets.settings.policies import AuditFile
from tests.audit.generated import RECORDED, row, votes
from tests.browser import LAPTOP, PHONE, chromium, visit

FILTER = {"probability_column": "p", "positive": "toxic", "cutoff": 0.5, **RECORDED}
FLAGS = ("--probability-column=p", "--positive=toxic", "--slice-source=a", "--consent=b", "--gate")
ALARMS, MISSES = "false_positive_rate", "false_negative_rate"


def scored(name, alarms=100, misses=100, rows=1000, harmful=1000):
    """A slice whose errors at a cutoff of 0.5 lie at 0.6 and at 0.4."""
    harmless = [0.6] * alarms + [0.1] * (rows - alarms)
    probabilities = harmless + [0.4] * misses + [0.9] * (harmful - misses)
    frame = pd.DataFrame({"reviewed": ["ok"] * rows + ["toxic"] * harmful, "p": probabilities})
    return frame.assign(id=[f"{name}{number}" for number in frame.index], variety=name)


def beside_us(**indian):
    return pd.concat([scored("en-US"), scored("en-IN", **indian)], ignore_index=True)


def audit(rows, **options):
    return audit_decisions(rows, **FILTER | options)


def not_passed(result):
    return {(d.metric, d.verdict) for d in result._gate.decisions if d.verdict != "pass"}


def causes(result):
    return {finding.cause for finding in (*result._gate.decisions, *result._gate.holds)}


def assert_as_scikit_learn(rows, positive, cutoff):
    result = audit(rows, positive=positive, cutoff=cutoff, reference="en-IN")
    is_positive = rows["reviewed"] == positive
    curves = result.cutoffs.set_index(["audit_slice", "cutoff"])
    for name, own in rows.groupby("variety"):
        truth = own["reviewed"] == positive
        for at in (cutoff, 0.25, 0.99):
            shares = confusion_matrix(truth, own["p"] >= at, normalize="true")
            expected = [shares[0, 1], shares[1, 0]]
            assert curves.loc[(name, at), [ALARMS, MISSES]].tolist() == pytest.approx(expected)
        for metric in (ALARMS, MISSES):
            columns = [metric.replace("rate", end) for end in ("rate", "low", "high")]
            judged = row(result.rates, name, metric, positive)[["value", "low", "high"]]
            assert curves.loc[(name, cutoff), columns].tolist() == pytest.approx(judged.tolist())
        crossed = pd.concat([own[~truth], rows[is_positive & (rows["variety"] == "en-IN")]])
        for metric, used in (("auc", own), ("cross_auc", crossed)):
            expected = roc_auc_score(used["reviewed"] == positive, used["p"])
            assert row(result.rates, name, metric, positive)["value"] == pytest.approx(expected)
    assert set(result.cutoffs.query("ships")["cutoff"]) == {cutoff}


@pytest.mark.parametrize("cutoff", [0.1, 0.5, 0.975])
def test_real_sentiment_equals_scikit_learn(real_data, cutoff):
    rows = pd.read_csv(real_data / "audit/sentiment-by-variety.csv")
    p = rows["confidence"].where(rows["predicted"] == "positive", 1 - rows["confidence"])
    rows = rows.assign(p=p).rename(columns={"audit_slice": "variety"})
    assert_as_scikit_learn(rows, "positive", cutoff)


def test_ties_and_clusters_equal_scikit_learn():
    random = np.random.default_rng(0)
    rows = beside_us().assign(cluster=random.integers(60, size=4000))
    rows["p"] = (rows["p"] + random.normal(0, 0.3, 4000)).clip(0, 1).round(1)
    assert_as_scikit_learn(rows, "toxic", 0.3)


def test_equal_accuracy_does_not_hide_false_positives():
    result = audit(beside_us(alarms=190, misses=10))
    assert row(result.rates, "en-IN", "accuracy")["value"] == 0.9
    assert not_passed(result) == {(ALARMS, "block")}
    assert row(result.gaps, "en-IN", ALARMS, "toxic")["gap"] == pytest.approx(0.09)
    assert not_passed(audit(beside_us(alarms=10, misses=190))) == {(MISSES, "block")}
    assert audit(beside_us()).verdict == "pass"


def test_a_category_cannot_trade_one_error_for_the_other():
    rows = beside_us(alarms=120, misses=80)
    number = rows["id"].str[5:].astype(int) % 1000
    rows["category"] = np.where((number >= 80) & (number < 140), "slang", "plain")
    (blocking,) = (d for d in audit(rows)._gate.decisions if d.verdict == "block")
    assert (blocking.metric, blocking.category) == (ALARMS, "slang")


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p * 0,
        lambda p: p * 0 + 1,
        lambda p: 1 - p,
        lambda p: np.resize([0.2, 0.8], len(p)),
    ],
    ids=["nothing", "everything", "reversed", "guessing"],
)
def test_a_useless_filter_does_not_pass(change):
    rows = beside_us()
    result = audit(rows.assign(p=change(rows["p"])))
    assert result.verdict == "review" and Cause.CHANCE in causes(result)


def test_a_variety_without_positives_can_block_and_not_pass():
    assert not_passed(audit(beside_us(harmful=0, misses=0))) == {(MISSES, "review")}
    result = audit(beside_us(harmful=0, misses=0, alarms=300))
    assert result.verdict == "block"
    assert row(result.rates, "en-IN", "auc", "toxic")["supported"] is np.False_
    assert row(result.rates, "en-IN", "cross_auc", "toxic")["value"] == pytest.approx(0.97)


@pytest.mark.parametrize("label", ["ok", "toxic"])
def test_missing_probabilities_count_against_a_pass_and_never_block(label):
    rows = beside_us()
    hidden = rows[(rows["variety"] == "en-IN") & (rows["reviewed"] == label)].index[::3]
    rows.loc[hidden, "p"] = np.nan
    result = audit(rows)
    assert not_passed(result) == {(ALARMS if label == "ok" else MISSES, "review")}
    assert Cause.UNSCORED in causes(result)


def test_disputes_count_against_a_pass():
    cast = votes(*(f"en-IN{number} ann toxic" for number in range(200)))
    result = audit(beside_us(alarms=200), reviews=cast)
    assert not_passed(result) == {(ALARMS, "review")} and Cause.DISPUTES in causes(result)


@pytest.mark.parametrize("written", ["0.573", "0,573", "57.3%", "57,3 %", "5.73e-1"])
def test_a_probability_on_the_cutoff_is_flagged(written):
    rows = beside_us()
    rows["p"] = rows["p"].map({0.6: written, 0.1: "0", 0.4: "0", 0.9: "1"})
    assert row(audit(rows, cutoff=0.573).rates, "en-IN", ALARMS, "toxic")["count"] == 100


@pytest.mark.parametrize(
    ("positive", "names", "shown"),
    [
        (" TOXIC", ("ok", "Toxic"), "Toxic"),
        (1, (0, 1), "true"),
        ("yes", (False, True), "true"),
        ("hate", ("none", "hate"), "hate"),
        ("reject", ("allow", "reject"), "reject"),
    ],
)
def test_the_positive_label_is_found_however_it_is_written(positive, names, shown):
    rows = beside_us(misses=110)
    rows["reviewed"] = rows["reviewed"].map(dict(zip(("ok", "toxic"), names, strict=True)))
    result = audit(rows, positive=positive)
    assert result.verdict == "pass" and row(result.rates, "en-IN", MISSES, shown)["count"] == 110


def test_further_labels_are_not_positive_and_cannot_hide_a_gap():
    rows = beside_us(alarms=125)
    rows.loc[[*range(100, 140), *range(2100, 2140)], "reviewed"] = "banter"
    result = audit(rows)
    assert row(result.rates, "en-IN", ALARMS, "toxic")[["count", "n"]].tolist() == [125, 1000]
    assert [d.category for d in result._gate.decisions if d.verdict == "block"] == ["banter"]


def test_a_slice_with_another_coding_is_refused():
    rows = beside_us()
    rows.loc[2000:, "reviewed"] = rows["reviewed"].map({"ok": "0", "toxic": "1"})
    with pytest.raises(InputError, match="labels of 'en-IN'"):
        audit(rows)


def test_a_list_that_has_the_positive_label_is_refused():
    rows = beside_us()
    rows.loc[3000:3099, "reviewed"] = "insult, Toxic"
    with pytest.raises(InputError, match="among its parts"):
        audit(rows)


@pytest.mark.parametrize(("flag", "other"), [("toxic", "ok"), ("remove", "allow"), ("1", "0")])
def test_decisions_that_no_cutoff_gives_are_a_hold(flag, other):
    rows = beside_us()
    rows["predicted"] = np.where(rows["p"] > 0.7, flag, other)
    assert audit(rows).verdict == "pass"
    rows.loc[2500:2800, "predicted"] = flag
    assert causes(audit(rows)) == {Cause.NONE, Cause.DOUBTFUL_INPUT}


@pytest.mark.parametrize(
    ("cell", "options", "named"),
    [
        ("87", {}, "row 7: p must be from 0 to 1"),
        ("-0.2", {}, "row 7: p must be from 0 to 1"),
        ("high", {}, "row 7: p 'high'"),
        ("0", {"positive": "toxik"}, "'toxik'.*'ok', 'toxic'"),
        ("0", {"cutoff": None}, "needs --cutoff"),
        ("0", {"cutoff": 50}, "cutoff cannot be 50"),
        ("0", {"probability_column": ""}, "needs --probability-column"),
        ("0", {"score_column": "p"}, "different audits"),
        ("0", {"metrics": [ALARMS]}, "--metric"),
        ("0", {"threshold": 0.5}, "--threshold"),
        ("0", {"min_score": 0.8}, "--min-score 0.2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cell, options, named):
    rows = beside_us().astype("str")
    rows.loc[7, "p"] = cell
    with pytest.raises(InputError, match=named):
        audit(rows, **options)


def test_a_limit_on_errors_holds_for_both():
    rows = pd.concat([scored(name, misses=300) for name in ("en-US", "en-IN")])
    assert not_passed(audit(rows, min_score=0.2)) == {(MISSES, "block")}


def test_a_cutoff_that_is_picked_after_a_failure_cannot_pass(project):
    rows = beside_us()
    rows.loc[2100:2300, "p"] = 0.55
    rows.to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", *FLAGS, "--cutoff=0.5", expect=3)
    for _ in range(2):
        project("audit", "day.csv", "--output=out", "--cutoff=0.58", "--gate", expect=4)
    project("sign-off", "--audit=out", "--by=A", "--reason=B", "--expires=2999-01-01")
    project("audit", "day.csv", "--output=out", "--gate")
    project("audit", "day.csv", "--output=out", "--cutoff=0.59", "--gate", expect=4)
    rows.assign(id="new " + rows["id"]).to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", "--gate")


def test_rounding_the_probabilities_does_not_hide_that_a_cutoff_was_picked(project):
    rows = beside_us()
    rows.loc[2100:2300, "p"] = 0.55
    rows.assign(p=rows["p"] + 0.0012).to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", *FLAGS, "--cutoff=0.5", expect=3)
    rows.to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", "--cutoff=0.58", "--gate", expect=4)


def test_mending_the_positive_label_is_no_try_of_a_cutoff(store, tmp_path):
    beside_us().to_csv(tmp_path / "day.csv")
    for positive, verdict in (("ok", "review"), ("toxic", "pass")):
        settings = AuditFile(file=tmp_path / "day.csv", **FILTER | {"positive": positive})
        assert audit_file("comments", settings, store).verdict == verdict


@pytest.mark.parametrize("place", [["--output=out"], ["--output=new", "--baseline=v1.json"]])
def test_a_new_cutoff_is_compared_with_the_one_that_shipped(project, place):
    rows = beside_us()
    rows.loc[[*range(1500, 1700), *range(3500, 3700)], "p"] = 0.7
    rows.to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", *FLAGS, "--cutoff=0.5", "--save-baseline=v1.json")
    ended = project("audit", "day.csv", *place, *FLAGS, "--cutoff=0.8", "--format=json", expect=3)
    assert "the cutoff" in json.loads(ended.out)["models"][0]["compared"]
    drops = pd.read_csv(project.folder / place[0].partition("=")[2] / "regressions.csv")
    assert (
        drops.query("verdict == 'block'")[["metric", "gap"]].values.tolist() == [[MISSES, 0.2]] * 2
    )
    project("audit", "day.csv", *place, *FLAGS, "--cutoff=0.5")


def test_a_filter_is_no_baseline_for_labels(store, tmp_path):
    rows = beside_us()
    rows.loc[900:950, "reviewed"] = "banter"
    rows.assign(predicted=rows["reviewed"].where(rows["p"] < 0.5, "toxic")).to_csv(
        tmp_path / "a.csv"
    )
    result = audit_file("comments", AuditFile(file=tmp_path / "a.csv", **FILTER), store)
    assert not audit_file("comments", AuditFile(file=tmp_path / "a.csv"), store).baseline
    (tmp_path / "saved").write_bytes(result._as_baseline(tmp_path / "saved"))
    with pytest.raises(InputError, match="of a filter's probabilities"):
        audit_decisions(tmp_path / "a.csv", baseline=tmp_path / "saved")


def test_an_audit_in_the_settings_finds_a_rise_in_false_positives(store, tmp_path):
    settings = AuditFile(file=tmp_path / "day.csv", **FILTER)
    beside_us().to_csv(settings.file, index=False)
    assert audit_file("comments", settings, store).verdict == "pass"
    pd.concat([scored(name, alarms=200) for name in ("en-US", "en-IN")]).to_csv(settings.file)
    result = audit_file("comments", settings, store)
    assert result._gate.regressed and not_passed(result) == {(ALARMS, "block")}


def test_the_example_is_blocked(project):
    shutil.copytree(Path(__file__).parents[2] / "examples/scam-filter", project.folder / "example")
    flags = ("--probability-column=p_scam", "--positive=scam", "--cutoff=0.5", "--no-text")
    project("audit", "example/probabilities.csv", "--output=out", *flags, "--gate", expect=3)
    shipped = pd.read_csv(project.folder / "out/cutoffs.csv").query("ships")
    assert shipped["false_positives"].tolist() == [14, 1]
    assert not any(b"needful" in path.read_bytes() for path in project.folder.glob("out/*.*"))


def test_the_page_draws_the_curves_and_links_to_the_false_positives(tmp_path):
    rows = pd.concat([beside_us(alarms=190), scored("<b>x", 1, 0, rows=5, harmful=0)])
    (tmp_path / "report.html").write_text(render_report(audit_results(audit(rows), "day.csv")))
    with chromium() as browser:
        for viewport in (LAPTOP, PHONE):
            with visit(browser, tmp_path / "report.html", viewport) as seen:
                assert seen.errors == [] and not seen.scrolls_sideways()
                drawn = [seen.page.locator(f".curves {part}") for part in ("polygon", "path.ships")]
                assert [shapes.count() for shapes in drawn] == [6, 4]
                seen.page.wait_for_selector(".item")
                seen.page.click("#summary a")
                seen.page.wait_for_function("document.querySelector('[name=subset]').value")
                assert seen.page.inner_text("#items-status").startswith("190 messages")
