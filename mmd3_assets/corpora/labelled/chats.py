"""The parts of a text that a person wrote: in a chat the user's turns, and else all of it."""

import json
from collections.abc import Mapping
from typing import Any


def user_turns(text: str) -> dict[int, str]:
    """By their place among the text's turns."""
    chat = _chat_in(text)
    if chat is None:
        return {0: text}
    return {at: turn["content"] for at, turn in enumerate(chat) if _is_users(turn)}


def with_user_turns(text: str, turns: Mapping[int, str]) -> str:
    chat = _chat_in(text)
    if chat is None:
        return turns[0]
    if all(chat[at]["content"] == words for at, words in turns.items()):
        return text
    for at, words in turns.items():
        chat[at]["content"] = words
    return json.dumps(chat, ensure_ascii=False)


def frame_of(text: str) -> str:
    """All that a rewrite must leave as it is: the roles, and what the others said."""
    chat = _chat_in(text) or []
    return json.dumps(
        [[turn["role"], None if _is_users(turn) else turn["content"]] for turn in chat]
    )


def _is_users(turn: Mapping[str, Any]) -> bool:
    return str(turn["role"]).lower() == "user" and isinstance(turn["content"], str)


def _chat_in(text: str) -> list[dict[str, Any]] | None:
    if not text.startswith("[") or '"role"' not in text:
        return None
    try:
        turns = json.loads(text)
    except (ValueError, RecursionError):
        return None
    is_chat = all(isinstance(turn, dict) and {"role", "content"} <= turn.keys() for turn in turns)
    return turns if is_chat else None
