"""All that an audit finds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mmd3_assets.audit.failures import JudgedRows
from mmd3_assets.gate.reasons import compared_with, sign_off_note
from mmd3_assets.gate.result import Result
from mmd3_assets.gate.words import Words
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.vocabulary import Verdict

_TABLES = ("slices", "rates", "gaps", "regressions", "thresholds", "cutoffs", "flips", "agreement")


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """The gate's verdict, and the tables behind it. See docs/reference/tables.md."""

    _gate: Result
    reasons: tuple[str, ...]  # Why the gate gave this verdict, the gravest first.
    notes: tuple[str, ...]  # What was merged, left out or assumed while reading.
    policy: AuditPolicy
    labels: tuple[str, ...]
    clustered: bool
    slices: pd.DataFrame
    rates: pd.DataFrame
    gaps: pd.DataFrame
    thresholds: pd.DataFrame
    cutoffs: pd.DataFrame
    flips: pd.DataFrame
    agreement: pd.DataFrame
    queue: pd.DataFrame
    votes: pd.DataFrame
    ids_without_slice: tuple[str, ...]
    regressions: pd.DataFrame
    score: str  # The name of the score that was audited; empty where labels were.
    _is_graded: bool
    _lost_cover: bool  # It lacks slices or rows of its baseline.
    _words: Words
    _rows: JudgedRows
    _as_baseline: Callable[[Path], bytes]  # The content of a baseline that replaces this file.
    _as_html: Callable[["AuditResult"], str] | None = None  # What a notebook shows.

    @property
    def verdict(self) -> Verdict:
        return self._gate.verdict

    @property
    def status(self) -> str:
        """The verdict, or signed-off."""
        return self._gate.status

    @property
    def signed_off(self) -> bool:
        return self._gate.is_signed_off

    @property
    def sign_off_note(self) -> str:
        return sign_off_note(self._gate)

    @property
    def reference(self) -> str:
        return self._gate.reference.name

    @property
    def baseline(self) -> str:
        """The name of the earlier decisions, or empty where nothing was compared."""
        return self._gate.baseline

    @property
    def compared(self) -> str:
        return compared_with(self._gate, self._words)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that hold no message text, by the names of their files."""
        return {name: getattr(self, name) for name in _TABLES}

    def _repr_html_(self) -> str | None:
        return self._as_html(self) if self._as_html else None

    def __repr__(self) -> str:
        return f"<AuditResult {self.verdict}: {' '.join(self.reasons)}>"
