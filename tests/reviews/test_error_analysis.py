import krippendorff
import pandas as pd
import pytest

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.reading import read_table
from mmd3_assets.files.replacing import refuse_work
from mmd3_assets.models.asking import Reply
from mmd3_assets.reviews.error_analysis import (
    ERROR_TABLE_COLUMNS,
    SHEET_COLUMNS,
    draw_sheet,
    error_fingerprint,
    error_table,
)
from mmd3_assets.reviews.error_sheets import import_sheet, parse_types, suggest_types, write_sheet
from mmd3_assets.reviews.votes import FILLED_IN

ITEMS = pd.DataFrame(
    {
        "clip_id": f"c{number:03}",
        "subset": subset,
        "split": "test" if number < 100 else "train",
        "target": "kettle",
        "text": f"Describer: it boils water, take {number}\nGuesser: [MASK]",
    }
    for subset in ("en-US", "en-IN")
    for number in range(120)
)


def answers(model="m", tuned_on="", task="twp", wrong=lambda number: number % 2):
    numbers = ITEMS["clip_id"].str[1:].astype(int)
    return ITEMS[["clip_id", "subset"]].assign(
        model=model,
        tuned_on=tuned_on,
        task=task,
        answer="=pot",
        status=numbers.map(lambda number: "refused" if number == 1 else "ok"),
        correct=~numbers.map(wrong).astype(bool),
    )


PREDICTIONS = pd.concat(
    [
        answers(task="tws", wrong=lambda number: number % 4 == 1),
        answers(tuned_on="en-IN", wrong=lambda number: False),
        answers(),
    ]
)
SHEET = draw_sheet(PREDICTIONS, ITEMS)


@pytest.fixture
def review(tmp_path, store):
    def fill_in(labels, **columns):
        path = tmp_path / "filled.csv"
        SHEET.head(len(labels)).assign(label=labels, **columns).to_csv(path, index=False)
        return import_sheet(path, PREDICTIONS, store, "sample")

    return fill_in


def cell(store, source="reviewers", tuned_on="", task="twp"):
    table = error_table(PREDICTIONS, ITEMS, store, "sample")
    assert list(table) == list(ERROR_TABLE_COLUMNS)
    chosen = "source == @source and tuned_on == @tuned_on and task == @task and subset == 'en-IN'"
    return table.query(chosen).set_index("error_type")


def test_the_sheet_has_thirty_wrong_test_answers_for_each_model_and_subset():
    numbers = SHEET["clip_id"].str[1:].astype(int)
    assert tuple(SHEET.columns) == SHEET_COLUMNS
    assert SHEET["subset"].value_counts().to_dict() == {"en-IN": 30, "en-US": 30}
    assert set(SHEET["task"]) == {"twp"}
    assert ((numbers % 2 == 1) & (numbers < 100) & (numbers != 1)).all()


def test_the_sample_depends_on_the_seed_and_not_on_order_or_other_models():
    more = pd.concat([PREDICTIONS, answers("another", task="tws")]).sample(frac=1, random_state=0)
    sheet = draw_sheet(more, ITEMS)
    assert sheet.loc[sheet["model"] == "m", "id"].tolist() == SHEET["id"].tolist()
    assert set(sheet.loc[sheet["model"] == "another", "task"]) == {"tws"}
    assert set(draw_sheet(PREDICTIONS, ITEMS, seed=1)["id"]) != set(SHEET["id"])


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_written_sheet_reads_back_and_can_be_written_again(tmp_path, name):
    for _ in range(2):
        refuse_work(tmp_path / name, list(SHEET), FILLED_IN)
        write_sheet(SHEET.assign(notice="a demonstration"), tmp_path / name)
    rows = read_table(tmp_path / name, required=SHEET_COLUMNS).rows
    assert rows.to_numpy().tolist() == SHEET.to_numpy().tolist()


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
@pytest.mark.parametrize("column", ["rationale", "policy_version", "notes", ""])
def test_a_sheet_in_which_someone_has_written_is_not_replaced(tmp_path, name, column):
    path = tmp_path / name
    write_sheet(SHEET.assign(**{column: "thinking about it"}), path)
    with pytest.raises(InputError, match="not replaced"):
        refuse_work(path, list(SHEET), FILLED_IN)


def test_no_predictions_give_no_sheet_and_an_empty_table(store):
    assert draw_sheet(PREDICTIONS.iloc[:0], ITEMS).empty
    assert cell(store).empty


@pytest.mark.parametrize("text", ["cc, ad", "AD+CC", "AD; CC ", "cc and AD", "AD/CC/AD"])
def test_types_are_read_in_any_order_and_spelling(text):
    assert parse_types(text) == "AD+CC"


@pytest.mark.parametrize(("label", "cause"), [("ERR, AD", "alone"), ("XX", "error types")])
def test_one_bad_label_names_its_row_and_nothing_is_kept(review, store, label, cause):
    with pytest.raises(InputError, match=f"row 3: .*{cause}"):
        review(["AD", label], reviewer="ann")
    assert cell(store).empty


def test_a_sheet_of_another_corpus_is_refused(review):
    with pytest.raises(InputError, match="row 2: the id must be one from a sheet"):
        review(["AD"], reviewer="ann", id="other|en-US|c001")


def test_the_table_counts_the_sampled_conversations_that_each_cell_got_wrong(review, store):
    review(["AD+CC"] * 20 + ["ERR"] * 5, reviewer="ann")
    counts = cell(store)["count"].to_dict()
    assert counts == {"AD": 20, "WD": 0, "BDD": 0, "CC": 20, "PF": 0, "ERR": 5, "total": 45}
    assert cell(store).loc["total", ["reviewed", "sampled"]].tolist() == [25, 30]
    also_wrong = (SHEET["clip_id"].head(20).str[1:].astype(int) % 4 == 1).sum()
    assert cell(store, task="tws").loc["AD", "count"] == also_wrong
    assert cell(store, tuned_on="en-IN").loc["total", "count"] == 0


def test_disputes_stay_open_until_adjudicated_and_agreement_matches_krippendorff(review, store):
    review(["AD", "AD", "PF", "CC"], reviewer="ann")
    review(["AD", "AD", "PF", "CC"], reviewer="bo")
    assert review(["AD", "WD", "PF", "CC+AD"], reviewer="cy").disputed == tuple(SHEET["id"][[1, 3]])
    table = cell(store)
    assert table.loc["AD", ["count", "unresolved"]].tolist() == [1, 2]
    expected = krippendorff.alpha(
        [[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 0, 1]], level_of_measurement="nominal"
    )
    assert table.loc["AD", "alpha"] == pytest.approx(expected)
    assert table.loc["total", "raw_agreement"] == pytest.approx((2 + 2 / 3) / 4)

    review(["", "WD"], reviewer="dee", adjudicated="yes")
    assert cell(store).loc["WD", ["count", "unresolved"]].tolist() == [1, 0]


def test_importing_again_changes_nothing(review, store):
    before = error_fingerprint(store, "sample")
    assert review(["AD+CC"], reviewer="ann").new == 1
    after = error_fingerprint(store, "sample")
    assert review(["cc, ad"], reviewer="Ann").new == 0
    assert before != after == error_fingerprint(store, "sample")
    assert error_fingerprint(store, "md3") == before


def test_votes_under_two_policy_versions_are_not_compared(review, store):
    review(["AD", "PF"], reviewer="ann", policy_version="v1")
    assert "v1, v2" in review(["AD", "CC"], reviewer="bo", policy_version="v2").message
    assert cell(store)["raw_agreement"].isna().all()
    newest = error_table(PREDICTIONS, ITEMS, store, "sample", policy_versions=["v2"])
    assert newest["unresolved"].sum() == 0


def test_suggestions_are_model_labelled_and_never_a_reviewers(review, store):
    review(["AD"], reviewer="ann")
    before = error_fingerprint(store, "sample")
    said = ["<think>AD?</think>pf", "It is an ad, so CC and PF.", "ERR+AD", "no idea"]

    def ask(requests):
        assert "it boils water" in requests[0].messages[0]["content"]
        return [Reply(raw) for raw in said]

    done = suggest_types(SHEET.head(4), ask, store, "sample", labelled_by="chat")
    assert (done.typed, done.unreadable) == (2, 2)
    suggested = cell(store, "model-labelled")
    assert suggested.loc[["AD", "CC", "PF"], "count"].tolist() == [0, 1, 2]
    assert set(suggested["labelled_by"]) == {"chat"}
    assert cell(store).loc["total", ["count", "unresolved"]].tolist() == [1, 0]
    assert cell(store)["raw_agreement"].isna().all()
    assert error_fingerprint(store, "sample") != before


def test_failed_requests_stop_the_suggestions(store):
    failing = [Reply("", "failed", "timed out")]
    with pytest.raises(WorkError, match="timed out"):
        suggest_types(SHEET.head(1), lambda requests: failing, store, "sample", labelled_by="chat")
