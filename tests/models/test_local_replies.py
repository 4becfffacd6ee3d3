"""Encoding, stop rules, the candidate search and planning, apart from any network."""

from array import array
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.loading import load_encoding
from mmd3_assets.models.local.planning import Prompt, group_by_prefix
from mmd3_assets.models.local.replies import REASONING_TOKENS, CandidateTree, Choosing, Writing
from mmd3_assets.tasks.respond import RESPOND
from tests.models.local_models import save_tiny_model, version_of

CHAT = Request(messages=({"role": "user", "content": "Which word?"},), max_tokens=12)
THOUGHT = "<think>" + "7\n" * 40 + "</think>"
AS_TEXT = "System: Rules\nUser: A\nAssistant: B\nUser: C"
COMPLETION = Request(prompt="Secret word:")


@pytest.fixture(scope="module")
def encoding(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=4096)
    return load_encoding(version_of(folder))


def tokens_of(encoding, text):
    return encoding.tokenizer(text, add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize("request_", [CHAT, COMPLETION])
def test_a_prompt_has_exactly_one_bos(encoding, request_):
    tokens = encoding.prompt(request_)
    assert tokens[0] == encoding.tokenizer.bos_token_id
    assert tokens.count(tokens[0]) == 1


def test_an_answer_ends_with_what_stops_generation(encoding):
    assert encoding.tokenizer.decode(encoding.answer(CHAT, "Kite")) == "Kite</s>"
    assert encoding.text(encoding.answer(COMPLETION, "Ice Cream")) == " Ice Cream\n"


def test_a_base_model_gets_a_chat_as_text_with_a_cue(tmp_path):
    base = load_encoding(version_of(save_tiny_model(tmp_path, chat=False)))
    assert base.prompt_text(CHAT) == "Which word?\nAnswer:"
    assert base.text(base.answer(CHAT, "Kite")) == " Kite\n"


@pytest.mark.parametrize(
    ("written", "raw", "status"),
    [
        ("Kite</s>more", "Kite", "ok"),
        ("\n Kite\nmore", "\n Kite\n", "ok"),
        ("A:\nKite\nmore", "A:\nKite\n", "ok"),
        ("</s>", "", "ok"),
        ("7" * 99, "7" * 12, "ok"),
        ("\n" * 99, "\n" * 12, "truncated"),
        (f"{THOUGHT}\nKite\nmore", f"{THOUGHT}\nKite\n", "ok"),
        ("<think>77</s>", "<think>77", "truncated"),
    ],
)
def test_where_writing_stops(encoding, written, raw, status):
    writer = Writing(CHAT, encoding.prompt(CHAT), encoding)
    for token in tokens_of(encoding, written):
        if not writer.done:
            writer.add(token)
    assert writer.done
    assert (writer.reply().raw, writer.reply().status) == (raw, status)


def test_reasoning_that_the_template_opened_is_truncated_at_its_own_cap(encoding):
    writer = Writing(CHAT, tokens_of(encoding, "assistant: <think>\n"), encoding)
    while not writer.done:
        writer.add(*tokens_of(encoding, "7"))
    reply = writer.reply()
    assert (reply.status, reply.output_tokens) == ("truncated", CHAT.max_tokens + REASONING_TOKENS)


def test_a_free_reply_that_is_cut_in_such_reasoning_says_nothing(encoding):
    request = replace(CHAT, single_line=False, is_free=True)
    writer = Writing(request, tokens_of(encoding, "assistant: <think>\n"), encoding)
    writer.add(*tokens_of(encoding, "7"))
    assert (RESPOND.read(writer.reply().raw), writer.reply().status) == (None, "truncated")


@pytest.mark.parametrize(
    ("rule", "prompt"),
    [
        ("", "[system]Rules[user]A[assistant]B[user]C"),
        (
            "{% if m.role == 'system' %}{{ fail() }}{% endif %}",
            "[user]Rules\n\nA[assistant]B[user]C",
        ),
        (
            "{% if m.role == 'system' %}{% continue %}{% endif %}",
            "[user]Rules\n\nA[assistant]B[user]C",
        ),
        ("{% if not loop.first %}{{ fail() }}{% endif %}", f"[user]{AS_TEXT}"),
        (None, f"{AS_TEXT}\nAnswer:"),
    ],
)
def test_no_turn_is_lost_whatever_the_template_takes(encoding, monkeypatch, rule, prompt):
    loop = f"{{% for m in messages %}}{rule}[{{{{ m.role }}}}]{{{{ m.content }}}}{{% endfor %}}"
    monkeypatch.setattr(encoding.tokenizer, "chat_template", None if rule is None else loop)
    said = [("system", "Rules"), ("user", "A"), ("assistant", "B"), ("user", "C")]
    request = Request(tuple({"role": role, "content": words} for role, words in said))
    assert encoding.prompt_text(request) == prompt


@given(st.sets(st.text("123", min_size=1, max_size=5), min_size=1, max_size=30), st.integers(0, 99))
def test_the_search_finds_the_most_probable_candidate(encoding, choices, seed):
    def distribution(path):
        return -np.random.default_rng([seed, len(path), *path]).exponential(size=500)

    def score(choice):
        tokens = encoding.answer(request, choice)
        return sum(distribution(tokens[:at])[token] for at, token in enumerate(tokens))

    request = Request(prompt="Word:", choices=tuple(sorted(choices)))
    candidates = CandidateTree.of(request, encoding)
    chooser, nodes = Choosing(candidates, [1]), [candidates.root]
    while nodes:
        for node in nodes:
            chooser.observe(node, distribution(node.path))
        nodes = chooser.next_round()
    assert chooser.reply().raw == max(choices, key=score)


def test_a_model_that_overflows_selects_nothing(encoding):
    candidates = CandidateTree.of(Request(prompt="Word:", choices=("Kite",)), encoding)
    chooser = Choosing(candidates, [1])
    chooser.observe(candidates.root, np.full(500, np.nan))
    assert (chooser.next_round(), chooser.reply().status) == ([], "failed")


@given(st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=5).map(tuple), max_size=30))
def test_groups_hold_every_prompt_once_after_a_true_prefix(texts):
    prompts = [Prompt(array("i", np.repeat(text, 200).tolist())) for text in texts]
    groups = group_by_prefix(prompts)
    assert sorted(id(p) for group in groups for p in group.prompts) == sorted(map(id, prompts))
    for group in groups:
        assert len({prompt.tokens[: group.shared].tobytes() for prompt in group.prompts}) == 1
        assert all(len(prompt.tokens) > group.shared for prompt in group.prompts)


def test_each_candidate_list_gets_its_own_prefix():
    prompts = [
        Prompt(array("i", [0] * 30 + [start] * length + [item, 9]))
        for start, length in ((1, 50), (2, 1000), (3, 700))
        for item in range(20)
    ]
    assert [group.shared for group in group_by_prefix(prompts)] == [80, 1030, 730]
