"""Another tool's log as decisions. Where the log leaves a choice open, the user is asked."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from mmd3_assets.audit.score_cells import read_scores
from mmd3_assets.audit.slicing import slice_key
from mmd3_assets.errors import InputError
from mmd3_assets.files.values import text_keys
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.logs.samples import Log
from mmd3_assets.logs.tabling import RUN, SCORE, LogTable, log_table, no_such_field
from mmd3_assets.reviews.categories import is_in_use
from mmd3_assets.reviews.sources import Source, decision_filters, decision_titles, with_slices
from mmd3_assets.settings.audit import AuditPolicy

_USUAL_SLICES = ("audit_slice", "variety")
_WHERE = "where: "


def log_source(log: Log, path: Path, policy: AuditPolicy, *, needs_slices: bool) -> Source:
    titles = decision_titles(policy) | {_WHERE + title: title for title in policy.where}
    guesses = {} if "audit_slice" in policy.columns else {f"usual {n}": n for n in _USUAL_SLICES}
    categories = {f"usual {title}": title for title in _category_fields(log, policy)}
    table = log_table(log, path, titles | guesses | categories)
    if (table.rows["errored"] != "").all():
        raise InputError(f"{path}: every one of its samples met an error. Run them again.")
    absent = [name for name in table.missing if name in titles]
    if absent:
        raise no_such_field(path, table, titles[absent[0]])
    rows = table.rows
    for choice in decision_filters(policy):
        rows = rows[choice.keeps(rows[_WHERE + choice.title], path)]
    rows = with_slices(rows)
    usual = [name for name in guesses if name not in table.missing]
    if usual:
        rows["audit_slice"] = rows[usual[0]]
    elif guesses and needs_slices:
        raise InputError(
            f"{path}: name the field that holds the variety with --slice-column, or give a log for "
            f"each variety. Its fields: {listed(table.fields, 30)}."
        )
    rows = rows.assign(errored=rows["errored"] != "", id=rows.get("id", rows["name"]))
    present = [name for name in categories if name not in table.missing]
    if present:
        rows["category"] = rows[present[0]]
    if "text" in rows:  # The user's field serves where the log shows no prompt.
        rows["text_key"] = rows["text_key"].where(rows["text_key"] != "", text_keys(rows["text"]))
    else:
        rows["text"] = rows["own text"]
    rows = rows.rename(columns={"own answer": "answer", "own expected": "expected"})
    rows = rows.drop(columns="own text")
    rows["log"] = str(path)
    rows["setup"] = log.setup or str(path)
    doubts = [f"{path.name} cannot give a pass: {log.doubt}."] if log.doubt else []
    source = Source(path, rows, table.fields, doubts=doubts, task=log.task)
    _refuse_doubled_turns(source, log)
    if "predicted" in rows:
        return source.with_rows(rows.assign(predicted=rows["predicted"].mask(rows["errored"], "")))
    return _scored(source, log, table, policy)


def _category_fields(log: Log, policy: AuditPolicy) -> list[str]:
    """Where the user's own field `category` may be. promptfoo keeps such fields in two places."""
    titles = dict.fromkeys([f"{log.holder}.category", "metadata.category"])
    return [title for title in titles if not is_in_use(title, policy)]


def refuse_mixed_runs(source: Source, policy: AuditPolicy) -> None:
    """Refuse samples of several runs, unless those are the slices: one could cover for another."""
    rows = source.rows
    sliced = str(policy.columns.get("audit_slice", ""))
    for column in (name for name in rows if name.startswith(RUN)):
        field = column.removeprefix(RUN)
        values = rows[column].dropna().unique().tolist()
        is_sliced = re.search(rf"\b{field}\b", sliced, re.IGNORECASE)
        if is_sliced and rows.groupby("audit_slice")[column].nunique().max() == 1:
            continue
        if len(values) > 1:
            example = shlex.quote(f"{field}={values[0][:60]}")
            raise InputError(
                f"{source.path}: the samples have more than one {field}: "
                f"{listed([*map(shown, values)], 10)}. Choose one, as in --where {example}."
            )
    if len(source.parts) > 1 and "setup" in rows:
        _refuse_rival_logs(rows[rows["setup"] != ""])


def _refuse_rival_logs(rows: pd.DataFrame) -> None:
    """Refuse two logs of the same items, unless they show that they were made alike."""
    slices = rows["audit_slice"].map(slice_key)
    setups = rows.groupby([slices, "item"])["setup"].transform("nunique")
    rivals = rows.loc[setups > 1, "log"].unique()
    if len(rivals):
        raise InputError(
            f"{listed(rivals.tolist())} answer the same items, and may be of different models, "
            "prompts or settings. Audit each by itself."
        )


def _refuse_doubled_turns(source: Source, log: Log) -> None:
    rows = source.rows
    runs = [name for name in rows if name.startswith(RUN)]
    source.refuse(
        rows.duplicated(["turn", *runs]) & (rows["turn"] != ""),
        f"this sample is there twice, and the log does not say how they differ. {log.if_doubled}",
    )


def _scored(source: Source, log: Log, table: LogTable, policy: AuditPolicy) -> Source:
    rows = source.rows
    name = policy.score_column
    if not name:
        name = _only_score(source)
        rows = rows.assign(score=rows[SCORE + name])
    source = source.with_rows(rows.assign(score=rows["score"].mask(rows["errored"], "")))
    is_standard = bool(re.fullmatch(log.standard_scores, name, re.IGNORECASE))
    scores = read_scores(source, name, policy.score_range, is_standard=is_standard)
    scores = scores.mask(rows["errored"], 0) if log.errors_fail else scores
    is_whole = len(rows) == len(table.rows) and not policy.score_range
    notes = _beside_reported(source.path, log, name, scores) if is_whole else ()
    return source.with_rows(rows.assign(score=scores), score_name=name, notes=list(notes))


def _only_score(source: Source) -> str:
    names = [
        column.removeprefix(SCORE)
        for column in source.rows
        if column.startswith(SCORE) and (source.rows[column] != "").any()
    ]
    if not names:
        raise InputError(
            f"{source.path}: no sample was scored, as when there are no scorers or assertions."
        )
    if len(names) > 1:
        raise InputError(
            f"{source.path}: it has the scores {listed(names, 20)}. Choose one with --score-column."
        )
    return names[0]


def _beside_reported(path: Path, log: Log, name: str, scores: pd.Series) -> Iterator[str]:
    reported = log.reported.get(name)
    if reported is not None and abs(reported - scores.mean()) > 5e-5:
        yield (
            f"{path.name} reports {reported:.2%} for {name}, and its samples have a mean of "
            f"{scores.mean():.2%}. mmd3 weighs every epoch alike, and counts no error as right."
        )
