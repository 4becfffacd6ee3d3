"""From a file with no variety, through sheets, to a verdict."""

import json
import math

import pandas as pd
import pytest
from openpyxl import load_workbook

from mmd3_assets import evaluate
from mmd3_assets.gate.result import Cause, urgency
from tests.corpora.labelled.builders import write_intents
from tests.corpora.labelled.speakers import (
    CONFUSING,
    MODEL,
    drawn,
    filled,
    requests,
    result_of,
    save,
    set_up,
)


def judged(desk, sheet):
    desk("run", MODEL, save(desk, sheet))
    return max(result_of(desk).decisions, key=urgency)


def test_from_no_variety_through_a_sheet_to_a_pass_and_to_a_block(desk):
    set_up(desk, requests(900))
    refusal = desk("run", "--corpus=tickets.csv", MODEL, expect=2).err
    assert "--rewrite" in refusal and "--pairs" in refusal

    sheet = drawn(desk, "sheet.xlsx")
    assert list(sheet) == ["pair_id", "original", "variety", "text", "writer"]
    assert len(sheet) == 511 and set(sheet["text"]) == set(sheet["writer"]) == {""}
    book = load_workbook(desk.folder / "sheet.xlsx")
    assert book.sheetnames == ["rows", "Instructions"]
    for row, written in enumerate(filled(sheet)[:250].itertuples(), 2):
        book.active.cell(row, 4, written.text)
        book.active.cell(row, 5, written.writer)
    book.save(desk.folder / "sheet.xlsx")
    desk("run", MODEL, "--pairs=sheet.xlsx")
    desk("gate")
    (decision,) = result_of(desk).decisions
    assert (decision.n, decision.clusters, decision.design) == (250, 10, "paired")
    assert decision.slice.is_from_sheets and decision.slice.reference == "original"
    assert (decision.unknowns.unpaired, decision.unknowns.skipped) == (0, 261)

    set_up(desk, requests(960)[::-1])
    desk("run", MODEL)
    assert result_of(desk).verdict == "pass" and result_of(desk).decisions[0].n == 250

    assert judged(desk, filled(sheet, ending=CONFUSING)).verdict == "block"
    desk("gate", expect=3)


def test_taking_away_pairs_that_blocked_is_a_review(desk):
    indian = save(desk, filled(drawn(desk), ending=CONFUSING))
    nigerian = save(desk, filled(drawn(desk, "ng.csv", variety="en-NG")), "ng.csv")
    desk("run", MODEL, indian, nigerian)
    desk("gate", expect=3)
    assert "sheet.csv" in desk("gate", nigerian, expect=4).err
    assert [hold.cause for hold in result_of(desk).holds] == [Cause.DROPPED]
    desk("gate", indian, nigerian, expect=3)

    sheet = pd.read_csv(desk.folder / "sheet.csv")
    save(desk, filled(sheet))
    desk("run", MODEL)
    desk("gate", expect=4)
    desk("sign-off", "--model=router", "--by=Ada", "--reason=Rewritten", "--expires=2999-01-01")
    desk("gate")
    desk("build", "--pairs=none")
    assert "--pairs" in desk("gate", expect=2).err


@pytest.mark.parametrize(
    ("writer", "cause", "more_writers"),
    [
        (lambda at: "", Cause.UNSUPPORTED, 7),
        (lambda at: ("Zoë K.", "zoe k", "ZOE  K")[at % 3], Cause.UNSUPPORTED, 7),
        (lambda at: f"writer {at % 8}" if at % 8 else "", Cause.UNSUPPORTED, 1),
        (lambda at: f"writer {min(at, 9)}", Cause.FEW_WRITERS, 3),
    ],
)
def test_too_few_writers_never_pass(desk, writer, cause, more_writers):
    sheet = filled(drawn(desk))
    decision = judged(desk, sheet.assign(writer=list(map(writer, sheet.index))))
    assert (decision.verdict, decision.cause) == ("review", cause)
    assert decision.more_writers == more_writers and decision.more_pairs >= 511 - 240


def test_writers_who_copy_the_original_do_not_count(desk):
    rows = requests()
    sheet = filled(drawn(set_up(desk, rows.assign(text=rows["text"] + " at the café"))))
    copies = sheet["original"].str.capitalize().str.normalize("NFD") + "."
    decision = judged(desk, sheet.assign(text=sheet["text"].where(sheet.index % 10 < 4, copies)))
    assert (decision.verdict, decision.clusters, decision.more_writers) == ("review", 4, 4)


@pytest.mark.parametrize("hard", ["tricky", "delivery", "lengthy"])
def test_writers_who_skip_one_kind_of_row_do_not_pass(desk, hard):
    rows = requests(420)
    rows.loc[rows.index % 7 == 0, "text"] += " tricky" if hard == "tricky" else " lengthy" * 5
    sheet = filled(drawn(set_up(desk, rows)))
    is_hard = sheet["original"].str.contains(hard)
    decision = judged(desk, sheet.assign(text=sheet["text"].mask(is_hard, "n/a")))
    assert (decision.verdict, decision.cause) == ("review", Cause.SKIPPED)
    assert (decision.more_pairs, decision.more_writers) == (is_hard.sum(), 0)


def test_a_further_sheet_has_new_rows_and_settles_the_review(desk):
    first = filled(drawn(set_up(desk, requests(300)), "sheet.csv", "--rows=40"))
    review = judged(desk, first)
    assert review.cause is Cause.WIDE and review.more_pairs == review.items_needed - 40
    assert desk.table("gate")["more_pairs"].tolist() == [review.more_pairs]
    second = drawn(desk, "more.csv")
    assert len(second) == review.more_pairs and not second["pair_id"].isin(first["pair_id"]).any()
    desk("run", MODEL, "--pairs=sheet.csv", save(desk, filled(second), "more.csv"))
    (decision,) = result_of(desk).decisions
    assert decision.verdict == "pass" and math.isnan(decision.more_pairs)


def test_one_varietys_writers_are_not_anothers(desk):
    lone = save(desk, filled(drawn(desk), writers=1))
    desk("run", MODEL, lone, save(desk, filled(drawn(desk, "ng.csv", variety="en-NG")), "ng.csv"))
    verdicts = {decision.slice.subset: decision.verdict for decision in result_of(desk).decisions}
    assert verdicts == {"en-IN": "review", "en-NG": "pass"}


def test_a_sheet_is_drawn_alike_and_never_replaces_work(desk):
    rows = requests()
    rows.loc[0, ["text", "label"]] = "=1+1 is the rare one", "rare"
    sheet = drawn(set_up(desk, rows), "sheet.csv", "--rows=31")
    teams = sheet["original"].str.extract("the ([a-z]+)")[0].value_counts()
    assert teams.to_dict() == {"rare": 1, "billing": 10, "delivery": 10, "account": 10}
    assert "'=1+1 is the rare one" in set(sheet["original"])
    assert drawn(set_up(desk, rows[::-1]), "sheet.csv", "--rows=31").equals(sheet)
    for work in (sheet.assign(writer=["Ada"] + [""] * 30), sheet.assign(notes="ask"), rows):
        save(desk, work)
        before = (desk.folder / "sheet.csv").read_bytes()
        desk("export", "sheet", "--variety=en-IN", "-o", "sheet.csv", expect=2)
        assert (desk.folder / "sheet.csv").read_bytes() == before


def test_a_refused_sheet_does_not_replace_the_one_in_use(desk):
    sheet = filled(drawn(desk))
    judged(desk, sheet)
    desk("run", MODEL, save(desk, sheet.assign(original="edited"), "bad.csv"), expect=2)
    desk("gate")


def test_pairs_beside_an_unpaired_variety_of_a_built_in_corpus(desk):
    write_intents(desk.folder / "intents")
    desk("export", "sheet", "--corpus=./intents", "--variety=en-IN", "-o", "sheet.csv")
    desk("run", MODEL, save(desk, filled(pd.read_csv(desk.folder / "sheet.csv"))))
    designs = {decision.slice.subset: decision.design for decision in result_of(desk).decisions}
    assert designs == {"injongo": "all", "en-IN": "paired"}


def test_pairs_in_the_settings_and_in_python(desk, monkeypatch):
    save(desk, filled(drawn(desk), ending=CONFUSING))
    desk.settings('[corpora.desk]\nfile = "tickets.csv"\nreference = "en_us"\npairs = "sheet.csv"')
    desk("run", "--corpus=desk", MODEL)
    (decision,) = result_of(desk).decisions
    assert (decision.verdict, decision.slice.reference) == ("block", "en-US")
    monkeypatch.chdir(desk.folder)
    result = evaluate("python:router:route@1", requests(), pairs=desk.folder / "sheet.csv")
    assert result.verdict == "block"


@pytest.mark.parametrize("fault", ["writer", "copy"])
def test_a_sheet_that_can_be_mended_is_not_answered_with_a_size_to_collect(desk, fault):
    sheet = filled(drawn(desk))
    if fault == "writer":
        sheet["writer"] = sheet["writer"].mask(sheet["writer"].duplicated(), "")
    else:
        sheet["text"] = sheet["original"] + "!"
    judged(desk, sheet)
    (model,) = json.loads(desk("gate", "--format=json", expect=4).out)["models"]
    (step,) = model["next"]
    assert fault in step["words"] and not step["command"]


def test_no_command_is_offered_that_would_ask_new_code_for_an_old_revision(desk):
    pairs = save(desk, filled(drawn(desk)))
    desk("run", f"{MODEL}@1", pairs, "--limit=100")
    desk("run", f"{MODEL}@2")
    old = desk.table("predictions")["model"].value_counts().index[-1]
    (model,) = json.loads(desk("gate", "--format=json", f"--model={old}", expect=4).out)["models"]
    assert model["next"] and not any("run" in step["command"].split() for step in model["next"])
