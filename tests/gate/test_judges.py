"""What the gate makes of a judge that may be blind, lax or unfair."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.judges import World, evidence_of, results_on, shares, simulated
from mmd3_assets.gate.baseline_file import baseline_of, with_baseline
from mmd3_assets.gate.result import Cause
from mmd3_assets.stats.evidence import MISMATCHED_GRADE, PEOPLES_GRADE

PAIRED = World(0, 0, 0, is_paired=True)


def replies_in(world, model="m"):
    return simulated(world, np.random.default_rng(1), model)


def on_acceptance(world, replies=None, kind="openai", model="m"):
    replies = replies_in(world) if replies is None else replies
    result = results_on(evidence_of(world, replies, kind))[model]
    return next(d for d in result.of_kind("gap") if d.metric == "acceptance")


def ruling(*arguments, **keywords):
    decision = on_acceptance(*arguments, **keywords)
    return decision.cause or decision.verdict


@pytest.mark.parametrize(
    ("world", "kind", "expected"),
    [
        (PAIRED, "openai", "pass"),
        (PAIRED._replace(shortfall=0.15), "openai", "block"),
        (PAIRED._replace(items=5), "openai", Cause.UNSUPPORTED),
        (World(0, 0, 0), "openai", Cause.SIGHTED_JUDGE),
        (World(0.3, 0, 29), "openai", Cause.SIGHTED_JUDGE),
        (World(0.3, 0, 100), "openai", "block"),
        (World(0, -0.2, 1000, items=2000), "openai", "pass"),
        (World(0.2, 0.2, 200), "openai", "block"),
        (World(0.2, 0.2, 200, is_paired=True), "openai", "block"),
        (World(0.6, 0.6, 20, is_paired=True), "openai", Cause.UNEVEN_JUDGE),
        (World(0, 0, 0, items=2000), "python", "pass"),
        (World(0.2, 0.2, 200), "python", "block"),
    ],
)
def test_which_gap_may_pass_or_block(world, kind, expected):
    assert ruling(world, kind=kind) == expected


@pytest.mark.parametrize(("shortfall", "expected"), [(0.4, "block"), (0, Cause.LAX_JUDGE)])
def test_people_can_prove_a_gap_that_a_judge_of_no_use_hides(shortfall, expected):
    world = World(shortfall, 0, 1000, items=1000, is_paired=True)
    replies = replies_in(world).assign(grade=1.0)
    replies[MISMATCHED_GRADE] = replies[MISMATCHED_GRADE].clip(lower=1)
    assert ruling(world, replies) == expected


@pytest.mark.parametrize("accepted", [1.0, 0.6, np.nan])
def test_a_judge_that_accepts_replies_to_other_requests_cannot_pass(accepted):
    replies = replies_in(PAIRED).assign(grade=1.0)
    tried = replies[MISMATCHED_GRADE].notna()
    is_accepted = replies.groupby("subset").cumcount() < 50 * accepted
    replies[MISMATCHED_GRADE] = is_accepted.astype(float).where(tried & (accepted > 0))
    assert ruling(PAIRED, replies) == Cause.LAX_JUDGE
    assert ruling(PAIRED, replies, "python") == "pass"


def test_a_judge_that_accepts_anything_in_one_variety_cannot_pass():
    replies = replies_in(PAIRED).assign(grade=1.0)
    replies.loc[replies["subset"] == "en-IN", MISMATCHED_GRADE] = 1.0
    assert ruling(PAIRED, replies) == Cause.LAX_JUDGE


def test_replies_that_are_all_bad_still_block():
    replies = replies_in(PAIRED)
    replies.loc[replies["subset"] == "en-IN", "grade"] = 0.0
    assert ruling(PAIRED, replies) == "block"


@pytest.mark.parametrize(("count", "expected"), [(3, "pass"), (200, Cause.UNSCORED)])
@pytest.mark.parametrize("subset", ["en-US", "en-IN"])
def test_an_unreadable_grade_counts_against_a_pass_and_never_blocks(subset, count, expected):
    replies = replies_in(PAIRED)
    unreadable = replies.index[replies["subset"] == subset][-count:]
    replies.loc[unreadable, ["grade", "grade_reason"]] = np.nan, "The judge gave no verdict"
    assert ruling(PAIRED, replies) == expected


def test_a_judge_that_people_proved_unfair_stays_so_for_the_next_version():
    biased = World(0.2, 0.2, 200, is_paired=True)
    both = pd.concat([replies_in(biased, "a"), replies_in(biased._replace(graded=0), "b")])
    assert ruling(biased, both, model="b") == Cause.UNEVEN_JUDGE


def test_a_saved_baseline_keeps_the_proof_that_its_judge_is_unfair():
    harsh = World(0, -0.2, 1000, is_paired=True)
    graded = evidence_of(harsh, replies_in(harsh))
    file = baseline_of([(graded, graded.corpus.policy, results_on(graded)["m"])])
    fresh = evidence_of(PAIRED, replies_in(PAIRED))
    assert results_on(fresh)["m"].verdict == "pass"
    result = results_on(with_baseline(fresh, file, "baseline.json"))["m"]
    assert result.decisions[0].cause is Cause.UNEVEN_JUDGE


def test_a_few_pairs_do_not_make_the_judge_blind():
    evidence = evidence_of(PAIRED, replies_in(PAIRED))
    evidence.items.loc[evidence.items["pair_id"].astype(int) >= 500, "pair_id"] = ""
    assert results_on(evidence)["m"].decisions[0].cause is Cause.SIGHTED_JUDGE


def test_the_corrected_gap_is_that_of_prediction_powered_inference():
    world = World(0.05, -0.1, 400, items=4000)
    replies = replies_in(world)
    gap = variance = 0
    for sign, (_, side) in zip((1, -1), replies.groupby("subset"), strict=True):
        errors = (side[PEOPLES_GRADE] - side["grade"]).dropna()
        gap += sign * (side["grade"].mean() + errors.mean())
        variance += side["grade"].var() / len(side) + errors.var() / len(errors)
    decision = on_acceptance(world, replies)
    assert decision.gap == pytest.approx(gap)
    assert decision.value - decision.reference_value == pytest.approx(gap)
    half = stats.norm.ppf(0.975) * np.sqrt(variance)
    assert half <= decision.high - gap <= 1.05 * half


@pytest.mark.parametrize(
    ("world", "wrong"), [(World(0, -0.1, 100), "block"), (World(0.1, 0.1, 100), "pass")]
)
def test_a_biased_judge_seldom_misleads(world, wrong):
    measured = shares(world._replace(items=400), 30)
    assert measured[wrong] <= 0.07 and measured["covered"] >= 0.9
