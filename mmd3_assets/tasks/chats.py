"""A text that is a chat: its turns, how it reads, and the parts that its user wrote.

An item keeps its text as the file has it, since sheets and adapters know an item by that.
"""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

import pandas as pd

from mmd3_assets.files.cells import FileProblem
from mmd3_assets.files.wording import shown
from mmd3_assets.models.asking import Message, shown_turns

Chat = tuple[Message, ...]

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_START = re.compile(r"""[\[(]\s*\{|\{\s*["'](?:messages|role|content)["']""")
_BRACKETS = ("[", "(", "{")
_ROLE_KEY = re.compile(r"""["']role["']\s*:""")
# NumPy prints no comma between entries, and pandas writes Parquet's lists to CSV in that way.
_QUOTED_OR_BREAK = re.compile(r"""('(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?)|\}\s+\{""")


class MalformedChat(ValueError):
    """Its message completes "The chat ..."."""


def turns_of(text: str) -> Chat | None:
    """The turns of a chat, or None for a plain text. `checked_chats` refuses a malformed one."""
    if _START.match(text):
        with suppress(MalformedChat):
            return _parsed(text)
    return None


def shown_chat(text: str) -> str:
    """A plain text as it is, and a chat as lines such as "User: ...". A lone turn has no name."""
    turns = turns_of(text)
    return text if turns is None else shown_turns(turns)


def shown_chats(texts: pd.Series) -> pd.Series:
    """`shown_chat` of each, so that a chat is the same however it was saved."""
    may_be_chat = texts.str.startswith(_BRACKETS)
    return texts.mask(may_be_chat, texts[may_be_chat].map(shown_chat))


def checked_chats(texts: pd.Series, *, has_chats: bool = False) -> pd.Series:
    """A column's parser. It refuses a malformed chat, which a model would be sent as JSON.

    In a column that has chats, every list is meant as one.
    """
    other_lists = []
    for row, text in texts[texts.str.startswith(_BRACKETS)].items():
        try:
            is_chat = bool(_START.match(text) and _parsed(text))
        except MalformedChat as error:
            raise FileProblem(f"the chat {error}.", row) from None
        has_chats |= is_chat
        if not is_chat and isinstance(literal_in(text), list):
            other_lists.append(row)
    if has_chats and other_lists:
        raise FileProblem("the chat has no turn with a role and content.", other_lists[0])
    return texts


def user_turns(text: str) -> dict[int, str]:
    """By their place among the text's turns. A plain text is one."""
    turns = turns_of(text)
    if turns is None:
        return {0: text}
    return {at: turn["content"] for at, turn in enumerate(turns) if turn["role"] == "user"}


def with_user_turns(text: str, wordings: Mapping[int, str]) -> str:
    turns = turns_of(text)
    if turns is None:
        return wordings[0]
    reworded = tuple(
        {**turn, "content": wordings.get(at, turn["content"])} for at, turn in enumerate(turns)
    )
    return text if reworded == turns else json.dumps(reworded, ensure_ascii=False)


def frame_of(text: str) -> str:
    """All that a rewrite must leave as it is: the roles, and what the others said."""
    turns = turns_of(text) or ()
    return json.dumps([[t["role"], None if t["role"] == "user" else t["content"]] for t in turns])


def literal_in(text: str) -> object:
    """The value that is written as JSON, or as Python prints it. Else None. Neither is run."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.literal_eval(_QUOTED_OR_BREAK.sub(lambda match: match[1] or "}, {", text))
    return None


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Chat | None:
    value = literal_in(text)
    if value is None and _ROLE_KEY.search(text) and not _is_followed_by_words(text):
        raise MalformedChat("is cut off, or is neither JSON nor a list as Python prints it")
    if isinstance(value, dict):
        value = value.get("messages", [value])
    if not isinstance(value, list | tuple) or not any(map(_is_meant_as_turn, value)):
        return None
    turns = tuple(_turn(number, given) for number, given in enumerate(value, start=1))
    if all(turn["role"] != "user" for turn in turns):
        raise MalformedChat("has no turn of the user")
    if turns[-1]["role"] != "user":
        raise MalformedChat(
            f"ends with a turn of the {turns[-1]['role']}, and must end with the user's. "
            "A good reply belongs under label"
        )
    return turns


def _is_followed_by_words(text: str) -> bool:
    """As in a question that starts by quoting some JSON."""
    with suppress(ValueError, RecursionError):
        _, end = json.JSONDecoder(strict=False).raw_decode(text)
        return text[end:].lstrip()[:1].isalpha()
    return False


def _is_meant_as_turn(entry: object) -> bool:
    """Other records may have a role too, such as a list of staff."""
    if not isinstance(entry, dict):
        return False
    has_words = not entry.keys().isdisjoint(("content", "parts", "text", "message"))
    return ("role" in entry and has_words) or entry.get("from") in ("human", "user")


def _turn(number: int, given: object) -> Message:
    if not isinstance(given, dict) or given.get("role") is None:
        raise MalformedChat(f"has no role in turn {number}. Each turn needs role and content")
    role = _ROLES.get(str(given["role"]).strip().lower())
    if role is None:
        raise MalformedChat(
            f"has the role {shown(str(given['role']))} in turn {number}. "
            "The roles are system, user and assistant"
        )
    if given.get("tool_calls") or given.get("images"):
        what = "an image" if given.get("images") else "a call of a tool"
        raise MalformedChat(f"has {what} in turn {number}, and only text can be sent")
    content = given.get("content")
    parts = content if isinstance(content, list) else [content]
    words = "\n".join(_words_in(number, part) for part in parts)
    if not words.strip():
        raise MalformedChat(f"has no content in turn {number}")
    # Half an emoji can be written in JSON, and cannot be stored or sent.
    return Message(role=role, content=words.encode(errors="replace").decode())


def _words_in(number: int, part: object) -> str:
    if isinstance(part, dict):
        kind = part.get("type") or "text"
        if kind not in _TEXT_PARTS or part.get("text") is None:
            what = "a part with no text" if kind in _TEXT_PARTS else shown(str(kind))
            raise MalformedChat(f"has {what} in turn {number}, and only text can be sent")
        part = part["text"]
    if not isinstance(part, str | int | float | None):
        raise MalformedChat(f"has content that is no text in turn {number}")
    return "" if part is None else str(part)
