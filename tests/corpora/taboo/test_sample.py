import numpy as np
import pytest

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.games import mask_games, read_raw, won_games
from mmd3_assets.corpora.taboo.subsets import assign_splits
from mmd3_assets.settings.policies import DataSettings, Support

SUBSETS = ("en-US", "en-IN", "en-NG")


def unrelated(texts):
    """No two texts are alike, so the sample has to work without the embedding fallback."""
    distinct = list(dict.fromkeys(texts))
    return np.eye(len(distinct))[[distinct.index(text) for text in texts]]


@pytest.fixture(scope="module")
def built():
    corpus = resolve_corpus("sample")
    return {s: mask_games(won_games(read_raw(corpus, s)), s, unrelated) for s in SUBSETS}


@pytest.mark.parametrize("subset", SUBSETS)
def test_good_games_are_kept_and_each_faulty_one_is_set_aside(built, subset):
    games, items = built[subset]
    set_aside = games[games["status"] == "set_aside"]
    assert len(items) == 56
    assert dict(zip(set_aside["target"], set_aside["reason"], strict=True)) == {
        "Ladder": "one_speaker",
        "Carrot": "describer_says_target",
        "Volcano": "target_never_guessed",
        "Window": "no_transcript",
    }


@pytest.mark.parametrize("subset", SUBSETS)
def test_the_test_split_has_the_default_support(built, subset):
    test = assign_splits(built[subset][1], DataSettings()).query("split == 'test'")
    assert len(test) >= Support().items
    assert test["cluster"].nunique() >= Support().clusters


def test_varieties_share_targets_and_turn_counts_but_no_text(built):
    us, *others = (items.set_index("target")["text"].sort_index() for _, items in built.values())
    for texts in others:
        assert texts.str.count("\n").equals(us.str.count("\n"))
        assert not (texts == us).any()
