from datetime import date, timedelta

import numpy as np
import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.gate.reasons import sign_off_note
from mmd3_assets.gate.signoffs import Signature, SignOffs, all_signed
from mmd3_assets.report.commands import AuditCommands
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import evidence_of, make_answers, make_items, results_of

US, IN = make_items("en-US", 311), make_items("en-IN", 160)
TODAY, EXPIRY = date(2026, 3, 1), date(2026, 6, 1)
PASS, REVIEW, BLOCK = 140, 112, 60


def results(right=REVIEW, *, model="m", more=(), demonstration=False, india=IN, **policy):
    answers = [make_answers(US, 232, model=model), make_answers(india, right, model=model), *more]
    evidence = evidence_of([US, india], answers, demonstration=demonstration)
    return results_of(evidence, GatePolicy(**policy))


def sign(sign_offs, found, **changes):
    given = {"by": "Release owner", "reason": "Pilot only", "expires": EXPIRY, "today": TODAY}
    return sign_offs.sign(found["m"], "", Signature(**given | changes))


@pytest.fixture
def signed(store):
    sign(SignOffs(store, "md3"), results())
    return SignOffs(store, "md3")


def exit_code(found):
    return GateResults("", [], found, list(found), AuditCommands()).exit_code


def test_exit_codes():
    good, unsure, bad = (results(right, model=str(right)) for right in (PASS, REVIEW, BLOCK))
    groups = [good, unsure, bad, good | unsure | bad, good | unsure, {}]
    assert list(map(exit_code, groups)) == [0, 4, 3, 3, 4, 4]


def test_a_sign_off_exits_0_until_its_last_day_and_is_never_a_pass(signed):
    found = all_signed(results(), signed.all(), EXPIRY)
    assert exit_code(found) == 0 and signed.models() == ["m"]
    assert (found["m"].verdict, found["m"].status) == ("review", "signed-off")
    lapsed = all_signed(results(), signed.all(), EXPIRY + timedelta(1))
    assert exit_code(lapsed) == 4 and "expired on 2026-06-01" in sign_off_note(lapsed["m"])


@pytest.mark.parametrize(
    "change",
    [
        {"right": REVIEW + 1},
        {"right": np.roll(np.arange(160) < REVIEW, 25)},
        {"margin": 0.09},
        {"india": IN.assign(text=IN["text"] + " Yes.")},
    ],
)
def test_other_results_or_another_policy_void_it(signed, change):
    result = all_signed(results(**change), signed.all(), TODAY)["m"]
    assert result.status == "review" and "other results or another policy" in sign_off_note(result)


def test_it_covers_one_model_on_one_corpus_and_outlasts_other_models(signed, store):
    twin = [make_answers(US, 232, model="twin"), make_answers(IN, REVIEW, model="twin")]
    found = all_signed(results(more=twin), signed.all(), TODAY)
    assert [result.status for result in found.values()] == ["signed-off", "review"]
    assert exit_code(found) == 4 and SignOffs(store, "published").all() == []


def test_renewing_keeps_the_earlier_record(signed):
    sign(signed, results(), by="Deputy", expires=date(2026, 9, 1))
    assert len(signed.all()) == 2
    result = all_signed(results(), signed.all(), date(2026, 8, 1))["m"]
    assert (result.status, result.sign_off.by) == ("signed-off", "Deputy")


@pytest.mark.parametrize(
    ("given", "changes", "said"),
    [
        ({"right": BLOCK}, {}, "only a review can be signed off"),
        ({"right": PASS}, {}, "no review to sign off"),
        ({"demonstration": True}, {}, "sample corpus"),
        ({}, {"by": " "}, "--by"),
        ({}, {"reason": ""}, "--reason"),
        ({}, {"expires": TODAY - timedelta(1)}, "in the past"),
    ],
)
def test_what_cannot_be_signed(store, given, changes, said):
    sign_offs = SignOffs(store, "md3")
    with pytest.raises(InputError, match=said):
        sign(sign_offs, results(**given), **changes)
    assert sign_offs.all() == []
