"""Cells that are no label, and columns that are keys, slices or weights."""

import pandas as pd
import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.errors import InputError
from mmd3_assets.pipeline.audit_folder import audit_into_folder
from mmd3_assets.settings.policies import AuditPolicy
from tests.audit.generated import RECORDED, binary, counted, random_decisions, row

GAP = counted({"en-US": binary(200, 0.05), "en-NG": binary(300, 0.4)})
SCORED = random_decisions(300, labels=(0, 1))
STARS = random_decisions(300, labels=(1, 2, 3, 4, 5))
IN_NG = GAP["audit_slice"] == "en-NG"


def audit(decisions, **options):
    return audit_decisions(decisions, **RECORDED, **options)


def as_votes(decisions, labels, reviewer="a"):
    return pd.DataFrame({"id": decisions["id"], "reviewer": reviewer, "label": labels})


@pytest.mark.parametrize("marker", ["NA", "None", "null", "nan", "#N/A", "<NA>", "-", "[]"])
def test_a_marker_that_one_side_uses_is_missing(marker):
    for column, counted_as in (("reviewed", "unreviewed"), ("predicted", "rejected")):
        marked, empty = (
            GAP.assign(**{column: GAP[column].mask(GAP.index < 20, cell)}) for cell in (marker, "")
        )
        result = audit(marked)
        assert result.slices[counted_as].sum() == 20
        pd.testing.assert_frame_equal(result.gaps, audit(empty).gaps)
        assert any(f"{marker!r} in 20 {column} cells" in note for note in result.notes)


def test_a_marker_is_no_vote_unless_the_model_uses_it_too():
    votes = as_votes(GAP[:5], "N/A")
    assert audit(GAP, reviews=votes).slices["disputed"].sum() == 0
    both = audit(GAP.replace("ok", "N/A"), reviews=votes)
    assert (both.labels, both.slices["disputed"].sum()) == (("N/A", "spam"), 5)


def recoded(decisions, column, names, where=True):
    cells = decisions[column].astype("str")
    return decisions.assign(
        **{column: cells.mask(pd.Series(where, cells.index), cells.replace(names))}
    )


@pytest.mark.parametrize(
    ("decisions", "votes", "message"),
    [
        (SCORED.eval("predicted = confidence"), None, r"row \d+: predicted '0.\d+' is a score"),
        (SCORED.assign(predicted=[0, 1, "85%"] * 100), None, "row 2: predicted '85%' is a score"),
        (SCORED.eval("predicted = confidence").eval("reviewed = confidence"), None, "is a score"),
        (SCORED, as_votes(SCORED[:3], "0,75"), "vote of 'a' on the id 'd0'.* is a score"),
        (GAP.assign(predicted=[[0.2, 0.8]] * len(GAP)), None, "several values"),
        (recoded(GAP, "reviewed", {"ok": "['ok', 'spam']"}), None, "several values"),
        (recoded(GAP, "predicted", {"ok": "spam; ok"}, IN_NG), None, "several values"),
        (GAP.assign(reviewed="a|b", predicted="b|a"), None, "several values"),
        (GAP, as_votes(GAP[:3], [["ok", "spam"]] * 3), "vote of 'a'.* several values"),
        (recoded(SCORED, "predicted", {"0": "-1"}), None, r"\('-1', '1'\).* two codings"),
        (SCORED.eval("predicted = predicted + 1"), None, "two codings"),
        (SCORED.assign(predicted=range(300)), None, "predicted '2' is a score"),
        (recoded(GAP, "predicted", {"spam": "sp"}, IN_NG), None, "for 'en-NG'.* two codings"),
        (STARS.eval("reviewed = reviewed - 1"), None, "two codings"),
        (recoded(GAP, "predicted", {"ok": "not spam"}), None, "two codings"),
        (recoded(random_decisions(), "predicted", {"c": "see"}), None, "two codings"),
        (recoded(GAP, "predicted", {"ok": "0", "spam": "1"}, IN_NG), None, "for 'en-NG'.* none in"),
        (
            recoded(SCORED, "reviewed", {"0": "-1"}, SCORED["audit_slice"] == "en-IN"),
            None,
            "for 'en-IN'",
        ),
        (SCORED, as_votes(SCORED, 2 * SCORED["reviewed"] - 1), "the votes .* two codings"),
        (
            GAP,
            pd.concat(
                [as_votes(GAP, GAP["reviewed"]), as_votes(GAP, GAP["reviewed"] == "ok", "b")]
            ),
            "for 'b'",
        ),
    ],
)
def test_what_is_no_label_is_refused_with_its_cause(decisions, votes, message):
    with pytest.raises(InputError, match=message):
        audit(decisions, reviews=votes)


@pytest.mark.parametrize(
    "names", [("3.5", "4.5"), ("Food, drink", "Travel (UK)"), ("C++", "C"), ("(0, 18]", "(18, 65]")]
)
def test_labels_that_only_look_odd_stay_labels(names):
    renamed = GAP.replace(dict(zip(("ok", "spam"), names, strict=True)))
    assert set(audit(renamed).labels) == set(names)


@pytest.mark.parametrize("dressed", ["[ok]", '"ok"', "ok (0.93)", "O-K."])
def test_a_label_in_another_dressing_is_that_label(dressed):
    result = audit(recoded(GAP, "predicted", {"ok": dressed}, IN_NG))
    pd.testing.assert_frame_equal(result.rates, audit(GAP).rates)


@pytest.mark.parametrize("said", ["toxic", "neutral"])
def test_a_class_named_none_that_the_model_misses_is_no_pass(said):
    cells = {"toxic>toxic": 2000, f"None>{said}": 2000}
    result = audit(counted({"en-US": cells, "en-NG": cells}))
    assert result.verdict == "review"
    assert "may be a label that the model never gives" in result.reasons[-1]


def test_a_list_of_one_is_its_label():
    listed = GAP.assign(reviewed=[[label] for label in GAP["reviewed"]])
    pd.testing.assert_frame_equal(audit(listed).rates, audit(GAP).rates)


def test_a_label_of_the_models_own_in_one_slice_blocks_and_is_not_refused():
    assert audit(recoded(GAP, "predicted", {"spam": "unknown"}, IN_NG)).verdict == "block"


@pytest.mark.parametrize("spelling", ["en_US", "EN us", "en.us", "en–US"])
def test_a_variety_is_one_however_it_is_spelt(spelling):
    decisions = recoded(GAP, "audit_slice", {"en-US": spelling}, GAP.index % 3 > 0)
    result = audit(decisions, slices=["en_ng"])
    assert (result.verdict, result.reference, len(result.slices)) == ("block", spelling, 2)
    assert not result._gate.holds


def test_signs_keep_slices_apart():
    names = ("-1", "1", "1.5", "1-5", "A", "A-", "<30", ">30", "mood -1", "mood 1")
    assert len(audit(random_decisions(slices=names)).slices) == len(names)


def test_a_guessed_reference_that_falls_short_is_no_pass():
    decisions = GAP.replace({"en-US": "north", "en-NG": "south"})
    decisions = pd.concat([decisions] * 5, ignore_index=True).drop(columns="id")
    assert audit(decisions, metrics=["accuracy"]).verdict == "review"
    assert audit(decisions, metrics=["accuracy"], reference="south").verdict == "pass"


def test_slice_columns_are_crossed():
    decisions = GAP.assign(device=["app", "web", "app", ""] * 250)
    crossed = {"columns": {"audit_slice": ["audit_slice", "device"]}}
    result = audit(decisions, **crossed)
    assert (result.verdict, result.reference, len(result.slices)) == ("block", "en-US / app", 6)
    assert row(result.rates, "en-NG / (none)", "accuracy")["n"] == 150
    assert audit(decisions, reference="en_us/web", **crossed).reference == "en-US / web"
    with pytest.raises(InputError, match="predicted takes one column"):
        audit(decisions, columns={"predicted": ["predicted", "device"]})


def test_votes_join_on_the_key_that_was_named():
    decisions = GAP.drop(columns="reviewed").assign(ticket_id=GAP["id"])
    votes = as_votes(GAP, GAP["reviewed"]).assign(ticket_id=GAP["id"], id=GAP["id"].array[::-1])
    result = audit(decisions, reviews=votes, columns={"id": "ticket_id"})
    pd.testing.assert_frame_equal(result.rates, audit(GAP).rates)
    with pytest.raises(InputError, match="its id and its 'ticket_id' point to different rows"):
        audit(decisions, reviews=votes)
    with pytest.raises(InputError, match="its id and its 'item' point to different rows"):
        renamed = votes.rename(columns={"ticket_id": "item"})
        audit(decisions, reviews=renamed, columns={"id": "ticket_id"})
    plain = audit(decisions, reviews=as_votes(GAP, GAP["reviewed"]), columns={"id": "ticket_id"})
    pd.testing.assert_frame_equal(plain.rates, result.rates)


def test_row_numbers_serve_unless_votes_must_join(tmp_path):
    file, votes, policy = tmp_path / "decisions.csv", tmp_path / "votes.csv", AuditPolicy()
    as_votes(GAP[:2], "ok").to_csv(votes, index=False)
    GAP.drop(columns="id").assign(sample_weight=2).to_csv(file, index=False)
    result = audit_into_folder(file, tmp_path / "out", policy)
    pd.testing.assert_frame_equal(result.rates, audit(GAP).rates)
    assert "'sample_weight'. Rates are unweighted" in result.notes[0]
    assert "row numbers serve" in result.notes[1]
    with pytest.raises(InputError, match="votes need it"):
        audit_into_folder(file, tmp_path / "out", policy, reviews=[votes])
    GAP.to_csv(tmp_path / "keyed.csv", index=False)
    audit_into_folder(tmp_path / "keyed.csv", tmp_path / "out", policy, reviews=[votes])
    with pytest.raises(InputError, match="votes need it"):
        audit_into_folder(file, tmp_path / "out", policy)


def test_full_width_letters_make_no_label_of_their_own():
    rows = {"audit_slice": "a", "reviewed": ["ok", "no"], "predicted": ["\uff4f\uff4b", "no"]}
    assert audit_decisions(pd.DataFrame(rows)).slices["correct"].tolist() == [2]
