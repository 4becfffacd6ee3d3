"""Reasoning that a model writes into its reply is kept in the raw text, and never scored."""

import re

_TAG = re.compile(
    r"<(/?)(?:think|thinking|thought|reasoning)>|\[(/?)THINK\]",
    re.IGNORECASE,
)


def strip_reasoning(raw: str) -> str | None:
    """The reply without its think blocks, or None if one never closes: that reply was cut off."""
    kept: list[str] = []
    thinking = False
    start = 0
    for tag in _TAG.finditer(raw):
        closes = bool(tag[1] or tag[2])
        if closes and not thinking:
            kept.clear()  # Some chat templates put the opening tag in the prompt.
        elif not thinking:
            kept.append(raw[start : tag.start()])
        thinking = not closes
        start = tag.end()
    return None if thinking else "".join([*kept, raw[start:]]).strip()
