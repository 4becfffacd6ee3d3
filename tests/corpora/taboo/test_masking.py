import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.corpora.taboo.masking import Game, Utterance, has_clue, mask_all
from mmd3_assets.corpora.taboo.matching import holds_target, partly_visible
from mmd3_assets.corpora.taboo.schema import parse_turns
from tests.corpora.taboo.builders import unrelated

CLUE = "A: You use this thing nearly every single day."


def game(target, *lines):
    said = [line.split(": ", 1) for line in lines]
    return Game(target, [Utterance(*parts, n * 1000) for n, parts in enumerate(said)])


def mask(target, *lines, embed=unrelated, targets=()):
    return mask_all([game(target, *lines)], embed, targets)[0]


def alike(*texts):
    """An embedder under which these texts are the same, and all others unrelated."""

    def embed(asked):
        places = [0 if text in texts else n + 1 for n, text in enumerate(asked)]
        return np.eye(len(asked) + 1)[places]

    return embed


@pytest.mark.parametrize(
    ("text", "target", "held"),
    [
        ("two KETTLES", "Kettle", True),
        ("a tea pot", "Teapot", True),
        ("creme brulee", "Crème brûlée", True),
        ("mercury", "Mercury (Planet)", True),
        ("a carpet", "Car", False),
        ("it is C++", "C (Programming Language)", False),
        ("it is C", "C++", False),
        ("look at me at once", "Meat", False),
        ("Guesser: [MASK]", "Mask", False),
    ],
)
def test_a_target_is_held_in_whole_words(text, target, held):
    assert holds_target(text, target) is held


def test_a_content_word_of_a_longer_target_is_partly_visible():
    assert partly_visible("Describer: a kind of engine", "Steam engine")
    assert not partly_visible("Describer: one of the best", "Statue of Liberty")


def test_the_first_answer_is_masked_and_the_rest_pruned():
    masked = mask(
        "Kettle",
        *["B: Ready.", "A: It boils", "A: water for tea.", "B: A pot?", "A: With a spout."],
        *["B: Hmm.", "B: A kettle?", "A: Yes, kettle.", "B: Next."],
    )
    assert masked.text == (
        "Describer: It boils water for tea.\nGuesser: A pot?\n"
        "Describer: With a spout.\nGuesser: [MASK]"
    )
    assert (masked.describer, masked.answer_start_ms, masked.match) == ("A", 6000, "exact")


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([], "no_transcript"),
        (["A: ", "B: ..."], "no_transcript"),
        ([CLUE, "A: Yes."], "one_speaker"),
        ([CLUE, "A: A tea kettle.", "B: Tea kettle!"], "describer_says_target"),
        (["A: I must not say tea kettle here.", "B: Oops."], "describer_says_target"),
        ([CLUE, "B: A saucepan?", "A: Yeah, tea kettle.", "B: Yes."], "describer_says_target"),
        ([CLUE, "B: A saucepan?", "A: No."], "target_never_guessed"),
        ([CLUE, "B: A lantern?", "A: No."], "target_never_guessed"),
        ([CLUE, "B: A lantern?", "A: Correct."], "wrong_label"),
        (["Describer: Um, okay.", "Guesser: Tea kettle?"], "no_clue"),
        ([CLUE, "B: Tea", "C: kettle", "A: Say it again.", "B: Tea kettle"], "target_in_context"),
    ],
)
def test_a_faulty_game_is_set_aside_with_its_reason(lines, reason):
    masked = mask("Tea kettle", *lines, targets=["Lantern"])
    assert (masked.reason, masked.text) == (reason, "")


def test_a_talkative_guesser_is_told_by_the_confirmation():
    lines = ["A: It shines.", "B: Could be a torch, a candle, or maybe the moon.", "A: Carried."]
    assert mask("Lantern", *lines, "B: Lantern?", "A: Correct.").describer == "A"
    assert mask("Lantern", *lines, "B: [mask]").describer == "A"


def test_a_second_transcription_is_dropped_and_a_real_repeat_kept():
    starts = (0, 100, 5000)
    said = [Utterance("A", "It boils.", start) for start in starts] + [Utterance("B", "Kettle")]
    (masked,) = mask_all([Game("Kettle", said)], unrelated)
    assert masked.text.count("It boils.") == 2


def test_an_answer_may_span_a_pause():
    masked = mask("Steam engine", CLUE, "B: Steam", "B: engine?", "A: Yes.")
    assert (masked.match, masked.text.count("\n")) == ("exact", 1)


@pytest.mark.parametrize(
    ("target", "guess", "reply", "match"),
    [
        ("Harbour", "A harbor?", "Next one.", "spelling"),
        ("Australia", "Austria?", "No, further south.", ""),
        ("Australia", "Austria?", "Good try.", ""),
        ("Marie Curie", "Mari Curee?", "Correct.", "spelling"),
        ("Marie Curie", "Mari Curee?", "Say more.", ""),
        ("Recharge", "Charge?", "Yes.", ""),
    ],
)
def test_a_near_spelling_depends_on_the_reply(target, guess, reply, match):
    assert mask(target, CLUE, f"B: {guess}", f"A: {reply}").match == match


def test_an_accepted_misspelling_does_not_stay_in_the_context():
    masked = mask("Harbour", CLUE, "B: A harbor?", "A: Yes, once more?", "B: Harbour.")
    assert "harbor" not in masked.text


def test_meaning_is_the_last_resort_and_takes_one_batch():
    calls = []

    def embed(texts):
        calls.append(texts)
        return alike("Sofa", "a couch")(texts)

    games = [
        game("Kettle", CLUE, "B: Kettle."),
        game("Sofa", CLUE, "B: Um, a couch?", "A: Yes."),
        game("Sofa", CLUE, "B: A couch?", "A: No."),
    ]
    assert [masked.match for masked in mask_all(games, embed)] == ["exact", "similarity", ""]
    mask_all(games[:1], embed)
    assert calls == [["Sofa", "a couch"]]


WORDS = ["tea", "kettle", "Tea-kettles", "tea ketle", "yes", "no", "um", "hot", "[MASK]", "\n", ":"]
SPEECH = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=5).map(" ".join)
UTTERANCES = st.lists(st.builds(Utterance, st.sampled_from("ABC"), SPEECH), max_size=8)


@given(UTTERANCES, UTTERANCES)
def test_every_game_is_kept_sound_or_has_a_reason(before, after):
    said = [Utterance("A", CLUE), *before, Utterance("B", "Tea kettle"), *after]
    (masked,) = mask_all([Game("Tea kettle", said)], unrelated)
    assert bool(masked.text) != bool(masked.reason)
    if masked.text:
        turns = parse_turns(masked.text)
        assert [turn.speaker for turn in turns] == ["Describer", "Guesser"] * (len(turns) // 2)
        assert turns[-1].text == "[MASK]"
        assert masked.text.count("[MASK]") == 1
        assert has_clue(turns)
        assert not holds_target(masked.text, "Tea kettle")


@given(UTTERANCES)
def test_nothing_after_the_answer_matters(after):
    said = [Utterance("A", "It boils water."), Utterance("B", "Kettle")]
    short, long = mask_all([Game("Kettle", said), Game("Kettle", said + after)], unrelated)
    assert short == long
