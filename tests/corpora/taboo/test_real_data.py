import pandas as pd
import pytest

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.checks import check_items
from mmd3_assets.corpora.taboo.games import read_published
from mmd3_assets.corpora.taboo.subsets import assign_splits, stats_table
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.settings.policies import DataSettings
from tests.corpora.taboo.builders import build

WON_AND_KEPT = {"en-US": (432, 355), "en-IN": (217, 195), "en-NG": (280, 210)}


@pytest.fixture(scope="module")
def built(real_data):
    return {subset: build(real_data / "md3", subset, embed_sentences) for subset in WON_AND_KEPT}


@pytest.mark.model
def test_enough_games_are_kept_and_all_are_sound(built):
    for subset, (games, items) in built.items():
        won, kept = WON_AND_KEPT[subset]
        assert len(games) == won
        assert len(items) == (games["reason"] == "").sum() >= kept
        assert all(finding.passed for finding in check_items(items))


@pytest.mark.model
def test_the_expected_verdicts_match(built, real_data):
    expected = pd.read_csv(real_data / "expected" / "game-verdicts.csv", dtype="string").fillna("")
    games = pd.concat(games for games, _ in built.values()).astype("string").fillna("")
    assert len(expected.merge(games, on=list(expected))) >= 43


@pytest.mark.model
@pytest.mark.parametrize(("split_by", "tolerance"), [("game", 0.02), ("pair", 0.06)])
def test_splits_are_near_their_shares(built, split_by, tolerance):
    for _, items in built.values():
        splits = assign_splits(items, DataSettings(split_by=split_by))["split"]
        shares = splits.value_counts(normalize=True).to_dict()
        assert shares == pytest.approx({"train": 0.15, "valid": 0.1, "test": 0.75}, abs=tolerance)


def test_published_reproduces_the_papers_tables(real_data):
    corpus = resolve_corpus(str(real_data / "mmd3-published"))
    subsets = [read_published(corpus, subset) for subset in corpus.subsets]
    for items in subsets:
        failed = [finding for finding in check_items(items, published=True) if not finding.passed]
        assert failed
        assert not any(finding.blocking for finding in failed)
    stats = stats_table(pd.concat(subsets)).set_index("subset").round(2)
    assert stats.loc["en-US"].tolist()[:7] == [62, 41, 311, 4.05, 42.08, 308, 106]
    assert stats.loc["en-IN"].tolist()[:7] == [31, 21, 160, 6.84, 57.39, 153, 59]
    assert stats.loc["en-TR"].tolist()[:7] == [23, 17, 131, 6.32, 42.79, 121, 50]
    assert stats.loc["en-MV"].drop("words").tolist() == [49, 33, 250, 3.87, 245, 87, 35.24]
    assert stats.loc["en-NG"].tolist()[:3] == [38, 25, 194]
