"""Audits of a pass, fail or graded score."""

import json

import numpy as np
import pandas as pd
import pytest

from mmd3_assets import InputError, audit_decisions
from mmd3_assets.audit.outcomes import GRADE
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.outcomes import CodedItems, Groups, Outcomes
from mmd3_assets.stats.rates import Breakdown, tally
from tests.audit.generated import RECORDED


def scored(reference, variety):
    sides = {"en-US": reference, "en-NG": variety}
    return pd.concat(
        [
            pd.DataFrame({"audit_slice": name, "grade": own, "item": range(len(own))})
            for name, own in sides.items()
        ],
        ignore_index=True,
    )


def audit(frame, name="correct", **options):
    frame = frame.rename(columns={"grade": name})
    return audit_decisions(frame, score_column=name, **RECORDED, **options)


@pytest.mark.parametrize(
    "words", [(1, 0), (True, False), ("PASS", "fail"), ("P", "F"), ("C", "I"), ("100%", "0,0")]
)
@pytest.mark.parametrize("columns", [{}, {"pair_id": "item"}])
def test_passes_and_failures_give_what_labels_give(words, columns):
    right = scored([1] * 180 + [0] * 20, [0] * 30 + [1] * 155 + [0] * 15)
    result = audit(right.assign(grade=[words[1 - one] for one in right["grade"]]), columns=columns)
    labels = right.assign(reviewed="x", predicted=np.where(right["grade"], "x", "y"))
    expected = audit_decisions(labels, columns=columns).gaps.query("metric == 'accuracy'")
    figures = ["gap", "low", "high"]
    assert np.allclose(result.gaps[figures], expected[figures])
    assert result.verdict == "block" and result.rates["value"].tolist() == [0.775, 0.9]


def test_grades_are_averaged_and_need_fewer_rows():
    grades = np.random.default_rng(0).integers(3, 6, 400)
    same = audit(scored(grades, grades), score_range=(1, 5))
    assert same.verdict == "pass" and same.rates["value"][0] == (grades.mean() - 1) / 4
    assert audit(scored(grades, grades - 0.5), score_range=(1, 5)).verdict == "block"
    assert audit(scored(grades - 2, grades - 1.5), score_range=(5, 1)).verdict == "block"


@pytest.mark.parametrize("rows", [30, 100, 400])
@pytest.mark.parametrize("loss", ["rare zeros", "all lower"])
def test_a_graded_gap_at_the_margin_seldom_passes(rows, loss):
    random, trials = np.random.default_rng(rows), 2000
    reference, variety = random.beta(45, 5, (2, trials, rows))
    is_zero = random.random(variety.shape) < 0.05 / 0.9
    variety = variety * ~is_zero if loss == "rare zeros" else variety - 0.05

    def rate(values):
        trial = np.arange(trials).repeat(rows)
        items = CodedItems.of(trial, trial, categories={"trial": Groups(("",) * trials, trial)})
        return tally(
            Outcomes.answered(items, GRADE, values.ravel()), Breakdown(GRADE, "trial")
        ).rate

    low, _ = RateGap.between(rate(variety), rate(reference)).pass_interval()
    assert (low >= -0.05).mean() <= 0.055


def test_repeats_of_a_few_items_prove_no_more_than_the_items():
    frame = scored([1] * 1000, [1] * 1000)
    assert audit(frame).verdict == "pass"
    result = audit(frame.assign(id=frame["item"] % 10))
    assert result.verdict == "review" and result.rates["clusters"].tolist() == [10, 10]


@pytest.mark.parametrize("columns", [{}, {"pair_id": "item"}])
def test_rows_without_a_score_cannot_bring_a_pass(columns):
    result = audit(scored([1] * 1000, [1] * 920 + [None] * 40 + ["error"] * 40), columns=columns)
    assert result.verdict == "review" and result.gaps["reason"].tolist() == ["unscored"]


@pytest.mark.parametrize(
    ("grades", "options", "cause"),
    [
        ([1, 4], {}, "row 1: correct is '4', which is not from 0 to 1"),
        (["A", "B"], {}, "must be pass, fail, true, false or a number, not 'A'"),
        ([[0, 1], [1, 1]], {}, "one number for each sample"),
        ([None, None], {}, "no row has a value"),
        (["pass", "fail"], {"score_range": (1, 0)}, "such as 'fail'.* only range is"),
        (["C", "I"], {"score_range": (0, 100)}, "only range is --score-range 0 1"),
        (["yes", "failed"], {"score_range": (1, 0)}, "such as 'failed'"),
        ([True, False], {"score_range": (0, 10)}, "give --score-range 0 1 or 1 0"),
        ([0, 1], {"labels": ["spam"]}, "--label is for labels"),
    ],
)
def test_what_is_no_score_is_refused(grades, options, cause):
    with pytest.raises(InputError, match=cause):
        audit(scored(grades, grades), **options)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        *[(name, 0, 1) for name in ("flagged", "grade", "score", "hasError", "incorrect")],
        *[(name, 0, 1) for name in ("not_correct", "accuracy_loss", "attack_success", "1-acc")],
        ("flagged", False, True),
        ("flagged", "no", "yes"),
        ("flagged", "F", "T"),
    ],
)
def test_a_score_that_does_not_say_which_way_is_better_needs_its_range(name, good, bad):
    frame = scored([good] * 90 + [bad] * 10, [good] * 50 + [bad] * 50)
    with pytest.raises(InputError, match="--score-range 1 0"):
        audit(frame, name)
    result = audit(frame, name, score_range=(1, 0))
    assert (result.verdict, result.score) == ("block", f"score ({name}: 1 worst, 0 best)")


@pytest.mark.parametrize("cells", [["yes", "no", "failed"], [0, 1, "failed"], ["P", "N"]])
def test_one_word_among_other_cells_gives_no_direction(cells):
    with pytest.raises(InputError, match="nothing says whether a higher or a lower 'flagged'"):
        audit(scored(cells, cells), "flagged")


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        *[(name, 1, 0) for name in ("isCorrect", "Accuracy", "test_passed", "pass@1", "f1_score")],
        ("success", "yes", "no"),
        ("grade", "PASS", "fail"),
        ("grade", "P", "F"),
        ("grade", "C", "I"),
    ],
)
def test_a_name_or_words_can_say_that_higher_is_better(name, good, bad):
    result = audit(scored([good] * 90 + [bad] * 10, [good] * 50 + [bad] * 50), name)
    assert (result.verdict, result.score) == ("block", name)


def test_nested_json_and_a_drop_from_earlier_scores(project):
    def run(grade, *flags, expect):
        rows = [
            {"id": n, "user": {"locale": ["en-US", "en-NG"][n % 2]}, "judge": [{"a.b": grade}]}
            for n in range(600)
        ]
        (project.folder / "rows.json").write_text(json.dumps({"data": rows}))
        named = ("--slice-column=user.locale", "--score-column=judge.0.a.b", "--slice-source=s")
        named += ("--score-range", "0", "1", "--consent=c")
        return project("audit", "rows.json", *named, "--gate", *flags, expect=expect)

    assert "90.0% against 90.0%" in run(0.9, "--output=a", "--save-baseline=b.json", expect=0).out
    run(0.7, "--output=a", expect=3)
    run(0.7, "--output=c", "--baseline=b.json", expect=3)
    run(0.89, "--output=d", "--baseline=b.json", expect=0)
