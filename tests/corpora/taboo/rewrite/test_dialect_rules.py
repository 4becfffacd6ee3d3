import csv

import pytest

from mmd3_assets.rewrites.engine import DIALECT_RULES
from mmd3_assets.settings.corpora import feature_names, profile_rates
from tests.corpora.taboo.rewrite.conversations import rewritten_clue

# For each feature: a clue, its rewrite, and clues in which it must not fire.
CASES = {
    "coordinate_me": (
        "My sister and I went home.",
        "My sister and me went home.",
        "She left and I stayed.",
    ),
    "plural_you": ("You guys know it.", "You people know it.", "You wear it in winter."),
    "plural_wh": (
        "What games do you play?",
        "What all games do you play?",
        "What game do you play?",
    ),
    "doubled_wh": (
        "What games do you play?",
        "What what games do you play?",
        "Who is the captain?",
    ),
    "object_drop": (
        "You buy it at a market.",
        "You buy at a market.",
        "You buy this at a market.",
        "You put it on.",
    ),
    "subject_drop": (
        "She is a dancer. She lives in Paris.",
        "She is a dancer. Lives in Paris.",
        "She lives in Paris.",
        "He is tall. She lives in Paris.",
    ),
    "dummy_subject_drop": ("It seems that he left.", "Seems that he left.", "It swims in rivers."),
    "it_is_drop": (
        "It's a yellow fruit.",
        "Is a yellow fruit.",
        "It's got a long neck.",
        "I know where it is.",
    ),
    "resumptive_pronoun": (
        "It is something that you wear in winter.",
        "It is something that you wear it in winter.",
        "It is a coat that keeps you warm.",
    ),
    "mass_plural": (
        "They sell furniture there.",
        "They sell furnitures there.",
        "They sell wood there.",
        "They sell that furniture there.",
    ),
    "bare_plural": (
        "It has four wheels.",
        "It has four wheel.",
        "It has wheels.",
        "It has four feet.",
    ),
    "double_comparative": (
        "A horse is bigger.",
        "A horse is more bigger.",
        "A horse is more useful.",
        "It is an older car.",
    ),
    "flat_adverb": ("He runs quickly.", "He runs quick.", "He hardly runs."),
    "too_for_very": (
        "She is very famous.",
        "She is too famous.",
        "The soup is very hot.",
        "She is not very famous.",
    ),
    "double_determiner": (
        "My phone has one.",
        "This my phone has one.",
        "My phone has this.",
        "Oh my goodness.",
    ),
    "definite_for_indefinite": (
        "This is a yellow fruit.",
        "This is the yellow fruit.",
        "This is not a fruit.",
        "There is a fruit.",
    ),
    "zero_definite": (
        "It grows in the garden.",
        "It grows in garden.",
        "He plays in The Beatles.",
        "It grows in the country.",
    ),
    "zero_indefinite": (
        "You need a ticket.",
        "You need ticket.",
        "You need a little water.",
        "A tow rope?",
        "You need a glass.",
    ),
    "added_definite": (
        "You see it in films.",
        "You see it in the films.",
        "You see it in old films.",
        "It is a kind of berries.",
    ),
    "indefinite_one": (
        "She bought a car.",
        "She bought one car.",
        "She bought a lot.",
        "She is a doctor.",
    ),
    "singular_demonstrative": (
        "You wear these things.",
        "You wear this things.",
        "You wear one of these.",
    ),
    "stative_progressive": (
        "It has a long tail.",
        "It is having a long tail.",
        "You have to run.",
        "It is, you know, red.",
    ),
    "habitual_progressive": (
        "Farmers grow it in summer.",
        "Farmers are growing it in summer.",
        "I mean the red one.",
        "It is bad when you fall down.",
    ),
    "perfect_for_past": (
        "He wrote many plays.",
        "He has written many plays.",
        "He used to write plays.",
        "He sang and danced.",
    ),
    "would_for_will": (
        "They'll come next year.",
        "They would come next year.",
        "They won't come.",
        "He wrote a will.",
    ),
    "gotten_for_got": ("She has got a car.", "She has gotten a car.", "She got wet."),
    "was_for_were": (
        "If you were a king, you would sit here.",
        "If you was a king, you would sit here.",
        "You were a king.",
    ),
    "singular_existential": ("There are two wheels.", "There is two wheels.", "They are there."),
    "auxiliary_drop": (
        "You're riding a horse.",
        "You riding a horse.",
        "You're a rider.",
        "It's raining.",
    ),
    "chopped_preposition": (
        "It is the house that you live in. Name it.",
        "It is the house that you live. Name it.",
        "It is someone that you look up to. Name them.",
    ),
    "bare_infinitive": (
        "It allows you to see stars.",
        "It allows you see stars.",
        "You give it to me.",
    ),
    "to_infinitive": (
        "They make you laugh.",
        "They make you to laugh.",
        "Let me think.",
        "Let's see.",
    ),
    "preposition_drop": (
        "You listen to music.",
        "You listen music.",
        "You go to sleep.",
        "You give it to friends.",
    ),
    "invariant_tag": (
        "They live in caves. They eat moths.",
        "They live in caves, isn't it? They eat moths.",
        "Do they live in caves?",
        "I like small caves.",
        "They live in the",
    ),
    "inverted_indirect_question": (
        "I know where the key is. Find it.",
        "I know where is the key. Find it.",
        "I know that the key is lost.",
    ),
    "uninverted_wh_question": (
        "Where does it live?",
        "Where it lives?",
        "Who lives there?",
        "What is the word for that?",
    ),
    "uninverted_question": ("Is it a fruit?", "It is a fruit?", "Is it a fruit", "Do it again."),
    "fronting": (
        "You wear it in winter.",
        "In winter you wear it.",
        "You put it on the shelf.",
        "You don't wear it in winter.",
    ),
    "focus_like": ("It is really big.", "It is like really big.", "It is a bird."),
    "quotative_like": ("She said oh no.", "She was like oh no.", "She said the word."),
    "focus_only": (
        "He was born in Spain.",
        "He was born in Spain only.",
        "It grows in water.",
        "He was not born in Spain.",
    ),
    "focus_itself": (
        "You keep it in the kitchen.",
        "You keep it in the kitchen itself.",
        "You keep it in a box.",
    ),
    "left_dislocation": (
        "My brother plays it daily.",
        "My brother he plays it daily.",
        "This singer plays it daily.",
        "A man plays it daily.",
    ),
}


@pytest.mark.parametrize("feature", DIALECT_RULES)
def test_rule_fires(feature):
    clue, expected, *_ = CASES[feature]
    assert rewritten_clue(clue, features=[feature]) == expected


@pytest.mark.parametrize(
    ("feature", "clue"), [(name, clue) for name, case in CASES.items() for clue in case[2:]]
)
def test_rule_holds_back(feature, clue):
    assert rewritten_clue(clue, features=[feature]) == clue


def test_a_concord_tag_becomes_invariant():
    rewrite = rewritten_clue("They swim, don't they?", features=["invariant_tag"])
    assert rewrite == "They swim, isn't it?"


def test_fillers_neither_hide_a_place_nor_get_lost():
    rewrite = rewritten_clue("Um, it uh has a long tail.", features=["stative_progressive"])
    assert rewrite == "Um, it uh is having a long tail."


@pytest.mark.parametrize(
    "clue",
    [
        '"The cat has a hat"',
        "The early bird gets the blank.",
        "It blanks the eggs in a bowl.",
        "We say the apple falls from a tree. Name it",
        "It keeps the doctor",
        "You pay the driver a?",
    ],
)
def test_quotations_and_gaps_keep_their_wording(clue):
    assert rewritten_clue(clue, features=list(DIALECT_RULES)) == clue


def test_settings_offer_exactly_the_rules_that_exist():
    assert feature_names() == sorted(DIALECT_RULES)


@pytest.mark.parametrize(
    ("profile", "variety"), [("ewave", "indian_english"), ("nigerian", "nigerian_english")]
)
def test_profiles_follow_the_ratings(real_data, profile, variety):
    with (real_data / "ewave-features.csv").open(encoding="utf-8") as file:
        ratings = {row["ewave_id"]: row[variety] for row in csv.DictReader(file)}
    weights = {"A": 1.0, "B": 0.6, "C": 0.3}
    listed = {n: rate for n, rate in profile_rates(profile).items() if DIALECT_RULES[n].ewave}
    assert listed == {name: weights[ratings[DIALECT_RULES[name].ewave]] for name in listed}
