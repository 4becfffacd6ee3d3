"""An audit's decisions as a file that can be committed. It holds ids and labels, and no text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import pandas as pd
from pydantic import model_validator

from mmd3_assets.audit.history import History
from mmd3_assets.errors import InputError
from mmd3_assets.files.documents import Document, read_document

_TEXTS = ("id", "audit_slice", "reviewed", "predicted", "cluster")
_Row = tuple[str, str, str, str, str, float | None]


class AuditBaseline(Document):
    kind: Literal["mmd3 audit baseline"] = "mmd3 audit baseline"
    columns: tuple[
        Literal["id", "audit_slice", "reviewed", "predicted", "cluster", "confidence", "score"], ...
    ]
    rows: list[_Row]
    best: tuple[list[_Row], ...] = ()  # Of earlier versions, for the slices where they did better.

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.columns not in ((*_TEXTS, "confidence"), (*_TEXTS, "score")) or not self.rows:
            raise ValueError("it lacks columns or rows")
        if any(len({row[0] for row in rows}) < len(rows) for rows in (self.rows, *self.best)):
            raise ValueError("it has an id twice")
        return self


def saved_baseline(outcomes: pd.DataFrame, best: Sequence[pd.DataFrame]) -> bytes:
    """The content of a baseline file. Clusters are numbered, since they may name people."""
    columns = [*_TEXTS, "score" if "score" in outcomes else "confidence"]

    def plain(rows: pd.DataFrame) -> list[object]:
        numbers = pd.Series(pd.factorize(rows["cluster"])[0], rows.index).astype("str")
        clusters = numbers.where(rows["cluster"] != "", "")
        rows = rows.assign(cluster=clusters).reindex(columns=columns)
        return rows.astype(object).where(rows.notna(), None).to_numpy().tolist()

    document = {"columns": columns, "rows": plain(outcomes), "best": [*map(plain, best)]}
    return AuditBaseline.model_validate(document).as_bytes()


def named_outcomes(path: Path) -> tuple[str, pd.DataFrame, list[pd.DataFrame]]:
    """What `--baseline` names, a file or a folder: its name, its decisions, and better ones."""
    if path.is_file():
        saved = read_document(path, AuditBaseline, "a baseline from `mmd3 audit --save-baseline`")
        types = dict.fromkeys(_TEXTS, "str") | {saved.columns[-1]: "float64"}
        columns = list(types) if "confidence" in types else [*types, "confidence"]

        def typed(rows: list[_Row]) -> pd.DataFrame:
            return pd.DataFrame(rows, columns=saved.columns).astype(types).reindex(columns=columns)

        return path.name, typed(saved.rows), [typed(rows) for rows in saved.best]
    history = History.in_folder(path)
    version = history.latest()
    if version is None:
        raise InputError(
            f"The baseline {path} holds no decisions. It must be a file from --save-baseline, or "
            "the --output folder of an audit; if an older release wrote it, run that audit again."
        )
    return f"the audit in {path.name}", history.outcomes(version), []
