"""Some servers drop the start of a prompt that is too long, and answer as if nothing were amiss.

The only sign is a low count of input tokens. But a server may also leave its cache out of the
count, or give a placeholder. So a doubtful count is tested with a control: the prompt's words in
a random order, of which no cache holds any part.
"""

import random
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from mmd3_assets.models.asking import Message
from mmd3_assets.models.hosted.completions import Completion
from mmd3_assets.models.hosted.usage import Counts, message_tokens, text_tokens

_MARK_AFTER_WORD = re.compile(r"\w[.,;:?!](?!\S)")
_WORD = re.compile(r"\S{1,24}")  # In pieces, for a script without spaces.
_LETTER = re.compile(r"\w")
_MOST_LETTERS_A_TOKEN = 8
_SURE_SHARE = 0.8
_SLACK_TOKENS = 32
_SMALLEST_CONTEXT = 128
# A cut leaves a usual context, or half of one, give or take a few tokens.
_USUAL_CUTS = frozenset(2**power + more for power in range(8, 21) for more in range(-1, 4))
_OLLAMA_DOUBTED_FROM = 1024  # Half of the smallest context that it has had by default.
_SHORT_PROMPT = Message(role="user", content="Say yes.")


@dataclass
class Doubt:
    """A completion that is held back until controls have shown whether its prompt was cut."""

    messages: Sequence[Message]
    completion: Completion
    control: list[Message]  # What to ask next.
    capped_at: int = 0  # The first control's count, if that looked cut too.
    is_cut: bool = False


class CutCheck:
    """Learns how one server counts, so that few prompts need a control."""

    def __init__(self) -> None:
        self._largest_whole = 0  # The estimated tokens of a prompt that was read whole.
        self._counts_length: bool | None = None  # False for a server that gives a placeholder.

    def doubt_about(self, messages: Sequence[Message], completion: Completion) -> Doubt | None:
        counted = completion.counts.input
        if not counted or completion.is_filtered or self._counts_length is False:
            return None
        # Ollama is known to cut, and by too little for an estimate to show.
        may_be_cut = completion.is_from_ollama and counted >= _OLLAMA_DOUBTED_FROM
        if not may_be_cut and not _is_short(messages, counted):
            return None
        if message_tokens(messages) <= self._largest_whole and counted not in _USUAL_CUTS:
            return None
        return Doubt(messages, completion, _control_for(messages))

    def settles(self, doubt: Doubt, control: Completion) -> bool:
        """Take in the reply to a control. False if the doubt now has another control to ask."""
        if doubt.capped_at:
            self._counts_length = control.counts.input != doubt.capped_at
            doubt.is_cut = self._counts_length
            return True
        if not control.counts.input:  # Nothing clears the doubt.
            doubt.is_cut = True
            return True
        counted = _with_cached(control.counts)
        is_tiny = counted < _SMALLEST_CONTEXT
        if is_tiny and not control.is_from_ollama:  # Ollama's count is never a placeholder.
            self._counts_length = False
            return True
        is_capped = control.is_from_ollama and control.counts.input == doubt.completion.counts.input
        if not (is_tiny or is_capped or looks_cut(doubt.messages, control)):
            self._largest_whole = max(self._largest_whole, message_tokens(doubt.control))
            return True
        if self._counts_length or counted in _USUAL_CUTS:
            doubt.is_cut = True
            return True
        # A placeholder is the same for a short prompt too.
        doubt.capped_at = control.counts.input
        doubt.control = [_SHORT_PROMPT]
        return False


def looks_cut(messages: Sequence[Message], completion: Completion) -> bool:
    """Whether the counts alone say that the prompt was cut, for where no control can be asked."""
    counted = _with_cached(completion.counts)
    if counted < _SMALLEST_CONTEXT or completion.is_filtered:
        return False
    is_ollamas_cut = counted >= _OLLAMA_DOUBTED_FROM and counted in _USUAL_CUTS
    return _is_short(messages, counted) or (completion.is_from_ollama and is_ollamas_cut)


def cut_reason(messages: Sequence[Message], completion: Completion) -> str:
    return (
        f"the server cut the prompt: it counted {completion.counts.input:,} tokens of an estimated "
        f"{message_tokens(messages):,}. Give the model a longer context "
        "(OLLAMA_CONTEXT_LENGTH, for Ollama)"
    )


def _control_for(messages: Sequence[Message]) -> list[Message]:
    """The prompt's words shuffled, after a few new tokens.

    A new start alone would not do, as a cut drops the start.
    """
    control = [Message(role=m["role"], content=_shuffled(m["content"])) for m in messages]
    control[0]["content"] = f"{uuid.uuid4().hex} {control[0]['content']}"
    return control


def _shuffled(text: str) -> str:
    words = _WORD.findall(text)
    random.shuffle(words)
    return _WORD.sub(lambda _: words.pop(), text)


def _with_cached(counts: Counts) -> int:
    """The most that the server can have read, as it may count its cache apart."""
    return counts.input if counts.input in _USUAL_CUTS else counts.input + counts.cached


def _is_short(messages: Sequence[Message], counted: int) -> bool:
    is_under_estimate = counted < _SURE_SHARE * message_tokens(messages)
    return is_under_estimate and counted + _SLACK_TOKENS < _fewest_tokens(messages)


def _fewest_tokens(messages: Sequence[Message]) -> float:
    """The fewest tokens that a prompt can have.

    It goes by words, as a token can hold ten bytes of Hindi or of spaces but seldom two words.
    """
    text = "\n".join(message["content"] for message in messages)
    pieces = len(text.split()) + len(_MARK_AFTER_WORD.findall(text))
    by_letters = len(_LETTER.findall(text)) / _MOST_LETTERS_A_TOKEN
    return max(_SURE_SHARE * min(pieces, text_tokens(text)), by_letters)
