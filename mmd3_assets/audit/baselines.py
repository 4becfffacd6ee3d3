"""The earlier decisions that an audit is compared with, slice by slice.

They come from its history, from another audit's folder, or from a baseline file. Such a file can be
committed: it holds ids and labels, and no text.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from mmd3_assets.audit.history import (
    FOLDER,
    AuditedVersion,
    AuditHistory,
    numbered,
    outcomes_of,
    regression_terms,
    same_rows,
)
from mmd3_assets.audit.outcomes import SliceOutcomes, workload_of
from mmd3_assets.audit.probabilities import flagged
from mmd3_assets.audit.rows import NO_SLICE, AuditRows, rows_by
from mmd3_assets.audit.word_errors import as_word_errors
from mmd3_assets.errors import InputError
from mmd3_assets.files.documents import Document, read_document
from mmd3_assets.files.frames import NONE, Codes
from mmd3_assets.gate.baselines import (
    Earlier,
    Lead,
    baselines_among,
    best_of,
    lead_of,
    name_before,
    still_binding,
)
from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.lost_items import FEW
from mmd3_assets.gate.result import Baseline, Slice
from mmd3_assets.reviews.labels import Spellings
from mmd3_assets.stats.outcomes import CodedItems, Groups, Outcomes, codes_of

_TEXTS = ("id", "audit_slice", "reviewed", "predicted", "cluster")
# What follows the texts in each kind of audit. Every table of decisions has confidences.
_FIGURES = (("score", "errors", "words"), ("probability",), ("score",), ("confidence",))
_Row = tuple[str, str, str, str, str, float | None]
_SpeechRow = tuple[str, str, str, str, str, float | None, int, int]


@dataclass(frozen=True, eq=False)
class EarlierRows:
    """Earlier decisions, in the codes of today's."""

    name: str
    role: Baseline
    table: pd.DataFrame  # As `history.outcomes_of` gives it.
    today: AuditRows
    slices: Sequence[SliceOutcomes]  # Of today.
    key: str = ""  # In the history.

    @cached_property
    def slice(self) -> Codes:
        names = Spellings.of(self.table["audit_slice"])
        return names.coded([self.today.slice_code(name) for name in names.texts])

    @cached_property
    def truth(self) -> Codes:
        return self.today.labels.codes_of(self.table["reviewed"])

    @cached_property
    def predicted(self) -> Codes:
        return self.today.labels.codes_of(self.table["predicted"])

    @cached_property
    def place(self) -> Codes:
        """Today's row with the same id, slice and label, or NONE."""
        place = same_rows(self.today.source.rows["id"], self.table["id"])
        is_same = (self.today.slice[place] == self.slice) & (self.truth != NONE)
        if self.today.score is None:  # A row that has no score today is still the same row.
            is_same &= self.today.truth[place] == self.truth
        if self.today.is_speech:  # What was said is not kept, so its length stands for it.
            is_same &= (
                self.today.source.rows["words"].to_numpy()[place] == self.table["words"].array
            )
        return np.where(is_same, place, NONE)

    @cached_property
    def changes(self) -> tuple[str, ...]:
        """A filter is compared as it shipped, so a new cutoff can be the cause of a drop."""
        if self.today.probability is None or "probability" not in self.table:
            return ()
        at_todays = flagged(self.table["probability"].to_numpy(), self.today.policy)
        is_other = (at_todays != self.predicted) & (self.predicted != NONE)
        return ("the cutoff",) if is_other.any() else ()

    @property
    def lost_slices(self) -> list[str]:
        """Its slices that have no rows today."""
        return sorted(set(self.table["audit_slice"][self.slice == NONE].unique()) - {NO_SLICE})

    @cached_property
    def by_slice(self) -> list[Codes]:
        """Its rows in each slice. A baseline that nobody named has only the matching ones."""
        is_wanted = (self.truth if self.role is Baseline.NAMED else self.place) != NONE
        return rows_by(np.where(is_wanted, self.slice, NONE), len(self.today.slice_names))

    @cached_property
    def leads(self) -> dict[int, Lead]:
        """Its lead over today's decisions, in each slice of which it has rows."""
        leads = {}
        for code in range(len(self.today.named_slices)):
            if len(self.by_slice[code]):
                on_score = next(self.comparisons(code))
                leads[code] = lead_of(on_score.sides, self.today.policy.support, on_score.partners)
        return leads

    def comparisons(self, code: int) -> Iterator[Comparison]:
        """Its comparisons with one of today's slices: on the score, and then on the workload."""
        now = self.slices[code]
        rows = self.by_slice[code]
        today = self.today
        is_named = self.role is Baseline.NAMED
        places = np.where(self.place[rows] == NONE, NONE, now.rows.searchsorted(self.place[rows]))
        same_items = np.full(len(now.rows), NONE)
        same_items[places[places != NONE]] = np.flatnonzero(places != NONE)
        is_wanted = is_named | (same_items != NONE)
        then = self._outcomes(rows, places, now.score)
        slice = Slice("regression", "", now.name, now.name, self.name, baseline=self.role)
        slice = slice._replace(changes=self.changes)
        yield Comparison(
            slice, now.score.where(is_wanted), then, same_items=same_items, is_narrowed=not is_named
        )
        if now.workload:
            confidence = self.table["confidence"].to_numpy()[rows]
            was_uncertain = (then.predicted == NONE) | (confidence < today.policy.review_below)
            ours = workload_of(now.score, today.uncertain[now.rows])
            for subset, earlier in zip(ours, workload_of(then, was_uncertain), strict=True):
                yield Comparison(
                    slice, subset.where(is_wanted), earlier, "all", is_narrowed=not is_named
                )

    def _outcomes(self, rows: Codes, places: Codes, now: Outcomes) -> Outcomes:
        table = self.table.iloc[rows]
        truth, said = self.truth[rows], self.predicted[rows]
        is_scored = self.today.score is not None
        repeat = None
        if is_scored:  # The repeats of an item share a cluster, and an id but for its last number.
            item = table["cluster"] + " " + table["id"].str.replace(r"#\d+$", "", regex=True)
            repeat = codes_of(item.where(table["cluster"] != "", "")).codes
        items = CodedItems.of(
            np.zeros_like(rows),
            np.zeros_like(rows) if is_scored else truth,
            repeat=repeat,
            cluster=codes_of(table["cluster"]).codes,
            labels=now.items.labels,
            categories={
                title: Groups(names, np.append(codes, NONE)[places])
                for title, (names, codes) in now.items.categories.items()
            },
        )
        score = np.asarray(
            table["score"] if is_scored and "score" in table else truth == said, float
        )
        then = Outcomes.answered(items, now.metric, score)
        if self.today.is_speech:
            return as_word_errors(then, table)
        return replace(then, predicted=None if is_scored else said)


def baselines_of(
    audited: AuditRows, slices: Sequence[SliceOutcomes], history: AuditHistory | None, key: str
) -> list[EarlierRows]:
    """The baseline that the policy names, or else earlier decisions on mostly the same rows."""
    folder = audited.policy.baseline
    if folder and not (history and folder / FOLDER == history.location.resolve()):
        return _named(folder, audited, slices)
    return _earlier(audited, slices, history, key) if history else []


def regressions(baselines: Sequence[EarlierRows]) -> Iterator[Comparison]:
    for earlier in baselines:
        if earlier.role is not Baseline.BEST:
            for code in range(len(earlier.today.named_slices)):
                yield from earlier.comparisons(code)
    for code, best in _best_by_slice(baselines).items():
        for earlier in best:
            if earlier.leads[code].is_ahead:
                yield from earlier.comparisons(code)


def still_needed(baselines: Sequence[EarlierRows]) -> list[str]:
    """The keys of the versions that the history must keep."""
    in_use = [earlier for earlier in baselines if earlier.role is not Baseline.BEST]
    return sorted({earlier.key for earlier in chain(in_use, *_best_by_slice(baselines).values())})


def as_baseline(
    audited: AuditRows,
    slices: Sequence[SliceOutcomes],
    baselines: Sequence[EarlierRows],
    path: Path,
) -> bytes:
    """These decisions as a file at this path, with those of each slice's best versions."""
    approved = [earlier for earlier in baselines if earlier.role is not Baseline.PROVISIONAL]
    overwritten = _named(path, audited, slices) if path.is_file() and path.stat().st_size else []
    tables = []
    for code in range(len(audited.named_slices)):
        leads = _leads(approved, code)
        leads += still_binding(_leads(overwritten, code), audited.policy.allowed_regression)
        best = best_of([(earlier, lead) for earlier, lead in leads if lead.is_ahead])
        tables.append(
            [earlier.table[(earlier.slice == code) & (earlier.place != NONE)] for earlier in best]
        )
    by_rank = [pd.concat(in_rank, ignore_index=True) for in_rank in zip_longest(*tables)]
    return saved_baseline(outcomes_of(audited), by_rank)


def _leads(baselines: Sequence[EarlierRows], code: int) -> list[tuple[EarlierRows, Lead]]:
    return [(earlier, earlier.leads[code]) for earlier in baselines if code in earlier.leads]


def _best_by_slice(baselines: Sequence[EarlierRows]) -> dict[int, list[EarlierRows]]:
    """Each slice's best among the versions that are baselines only if they did best."""
    others = [earlier for earlier in baselines if earlier.role is Baseline.BEST]
    codes = sorted({code for earlier in others for code in earlier.leads})
    return {code: best_of(_leads(others, code)) for code in codes}


def _named(path: Path, audited: AuditRows, slices: Sequence[SliceOutcomes]) -> list[EarlierRows]:
    name, table, best = _named_outcomes(path)
    if not _is_alike(table, audited):
        raise InputError(
            f"The baseline {path} is of {_kind(table)}, and {audited.source.path} is of "
            f"{_kind(outcomes_of(audited))}, so the two cannot be compared."
        )
    return [EarlierRows(name, Baseline.NAMED, table, audited, slices)] + [
        EarlierRows(name_before(name, number), Baseline.BEST, rows, audited, slices)
        for number, rows in enumerate(best, 1)
        if _is_alike(rows, audited)
    ]


def _kind(table: pd.DataFrame) -> str:
    kinds = {"words": "word errors", "probability": "a filter's probabilities", "score": "scores"}
    return next((kind for column, kind in kinds.items() if column in table), "labels")


def _is_alike(table: pd.DataFrame, audited: AuditRows) -> bool:
    """Labels can be read as a filter's decisions, but a filter has merged all labels but one."""
    if audited.probability is not None:
        return "score" not in table
    return "probability" not in table and ("words" in table) == audited.is_speech


def _earlier(
    audited: AuditRows, slices: Sequence[SliceOutcomes], history: AuditHistory, key: str
) -> list[EarlierRows]:
    outcomes = cache(history.outcomes)
    kept = history.earlier(key)
    versions = {earlier: old for old, earlier in kept if _is_alike(outcomes(old), audited)}
    labelled = (audited.truth != NONE).sum()
    read: dict[Earlier, EarlierRows] = {}

    def rows_of(version: AuditedVersion, role: Baseline) -> EarlierRows:
        return EarlierRows(version.name, role, outcomes(version), audited, slices, version.key)

    def comparable() -> Iterator[tuple[Earlier, bool]]:
        for earlier, version in versions.items():
            role = Baseline.APPROVED if earlier.approved else Baseline.PROVISIONAL
            rows = rows_of(version, role)
            read[earlier] = rows
            matches = (rows.place != NONE).sum()
            if 2 * matches > min(labelled, (rows.table["reviewed"] != "").sum()):
                # One that other terms let through cannot vouch for the versions before it.
                is_alike = version.terms == regression_terms(audited.policy)
                yield earlier, is_alike and bool(matches >= (1 - FEW) * labelled)

    chosen = [read[earlier] for earlier in baselines_among(comparable())]
    return chosen + [
        rows_of(version, Baseline.BEST)
        for earlier, version in versions.items()
        if earlier.approved and version.key not in (rows.key for rows in chosen)
    ]


class AuditBaseline(Document):
    kind: Literal["mmd3 audit baseline"] = "mmd3 audit baseline"
    columns: tuple[str, ...]
    rows: list[_Row] | list[_SpeechRow]
    # Of earlier versions, for the slices where they did better.
    best: tuple[list[_Row] | list[_SpeechRow], ...] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.columns not in [(*_TEXTS, *figures) for figures in _FIGURES] or not self.rows:
            raise ValueError("it lacks columns or rows")
        if any(len(rows[0]) != len(self.columns) for rows in (self.rows, *self.best) if rows):
            raise ValueError("its rows do not fit its columns")
        if any(len({row[0] for row in rows}) < len(rows) for rows in (self.rows, *self.best)):
            raise ValueError("it has an id twice")
        return self


def saved_baseline(outcomes: pd.DataFrame, best: Sequence[pd.DataFrame]) -> bytes:
    """The content of a baseline file. Clusters are numbered, since they may name people."""
    columns = [*_TEXTS, *next(figures for figures in _FIGURES if figures[-1] in outcomes)]

    def plain(rows: pd.DataFrame) -> list[object]:
        rows = rows.assign(cluster=numbered(rows["cluster"])).reindex(columns=columns)
        return rows.astype(object).where(rows.notna(), None).to_numpy().tolist()

    document = {"columns": columns, "rows": plain(outcomes), "best": [*map(plain, best)]}
    return AuditBaseline.model_validate(document).as_bytes()


def _named_outcomes(path: Path) -> tuple[str, pd.DataFrame, list[pd.DataFrame]]:
    """What `--baseline` names, a file or a folder: its name, its decisions, and better ones."""
    if path.is_file():
        saved = read_document(path, AuditBaseline, "a baseline from `mmd3 audit --save-baseline`")
        types = dict.fromkeys(_TEXTS, "str") | dict.fromkeys(
            saved.columns[len(_TEXTS) :], "float64"
        )
        columns = list(types) if "confidence" in types else [*types, "confidence"]

        def typed(rows: list[_Row] | list[_SpeechRow]) -> pd.DataFrame:
            return pd.DataFrame(rows, columns=saved.columns).astype(types).reindex(columns=columns)

        return path.name, typed(saved.rows), [typed(rows) for rows in saved.best]
    history = AuditHistory.in_folder(path)
    versions = history.earlier(key="")
    if not versions:
        raise InputError(
            f"The baseline {path} holds no decisions. It must be a file from --save-baseline, or "
            "the --output folder of an audit; if an older release wrote it, run that audit again."
        )
    sound = [(version, earlier) for version, earlier in versions if not earlier.regressed]
    if not sound:
        raise InputError(
            f"The baseline {path} holds only decisions that were blocked for a regression. Name "
            "the folder or the file that they were compared with."
        )
    (last, _), *older = sound
    name = "the audit" if last == history.latest() else last.name
    approved = [history.outcomes(version) for version, earlier in older if earlier.approved]
    return f"{name} in {path.name}", history.outcomes(last), approved
