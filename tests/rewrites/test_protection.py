import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.rewrites.limits import WRITTEN_RULES
from mmd3_assets.rewrites.protection import fixed_wording_lost, is_negation
from mmd3_assets.rewrites.slips import add_typing_slips, words_changed
from mmd3_assets.rewrites.written import add_dialect_to
from mmd3_assets.settings.corpora import BUILT_IN_REWRITES

KEEP = ["close the account"]
EVERY_FEATURE = dict.fromkeys(WRITTEN_RULES, 1.0)
# Most hold words that a rule would change anywhere else.
INLINE = [
    "1,250.50", "twenty", "5th", "£40", "okonkwo", "bob", "Grace", "The Lord of the Rings",
    "My Bright Garden", "12 old mill road", "9 avenue of the oaks", "my.name@example.org",
    "https://example.org/the/page?a=1", "`open the door`", "open_the_door()", '"i need the key"',
    "“i need the key”", "'i don't want the key'", "‘open the door’", "never", "don’t", "cannot",
    "{the name}", "{a {b} the name}", "<the name>", "[the name]", "$THE_NAME", "___", "%s",
    "close the account", "saying i need the key",
]  # fmt: skip
LINES = [
    "(A) i need the key", "B) open the door", "C. the door of my house", "2. i want a key",
    "- i want a key", "Options: open the door, take a key", "```\nopen the door\n\nmy key\n```",
    "    return the key", "key = my key if the door", "> i need the key",
]  # fmt: skip
FRAMES = [
    "i need a room for {} and the key", "Can you send {} to my office?", "we want to see {}",
    "do you have {} in the shop", "I sent {}. The parcel is late!", "tell me how i can get {}",
]  # fmt: skip
# Each line, with the wording in it that must stay.
framed = st.sampled_from([(frame.format(fixed), fixed) for frame in FRAMES for fixed in INLINE])
lines = st.lists(framed | st.sampled_from([(line, line) for line in LINES]), min_size=1, max_size=4)
rates = st.sampled_from(
    [
        BUILT_IN_REWRITES["indian"].written_rates,
        BUILT_IN_REWRITES["nigerian"].written_rates,
        EVERY_FEATURE,
    ]
)
seeds = st.integers(0, 99)


def assert_kept(pairs, rewrite):
    text = "\n".join(line for line, _ in pairs)
    assert rewrite.count("\n") == text.count("\n")
    position = 0
    for _, fixed in pairs:
        wording = fixed.removeprefix("saying ")
        position = rewrite.index(wording, position) + len(wording)
    assert fixed_wording_lost(text, rewrite, KEEP) == []


@given(lines, rates, seeds)
def test_rules_leave_fixed_wording_whole_and_in_order(pairs, rates, seed):
    [made] = add_dialect_to(["\n".join(line for line, _ in pairs)], rates, seed, KEEP)
    assert not made.skipped_turns
    assert_kept(pairs, made.text)


@given(lines, seeds)
def test_slips_leave_fixed_wording_whole_and_in_order(pairs, seed):
    assert_kept(pairs, add_typing_slips("\n".join(line for line, _ in pairs), 99, seed, KEEP).text)


@pytest.mark.parametrize("fixed", INLINE + LINES)
def test_each_kind_is_protected_while_the_rest_changes(fixed):
    line = fixed if fixed in LINES else f"send {fixed}"
    text = f"i need the key\n{line}"
    [made] = add_dialect_to([text], BUILT_IN_REWRITES["indian"].written_rates, 0, KEEP)
    assert made.text == f"i am needing key\n{line}"


@given(st.lists(st.sampled_from([*INLINE, *LINES, "\n", " ", "the"]) | st.text(max_size=3)), seeds)
def test_any_text_can_be_rewritten_and_keeps_what_is_fixed(pieces, seed):
    text = " ".join(pieces[:8])
    [made] = add_dialect_to([text], BUILT_IN_REWRITES["indian"].written_rates, seed)
    assert not made.skipped_turns
    assert bool(made.edits) == (made.text != text)
    assert fixed_wording_lost(text, made.text) == []
    assert fixed_wording_lost(text, add_typing_slips(text, 5, seed).text) == []


@pytest.mark.parametrize(
    ("source", "rewrite", "lost"),
    [
        ("I don’t owe ada 5 for “tea”", 'i do not owe Ada 5 for "tea", isn\'t it?', []),
        ("Call Ada Obi", "Kindly ring Ada Obi", []),
        ("send 5 boxes", "send 5.50 boxes", ["5"]),
        ("send 5 and 5 more", "send 5 and more", ["5"]),
        ("write to okonkwo", "write to him", ["okonkwo"]),
        ("it is not here", "it is here", ["not"]),
        ("it is here", "it is never here", ["never"]),
        ("Please close the account", "Please close account", ["close the account"]),
        ("fill in {the name}", "fill in {name}", ["{the name}"]),
    ],
)
def test_a_rewrite_made_elsewhere_is_held_to_the_fixed_wording(source, rewrite, lost):
    assert fixed_wording_lost(source, rewrite, KEEP) == lost


@given(st.integers(0, 12), seeds)
def test_slips_change_as_many_words_as_asked_or_as_are_free(words, seed):
    text = "Please send my parcel on to the new office, now 12b"
    made = add_typing_slips(text, words, seed)
    assert words_changed(text, made.text) == len(made.edits) == min(words, 10)
    assert made == add_typing_slips(text, words, seed)


def test_slips_are_of_every_kind_and_make_no_negation_number_or_kept_word():
    made = [add_typing_slips("on now tent cart", 4, seed, ["car"]) for seed in range(200)]
    edits = [edit for slipped in made for edit in slipped.edits]
    assert len({edit.feature for edit in edits}) == 4
    assert not any(is_negation(edit.after) or edit.after in ("ten", "car") for edit in edits)


@pytest.mark.parametrize(
    ("source", "rewrite", "count"),
    [
        ("The lift broke.", "lift broke", 1),
        ("i need it", "i am needing it", 2),
        ("how can i", "how i can", 2),
        ("it’s here", "It's here!", 0),
        ("the lift " * 6000, "lift " * 6000, 6000),
    ],
    ids=["dropped", "inflected", "moved", "same", "long"],
)
def test_words_changed(source, rewrite, count):
    assert words_changed(source, rewrite) == count
