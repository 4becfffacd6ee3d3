"""Small pieces of messages, shared by every layer that writes one."""


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def printable(text: str) -> str:
    """On one line, and without the control characters that could steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def printable_lines(text: str) -> str:
    """Line breaks stay, and every other control character shows as "?"."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
