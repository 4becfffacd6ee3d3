"""Text files as UTF-8 with one kind of line end. A file's encoding is never guessed."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import FileProblem

# The little-endian mark of UTF-32 starts with that of UTF-16, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


class NotText(FileProblem):
    """A file that is not in the encoding in which it was read. Its row is a line of `readable`."""

    def __init__(self, cause: str, line: int | None, readable: bytes, offered: str) -> None:
        super().__init__(cause, line)
        self.readable = readable  # The file as UTF-8, with a sign for each byte that is no text.
        self.offered = offered  # An encoding for the advice. Empty where the file's mark names one.


class WrongEncoding(InputError):
    """What `NotText` becomes, with the file's name and what to do."""


def as_utf8(content: bytes, encoding: str = "") -> bytes:
    """Recode a file from the encoding that its byte-order mark names, else this one, else UTF-8."""
    marked = _marked_encoding(content)
    codec = marked or encoding or "utf-8"
    if codec == "utf-8" and content.isascii() and not any(byte in content for byte in b"\0\r\x1a"):
        return content  # Most large files need none of the copies below.
    if not marked and codec != "utf-8" and _is_utf8_beyond_ascii(content):
        raise NotText(f"it is UTF-8, and would be garbled as {codec}.", None, content, "utf-8")
    try:
        text = content.decode(codec)
    except UnicodeDecodeError as error:
        byte = content[error.start]
        before = content[: error.start].decode(codec, "replace")
    else:
        if "\0" not in text:  # UTF-16 without its mark can be valid UTF-8, full of these.
            return _with_plain_lines(text)
        byte = 0
        before = text[: text.index("\0")]
    example = "utf-16-le" if b"\0" in content else "cp1252"
    raise NotText(
        f"the byte 0x{byte:02X} is not text in {codec.upper()}.",
        _with_plain_lines(before).count(b"\n") + 1,
        _with_plain_lines(content.decode(codec, "replace")),
        "" if marked else example,
    )


def rough_text(start: bytes, encoding: str = "") -> str:
    """The start of a file, to tell its kind by. A sign stands for each byte that is no text."""
    codec = _marked_encoding(start) or encoding or "utf-8"
    return start.decode(codec, "replace").removeprefix("\ufeff")


def remedy_for(problem: NotText) -> str:
    if not problem.offered:
        return "Mend that row, or save the file again."
    flag = f"--encoding {problem.offered}"
    setting = f'encoding = "{problem.offered}" beside file in the settings'
    if problem.offered == "utf-8":
        return f"Give {flag}, or {setting}. Save any file that is read with it as UTF-8 too."
    return (
        "Mend that row, or save the file as UTF-8. If all of it is in another encoding, name that, "
        f"as in {flag}, or {setting}."
    )


@contextmanager
def beside_main_file(path: object, main_file: str) -> Iterator[None]:
    """Read a further file within this. The usual advice is a flag that is the main file's too."""
    try:
        yield
    except WrongEncoding as error:
        problem = cast(NotText, error.__cause__)
        where = f"{path}, row {problem.row}" if problem.row else path
        raise InputError(
            f'{where}: {problem.cause} Save it as xlsx or "CSV UTF-8", since --encoding is for '
            f"{main_file}."
        ) from error


def _marked_encoding(content: bytes) -> str:
    return next((name for mark, name in _MARKS.items() if content.startswith(mark)), "")


def _is_utf8_beyond_ascii(content: bytes) -> bool:
    """Whether another encoding would garble it, as when a file has been saved again as UTF-8."""
    try:
        return not content.decode().isascii() and b"\0" not in content
    except UnicodeDecodeError:
        return False


def _with_plain_lines(text: str) -> bytes:
    # Files that were joined have a mark where each began.
    content = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").encode(errors="replace")
    # Two returns are what Python's csv module writes on Windows without newline="".
    return re.sub(rb"\r(?:\r?\n)?", b"\n", content).removesuffix(b"\x1a")
