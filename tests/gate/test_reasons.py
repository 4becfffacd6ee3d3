"""A reason never claims what the interval beside it seems to deny."""

from itertools import product

from mmd3_assets import audit_decisions
from mmd3_assets.settings.policies import GatePolicy
from tests.audit.generated import RECORDED, counted
from tests.stats.builders import evidence_of, gate_tables, make_answers, make_items

SUBSETS = [make_items(name, 300, pairs=0) for name in ("en-US", "en-IN", "en-NG")]


def test_each_claim_that_its_interval_would_contradict_is_explained():
    seen = set()
    for varieties, right in product((1, 2), range(215, 245)):
        items = SUBSETS[: varieties + 1]
        answers = [make_answers(rows, n) for rows, n in zip(items, (240, right, 240), strict=False)]
        policy = GatePolicy(margin=0.06, min_score=0.77)
        for row in gate_tables(evidence_of(items, answers), policy)["decisions"].itertuples():
            surprises = {
                "one-sided": row.verdict == "block" and row.high >= 0,
                "90% interval": row.verdict == "pass" and row.low < -row.margin,
                "comparisons are allowed for": row.verdict == "review" and row.high < 0,
            }
            assert {words: words in row.reason for words in surprises} == surprises
            assert not ("proven" in row.reason and row.low < 0 < row.high)
            seen |= {words for words, applies in surprises.items() if applies}
    assert seen == set(surprises)


def test_an_audit_explains_a_block_whose_interval_holds_zero():
    passed = {"en-US": 240, "en-IN": 222}
    rows = counted({name: {"1>1": n, "1>0": 300 - n} for name, n in passed.items()})
    result = audit_decisions(rows, labels=["true"], **RECORDED)
    gap = result.gaps[result.gaps["judged"]].iloc[0]
    assert result.verdict == "block" and gap["low"] < 0 < gap["high"]
    assert "one-sided" in result.reasons[0] and "beyond chance" not in result.reasons[0]
