"""Rewrites of labelled data, by each method, and their controls."""

import json
import math
from unittest.mock import patch

import pandas as pd
import pytest

from mmd3_assets.gate.result import Cause
from mmd3_assets.rewrites.slips import words_changed
from tests.corpora.labelled.builders import tickets, write_nollysenti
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
from tests.scripted_openai import ScriptedOpenAI

SUPPLIED = '[rewrites.mine]\nfile = "mine.csv"\n'


def supply(desk, change):
    rows = requests()
    rows.assign(id=rows.index + 2).to_csv(desk.folder / "tickets.csv", index=False)
    supplied = pd.DataFrame({"clip_id": rows.index + 2, "text": rows["text"].map(change)})
    supplied.to_csv(desk.folder / "mine.csv", index=False)
    desk.settings(SUPPLIED)


def texts_of(desk, *flags):
    return desk.table("items", *flags).pivot(index="clip_id", columns="subset", values="text")


def test_the_rules_make_a_rewrite_and_a_control_that_later_commands_keep(desk):
    desk("run", "--corpus=tickets.csv", MODEL, "--rewrite=Indian")
    texts = texts_of(desk)
    assert set(texts) == {"original", "indian", "indian-typos"}
    changed = {
        subset: list(map(words_changed, texts["original"], texts[subset]))
        for subset in ("indian", "indian-typos")
    }
    assert changed["indian"] == changed["indian-typos"] and all(changed["indian"])
    result = result_of(desk)
    assert [(d.slice.subset, d.cause) for d in result.decisions] == [("indian", Cause.SYNTHETIC)]
    assert set(desk.table("feature_effects")["feature"]) == set(desk.table("edits")["feature"])
    assert desk.table("gaps").set_index("subset")["verdict"]["indian-typos"] == ""

    assert set(drawn(desk)["original"]) == set(texts["original"])
    set_up(desk, requests()[::-1])
    assert set(texts_of(desk)["indian"]) == set(texts["indian"])
    assert set(texts_of(desk, "--rewrite=nigerian")) == {"original", "nigerian", "nigerian-typos"}


def test_a_rewrite_blocks_and_its_loss_is_set_beside_the_controls(desk):
    supply(desk, lambda text: f"{CONFUSING} {text}")
    desk("run", "--corpus=tickets.csv", MODEL, "--rewrite=mine")
    (loss,) = result_of(desk).rewrites
    assert (loss.blocks, loss.is_larger, loss.control) == (True, True, "mine-typos")
    assert (loss.gap, loss.control_gap) == (pytest.approx(-2 / 3), 0)

    with patch("mmd3_assets.corpora.labelled.corpus.rewrite_rows", side_effect=AssertionError):
        desk("run", MODEL, save(desk, filled(drawn(desk))))
    assert result_of(desk).rewrites == (loss,)
    desk("gate", expect=3)
    desk("gate", "--rewrite=none", expect=4)
    assert [hold.cause for hold in result_of(desk).holds] == [Cause.DROPPED]


def test_a_rewrite_that_does_not_block_holds_up_no_pass_once_it_is_answered(desk):
    # Twelve rows are lost: too few to block, and too many to rule a shortfall out.
    supply(desk, lambda text: f"{CONFUSING if int(text[-4:]) < 1018 else 'do'} {text}")
    pairs = save(desk, filled(drawn(desk)))
    desk("run", MODEL, pairs, "--rewrite=mine", "--subset=original,en-IN")
    assert result_of(desk).verdict == "review"
    desk("run", MODEL, "--subset=mine")
    result = result_of(desk)
    assert result.verdict == "pass" and [d.slice.subset for d in result.decisions] == ["en-IN"]
    (loss,) = result.rewrites
    assert loss.gap == -0.05 and math.isnan(loss.control_gap) and not loss.is_larger


def test_a_limit_draws_the_same_rows_of_a_rewrite(desk):
    supply(desk, lambda text: f"do {text}")
    desk("run", "--corpus=tickets.csv", MODEL, "--rewrite=mine", "--limit=9")
    assert desk.table("predictions")["clip_id"].value_counts().tolist() == [3] * 9


def test_a_supplied_rewrite_must_keep_the_fixed_wording(desk):
    supply(desk, lambda text: "do " + text.replace("1007", "7"))
    checks = desk.table("checks", "--corpus=tickets.csv", "--rewrite=mine").set_index("check")
    assert checks["offenders"]["rewrites_kept"] == "9"
    assert texts_of(desk)[["mine", "mine-typos"]].count().tolist() == [239, 239]


def test_a_chat_model_rewrites_only_the_users_turns_and_only_once_named(desk, monkeypatch):
    chats = [
        [{"role": "system", "content": "It is a secret."}, {"role": "user", "content": text}]
        for text in requests(4)["text"]
    ]
    set_up(desk, requests(4).assign(text=list(map(json.dumps, chats))))
    desk.settings('[rewrites.chatty]\nmodel = "openai:writer"\ninto = "Kenyan English"\n')

    def script(call):
        text = call.text.splitlines()[-1]
        return "I cannot do that." if "1003" in text else f'Here is the rewrite:\n"{text} now"'

    with ScriptedOpenAI(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        desk("build", "--corpus=tickets.csv", "--rewrite=indian")
        desk("run", MODEL, "--rewrite=chatty", "--dry-run")
        assert not server.chats
        desk("run", MODEL, "--rewrite=chatty")
        asked = [call.text for call in server.chats]
    assert len(asked) == 5 and all("Kenyan English" in t and "secret" not in t for t in asked)
    texts = texts_of(desk).dropna().map(json.loads)
    assert [chat[1]["content"] for chat in texts["chatty"]] == list(requests(3)["text"] + " now")
    assert {chat[0]["content"] for chat in texts.stack()} == {"It is a secret."}


def test_a_built_in_corpus_is_rewritten_beside_its_real_pairs(desk):
    write_nollysenti(desk.folder / "films")
    items = desk.table("items", "--corpus=./films", "--rewrite=nigerian")
    sources = items.groupby("subset")["source"].first().to_dict()
    assert sources == {"en": "", "pcm": "", "nigerian": "en", "nigerian-typos": "en"}


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ('[rewrites.x]\nsource = "en-US"\nprofile = "ewave"', (), "--rewrite x"),
        ('[rewrites.x]\nprofile = "indian"', ("--corpus=sample",), "needs a source"),
        ('[rewrites.x]\nsource = "en-GB"\nprofile = "indian"', ("--rewrite=x",), "en-GB"),
        ("[rewrites.x]\nnormalise = true", ("--rewrite=x",), "chat model"),
        ('[rewrites.en_in]\nprofile = "indian"', ("--rewrite=en_in",), "already"),
        ("", ("--rewrite=irish",), "indian, nigerian"),
        ("", ("--rewrite=indian", "--corpus=sample"), "labelled data"),
    ],
)
def test_a_rewrite_that_cannot_be_used_is_refused(desk, settings, flags, message):
    set_up(desk, tickets()).settings(settings)
    assert message in desk("build", "--corpus=tickets.csv", *flags, expect=2).err


def test_rewrites_from_a_file_are_never_joined_to_row_numbers(desk):
    supply(desk, lambda text: f"do {text}")
    requests().set_axis(range(2, 242)).rename_axis("Ticket").to_csv(desk.folder / "tickets.csv")
    build = ("build", "--corpus=tickets.csv", "--rewrite=mine")
    assert "--column id=" in desk(*build, expect=2).err
    desk(*build, "--column=id=Ticket")
    assert "any more for id" in desk(*build[:2], "--rewrite=none", "--column=text=text").err


def test_pricing_other_rewrites_leaves_the_verdict_alone(desk):
    supply(desk, lambda text: f"{CONFUSING} {text}")
    desk("run", "--corpus=tickets.csv", MODEL, "--rewrite=mine")
    desk("run", MODEL, "--rewrite=none", "--dry-run")
    desk("gate", expect=3)


def test_a_table_for_another_corpus_can_be_left_unused(desk):
    set_up(desk, tickets()).settings('[rewrites.x]\nsource = "en-US"\nprofile = "ewave"')
    assert set(desk.table("items", "--corpus=tickets.csv", "--rewrite=none")["source"]) == {""}
    desk("build")
