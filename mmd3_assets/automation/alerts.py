"""What is wrong now: one alert when it becomes so, one all-clear, and the outbox for both."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from mmd3_assets.automation.channels import channels_in
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import printable
from mmd3_assets.settings.automation import AlertSettings
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import write_atomically
from mmd3_assets.storage.hashing import fingerprint

_FIRST_WAIT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 3600
_KEPT_SECONDS = 7 * 24 * 3600
_SLOW_SECONDS = 3
_SECONDS_FOR_ONE_PASS = 25  # A sensor's tick is cut off after a minute.
_SECONDS_FOR_LOCK = 45
_LINE_CHARACTERS = 1500
_LISTED_PROBLEMS = 12
_UI_FILE = "ui-url.txt"


@dataclass
class QueuedAlert:
    title: str
    body: str
    written: float
    reached: list[str] = field(default_factory=list)  # Channels, which never get it twice.
    tries: int = 0
    next_try: float = 0
    clears: str = ""  # For an all-clear, the title of its alert.

    def comes_before(self, other: "QueuedAlert") -> bool:
        """An all-clear must not overtake its alert, which would then seem to stand."""
        return self.title == other.clears and self.written <= other.written


@dataclass
class Delivery:
    sent: int = 0
    problems: dict[str, str] = field(default_factory=dict)  # By channel.

    @property
    def warnings(self) -> list[str]:
        return [
            f"Alerts are waiting for {channel}: {why}. They will be tried again."
            for channel, why in self.problems.items()
        ]


class Outbox:
    def __init__(self, store: Store, settings: AlertSettings) -> None:
        self._records = store.records("alerts", "outbox")
        self._variables = settings.url_envs

    def __len__(self) -> int:
        return len(self._records.names())

    def add(self, name: str, title: str, body: str, clears: str = "") -> None:
        if self._variables and self._records.get(name) is None:
            self._records.put(name, asdict(QueuedAlert(title, body, time.time(), clears=clears)))

    def deliver(self) -> Delivery:
        """Send what is due, least tried first, so that one that keeps failing holds back none."""
        delivery = Delivery()
        deadline = time.monotonic() + _SECONDS_FOR_ONE_PASS
        silent: set[str] = set()  # Channels that were slow to fail, and get no more in this pass.
        queue = {name: QueuedAlert(**fields) for name, fields in self._records.all().items()}
        for name, queued in sorted(queue.items(), key=lambda e: (e[1].tries, e[1].written)):
            if time.time() - queued.written > _KEPT_SECONDS:
                self._records.delete(name)
            elif queued.next_try <= time.time() and time.monotonic() < deadline:
                earlier = [other for other in queue.values() if other.comes_before(queued)]
                self._send(name, queued, earlier, delivery, silent)
        return delivery

    def _send(
        self,
        name: str,
        queued: QueuedAlert,
        earlier: Sequence[QueuedAlert],
        delivery: Delivery,
        silent: set[str],
    ) -> None:
        by_variable = {variable: channels_in(variable) for variable in self._variables}
        # Another process, such as the daemon, may have these variables.
        unset = [v for v in by_variable if not by_variable[v] and v not in queued.reached]
        delivery.problems |= dict.fromkeys(unset, "the variable is not set here")
        failed = False
        channels = chain.from_iterable(by_variable.values())
        owed = [channel for channel in channels if channel.name not in queued.reached]
        for channel in owed:
            if channel.name in silent or any(channel.name not in e.reached for e in earlier):
                continue
            started = time.monotonic()
            why = channel.send(queued.title, queued.body, is_good=bool(queued.clears))
            if why:
                delivery.problems[channel.name] = why
                failed = True
                if time.monotonic() - started >= _SLOW_SECONDS:
                    silent.add(channel.name)
            else:
                queued.reached.append(channel.name)
                delivery.sent += 1
        if failed:
            wait = min(_FIRST_WAIT_SECONDS * 2**queued.tries, _LONGEST_WAIT_SECONDS)
            queued.tries += 1
            queued.next_try = time.time() + wait
        if unset or any(channel.name not in queued.reached for channel in owed):
            self._records.put(name, asdict(queued))
        else:
            self._records.delete(name)


@dataclass(frozen=True)
class OpenProblem:
    subject: str  # What is wrong, such as one check on one partition.
    title: str  # Problems that are raised together under one title make one alert.
    lines: Sequence[str]
    marks: Collection[str] = ()  # A known subject alerts again only for a mark that is new.
    patience: float = 0  # Seconds for which it must last, if it may pass by itself.
    topics: Collection[str] = ()  # What else it is about, for `follows` and for clearing it.
    follows: Collection[str] = ()  # While an alert on one of these is open, it is no new event.


@dataclass(frozen=True)
class Message:
    title: str
    lines: Sequence[str]
    clears: str = ""  # For an all-clear, the title of its alert.


class Alerts:
    """A home's open problems and its outbox. `open_alerts` makes it, under a lock."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.outbox = Outbox(store, settings.alerts)
        self._settings = settings
        self._records = store.records("alerts", "open")

    def raise_(self, problems: Iterable[OpenProblem]) -> None:
        for alike in grouped(self.news_among(problems), lambda problem: problem.title).values():
            self.raise_as_one(alike)

    def news_among(self, problems: Iterable[OpenProblem]) -> list[OpenProblem]:
        """Those that call for an alert. The others are noted."""
        news = []
        for problem in filter(self._has_changed, problems):
            if self.topics().isdisjoint(problem.follows):
                news.append(problem)
            else:
                self.hush([problem], self.topics().intersection(problem.follows))
        return news

    def raise_as_one(
        self, news: Sequence[OpenProblem], *, report: str = "", run_id: str = ""
    ) -> None:
        if not news:
            return
        title = news[0].title
        lines = [line for problem in news[:_LISTED_PROBLEMS] for line in problem.lines]
        if len(news) > _LISTED_PROBLEMS:
            lines.append(f"And {len(news) - _LISTED_PROBLEMS} more.")
        self.publish(Message(title, lines), report=report, run_id=run_id)
        # Noted last, so that a kill can repeat a line of the log but lose no alert.
        alert = {"title": title, "alert": fingerprint([problem.subject for problem in news])}
        for problem in news:
            self._note(problem, told=True, topics=[*problem.topics], **alert)

    def hush(self, problems: Iterable[OpenProblem], while_open: Collection[str] = ()) -> None:
        """Another alert covers these, so they get neither an alert nor an all-clear."""
        for problem in problems:
            known = self.recall(problem.subject)
            if known and known.get("alert"):  # Its own alert is still owed an all-clear.
                self._note(problem, **known)
            else:
                self._note(problem, told=True, alert="", follows=sorted(while_open))

    def clear(self, in_order: Iterable[str], *, run_id: str = "") -> None:
        """These subjects and topics are in order. An alert is over once all that it told is."""
        mended = set(in_order)
        names = set(map(fingerprint, mended))
        closed = {
            name: state
            for name, state in self._open.items()
            if name in names or not mended.isdisjoint(state.get("topics", ()))
        }
        still_open = {state.get("alert") for n, state in self._open.items() if n not in closed}
        titles = dict.fromkeys(
            state["title"]
            for state in closed.values()
            if state.get("alert") and state["alert"] not in still_open
        )
        if titles:
            lines = [f"This is over: {title}." for title in titles]
            first = next(iter(titles))
            self.publish(Message(f"all clear after “{first}”", lines, clears=first), run_id=run_id)
        for name in closed:
            self._records.delete(name)
            del self._open[name]

    def topics(self) -> set[str]:
        """Those of the alerts that are open."""
        return {
            t for state in self._open.values() if state.get("told") for t in state.get("topics", ())
        }

    def recall(self, subject: str) -> dict[str, Any] | None:
        return self._open.get(fingerprint(subject))

    def remember(self, subject: str, state: dict[str, Any]) -> None:
        if state != self.recall(subject):
            self._records.put(fingerprint(subject), state)
            self._open[fingerprint(subject)] = state

    def publish(self, message: Message, *, report: str = "", run_id: str = "") -> None:
        """Log and queue a message. `report` is a path on the UI's server."""
        ui = ui_url(self._settings)
        lines = list(message.lines)
        if report:
            lines.append(f"Report: {ui}{report}")
        if run_id:
            lines.append(f"Run: {ui}/runs/{run_id}")
        title = _title(message.title)
        body = "\n".join(map(_one_line, lines))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        clears = _title(message.clears) if message.clears else ""
        self.outbox.add(fingerprint(title, body), title, body, clears)
        with log_path(self._settings).open("a", encoding="utf-8") as log:
            print(json.dumps({"time": now, "title": title, "body": body, "run": run_id}), file=log)

    @cached_property
    def _open(self) -> dict[str, dict[str, Any]]:
        return self._records.all()

    def _has_changed(self, problem: OpenProblem) -> bool:
        known = self.recall(problem.subject)
        if known is None:
            if problem.patience:
                self._note(problem, told=False, topics=[*problem.topics])
            return not problem.patience
        if not known["told"]:
            return time.time() - known["since"] >= problem.patience
        if known.get("follows") and self.topics().isdisjoint(known["follows"]):
            return True  # It has outlasted what seemed to be its cause.
        marks, told = set(_digests(problem.marks)), set(known["marks"])
        if marks < told:
            self._note(problem, **known)  # So that a mark that comes back is news.
        return not marks <= told

    def _note(self, problem: OpenProblem, **state: object) -> None:
        now = {"since": time.time(), "marks": _digests(problem.marks)}
        self.remember(problem.subject, state | now)


@contextmanager
def open_alerts(settings: Settings, store: Store) -> Iterator[Alerts]:
    """Lock the home's alerts, so that the daemon and a command do not tell a thing twice.

    Raises TimeoutError if another process keeps them for too long.
    """
    settings.home.mkdir(parents=True, exist_ok=True)
    with FileLock(settings.home / "alerts.lock", timeout=_SECONDS_FOR_LOCK):
        yield Alerts(settings, store)


def remember_ui(settings: Settings, url: str) -> None:
    """Keep the UI's address in the home, since commands send alerts too."""
    write_atomically(settings.home / _UI_FILE, url.encode())


def ui_url(settings: Settings) -> str:
    last = settings.home / _UI_FILE
    is_set = "ui_url" in settings.alerts.model_fields_set
    return (settings.alerts.ui_url if is_set or not last.exists() else last.read_text()).rstrip("/")


def log_path(settings: Settings) -> Path:
    return settings.home / "alerts.jsonl"


def _digests(marks: Collection[str]) -> list[str]:
    return sorted({fingerprint(mark)[:12] for mark in marks})


def _title(text: str) -> str:
    return _one_line(f"mmd3: {text}")


def _one_line(text: str) -> str:
    """The text on one short line, so that an id with a break cannot pass for a further line."""
    line = printable(text[:_LINE_CHARACTERS])
    return f"{line}…" if len(text) > _LINE_CHARACTERS else line
