"""What no change to the evidence may do to a verdict, in the benchmark's gate and the audit's."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmd3_assets import audit_decisions
from mmd3_assets.settings.policies import GatePolicy
from tests.audit.generated import RECORDED
from tests.stats.builders import (
    evidence_of,
    gate_tables,
    make_answers,
    make_items,
    unanswered,
    version,
)

N, MARGIN, SEEDS = 300, 0.1, 12
SIDES = ("en-US", "en-IN")
seeds = st.integers(0, 10**6)
shares = st.sampled_from([0.01, 0.05, 0.2, 0.6])
# Each example runs a whole gate, and the first also judges every seed.
fewer = settings(max_examples=10, suppress_health_check=[HealthCheck.too_slow])
each_gate = pytest.mark.parametrize(
    "kind", ["unpaired", "paired", "clustered", "audit", "paired audit", "clustered audit"]
)


def results(seed):
    """Right and wrong on each side, with a gap near the margin so that all verdicts occur."""
    random = np.random.default_rng(seed)
    reference = random.random(N) < 0.85
    kept = random.random(N) > random.uniform(0, 0.25)
    return random, np.stack([reference, (reference & kept) | (random.random(N) < 0.15)])


def verdict(kind, right, withheld=None, *, order=None, name="m"):
    withheld = np.zeros_like(right) if withheld is None else withheld
    judge = partial(audit, kind) if "audit" in kind else partial(benchmark, kind, name)
    return judge(right, withheld, slice(None) if order is None else order)


def benchmark(kind, name, right, withheld, order):
    items = [make_items(side, N, pairs=50 * (kind == "clustered")) for side in SIDES]
    if kind == "paired":
        items = [rows.assign(pair_id=rows.index.astype(str)) for rows in items]
    answers = [
        unanswered(make_answers(rows, flags, model=name), np.flatnonzero(gone), "refused")
        for rows, flags, gone in zip(items, right, withheld, strict=True)
    ]
    shuffled = ([pd.concat(frames).iloc[order]] for frames in (items, answers))
    policy = GatePolicy(margin=MARGIN, design="paired" if kind == "paired" else "all")
    return gate_tables(evidence_of(*shuffled), policy)["verdicts"]["verdict"][0]


def audit(kind, right, withheld, order):
    number = np.tile(np.arange(N), 2)
    predicted = np.where(right.ravel(), number, number + 1) % 2
    rows = pd.DataFrame(
        {
            "id": range(2 * N),
            "audit_slice": np.repeat(SIDES, N),
            "reviewed": number % 2,
            "predicted": np.where(withheld.ravel(), "", predicted.astype(str)),
            "pair_id": number if kind == "paired audit" else "",
            "cluster": number // 5 if kind == "clustered audit" else "",
        }
    )
    return audit_decisions(rows.iloc[order], margin=MARGIN, **RECORDED).verdict


@cache
def verdicts_by_seed(kind):
    return {seed: verdict(kind, results(seed)[1]) for seed in range(SEEDS)}


def not_passing(kind):
    """Only results that do not pass can be turned into a pass."""
    return st.sampled_from([seed for seed, got in verdicts_by_seed(kind).items() if got != "pass"])


@each_gate
def test_the_made_up_results_reach_every_verdict(kind):
    assert set(verdicts_by_seed(kind).values()) >= {"pass", "block"}


@each_gate
@fewer
@given(st.data(), shares)
def test_making_a_varietys_right_answers_wrong_never_makes_a_pass(kind, data, share):
    random, right = results(data.draw(not_passing(kind)))
    worse = np.stack([right[0], right[1] & (random.random(N) > share)])
    assert verdict(kind, worse) != "pass"


@each_gate
@fewer
@given(st.data(), shares, st.sampled_from([(1, 0), (0, 1)]), st.sampled_from([True, False, None]))
def test_withholding_answers_never_makes_a_pass(kind, data, share, side, only):
    random, right = results(data.draw(not_passing(kind)))
    withheld = (random.random(right.shape) < share) & np.array(side, bool)[:, None]
    withheld &= True if only is None else right == only
    assert verdict(kind, right, withheld) != "pass"


@each_gate
@fewer
@given(st.data(), shares)
def test_withholding_the_same_answers_on_both_sides_never_makes_a_pass(kind, data, share):
    random, right = results(data.draw(not_passing(kind)))
    withheld = np.stack([random.random(N) < share] * 2)
    assert verdict(kind, right, withheld) != "pass"


@each_gate
@fewer
@given(st.integers(0, SEEDS - 1), st.text("abcXYZ-@ 19", min_size=1, max_size=6))
def test_row_order_and_model_names_change_nothing(kind, seed, name):
    random, right = results(seed)
    shuffled = verdict(kind, right, order=random.permutation(2 * N), name=name)
    assert shuffled == verdicts_by_seed(kind)[seed]


@fewer
@given(seeds, st.permutations("abc"))
def test_the_names_of_versions_change_no_baseline(seed, names):
    items = [make_items(side, N, pairs=0) for side in SIDES]
    right = np.random.default_rng(seed).integers(100, N, (3, 2))

    def verdicts(names):
        answers = [
            make_answers(rows, count, model=name)
            for name, counts in zip(names, right, strict=True)
            for rows, count in zip(items, counts, strict=True)
        ]
        versions = [version(name, day) for day, name in enumerate(names, 1)]
        found = gate_tables(evidence_of(items, answers, models=versions), GatePolicy())["verdicts"]
        return found["verdict"].tolist(), [[*names, ""].index(one) for one in found["baseline"]]

    assert verdicts(names) == verdicts("abc")
