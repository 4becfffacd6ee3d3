"""Drops that add up: each version loses 2.5 points, which the last one alone would allow."""

import json
import shutil

import numpy as np
import pytest

from tests.gate.tickets import AS_AUDIT, CODES, tickets

PAIRS = 1200
LOSSES = (0, 30, 60, 90, 120)
VERDICTS = ("pass", "pass", "pass", "block", "block")
SAVING = ("--save-baseline", "base.json")


def with_theft(size, **errors):
    return tickets(2000, category=np.where(np.arange(2000) < size, "theft", "other"), **errors)


WITH_CATEGORIES = {
    # Theft loses 7 points each time, while the whole improves.
    **{
        f"decay{n}": with_theft(100, wrong=[*range(7 * n), *range(1000, 1060 - 8 * n)])
        for n in range(3)
    },
    "thin": with_theft(25),
    "thin-gap": with_theft(25, lost=range(18)),
    "thin-drop": with_theft(25, wrong=range(25)),
}


def write(project, loss):
    rows = tickets(PAIRS, wrong=range(loss)) if isinstance(loss, int) else WITH_CATEGORIES[loss]
    rows.to_csv(project.folder / "answers.csv", index=False)
    rows.drop(columns="answer").to_csv(project.folder / "corpus.csv", index=False)


def gate(project, loss, verdict, *flags, is_fresh=False):
    write(project, loss)
    if is_fresh:
        shutil.rmtree(project.home, ignore_errors=True)
    project("import", "answers.csv", "--corpus=corpus.csv", f"--model=v{loss}", "--family=router")
    ended = project("gate", f"--model=v{loss}", "--format=json", *flags, expect=CODES[verdict])
    return json.loads(ended.out)["models"][0]


def audit(project, loss, verdict, *flags, is_fresh=False):
    write(project, loss)
    if is_fresh:
        shutil.rmtree(project.folder / "out", ignore_errors=True)
    flags = ("--output=out", "--format=json", *AS_AUDIT, *flags)
    ended = project("audit", "answers.csv", *flags, expect=CODES[verdict])
    return json.loads(ended.out)["models"][0]


def test_a_home_blocks_the_fourth_until_a_baseline_is_named(project):
    *_, fourth, _ = (gate(project, *step) for step in zip(LOSSES, VERDICTS, strict=True))
    blocking = [row for row in fourth["slices"] if row["verdict"] == "block"]
    assert [(row["reference_model"], row["gap"]) for row in blocking] == [("v0", -0.075)] * 2
    project("gate", "--model=v90", "--baseline=v60")


def test_an_audit_keeps_its_best_version_past_the_last_four(project):
    for loss in (0, 25, 26, 27, 28, 29, 30, 60):
        audit(project, loss, "pass")
    audit(project, 90, "block")
    audit(project, 120, "block")
    audit(project, 30, "pass")


@pytest.mark.parametrize("judge", [gate, audit])
def test_a_baseline_that_is_saved_each_time_keeps_the_best_version(project, judge):
    judge(project, 0, "pass", *SAVING)
    for loss in LOSSES[1:3]:
        judge(project, loss, "pass", "--baseline=base.json", *SAVING, is_fresh=True)
    saved = (project.folder / "base.json").read_bytes()
    judge(project, 90, "block", "--baseline=base.json", *SAVING, is_fresh=True)
    assert (project.folder / "base.json").read_bytes() == saved


@pytest.mark.slow
@pytest.mark.parametrize("judge", [gate, audit])
def test_saving_alone_keeps_the_best_version_unless_it_accepts_a_larger_drop(project, judge):
    for loss in LOSSES[:3]:
        judge(project, loss, "pass", *SAVING, is_fresh=True)
    judge(project, 90, "block", "--baseline=base.json", is_fresh=True)
    judge(project, 300, "pass", *SAVING, is_fresh=True)
    judge(project, 300, "pass", "--baseline=base.json", is_fresh=True)


@pytest.mark.parametrize("judge", [gate, audit])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_category_cannot_decay_while_the_whole_improves(project, judge, is_saved):
    judge(project, "decay0", "pass", *SAVING)
    flags = ("--baseline=base.json", *SAVING) if is_saved else ()
    judge(project, "decay1", "pass", *flags, is_fresh=is_saved)
    judge(project, "decay2", "block", *flags, is_fresh=is_saved)


def test_trials_on_other_rows_do_not_push_the_best_version_out(project):
    for loss, verdict in zip(LOSSES[:4], VERDICTS, strict=False):
        audit(project, loss, verdict)
        for number in range(4):
            trial = tickets(20).assign(id=[f"{loss}/{number}/{row}" for row in range(40)])
            trial.to_csv(project.folder / "trial.csv", index=False)
            project("audit", "trial.csv", "--output=out", *AS_AUDIT, expect=CODES["review"])


@pytest.mark.parametrize("judge", [gate, audit])
@pytest.mark.parametrize("fault", ["thin-gap", "thin-drop"])
def test_a_good_baseline_hides_no_glaring_category(project, judge, fault):
    judge(project, "thin", "pass")
    judge(project, fault, "review")
