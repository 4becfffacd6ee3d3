import pandas as pd

from mmd3_assets.checks.answers import ANSWER_CHECKS, check_answers, outcome_counts


def cell(subset, task="twp", **counts):
    outcomes = [outcome for outcome, count in counts.items() for _ in range(count)]
    return pd.DataFrame(
        {
            "model": "m",
            "tuned_on": "",
            "subset": subset,
            "task": task,
            "clip_id": [f"{subset}-{number:03d}" for number in range(len(outcomes))],
            "status": ["ok" if o in ("correct", "wrong") else o for o in outcomes],
            "reason": ["HTTP 500: Oops." if o == "failed" else "" for o in outcomes],
            "correct": [o == "correct" for o in outcomes],
        }
    )


def test_unusable_answers_are_counted_apart_from_wrong_ones():
    frame = pd.concat(
        [
            cell("en-IN", correct=5, wrong=4, truncated=3, refused=2, failed=1),
            cell("en-US", wrong=2),
        ]
    )
    counts = outcome_counts(frame).drop(columns=["model", "tuned_on", "task"])
    assert list(counts) == ["subset", "n", "correct", "wrong", "truncated", "refused", "failed"]
    assert counts.to_numpy().tolist() == [["en-US", 2, 0, 2, 0, 0, 0], ["en-IN", 15, 5, 4, 3, 2, 1]]


def test_wrong_answers_fail_no_check():
    findings = check_answers(cell("en-US", wrong=50))
    assert [(f.check, f.passed) for f in findings] == [(c.name, True) for c in ANSWER_CHECKS]


def test_truncation_in_one_subset_fails_although_it_is_rare_overall():
    frame = pd.concat(
        [cell("en-US", refused=1, correct=999), cell("en-IN", truncated=2, correct=30, wrong=8)]
    )
    usable, received = check_answers(frame)
    assert not usable.passed
    assert "5.0 points: en-IN has 2 truncated and 8 wrong of 40." in usable.message
    assert usable.offenders == ["en-IN-000", "en-IN-001"]
    assert received.passed


def test_one_task_cannot_dilute_another():
    frame = pd.concat([cell("en-IN", refused=3, wrong=97), cell("en-IN", "tws", wrong=100)])
    usable, _ = check_answers(frame)
    assert not usable.passed
    assert "twp en-IN has 3 refused" in usable.message


def test_a_few_unusable_answers_are_named_and_pass_but_a_failed_one_asks_for_a_rerun():
    usable, received = check_answers(cell("en-NG", failed=1, refused=1, correct=98))
    assert (usable.passed, usable.offenders) == (True, [])
    assert "en-NG has 1 refused, 1 failed and 0 wrong of 100" in usable.message
    assert (received.passed, received.offenders) == (False, ["en-NG-000"])
    assert "HTTP 500: Oops" in received.message


def test_no_predictions_fail_nothing():
    assert all(finding.passed for finding in check_answers(cell("en-US", wrong=1).head(0)))
