"""Bytes that Arrow's readers can safely keep."""

import pyarrow as pa


def arrow_reader(content: bytes | memoryview) -> pa.BufferReader:
    """A reader over a copy of the bytes.

    An Arrow thread that lets go of Python's own memory at exit aborts the process.
    """
    copy = pa.BufferOutputStream()
    copy.write(content)
    return pa.BufferReader(copy.getvalue())
