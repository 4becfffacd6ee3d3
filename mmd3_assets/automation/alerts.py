"""What is wrong now, and one alert each time that it becomes so."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from mmd3_assets.automation.outbox import Outbox
from mmd3_assets.files.wording import printable
from mmd3_assets.hashing import fingerprint
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import write_atomically

_SECONDS_FOR_LOCK = 45
_LINE_CHARACTERS = 1500
_LISTED_PROBLEMS = 12
_UI_FILE = "ui-url.txt"


@dataclass(frozen=True)
class Problem:
    subject: str  # What is wrong, such as one check on one partition.
    title: str  # Problems that are raised together under one title make one alert.
    lines: Sequence[str]
    marks: Collection[str] = ()  # A known subject alerts again only for a mark that is new.
    patience: float = 0  # Seconds for which it must last, if it may pass by itself.
    report: str = ""  # Its path on the UI's server.


class Alerts:
    """Made by `open_alerts`, which keeps the daemon and commands from telling a thing twice."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.outbox = Outbox(store, settings.alerts)
        self._settings = settings
        self._open = store.records("alerts", "open")

    def raise_(self, problems: Iterable[Problem], run_id: str = "") -> int:
        """Log and queue what is news, and return the number of alerts."""
        by_title: dict[str, list[Problem]] = {}
        for problem in filter(self._is_news, problems):
            by_title.setdefault(problem.title, []).append(problem)
        for title, news in by_title.items():
            self._publish(title, news, run_id)
            # Noted last, so that a kill can repeat a line of the log but lose no alert.
            for problem in news:
                self._note(problem, told=True)
        return len(by_title)

    def clear(self, subjects: Iterable[str]) -> None:
        """These are in order again, so their next failure is news."""
        for name in set(map(fingerprint, subjects)).intersection(self._open.names()):
            self._open.delete(name)

    def _is_news(self, problem: Problem) -> bool:
        known = self._open.get(fingerprint(problem.subject))
        if known is None:
            if problem.patience:
                self._note(problem, told=False)
            return not problem.patience
        if not known["told"]:
            return time.time() - known["since"] >= problem.patience
        marks, told = set(_digests(problem.marks)), set(known["marks"])
        if marks < told:
            self._note(problem, told=True)  # So that a mark that comes back is news.
        return not marks <= told

    def _note(self, problem: Problem, *, told: bool) -> None:
        state = {"since": time.time(), "told": told, "marks": _digests(problem.marks)}
        self._open.put(fingerprint(problem.subject), state)

    def _publish(self, title: str, problems: Sequence[Problem], run_id: str) -> None:
        lines = [line for problem in problems[:_LISTED_PROBLEMS] for line in problem.lines]
        if len(problems) > _LISTED_PROBLEMS:
            lines.append(f"And {len(problems) - _LISTED_PROBLEMS} more.")
        ui = ui_url(self._settings)
        lines += [f"Report: {ui}{problems[0].report}"] if problems[0].report else []
        lines += [f"Run: {ui}/runs/{run_id}"] if run_id else []
        title, body = _one_line(f"mmd3: {title}"), "\n".join(map(_one_line, lines))
        self.outbox.add(fingerprint(title, body), title, body)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with log_path(self._settings).open("a", encoding="utf-8") as log:
            print(json.dumps({"time": now, "title": title, "body": body, "run": run_id}), file=log)


@contextmanager
def open_alerts(settings: Settings, store: Store) -> Iterator[Alerts]:
    """Raises TimeoutError if another process keeps them for too long."""
    settings.home.mkdir(parents=True, exist_ok=True)
    with FileLock(settings.home / "alerts.lock", timeout=_SECONDS_FOR_LOCK):
        yield Alerts(settings, store)


def remember_ui(settings: Settings, url: str) -> None:
    """In the home, since commands send alerts too."""
    write_atomically(settings.home / _UI_FILE, url.encode())


def ui_url(settings: Settings) -> str:
    last = settings.home / _UI_FILE
    is_set = "ui_url" in settings.alerts.model_fields_set
    return (settings.alerts.ui_url if is_set or not last.exists() else last.read_text()).rstrip("/")


def log_path(settings: Settings) -> Path:
    return settings.home / "alerts.jsonl"


def _digests(marks: Collection[str]) -> list[str]:
    return sorted({fingerprint(mark)[:12] for mark in marks})


def _one_line(text: str) -> str:
    """So that an id with a line break cannot pass for a line of the alert."""
    line = printable(text[:_LINE_CHARACTERS])
    return f"{line}…" if len(text) > _LINE_CHARACTERS else line
