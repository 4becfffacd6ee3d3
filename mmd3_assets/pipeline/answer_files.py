"""Read a file of answers that were made elsewhere, and check it against a corpus's questions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

import pandas as pd

from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field, flags_in, one_of
from mmd3_assets.files.mapper import text_rows, typed_rows
from mmd3_assets.files.reading import Table
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.hosted.completions import Completion
from mmd3_assets.reviews.labels import MAY_MEAN_MISSING
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import Status, subset_order

_KEY = ["subset", "task", "clip_id"]
_NAMED_ROWS = 8


class AnswerFile(NamedTuple):
    answers: pd.DataFrame  # subset, task, clip_id, answer (not normalised), status.
    notices: list[str]


def read_answers(path: Path | str, questions: pd.DataFrame, encoding: str = "") -> AnswerFile:
    """One answer for each question that the file covers, or `InputError`.

    `questions` has clip_id, subset, task, split and question_hash for every item and task.
    """
    table = text_rows(Path(path), _fields(questions), encoding=encoding)
    return _checked(table, questions)


def read_suite_answers(
    path: Path, questions: Mapping[str, pd.DataFrame], encoding: str = ""
) -> dict[str, AnswerFile]:
    """By corpus. A row's task tells its corpus, and where several have that task, its `corpus`."""
    fields = [*_fields(pd.concat(questions.values()), may_imply=False), Field("corpus")]
    table = text_rows(path, fields, encoding=encoding)
    corpora: dict[str, list[str]] = {}  # By task.
    for name, asked in questions.items():
        for task in asked["task"].unique():
            corpora.setdefault(task, []).append(name)
    tasks = table.parsed("task", one_of(sorted(corpora)))
    owners = tasks.map({task: names[0] for task, names in corpora.items()})
    for task, names in corpora.items():
        has_task = tasks == task
        if len(names) > 1 and has_task.any():
            if "corpus" not in table.rows:
                raise table.error(
                    has_task.idxmax(),
                    f"{listed(names)} share the task {task}. Add a corpus column.",
                )
            shared = replace(table, rows=table.rows[has_task])
            owners[has_task] = shared.parsed("corpus", one_of(names))
    return {
        str(name): _checked(replace(table, rows=rows), questions[name])
        for name, rows in table.rows.groupby(owners)
    }


def _checked(table: Table, questions: pd.DataFrame) -> AnswerFile:
    rows = typed_rows(table, _fields(questions)).rows
    is_free = rows["task"].isin([name for name, task in TASKS.items() if task.is_free])
    is_open = is_free & (table.rows.get("status", "") == "")
    rows.loc[is_open, ["answer", "status"]] = _as_provider_ended(rows[is_open])
    if "subset" not in rows:
        rows["subset"] = rows["clip_id"].map(questions.set_index("clip_id")["subset"])
        table.refuse(rows["subset"].isna(), "the id must be one of this corpus", rows["clip_id"])
    repeated = rows.duplicated([*_KEY, "answer", "status"])
    answers = rows[~repeated]
    problems = [*_foreign_answers(rows, questions), *_conflicts(answers)]
    if problems:
        raise InputError(f"{table.path}: {' '.join(problems)} Nothing was imported.")
    notices = [
        *_notice("Rows that repeat an earlier answer, counted once", rows[repeated]),
        *_notice(
            "Empty answers, which get the worst score",
            answers[(answers["answer"] == "") & (answers["status"] == "ok")],
        ),
    ]
    return AnswerFile(answers[[*_KEY, "answer", "status"]].reset_index(drop=True), notices)


def _as_provider_ended(rows: pd.DataFrame) -> pd.DataFrame:
    """The answer and status of free replies, by the `refusal` and `finish_reason` beside them."""
    flags = flags_in(rows["refusal"].mask(rows["refusal"].str.lower().isin(MAY_MEAN_MISSING), ""))
    endings = {text: Completion(finish_reason=text) for text in rows["finish_reason"].unique()}
    is_cut = rows["finish_reason"].isin([text for text, end in endings.items() if end.is_cut_off])
    filtered = [text for text, end in endings.items() if end.is_filtered]
    is_refused = flags.fillna(True).astype(bool) | rows["finish_reason"].isin(filtered)
    # OpenAI puts the words of a refusal in place of a flag, and leaves the content empty.
    answers = rows["answer"].mask(flags.isna() & (rows["answer"] == ""), rows["refusal"])
    statuses = rows["status"].mask(is_cut, "truncated").mask(is_refused, "refused")
    return pd.DataFrame({"answer": answers, "status": statuses})


def _fields(questions: pd.DataFrame, *, may_imply: bool = True) -> list[Field]:
    """With one task a file need not name it, nor the subset where an id tells it."""
    tasks = sorted(questions["task"].unique())
    subsets = sorted(questions["subset"].unique(), key=subset_order)
    implies_task = may_imply and len(tasks) == 1
    implies_subset = implies_task and questions["clip_id"].is_unique
    replies = ["reply"] if any(TASKS[task].is_free for task in tasks) else []
    return [
        Field("clip_id", ("clip_identifier", "id"), required=True, filled=True),
        Field(
            "subset",
            ("variety", "locale"),
            required=not implies_subset,
            parser=one_of(subsets, key=variety_key),
        ),
        Field(
            "task",
            required=not implies_task,
            default=tasks[0] if implies_task else None,
            parser=one_of(tasks),
        ),
        Field(
            "answer", ("prediction", "response", "completion", "output", *replies), required=True
        ),
        Field("question_hash", default=""),
        Field("status", default="ok", parser=one_of(get_args(Status))),
        Field("refusal", ("refused",), default=""),
        Field("finish_reason", ("stop_reason",), default=""),
    ]


def _foreign_answers(rows: pd.DataFrame, questions: pd.DataFrame) -> Iterator[str]:
    hashes = questions.set_index(_KEY)["question_hash"]
    keys = pd.MultiIndex.from_frame(rows[_KEY])
    known = keys.isin(hashes.index)
    expected = hashes.reindex(keys).to_numpy()
    changed = (
        known & (rows["question_hash"] != "") & (rows["question_hash"].str.lower() != expected)
    )
    yield from _notice("Unknown ids, which this corpus does not have in that subset", rows[~known])
    yield from _notice(
        "Answers to another corpus's questions, as question_hash differs", rows[changed]
    )
    if changed.any() or not known.all():
        yield "Use the --corpus and the settings with which the questions were exported."


def _conflicts(answers: pd.DataFrame) -> Iterator[str]:
    conflicting = answers[answers.duplicated(_KEY, keep=False)]
    if len(conflicting):
        side_by_side = conflicting.sort_values(_KEY, kind="stable")
        yield from _notice("Duplicate ids with different answers", side_by_side)
        yield "Keep one answer for each clip_id, subset and task."


def _notice(title: str, rows: pd.DataFrame) -> Iterator[str]:
    if len(rows):
        named = [
            f"row {row.Index} {shown(row.clip_id)} ({row.subset} {row.task})"
            for row in rows.head(_NAMED_ROWS).itertuples()
        ]
        rest = f" and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
        yield f"{title}: {', '.join(named)}{rest}."
