"""The decisions as integer codes, one for each row, so that all counting is array work.

A row's slice has one code, however its name was spelt.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mmd3_assets.audit.labels import Labels, LabelSide, label_cells, refuse_two_codings
from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import FileProblem
from mmd3_assets.files.fields import parse_numbers
from mmd3_assets.files.frames import NONE, Codes, Flags, Floats, counts, table
from mmd3_assets.reviews.labels import (
    Spellings,
    label_key,
    natural_order,
    scores_among,
    usual_spellings,
)
from mmd3_assets.reviews.sources import CROSS, Source
from mmd3_assets.reviews.votes import VOTE_TYPES, Consensus, positions_in, settle, under_versions
from mmd3_assets.settings.policies import AuditPolicy

_MAX_SLICES = 1_000
_MAX_LABELS = 2_000
_MAX_CELLS = 100_000  # Slices times labels.

NO_SLICE = "(no slice)"


@dataclass(frozen=True)
class AuditRows:
    source: Source
    policy: AuditPolicy
    slice_names: tuple[str, ...]  # NO_SLICE is last, where there are such rows.
    labels: Labels
    slice: Codes
    proposed: Codes  # What the model said, before any threshold. NONE where it abstained.
    given: Codes  # The reviewed column, before any vote.
    confidence: Floats  # NaN where none is given.
    consensus: Consensus
    votes: pd.DataFrame  # Those that count, with the position of their decision as `item`.
    is_empty: Flags  # A rejection, or an answer that went missing: the file cannot tell.
    notes: Sequence[str] = ()  # On how its cells were read.
    doubts: Sequence[str] = ()  # Readings that a pass must not rest on.
    score: Floats | None = None  # In an audit of scores, whose only labels are pass and fail.
    probability: Floats | None = None  # In an audit of a filter. NaN where it gave none.

    @property
    def truth(self) -> Codes:
        return self.consensus.label

    @property
    def disputed(self) -> Flags:
        return self.consensus.disputed

    @cached_property
    def reviewed_labels(self) -> list[int]:
        """The codes of the labels that reviewers used, disputed ones included."""
        codes = np.union1d(pd.unique(self.truth), self.consensus.options["label"].unique())
        return codes[codes != NONE].astype(np.int64).tolist()

    @property
    def errored(self) -> Flags:
        rows = self.source.rows
        return rows["errored"].to_numpy(bool) if "errored" in rows else np.zeros(len(rows), bool)

    @cached_property
    def pair(self) -> Codes | None:
        codes = self.codes_in("pair_id")
        return None if codes is None or (codes == NONE).all() else codes

    @cached_property
    def predicted(self) -> Codes:
        """What the model decided after the threshold. NONE for a rejected decision."""
        return np.where(self.confidence < self.policy.threshold, NONE, self.proposed)

    @cached_property
    def uncertain(self) -> Flags:
        return (self.predicted == NONE) | (self.confidence < self.policy.review_below)

    @property
    def right(self) -> Floats:
        """How right each row is, from 0 to 1. NaN for a row that does not count."""
        if self.score is not None:
            return self.score
        is_left_out = self.truth == NONE
        if self.probability is not None:
            is_left_out |= np.isnan(self.probability)
        return np.where(is_left_out, np.nan, self.predicted == self.truth)

    @cached_property
    def is_graded(self) -> bool:
        return self.is_speech or (self.score is not None and bool((self.score % 1 > 0).any()))

    @property
    def is_speech(self) -> bool:
        """Whether its scores stand for word errors, which the source has beside its words."""
        return bool(self.policy.transcript_column)

    @cached_property
    def by_slice(self) -> list[Codes]:
        return rows_by(self.slice, len(self.slice_names))

    @cached_property
    def named_slices(self) -> tuple[str, ...]:
        return tuple(name for name in self.slice_names if name != NO_SLICE)

    @cached_property
    def ids_without_slice(self) -> tuple[str, ...]:
        return tuple(self.source.rows["id"][self.slice == len(self.named_slices)].tolist())

    @cached_property
    def slice_keys(self) -> list[str]:
        return list(map(slice_key, self.named_slices))

    def slice_code(self, name: str) -> int:
        """A slice's code, or NONE. A crossed one can be named without spaces: en-US/chat."""
        spellings = (slice_key(name), slice_key(name.replace("/", CROSS)))
        keys = self.slice_keys
        return next((keys.index(key) for key in spellings if key in keys), NONE)

    def codes_in(self, column: str) -> Codes | None:
        """A code for each text in a column of the source, and NONE for an empty cell."""
        texts = self.source.rows.get(column)
        return None if texts is None else np.where(texts == "", NONE, pd.factorize(texts)[0])

    def per_slice(self, rows: Flags) -> Codes:
        return np.bincount(self.slice[rows], minlength=len(self.slice_names))


def rows_by(groups: Codes, count: int) -> list[Codes]:
    """The rows of each group, in order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, groups[order].searchsorted(np.arange(count)))[1:]


def named(names: tuple[str, ...], codes: Codes) -> pd.api.extensions.ExtensionArray:
    """The text of each code, and "" for NONE."""
    return pd.array([*names, ""], dtype="str").take(codes)


def code_rows(source: Source, votes: pd.DataFrame, policy: AuditPolicy) -> AuditRows:
    rows = source.rows
    if rows.empty:
        raise InputError(f"{source.path}: there are no rows.")
    if source.score_name:
        return _scored(source, policy)
    votes = under_versions(votes, policy.policy_versions)
    votes = votes.assign(item=positions_in(rows["id"], votes["id"])).query("item >= 0")
    if "reviewed" not in rows and votes.empty:
        raise InputError(
            f"{source.path}: the column reviewed is missing, and no vote applies to these "
            "decisions. Name the column with --reviewed-column, or pass votes with --reviews."
        )
    slice_names, slices = _slices(source)
    predicted = _spellings(source, "predicted", _MAX_LABELS)
    reviewed = _spellings(source, "reviewed", _MAX_LABELS)
    predicted, reviewed, voted, notes, doubts = label_cells(source, votes, predicted, reviewed)
    labels = Labels.of(predicted, [reviewed, voted], policy.reject_labels)
    _check_size(source, len(slice_names), len(labels.names))
    proposed, given, cast = map(labels.coded, (predicted, reviewed, voted))
    votes, cast = votes[cast != NONE], cast[cast != NONE]
    audited = AuditRows(
        source=source,
        policy=policy,
        slice_names=slice_names,
        labels=labels,
        slice=slices,
        proposed=proposed,
        given=given,
        confidence=_confidences(source, policy),
        consensus=settle(votes, votes["item"].to_numpy(), cast, given),
        votes=votes,
        is_empty=predicted.coded([not text for text in predicted.texts]) > 0,
        notes=notes,
        doubts=(*source.doubts, *doubts),
    )
    _check_codings(audited, cast)
    return audited


def _scored(source: Source, policy: AuditPolicy) -> AuditRows:
    slice_names, slices = _slices(source)
    names = ("fail", "pass")
    _check_size(source, len(slice_names), len(names))
    score = source.rows["score"].to_numpy(np.float64)
    truth = np.where(np.isnan(score), NONE, 1)
    votes = table([], VOTE_TYPES | counts("item"))
    no_codes = np.zeros(0, dtype=np.int64)
    return AuditRows(
        source=source,
        policy=policy,
        slice_names=slice_names,
        labels=Labels(names, {name: code for code, name in enumerate(names)}, boolean=False),
        slice=slices,
        proposed=(score == 1).astype(np.int64),
        given=truth,
        confidence=np.full(len(score), np.nan),
        consensus=settle(votes, no_codes, no_codes, truth),
        votes=votes,
        is_empty=np.zeros(len(score), dtype=bool),
        doubts=source.doubts,
        score=score,
    )


def _slices(source: Source) -> tuple[tuple[str, ...], Codes]:
    """The slices, each by its commonest spelling and with NO_SLICE last, and each row's code."""
    column = _spellings(source, "audit_slice", _MAX_SLICES)
    keys = ["" if text == NO_SLICE else slice_key(text) for text in column.texts]
    if not any(keys):
        raise InputError(f"{source.path}: audit_slice is empty in every row.")
    names = usual_spellings((key, *pair) for key, pair in zip(keys, column.counted(), strict=True))
    order = sorted(names, key=lambda key: (not key, natural_order(label_key(names[key])), key))
    codes = {key: code for code, key in enumerate(order)}
    shown_names = tuple(names[key] if key else NO_SLICE for key in order)
    return shown_names, column.coded([codes[key] for key in keys])


def _spellings(source: Source, name: str, most: int) -> Spellings:
    if name not in source.rows:
        return Spellings([""], np.zeros(len(source.rows), dtype=np.int64))
    distinct = source.rows[name].nunique()
    if distinct > 10 * most:  # Far more than stray spellings can explain.
        are_scores = name != "audit_slice" and scores_among(source.rows[name][:most].tolist())
        hint = "They are scores: apply your threshold." if are_scores else "Is it the right column?"
        raise InputError(
            f"{source.path}: {name} has {distinct:,} different values, and the limit is {most:,}. "
            f"{hint}"
        )
    return Spellings.of(source.rows[name])


def _check_size(source: Source, slices: int, labels: int) -> None:
    if slices > _MAX_SLICES or labels > _MAX_LABELS or slices * labels > _MAX_CELLS:
        raise InputError(
            f"{source.path}: it has {slices:,} slices and {labels:,} labels. The limits are "
            f"{_MAX_SLICES:,} slices, {_MAX_LABELS:,} labels and {_MAX_CELLS:,} pairs of them. "
            "Check the columns, or group the rare values."
        )


def _check_codings(audited: AuditRows, cast: Codes) -> None:
    source = audited.source
    votes = audited.votes
    proposed, given = audited.proposed, audited.given
    if (given == NONE).all() and not len(cast):
        raise InputError(f"{source.path}: reviewed is empty in every row, and there are no votes.")
    refuse = partial(refuse_two_codings, source, audited.labels.names)
    model = "the model's labels"
    items = votes["item"].to_numpy()
    slices = pd.Series(pd.Categorical.from_codes(audited.slice, audited.slice_names))
    reviewed = LabelSide("the reviewed ones", given, given)
    refuse(LabelSide(model, proposed, proposed), reviewed, slices)
    voted = LabelSide("the votes", cast, cast)
    for title, codes in (("the reviewed labels", given), (model, proposed)):
        refuse(LabelSide(title, codes[items], codes), voted, votes["reviewer"])


def _confidences(source: Source, policy: AuditPolicy) -> Floats:
    if "confidence" not in source.rows:
        if policy.threshold:
            raise InputError(f"{source.path}: a threshold is set, but no confidence column.")
        return np.full(len(source.rows), np.nan)
    return shares_in(source, source.rows["confidence"]).to_numpy(dtype=np.float64)


def shares_in(source: Source, texts: pd.Series) -> pd.Series:
    """A column of numbers from 0 to 1. Messages call it by its name."""
    try:
        values = parse_numbers(texts)
    except FileProblem as problem:  # Its row may be in any of several files.
        raise source.error(problem.row or 0, problem.cause) from problem
    source.refuse(
        (values < 0) | (values > 1 + 1e-6),  # A float32 softmax can overshoot.
        f"{texts.name} must be from 0 to 1, or a percentage with its % sign",
        texts,
    )
    return values


def slice_key(name: str) -> str:
    return CROSS.join(map(_part_key, name.split(CROSS)))


def slice_keys_in(rows: pd.DataFrame) -> pd.Series:
    names = rows["audit_slice"]
    return names.map({name: slice_key(name) for name in names.unique()})


def _part_key(name: str) -> str:
    """A name folded as a variety's is, unless its punctuation is a sign or a point: -1, 1.5, A-."""
    plain = label_key(name)
    is_figure = (
        not any(map(str.isalpha, plain)) or plain != plain.strip("-") or re.search(r" -\d", plain)
    )
    return plain if is_figure else variety_key(plain)
