"""Small pieces of messages, shared by every layer that writes one."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

_QUOTATION = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""  # As `shown` writes one.


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def printable(text: str) -> str:
    """The text on one line, and without the control characters that could steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def printable_lines(text: str) -> str:
    """The text with "?" for every control character but a line break."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def shown(value: str, longest: int = 60) -> str:
    """A user's value in a message: quoted, short, on one line and without control characters."""
    return repr(value if len(value) <= longest else value[:longest] + "...")


def without_quotations(message: str) -> str:
    """The message with a sign in place of the user's values, for a file that is passed on."""
    return re.sub(rf"(?<!\w){_QUOTATION}(?:, {_QUOTATION})*", "…", message)


def listed(names: Collection[object], most: int = 8) -> str:
    first = ", ".join(map(str, islice(names, most)))
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"


def in_a_row(names: Sequence[str], most: int = 3) -> str:
    """The distinct names, as in "a, b and c"."""
    distinct = list(dict.fromkeys(names))
    if not 1 < len(distinct) <= most:
        return listed(distinct, most)
    return f"{', '.join(distinct[:-1])} and {distinct[-1]}"


def capitalised(words: str) -> str:
    """The words with a capital first letter. `str.capitalize` would lower the others."""
    return words[:1].upper() + words[1:]
