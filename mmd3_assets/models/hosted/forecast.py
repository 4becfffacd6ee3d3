"""What to reserve for a call."""

from math import ceil

from mmd3_assets.models.hosted.usage import Usage

_ESTIMATE_MARGIN = 1.5
_REPLIES_TO_TRUST = 8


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
