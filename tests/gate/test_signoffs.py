from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.gate.decisions import gate_tables
from mmd3_assets.gate.signoffs import Signature, SignOffs, apply_sign_offs
from mmd3_assets.report.release.data import Release
from mmd3_assets.settings.gate import GatePolicy
from tests.stats.builders import evidence_of, make_answers, make_items, only

US, IN = make_items("en-US", 311), make_items("en-IN", 160)
TODAY, EXPIRY = date(2026, 3, 1), date(2026, 6, 1)
PASS, REVIEW, BLOCK = 140, 112, 60


def verdicts(right=REVIEW, *, model="m", more=(), demonstration=False, india=IN, **policy):
    answers = [make_answers(US, 232, model=model), make_answers(india, right, model=model), *more]
    evidence = evidence_of([US, india], answers, demonstration=demonstration)
    return gate_tables(evidence, GatePolicy(**policy))["verdicts"]


def sign(sign_offs, found, model="m", **changes):
    given = {"by": "Asha Rao", "reason": "Pilot only", "expires": EXPIRY, "today": TODAY}
    return sign_offs.sign(found, model, Signature(**given | changes))


@pytest.fixture
def signed(store):
    sign(SignOffs(store, "md3"), verdicts())
    return SignOffs(store, "md3")


def exit_code(standings):
    return Release("", [], standings, list(standings["model"])).exit_code


def test_exit_codes():
    found = [verdicts(right, model=str(right)) for right in (PASS, REVIEW, BLOCK)]
    groups = [
        found[0],
        found[1],
        found[2],
        pd.concat(found),
        pd.concat(found[:2]),
        found[0].head(0),
    ]
    assert [exit_code(apply_sign_offs(one, [], TODAY)) for one in groups] == [0, 4, 3, 3, 4, 4]


def test_a_sign_off_exits_0_until_its_last_day_and_is_never_a_pass(signed):
    standings = apply_sign_offs(verdicts(), signed.all(), EXPIRY)
    row = only(standings)
    assert exit_code(standings) == 0 and signed.models() == ["m"]
    assert (row.verdict, row.status, row.signed_by) == ("review", "signed-off", "Asha Rao")
    lapsed = apply_sign_offs(verdicts(), signed.all(), EXPIRY + timedelta(1))
    assert exit_code(lapsed) == 4 and "expired on 2026-06-01" in only(lapsed).sign_off_note


@pytest.mark.parametrize(
    "change",
    [
        {"right": REVIEW + 1},
        {"right": np.roll(np.arange(160) < REVIEW, 25)},
        {"margin": 0.09},
        {"india": IN.assign(text="Describer: another clue\nGuesser: [MASK]")},
    ],
)
def test_other_results_or_another_policy_void_it(signed, change):
    row = only(apply_sign_offs(verdicts(**change), signed.all(), TODAY))
    assert row.status == "review" and "other results or another policy" in row.sign_off_note


def test_it_covers_one_model_on_one_corpus_and_outlasts_other_models(signed, store):
    twin = [make_answers(US, 232, model="twin"), make_answers(IN, REVIEW, model="twin")]
    standings = apply_sign_offs(verdicts(more=twin), signed.all(), TODAY)
    assert standings["status"].tolist() == ["signed-off", "review"] and exit_code(standings) == 4
    assert SignOffs(store, "published").all() == []


def test_renewing_keeps_the_earlier_record(signed):
    sign(signed, verdicts(), by="Tunde Bello", expires=date(2026, 9, 1))
    assert len(signed.all()) == 2
    assert (
        only(apply_sign_offs(verdicts(), signed.all(), date(2026, 8, 1))).signed_by == "Tunde Bello"
    )


@pytest.mark.parametrize(
    ("results", "changes", "said"),
    [
        ({"right": BLOCK}, {}, "only a review can be signed off"),
        ({"right": PASS}, {}, "no review to sign off"),
        ({"demonstration": True}, {}, "sample corpus"),
        ({}, {"model": "typo"}, "typo has no results on this corpus. Models that do: m"),
        ({}, {"by": " "}, "--by"),
        ({}, {"reason": ""}, "--reason"),
        ({}, {"expires": TODAY - timedelta(1)}, "in the past"),
    ],
)
def test_what_cannot_be_signed(store, results, changes, said):
    sign_offs = SignOffs(store, "md3")
    with pytest.raises(InputError, match=said):
        sign(sign_offs, verdicts(**results), **changes)
    assert sign_offs.all() == []
