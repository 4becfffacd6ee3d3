"""Tokens, what they cost, and the most that a call will use."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import ceil
from typing import NamedTuple

from mmd3_assets.models.asking import Message
from mmd3_assets.settings.hosted import Endpoint, Price

_BYTES_A_TOKEN = 4
_TOKENS_AROUND_A_MESSAGE = 8

_ESTIMATE_MARGIN = 1.5
_REPLIES_TO_TRUST = 8


class Counts(NamedTuple):
    """The tokens of one call, as its server counts them. 0 where it gives no count."""

    input: int = 0
    output: int = 0
    cached: int = 0  # A part of the input.
    reasoning: int = 0  # A part of the output.


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    unpriced_tokens: int = 0  # Those that `cost` leaves out, as their model has no price.

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cost + other.cost,
            self.unpriced_tokens + other.unpriced_tokens,
        )


def total(usages: Iterable[Usage]) -> Usage:
    """Their sum, field by field, as each request under a budget adds up all those in flight."""
    return Usage(*map(sum, zip(*(vars(usage).values() for usage in usages), strict=True)))


class Tariff:
    """One model's prices at one endpoint, less the discount where it is asked in batches."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.price = _price(endpoint, model)
        self._share = 1 - endpoint.batch_discount if endpoint.batch else 1

    def usage(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> Usage:
        price = self.price
        if price is None:
            return Usage(1, input_tokens, output_tokens, 0, input_tokens + output_tokens)
        cached = min(cached_tokens, input_tokens) if price.cached_input is not None else 0
        cost = (
            (input_tokens - cached) * price.input
            + cached * (price.cached_input or 0)
            + output_tokens * price.output
        )
        return Usage(1, input_tokens, output_tokens, cost * self._share / 1e6)


def text_tokens(text: str) -> int:
    """An estimate of a text's tokens. An endpoint does not say which tokenizer its model has."""
    return ceil(len(text.encode(errors="replace")) / _BYTES_A_TOKEN)


def message_tokens(messages: Iterable[Message]) -> int:
    return sum(text_tokens(message["content"]) + _TOKENS_AROUND_A_MESSAGE for message in messages)


def _price(endpoint: Endpoint, model: str) -> Price | None:
    """A model's price by name, or by the longest pattern, which can price versions yet to come."""
    patterns = [pattern for pattern in endpoint.prices if fnmatchcase(model, pattern)]
    return endpoint.prices.get(model) or endpoint.prices.get(max(patterns, key=len, default=""))


class Forecast:
    """The most that a call will use. A server may count more than it was given room for.

    A call that goes alone reserves the most seen so far, so a budget can be nearly used up. Calls
    in company reserve far more until enough replies are in, so that they cannot all pass a limit
    together.
    """

    def __init__(self, most_room: int) -> None:
        self.replies = 0
        self._most_room = most_room
        self._expected_output = self._surplus_input = self._surplus_output = 0

    def expect(self, output_tokens: int) -> None:
        """Start afresh, with a figure that stands in until the next reply."""
        self.replies = self._surplus_output = 0
        self._expected_output = output_tokens

    def learn(self, estimate: int, room: int, used: Usage) -> None:
        self._surplus_input += max(0, used.input_tokens - self.most_input(estimate))
        self._surplus_output = max(self._surplus_output, used.output_tokens - room)
        if used.output_tokens:
            self.replies += 1
            self._expected_output = 0

    def holds_for(self, company: int) -> bool:
        """Whether the replies so far say enough about a call that has so many before it."""
        vouched_for = 0 if self._surplus_output else self.replies * _REPLIES_TO_TRUST
        return self.replies >= _REPLIES_TO_TRUST or company < max(1, vouched_for)

    def most_input(self, estimate: int) -> int:
        return ceil(_ESTIMATE_MARGIN * estimate) + self._surplus_input

    def most_output(self, room: int, company: int) -> int:
        most = max(room + self._surplus_output * (2 if company else 1), self._expected_output)
        return most if self.holds_for(company) else max(most, self._most_room)
