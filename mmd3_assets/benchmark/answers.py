"""The rows in which a cell's answers are kept, and what is shown about them."""

from collections.abc import Sequence

import pandas as pd

from mmd3_assets.benchmark.questions import Problem
from mmd3_assets.benchmark.stage import Output, preview
from mmd3_assets.frames import table, text
from mmd3_assets.models.protocol import Reply, Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.tasks.answers import is_correct, read_answer
from mmd3_assets.tasks.prompts import build_request

NOT_APPLICABLE = "not applicable"  # The fact that says why a cell is empty.
# Nothing is scored here, so a corrected target or normalisation needs no model.
ANSWER_COLUMNS = text("subset task clip_id question_hash raw status reason")


def requests_for(version: ModelVersion, problem: Problem, items: pd.DataFrame) -> list[Request]:
    return [build_request(version, problem.task, t, problem.candidates) for t in items["text"]]


def answered(items: pd.DataFrame, replies: Sequence[Reply]) -> pd.DataFrame:
    """The items with their replies."""
    return items.assign(
        raw=[reply.raw for reply in replies],
        status=[reply.status for reply in replies],
        reason=[reply.reason for reply in replies],
    )


def with_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `answer` and `correct` to rows that have `raw`, `status`, `reason` and `target`."""
    read = {raw: read_answer(raw) for raw in rows["raw"].unique()}
    answers = [read[raw] for raw in rows["raw"].tolist()]
    unclosed = (rows["status"] == "ok") & pd.array([a is None for a in answers], dtype=bool)
    rows = rows.assign(
        answer=pd.array([answer or "" for answer in answers], dtype="str"),
        status=rows["status"].mask(unclosed, "truncated"),
        reason=rows["reason"].mask(unclosed, "its reasoning never ends"),
    )
    matches = list(map(is_correct, rows["answer"].tolist(), rows["target"].tolist()))
    return rows.assign(correct=(rows["status"] == "ok") & pd.array(matches, dtype=bool))


def answers_output(rows: pd.DataFrame, **notes: object) -> Output:
    """`rows` are items with their replies."""
    scored = with_answers(rows.astype(ANSWER_COLUMNS))
    counts = scored["status"].value_counts()
    facts = {
        "answers": len(scored),
        "correct": int(scored["correct"].sum()),
        **{status: int(counts.get(status, 0)) for status in ("truncated", "refused", "failed")},
    }
    shown = scored[["clip_id", "target", "answer", "status", "correct"]]
    return Output(
        {"rows": table(rows, ANSWER_COLUMNS)},
        facts=facts,
        previews={"preview": preview(shown)},
        notes=notes,
    )


def not_applicable(reason: str) -> Output:
    """An empty cell. Giving no output at all would make Dagster skip all that follows."""
    return Output({"rows": table([], ANSWER_COLUMNS)}, facts={NOT_APPLICABLE: reason})
