"""Text files, however they were saved, as UTF-8 with one kind of line end."""

import codecs
import re

from mmd3_assets.files.problems import FileProblem

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAVE_AGAIN = "Save it again as UTF-8."
_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
# Western text has no long runs of accented letters, while Cyrillic or Japanese is made of them.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]|[\x80-\x9f\xa1-\xff]{5}|[\xc0-\xff]{4}")


def as_utf8(content: bytes) -> bytes:
    wide = _wide_encoding(content)
    content = _from_wide(content, wide) if wide else _from_narrow(content)
    if b"\0" in content:
        raise FileProblem(
            "it is not text, or is damaged. Save it as CSV, TSV, xlsx, JSON Lines or Parquet."
        )
    # Files that were joined have a mark where each began.
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if b"\r" in content:
        # The first form is what Python's csv module writes on Windows without newline="".
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removesuffix(b"\x1a")


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    start = content[:64]
    for zeros, others, encoding in ((1, 0, "utf-16-le"), (0, 1, "utf-16-be")):
        if start[zeros::2].count(0) > len(start) // 4 and 0 not in start[others::2]:
            return encoding
    return None


def _from_wide(content: bytes, encoding: str) -> bytes:
    try:
        return content.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise FileProblem(f"line {line} holds half a character. The file looks cut off.") from error


def _from_narrow(content: bytes) -> bytes:
    if content.isascii():
        return content
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        if not _UTF8_CHARACTER.search(content):
            return _from_western(content)
        if error.reason == "unexpected end of data":
            cause = f"line {line} holds half a character. The file looks cut off."
        else:
            cause = f"line {line} is not UTF-8, though other parts are. {_SAVE_AGAIN}"
        raise FileProblem(cause) from error
    return content


def _from_western(content: bytes) -> bytes:
    if foreign := _NOT_WESTERN.search(content):
        line = content.count(b"\n", 0, foreign.start()) + 1
        raise FileProblem(f"line {line} is neither UTF-8 nor Windows-1252. {_SAVE_AGAIN}")
    return content.decode("cp1252").encode()
