import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.corpora.taboo.schema import ITEMS, UNSPLIT_ITEMS
from mmd3_assets.corpora.taboo.subsets import assign_splits
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import typed_frame
from mmd3_assets.settings.policies import DataSettings

IDS = st.lists(st.text("ab_019", min_size=1, max_size=6), unique=True, max_size=30)
SETTINGS = st.builds(DataSettings, seed=st.integers(), split_by=st.sampled_from(["game", "pair"]))


def items_of(ids, subset="en-US"):
    rows = [(i, subset, "Kettle", "text", i[:2], "", "", "exact", False) for i in ids]
    return typed_frame(rows, UNSPLIT_ITEMS)


def splits(items, settings):
    return assign_splits(items, settings).set_index("clip_id")["split"].to_dict()


@given(IDS, SETTINGS)
def test_a_split_survives_more_games_another_order_and_a_rewrite(ids, settings):
    some = splits(items_of(ids[::2], "en-MV"), settings)
    assert some.items() <= splits(items_of(ids[::-1]), settings).items()


@given(IDS, st.integers())
def test_a_pair_is_in_one_split(ids, seed):
    items = assign_splits(items_of(ids), DataSettings(seed=seed, split_by="pair"))
    assert (items.groupby("cluster")["split"].nunique() == 1).all()
    assert list(items) == list(ITEMS)


@pytest.mark.parametrize("pattern", ["{}", "game-{:04}", "{}00", "{}x"])
def test_shares_hold_for_any_style_of_id(pattern):
    items = assign_splits(items_of(map(pattern.format, range(2000))), DataSettings())
    shares = items["split"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.15, "valid": 0.10, "test": 0.75}, abs=0.025)


def test_the_seed_changes_the_splits():
    items = items_of(map(str, range(100)))
    assert splits(items, DataSettings(seed=1)) != splits(items, DataSettings(seed=2))


def test_frozen_splits_give_way_only_to_pairs():
    items = items_of(map(str, range(100))).assign(split="valid")
    assert set(splits(items, DataSettings()).values()) == {"valid"}
    assert set(splits(items, DataSettings(split_by="pair")).values()) == {"train", "valid", "test"}


def test_splitting_by_pair_needs_clusters():
    with pytest.raises(InputError, match="the first is g1"):
        assign_splits(items_of(["g1"]).assign(cluster=""), DataSettings(split_by="pair"))
