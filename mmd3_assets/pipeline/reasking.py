"""Ask a function with no revision again, to see whether its stored replies still hold."""

from collections.abc import Mapping
from enum import Enum, auto

import pandas as pd

from mmd3_assets.models.asking import Request, asker_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.answers import asking
from mmd3_assets.pipeline.holds import answer_cells, confirm, doubt_line
from mmd3_assets.pipeline.models import open_model
from mmd3_assets.pipeline.workspace import Scope, Workspace

_Question = tuple[str, ...]
_QUESTION = ["subset", "task", "clip_id", "question_hash"]


class Likeness(Enum):
    SAME = auto()
    UNSURE = auto()  # None differs, but some got no reply or lie beyond the limit.
    DIFFERENT = auto()


def compare_replies(
    work: Workspace, version: ModelVersion, scopes: Mapping[str, Scope]
) -> Likeness:
    """`scopes` is by problem. The new replies are kept for this command, so none is asked twice."""
    earlier = _earlier_replies(work, version)
    if not earlier or not scopes:
        return Likeness.SAME
    due = {q: request for q, request in _requests(work, version, scopes).items() if q in earlier}
    asked = due
    if work.order.scope and work.order.scope.limit:
        drawn = _requests(work, version, dict.fromkeys(scopes, work.order.scope))
        asked = {question: request for question, request in due.items() if question in drawn}
    doubt_line(work, version)
    ask = asker_of(open_model(work, version), work.store, version.name)
    replies = zip(asked, ask(list(asked.values())), strict=True)
    now = {question: reply.raw for question, reply in replies if reply.status != "failed"}
    if any(raw != earlier[question] for question, raw in now.items()):
        return Likeness.DIFFERENT
    if len(now) < len(due):
        return Likeness.UNSURE
    confirm(work, version)
    return Likeness.SAME


def _earlier_replies(work: Workspace, version: ModelVersion) -> dict[_Question, str]:
    """On every corpus, since an edited DataFrame is another one with the same questions."""
    replies: dict[_Question, str] = {}
    for cell in answer_cells(work.store, version):
        rows = work.store.tables.read(cell).query("status != 'failed'")
        replies.update(zip(_questions(rows), rows["raw"], strict=True))
    return replies


def _requests(
    work: Workspace, version: ModelVersion, scopes: Mapping[str, Scope]
) -> dict[_Question, Request]:
    items, requests, _ = asking(work, version, scopes)
    return dict(zip(_questions(items), requests, strict=True))


def _questions(rows: pd.DataFrame) -> list[_Question]:
    return list(zip(*(rows[name].tolist() for name in _QUESTION), strict=True))
