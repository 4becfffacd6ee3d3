"""What to send for a request, and what to do with the outcome, live or in a batch."""

from dataclasses import dataclass, field, replace
from typing import Any

from mmd3_assets.models.asking import Message, Reply, Request
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.completions import BLANK, Completion
from mmd3_assets.models.hosted.cut_prompts import CutCheck, Doubt, cut_reason, looks_cut
from mmd3_assets.models.hosted.faults import ApiFault
from mmd3_assets.models.hosted.parameters import Parameters, room_of
from mmd3_assets.models.hosted.usage import Counts, Forecast, Tariff, Usage, message_tokens
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.vocabulary import TOO_LONG

_ROOM_GROWTH = 8
_RAMBLING_TOKENS = 1024  # Plain text that fills this much will not end with more room either.


@dataclass
class ChatAttempt:
    """One request on its way to a reply, through however many calls."""

    position: int
    request: Request
    room: int = 0  # Output tokens to allow; 0 leaves the choice to the chat.
    sent: dict[str, Any] = field(default_factory=dict)  # The last call's body, less the messages.
    faults: int = 0  # Batches that ended without its answer.
    seconds: float = 0  # Of its last live call.
    used: Usage = field(default_factory=Usage)
    cut_off: Reply | None = None  # The answer to keep if more room is refused.
    reasoned: bool = False  # Whether reasoning is what cut it off.
    doubt: Doubt | None = None  # While there is one, the calls are its controls.


class Chat:
    """Prepares each call to one model, and judges its outcome.

    It learns from each outcome, so that later requests do not repeat an earlier one's waste.
    """

    def __init__(self, version: ModelVersion, endpoint: Endpoint, address: Address) -> None:
        self.version = version
        self.tariff = Tariff(endpoint, version.source)
        self.forecast = Forecast(version.protocol.request.max_tokens)
        self._address = address
        self._settings = version.protocol.request
        self._parameters = Parameters(version.source, self._settings)
        self._room_for_reasoning = 0
        self._cut_check = CutCheck()
        self._asks_controls = not endpoint.batch  # There, each would take up to a day.

    def messages(self, request: Request) -> list[Message]:
        messages = list(request.messages) or [Message(role="user", content=request.prompt)]
        system = self._settings.system
        if system:
            if messages[0]["role"] == "system":  # Many chat templates allow only one.
                system += "\n\n" + messages.pop(0)["content"]
            messages.insert(0, Message(role="system", content=system))
        return messages

    def prepare(self, attempt: ChatAttempt) -> dict[str, Any]:
        """The body of the attempt's next call."""
        if attempt.doubt:
            return {**attempt.sent, "messages": attempt.doubt.control}
        room = attempt.room or max(self._first_room(attempt.request), self._room_for_reasoning)
        attempt.sent = self._parameters.with_room(room)
        return {**attempt.sent, "messages": self.messages(attempt.request)}

    def input_tokens(self, attempt: ChatAttempt) -> int:
        doubt = attempt.doubt
        return message_tokens(doubt.control if doubt else self.messages(attempt.request))

    def worst_case(self, attempt: ChatAttempt, company: int = 0) -> Usage:
        """The most that a prepared call should use. `company` are on their way before it."""
        return self.tariff.usage(
            self.forecast.most_input(self.input_tokens(attempt)),
            self.forecast.most_output(room_of(attempt.sent), company),
        )

    def charge(self, attempt: ChatAttempt, outcome: Completion | ApiFault) -> Usage:
        """What a call used: the server's count, or an estimate where it gives none."""
        estimate = self.input_tokens(attempt)
        room = room_of(attempt.sent)
        if isinstance(outcome, Completion):
            counts = outcome.counts._replace(output=outcome.output_tokens)
        elif outcome.counts or outcome.kind == "out_of_room":
            counts = outcome.counts or Counts(output=room)
        else:
            return Usage()
        used = self.tariff.usage(counts.input or estimate, counts.output, counts.cached)
        attempt.used += used
        if isinstance(outcome, Completion) and self._parameters.went_uncapped(
            attempt.sent, outcome
        ):
            self.forecast.expect(used.output_tokens)
        else:
            self.forecast.learn(estimate, room, used)
        return used

    def judge(self, attempt: ChatAttempt, outcome: Completion | ApiFault) -> Reply | None:
        """The final reply, or None to call again. Raises when no request can succeed."""
        if attempt.doubt:
            return self._judge_control(attempt, attempt.doubt, outcome)
        if isinstance(outcome, Completion):
            messages = self.messages(attempt.request)
            if self._asks_controls:
                attempt.doubt = self._cut_check.doubt_about(messages, outcome)
            elif looks_cut(messages, outcome):
                return _failed(attempt, cut_reason(messages, outcome))
            return None if attempt.doubt else self._judge_completion(attempt, outcome)
        match outcome.kind:
            case "out_of_room":
                return self._judge_completion(attempt, Completion(finish_reason="length"))
            case "filtered":
                return replace(
                    _reply(attempt, Completion()), status="refused", reason=outcome.message
                )
            case "too_long" | "too_large" | "rejected":
                return self._judge_rejection(attempt, outcome)
            case "passing" | "throttled" if outcome.may_pass:
                self._parameters.require_valid_values(attempt.sent, outcome)
                return _failed(attempt, outcome.message)
        raise outcome.stop(self._address, self.version.source)

    def _judge_control(
        self, attempt: ChatAttempt, doubt: Doubt, outcome: Completion | ApiFault
    ) -> Reply | None:
        if isinstance(outcome, Completion):
            if not self._cut_check.settles(doubt, outcome):
                return None
        elif outcome.kind != "too_long":  # A server that says so does not cut.
            return _failed(attempt, f"the check for a cut prompt failed: {outcome.message}")
        attempt.doubt = None
        if doubt.is_cut:
            return _failed(attempt, cut_reason(doubt.messages, doubt.completion))
        return self._judge_completion(attempt, doubt.completion)

    def _judge_rejection(self, attempt: ChatAttempt, fault: ApiFault) -> Reply | None:
        if attempt.cut_off:  # The same call passed with less room, so the room is the cause.
            return None if self._parameters.takes_back(attempt.sent, fault) else attempt.cut_off
        room = self._first_room(attempt.request)
        has_more = room_of(attempt.sent) > room
        if self._parameters.adapt(attempt.sent, fault, room_is_own=not has_more):
            return None
        if has_more:
            attempt.room = room  # Room that others needed may not fit beside this prompt.
            return None
        if fault.kind == "too_long":
            return _failed(attempt, f"{TOO_LONG}: {fault.message}")
        return _failed(attempt, fault.message)

    def _judge_completion(self, attempt: ChatAttempt, completion: Completion) -> Reply | None:
        status, reason = completion.verdict(is_free=attempt.request.is_free)
        reply = replace(_reply(attempt, completion), status=status, reason=reason)
        # A server that ignored the cap has given more room than it was asked to.
        room = max(room_of(attempt.sent), completion.capped_tokens)
        if status != "truncated":
            if attempt.reasoned:
                self._room_for_reasoning = max(self._room_for_reasoning, room_of(attempt.sent))
            return reply
        attempt.cut_off = replace(reply, reason=f"{reason}, with room for {room:,} tokens")
        attempt.reasoned = completion.was_reasoning
        most = self._settings.max_tokens
        if not attempt.reasoned and attempt.request.is_free:  # It is graded as it stands.
            most = min(most, attempt.request.max_tokens)
        elif not attempt.reasoned:
            most = min(most, max(_RAMBLING_TOKENS, 2 * attempt.request.max_tokens))
        if room < most:
            attempt.room = min(most, room * _ROOM_GROWTH)
            return None
        if completion.is_blank and completion.counts.input and not attempt.used.output_tokens:
            return _failed(attempt, BLANK.message)
        return attempt.cut_off

    def _first_room(self, request: Request) -> int:
        return min(request.max_tokens + self._settings.reasoning_tokens, self._settings.max_tokens)


def _reply(attempt: ChatAttempt, completion: Completion) -> Reply:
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


def _failed(attempt: ChatAttempt, reason: str) -> Reply:
    return replace(_reply(attempt, Completion()), status="failed", reason=reason)
