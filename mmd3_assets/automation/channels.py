"""The services that alerts go to, through apprise.

Apprise's URLs hold tokens, so a channel goes by the name of its variable.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

_TIMEOUT_SECONDS = 10
_LOGGERS_THAT_QUOTE_URLS = ("apprise", "urllib3.connectionpool", "urllib3.connection")
_MENTION = re.compile(r"@(?=everyone|here|channel|all|room)|(?<=<)[@!]")
_LONGEST_TITLE = 200
_SPARE_CHARACTERS = 20  # For what a service puts between a title and its body.


@dataclass(frozen=True)
class Channel:
    name: str
    url: str = field(repr=False)

    def is_valid(self) -> bool:
        with _unlogged():
            return self._client() is not None

    def send(self, title: str, body: str, *, is_good: bool = False) -> str:
        """Send a message. Gives why that failed, in words of our own, or "" once it has arrived."""
        with _unlogged():
            client = self._client()
            if client is None:
                return "it is not a URL that apprise knows"
            title, body = _without_mentions(title), _without_mentions(body)
            if "overflow=" not in self.url:
                title, body = _fitted(client[0], title, body)
            result = client.notify(
                title=title,
                body=body,
                body_format="text",
                notify_type="success" if is_good else "warning",
                timeout=_TIMEOUT_SECONDS,
            )
        return "" if result else "the service refused it or did not answer"

    def _client(self) -> Any:
        import apprise

        asset = apprise.AppriseAsset(
            app_id="mmd3", async_mode=False, interpret_emojis=False, default_service_retry=1
        )
        client = apprise.Apprise(asset=asset)
        return client if client.add(self.url) else None


def channels_in(variable: str) -> list[Channel]:
    """A channel for each URL in the variable. There are none if this process lacks it."""
    urls = os.environ.get(variable, "").split()
    return [
        Channel(f"{variable} (URL {number})" if number > 1 else variable, url)
        for number, url in enumerate(urls, 1)
    ]


def _fitted(service: Any, title: str, body: str) -> tuple[str, str]:
    """A title and body that fit one message. Split, a long alert would be a hundred texts."""
    import apprise

    service.overflow_mode = apprise.OverflowMode.SPLIT  # Escaping may lengthen it again.
    title = _shortened(title, min(_LONGEST_TITLE, service.body_maxlen // 2))
    return title, _shortened(body, service.body_maxlen - _length(title) - _SPARE_CHARACTERS)


def _shortened(text: str, most: int) -> str:
    """Cut in the middle, as an alert ends in its links."""
    if _length(text) <= most:
        return text
    units = text.encode("utf-16-le", "replace")
    half = max(1, (most - len(" … ")) // 2)
    ends = units[: 2 * half], units[-2 * half :]
    return " … ".join(end.decode("utf-16-le", "ignore") for end in ends)


def _length(text: str) -> int:
    """The length in UTF-16 units, since some services count an emoji as two."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _without_mentions(text: str) -> str:
    """A zero-width space keeps an id such as @everyone from calling a whole chat."""
    return _MENTION.sub("\\g<0>\u200b", text)


@contextmanager
def _unlogged() -> Iterator[None]:
    def drop(_: logging.LogRecord) -> bool:
        return False

    loggers = list(map(logging.getLogger, _LOGGERS_THAT_QUOTE_URLS))
    for logger in loggers:
        logger.addFilter(drop)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(drop)
