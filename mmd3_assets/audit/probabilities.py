"""A filter's probabilities as decisions: a row is flagged if its probability reaches the cutoff."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmd3_assets.audit.labels import Labels
from mmd3_assets.audit.rows import AuditRows, code_rows, named, shares_in
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import NONE, Codes, Floats
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.reviews.labels import (
    BETWEEN_LABELS,
    CLASS_NAMES,
    MAY_MEAN_MISSING,
    Spellings,
    label_key,
)
from mmd3_assets.reviews.sources import CATEGORY, Source
from mmd3_assets.reviews.votes import settle
from mmd3_assets.settings.policies import AuditPolicy

OTHER, POSITIVE = 0, 1  # The codes of a filter's two labels.
_MOST_OVERRULED = 0.01  # As a share of a slice's rows. So few can hide only a small gap.
_DIGITS = 12
_NO_DECISION = {"", *MAY_MEAN_MISSING}


def code_filter(source: Source, votes: pd.DataFrame, policy: AuditPolicy) -> AuditRows:
    """The rows with two labels: the positive one, and one that stands for all the others."""
    probability = _probabilities(source, policy.probability_column)
    rows = source.rows.drop(columns=["predicted", "confidence"], errors="ignore")
    stand_in = rows.assign(predicted=_known_labels(rows, policy.positive or ""))
    as_reviewed = code_rows(source.with_rows(stand_in), votes, policy)
    cast = as_reviewed.labels.codes_of(as_reviewed.votes["label"])
    labels, recoded, others = _two_labels(as_reviewed, cast)
    notes = list(as_reviewed.notes)
    if len(others) > 1:
        notes.append(f"Counted as {shown(labels.names[OTHER])}: {listed([*map(shown, others)])}.")
        # False positives on one of them must not hide among the rest.
        truth = np.where(recoded[as_reviewed.truth] == OTHER, as_reviewed.truth, NONE)
        rows[CATEGORY + "reviewed label"] = named(as_reviewed.labels.names, truth)
    is_unscored = np.isnan(probability)
    given = recoded[as_reviewed.given]
    counted = as_reviewed.votes
    audited = replace(
        as_reviewed,
        source=source.with_rows(rows.assign(errored=is_unscored)),
        labels=labels,
        proposed=flagged(probability, policy),
        given=given,
        consensus=settle(counted, counted["item"].to_numpy(), recoded[cast], given),
        is_empty=is_unscored,
        notes=notes,
        probability=probability,
    )
    return (
        _beside_predicted(audited, source, probability) if "predicted" in source.rows else audited
    )


def flagged(probability: Floats, policy: AuditPolicy) -> Codes:
    """The label that each probability leads to, or NONE where there is none."""
    return np.where(np.isnan(probability), NONE, probability >= (policy.cutoff or 0))


def _probabilities(source: Source, title: str) -> Floats:
    texts = source.rows["probability"].rename(title)
    values = shares_in(source, texts)
    if values.isna().all():
        raise InputError(f"{source.path}: no row has a value for {title}.")
    # Dividing by 100 can leave 57.3% just under a cutoff of 0.573.
    values = values.mask(texts.str.endswith("%"), values.round(_DIGITS))
    return values.clip(upper=1).to_numpy(np.float64)


def _known_labels(rows: pd.DataFrame, positive: str) -> pd.Series | str:
    """The labels that the filter is known to have, so that they are not read as missing values.

    Beside the positive one, that is a word such as "none" where no other label is left.
    """
    if "reviewed" not in rows:
        return positive
    keys = {text: label_key(text) for text in rows["reviewed"].unique()}
    if set(keys.values()) - MAY_MEAN_MISSING - {"", label_key(positive)}:
        return positive
    classes = [text for text, key in keys.items() if key in CLASS_NAMES]
    return rows["reviewed"].where(rows["reviewed"].isin(classes), positive)


def _two_labels(as_reviewed: AuditRows, cast: Codes) -> tuple[Labels, Codes, list[str]]:
    """The two labels, the new code of each old one and of NONE, and the names of the others."""
    labels = as_reviewed.labels
    wanted = as_reviewed.policy.positive or ""
    positive = labels.code(wanted)
    in_use = [code for code in np.union1d(as_reviewed.given, cast).tolist() if code != NONE]
    others = [labels.names[code] for code in in_use if code != positive]
    if positive not in in_use:
        raise InputError(
            f"{as_reviewed.source.path}: no row has the label {shown(wanted)} that --positive "
            f"names. The reviewed labels are: {listed([*map(shown, others)], 20)}."
        )
    _refuse_other_coding(as_reviewed, positive)
    for other in others:
        if positive in map(labels.code, BETWEEN_LABELS.split(other)):
            raise InputError(
                f"{as_reviewed.source.path}: the label {shown(other)} has {shown(wanted)} among "
                "its parts, and would not count as positive. Give such rows that one label."
            )
    name = labels.names[positive]
    rest = f"not {name}"
    recoded = np.append(np.arange(len(labels.names)) == positive, NONE)
    # Earlier decisions can have the name for the rest where today's have a single other label.
    codes = {label_key(rest): OTHER} | {key: int(recoded[at]) for key, at in labels.codes.items()}
    names = (others[0] if len(others) == 1 else rest, name)
    return Labels(names, codes, labels.boolean), recoded, others


def _refuse_other_coding(as_reviewed: AuditRows, positive: int) -> None:
    """Refuse a slice with labels of its own, such as 0 and 1. None would count as positive."""
    truth = as_reviewed.truth
    used = [set(np.unique(truth[rows]).tolist()) - {NONE} for rows in as_reviewed.by_slice]
    usual = set().union(*(codes for codes in used if positive in codes))
    for name, codes in zip(as_reviewed.slice_names, used, strict=True):
        if usual and len(codes) > 1 and codes.isdisjoint(usual):
            theirs = listed([shown(as_reviewed.labels.names[code]) for code in sorted(codes)])
            raise InputError(
                f"{as_reviewed.source.path}: the reviewed labels of {shown(name)} ({theirs}) are "
                "not those of the slices that have the positive label. Use the same names for all."
            )


def _beside_predicted(audited: AuditRows, source: Source, probability: Floats) -> AuditRows:
    """These rows, with what the file's own decisions say about the cutoff.

    Decisions made at another cutoff are no obstacle. Those that no cutoff gives show that more
    than the probability decides, so a pass would not be of the filter that ships.
    """
    column = Spellings.of(source.rows["predicted"])
    said = _file_decisions(column, audited.labels, probability)
    is_known = (said != NONE) & ~np.isnan(probability)
    differing = int((is_known & (said != audited.proposed)).sum())
    if is_known.any() and not differing:
        return audited
    note = "The column predicted is not judged"
    if differing:
        note += f", and differs from the decision at the cutoff in {plural(differing, 'row')}"
        rising = np.append(np.unique(probability[is_known]), np.inf)
        flags, passes = (np.sort(probability[is_known & (said == at)]) for at in (POSITIVE, OTHER))
        errors = flags.searchsorted(rising) - passes.searchsorted(rising)
        is_overruled = is_known & (said != (probability >= rising[errors.argmin()]))
        if (audited.per_slice(is_overruled) > _MOST_OVERRULED * audited.per_slice(is_known)).any():
            doubt = (
                f"No one cutoff gives the column predicted: the nearest differs from it in "
                f"{plural(int(is_overruled.sum()), 'row')}. If those are the decisions that ship, "
                "audit them without --probability-column. If not, remove that column."
            )
            return replace(audited, doubts=(*audited.doubts, doubt))
    return replace(audited, notes=(*audited.notes, f"{note}."))


def _file_decisions(column: Spellings, labels: Labels, probability: Floats) -> Codes:
    """The file's own decisions, of which any but the positive label lets a row through.

    In other words, such as "remove" and "allow", the flag is the one with high probabilities.
    """
    codes = np.array([labels.code(text) for text in column.texts])
    is_strange = (codes == NONE) & [label_key(text) not in _NO_DECISION for text in column.texts]
    if POSITIVE not in codes and is_strange.any():
        means = pd.Series(probability).groupby(column.positions).mean().fillna(-1)
        codes[means[is_strange].idxmax()] = POSITIVE
    return np.where(is_strange & (codes == NONE), OTHER, codes)[column.positions]
