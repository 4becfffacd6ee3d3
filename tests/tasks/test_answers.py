import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.tasks.answers import is_correct, normalise
from mmd3_assets.tasks.metric import similarities
from mmd3_assets.tasks.taboo import TWP

read_answer = TWP.read


@pytest.mark.parametrize(
    ("raw", "target"),
    [
        ("kite", "Kite"),
        (' "Kite." ', "Kite"),
        ("**Answer:** `kite`!", "Kite"),
        ("Answer:\n\nKITE\nIt flies on a string.", "Kite"),
        ("Guesser: Kite?", "Kite"),
        ("<b>“Kite”</b>", "Kite"),
        ("```text\nkite\n```", "Kite"),
        ("<think>A bird?</think>Kite", "Kite"),
        ("ice-cream", "Ice Cream"),
        ("Cafe", "Café"),
        ("c++.", "C++"),
        ("C#", "C#"),
        ("Mercury", "Mercury (Planet)"),
        ("Mercury (planet)", "Mercury (Planet)"),
        ("Rubiks cube", "Rubik’s Cube"),
        ("पतंग", "पतंग"),
    ],
)
def test_these_are_right(raw, target):
    assert is_correct(read_answer(raw), target)


@pytest.mark.parametrize(
    ("raw", "target"),
    [
        ("C", "C++"),
        ("C++", "C (Programming Language)"),
        ("C#", "C"),
        ("It looks like a kite to me", "Kite"),
        ("kite or kettle", "Kite"),
        ("kites", "Kite"),
        ("Mercury (Element)", "Mercury (Planet)"),
        ("<think>kite</think>", "Kite"),
        ("", "Kite"),
        ("?", "!"),
    ],
)
def test_these_are_wrong(raw, target):
    assert not is_correct(read_answer(raw), target)


def test_reasoning_that_never_ends_has_no_answer():
    assert read_answer("<think>It could be a kite") is None


@given(st.text())
def test_any_reply_gives_at_most_one_line(raw):
    assert len((read_answer(raw) or "").splitlines()) <= 1


@given(st.from_regex(r"[A-Za-zé]{1,8}( [a-z]{1,8})?", fullmatch=True), st.sampled_from("*\"'`_"))
def test_case_and_wrapping_never_matter(word, mark):
    assert normalise(read_answer(f"Answer: {mark}{word.upper()}{mark}.")) == normalise(word)


def test_each_pair_is_embedded_once(store):
    asked = []

    def embed(texts):
        asked.extend(texts)
        return np.array([[0.6, 0.8] if text == "Kite" else [1, 0] for text in texts], "float32")

    pairs = [("bird", "Kite"), ("kite", "Kite"), ("", "Kite")]
    expected = dict(zip(pairs, [0.6, 1.0, 0.0], strict=True))
    assert similarities(pairs, store, embed) == similarities(pairs, store, embed) == expected
    assert asked == ["Kite", "bird"]
