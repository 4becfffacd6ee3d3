"""All that the statistics read about one corpus, as aligned arrays that need no joins."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.frames import NONE, Codes, Flags, Floats, flags, table, text
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.stats.order import Turns, asking_order, turns_in
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.stats.reference import Reference, corpus_reference
from mmd3_assets.stats.subsets import SubsetItems, read_subsets
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.metric import ACCEPTANCE, ACCURACY, REFUSAL_RATE, Metric
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.vocabulary import TOO_LONG, EvaluatedSplit, subset_order

NOT_ASKED = ""
# The items that a cell's adapter knows from training: those it `learnt`, and others that are like
# them in their speakers or their content.
SEEN_COLUMNS = {**text("model tuned_on subset task clip_id"), **flags("learnt")}
SKIPPED = "skipped"  # The part of an items table with the rows of its sheets that are still empty.
SKIPPED_COLUMNS = text("subset pair_id")


PEOPLES_GRADE = "people_grade"  # On the sample that mmd3 drew, as far as it is graded in full.
WAITING_GRADE = "waiting_grade"  # People's too, but an earlier reply of the sample has none.
MISMATCHED_GRADE = "mismatched_grade"  # The judge's, for the reply to another request.


class Grading(NamedTuple):
    """What is known of the judge on one cell, for each item. NaN where nothing is."""

    people: Floats
    mismatched: Floats
    is_unreadable: Flags  # The judge was asked, and gave no grade.
    waiting: Floats

    @property
    def given(self) -> Floats:
        """People's grades, in the sample or not."""
        return np.fmax(self.people, self.waiting)


class CellKey(NamedTuple):
    model: str
    tuned_on: str
    subset: str
    task: str


@dataclass(frozen=True, eq=False)
class Cell:
    key: CellKey
    items: SubsetItems
    status: NDArray[np.str_]
    answers: NDArray[np.object_]
    values: Mapping[str, Floats]  # By metric, as shares of its range.
    lacking: Flags  # Failed for a cause that asking again could mend, so not for their length.
    unclear: Flags  # Counted wrong, though the reply may have meant the target.
    grading: Grading | None = None
    seen: Flags | np.bool_ = np.False_  # Its adapter knows the item, or its speakers.
    is_saved: bool = False  # It comes from a baseline's file, which does not hold its answers.
    _outcomes: dict[tuple[str, str], Outcomes] = field(default_factory=dict, init=False)

    @property
    def task(self) -> Task:
        return TASKS[self.key.task]

    @property
    def metrics(self) -> list[Metric]:
        """Those of its task that its corpus measures, the main one first."""
        return [metric for metric in self.task.metrics if metric.name in self.values]

    @property
    def is_right(self) -> Flags:
        """Whether each answer is nearer to the best than to the worst, on the main metric."""
        main = self.metrics[0]
        return main.is_good(self.values[main.name])

    @cached_property
    def left_out(self) -> Flags:
        """Test items that have no answer because its adapter has seen them. None is missing."""
        return self.seen & (self.status == NOT_ASKED) & self.items.in_test

    @property
    def rests_on_seen(self) -> bool:
        return bool((self.seen & (self.status != NOT_ASKED)).any())

    def wanted(self, split: EvaluatedSplit) -> Flags:
        return self.items.in_split(split) & ~self.left_out

    @cached_property
    def split(self) -> EvaluatedSplit:
        """All items if it ran on them, unless that would put a partial cell before a full one."""
        asked = self.status != NOT_ASKED
        test = self.items.in_test
        if self.key.tuned_on or not asked[~test].any():
            return "test"
        complete = asked & ~self.lacking
        for done in (complete, asked):
            if test.any() and done[test].all():
                return "all" if done.all() else "test"
        return "all"

    @cached_property
    def digest(self) -> str:
        said = fingerprint(self.items.digest, self.status.tolist(), self.answers.tolist())
        return hashlib.sha256(said.encode() + self.is_right.tobytes()).hexdigest()

    def count(self, status: str) -> int:
        return int(np.count_nonzero(self.status[self.wanted(self.split)] == status))

    def outcomes(self, metric: Metric, split: EvaluatedSplit) -> Outcomes:
        if (metric.name, split) not in self._outcomes:
            wanted = self._scored(metric).where(self.wanted(split))
            # Asking again would not mend a grade that cannot be read, so that is no partial run.
            is_partial = bool(wanted.count(State.UNASKED) or self.lacking[self.wanted(split)].any())
            self._outcomes[metric.name, split] = replace(wanted, partial=is_partial)
        return self._outcomes[metric.name, split]

    def _scored(self, metric: Metric) -> Outcomes:
        """Its outcomes on all items. One that was asked scores the worst if no answer came."""
        is_answered = self.status == "ok"
        if self.task.is_free:  # Whatever its status, a reply has been read for a refusal.
            is_answered = ~np.isnan(self.values[REFUSAL_RATE.name])
        scored = self.values[metric.name]
        is_unanswered = ~is_answered & (self.status != NOT_ASKED)
        is_ungraded = self.grading.is_unreadable if self.grading and metric is ACCEPTANCE else False
        score = np.where(is_unanswered | is_ungraded, metric.shares(metric.worst), scored)
        if is_answered.any() and np.isnan(score[is_answered]).all():
            score = np.full(len(score), np.nan)  # Never scored on this metric, which is not 0.
        states = {
            State.UNASKED: np.isnan(score),
            State.FAILED: self.lacking | is_ungraded,
            State.UNANSWERED: is_unanswered,
            State.UNCLEAR: self.unclear,
        }
        state = np.full(len(score), State.ANSWERED.value, np.int8)
        for kind, applies in reversed(states.items()):  # The first that applies stands.
            state[applies] = kind.value
        gives_labels = self.task.has_labels and metric is ACCURACY and not self.is_saved
        predicted = self._labels_given(is_answered, score > 0) if gives_labels else None
        return Outcomes(self.items.coded, metric, score, state, predicted)

    def _labels_given(self, is_answered: Flags, is_right: Flags) -> Codes:
        coded = self.items.coded
        codes = {label: code for code, label in enumerate(coded.labels)}
        positions, answers = pd.factorize(self.answers)
        said = np.array([codes.get(answer, NONE) for answer in answers], np.int64)[positions]
        return np.where(
            is_right, coded.label, np.where(is_answered & (said != coded.label), said, NONE)
        )


def read_cells(
    predictions: pd.DataFrame, subsets: dict[str, SubsetItems], metrics: Mapping[str, Metric]
) -> dict[CellKey, Cell]:
    """The answers by cell, less those to items that the corpus no longer holds."""
    if predictions.empty:
        return {}
    # Few of these differ, so only the distinct ones become Python's strings.
    id_codes, distinct_ids = pd.factorize(predictions["clip_id"])
    clip_ids = distinct_ids.to_numpy(object)[id_codes]
    status_codes, statuses = pd.factorize(predictions["status"], use_na_sentinel=False)
    answer_codes, distinct_answers = pd.factorize(predictions["answer"].fillna(""))
    columns = (
        (statuses.to_numpy(object).astype(str)[status_codes], NOT_ASKED),
        (distinct_answers.to_numpy(object)[answer_codes], ""),
        (_lacking(predictions), False),
        (predictions.reindex(columns=["unclear"], fill_value=False).to_numpy(bool)[:, 0], False),
        *(
            (metric.shares(predictions[metric.column].to_numpy(float)), np.nan)
            for metric in metrics.values()
        ),
        *(_grading_columns(predictions) if ACCEPTANCE.name in metrics else ()),
    )
    cells = []
    for names, rows in predictions.groupby(list(CellKey._fields)).indices.items():
        key = CellKey(*names)
        items = subsets.get(key.subset)
        if items is None:
            continue
        places = items.clip_ids.get_indexer(pd.Index(clip_ids[rows], dtype=object))
        known = places >= 0
        if not known.any():
            continue
        arrays = []
        for values, absent in columns:
            arrays.append(np.full(len(items.clip_ids), absent, dtype=values.dtype))
            arrays[-1][places[known]] = values[rows[known]]
        status, answers, lacking, unclear, *scores = arrays
        by_metric = dict(zip(metrics, scores, strict=False))
        grading = Grading(*scores[len(metrics) :]) if ACCEPTANCE.name in metrics else None
        cells.append(Cell(key, items, status, answers, by_metric, lacking, unclear, grading))
    cells.sort(key=lambda cell: (*cell.key[:2], cell.key.task, subset_order(cell.key.subset)))
    return {cell.key: cell for cell in cells}


def _grading_columns(predictions: pd.DataFrame) -> list[tuple[NDArray[Any], float]]:
    is_unreadable = predictions[ACCEPTANCE.column].isna() & (predictions["grade_reason"] != "")
    return [
        (predictions[PEOPLES_GRADE].to_numpy(float), np.nan),
        (predictions[MISMATCHED_GRADE].to_numpy(float), np.nan),
        (is_unreadable.to_numpy(bool), False),
        (predictions[WAITING_GRADE].to_numpy(float), np.nan),
    ]


def _lacking(predictions: pd.DataFrame) -> Flags:
    failed = (predictions["status"] == "failed").to_numpy(bool)
    return failed & ~predictions["reason"].str.startswith(TOO_LONG).to_numpy(bool)


class Saved(NamedTuple):
    """A baseline from a file. Models are compared with it, and it is not judged or shown."""

    name: str
    protocol: Mapping[str, str]  # As `protocol_terms` gives it.
    cells: Mapping[CellKey, Cell]
    best: Mapping[CellKey, Sequence[Cell]]  # For some of those, the cells of better versions.
    varieties: Sequence[str]  # They stay required, even if the corpus has lost one.
    judge: str = ""  # The key of the judge that graded it, if one did.
    misjudged: Sequence[str] = ()  # The varieties on which people have proven that judge unfair.
    left_out: str = ""  # How many of its items the corpus lacks, if they could hide a drop.


class Past(NamedTuple):
    """A version as it was judged on another edition of the corpus. It can be a baseline."""

    name: str
    version: ModelVersion
    digest: str
    cells: Mapping[CellKey, Cell]
    verdict: str
    is_signed: bool
    is_same: bool  # It is the model that answers here as that version.
    is_repeated: bool  # That has also answered all of these items here.


@dataclass(frozen=True, eq=False)
class Evidence:
    """A corpus's items and answers. They are arranged when first used, so pass one object on."""

    corpus: Corpus
    items: pd.DataFrame
    predictions: pd.DataFrame
    edits: pd.DataFrame | None
    models: Mapping[str, ModelVersion]
    # Cells whose questions have since changed. They have no rows, and must not be overlooked.
    outdated: Sequence[CellKey] = ()
    saved: Saved | None = None
    past: Sequence[Past] = ()  # Oldest first.
    seen: pd.DataFrame = field(default_factory=lambda: table([], SEEN_COLUMNS))
    skipped: pd.DataFrame = field(default_factory=lambda: table([], SKIPPED_COLUMNS))

    @cached_property
    def subsets(self) -> dict[str, SubsetItems]:
        has_labels = any(task.has_labels for task in self.corpus.tasks)
        return read_subsets(
            self.items, has_labels=has_labels, sheet_subsets=self.corpus.sheet_subsets
        )

    @cached_property
    def cells(self) -> dict[CellKey, Cell]:
        cells = read_cells(self.predictions, self.subsets, self.corpus.metrics)
        for names, seen in self.seen.groupby(list(CellKey._fields)):
            cell = cells.get(CellKey(*names))
            if cell:
                cells[cell.key] = replace(cell, seen=cell.items.clip_ids.isin(seen["clip_id"]))
        return cells

    @cached_property
    def comparable(self) -> Mapping[CellKey, Cell]:
        saved = chain(self.saved.cells.values(), *self.saved.best.values()) if self.saved else ()
        earlier = (cell for past in self.past for cell in past.cells.values())
        return {**self.cells, **{cell.key: cell for cell in chain(saved, earlier)}}

    @cached_property
    def turns(self) -> dict[str, Turns]:
        """By subset, when each of its items is asked."""
        order = asking_order(self.items, self.corpus)
        sources = {name: subset.source for name, subset in self.subsets.items()}
        return {
            name: turns_in(order, name, subset.clip_ids, sources)
            for name, subset in self.subsets.items()
        }

    @cached_property
    def given_items(self) -> pd.DataFrame:
        """Those of the corpus's own files: no rewrite, and none from a sheet."""
        items = self.items
        return items[(items["source"] == "") & ~items["subset"].isin(self.corpus.sheet_subsets)]

    @cached_property
    def native(self) -> list[str]:
        return [name for name, subset in self.subsets.items() if not subset.source]

    @cached_property
    def has_pairs(self) -> bool:
        """Whether its corpus gives the same item in several varieties."""
        return "pair_id" in self.items and bool((self.items["pair_id"] != "").any())

    @cached_property
    def graded_by_people(self) -> list[str]:
        """The models of whose replies people have graded some."""
        graded = (
            key.model
            for key, cell in self.cells.items()
            if cell.grading and not np.isnan(cell.grading.given).all()
        )
        return list(dict.fromkeys(graded))

    @cached_property
    def versions(self) -> dict[str, ModelVersion]:
        """The models that have answers here, oldest first."""
        versions = [self.version(name) for name in {key.model for key in self.cells}]
        versions.sort(key=lambda version: (version.registered_at, version.name))
        return {version.name: version for version in versions}

    def take_over(self, earlier: "Evidence") -> None:
        """Use what was arranged and measured there, if the items and the answers are the same."""
        tables = ("items", "predictions", "seen")
        are_equal = (getattr(self, name).equals(getattr(earlier, name)) for name in tables)
        if self.corpus == earlier.corpus and all(are_equal):
            for name in vars(earlier).keys() & {"subsets", "cells"}:
                vars(self)[name] = vars(earlier)[name]

    def version(self, name: str) -> ModelVersion:
        """A model's version. One that is not in `models` is an import."""
        known = self.models.get(name) or self._past_versions.get(name)
        return known or ModelVersion(name=name, family=name, kind="import", source=name)

    def cells_of(self, model: str) -> list[Cell]:
        return self._cells_by_model.get(model, [])

    def asked(self, model: str) -> list[CellKey]:
        outdated = [key for key in self.outdated if key.model == model]
        earlier = [key for past in self.past if past.name == model for key in past.cells]
        return [*(cell.key for cell in self.cells_of(model)), *outdated, *earlier]

    def reference(self, named: str = "") -> Reference:
        return Reference(named) if named else self._usual_reference

    @cached_property
    def _usual_reference(self) -> Reference:
        return corpus_reference(self.corpus, "", self.items)

    @cached_property
    def _past_versions(self) -> dict[str, ModelVersion]:
        return {
            name: version.model_copy(
                update={"name": name, "gave_up": "", "former_names": (version.signed_name,)}
            )
            for name, version, *_ in self.past
        }

    @cached_property
    def _cells_by_model(self) -> dict[str, list[Cell]]:
        grouped: dict[str, list[Cell]] = {}
        for key, cell in self.cells.items():
            grouped.setdefault(key.model, []).append(cell)
        return grouped
