"""What every tool's log comes down to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Sample(NamedTuple):
    row: int  # Its line, or its place in the log.
    name: str  # The tool's own id, which another run gives it too.
    item: str  # The same for every repeat of one question.
    fields: Mapping[str, Any]  # What dotted names reach.
    scores: Mapping[str, Any]
    run: Mapping[str, str]  # Such as its filter or its model. Rows that differ here do not mix.
    text: Any  # What a reader is shown.
    prompt: Sequence[Any]  # All that the model was given, its options included.
    expected: Any
    answer: Any
    errored: bool = False
    options: int = 0  # How many answers it had to choose from, where that is known.
    turn: str = ""  # What one run has only once, where the log shows that.


class Log(NamedTuple):
    tool: str
    task: str
    samples: Iterator[Sample]
    holder: str  # The field under which the tool keeps the user's own.
    standard_scores: str  # A pattern for the names of the tool's own higher-is-better scores.
    errors_fail: bool = False  # Whether the tool's own figure counts an error, or leaves it out.
    doubt: str = ""  # Why no pass may rest on it.
    reported: Mapping[str, float] = {}  # Its own figures, by score.
    if_doubled: str = ""  # What to do about a turn that is there twice.
    setup: str = ""  # A fingerprint of how the model was asked, where the log shows all of that.
