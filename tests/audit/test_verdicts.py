"""Audits that once misled, through the command."""

import json
from itertools import count
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from mmd3_assets.stats.differences import PairedRateGap
from tests.audit.generated import binary, counted, row, votes

RECORDED = ("--slice-source", "profile", "--consent", "terms")
SIGNED = ("--by", "Release owner", "--reason", "A small pilot.", "--expires", "2999-01-01")
AGAINST_US = ("--reference", "en-US")
CODES = {"pass": 0, "signed-off": 0, "block": 3, "review": 4}


@pytest.fixture
def audit(project):
    """Audits rows into a new folder, or a named one, and requires a status."""
    numbers = count()

    def run(rows, status, *flags, output=None):
        rows.to_csv(project.folder / "decisions.csv", index=False)
        output = output or f"out{next(numbers)}"
        flags = (*flags, *RECORDED * (not (project.folder / output).exists()))
        ended = project(
            "audit", "decisions.csv", "--output", output, "--gate", *flags, expect=CODES[status]
        )
        run.folder = project.folder / output
        assert json.loads((run.folder / "audit.json").read_text())["status"] == status
        return " ".join((ended.out + ended.err).split())

    return run


def table(audit, name):
    return pd.read_csv(audit.folder / f"{name}.csv").fillna({"label": ""})


def parallel(n=400, *, wrong=(), lost=(), gained=()):
    """Pairs by number: wrong on both sides, only in en-IN, and only in en-US."""
    return pd.DataFrame(
        {
            "id": f"{side}/{number}",
            "pair_id": number,
            "audit_slice": side,
            "reviewed": "ab"[number % 2],
            "predicted": "ab"[(number + (number in wrong or number in own)) % 2],
        }
        for side, own in (("en-US", gained), ("en-IN", lost))
        for number in range(n)
    )


def alike(cells):
    return counted(dict.fromkeys(("en-US", "en-IN"), cells))


def test_a_model_must_beat_chance_or_find_a_rare_label(audit):
    coin = dict.fromkeys(("a>a", "a>b", "b>a", "b>b"), 2000)
    said = audit(alike(coin), "review")
    assert "without reading" in said and "Not ready" in said and "scores 50.0%" in said
    audit(alike({"ok>ok": 6300, "ok>spam": 2700, "spam>ok": 700, "spam>spam": 300}), "review")
    audit(alike({"ok>ok": 8000, "ok>spam": 1000, "spam>ok": 200, "spam>spam": 800}), "pass")


def test_the_first_screen_blames_a_small_reference_and_claims_no_shortfall_of_zero(audit):
    rows = parallel(wrong=range(0, 400, 5)).drop(columns="pair_id")
    said = audit(rows[(rows["audit_slice"] == "en-IN") | (rows.index < 8)], "review", *AGAINST_US)
    assert "US English (en-US) has only" in said
    assert "0.0 points" not in audit(rows, "review")


def test_every_slice_must_reach_the_minimum_score(audit):
    rows = counted({"en-US": binary(missed=0.3), "en-IN": binary()})
    audit(rows, "pass", "--min-score", "0.7")
    audit(rows, "review", "--min-score", "0.8")
    assert "(en-US) scores 80.0%" in audit(rows, "block", "--min-score", "0.85")


def test_pairs_are_judged_as_pairs_unless_they_are_synthetic(audit):
    same = parallel(wrong=range(90))
    audit(same.drop(columns="pair_id"), "review")
    audit(same, "pass")
    assert "synthetic" in audit(same, "review", "--synthetic-pairs")
    assert "Add " not in audit(same, "review", "--synthetic-pairs", "--format=markdown")
    worse = parallel(wrong=range(120), lost=range(120, 142))
    audit(worse.drop(columns="pair_id"), "review")
    audit(worse, "block", "--synthetic-pairs")


@pytest.mark.parametrize("clustered", [False, True])
def test_every_paired_rate_has_tangos_interval(audit, clustered):
    random, n = np.random.default_rng(1), 600
    truth, cluster = random.choice(list("abc"), n), random.integers(0, 20, n)
    said = [
        np.where(random.random(n) < 0.6 + slope * cluster, truth, random.choice([*"abc", ""], n))
        for slope in (0.015, -0.015)
    ]
    rows = parallel(n).assign(reviewed=np.tile(truth, 2), predicted=np.concatenate(said))
    audit(rows.assign(cluster=np.tile(cluster, 2) if clustered else ""), "block")
    for metric, label, among, counts in (
        ("accuracy", "", truth != "", lambda side: side == truth),
        ("recall", "a", truth == "a", lambda side: side == "a"),
        ("false_negative_rate", "b", truth == "b", lambda side: side != "b"),
        ("false_positive_rate", "c", truth != "c", lambda side: side == "c"),
    ):
        other, own = map(counts, said)
        parts = [np.bincount(cluster, f & among) for f in (own & ~other, other & ~own, among)]
        plain = PairedRateGap.independent(*(part.sum() for part in parts))
        expected = (PairedRateGap.clustered(*parts) if clustered else plain).interval()
        found = row(table(audit, "gaps"), "en-IN", metric, label)
        assert found["design"] == "paired"
        assert (found["low"], found["high"]) == pytest.approx(np.array(expected))


def test_rows_without_a_pair_are_counted_and_hide_nothing(audit):
    def with_lone(n, predicted):
        lone = counted({"en-IN": {f"a>{predicted}": n}})
        return pd.concat([parallel(wrong=range(40)), lone])

    assert "Left out of the pairs: 15 rows" in audit(with_lone(15, "a"), "pass")
    assert "rows without a pair" in audit(with_lone(15, "b"), "review")
    audit(with_lone(100, "b"), "block")
    many = counted({"en-US": binary(), "en-IN": binary()})
    audit(pd.concat([parallel(80, lost=range(30)), many]), "block")


def test_many_wordings_of_a_few_requests_are_a_few_pairs(audit):
    rows = parallel(6)
    copies = [rows[6:].assign(id=rows["id"][6:] + f"/{copy}") for copy in range(100)]
    audit(pd.concat([rows, *copies]), "review")


def test_thin_labels_do_not_hide_a_gap_in_accuracy(audit):
    def thin(missed):
        cells = ({f"l{n}>l{n}": 12 - missed, f"l{n}>l{(n + 1) % 30}": missed} for n in range(30))
        return {cell: rows for part in cells for cell, rows in part.items()}

    assert "(en-IN) scores 25.0 points below" in audit(
        counted({"en-US": thin(1), "en-IN": thin(4)}), "block"
    )
    audit(alike(thin(1)), "review")


def test_pass_or_fail_data_can_pass_and_block(audit):
    fair = {"true>true": 1600, "true>false": 400}
    audit(alike(fair), "pass")
    audit(alike(fair), "review", "--metric", "false_positive_rate", "--label", "true")
    audit(counted({"en-US": fair, "en-IN": fair | {"true>false": 700}}), "block")
    silent = {"true>true": 1600, "true>": 700}
    assert "written abstain" in audit(
        counted({"en-US": silent, "en-IN": fair | {"true>false": 700}}), "review"
    )


def test_withheld_answers_close_no_gap_and_equal_rejections_open_none(audit):
    rows = parallel(lost=range(60))
    assert "written abstain" in audit(
        rows.assign(predicted=rows["predicted"].mask(rows["pair_id"] < 60, "")), "review"
    )
    audit(rows.assign(predicted=rows["predicted"].mask(rows["pair_id"] < 60, "abstain")), "pass")
    audit(rows.assign(predicted=rows["predicted"].mask(rows.index < 60, "abstain")), "block")


def test_the_headline_leads_with_the_worst_slice(audit):
    slices = {f"en-A{n}": binary(300, missed=0.3) for n in range(9)}
    said = audit(counted({"en-US": binary(300), **slices, "en-ZA": binary(300, 0.8)}), "block")
    assert "Do not ship. South African English" in said


def test_a_folder_keeps_its_policy_and_says_what_changes_it(project, audit):
    rows = counted({"en-US": binary(), "en-IN": binary(missed=0.135)})
    audit(rows, "block", "--margin", "0.02", output="out")
    votes("d0 ann spam").to_csv(project.folder / "votes.csv", index=False)
    assert "margin = 0.02" in audit(rows, "block", "--reviews", "votes.csv", output="out")
    assert "margin from 0.02 to 0.1." in audit(rows, "pass", "--margin", "0.1", output="out")
    project.settings("[audit]\nmargin = 0.03")
    assert "to 0.03 (in mmd3.toml)" in audit(rows, "block", output="out")
    audit(rows, "pass", "--margin", "0.1", output="out")
    audit(rows, "pass", output="out")
    (project.folder / "out/audit.json").write_text("{")
    assert "--reset-policy" in project("audit", "decisions.csv", "--output", "out", expect=2).err
    audit(rows, "block", "--reset-policy", output="out")


def test_a_named_baseline_blocks_an_even_fall_on_the_same_rows_or_on_others(project, audit):
    good, poor = parallel(2000, wrong=range(100)), parallel(2000, wrong=range(500))
    audit(good, "pass", output="v1")
    audit(poor, "pass")
    assert "below the baseline, the audit in v1" in audit(poor, "block", "--baseline", "v1")
    audit(poor.assign(id=poor["id"] + "x"), "block", "--baseline", "v1")
    assert "Compared with the audit in v1" in audit(good, "pass", "--baseline", "v1")
    renamed = good.replace({"en-IN": "en-NG"})
    assert "no rows now: en-IN" in audit(renamed, "review", "--baseline", "v1")
    absent = project("audit", "decisions.csv", "--output", "v2", "--baseline", "v0", expect=2)
    assert "holds no decisions" in absent.err and not (project.folder / "v2").exists()


def test_a_fall_in_a_rare_label_is_a_regression_though_accuracy_barely_moves(audit):
    def missing(n):
        return alike({"ok>ok": 9000, "spam>spam": 300 - n, "spam>ok": n})

    audit(missing(3), "pass", output="v1")
    assert "“spam”" in audit(missing(150), "block", "--baseline", "v1")


def test_a_folder_compares_new_decisions_with_its_earlier_ones(audit):
    assert "No baseline" in audit(
        parallel(lost=range(24), gained=range(24, 44)), "review", output="out"
    )
    for wrong in (140, 140, 141, 142, 143, 144, 145):
        assert "never approved" in audit(parallel(wrong=range(wrong)), "block", output="out")
    audit(parallel(), "pass", output="out")
    assert len(list(audit.folder.glob("history/tables/*/*/manifest.json"))) == 5
    assert "No baseline" in audit(alike(binary(missed=0.3)), "pass", output="out")


def test_a_sign_off_holds_for_these_results_and_this_policy(project, audit):
    unsure = parallel(lost=range(24), gained=range(24, 44))
    audit(unsure, "review", output="out")
    project("sign-off", "--audit", "out", *SIGNED)
    assert "<b>Signed off.</b>" in (audit.folder / "report.html").read_text()
    assert "A small pilot." in audit(unsure[::-1], "signed-off", output="out")
    assert "another policy" in audit(unsure, "review", "--margin", "0.04", output="out")
    audit(unsure, "signed-off", "--margin", "0.05", output="out")

    parallel(lost=range(25), gained=range(25, 44)).to_csv(project.folder / "decisions.csv")
    assert "Read its new report" in project("sign-off", "--audit", "out", *SIGNED, expect=2).err
    audit(parallel(lost=range(90)), "block", output="out")
    assert "only a review" in project("sign-off", "--audit", "out", *SIGNED, expect=2).err
    assert "nowhere is neither" in project("sign-off", "--audit", "nowhere", *SIGNED, expect=2).err


def test_an_adjudicator_who_returns_to_a_ruling_is_heard_and_a_file_twice_adds_nothing(
    project, audit
):
    def rule(name, *labels, expect=0, **columns):
        cast = votes(*(f"en-US/0 judge {label}!" for label in labels), **columns)
        cast.to_csv(project.folder / name)
        project("audit", "decisions.csv", "--output", "out", "--reviews", name, expect=expect)
        kept = "".join(table(audit, "kept_votes")["label"])
        assert table(audit, "slices")["model_errors"].sum() == kept.endswith("b")
        return kept

    audit(parallel(40), "review", output="out")
    assert [rule("1.csv", "a"), rule("2.csv", "b"), rule("1.csv", "a")] == ["a", "ab", "ab"]
    assert rule("copy of 1.csv", "a", expect=2) == "ab"
    assert [rule("2.csv", "a"), rule("2.csv", "a"), rule("copy of 1.csv", "a")] == ["aba"] * 3
    assert rule("3.csv", "b", rationale="The policy says so after all.") == "abab"
    assert rule("all.csv", "a", "b", "a") == "ababa"


def test_a_lone_ruling_and_a_signed_row_with_no_label_are_named(project, audit):
    cast = votes("en-US/0 judge aa!", "en-US/1 ann x", "en-US/2 judge b!").replace({"x": ""})
    cast.to_csv(project.folder / "votes.csv", index=False)
    said = audit(parallel(), "review", "--reviews", "votes.csv")
    assert "nobody else used: “aa” by judge on id en-US/0. " in said
    assert (
        "votes.csv: no vote is counted for 1 signed row with no label: row 3 (id en-US/1)" in said
    )


def test_no_run_in_between_hides_the_good_baseline(audit):
    good, bad = parallel(), parallel(wrong=range(250, 400))
    between = {
        "small": (good[good["pair_id"] < 250], "pass"),
        "resliced": (
            good.assign(audit_slice=good["audit_slice"].replace({"en-US": "x", "en-IN": "y"})),
            "pass",
        ),
        "loose": (parallel(wrong=range(249, 400)), "pass", "--allowed-regression", "0.6"),
    }
    for name, run in between.items():
        audit(good, "pass", output=name)
        audit(*run, output=name)
        audit(bad, "block", "--allowed-regression", "0.05", output=name)
    audit(good.assign(confidence=0.9), "pass", "--threshold", "0.5", output="unsure")
    audit(good.assign(confidence=0.9 - 0.6 * (good["pair_id"] < 140)), "block", output="unsure")


def test_leaving_out_the_rows_that_block_brings_no_pass(audit):
    bad = parallel(lost=range(300, 400))
    audit(bad, "block", output="same")
    assert "200 of the 800 reviewed rows" in audit(
        bad[bad["pair_id"] < 300], "review", output="same"
    )
    audit(parallel(), "pass", output="named")
    audit(bad[bad["pair_id"] < 300], "review", "--baseline", "named")


def test_emptying_the_labels_that_block_brings_no_pass_however_often_it_is_tried(audit):
    bad = parallel(lost=range(300, 400))
    audit(bad, "block", output="same")
    emptied = bad.assign(reviewed=bad["reviewed"].where(bad["reviewed"] == bad["predicted"], ""))
    for _ in range(2):
        assert "100 of the 800 reviewed rows" in audit(emptied, "review", output="same")
    audit(bad, "block", output="same")


def test_rows_that_are_few_of_the_whole_but_many_of_a_label_cannot_be_left_out(audit):
    fair = {"ok>ok": 3000, "spam>spam": 300}
    rows = counted({"en-US": fair, "en-IN": fair | {"spam>ok": 60}})
    audit(rows, "block", output="same")
    audit(rows[rows["reviewed"] == rows["predicted"]], "review", output="same")
    audit(rows[rows["reviewed"] == rows["predicted"]], "pass")


def test_ids_that_lose_their_leading_zeros_are_the_same_rows(audit):
    good, poor = parallel(), parallel(wrong=range(100))
    audit(good.assign(id=[f"{number:06}" for number in good.index]), "pass", output="same")
    audit(poor.assign(id=poor.index), "block", output="same")


def test_a_folder_is_no_baseline_through_decisions_that_regressed(project, audit):
    poor = parallel(wrong=range(100))
    audit(parallel(), "pass", output="v1")
    audit(poor, "block", output="v1")
    audit(poor, "block", "--baseline", "v1", output="v2")
    refused = project("audit", "decisions.csv", "--output", "v3", "--baseline", "v2", expect=2)
    assert "blocked for a regression" in refused.err


def test_a_setting_that_is_deleted_no_longer_holds(audit, project):
    project.settings("audit.margin = 0.4")
    audit(parallel(lost=range(80)), "pass", output="same")
    project.settings("")
    assert "margin from 0.4 to 0.05" in audit(parallel(lost=range(80)), "block", output="same")


def test_a_baseline_file_holds_no_text_and_is_not_saved_over_by_a_regression(audit, project):
    good = parallel().assign(
        text=lambda rows: "A private message " + rows["id"],
        cluster=lambda rows: "author " + (rows["pair_id"] % 50).astype(str),
    )
    audit(good, "pass", "--save-baseline", "base.json")
    saved = (project.folder / "base.json").read_text()
    assert "private" not in saved and "author" not in saved
    audit(parallel(wrong=range(2)), "pass", "--baseline", "base.json")
    said = audit(
        parallel(wrong=range(80)),
        "block",
        "--baseline",
        "base.json",
        "--save-baseline",
        "base.json",
    )
    assert "20.0 points below the baseline, base.json" in said
    assert "was not written" in said
    again = ("--baseline", "base.json", "--save-baseline", "base.json")
    strict = ("--allowed-regression", "0.01")
    assert "was not written" in audit(parallel(wrong=range(2)), "review", *again, *strict)
    assert "was not written" in audit(parallel(300), "review", *again)
    assert (project.folder / "base.json").read_text() == saved


def test_the_forms_for_ci_and_the_first_screen(audit, project):
    rows = parallel(lost=range(60)).assign(
        text=lambda rows: "<b>Said " + rows["id"], channel=lambda rows: rows["pair_id"] // 100
    )
    said = audit(rows, "block", "--context-column", "channel", output="ci")
    assert "Do not ship. Indian English (en-IN) scores 15.0 points below US English" in said
    page = (audit.folder / "report.html").read_text()
    assert (
        page.index("Do not ship") < page.index("&lt;b&gt;Said en-IN/0") < page.index("by channel")
    )

    def written(format):
        return project(
            "audit", "decisions.csv", "--output", "ci", "--gate", "--format", format, expect=3
        )

    (model,) = json.loads(written("json").out)["models"]
    assert (model["verdict"], model["baseline"], model["slices"][0]["audit_slice"]) == (
        "block",
        None,
        "en-IN",
    )
    (failure,) = ElementTree.fromstring(written("junit").data).iter("failure")
    assert failure.get("type") == "block"
    assert "| Indian English | 85.0% (−15.0, block) |" in written("markdown").out
    audit(rows, "block", "--no-text", output="ci")
    assert "Said" not in (audit.folder / "report.html").read_text()
    assert "Collect more pairs of Indian English" in audit(
        parallel(100, lost=range(9), gained=range(9, 16)), "review"
    )


def test_a_missing_column_is_refused_with_the_flag_that_names_it(project):
    parallel(10).rename(columns={"audit_slice": "locale"}).to_csv(project.folder / "own.csv")
    assert "--slice-column" in project("audit", "own.csv", "--output", "out", expect=2).err
