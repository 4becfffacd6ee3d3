import pandas as pd
import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.rewrites.outcomes import rewrite_inputs
from mmd3_assets.settings.corpora import Rewrite
from tests.corpora.taboo.rewrite.conversations import conversation, items_of, rewritten

ITEMS = items_of("It gives light.", "It burns oil.", "You carry it.")


def saved(tmp_path, rows):
    path = tmp_path / "rewrites.csv"
    pd.DataFrame(rows, columns=["clip_id", "text"]).to_csv(path, index=False)
    return path


def test_supplied_rewrites_are_held_to_their_source(tmp_path):
    rows = [
        ("pair_0", "describer : It is giving light.\r\n"),
        ("pair_1", conversation("The lantern burns oil.")),
        ("other", conversation("It is red.")),
    ]
    result = rewritten(ITEMS, file=saved(tmp_path, rows))
    assert result.items["text"].tolist() == [conversation("It is giving light.")]
    assert dict(result.lost.to_numpy()) == {
        "pair_1": "leaks_target",
        "pair_2": "not_in_file",
        "other": "not_in_source",
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("pair_0", "Describer: A."), ("pair_0", "Describer: B.")], "already has another"),
        ([("", "Describer: A.")], "clip_id is empty"),
        ([("other", "Describer: A.")], "another corpus"),
    ],
)
def test_a_file_that_cannot_be_paired_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        rewritten(ITEMS, file=saved(tmp_path, rows))


def test_editing_the_file_changes_the_fingerprint(tmp_path):
    rewrite = Rewrite(source="en-US", file=saved(tmp_path, [("pair_0", "Describer: A.")]))
    before = rewrite_inputs(rewrite)
    saved(tmp_path, [("pair_0", "Describer: B.")])
    assert rewrite_inputs(rewrite) != before
