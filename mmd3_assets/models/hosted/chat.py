"""What to send for a request, and what to do with the outcome, live or in a batch."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any

from mmd3_assets.models.asking import Message, Reply, Request
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.outcomes import Completion, Fault
from mmd3_assets.models.hosted.parameters import Parameters, room_of
from mmd3_assets.models.hosted.usage import Tariff, Usage, message_tokens, text_tokens
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.settings.hosted import Endpoint

_ROOM_GROWTH = 8
_RAMBLING_TOKENS = 1024  # Plain text that fills this much will not end with more room either.
_ESTIMATE_MARGIN = 1.5


@dataclass
class Attempt:
    """One request on its way to a reply, through however many calls."""

    position: int
    request: Request
    room: int = 0  # Output tokens to allow; 0 leaves the choice to the chat.
    sent: dict[str, Any] = field(default_factory=dict)  # The last call's body, less the messages.
    faults: int = 0
    seconds: float = 0  # Of its last live call.
    used: Usage = field(default_factory=Usage)
    cut_off: Reply | None = None  # The answer to keep if more room is refused.
    reasoned: bool = False  # Whether reasoning is what cut it off.


class Chat:
    """Learns from each outcome, so that later requests do not repeat an earlier one's waste."""

    def __init__(self, version: ModelVersion, endpoint: Endpoint, address: Address) -> None:
        self.version = version
        self.tariff = Tariff(endpoint, version.source)
        self._address = address
        self._settings = version.protocol.request
        self._parameters = Parameters(version.source, self._settings)
        self._room_for_reasoning = 0
        self._surplus_input = self._surplus_output = 0

    def messages(self, request: Request) -> list[Message]:
        messages = list(request.messages) or [Message(role="user", content=request.prompt)]
        if system := self._settings.system:
            if messages[0]["role"] == "system":  # Many chat templates allow only one.
                system += "\n\n" + messages.pop(0)["content"]
            messages.insert(0, Message(role="system", content=system))
        return messages

    def prepare(self, attempt: Attempt) -> dict[str, Any]:
        """The body of the attempt's next call."""
        room = attempt.room or max(self._own_room(attempt.request), self._room_for_reasoning)
        attempt.sent = self._parameters.with_room(room)
        return {**attempt.sent, "messages": self.messages(attempt.request)}

    def worst_case(self, attempt: Attempt) -> Usage:
        """The most that a prepared call should use, corrected by what the server has counted."""
        return self.tariff.usage(
            self._input_bound(attempt) + self._surplus_input,
            room_of(attempt.sent) + self._surplus_output,
        )

    def charge(self, attempt: Attempt, outcome: Completion | Fault) -> Usage:
        """What a call used: the server's count, or an estimate where it gives none."""
        if isinstance(outcome, Fault):
            if outcome.kind != "out_of_room":
                return Usage()
            outcome = Completion(output_tokens=room_of(attempt.sent))
        used = self.tariff.usage(
            outcome.input_tokens or message_tokens(self.messages(attempt.request)),
            outcome.output_tokens or text_tokens(outcome.reasoning + outcome.text),
            outcome.cached_tokens,
        )
        self._surplus_input = max(
            self._surplus_input, used.input_tokens - self._input_bound(attempt)
        )
        self._surplus_output = max(self._surplus_output, used.output_tokens - room_of(attempt.sent))
        attempt.used += used
        return used

    def judge(self, attempt: Attempt, outcome: Completion | Fault, retries: int) -> Reply | None:
        """The final reply, or None to call again. Raises when no request can succeed."""
        if isinstance(outcome, Completion):
            return self._judge_completion(attempt, outcome)
        if outcome.may_pass and attempt.faults < retries:
            attempt.faults += 1
            return None
        match outcome.kind:
            case "out_of_room":
                return self._judge_completion(attempt, Completion(finish_reason="length"))
            case "filtered":
                return replace(
                    _reply(attempt, Completion()), status="refused", reason=outcome.message
                )
            case "too_long" | "rejected":
                return self._judge_rejection(attempt, outcome)
            case "passing" | "throttled" if outcome.may_pass:
                return _failed(attempt, outcome)
        raise outcome.stop(self._address, self.version.source)

    def _judge_rejection(self, attempt: Attempt, fault: Fault) -> Reply | None:
        if attempt.cut_off:  # The same call passed with less room, so the room is the cause.
            return attempt.cut_off
        if fault.kind == "rejected" and self._parameters.adapt(attempt.sent, fault):
            return None
        if room_of(attempt.sent) > (room := self._own_room(attempt.request)):
            attempt.room = room  # Room that others needed may not fit beside this prompt.
            return None
        return _failed(attempt, fault)

    def _judge_completion(self, attempt: Attempt, completion: Completion) -> Reply | None:
        status, reason = completion.verdict()
        room = room_of(attempt.sent)
        reply = replace(_reply(attempt, completion), status=status, reason=reason)
        if status != "truncated":
            if attempt.reasoned:
                self._room_for_reasoning = max(self._room_for_reasoning, room)
            return reply
        attempt.cut_off = replace(reply, reason=f"{reason}, with room for {room:,} tokens")
        attempt.reasoned = completion.was_reasoning
        most = self._settings.max_tokens
        if not attempt.reasoned:
            most = min(most, max(_RAMBLING_TOKENS, 2 * attempt.request.max_tokens))
        if room >= most:
            return attempt.cut_off
        attempt.room = min(most, room * _ROOM_GROWTH)
        return None

    def _own_room(self, request: Request) -> int:
        return min(request.max_tokens + self._settings.reasoning_tokens, self._settings.max_tokens)

    def _input_bound(self, attempt: Attempt) -> int:
        return ceil(_ESTIMATE_MARGIN * message_tokens(self.messages(attempt.request)))


def _reply(attempt: Attempt, completion: Completion) -> Reply:
    details = {
        "sent": attempt.sent,
        "model": completion.model,
        "system_fingerprint": completion.system_fingerprint,
        "finish_reason": completion.finish_reason,
        "reasoning": completion.reasoning,
    }
    return Reply(
        raw=completion.text or completion.refusal,
        input_tokens=attempt.used.input_tokens,
        output_tokens=attempt.used.output_tokens,
        details={name: value for name, value in details.items() if value},
    )


def _failed(attempt: Attempt, fault: Fault) -> Reply:
    return replace(_reply(attempt, Completion()), status="failed", reason=fault.message)
