import pytest
from pydantic import ValidationError

from mmd3_assets.settings.corpora import Rewrite, with_default_rewrites


def test_features_lie_on_top_of_a_profile():
    rates = Rewrite(
        source="en-US", profile="ewave", features={"fronting": 0, "flat_adverb": 1}
    ).rates
    assert "fronting" not in rates
    assert rates["flat_adverb"] == rates["zero_definite"] == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"features": ["zero_definate"]}, "did you mean zero_definite"),
        ({"features": {"fronting": 2}}, "less than or equal to 1"),
        ({"profile": "ewave", "normalise": True}, "give one method"),
        ({}, "give one method"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(ValidationError, match=message):
        Rewrite(source="en-US", **table)


def test_a_table_changes_a_default_key_by_key_or_replaces_its_method():
    tables = with_default_rewrites({"en-TR": {"model": "chat"}, "en-MV": {"file": "mv.csv"}})
    assert tables["en-TR"] == {"source": "en-IN", "normalise": True, "model": "chat"}
    assert tables["en-MV"] == {"source": "en-US", "file": "mv.csv"}
