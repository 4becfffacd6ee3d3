"""What runs have spent on hosted models, and the budgets that hold them.

A store has no locks. So each spender has an entry of its own, writes what it is about to spend
there first, and reads the others' entries second. Of two that race, one at least sees the other.
"""

import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.hosted.faults import RESUME
from mmd3_assets.models.hosted.usage import Tariff, Usage, total
from mmd3_assets.settings.hosted import Budget
from mmd3_assets.storage import Store

_SAVE_SECONDS = 2
# One write claims for many requests, while they are a small share of what is left.
_REQUESTS_AHEAD = (512, 64, 8)
_SHARE_AHEAD = 0.02
_PATIENCE_SECONDS = 30  # For a claim that does not change, since its owner may be dead.


class BudgetReached(WorkError):
    """The next request does not fit. Nothing is in flight, and every answer is stored."""


@dataclass(frozen=True)
class Allowance:
    """What is left under each limit, by the name of its setting."""

    left: dict[str, float]

    def exceeded_by(self, usage: Usage, share: float = 1) -> str:
        """The first limit that this usage would pass, or ""."""
        for limit, left in self.left.items():
            if _amount(limit, usage) > left * share:
                return limit
        return ""


class Ledger:
    """The entries of spending in a store, and what they leave of a budget.

    Ledgers with one `run_id` share the run's budget; all on one store share the month's.
    """

    def __init__(
        self,
        store: Store,
        run_id: str,
        budget: Budget | None = None,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store = store
        self._run_id = run_id
        self._limits: dict[str, float] = (budget or Budget()).model_dump(exclude_none=True)
        self._now = now
        self._closed: dict[str, dict[str, Any]] = {}

    @property
    def is_limited(self) -> bool:
        return bool(self._limits)

    def run_usage(self) -> Usage:
        return total(Usage(**entry["used"]) for entry in self._run_entries().values())

    def month_usage(self) -> Usage:
        return total(Usage(**entry["used"]) for entry in self._entries(self._now()).values())

    def usual_output(self, model: str) -> int:
        """The mean output of this month's requests to a model, where a budget needs it."""
        entries = self._entries(self._now()).values() if self._limits else ()
        used = total(Usage(**entry["used"]) for entry in entries if entry["model"] == model)
        return used.output_tokens // max(used.requests, 1)

    def allowance(self, ignoring: str = "", *, with_run_claims: bool = True) -> Allowance:
        """What is left once every entry but `ignoring` has spent all that it claims.

        Without `with_run_claims`, this run's entries count only with what they have used.
        """
        if not self._limits:
            return Allowance({})

        def claim(entry: dict[str, Any]) -> Usage:
            used = Usage(**entry["used"])
            if with_run_claims or entry["run"] != self._run_id:
                return used + Usage(**entry.get("held", {}))
            return used

        def taken(entries: dict[str, dict[str, Any]]) -> Usage:
            return total(claim(entry) for name, entry in entries.items() if name != ignoring)

        month = self._entries(self._now())
        in_month = taken(month)
        in_run = taken(self._run_entries(month))
        return Allowance(
            {
                name: limit - _amount(name, in_month if name.startswith("monthly") else in_run)
                for name, limit in self._limits.items()
            }
        )

    def require_price(self, tariff: Tariff, model: str) -> None:
        if tariff.price is None and any(name.endswith("money") for name in self._limits):
            raise InputError(
                f"mmd3.toml: a budget in money needs the price of {model}. Add "
                f'prices."{model}" = {{ input = ..., output = ... }} to its endpoint.'
            )

    def new_entry(self) -> str:
        return f"{self._now():%Y-%m}/{uuid.uuid4().hex}"

    def write(self, entry: str, model: str, used: Usage, held: Usage | None = None) -> None:
        """Store an entry. `held` may yet be spent; without it the entry is closed for good."""
        month, name = entry.split("/")
        record = {"run": self._run_id, "model": model, "used": asdict(used)}
        if held is not None:
            record["held"] = asdict(held)
        self._store.records("spending", month).put(name, record)

    def claim(self, entry: str, model: str, used: Usage, held: Usage) -> Allowance:
        """Write a claim, then read what the others leave. The caller withdraws one too large."""
        self.write(entry, model, used, held)
        return self.allowance(ignoring=entry)

    def reached(self, limit: str, unanswered: int) -> BudgetReached:
        monthly = limit.startswith("monthly")
        used = _amount(limit, self.month_usage() if monthly else self.run_usage())
        advice = "Raise it or wait for next month." if monthly else "Each run may spend it anew."
        return BudgetReached(
            f"The budget stopped the run with {unanswered:,} requests unanswered: budget.{limit} "
            f"is {self._limits[limit]:,.12g}, {round(used, 6):,.12g} is used, and the next request "
            f"might not fit. {advice} {RESUME}"
        )

    def _run_entries(self, month: dict[str, Any] | None = None) -> dict[str, dict[str, Any]]:
        now = self._now()
        last_month = self._entries(now.replace(day=1) - timedelta(days=1))  # A run may span both.
        entries = last_month | (self._entries(now) if month is None else month)
        return {name: entry for name, entry in entries.items() if entry["run"] == self._run_id}

    def _entries(self, day: datetime) -> dict[str, dict[str, Any]]:
        records = self._store.records("spending", f"{day:%Y-%m}")
        entries = {}
        for name in records.names():
            key = f"{day:%Y-%m}/{name}"
            entry = self._closed.get(key) or records.get(name)
            if entry:
                entries[key] = entry
                if "held" not in entry:
                    self._closed[key] = entry
        return entries


class Reservations:
    """One entry for a stream of requests. Each reserves its worst case before it is sent."""

    def __init__(self, ledger: Ledger, model: str) -> None:
        self._ledger = ledger
        self._model = model
        self._entry = ledger.new_entry()
        self._used = Usage()
        self._reserved: dict[int, Usage] = {}
        self._claimed = Usage()
        self._allowance = Allowance({})
        self._saved_at = time.monotonic()
        self._last_seen: tuple[Allowance, Usage] | None = None
        self._last_changed_at = 0.0

    @property
    def in_flight(self) -> int:
        return len(self._reserved)

    def reserve(self, ticket: int, worst_case: Usage) -> str:
        """The limit that forbids this request, or "" when it may be sent."""
        if self._ledger.is_limited:
            held = total(self._reserved.values()) + worst_case
            needed = self._used + held
            covered = needed.tokens <= self._claimed.tokens and needed.cost <= self._claimed.cost
            limit = "" if covered else self._claim(held, worst_case)
            if limit:
                return limit
        self._reserved[ticket] = worst_case
        return ""

    def may_be_freed(self, worst_case: Usage) -> bool:
        """Whether only the claims of this run's other models and workers are in the way."""
        at_best = self._ledger.allowance(self._entry, with_run_claims=False)
        seen = (at_best, self._used)
        if seen != self._last_seen:
            self._last_seen = seen
            self._last_changed_at = time.monotonic()
        is_patient = time.monotonic() - self._last_changed_at < _PATIENCE_SECONDS
        return is_patient and not at_best.exceeded_by(self._used + worst_case)

    def settle(self, ticket: int, used: Usage) -> None:
        del self._reserved[ticket]
        self._used += used
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._hold_only_reserved()

    def close(self) -> None:
        """Write the entry for the last time. Requests in flight may be billed, so stay claimed."""
        held = total(self._reserved.values()) if self._reserved else None
        self._ledger.write(self._entry, self._model, self._used, held)

    def _claim(self, held: Usage, request: Usage) -> str:
        limit = self._allowance.exceeded_by(self._used + held)
        if limit and self._reserved:
            return limit  # Replies in flight will free some, so the store need not be asked.
        ahead = self._ahead(request)
        self._allowance = self._ledger.claim(self._entry, self._model, self._used, held + ahead)
        self._saved_at = time.monotonic()
        for claimed in (self._used + held + ahead, self._used + held):
            limit = self._allowance.exceeded_by(claimed)
            if not limit:
                self._claimed = claimed
                return ""
        self._hold_only_reserved()
        return limit

    def _ahead(self, request: Usage) -> Usage:
        if not self._allowance.left:
            return Usage()
        for count in _REQUESTS_AHEAD:
            ahead = total([request] * count)
            if not self._allowance.exceeded_by(ahead, _SHARE_AHEAD):
                return ahead
        return Usage()

    def _hold_only_reserved(self) -> None:
        held = total(self._reserved.values())
        self._ledger.write(self._entry, self._model, self._used, held)
        self._claimed = Usage()
        self._saved_at = time.monotonic()


def _amount(limit: str, usage: Usage) -> float:
    return usage.cost if limit.endswith("money") else usage.tokens
