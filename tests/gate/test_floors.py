import pytest

from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import (
    evidence_of,
    gate_tables,
    make_answers,
    make_items,
    only,
    unanswered,
)

US, IN = make_items("en-US", 400, pairs=0), make_items("en-IN", 400, pairs=0)


def decisions(answers, items=(US, IN), **policy):
    return gate_tables(evidence_of(items, answers), GatePolicy(**policy))["decisions"]


@pytest.mark.parametrize("metric", ["accuracy", "similarity"])
@pytest.mark.parametrize(("above", "verdict"), [(-0.1, "pass"), (0, "review"), (0.1, "block")])
def test_the_reference_must_reach_the_minimum_too(metric, above, verdict):
    score = {"accuracy": 0.7, "similarity": 0.775}[metric]
    answers = [make_answers(US, 280), make_answers(IN, 400)]
    found = decisions(answers, metric=metric, min_score=score + above)
    assert only(found, kind="floor", subset="en-US").verdict == verdict
    assert only(found, kind="floor", subset="en-IN").verdict == "pass"


def test_an_outage_neither_meets_the_minimum_nor_blocks_on_it():
    answers = [make_answers(US, 400), unanswered(make_answers(IN, 400), range(200), "failed")]
    row = only(decisions(answers, min_score=0.8), kind="floor", subset="en-IN")
    assert row.verdict == "review" and "partial" in row.reason


def test_always_giving_the_commonest_word_does_not_pass_on_games():
    items = [make_items(name, 900, pairs=0, targets=3) for name in ("en-US", "en-IN")]
    row = only(decisions([make_answers(rows, rows["target"] == "word0") for rows in items], items))
    assert row.verdict == "review" and "not proven better than the 33.3%" in row.reason
