import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.early_stopping import CORPUS, paired_items
from mmd3_assets.stats.order import asking_order, look_sizes, turns_in


def ordered(items):
    return items.merge(asking_order(items, CORPUS)).sort_values("turn")


@pytest.mark.parametrize(
    ("items", "sizes"),
    [(99, []), (100, [50]), (799, [50, 100, 200]), (10_000, [50, 100, 200, 400, 800, 1600, 3200])],
)
def test_looks_double_up_to_half_the_corpus(items, sizes):
    assert look_sizes(items) == sizes


@given(st.lists(st.integers(0, 9), min_size=2, max_size=30), st.randoms())
def test_pairs_and_clusters_stay_whole_however_the_rows_are_sorted(writers, random):
    items = paired_items(len(writers))
    items.loc[items["subset"] == "en-IN", "cluster"] = list(map(str, writers))
    rows = ordered(items)
    assert (rows.groupby("pair_id")["cluster_turn"].nunique() == 1).all()
    assert rows["cluster_turn"].nunique() == len(set(writers))
    assert rows["cluster_turn"].is_monotonic_increasing
    shuffled = items.sample(frac=1, random_state=random.randrange(100))
    assert ordered(shuffled)["clip_id"].tolist() == rows["clip_id"].tolist()


def test_every_look_has_its_share_of_each_label_and_category():
    rows = ordered(paired_items(2000, has_categories=True)).query("subset == 'en-US'")
    for size in look_sizes(2000):
        assert abs((rows["category"][:size] == "rare").sum() - size / 20) <= 2
        assert abs((rows["target"][:size] == "positive").sum() - size / 2) <= 2
    assert not rows["pair_id"][:50].astype(int).is_monotonic_increasing


def test_large_clusters_come_no_sooner_than_small_ones():
    items = paired_items(1100).assign(target="positive")
    number = items["pair_id"].astype(int)
    items["cluster"] = np.where(number < 1000, number // 10, number).astype(str)
    clusters = ordered(items).drop_duplicates("cluster")
    assert 35 <= (clusters["pair_id"][:100].astype(int) < 1000).sum() <= 65


def test_a_rewrite_follows_its_source_and_moves_nothing():
    items = paired_items(120)
    rewrite = items.query("subset == 'en-US'").assign(subset="indian", source="en-US", text="Same")
    order = asking_order(items, CORPUS)
    assert asking_order(pd.concat([items, rewrite]), CORPUS).equals(order)
    ids = pd.Index([*rewrite["clip_id"], "unknown"])
    turns = turns_in(order, "indian", ids, {"indian": "en-US"})
    assert turns.item.tolist() == turns_in(order, "en-US", ids, {}).item.tolist()
    assert turns.item.argmax() == 120
