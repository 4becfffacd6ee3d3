"""No way of taking away pairs or a rewrite that blocked can bring a pass."""

import json

import pandas as pd
import pytest

from tests.corpora.labelled.speakers import (
    CONFUSING,
    MODEL,
    ROUTER,
    drawn,
    filled,
    requests,
    save,
    set_up,
)

SIGNED = ("--by=Ada", "--reason=Retired", "--expires=2999-01-01")


def version(number):
    return f"--model=python:router:route@{number}"


@pytest.fixture
def sheets(desk):
    indian = save(desk, filled(drawn(desk), ending=CONFUSING))
    return indian, save(desk, filled(drawn(desk, "ng.csv", variety="en-NG")), "ng.csv")


def test_later_versions_inherit_the_hold_until_one_is_signed_off(desk, sheets):
    desk("run", MODEL, *sheets)
    desk("run", version(2), sheets[1])
    desk("gate", expect=4)
    desk("sign-off", "--model=router-route", *SIGNED)
    desk("run", version(3))
    assert json.loads(desk("gate", "--format=json").out)["status"] == "pass"


def test_a_version_that_has_faced_the_texts_is_not_held_for_them(desk, sheets):
    desk("run", MODEL, *sheets)
    (desk.folder / "mended.py").write_text(ROUTER.replace(CONFUSING, "never said"))
    desk.settings('[[models]]\nspec = "python:mended:route@1"\nfamily = "router-route"')
    desk("run", "--model=python:mended:route@1")
    assert len(json.loads(desk("gate", "--format=json").out)["models"]) == 1
    desk("gate", sheets[1])


def test_a_rewrite_that_is_changed_under_its_name_is_dropped(desk):
    def supply(opening):
        rows = requests()
        texts = pd.DataFrame({"clip_id": rows.index + 2, "text": opening + rows["text"]})
        texts.to_csv(desk.folder / "mine.csv", index=False)

    requests().assign(id=lambda rows: rows.index + 2).to_csv(desk.folder / "tickets.csv")
    pairs = save(desk, filled(drawn(desk)))
    desk.settings('[rewrites.mine]\nfile = "mine.csv"')
    supply(f"{CONFUSING} ")
    desk("run", MODEL, pairs, "--rewrite=mine")
    desk("gate", expect=3)
    supply("do ")
    desk("run", MODEL)
    desk("gate", expect=4)


def test_a_block_under_flags_counts_and_a_looser_trial_clears_none(desk):
    set_up(desk, requests(600))
    sheet = filled(drawn(desk))
    is_hard = sheet.index % 19 == 1
    hard = sheet["text"].mask(is_hard, sheet["text"] + f" {CONFUSING}")
    desk("run", MODEL, save(desk, sheet.assign(text=hard)))
    desk("gate", "--margin=0.01", expect=3)
    desk("gate", "--margin=0.5")
    desk("run", MODEL, save(desk, sheet))
    assert "taken away" in desk("gate", "--margin=0.01", "--format=json", expect=4).out


def test_dropping_binds_a_suite_on_an_advisory_corpus(desk, sheets):
    settings = """
        corpora.a = {{ file = "tickets.csv", pairs = {} }}
        corpora.b = {{ file = "copy.csv", pairs = ["ng.csv"] }}
        suites.s = {{ corpora = ["a", "b"], advisory = ["a"] }}
    """
    requests().to_csv(desk.folder / "copy.csv", index=False)
    desk.settings(settings.format('["sheet.csv", "ng.csv"]'))
    desk("run", "--suite=s", MODEL)
    desk("gate", expect=3)
    desk.settings(settings.format('["ng.csv"]'))
    assert 'failures="0"' not in desk("gate", "--format=junit", expect=4).out.splitlines()[1]


@pytest.mark.parametrize("is_paired", [False, True])
def test_copies_do_not_pass_against_another_reference(desk, is_paired):
    rows = requests(300).assign(pair_id=range(300)) if is_paired else requests(300)
    british = rows.assign(variety="en-GB", text=rows["text"] + " mate")
    set_up(desk, pd.concat([rows.assign(variety="en-US"), british]))
    sheet = filled(drawn(desk))
    desk("run", MODEL, save(desk, sheet.assign(text=sheet["original"])))
    desk.settings('gate.reference = "en-GB"')
    assert desk.table("gate").query("subset == 'en-IN'")["verdict"].eq("review").any()


def test_a_saved_baseline_keeps_its_rewrites_required(desk):
    pairs = save(desk, filled(drawn(desk)))
    desk("run", MODEL, pairs, "--rewrite=indian")
    desk("gate", "--save-baseline=base.json")
    fresh = ("--corpus=tickets.csv", "--home=fresh")
    desk("run", MODEL, pairs, *fresh)
    desk("gate", *fresh)
    assert "indian" in desk("gate", "--baseline=base.json", "--format=json", *fresh, expect=4).out
