import krippendorff
import numpy as np
import pandas as pd
import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.audit.files import audit_file, audit_fingerprint
from mmd3_assets.errors import InputError
from mmd3_assets.settings.policies import AuditFile
from tests.audit.generated import RECORDED, binary, counted, random_decisions, row, votes

DECISIONS = counted({"en-US": binary(40), "en-IN": binary(40)})  # d0 to d35 are spam, and found.
UNLABELLED = DECISIONS.drop(columns="reviewed")


def outcome(decisions, *cast, **options):
    """What became of the rows of en-US."""
    result = audit_decisions(decisions, reviews=votes(*cast), **options)
    return result.slices.set_index("audit_slice").loc["en-US"]


def test_agreement_matches_the_krippendorff_package():
    random = np.random.default_rng(0)
    decisions = random_decisions(200, labels=(0, 1, 2))
    truth = decisions.pop("reviewed").to_numpy()
    grid = np.where(random.random((4, 200)) < 0.7, truth, random.integers(3, size=(4, 200)))
    grid = np.where(random.random((4, 200)) < 0.7, grid, np.nan)
    reviews = pd.DataFrame(grid, columns=decisions["id"]).reset_index(names="reviewer")
    result = audit_decisions(decisions, reviews=reviews.melt("reviewer", value_name="label"))
    for found in result.agreement.itertuples():
        part = grid[:, decisions["audit_slice"] == found.audit_slice]
        assert found.alpha == pytest.approx(
            krippendorff.alpha(part, level_of_measurement="nominal")
        )
        assert found.items == ((~np.isnan(part)).sum(axis=0) > 1).sum()
        assert found.unresolved == (pd.DataFrame(part).nunique() > 1).sum()


@pytest.mark.parametrize(
    ("cast", "expected"),
    [
        (["d0 ann spam", "d0 bo SPAM"], "correct"),
        (["d0 ann ok", "d0 bo ok"], "model_errors"),
        (["d0 ann spam", "d0 bo spam", "d0 cy spam", "d0 dee ok"], "disputed"),
        (["d0 ann spam", "d0 bo ok", "d0 bo spam"], "disputed"),
        (["d0 ann spam", "d0 bo spam", "d0 cy ok", "d0 lead ok!"], "model_errors"),
        (["d0 lead ok!", "d0 ann spam"], "model_errors"),
        (["d0 lead ok!", "d0 boss spam!"], "disputed"),
        (["d0 lead ok!", "d0 boss spam!", "d0 lead spam!"], "correct"),
    ],
)
def test_only_unanimity_or_an_adjudication_settles_an_item(cast, expected):
    found = outcome(UNLABELLED, "d1 ann spam", *cast)
    counts = {"correct": 1, "model_errors": 0, "disputed": 0}
    assert found[list(counts)].to_dict() == counts | {expected: counts[expected] + 1}


def test_a_vote_does_not_overwrite_the_reviewed_column():
    assert outcome(DECISIONS, "d0 ann ok")["disputed"] == 1
    assert outcome(DECISIONS, "d0 ann ok!")["model_errors"] == 9


def test_a_miss_under_every_disputed_label_is_shown_apart():
    found = outcome(UNLABELLED, "d0 ann ok", "d0 bo scam", "d1 ann ok", "d1 bo spam")
    assert (found["disputed"], found["disputed_and_wrong"]) == (2, 1)


def test_a_repeated_vote_counts_once_and_every_rationale_is_kept():
    reviews = votes(*["d0 ann spam"] * 3, "d0 ANN Spam", rationale=["", "a link", "", "a prize"])
    result = audit_decisions(DECISIONS, reviews=reviews)
    assert result.votes["rationale"].tolist() == ["a link", "a prize"]
    assert result.agreement["items"].sum() == 0


def test_policy_versions_are_not_pooled_unless_the_policy_says_so():
    decisions = counted({"en-US": binary(), "en-IN": binary()}).assign(
        reviewed=lambda rows: rows["reviewed"].mask(rows.index == 0)
    )
    reviews = votes("d0 ann ok v1", "d0 bo ok v1", "d0 ann spam v2", "d0 bo spam V2")

    def audit(*versions):
        result = audit_decisions(decisions, reviews=reviews, policy_versions=versions, **RECORDED)
        assert len(result.votes) == 4
        return result, result.agreement.query("audit_slice == 'en-US'")

    result, agreement = audit()
    assert agreement[["policy_version", "raw_agreement"]].values.tolist() == [["v1", 1], ["v2", 1]]
    assert result.verdict == "review"
    assert "different policy versions (v1, v2)" in result.reasons[0]

    result, agreement = audit("v2")
    assert (result.verdict, agreement["unresolved"].tolist()) == ("pass", [0])
    assert "Kept but not counted: 2 votes under other policy versions." in result.notes

    result, agreement = audit("v1", "v2")
    assert agreement["policy_version"].tolist() == ["v1 + v2"]


def test_ids_that_lost_their_zeros_in_a_spreadsheet_are_restored():
    decisions = DECISIONS.assign(id=[f"{number:04}" for number in range(1, len(DECISIONS) + 1)])
    result = audit_decisions(decisions, reviews=votes("7 ann ok", "x ann ok"))
    assert result.votes["id"].tolist() == ["0007", "x"]
    assert any("1 vote on ids that are not among the decisions (x)" in n for n in result.notes)


@pytest.mark.parametrize(
    ("reviews", "message"),
    [
        (votes("zz ann ok"), "row 0: the id 'zz' is not in decisions"),
        (votes("d0 ann ok").assign(reviewer=None), "row 0: reviewer is empty.*--reviewer NAME"),
        (votes("d0 ann ok").assign(id=None), "row 0: id is empty"),
        (votes("d0 ann ok").assign(adjudicated="maybe"), "row 0: adjudicated 'maybe' must be"),
    ],
)
def test_bad_votes_are_refused(reviews, message):
    with pytest.raises(InputError, match=message):
        audit_decisions(DECISIONS, reviews=reviews)


def test_the_queue_has_each_kind_of_case_with_disputes_first():
    decisions = counted({"en-US": binary(40), "en-NG": {"ok>ok": 1}})
    decisions = decisions.assign(confidence=0.9, text="about " + decisions["id"], channel="chat")
    decisions.loc[1, "reviewed"] = None
    decisions.loc[2, "confidence"] = 0.55
    decisions.loc[3, "predicted"] = None
    reviews = votes("d4 ann ok v3", rationale="a joke")
    result = audit_decisions(decisions, reviews=reviews, context_columns=["channel"])
    queue = result.queue.set_index("id")
    assert list(queue["reason"].items()) == [
        ("d4", "disputed"),
        ("d2", "uncertain"),
        ("d3", "uncertain"),
        ("d80", "unsupported"),
        ("d1", "unreviewed"),
    ]
    shown = ["text", "context: channel", "reviewed", "votes", "label", "policy_version"]
    assert queue.loc["d4", shown].tolist() == [
        "about d4",
        "chat",
        "spam",
        "ann: ok (a joke)",
        "",
        "v3",
    ]
    assert row(result.rates, "en-US", "review_burden")["count"] == 3


def test_a_full_queue_shares_its_room_between_slices_and_says_so():
    decisions = DECISIONS.assign(confidence=np.linspace(0, 0.5, len(DECISIONS)))
    result = audit_decisions(decisions, queue_limit=10)
    assert result.queue["audit_slice"].value_counts().tolist() == [5, 5]
    assert "first 10 of 160" in result.notes[0]


def test_a_named_audit_keeps_votes_that_left_its_file(tmp_path, store):
    DECISIONS.to_parquet(tmp_path / "decisions.parquet")
    audit = AuditFile(file=tmp_path / "decisions.parquet", reviews=tmp_path / "reviews.csv")
    fingerprints = set()
    for vote in ("d0 ann spam", "d0 bo ok", "d0 bo ok"):
        votes(vote).to_csv(audit.reviews, index=False)
        result = audit_file("router", audit, store)
        fingerprints.add(audit_fingerprint("router", audit, store))
    assert result.votes["reviewer"].tolist() == ["ann", "bo"]
    assert len(fingerprints) == 2
    wider = audit.model_copy(update={"margin": 0.2})
    assert audit_fingerprint("router", wider, store) not in fingerprints
    assert len(audit_file("another", audit, store).votes) == 1
