"""All that an audit is given, as one table of decisions: a table, a log, or several of them.

Where another tool's log leaves a choice open, the user is asked.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from mmd3_assets.audit.kinds import refuse_misplaced, require_one_kind
from mmd3_assets.audit.rows import slice_key, slice_keys_in
from mmd3_assets.audit.scores import read_scores
from mmd3_assets.audit.transcripts import with_word_errors
from mmd3_assets.errors import InputError
from mmd3_assets.files.encoding import beside_main_file
from mmd3_assets.files.fields import text_keys
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.logs.opening import opened_log
from mmd3_assets.logs.samples import RUN, SCORE, Log, LogTable, log_table
from mmd3_assets.reviews.sources import (
    Source,
    decision_filters,
    decision_titles,
    decisions_source,
    is_in_use,
    reviews_source,
    with_categories,
    with_slices,
)
from mmd3_assets.reviews.votes import (
    positions_in,
    read_votes,
    refuse_rival_key,
    require_ids,
    unlabelled_notes,
)
from mmd3_assets.settings.policies import AuditPolicy, ReviewColumn

_USUAL_SLICES = ("audit_slice", "variety")
_WHERE = "where: "
# With one of these, a log's own scores are not audited.
_ANSWERS = ("predicted", "probability", "transcript")


class DecisionsFile(NamedTuple):
    path: Path
    slice: str = ""  # Of all its rows.

    @classmethod
    def of(cls, text: str | Path) -> "DecisionsFile":
        """Read an argument of the form FILE or SLICE=FILE."""
        name, equals, file = str(text).partition("=")
        is_named = equals and name and file and not Path(text).exists() and "/" not in name
        return cls(Path(file).expanduser(), name.strip()) if is_named else cls(Path(text))


DecisionsOrigin: TypeAlias = Sequence[DecisionsFile] | pd.DataFrame


def title_of(files: Sequence[DecisionsFile]) -> str:
    return listed([file.path.name for file in files], 2)


def read_decisions(origin: DecisionsOrigin, policy: AuditPolicy) -> Source:
    require_one_kind(policy)
    if isinstance(origin, pd.DataFrame):
        source = _table(origin, policy, needs_slices=True)
    else:
        source = _files(origin, policy)
    _refuse_mixed_runs(source, policy)
    refuse_misplaced(source, policy)
    if policy.transcript_column:
        source = with_word_errors(source, policy)
    source = with_categories(_without_unwanted_texts(source, policy), policy)
    if source.score_name:
        if source.rows["score"].isna().all():
            raise InputError(f"{source.path}: no row has a value for {source.score_name}.")
        if policy.score_range:  # A figure under the score's bare name must mean what that says.
            worst, best = policy.score_range
            name = f"score ({source.score_name}: {worst:g} worst, {best:g} best)"
            source = replace(source, score_name=name)
    if source.score_name or "item" in source.rows:
        return _with_repeats(source)
    source.require_unique("id")
    return source


def votes_on(
    decided: DecisionsOrigin,
    decisions: Source,
    origin: Path | pd.DataFrame,
    policy: AuditPolicy,
    reviewer: str = "",
) -> tuple[pd.DataFrame, list[str]]:
    """The votes in a table of reviews, and notes on them. `decisions` was read from `decided`."""
    require_ids(decisions)
    if decisions.score_name:
        raise InputError(f"{decisions.path}: votes are on labels, and this audit is of a score.")
    # An annotation tool adds an id of its own, so the key that was named comes first.
    key: dict[ReviewColumn, str] = {}
    if "id" in policy.columns:
        key["id"] = str(policy.columns["id"])
    with beside_main_file(origin, "the decisions too"):
        source = reviews_source(origin, key | policy.review_columns, policy.encoding)
    ids = decisions.rows["id"]
    votes = read_votes(source, ids, reviewer=reviewer, keep_rationales=not policy.no_text)
    if len(votes) and (positions_in(ids, votes["id"]) < 0).all():
        raise source.error(
            votes.index[0],
            f"the id {shown(votes['id'].iloc[0])} is not in {decisions.path}, and neither is that "
            "of any other vote. Are these the reviews of those decisions?",
        )
    if not decisions.parts and "item" not in decisions.rows:
        table = decided if isinstance(decided, pd.DataFrame) else decided[0].path
        refuse_rival_key((table, decisions), (origin, source), votes, policy)
    return votes, unlabelled_notes(source)


def _files(files: Sequence[DecisionsFile], policy: AuditPolicy) -> Source:
    if not files:
        raise InputError("There is no file to audit.")
    for path, times in Counter(file.path.resolve() for file in files).items():
        if times > 1:
            raise InputError(f"{path} is given more than once.")
    needs_slices = len(files) == 1 and not files[0].slice
    sources = [_file(file, policy, needs_slices=needs_slices) for file in files]
    for source, name in zip(sources, _slice_names(files, sources), strict=True):
        if name:
            source.rows["audit_slice"] = name
    return sources[0] if len(sources) == 1 else _joined(sources, title_of(files))


def _file(given: DecisionsFile, policy: AuditPolicy, *, needs_slices: bool) -> Source:
    if given.slice and "audit_slice" in policy.columns:
        raise InputError(f"{given.path} is named {given.slice}. Leave out that or --slice-column.")
    with opened_log(given.path, policy.encoding) as log:
        if log:
            return _log_source(log, given.path, policy, needs_slices=needs_slices)
    return _table(given.path, policy, needs_slices=needs_slices)


def _table(origin: Path | pd.DataFrame, policy: AuditPolicy, *, needs_slices: bool) -> Source:
    source = decisions_source(origin, policy, needs_slices=needs_slices)
    name = policy.score_column
    if not name:
        return source
    scores = read_scores(source, name, policy.score_range)
    return source.with_rows(source.rows.assign(score=scores, errored=False), score_name=name)


def _slice_names(files: Sequence[DecisionsFile], sources: Sequence[Source]) -> list[str]:
    """The slice of all rows of each file, or "" where its rows name their own.

    A file without slices is one, named by its task, else by its own name, else by its folder.
    """
    is_unnamed = [
        not file.slice and "audit_slice" not in source.rows
        for file, source in zip(files, sources, strict=True)
    ]
    if not any(is_unnamed):
        return [file.slice for file in files]
    for names in (
        [source.task for source in sources],
        [file.path.name.removesuffix(".gz").rpartition(".")[0] for file in files],
        [file.path.resolve().parent.name for file in files],
    ):
        if all(names) and len(set(map(slice_key, names))) == len(names):
            return [
                name if needs_name else file.slice
                for file, name, needs_name in zip(files, names, is_unnamed, strict=True)
            ]
    raise InputError(
        f"Nothing tells the files' slices apart. Name each, as in en-US={files[0].path}"
    )


def _joined(sources: Sequence[Source], title: str) -> Source:
    scores = {source.score_name or "labels" for source in sources}
    if len(scores) > 1:
        raise InputError(
            f"{title}: they are scored differently, by {listed(sorted(scores))}. "
            "Choose one score with --score-column."
        )
    rows = pd.concat([source.rows for source in sources], ignore_index=True)
    texts = rows.select_dtypes("str").columns.difference([n for n in rows if n.startswith(RUN)])
    rows[texts] = rows[texts].fillna("")
    if "errored" in rows:
        rows["errored"] = rows["errored"].fillna(False).astype(bool)
    if "item" not in rows and not sources[0].score_name and not rows["id"].is_unique:
        rows["id"] = rows["audit_slice"] + ":" + rows["id"]
    return Source(
        Path(title),
        rows,
        sources[0].titles,
        notes=[note for source in sources for note in source.notes],
        doubts=[doubt for source in sources for doubt in source.doubts],
        is_numbered=any(source.is_numbered for source in sources),
        score_name=sources[0].score_name,
        parts=[(source.path, source.rows.index) for source in sources],
    )


def _without_unwanted_texts(source: Source, policy: AuditPolicy) -> Source:
    """Drop empty text keys, and under no_text the texts, so that no output can hold a message."""
    rows = source.rows
    if policy.no_text:
        rows = rows.drop(columns=["text", "answer", "said", "heard"], errors="ignore")
    if "text_key" in rows and (rows["text_key"] == "").all():
        rows = rows.drop(columns="text_key")
    return source.with_rows(rows)


def _with_repeats(source: Source) -> Source:
    """Give the repeats of an item ids of their own, and one cluster."""
    rows = source.rows
    notes = list(source.notes)
    keys = slice_keys_in(rows)
    turn = rows.groupby([keys, "id"]).cumcount()
    repeat = ("#" + (turn + 1).astype("str")).where(turn > 0, "")
    item = rows.get("item", rows["id"])
    has_repeats = bool(pd.DataFrame({"slice": keys, "item": item}).duplicated().any())
    changed = {"id": (keys + ":").where(keys != "", "") + rows["id"] + repeat}
    if has_repeats:
        given = rows.get("cluster", item)
        changed["cluster"] = given.where(given != "", item)
        # A table that was joined to a log has no items, only ids.
        repeats = rows.groupby([keys, item.where(item != "", rows["id"])])
        changed["repeat_of"] = repeats.ngroup().astype("str")
        notes.append("The repeats of an item count as one cluster.")
    if "pair_id" in rows:
        changed["pair_id"] = (rows["pair_id"] + repeat).where(rows["pair_id"] != "", "")
    return source.with_rows(rows.assign(**changed), notes=notes, has_repeats=has_repeats)


def _log_source(log: Log, path: Path, policy: AuditPolicy, *, needs_slices: bool) -> Source:
    titles = decision_titles(policy) | {_WHERE + title: title for title in policy.where}
    guesses = {} if "audit_slice" in policy.columns else {f"usual {n}": n for n in _USUAL_SLICES}
    categories = {f"usual {title}": title for title in _category_fields(log, policy)}
    table = log_table(log, path, titles | guesses | categories)
    if (table.rows["errored"] != "").all():
        raise InputError(f"{path}: every one of its samples met an error. Run them again.")
    offered = f"Its fields: {listed(table.fields, 30)}."
    absent = [name for name in table.missing if name in titles]
    if absent:
        raise InputError(f"{path}: no sample has {titles[absent[0]]}. {offered}")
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
            f"each variety. {offered}"
        )
    rows = rows.assign(errored=rows["errored"] != "", id=rows.get("id", rows["name"]))
    present = [name for name in categories if name not in table.missing]
    if present:
        rows["category"] = rows[present[0]]
    if "text" in rows:  # The user's field serves where the log shows no prompt.
        rows["text_key"] = rows["text_key"].where(rows["text_key"] != "", text_keys(rows["text"]))
    else:
        rows["text"] = rows["logged text"]
    rows = rows.drop(columns="logged text").assign(log=str(path), setup=log.setup or str(path))
    doubts = [f"{path.name} cannot give a pass: {log.doubt}."] if log.doubt else []
    source = Source(path, rows, table.fields, doubts=doubts, task=log.task)
    _refuse_doubled_turns(source, log)
    answers = {name: rows[name].mask(rows["errored"], "") for name in _ANSWERS if name in rows}
    if answers:
        return source.with_rows(rows.assign(**answers))
    return _scored(source, log, table, policy)


def _category_fields(log: Log, policy: AuditPolicy) -> list[str]:
    """Where the user's own field `category` may be. promptfoo keeps such fields in two places."""
    titles = dict.fromkeys([f"{log.holder}.category", "metadata.category"])
    return [title for title in titles if not is_in_use(title, policy)]


def _refuse_mixed_runs(source: Source, policy: AuditPolicy) -> None:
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
    setups = rows.groupby([slice_keys_in(rows), "item"])["setup"].transform("nunique")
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
