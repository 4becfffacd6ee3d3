"""An audit's rows as the outcomes of each slice, and as the case that the gate judges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmd3_assets.audit.rows import AuditRows, slice_key
from mmd3_assets.audit.word_errors import as_word_errors, chance_of_words
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import NONE, Codes, Flags
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.gate.comparison import Comparison, Policy, chance_of
from mmd3_assets.gate.result import Cause, Slice
from mmd3_assets.reviews.sources import CATEGORY, CROSS
from mmd3_assets.stats.outcomes import CodedItems, Disputes, Outcomes, State, codes_of
from mmd3_assets.stats.rates import FALSE_POSITIVES, WORD_ERROR_RATE
from mmd3_assets.stats.reference import Reference, choose_reference
from mmd3_assets.tasks.metric import ACCURACY, Kind, Metric
from mmd3_assets.vocabulary import DEFAULT_REFERENCE


class Grade(Metric):
    """A score that can lie between a failure and a pass. Tables give it as the accuracy."""

    name = ACCURACY.name
    kind = Kind.GRADE


class RejectRate(Metric):
    name = "reject_rate"
    kind = Kind.RATE
    worst, best = 1, 0


class ReviewBurden(RejectRate):
    name = "review_burden"


GRADE = Grade()
WORKLOAD = (RejectRate(), ReviewBurden())  # These count the rows that have no label too.


@dataclass(frozen=True)
class SliceOutcomes:
    """One slice's rows, and their outcomes on each metric that needs no label of its own."""

    name: str
    rows: Codes
    score: Outcomes
    workload: Sequence[Outcomes]

    @property
    def outcomes(self) -> list[Outcomes]:
        return [self.score, *self.workload]


def slices_of(audited: AuditRows) -> list[SliceOutcomes]:
    """The outcomes of each slice, in the order of their codes."""
    rows = audited.source.rows
    options = audited.consensus.options
    is_scored = audited.score is not None
    items = CodedItems.of(
        audited.slice,
        np.zeros_like(audited.truth) if is_scored else audited.truth,
        text=audited.codes_in("text_key"),
        pair=audited.pair,
        repeat=audited.codes_in("repeat_of"),
        cluster=codes_of(rows["cluster"]).codes if "cluster" in rows else None,
        labels=() if is_scored else audited.labels.names,
        categories={
            name.removeprefix(CATEGORY): codes_of(rows[name])
            for name in rows
            if name.startswith(CATEGORY)
        },
    )
    everyone = Outcomes(items, _metric(audited), audited.right, _states(audited))
    disputes = options.groupby(audited.slice[options["item"].to_numpy()]).indices
    slices = []
    for code, (name, places) in enumerate(zip(audited.slice_names, audited.by_slice, strict=True)):
        score = everyone.take(places)
        if audited.is_speech:
            score = as_word_errors(score, rows.iloc[places])
        if is_scored:
            slices.append(SliceOutcomes(name, places, score, ()))
            continue
        score = replace(score, predicted=audited.predicted[places])
        if code in disputes:
            item, label = (options[c].to_numpy()[disputes[code]] for c in ("item", "label"))
            score = replace(score, disputes=Disputes(places.searchsorted(item), label))
        needs_review = (audited.uncertain | audited.disputed)[places]
        workload = workload_of(score, needs_review) if audited.probability is None else ()
        slices.append(SliceOutcomes(name, places, score, workload))
    return slices


def workload_of(score: Outcomes, needs_review: Flags) -> list[Outcomes]:
    return [
        Outcomes.answered(score.items, metric, np.asarray(flags, np.float64))
        for metric, flags in zip(WORKLOAD, (score.predicted == NONE, needs_review), strict=True)
    ]


def reference_of(audited: AuditRows) -> Reference:
    """The slice to compare with. Of crossed slices, a name stands for the largest that has it."""
    named = audited.policy.reference
    labelled = audited.per_slice(audited.truth != NONE)
    code = audited.slice_code(named or DEFAULT_REFERENCE)
    if code == NONE:
        part = slice_key(named or DEFAULT_REFERENCE)
        crossed = [at for at, key in enumerate(audited.slice_keys) if part in key.split(CROSS)]
        code = max(crossed, key=lambda at: labelled[at], default=NONE)
    if code == NONE and named:
        raise InputError(
            f"{audited.source.path}: the reference {shown(named)} is not one of its slices, "
            f"which are: {listed(audited.named_slices, 20)}."
        )
    sizes = dict(zip(audited.named_slices, labelled.tolist(), strict=False))
    return choose_reference("" if code == NONE else audited.slice_names[code], sizes)


def policy_of(audited: AuditRows) -> Policy:
    settings = audited.policy
    names = audited.labels.names
    whole = WORD_ERROR_RATE if audited.is_speech else ACCURACY
    metrics: tuple[str, ...] = (whole.name,) if audited.score is not None else settings.metrics
    if len(audited.reviewed_labels) == 1 and audited.probability is None:
        # Every row should get this label, so it can have no false positives.
        metrics = tuple(name for name in metrics if name != FALSE_POSITIVES.name) or metrics
    for name in settings.labels:
        if audited.labels.code(name) == NONE:
            raise InputError(
                f"{audited.source.path}: the policy judges the label {shown(name)}, which it "
                f"does not have. Its labels are: {listed(names, 20)}."
            )
    judged = [audited.labels.code(name) for name in settings.labels] or audited.reviewed_labels
    return Policy(
        metrics=metrics,
        labels=tuple(names[code] for code in judged),
        margin=settings.margin,
        allowed_regression=settings.allowed_regression,
        min_score=settings.min_score,
        support=settings.support,
        shows_every_rate=True,
    )


def gaps_and_floors(
    audited: AuditRows, slices: Sequence[SliceOutcomes], reference: SliceOutcomes, policy: Policy
) -> Iterator[Comparison]:
    rows = audited.source.rows.iloc[reference.rows]
    if audited.is_speech:
        chance = chance_of_words(reference.score, rows)
    else:
        chance = chance_of(reference.score, _unread_score(rows), policy.support, policy.labels)
    for sliced in slices:
        name = sliced.name if sliced.name in audited.named_slices else ""
        if name and policy.min_score:
            yield Comparison.with_floor(Slice("floor", "", name), sliced.score)
        if sliced is reference:
            continue
        # Such rows stand under the name of a real variety, so nothing can vouch for them.
        is_synthetic = audited.policy.synthetic_pairs and (sliced.score.items.pair != NONE).any()
        for ours, theirs in zip(sliced.outcomes, reference.outcomes, strict=True):
            yield Comparison(
                Slice("gap", "", name, reference.name),
                ours,
                theirs,
                design="all" if ours.metric in WORKLOAD else "paired",
                chance=chance,
                hold=Cause.SYNTHETIC if is_synthetic else Cause.NONE,
            )


def _metric(audited: AuditRows) -> Metric:
    is_graded = audited.is_graded or (audited.score is not None and audited.source.has_repeats)
    return GRADE if is_graded else ACCURACY


def _states(audited: AuditRows) -> np.ndarray:
    errored = audited.errored
    if audited.is_speech:  # An error on a clip in which nothing was said leaves no doubt.
        states = {State.FAILED: errored}
    elif audited.score is not None:
        states = {State.FAILED: errored | np.isnan(audited.score)}
    else:
        states = {
            State.ANSWERED: audited.truth == NONE,  # No doubt is left where no label is known.
            State.FAILED: errored,
            State.UNANSWERED: audited.is_empty,
            State.REJECTED: audited.predicted == NONE,
        }
    return np.select(list(states.values()), list(states), State.ANSWERED).astype(np.int8)


def _unread_score(rows: pd.DataFrame) -> float:
    """The score to be had without reading a log's items: by the commonest answer, or blindly."""
    shares = rows.get("expected", rows["id"][:0]).value_counts(normalize=True)
    shares = shares.drop("", errors="ignore")
    blind = rows["blind"].replace("", "0").astype(float).mean() if "blind" in rows else 0
    return float(max(blind, shares.max() if len(shares) > 1 else 0))
