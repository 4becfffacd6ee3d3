"""When to block, and what must not hide a gap: the same for a corpus and for an audit."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.audit.history import AuditHistory
from mmd3_assets.gate.result import Cause, View
from tests.audit.generated import RECORDED
from tests.gate.tickets import AS_AUDIT, CODES, LABELS, by_audit, by_gate, tickets

EVERY_TENTH = range(0, 1200, 10)


def with_part(column, size, lost):
    """1,200 pairs, of which the first `size` are the label or category "theft"."""
    usual = LABELS[np.arange(1200) % 3] if column == "label" else np.resize(["chat", "mail"], 1200)
    values = np.where(np.arange(1200) < size, "theft", usual)
    return tickets(1200, wrong=range(200, 300), lost=range(lost), **{column: values})


def repeated(rows, times):
    """Each row so many times, under new ids and in new pairs."""
    copies = rows.loc[rows.index.repeat(times)]
    turn = "-" + copies.groupby(level=0).cumcount().astype(str)
    return copies.assign(id=copies["id"] + turn, pair_id=copies["pair_id"] + turn)


def with_copied_pairs(rows, differing):
    number = rows["pair_id"].str[1:].astype(int)
    return rows.assign(text=rows["text"].where(number < differing, "Message " + rows["pair_id"]))


WITHIN_MARGIN = tickets(600, wrong=range(90, 150), lost=range(36), gained=range(36, 54))
CASES = {
    "level": (tickets(1200, wrong=EVERY_TENTH), "pass"),
    "within the margin": (WITHIN_MARGIN, "review"),
    "beyond the margin": (tickets(600, lost=range(48), gained=range(48, 54)), "block"),
    "one category": (with_part("category", 70, 35), "block"),
    "one label": (with_part("label", 70, 35), "block"),
    "repeated texts": (repeated(tickets(24, wrong=[0, 1]), 50), "review"),
    "copied pairs": (with_copied_pairs(tickets(1200, lost=range(21)), 72), "block"),
}


@pytest.fixture(params=["gate", "audit"])
def judged(request, tmp_path):
    """Under one policy."""
    if request.param == "gate":
        return partial(by_gate, folder=tmp_path)
    return partial(by_audit, metrics=["accuracy"])


def deciding(result):
    (decision,) = [d for d in result.decisions if d.verdict == result.verdict]
    return decision


@pytest.mark.parametrize("case", CASES)
def test_both_commands_give_the_right_verdict_under_their_defaults(project, case):
    rows, verdict = CASES[case]
    rows.to_csv(project.folder / "t.csv", index=False)
    project("import", "t.csv", "--corpus", "t.csv", "--model", "m")
    for command in (["gate"], ["audit", "t.csv", "--output=out", *AS_AUDIT]):
        (model,) = json.loads(project(*command, "--format=json", expect=CODES[verdict]).out)[
            "models"
        ]
        for sentence in (model["summary"], model["reason"]):
            assert ("“theft”" in sentence) == case.startswith("one ")


def test_a_proven_shortfall_within_the_margin_needs_review_and_says_what_settles_it(judged):
    decision = deciding(judged(WITHIN_MARGIN))
    assert (decision.verdict, decision.cause) == ("review", Cause.WIDE)
    assert decision.gap == pytest.approx(-0.03) and decision.p_shortfall < 0.05
    assert judged(WITHIN_MARGIN, margin=decision.passing_margin + 1e-9).verdict == "pass"
    times = int(np.ceil(decision.items_needed / 600))
    larger = (WITHIN_MARGIN[["id", "pair_id", "text"]] + f" {n}" for n in range(times))
    assert judged(pd.concat(WITHIN_MARGIN.assign(**names) for names in larger)).verdict == "pass"


def test_an_estimate_on_the_margin_is_not_beyond_it(judged):
    assert judged(tickets(600, lost=range(30))).verdict == "review"
    assert judged(tickets(600, lost=range(31))).verdict == "block"


@pytest.mark.parametrize("column", ["label", "category"])
def test_a_part_blocks_if_proven_beyond_the_margin_and_is_named_if_it_may_be(judged, column):
    assert getattr(deciding(judged(with_part(column, 70, 35))), column) == "theft"
    doubtful = judged(with_part(column, 150, 11))
    assert doubtful.verdict == "pass"
    assert [getattr(suspect, column) for suspect in doubtful.suspects] == ["theft"]
    assert not judged(with_part(column, 150, 3)).suspects


def test_the_verdicts_sentence_names_a_suspect(project):
    with_part("category", 150, 11).to_csv(project.folder / "t.csv", index=False)
    project("import", "t.csv", "--corpus", "t.csv", "--model", "m")
    for command in (["gate"], ["audit", "t.csv", "--output=out", *AS_AUDIT]):
        (model,) = json.loads(project(*command, "--format=json").out)["models"]
        assert "“theft”" in model["summary"] and "“theft”" in model["reason"]


def test_false_positives_of_one_label_block_though_no_label_is_missed_more(judged):
    rows = tickets(3000, wrong=range(0, 3000, 5))
    is_error = (rows["answer"] != rows["label"]) & (rows["label"] != "password")
    rows.loc[is_error & (rows["variety"] == "en-IN"), "answer"] = "password"
    decision = deciding(judged(rows))
    assert (decision.verdict, decision.metric) == ("block", "false_positive_rate")
    assert decision.label == "password"


def test_a_part_that_is_too_thin_to_block_and_glaringly_worse_needs_review(judged):
    decision = deciding(judged(with_part("category", 20, 20)))
    assert (decision.cause, decision.category) == (Cause.UNSUPPORTED, "theft")
    assert judged(with_part("category", 3, 3)).verdict == "pass"


def test_many_small_parts_do_not_block_a_fair_model(judged):
    random = np.random.default_rng(0)
    for _ in range(4):
        lost, gained = (np.flatnonzero(random.random(3000) < 0.06) for _ in range(2))
        rows = tickets(3000, lost=lost, gained=gained, category=np.arange(3000) % 100)
        assert judged(rows).verdict == "pass"


@pytest.mark.parametrize("no_text", [False, True])
def test_a_context_column_is_a_category_and_text_is_not_needed_to_be_shown(no_text):
    rows = with_part("category", 70, 35).rename(columns={"category": "desk"})
    assert by_audit(rows).verdict == "pass"
    decision = deciding(by_audit(rows, context_columns=["desk"], no_text=no_text))
    assert (decision.column, decision.category) == ("desk", "value 3" if no_text else "theft")
    assert by_audit(CASES["repeated texts"][0], no_text=no_text).verdict == "review"


def test_repeated_texts_are_worth_no_more_than_the_texts(judged):
    once, often = (judged(repeated(tickets(60), times)).decisions[0] for times in (1, 20))
    assert (often.n, often.clusters) == (1200, 60) and often.low <= once.low


def test_repeats_are_joined_with_the_clusters_that_the_file_names(judged):
    rows = repeated(tickets(40), 3)
    authors = rows.assign(cluster="author " + rows["pair_id"])
    assert judged(authors).decisions[0].clusters == 40


def test_copies_of_the_right_answers_do_not_outweigh_the_wrong_ones(judged):
    rows = tickets(300, lost=range(36))
    copies = np.where(rows["pair_id"].str[1:].astype(int) >= 36, 20, 1)
    decision = deciding(judged(repeated(rows, copies)))
    assert (decision.verdict, decision.view) == ("block", View.DISTINCT)
    assert decision.gap == pytest.approx(-0.12)


def test_pairs_with_one_text_cannot_pass_alone_and_cost_nothing_beside_enough_others(judged):
    decision = deciding(judged(with_copied_pairs(tickets(900), 0)))
    assert (decision.cause, decision.view, decision.n) == (Cause.UNSUPPORTED, View.DIFFERING, 0)
    assert judged(with_copied_pairs(tickets(900), 450)).verdict == "pass"


def test_the_margin_that_is_said_to_pass_passes_in_every_view(judged):
    rows = with_copied_pairs(tickets(400, lost=range(24), gained=range(24, 40)), 300)
    margin = deciding(judged(rows)).passing_margin
    assert judged(rows, margin=margin + 1e-9).verdict == "pass"
    assert judged(rows, margin=margin - 1e-6).verdict == "review"


@pytest.mark.parametrize("order", [1, -1])
def test_a_guessed_reference_is_the_same_in_any_order_and_cannot_hide_its_own_failure(
    judged, order
):
    names = ("north", "south")
    assert judged(tickets(900, varieties=names)[::order]).verdict == "pass"
    for rows in (
        tickets(900, gained=range(90), varieties=names),
        with_part("category", 70, 35).replace({"en-US": "south", "en-IN": "north"}),
    ):
        result = judged(rows[::order])
        assert result.reference == ("north", True) and deciding(result).cause is Cause.GUESSED
        assert judged(rows[::order], reference="south").verdict == "block"


def test_a_guess_between_two_other_varieties_hides_no_gap_between_them(judged):
    ahead = tickets(3000, gained=range(105), varieties=("east", "north"))
    behind = tickets(3000, wrong=range(105), lost=range(105, 210), varieties=("east", "south"))
    rows = pd.concat([ahead, behind[behind["variety"] == "south"]], ignore_index=True)
    assert judged(rows, reference="east").verdict == "pass"
    assert deciding(judged(rows)).cause is Cause.GUESSED


@pytest.mark.parametrize(
    ("size", "wrong", "verdict"), [(200, 0, "pass"), (200, 80, "review"), (20, 20, "review")]
)
def test_rows_with_no_variety_hold_a_pass_if_they_are_proven_behind(size, wrong, verdict):
    unknown = tickets(size, lost=range(wrong), varieties=("en-US", "?"))[size:]
    rows = pd.concat([tickets(900), unknown.assign(variety="", pair_id="")])
    result = by_audit(rows)
    assert result.verdict == verdict
    causes = {decision.cause for decision in result.decisions}
    assert (Cause.NO_VARIETY in causes) == (verdict == "review")


def promptfoo(folder, **results):
    """A log with a result for each letter: pass, fail or error. Each word is one test's repeats."""
    rows = []
    for variety, tests in results.items():
        for number, letters in enumerate(tests):
            case = {"vars": {"variety": variety.replace("_", "-"), "text": f"{variety} {number}"}}
            for letter in letters:
                row = {
                    "provider": {"id": "ours"},
                    "prompt": {"raw": case["vars"]["text"], "label": "plain"},
                    "testIdx": len(rows),
                    "vars": case["vars"],
                    "testCase": case | {"assert": [{"type": "llm-rubric"}, {"type": "is-json"}]},
                    "success": letter == "p",
                    "score": float(letter == "p"),
                    "failureReason": "pfe".index(letter),
                    "error": "429 Too Many Requests" if letter == "e" else None,
                }
                rows.append(row)
    (folder / "log.json").write_text(json.dumps({"evalId": "e", "results": {"results": rows}}))
    return audit_decisions(folder / "log.json", **RECORDED)


def test_each_test_of_a_log_weighs_the_same_however_often_it_ran(tmp_path):
    uneven = ["p" * 25] * 12 + ["p"] * 60 + ["f"] * 48
    result = promptfoo(tmp_path, en_US="p" * 108 + "f" * 12, en_IN=uneven)
    assert result.rates["value"].tolist() == pytest.approx([0.6, 0.9])
    assert result.verdict == "block"


@pytest.mark.parametrize(
    ("variety", "reference", "verdict"),
    [
        ("e" * 150, "", "review"),
        ("f" * 150, "", "block"),
        ("f" * 150 + "e" * 50, "", "block"),
        ("f" * 150, "e" * 150, "review"),
        ("e" * 5, "e" * 5, "pass"),
    ],
    ids=["errors", "failures", "both", "errors in the reference", "a few"],
)
def test_errors_of_the_service_count_against_a_pass_and_never_towards_a_block(
    tmp_path, variety, reference, verdict
):
    result = promptfoo(tmp_path, en_US=reference.ljust(1000, "p"), en_IN=variety.ljust(1000, "p"))
    assert result.verdict == verdict
    assert result.gaps["reason"].tolist() == ["unscored" if verdict == "review" else ""]


def test_rows_of_the_reference_with_no_score_never_make_a_block():
    def verdict(unscored):
        scores = [*[1] * 150, *[unscored] * 150, *[1] * 180, *[0] * 120]
        rows = pd.DataFrame({"variety": np.repeat(["en-US", "en-IN"], 300), "correct": scores})
        return audit_decisions(rows, score_column="correct", **RECORDED).verdict

    assert (verdict(None), verdict(1)) == ("review", "block")


def test_a_reference_that_does_not_answer_proves_no_gap_in_false_positives(tmp_path):
    label = np.resize(["parcel", "invoice"], 2000)
    rows = tickets(2000, wrong=[n for n in range(2000) if n % 20 < 6], label=label)
    rows.loc[:599, "answer"] = ""
    assert "block" not in (by_gate(rows, tmp_path).verdict, by_audit(rows).verdict)


def test_a_category_that_only_the_reference_names_is_that_of_the_pair(judged):
    rows = with_part("category", 70, 35)
    rows.loc[rows["variety"] == "en-IN", "category"] = ""
    assert deciding(judged(rows)).category == "theft"


def test_a_category_is_guarded_when_shared_targets_are_judged(tmp_path):
    number = np.arange(6000)
    label = ["parcel", "invoice", *(f"label{n}" for n in range(198))]
    category = np.where(number < 60, "theft", "other")
    rows = tickets(6000, lost=range(60), label=np.resize(label, 6000), category=category)
    result = by_gate(rows, tmp_path, design="shared_targets")
    assert (result.verdict, deciding(result).category) == ("block", "theft")


def test_the_margin_that_is_said_to_pass_allows_for_a_guessed_reference(judged):
    rows = tickets(150, gained=range(22), lost=range(22, 42), varieties=("en-GB", "en-IN"))
    margin = deciding(judged(rows)).passing_margin
    assert judged(rows, margin=margin + 1e-6).verdict == "pass"
    assert judged(rows, margin=margin - 1e-6).verdict == "review"


def test_a_released_sign_off_on_an_audit_with_a_guessed_reference_still_fits(project):
    rows = tickets(600, gained=range(60), varieties=("en-GB", "en-IN"))
    rows.to_csv(project.folder / "t.csv", index=False)
    project("audit", "t.csv", "--output=out", *AS_AUDIT, expect=CODES["review"])
    signed_then = "32606f81fcf6d9841b5399111194b6a1"
    assert AuditHistory.in_folder(project.folder / "out").latest().fingerprint == signed_then


def test_a_review_names_no_size_that_nobody_could_collect(judged):
    decision = deciding(judged(tickets(4020, lost=range(200))))
    assert decision.verdict == "review" and np.isnan(decision.items_needed)
    assert decision.passing_margin == pytest.approx(0.056, abs=0.001)
