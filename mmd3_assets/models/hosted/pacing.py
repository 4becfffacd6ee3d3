"""When the next request may leave."""

from mmd3_assets.settings.hosted import Endpoint


class Pacer:
    """Spaces requests evenly, as servers enforce a minute's limit over shorter spans too."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._requests_per_minute = endpoint.requests_per_minute
        self._tokens_per_minute = endpoint.tokens_per_minute
        self.next_at = 0.0

    def sent(self, now: float, tokens: int) -> None:
        shares = ((1, self._requests_per_minute), (tokens, self._tokens_per_minute))
        self.pause_until(now + max(60 * count / limit if limit else 0 for count, limit in shares))

    def pause_until(self, moment: float) -> None:
        self.next_at = max(self.next_at, moment)
