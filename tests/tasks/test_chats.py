import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.files.cells import FileProblem
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.tasks.chats import (
    checked_chats,
    frame_of,
    shown_chat,
    turns_of,
    user_turns,
    with_user_turns,
)
from mmd3_assets.tasks.labelled import ANSWER, CHOOSE, CLASSIFY
from mmd3_assets.tasks.respond import RESPOND


def turn(role, content):
    return {"role": role, "content": content}


def model(kind, classes=(), **protocol):
    protocol = ModelProtocol(**protocol)
    return ModelVersion(
        name="m", family="m", kind=kind, source="m", protocol=protocol, classes=classes
    )


TURNS = (
    turn("system", "Be brief."),
    turn("user", "Hello"),
    turn("assistant", "How can I help?"),
    turn("user", 'My "parcel" is late.'),
)
CHAT = json.dumps(TURNS)
SHOWN = 'System: Be brief.\nUser: Hello\nAssistant: How can I help?\nUser: My "parcel" is late.'
LABELS = ("billing", "delivery")
ROLES = st.sampled_from(["system", "user", "assistant"])
WORDS = st.text("a é{}[]'\"\\\n,:", min_size=1).filter(str.strip)


@given(st.lists(st.tuples(ROLES, WORDS), max_size=4), WORDS, WORDS)
def test_a_chat_is_the_same_however_it_was_saved(earlier, last, reworded):
    turns = [*(turn(*said) for said in earlier), turn("user", last)]
    in_parts = [
        {"content": [{"type": "text", "text": t["content"], "image_url": None}], "role": t["role"]}
        for t in turns
    ]
    shouted = [turn(t["role"].upper(), t["content"]) for t in turns]
    saved = [json.dumps(value) for value in (turns, in_parts, shouted, {"messages": turns})]
    for text in (*saved, json.dumps(turns, indent=1), repr(turns), str(np.array(turns))):
        assert turns_of(text) == tuple(turns)
        assert with_user_turns(text, user_turns(text)) == text
        changed = with_user_turns(text, {len(earlier): reworded})
        assert (frame_of(changed), turns_of(changed)[-1]["content"]) == (frame_of(text), reworded)


@pytest.mark.parametrize(
    "text",
    [
        "[urgent] my role: none",
        "[1, 2]",
        '[{"role": "admin", "name": "Asha"}]',
        '[{"role": "user", "content": "Hi"}] is refused by your API. Why?',
        '{"content": "a page"}',
    ],
)
def test_other_texts_stay_as_they_are(text):
    assert shown_chat(checked_chats(pd.Series([text], dtype="str"))[0]) == text


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        ([turn("robot", "Hi"), turn("user", "Hi")], "robot"),
        ([turn("system", "Hi")], "no turn of the user"),
        (TURNS[:3], "must end"),
        ([turn("user", [{"type": "image_url", "image_url": {"url": "a.png"}}])], "image_url"),
        ([turn("user", "Hi") | {"images": ["a.png"]}], "image"),
        ([turn("assistant", None) | {"tool_calls": [{}]}, turn("user", "Hi")], "tool"),
        ([turn("user", " ")], "no content"),
        ([turn("user", "Hi"), "there"], "no role in turn 2"),
        ([{"from": "human", "value": "Hi"}], "no role"),
        (CHAT[:-9], "JSON"),
        ([], "no turn"),
        (["Hi", "Hello"], "no turn"),
    ],
)
def test_a_malformed_chat_is_refused_with_its_row(chat, cause):
    text = chat if isinstance(chat, str) else json.dumps(chat)
    with pytest.raises(FileProblem, match=cause) as refusal:
        checked_chats(pd.Series([CHAT, "Plain.", text], [2, 3, 4], dtype="str"))
    assert refusal.value.row == 4


@pytest.mark.parametrize("task", [CLASSIFY, CHOOSE, ANSWER])
def test_the_template_wraps_the_last_turn_alone(task):
    plain = task.request(model("openai"), TURNS[-1]["content"], LABELS)
    assert task.request(model("openai"), CHAT, LABELS).messages == (*TURNS[:-1], *plain.messages)
    assert task.request(model("openai"), json.dumps(TURNS[-1:]), LABELS).key == plain.key


@pytest.mark.parametrize(
    "version", [model("hf", prompt="primed"), model("embed"), model("hf", LABELS)]
)
def test_a_model_that_takes_no_chat_gets_a_readable_text(version):
    assert SHOWN in CLASSIFY.request(version, CHAT, LABELS).prompt


@pytest.mark.parametrize("version", [model("hf", prompt="primed"), model("openai")])
def test_respond_sends_the_text_as_it_is(version):
    request = RESPOND.request(version, "{{ Hi }}", ())
    assert request.messages == (turn("user", "{{ Hi }}"),)
    assert (request.max_tokens, request.single_line) == (512, False)
    assert RESPOND.request(version, CHAT, ()).messages == TURNS
    instructed = RESPOND.request(version, CHAT, (), "Be kind.").messages
    assert instructed == (turn("system", "Be kind.\n\nBe brief."), *TURNS[1:])


def test_respond_takes_the_models_own_room_and_reads_the_whole_reply():
    roomy = model("hf", request=RequestSettings(max_tokens=2000))
    assert RESPOND.request(roomy, "Hi", ()).max_tokens == 2000
    reply = "1. Open **Orders**.\n\nAnswer: {'a': 1}"
    assert RESPOND.read(f"<think>Hmm.</think>\n{reply}") == reply
    assert RESPOND.read("<think>Hmm") is None
    assert not RESPOND.suits(model("embed")) and not RESPOND.suits(model("hf", LABELS))
