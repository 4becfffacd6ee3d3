"""Each decision's reason, as one plain sentence."""

import math

from mmd3_assets.corpora.corpus import Corpus, Terms
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.comparisons import CHANCE, LABEL_MIX, UNANSWERED, UNPAIRED
from mmd3_assets.gate.verdicts import LOWEST_REFERENCE_SCORE, WEAK_REFERENCE
from mmd3_assets.settings.data import Support
from mmd3_assets.stats.designs import Record
from mmd3_assets.stats.evidence import CellKey
from mmd3_assets.stats.power import margin_to_show
from mmd3_assets.tasks.metric import ACCURACY

_SMALLEST_MIX = 0.005


def reason(row: Record, support: Support, corpus: Corpus) -> str:
    named = {side: corpus.variety_name(row[side]) for side in ("subset", "reference")}
    sentences = [_ruling(row | named, support, corpus.terms)]
    if abs(row["mix"]) >= _SMALLEST_MIX:
        error = f"{100 * row['error']:+z.1f}".replace("-", "−")
        sentences.append(f"At an equal mix of labels, the gap is {error} points.")
    if row["unpaired"]:
        sentences.append(
            f"Left out for lack of their other side: {plural(row['unpaired'], 'item')}."
        )
    return " ".join(sentences)


def _ruling(row: Record, support: Support, terms: Terms) -> str:
    if row["obstacle"] == "unsupported":
        return _unsupported(row, support, terms)
    if row["obstacle"]:
        return f"{_finding(row)}, but {_obstacle(row, terms)}."
    margin = f"{100 * row['margin']:g} points"
    loss = "drop" if _is_regression(row) else "shortfall"
    if row["verdict"] == "pass":
        return f"{_finding(row)}, and a {loss} of more than {margin} is ruled out."
    if row["verdict"] == "block":
        return f"{_finding(row)}: the {loss} is proven, and may be more than {margin}."
    doubt = f"which neither proves a {loss} nor rules out one of more than {margin}"
    if row["cause"] == LABEL_MIX:
        doubt = f"and with its own mix of labels a {loss} of more than {margin} is not ruled out"
    if row["cause"] == UNPAIRED:
        doubt = (
            f"but its items without a pair score lower, and could make a {loss} of over {margin}"
        )
    if row["cause"] == UNANSWERED:
        too_long = " or too long to ask" * row["reference_too_long"]
        doubt = (
            f"but {_sides(row)[1]} had {plural(row['reference_unanswered'], 'answer')} truncated "
            f"or refused{too_long}, which could hide a {loss} of more than {margin}"
        )
    passing = 100 * margin_to_show(row["passing_margin"])
    limit = "an allowed regression" if _is_regression(row) else "a margin"
    remedies = [f"{limit} of {passing:.1f} points would pass", *_data_needed(row, terms)]
    return f"{_finding(row)}, {doubt}; {', and '.join(remedies)}."


def no_answers(key: CellKey) -> str:
    tuned = f" when tuned on {key.tuned_on}" if key.tuned_on else ""
    return f"{key.model} has no {key.task.upper()} answers for {key.subset}{tuned}."


def _is_regression(row: Record) -> bool:
    return row["comparison"] == "version"


def _sides(row: Record) -> tuple[str, str]:
    if _is_regression(row):
        return row["model"], f"the baseline {row['reference_model']}"
    synthetic = "the synthetic " if row["comparison"] == "rewrite" else ""
    return synthetic + row["subset"], row["reference"]


def _where(row: Record) -> str:
    subset = f"{row['subset']} " if _is_regression(row) else ""
    shared = " with shared targets" if row["design"] == "shared_targets" else ""
    metric = "" if row["metric"] == ACCURACY.name else f" {row['metric']}"
    tuned = f", tuned on {row['tuned_on']}" if row["tuned_on"] else ""
    return f"On {subset}{row['task'].upper()}{metric}{shared}{tuned}"


def _finding(row: Record) -> str:
    subset, reference = _sides(row)
    if math.isnan(row["gap"]):
        return f"{_where(row)}, {subset} should be compared with {reference}"
    size = f"{100 * abs(row['gap']):.1f}"
    direction = "below" if row["gap"] < 0 else "above"
    distance = "the same as" if size == "0.0" else f"{size} points {direction}"
    return f"{_where(row)}, {subset} scores {distance} {reference}"


def _obstacle(row: Record, terms: Terms) -> str:
    subset, reference = _sides(row)
    score, least = row["reference_value"], LOWEST_REFERENCE_SCORE
    is_low = score < least  # Otherwise a high score is the bad one.
    weak = f"only {score:.1%}, and under {least:.0%}" if is_low else f"{score:.1%}, so badly that"
    return {
        "sample": f"sample {terms.item}s are no evidence about any variety",
        "synthetic": "synthetic rewrites alone cannot pass",
        CHANCE: (
            f"{reference} scores {score:.1%}, which is not proven better than the "
            f"{row['chance']:.1%} that can be had without reading the {terms.text}s"
        ),
        "guessed": (
            f"nobody chose {reference} as the reference, and it may be the one that falls short"
        ),
        "partial": (
            f"{subset if row['subset_partial'] else reference} is partial: some of its "
            f"{'test ' if row['split'] == 'test' else ''}items failed, or were not asked or scored"
        ),
        "protocol": (
            f"the two ran under different protocols ({', '.join(row['protocol_differences'])})"
        ),
        WEAK_REFERENCE: f"{reference} scores {weak} no shortfall could show",
    }[row["obstacle"]]


def _unsupported(row: Record, support: Support, terms: Terms) -> str:
    least = max(support.clusters, 2)
    sides = zip(_sides(row), ("", "reference_"), strict=True)
    sizes = [(name, row[f"{side}n"], row[f"{side}clusters"]) for name, side in sides]
    name, n, clusters = max(sizes, key=lambda size: size[1] < support.items or 0 < size[2] < least)
    has, needs = plural(n, _unit(row)), str(support.items)
    if clusters:
        has, needs = f"{has} from {plural(clusters, terms.cluster)}", f"{needs} from {least}"
    remedy = "".join(f"; {needed}" for needed in _data_needed(row, terms))
    return f"{_where(row)}, {name} has only {has}, and a verdict needs {needs}{remedy}."


def _data_needed(row: Record, terms: Terms) -> list[str]:
    if not math.isnan(row["pairs_needed"]):
        unit, count, now = terms.cluster, row["pairs_needed"], row["clusters"]
    elif not math.isnan(row["items_needed"]):
        unit, count, now = _unit(row), row["items_needed"], row["n"]
    else:
        return []
    both = "" if row["design"] == "paired" else f", with {row['reference']} grown in step,"
    return [f"about {count:,.0f} {unit}s of {row['subset']} (now {now:,}){both} would settle it"]


def _unit(row: Record) -> str:
    return "shared target" if row["design"] == "shared_targets" else "item"
