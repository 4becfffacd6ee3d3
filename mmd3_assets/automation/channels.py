"""Send through apprise. Its URLs hold tokens, so a channel is known only by its variable."""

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


@dataclass(frozen=True)
class Channel:
    name: str
    url: str = field(repr=False)

    def is_valid(self) -> bool:
        with _unlogged():
            return self._client() is not None

    def send(self, title: str, body: str) -> str:
        """Why it failed, in words of our own, or "" once it has arrived."""
        with _unlogged():
            client = self._client()
            if client is None:
                return "it is not a URL that apprise knows"
            result = client.notify(
                title=_without_mentions(title),
                body=_without_mentions(body),
                body_format="text",
                notify_type="warning",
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
    """None when the variable is not set in this process."""
    urls = os.environ.get(variable, "").split()
    return [
        Channel(f"{variable} (URL {number})" if number > 1 else variable, url)
        for number, url in enumerate(urls, 1)
    ]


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
