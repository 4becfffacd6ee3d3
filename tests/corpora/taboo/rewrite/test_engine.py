import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.corpora.taboo.rewriting import rewrite_by_rules
from mmd3_assets.corpora.taboo.schema import parse_turns
from mmd3_assets.rewrites import engine
from mmd3_assets.rewrites.checks import added_non_words, adds_stranded_clitic
from mmd3_assets.rewrites.engine import DIALECT_RULES
from mmd3_assets.rewrites.grammar import Change, Edit, Proposal, compatible
from mmd3_assets.rewrites.outcomes import side_by_side
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.tasks.taboo import MASK, MASKED_LINE
from tests.corpora.taboo.rewrite.conversations import conversation, items_of, rewritten

PIECES = [
    "It's a small animal.", "you’re riding the horse", "They'll sell furniture", "What's it for?",
    "he doesn't have a car", "Is it a well-known thing?", "um", "Uh,", "the the", "it's it's",
    "'s", "...", ",", "?", '"', "-", "right?", "Guesser:", "Ünï 🙂", "\t", "She wrote two books.",
]  # fmt: skip
speech = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map(
    lambda pieces: " ".join(pieces).replace("\n", " ")
)
turns = st.tuples(st.sampled_from(["Describer: ", "Guesser: "]), speech).map("".join)
conversations = st.lists(turns, min_size=1, max_size=3).map(lambda t: "\n".join([*t, MASKED_LINE]))
EVERY_FEATURE = Rewrite(source="en-US", features=list(DIALECT_RULES))
methods = st.sampled_from([EVERY_FEATURE, Rewrite(source="en-US", normalise=True)])


@given(conversations, methods)
def test_only_speech_changes_and_every_changed_turn_is_logged(text, method):
    outcome = rewrite_by_rules({"clip": text}, method, 0)["clip"]
    pairs = list(zip(parse_turns(text), parse_turns(outcome.text), strict=True))
    assert not outcome.skipped_turns
    assert all(old.speaker == new.speaker for old, new in pairs)
    assert all(new.text.strip() for old, new in pairs if old.text.strip())
    assert outcome.text.endswith(f"\n{MASKED_LINE}")
    assert outcome.text.count(MASK) == 1
    assert {e.turn for e in outcome.edits} == {i for i, (a, b) in enumerate(pairs) if a != b}
    assert not adds_stranded_clitic(text, outcome.text)
    assert not added_non_words(text, outcome.text)


@given(conversations, conversations, st.integers(0, 9))
def test_output_does_not_depend_on_other_items(text, other, seed):
    method = Rewrite(source="en-US", profile="ewave")
    alone = rewrite_by_rules({"clip": text}, method, seed)
    assert rewrite_by_rules({"other": other, "clip": text}, method, seed)["clip"] == alone["clip"]


def test_the_rate_is_the_share_of_places_and_the_seed_picks_them():
    texts = {f"clip{number}": conversation("You need a ticket.") for number in range(100)}
    method = Rewrite(source="en-US", features={"zero_indefinite": 0.3})
    first, second = (
        {key for key, outcome in rewrite_by_rules(texts, method, seed).items() if outcome.edits}
        for seed in (0, 1)
    )
    assert 15 < len(first) < 45
    assert first != second


def test_a_turn_on_which_the_rules_fail_stays_and_is_counted(monkeypatch):
    parse = engine.parse_turn
    monkeypatch.setattr(engine, "parse_turn", lambda p, t: [][0] if "odd" in t else parse(p, t))
    text = conversation("You need a ticket.\nGuesser: It is an odd thing.")
    method = Rewrite(source="en-US", features=["zero_indefinite"])
    outcome = rewrite_by_rules({"clip": text}, method, 0)["clip"]
    assert outcome.text == conversation("You need ticket.\nGuesser: It is an odd thing.")
    assert outcome.skipped_turns == 1
    assert outcome.edits == (Edit("zero_indefinite", "63", 0, "a", ""),)


@pytest.mark.parametrize("text", ["it's red", "it’s red", "it-girl"])
def test_no_change_may_split_a_word(text):
    assert compatible(text, [Proposal("any", "", Change(0, 2, ""))], []) == []


def test_a_rewrite_inherits_from_its_source_and_names_its_method():
    items = items_of("You need a ticket.", "Yes.")
    result = rewritten(items, features=["zero_indefinite"])
    inherited = ["clip_id", "split", "target", "cluster"]
    assert result.items[inherited].equals(items[inherited])
    assert set(result.items["method"]) == {"dialect rules: zero_indefinite"}
    assert set(result.items["source"]) == {"en-US"}
    assert side_by_side(result, items).to_numpy().tolist() == [
        ["pair_0", items["text"][0], conversation("You need ticket."), "zero_indefinite"]
    ]


def test_a_rewrite_that_comes_to_say_its_target_is_set_aside():
    result = rewritten(items_of("She bought a car.", target="One"), features=["indefinite_one"])
    assert result.items.empty
    assert result.lost.to_numpy().tolist() == [["pair_0", "leaks_target"]]
