import csv

import pytest

from mmd3_assets.rewrites import written
from mmd3_assets.rewrites.grammar import Edit
from mmd3_assets.rewrites.limits import WRITTEN_RULES
from mmd3_assets.rewrites.outcomes import RewriteOutcome
from mmd3_assets.rewrites.passages import passages
from mmd3_assets.rewrites.written import add_dialect_to
from mmd3_assets.settings.corpora import BUILT_IN_REWRITES


def rewritten(text, *features, keep=()):
    [made] = add_dialect_to([text], dict.fromkeys(features, 1.0), 0, keep)
    assert not made.skipped_turns
    return made.text


@pytest.mark.parametrize(
    ("feature", "text", "expected"),
    [
        ("stative_progressive", "i need a hotel room", "i am needing a hotel room"),
        ("progressive_wish", "We want to move house.", "We are wanting to move house."),
        ("stative_question", "do i need a permit", "am i needing a permit"),
        ("stative_question", "Does the flat have a lift?", "Is the flat having a lift?"),
        ("habitual_question", "where do you work", "where are you working"),
        ("question_auxiliary_drop", "why are you waiting", "why you waiting"),
        ("inverted_indirect_request", "tell me how i can pay", "tell me how can i pay"),
        ("inverted_indirect_request", "tell me how much i owe", "tell me how much do i owe"),
        ("inverted_indirect_question", "tell me where the key is", "tell me where is the key"),
        ("uninverted_wh_question", "how can i pay", "how i can pay"),
        ("uninverted_question", "Can I pay later?", "I can pay later?"),
        ("double_determiner", "water my plants", "water these my plants"),
        ("double_determiner", "Your van hit my gate", "This your van hit my gate"),
        ("bare_genitive", "find my sister’s school", "find my sister school"),
        ("bare_third_person", "my lease expires soon", "my lease expire soon"),
        ("bare_day", "we leave on friday", "we leave friday"),
        ("auxiliary_drop", "i’m looking for a desk", "i looking for a desk"),
        ("zero_definite", "open the door", "open door"),
        ("zero_definite", "check the order number", "check order number"),
        ("zero_definite", "Hi\r\n\r\nThe car died.", "Hi\r\n\r\nCar died."),
        ("zero_definite", "It broke.  The door is stuck ", "It broke.  Door is stuck "),
        ("zero_definite", "it broke. the door stuck", "it broke. door stuck"),
    ],
)  # fmt: skip
def test_a_feature_is_added_to_text_as_people_write_it(feature, text, expected):
    assert rewritten(text, feature) == expected


@pytest.mark.parametrize(
    ("feature", "text"),
    [
        ("uninverted_question", "is it open today"),
        ("stative_question", "do i have to pay"),
        ("stative_question", "how do i know the price"),
        ("stative_progressive", "we have a baby"),
        ("inverted_indirect_request", "let me know when it is ready"),
        ("double_determiner", "i am on my way"),
        ("double_determiner", "you are my friend"),
        ("double_determiner", "check when my flight lands"),
        ("zero_indefinite", "boil it for a minute"),
        ("zero_indefinite", "i want a 3 bedroom house"),
        ("zero_definite", "i love the beatles"),
        ("indefinite_one", "book a table for six"),
        ("added_definite", "give it in inches"),
        ("definite_for_indefinite", "tell me if you are a robot"),
        ("bare_plural", "list some 4 star hotels"),
        ("preposition_drop", "we will wait for a table"),
        ("stative_progressive", "let ann and tim know my address"),
        ("uninverted_wh_question", "when's my train leaving"),
        ("bare_genitive", "my name's earl"),
        ("habitual_progressive", "you put a lock on it"),
        ("added_definite", "see if there are meeting rooms free"),
        ("plural_wh", "what are the rooms like"),
        ("double_determiner", "my parcel"),
        ("fronting", "i want everything on the shelf"),
        ("invariant_tag", "they sell good bread"),
    ],
)
def test_a_feature_is_left_out_where_it_would_change_the_meaning(feature, text):
    assert rewritten(text, feature) == text


def test_a_text_gets_the_same_rewrite_wherever_it_stands():
    texts = [f"please water the plants in room {number}" for number in range(60)]
    rates = {"zero_definite": 0.3}
    together = add_dialect_to(texts, rates, 0)
    assert 8 < sum(bool(made.edits) for made in together) < 30
    assert add_dialect_to([*texts[::-1], texts[0]], rates, 0) == [*together[::-1], together[0]]
    assert [add_dialect_to([text], rates, 0)[0] for text in texts[:5]] == together[:5]
    assert add_dialect_to(texts, rates, 1) != together


def test_a_text_on_which_the_rules_fail_stays_and_the_others_go_on(monkeypatch):
    propose = written.propose
    monkeypatch.setattr(
        written, "propose", lambda r, words: [][0] if words[0].text == "odd" else propose(r, words)
    )
    texts = ["open the door\nodd line", "open the \ud800 door", "", "open the door"]
    assert add_dialect_to(texts, {"zero_definite": 1.0}, 0) == [
        RewriteOutcome(texts[0], skipped_turns=1),
        RewriteOutcome(texts[1], skipped_turns=1),
        RewriteOutcome(""),
        RewriteOutcome("open door", (Edit("zero_definite", "62", 0, "the", ""),)),
    ]


def test_a_wrapped_line_is_parsed_whole_and_keeps_its_break():
    text = "we have waited all morning and would like you to tell us how we\ncan open the door"
    assert list(passages(text)) == [(0, len(text))]
    assert rewritten(text, "inverted_indirect_request") == text


@pytest.mark.parametrize("piece", ["Open the door. ", "open the door ", "x", " " * 999 + "x"])
def test_a_long_line_is_parsed_in_bounded_pieces_with_nothing_left_out(piece):
    text = (piece * (3000 // len(piece))).strip()
    pieces = [text[start:end] for start, end in passages(text)]
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= 1000


def test_every_sentence_of_a_long_line_is_rewritten():
    assert rewritten("The lift broke. " * 80, "zero_definite") == "Lift broke. " * 80


@pytest.mark.parametrize("profile", ["indian", "nigerian"])
def test_profiles_follow_the_ratings(real_data, profile):
    with (real_data / "ewave-features.csv").open(encoding="utf-8") as file:
        ratings = {row["ewave_id"]: row[f"{profile}_english"] for row in csv.DictReader(file)}
    weights = {"A": 1.0, "B": 0.6, "C": 0.3}
    rates = BUILT_IN_REWRITES[profile].written_rates
    assert rates == {name: weights[ratings[WRITTEN_RULES[name].ewave]] for name in rates}
