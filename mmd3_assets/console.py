"""Data goes to standard output; progress and messages go to standard error."""

import html
import io
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn
from rich.progress import Progress as Bars
from rich.text import Text

from mmd3_assets.files.wording import printable_lines
from mmd3_assets.process.progress import LOGGER, Progress, progress_of

_SECONDS_BETWEEN_LINES = 15
_AS_ASCII = str.maketrans("“”−–—", '""---')
_GATHERED: ContextVar[list[str] | None] = ContextVar("gathered", default=None)


@contextmanager
def gathering() -> Iterator[list[str]]:
    """Send messages to the log and what is shown to this list, for work that has no terminal."""
    shown: list[str] = []
    token = _GATHERED.set(shown)
    try:
        yield shown
    finally:
        _GATHERED.reset(token)


def show(renderable: RenderableType) -> None:
    shown = _GATHERED.get()
    if shown is not None:
        shown.append(as_text(renderable).decode())
    else:
        console = Console(highlight=False, markup=False, emoji=False, force_jupyter=False)
        text = _rendered(console, renderable)
        if not console.encoding.startswith("utf"):
            text = text.translate(_AS_ASCII)
        console.file.write(text.encode(console.encoding, "replace").decode(console.encoding))
        console.file.flush()


def as_text(renderable: RenderableType) -> bytes:
    """What `show` would print, as the content of a file."""
    console = Console(
        file=io.StringIO(),
        width=100,
        highlight=False,
        markup=False,
        emoji=False,
        color_system=None,
    )
    return _rendered(console, renderable).encode()


def _rendered(console: Console, renderable: RenderableType) -> str:
    with console.capture() as captured:
        console.print(renderable, crop=False)
    return "\n".join(line.rstrip(" ") for line in captured.get().split("\n"))


def deliver(content: bytes | Iterable[bytes], output: Path | None) -> None:
    if output is None or str(output) == "-":
        for piece in [content] if isinstance(content, bytes) else content:
            if sys.stdout.isatty():  # CSV is exact, so it may hold what would steer a terminal.
                piece = printable_lines(piece.decode(errors="replace")).encode()
            sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
    else:
        from mmd3_assets.files.writing import write_file  # It loads pandas, which is slow.

        write_file(output, content)
        say(f"Wrote {output}")


def say(message: str, style: str = "") -> None:
    if _GATHERED.get() is not None:
        LOGGER.info("%s", message)
    else:
        Console(stderr=True).print(Text(printable_lines(message), style=style), soft_wrap=True)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow")


@contextmanager
def showing_progress() -> Iterator[None]:
    handler = _Notebook() if Console().is_jupyter else _Terminal()
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(handler)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        handler.close()


@dataclass
class _Underway:
    started: float
    done: int = 0
    printed: float = 0
    bar: TaskID | None = None


class _Terminal(logging.Handler):
    """A bar for each piece of work on a terminal, and a line now and then in a log file."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: Bars | None = None
        self._underway: dict[str, _Underway] = {}

    def emit(self, record: logging.LogRecord) -> None:
        progress = progress_of(record)
        if progress:
            self._advance(progress)
        elif record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            say(record.getMessage(), "dim")

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars = None
        for work in self._underway.values():
            work.bar = None

    def _advance(self, progress: Progress) -> None:
        now = time.monotonic()
        label = progress.label
        work = self._underway.setdefault(label, _Underway(now))
        if progress.done < work.done:
            work.started = now
            work.printed = 0
        work.done = progress.done
        finished = progress.done >= progress.total
        if finished:
            del self._underway[label]
        timing = _timing(progress, now - work.started)
        if sys.stderr.isatty():
            bars = self._bars or self._start_bars()
            if work.bar is None:
                work.bar = bars.add_task(label, eta="")
            bars.update(work.bar, completed=progress.done, total=progress.total, eta=timing)
            if not self._underway:
                self.close()
        elif finished or not work.printed or now - work.printed >= _SECONDS_BETWEEN_LINES:
            work.printed = now
            say(f"{label}: {progress.done}/{progress.total}, {timing}")

    def _start_bars(self) -> Bars:
        self._bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[eta]}"),
            console=Console(file=sys.stderr),
            refresh_per_second=2,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._bars.start()
        return self._bars


class _Notebook(logging.Handler):
    """One line that is written over, with a bar while a model answers.

    In a notebook, rich's own bars would need ipywidgets.
    """

    def __init__(self) -> None:
        super().__init__()
        from IPython.display import DisplayHandle

        self._line = DisplayHandle()
        self._line.display({"text/plain": ""}, raw=True)
        self._started = self._shown = 0.0
        self._last_bar = {"text/plain": ""}

    def emit(self, record: logging.LogRecord) -> None:
        now = time.monotonic()
        progress = progress_of(record)
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        elif progress is None:
            self._line.update({"text/plain": record.getMessage()}, raw=True)
        elif progress.done in (0, progress.total) or now - self._shown >= 0.25:
            if not progress.done or not self._started:
                self._started = now
            timing = _timing(progress, now - self._started)
            text = f"{progress.label}: {progress.done}/{progress.total}, {timing}"
            bar = f'<progress value="{progress.done}" max="{progress.total}"></progress>'
            self._last_bar = {"text/plain": text, "text/html": f"{bar} {html.escape(text)}"}
            self._line.update(self._last_bar, raw=True)
            self._shown = now

    def close(self) -> None:
        self._line.update(self._last_bar, raw=True)
        super().close()


def _timing(progress: Progress, elapsed: float) -> str:
    if progress.done >= progress.total:
        return f"done in {timedelta(seconds=round(elapsed))}"
    if not progress.done:
        return "starting"
    left = elapsed / progress.done * (progress.total - progress.done)
    return f"ETA {timedelta(seconds=round(left))}"
