"""The paper's counts, laid over the speaker pairs of its real test splits."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage import CLUSTER_SIZES
from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.games import read_published
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import evidence_of, gate_tables, make_answers, only

LAYOUTS = ["first", "last", *range(8)]


@pytest.fixture(scope="module")
def items(real_data):
    corpus = resolve_corpus(str(real_data / "mmd3-published"))
    return {subset: read_published(corpus, subset) for subset in CLUSTER_SIZES}


def laid_out(right, n, layout):
    flags = np.arange(n) < right
    if isinstance(layout, int):
        return np.random.default_rng(layout).permutation(flags)
    return flags if layout == "first" else flags[::-1]


def india(items, task, us_right, india_right, layout, **policy):
    answers = [
        make_answers(items["en-US"], laid_out(us_right, 311, layout), task=task),
        make_answers(items["en-IN"], laid_out(india_right, 160, layout), task=task),
    ]
    decisions, verdicts = gate_tables(
        evidence_of([*items.values()], answers), GatePolicy(**policy)
    ).values()
    return only(decisions, subset="en-IN").verdict, only(verdicts).verdict


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gpt_4_is_blocked_on_twp(items, layout):
    assert india(items, "twp", 211, 73, layout) == ("block", "block")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tuned_llama_3_needs_review_on_tws_at_a_5_point_margin(items, layout):
    assert india(items, "tws", 232, 119, layout, margin=0.05) == ("review", "review")


def test_the_simulation_uses_the_real_cluster_sizes(items):
    tests = pd.concat(items.values()).query("split == 'test'").groupby("subset")["cluster"]
    assert {name: pairs.value_counts().tolist() for name, pairs in tests} == CLUSTER_SIZES
