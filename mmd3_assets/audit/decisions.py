"""The decisions as integer codes, one for each row, so that all counting is array work."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.audit.result import NO_SLICE
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.frames import table
from mmd3_assets.reviews.consensus import Consensus, settle
from mmd3_assets.reviews.sources import Source
from mmd3_assets.reviews.spelling import (
    NONE,
    TRUTH_VALUES,
    Codes,
    Flags,
    Floats,
    Spellings,
    label_key,
    natural_order,
    usual_spellings,
)
from mmd3_assets.reviews.votes import VOTE_TYPES, positions_in, under_versions
from mmd3_assets.settings.audit import AuditPolicy
from mmd3_assets.settings.data import Support

MAX_SLICES = 1_000
MAX_LABELS = 2_000
MAX_CELLS = 100_000  # Slices times labels.


@dataclass(frozen=True)
class Labels:
    """The one set that the model, the reviewed column and the votes share."""

    names: tuple[str, ...]
    codes: dict[str, int]  # By `label_key`.
    boolean: bool  # TRUE, yes and 1 are one label.

    @classmethod
    def of(
        cls, predicted: Spellings, reviewed: Sequence[Spellings], reject_labels: Sequence[str]
    ) -> "Labels":
        used = [pair for column in reviewed for pair in column.counted() if pair[0]]
        rejects = set(map(label_key, reject_labels)) - {label_key(text) for text, _ in used}
        rejects.add("")
        decided = [pair for pair in predicted.counted() if label_key(pair[0]) not in rejects]
        boolean = _is_boolean({label_key(text) for text, _ in [*used, *decided]})
        names = _names(decided, boolean) | _names(used, boolean)  # The reviewers' spelling wins.
        keys = sorted(names, key=lambda key: (natural_order(key), key))
        codes = {key: code for code, key in enumerate(keys)}
        return cls(tuple(names[key] for key in keys), codes, boolean)

    def code(self, text: str) -> int:
        """NONE for an empty cell, a rejection, or any other text that is not a label."""
        return self.codes.get(label_key(text, boolean=self.boolean), NONE)

    def coded(self, column: Spellings) -> Codes:
        return column.coded([self.code(text) for text in column.texts])


def _is_boolean(keys: set[str]) -> bool:
    """Also beside a word such as "unsure", but not among classes named 0, 1, 2 or E, F, G."""
    truths = [TRUTH_VALUES[key] for key in keys if key in TRUTH_VALUES]
    others = keys - set(TRUTH_VALUES)
    respelled = len(truths) > len(set(truths))
    return not others or (respelled and all(len(key) > 1 and not key.isdigit() for key in others))


def _names(counted: list[tuple[str, int]], boolean: bool) -> dict[str, str]:
    keyed = [(label_key(text, boolean=boolean), text, count) for text, count in counted]
    names = usual_spellings(keyed)
    # Truth values and whole numbers are named by their keys, however the file wrote them.
    as_typed = {key: text for key, text in names.items() if text.casefold() == key}
    fixed = ("true", "false") if boolean else ()
    return {key: key if key in fixed else as_typed.get(key, key) for key in names}


@dataclass(frozen=True)
class Decisions:
    source: Source
    policy: AuditPolicy
    slice_names: tuple[str, ...]  # NO_SLICE is last, where there are such rows.
    labels: Labels
    slice: Codes
    proposed: Codes  # What the model said, before any threshold. NONE where it abstained.
    given: Codes  # The reviewed column, before any vote.
    confidence: Floats  # NaN where none is given.
    cluster: Codes | None
    pair: Codes | None  # NONE for a row with no pair_id.
    consensus: Consensus
    votes: pd.DataFrame  # Those that count, with the position of their decision as `item`.

    @property
    def truth(self) -> Codes:
        return self.consensus.label

    @property
    def disputed(self) -> Flags:
        return self.consensus.disputed

    @cached_property
    def predicted(self) -> Codes:
        """NONE for a rejected decision."""
        return np.where(self.confidence < self.policy.threshold, NONE, self.proposed)

    @cached_property
    def is_empty(self) -> Flags:
        """A rejection, or an answer that went missing: the file cannot tell."""
        return (self.source.rows["predicted"] == "").to_numpy()

    @cached_property
    def uncertain(self) -> Flags:
        return (self.predicted == NONE) | (self.confidence < self.policy.review_below)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slice_names), len(self.labels.names)

    @property
    def named_slices(self) -> tuple[str, ...]:
        return tuple(name for name in self.slice_names if name != NO_SLICE)

    def slice_code(self, name: str) -> int:
        keys = [label_key(known) for known in self.named_slices]
        return keys.index(label_key(name)) if label_key(name) in keys else NONE

    def per_slice(self, rows: Flags) -> Codes:
        return np.bincount(self.slice[rows], minlength=len(self.slice_names))


def code_decisions(source: Source, votes: pd.DataFrame, policy: AuditPolicy) -> Decisions:
    rows = source.rows
    if rows.empty:
        raise InputError(f"{source.path}: there are no rows.")
    votes = under_versions(votes, policy.policy_versions)
    votes = votes.assign(item=positions_in(rows["id"], votes["id"])).query("item >= 0")
    if "reviewed" not in rows and votes.empty:
        raise InputError(
            f"{source.path}: the column reviewed is missing, and no vote applies to these "
            "decisions. Name the column with --reviewed-column, or pass votes with --reviews."
        )
    slice_names, slices = _slices(source)
    predicted = _spellings(source, "predicted", MAX_LABELS)
    reviewed = _spellings(source, "reviewed", MAX_LABELS)
    voted = Spellings.of(votes["label"])
    labels = Labels.of(predicted, [reviewed, voted], policy.reject_labels)
    _check_size(source, len(slice_names), len(labels.names))
    proposed, given, cast = map(labels.coded, (predicted, reviewed, voted))
    _check_labels_meet(source, labels, proposed, np.concatenate([given, cast]))
    return Decisions(
        source=source,
        policy=policy,
        slice_names=slice_names,
        labels=labels,
        slice=slices,
        proposed=proposed,
        given=given,
        confidence=_confidences(source, policy),
        cluster=cluster_codes(rows["cluster"]) if "cluster" in rows else None,
        pair=_pairs(source),
        consensus=settle(votes, votes["item"].to_numpy(), cast, given),
        votes=votes,
    )


def undisputed(
    labels: tuple[str, ...], truth: Codes, predicted: Codes, cluster: Codes | None, support: Support
) -> Decisions:
    """One slice's decisions that are coded already, and have neither votes nor confidences."""
    votes, none = table([], VOTE_TYPES), np.zeros(0, dtype=np.int64)
    return Decisions(
        source=Source(Path(), pd.DataFrame()),
        policy=AuditPolicy(support=support),
        slice_names=("all",),
        labels=Labels(labels, {}, boolean=False),
        slice=np.zeros(len(truth), dtype=np.int64),
        proposed=predicted,
        given=truth,
        confidence=np.full(len(truth), np.nan),
        cluster=cluster,
        pair=None,
        consensus=settle(votes, none, none, truth),
        votes=votes,
    )


def _spellings(source: Source, name: str, most: int) -> Spellings:
    if name not in source.rows:
        return Spellings([""], np.zeros(len(source.rows), dtype=np.int64))
    distinct = source.rows[name].nunique()
    if distinct > 10 * most:  # Far more than stray spellings can explain.
        raise InputError(
            f"{source.path}: {name} has {distinct:,} different values, and the limit is "
            f"{most:,}. Is it the right column?"
        )
    return Spellings.of(source.rows[name])


def _slices(source: Source) -> tuple[tuple[str, ...], Codes]:
    column = _spellings(source, "audit_slice", MAX_SLICES)
    keys = ["" if text == NO_SLICE else label_key(text) for text in column.texts]
    names = usual_spellings((key, *pair) for key, pair in zip(keys, column.counted(), strict=True))
    order = sorted(names, key=lambda key: (not key, natural_order(key), key))
    if order == [""]:
        raise InputError(f"{source.path}: audit_slice is empty in every row.")
    codes = {key: code for code, key in enumerate(order)}
    shown_names = tuple(names[key] if key else NO_SLICE for key in order)
    return shown_names, column.coded([codes[key] for key in keys])


def _check_size(source: Source, slices: int, labels: int) -> None:
    if slices > MAX_SLICES or labels > MAX_LABELS or slices * labels > MAX_CELLS:
        raise InputError(
            f"{source.path}: it has {slices:,} slices and {labels:,} labels. The limits are "
            f"{MAX_SLICES:,} slices, {MAX_LABELS:,} labels and {MAX_CELLS:,} pairs of them. "
            "Check the columns, or group the rare values."
        )


def _check_labels_meet(source: Source, labels: Labels, proposed: Codes, reviewed: Codes) -> None:
    """Two vocabularies, such as 0/1 and spam/ham, would otherwise score as all wrong."""
    said, meant = (
        [labels.names[code] for code in np.flatnonzero(np.bincount(codes[codes != NONE]))]
        for codes in (proposed, reviewed)
    )
    if not meant:
        raise InputError(f"{source.path}: reviewed is empty in every row, and there are no votes.")
    if len(said) > 1 and len(meant) > 1 and set(said).isdisjoint(meant):
        raise InputError(
            f"{source.path}: the model's labels ({listed([shown(name) for name in said], 4)}) and "
            f"the reviewed ones ({listed([shown(name) for name in meant], 4)}) have none in "
            "common. Use the same names for both."
        )


def _confidences(source: Source, policy: AuditPolicy) -> Floats:
    if "confidence" not in source.rows:
        if policy.threshold:
            raise InputError(f"{source.path}: a threshold is set, but no confidence column.")
        return np.full(len(source.rows), np.nan)
    values = source.numbers("confidence")
    source.refuse(
        (values < 0) | (values > 1 + 1e-6),  # A float32 softmax can overshoot.
        "confidence must be from 0 to 1, or a percentage with its % sign",
        source.rows["confidence"],
    )
    return values.to_numpy(dtype=np.float64)


def _pairs(source: Source) -> Codes | None:
    if "pair_id" not in source.rows or (alone := source.rows["pair_id"] == "").all():
        return None
    return np.where(alone, NONE, pd.factorize(source.rows["pair_id"])[0])


def cluster_codes(clusters: pd.Series) -> Codes | None:
    """A row with no cluster is a cluster of its own."""
    alone = (clusters == "").to_numpy()
    if alone.all():
        return None
    codes = pd.factorize(clusters)[0].astype(np.int64)
    codes[alone] = codes.max() + 1 + np.arange(alone.sum())
    return codes
