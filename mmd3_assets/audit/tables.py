"""The tables of an audit's figures.

They hold its rates, the gate's decisions on them, what a threshold trades, and the flips in minimal
pairs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mmd3_assets.audit.outcomes import SliceOutcomes
from mmd3_assets.audit.probabilities import POSITIVE
from mmd3_assets.audit.rows import NO_SLICE, AuditRows, named
from mmd3_assets.audit.word_errors import words_behind
from mmd3_assets.files.frames import (
    NONE,
    Codes,
    Columns,
    Flags,
    Floats,
    counts,
    flags,
    grouped,
    numbers,
    table,
    text,
)
from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.doubts import disputed_range
from mmd3_assets.gate.reasons import gravity, reason
from mmd3_assets.gate.result import SEVERITY, Baseline, Cause, Decision, Result
from mmd3_assets.gate.words import Words
from mmd3_assets.stats.intervals import ratio
from mmd3_assets.stats.outcomes import CodedItems, Groups, Outcomes, codes_of
from mmd3_assets.stats.rates import LABEL_METRICS, MISSES, Arrays, Breakdown, published, totals_by
from mmd3_assets.tasks.metric import ACCURACY

Rates = dict[str, Arrays]  # By metric. Each array has a row for a slice, and a column for a label.

SLICE_METRICS = ("accuracy", "reject_rate", "review_burden")
_BY_LABEL = tuple(metric.name for metric in LABEL_METRICS)
_ORDER = (*SLICE_METRICS, *_BY_LABEL)
_DIGITS = 12  # Below this, a difference is rounding noise.
_GAPS: Columns = {
    **text("audit_slice reference label metric"),
    **numbers("gap low high"),
    **text("verdict"),
    **flags("judged"),
    **text("reason"),
    "rank": "Int64",
    **counts("n reference_n"),
    **numbers("mix error error_low error_high passing_margin"),
    "rows_needed": "Int64",
    **text("design"),
    **numbers("p_shortfall"),
    **text("category view"),
}

_GRID = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_THRESHOLDS: Columns = {
    **text("audit_slice label"),
    **numbers("threshold"),
    **counts("false_positives"),
    **numbers("false_positive_rate"),
    **counts("misses"),
    **numbers("false_negative_rate"),
    **counts("to_review"),
    **numbers("review_burden"),
}

_FLIPS = {
    **text("audit_slice reference"),
    **counts("pairs flips"),
    **numbers("value low high"),
    **flags("supported"),
    **counts("lost gained"),  # Flips from a right decision in the reference, and to one.
    **counts("left_out"),  # Pairs whose reviewed labels differ, so that a flip would be right.
}


def rates_of(audited: AuditRows, slices: Sequence[SliceOutcomes]) -> Rates:
    by_metric: dict[str, list[Arrays]] = {}
    for sliced in slices:
        measured = [(outcomes, Breakdown(outcomes.metric)) for outcomes in sliced.outcomes]
        if audited.score is None:
            measured += [(sliced.score, Breakdown(metric)) for metric in LABEL_METRICS]
        for outcomes, breakdown in measured:
            columns = published(outcomes, breakdown, audited.policy.support)
            ends = np.sort(disputed_range(outcomes, breakdown), axis=0)
            for name, end in zip(("disputed_low", "disputed_high"), ends, strict=True):
                columns[name] = np.where(columns["supported"], end, np.nan)
            by_metric.setdefault(breakdown.metric.name, []).append(columns)
    return {
        metric: {name: np.stack([columns[name] for columns in stack]) for name in stack[0]}
        for metric, stack in by_metric.items()
    }


def rates_table(
    audited: AuditRows, rates: Rates, aucs: Sequence[Mapping[str, object]] = ()
) -> pd.DataFrame:
    frames = []
    for metric, columns in rates.items():
        slices, labels = np.indices(columns["n"].shape).reshape(2, -1)
        labels = labels if metric in _BY_LABEL else np.full_like(labels, NONE)
        figures = {name: values.ravel() for name, values in columns.items()}
        frames.append(
            pd.DataFrame({"audit_slice": slices, "label": labels, "metric": metric, **figures})
        )
    rows = pd.concat(frames).sort_values(["audit_slice", "label"], kind="stable", ignore_index=True)
    rows = rows.assign(
        audit_slice=named(audited.slice_names, rows["audit_slice"].to_numpy()),
        label=named(audited.labels.names, rows["label"].to_numpy()),
        count=rows["count"] if (rows["count"] % 1).any() else rows["count"].astype(np.int64),
    )
    return pd.concat([rows, pd.DataFrame(aucs)], ignore_index=True) if aucs else rows


def gaps_table(
    audited: AuditRows, result: Result, kind: str, comparisons: Sequence[Comparison]
) -> pd.DataFrame:
    """A row for each rate of each slice, by `rank`. A category has one only where it stands out."""
    columns = {**_GAPS, **flags("provisional")} if kind == "regression" else _GAPS
    judged = result.of_kind(kind)
    others = [d for d in result.shown if d.slice.subset and d.slice.baseline is not Baseline.BEST]
    others += [suspect for suspect in result.suspects if suspect.category]
    decisions = judged + [decision for decision in others if decision.slice.kind == kind]
    if not decisions:
        return table([], columns)
    rows = pd.DataFrame(decisions, columns=Decision._fields).assign(
        audit_slice=[decision.slice.subset or NO_SLICE for decision in decisions],
        reference=[d.slice.reference_model or d.slice.reference for d in decisions],
        provisional=[decision.is_provisional for decision in decisions],
        judged=np.arange(len(decisions)) < len(judged),
        reason=list(map(_cause, decisions)),
        task=[decision.slice.task for decision in decisions],
    )
    if audited.is_speech:
        by_slice = {comparison.slice: comparison for comparison in comparisons}
        rows[["n", "reference_n"]] = [words_behind(d, by_slice[d.slice]) for d in decisions]
    if audited.probability is not None:
        rows["label"] = audited.labels.names[POSITIVE]
    rows = _in_order(audited, _one_for_each_rate(rows))
    rows["rows_needed"] = rows["items_needed"]
    rows["mix"] = rows["gap"] - rows["error"]
    parts = ["mix", "error", "error_low", "error_high"]
    figures = ["gap", "low", "high", *parts, "passing_margin", "p_shortfall"]
    rows[figures] = rows[figures].round(_DIGITS).where(rows["supported"], axis=0) + 0.0  # No -0.
    rows["rank"] = _ranks(rows)
    rows[parts] = rows[parts].mask(rows["metric"].isin(SLICE_METRICS[1:]), axis=0)
    # Of the names for one rate, one that the gate judges comes first.
    is_ranked = rows["rank"].notna()
    rows = rows.assign(
        baseline=pd.factorize(rows["reference"])[0],
        unjudged=is_ranked & ~rows["judged"],
        second_name=is_ranked & (rows["metric"] != MISSES.name),
    )
    order = ["baseline", "rank", "unjudged", "second_name"]
    return table(rows.sort_values(order, kind="stable"), columns)


def _cause(decision: Decision) -> str:
    is_reference_thin = decision.cause is Cause.UNSUPPORTED and decision.of_reference
    return "reference unsupported" if is_reference_thin else decision.cause.value


def _one_for_each_rate(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each rate: its worse design's figures on all rows, its worst view's verdict."""
    rate = ["audit_slice", "reference", "metric", "label", "column", "category"]
    rows = rows.assign(severity=rows["verdict"].map(SEVERITY), view=rows["view"].map(str))
    rows = rows.sort_values(["judged", "severity", "design"], ascending=[False, False, True])
    is_view = rows["view"] != ""
    figures = pd.concat([rows[~is_view], rows[is_view]]).drop_duplicates(rate).set_index(rate)
    views = rows[is_view].drop_duplicates(rate).set_index(rate)
    ruling = ["verdict", "judged", "reason", "view"]
    figures.loc[views.index, ruling] = views[ruling]
    return figures.reset_index()


def _in_order(audited: AuditRows, rows: pd.DataFrame) -> pd.DataFrame:
    orders = {"audit_slice": audited.slice_names, "label": audited.labels.names, "metric": _ORDER}
    places = (
        pd.Index(names).get_indexer(rows[column]) for column, names in reversed(orders.items())
    )
    return rows.iloc[np.lexsort([*places, rows["provisional"]])].reset_index(drop=True)


def _ranks(rows: pd.DataFrame) -> pd.Series:
    """Each gap's rank, 1 for the largest. Two names for one rate share a rank."""
    workload = rows["metric"].where(rows["metric"].isin(SLICE_METRICS[1:]), "")
    rate = ["reference", "audit_slice", "task", workload, "claim"]
    claim = rows.groupby(rate, sort=False).ngroup()
    standing = rows["metric"].ne(MISSES.name).groupby(claim).idxmin().sort_values()
    sizes = rows.loc[standing.to_numpy(), "error"].abs()
    ranks = sizes.groupby(rows["reference"]).rank(ascending=False, method="first")
    return claim.map(ranks.set_axis(standing.index))


def slice_table(audited: AuditRows, result: Result, words: Words) -> pd.DataFrame:
    """Where each slice's rows went, with model errors apart from ambiguous labels."""
    truth, predicted, disputed = audited.truth, audited.predicted, audited.disputed
    item, label = (audited.consensus.options[name].to_numpy() for name in ("item", "label"))
    settled = truth != NONE
    could_be_right = np.zeros_like(disputed)
    could_be_right[item[predicted[item] == label]] = True
    fates = {
        "rows": audited.slice != NONE,
        "correct": settled & (predicted == truth),
        "model_errors": settled & (predicted != truth) & (predicted != NONE),
        "rejected": settled & (predicted == NONE),
        "disputed": disputed,
        "unreviewed": ~settled & ~disputed,
        "disputed_and_wrong": disputed & ~could_be_right,
    }
    deciding = deciding_by_slice(result)
    rulings = [_ruling(deciding.get(name, []), words) for name in audited.slice_names]
    counted = {name: audited.per_slice(rows) for name, rows in fates.items()}
    slices = pd.DataFrame({"audit_slice": audited.slice_names, **counted})
    return slices.join(pd.DataFrame(rulings, columns=["verdict", "reason", "shortfall"]))


def deciding_by_slice(result: Result) -> dict[str, list[Decision]]:
    """The decisions that give each slice its verdict, the most telling first.

    A reference has no verdict of its own, unless a drop or a floor holds it up.
    """
    telling = (d for d in result.decisions if d.slice.kind == "gap" or d.verdict != "pass")
    by_slice = grouped(telling, lambda decision: decision.slice.subset or NO_SLICE)
    for decisions in by_slice.values():
        decisions.sort(key=gravity, reverse=True)
    return {
        name: [decision for decision in decisions if decision.verdict == decisions[0].verdict]
        for name, decisions in by_slice.items()
    }


def worst_first(slices: pd.DataFrame) -> pd.DataFrame:
    ordered = slices.sort_values("shortfall", ascending=False, kind="stable")
    mildness = [-SEVERITY.get(verdict, -1) for verdict in ordered["verdict"]]
    return ordered.iloc[np.argsort(mildness, kind="stable")]


def _ruling(deciding: Sequence[Decision], words: Words) -> tuple[str, str, float]:
    if not deciding:
        return "", "", np.nan
    by_kind = grouped(deciding, lambda decision: (decision.slice.kind, decision.slice.task))
    sentences = dict.fromkeys(reason(decisions[0], words) for decisions in by_kind.values())
    shortfalls = [round(d.shortfall, _DIGITS) for d in deciding if d.supported]
    return deciding[0].verdict, " ".join(sentences), np.fmax.reduce([np.nan, *shortfalls])


def threshold_table(audited: AuditRows, rates: Rates) -> pd.DataFrame:
    """What rejecting decisions below a confidence trades: false positives, misses and review.

    Each slice and threshold has one row for all labels, and one for each supported label.
    """
    slices, labels = len(audited.slice_names), len(audited.labels.names)
    truth, proposed = audited.truth, audited.proposed
    thresholds = _thresholds(audited)
    steps = len(thresholds)
    if steps == 1:
        return table([], _THRESHOLDS)
    # The last threshold that each decision survives. With no confidence it survives them all.
    last = np.searchsorted(thresholds, audited.confidence, side="right") - 1

    def surviving(rows: Flags, groups: Codes, size: int) -> Floats:
        cells = totals_by(groups[rows] * steps + last[rows], None, size * steps)
        cells = cells.reshape(size, steps)
        return cells[:, ::-1].cumsum(axis=1)[:, ::-1]

    def by_label(rows: Flags) -> Floats:
        """The surviving rows by slice, label and threshold. The total over labels is first."""
        cells = surviving(rows, audited.slice * labels + proposed, slices * labels)
        cells = cells.reshape(slices, labels, steps)
        return np.concatenate([cells.sum(axis=1, keepdims=True), cells], axis=1)

    scored = (truth != NONE) & (proposed != NONE)
    false_positives = by_label(scored & (truth != proposed))
    hits = by_label(scored & (truth == proposed))
    doubtful = audited.confidence < audited.policy.review_below
    automatic = (proposed != NONE) & ~doubtful & ~audited.disputed
    rows = np.bincount(audited.slice, minlength=slices)
    to_review = rows[:, None] - surviving(automatic, audited.slice, slices)

    def all_and_each(metric: str, column: str) -> np.ndarray:
        return np.concatenate([rates["accuracy"][column], rates[metric][column]], axis=1)

    shown = all_and_each("false_negative_rate", "supported") | (np.arange(labels + 1) == 0)
    where, label, step = np.nonzero(shown[:, :, None] & np.ones(steps, dtype=bool))

    def share(counted: Floats, metric: str) -> Floats:
        n, supported = (all_and_each(metric, name)[where, label] for name in ("n", "supported"))
        return np.where(supported, ratio(counted, n), np.nan)

    wrong = false_positives[where, label, step]
    waiting = to_review[where, step]
    misses = all_and_each("false_negative_rate", "n")[where, label] - hits[where, label, step]
    has_burden = rates["review_burden"]["supported"][where, 0]
    columns = {
        "audit_slice": named(audited.slice_names, where),
        "label": named(audited.labels.names, label - 1),
        "threshold": thresholds[step],
        "false_positives": wrong,
        "false_positive_rate": share(wrong, "false_positive_rate"),
        "misses": misses,
        "false_negative_rate": share(misses, "false_negative_rate"),
        "to_review": waiting,
        "review_burden": np.where(has_burden, ratio(waiting, rows[where]), np.nan),
    }
    return table(pd.DataFrame(columns), _THRESHOLDS)


def _thresholds(audited: AuditRows) -> Floats:
    """Zero, the policy's, and the round ones that would reject something."""
    lowest = np.fmin.reduce(audited.confidence)
    return np.unique([0, audited.policy.threshold, *(step for step in _GRID if step > lowest)])


def flip_table(audited: AuditRows, reference: int) -> pd.DataFrame:
    """How often the decision changes when only the wording does.

    Each member of a pair is compared with its reference member, else with its first by id.
    """
    if audited.pair is None:
        return table([], _FLIPS)
    pair, row, base = _pairs(audited, audited.pair, reference)
    truth, predicted = audited.truth, audited.predicted
    label = np.where(truth[base] == NONE, truth[row], truth[base])
    minimal = (truth[row] == NONE) | (truth[row] == label)
    flipped = minimal & (predicted[row] != predicted[base])
    scored = flipped & (label != NONE)
    pairs = pd.DataFrame(
        {
            "audit_slice": audited.slice[row],
            "reference": audited.slice[base],
            "pairs": minimal,
            "flips": flipped,
            "lost": scored & (predicted[base] == label),
            "gained": scored & (predicted[row] == label),
            "left_out": ~minimal,
        }
    )
    by_slices = pairs.groupby(["audit_slice", "reference"])
    totals = by_slices.sum().reset_index()
    group = by_slices.ngroup().to_numpy()
    # Several rewrites of one message are not independent, so such a pair counts as a cluster.
    named_clusters = audited.source.rows.get("cluster")
    cluster = None if named_clusters is None else codes_of(named_clusters).codes[row]
    items = CodedItems.of(group, label, pair=pair, cluster=cluster)
    items = replace(items, categories={"slices": Groups(("",) * len(totals), group)})
    flips = Outcomes.answered(items, ACCURACY, np.where(minimal, flipped, np.nan))
    figures = published(flips, Breakdown(ACCURACY, "slices"), audited.policy.support)
    for side in ("audit_slice", "reference"):
        totals[side] = named(audited.slice_names, totals[side].to_numpy())
    return table(totals.assign(**figures), _FLIPS)


def _pairs(audited: AuditRows, pairs: Codes, reference: int) -> tuple[Codes, Codes, Codes]:
    """The pair of each compared row, that row, and the row that it is compared with."""
    rows = np.flatnonzero(pairs != NONE)
    pair, slices = pairs[rows], audited.slice[rows]
    by_id = pd.factorize(audited.source.rows["id"].iloc[rows], sort=True)[0]
    order = np.lexsort((by_id, np.where(slices == reference, -1, slices), pair))
    rows, pair = rows[order], pair[order]
    first = np.diff(pair, prepend=-1) != 0
    base = rows[first][np.cumsum(first) - 1]
    return pair[~first], rows[~first], base[~first]
