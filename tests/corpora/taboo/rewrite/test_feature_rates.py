import pandas as pd
import pytest

from mmd3_assets.corpora.taboo.feature_rates import (
    DETECTORS,
    feature_rates,
    rates_by_subset,
)
from tests.corpora.taboo.rewrite.conversations import items_of

SHOWS = {
    "indefinite_article": "It is an owl.",
    "definite_article": "Feed the owl.",
    "progressive": "It's flying.",
    "stative_progressive": "It is having wings.",
    "bare_progressive": "So you riding it.",
    "perfect": "He has written it.",
    "would": "It would fly.",
    "tag": "It flies, no?",
    "only_itself": "It lives here only.",
    "left_dislocation": "My brother he has it.",
    "uninverted_wh_question": "What we call it?",
    "uninverted_question": "It is red?",
    "subjectless_is": "Is a bird.",
    "too_for_very": "She is too famous.",
    "double_comparative": "It is more bigger.",
    "mass_plural": "They sell furnitures.",
    "plural_you": "Y’all know it.",
    "like": "It is like red.",
    "filler": "Um, red.",
    "repeat": "It it flies.",
    "stranded_clitic": "So 's red.",
}
SHOWS_NONE = "Is that right? It's something red. What do we call it? Uh-huh. It only flies."


@pytest.mark.parametrize("feature", DETECTORS)
def test_detector(feature):
    def count(clue):
        return feature_rates(items_of(clue)).set_index("feature")["count"][feature]

    assert (count(SHOWS[feature]), count(SHOWS_NONE)) == (1, 0)


def test_rates_leave_out_labels_and_are_undefined_without_words():
    items = pd.concat([items_of("").assign(subset="mute"), items_of("It is a bird.")])
    table = rates_by_subset(feature_rates(items)).set_index("feature")
    assert list(table.columns) == ["en-US", "mute"]
    assert table.loc["indefinite_article", "en-US"] == 250
    assert table["mute"].isna().all()
