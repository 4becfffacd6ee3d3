import pytest

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.games import mask_games, read_raw, won_games
from mmd3_assets.corpora.taboo.rewriting import rewrite_subset, speakers_of
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.rewrites.checks import check_rewrites
from mmd3_assets.settings.corpora import DEFAULT_REWRITES

pytestmark = pytest.mark.slow


@pytest.mark.model
@pytest.mark.parametrize("name", DEFAULT_REWRITES)
def test_default_rewrites_of_md3_are_kept_changed_and_well_formed(real_data, name):
    rewrite = DEFAULT_REWRITES[name]
    won = won_games(read_raw(resolve_corpus(str(real_data / "md3")), rewrite.source))
    _, source = mask_games(won, rewrite.source, embed_sentences)
    result = rewrite_subset(name, rewrite, source, seed=0, ask=None, embed=embed_sentences)
    assert len(result.items) >= 0.99 * len(source)
    assert result.edits["clip_id"].nunique() >= 0.8 * len(source)
    assert result.skipped_turns == 0
    findings = check_rewrites(result, source, speakers_of)
    assert [finding for finding in findings if not finding.passed] == []
