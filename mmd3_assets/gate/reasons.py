"""Each decision and result in plain words, which agree with the figures shown beside them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.gate.comparison import LOWEST_REFERENCE_SCORE
from mmd3_assets.gate.result import (
    DOUBTS,
    UNMEASURED,
    Baseline,
    Cause,
    Decision,
    Hold,
    Result,
    View,
    urgency,
)
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.intervals import ALPHA, margin_to_show

SMALLEST_MIX = 0.005
_MOST_SUSPECTS = 3
VIEW_WORDS = {
    View.DISTINCT: "with each repeated text counted once",
    View.DIFFERING: "without the pairs that have one text on both sides",
}


@dataclass(frozen=True)
class Words:
    """What a corpus or an audit calls things."""

    support: Support
    terms: Terms = field(default_factory=Terms)
    variety: Callable[[str], str] = str
    subsets: Sequence[str] = ()
    notice: str = ""  # Stands for every reason of a demonstration.


def rate_name(metric: str, label: str) -> str:
    words = metric.replace("_", " ")
    return f"{words} for “{label}”" if label else words


def part_names(decision: Decision) -> list[str]:
    """The label or category that a decision is on, and its view, where it has them."""
    part = rate_name(decision.metric, decision.label) if decision.label else decision.category
    return [name for name in (part, VIEW_WORDS.get(decision.view)) if name]


def verdict_reason(result: Result, words: Words) -> str:
    deciding = [decision for decision in result.decisions if decision.verdict == result.verdict]
    sentences = [reason(max(deciding, key=urgency), words, result.holds)] if deciding else []
    if len(deciding) > 1:
        outcome = {"pass": "pass", "block": "block", "review": "need review"}[result.verdict]
        share = "All" if len(deciding) == len(result.decisions) else f"{len(deciding)} of"
        sentences.insert(0, f"{share} {len(result.decisions)} slices {outcome}.")
    return words.notice or " ".join([*sentences, *suspicions(result, words)])


def suspicions(result: Result, words: Words) -> list[str]:
    most = 1 if result.verdict == "block" else _MOST_SUSPECTS
    return [
        f"{_finding(suspect, words)}: a shortfall is proven there, and it "
        f"{'is' if suspect.verdict == 'block' else 'may be'} beyond the {_limit(suspect)}."
        for suspect in sorted(result.suspects, key=lambda suspect: -suspect.shortfall)[:most]
    ]


def compared_with(result: Result, no_earlier: str) -> str:
    """One sentence on every baseline. `no_earlier` says that there is no version before it."""
    firm: list[str] = []
    provisional: list[str] = []
    for slice in result.baselines:
        changes = f" (changed since: {listed(slice.changes)})" if slice.changes else ""
        names = provisional if slice.baseline is Baseline.PROVISIONAL else firm
        names.append(slice.baseline_name + changes)
    parts = [listed(firm)] if firm else []
    if provisional:
        were = "was" if len(provisional) == 1 else "were"
        parts.append(f"{listed(provisional)}, which {were} never approved")
    if parts:
        return f"Compared with {', and with '.join(parts)}."
    if result.is_baseline:
        return "No baseline: it is the baseline itself."
    if result.has_earlier:
        return "No baseline: no earlier version has enough evidence on the same questions."
    return f"No baseline: {no_earlier}."


def sign_off_note(result: Result) -> str:
    """One sentence on a sign-off that holds, has expired or no longer fits."""
    given = result.sign_off
    if given is None:
        return ""
    if result.is_signed_off:
        return f"Signed off by {given.by} until {given.expires}: {given.reason}"
    if result.fits(given):
        return f"The sign-off by {given.by} expired on {given.expires}."
    under = f" It was given under {given.flags}." if given.flags else ""
    return f"The sign-off by {given.by} was for other results or another policy.{under}"


def reason(decision: Decision, words: Words, holds: Sequence[Hold] = ()) -> str:
    model = decision.slice.model
    held = [f"{model} cannot pass, since {hold.doubt}. {hold.remedy}" for hold in holds]
    if any(hold.cause is decision.cause for hold in holds):
        return " ".join(held)
    sentences = [_ruling(decision, words)]
    if abs(decision.gap - decision.error) >= SMALLEST_MIX:
        sentences.append(f"At an equal mix of labels, the gap is {_signed(decision.error)} points.")
    if decision.unknowns.unpaired and decision.is_whole:
        alone = plural(decision.unknowns.unpaired, words.terms.item)
        sentences.append(f"Left out for lack of their other side: {alone}.")
    if decision.verdict == "review":
        sentences += held
    return " ".join(sentences)


def _ruling(decision: Decision, words: Words) -> str:
    if decision.cause in UNMEASURED:
        return _absence(decision, words)
    if decision.cause is Cause.UNSUPPORTED:
        return _unsupported(decision, words)
    finding = _finding(decision, words)
    if decision.cause and decision.cause not in DOUBTS:
        return f"{finding}, but {_obstacle(decision, words)}."
    if decision.slice.kind == "floor":
        return f"{finding}{_against_floor(decision, words)}."
    if decision.verdict == "block":
        return f"{finding}{_block(decision)}."
    too_large = _too_large(decision)
    worst, best = _ends(decision)
    if decision.is_provisional and decision.verdict == "pass":
        return (
            f"{finding}. Against a version that was never approved only {too_large} counts, and "
            f"the evidence does not establish one{_after_holm(decision, best < -decision.margin)}."
        )
    if decision.verdict == "pass":
        return f"{finding}, and {too_large} is ruled out{_by_90(worst < -decision.margin)}."
    remedies = _data_needed(decision, words)
    if decision.passing_margin > decision.margin:
        limit = "an allowed regression" if decision.slice.baseline else "a margin"
        passing = 100 * margin_to_show(decision.passing_margin)
        remedies.insert(0, f"{limit} of {passing:.1f} points would pass")
    settling = f"; {', and '.join(remedies)}" if remedies else ""
    return f"{finding}, {_doubt(decision, words)}{settling}."


def _finding(decision: Decision, words: Words) -> str:
    subset, reference = _sides(decision, words)
    rate = rate_name(decision.metric, decision.label)
    is_named = decision.label or (decision.metric != "accuracy" and not decision.slice.task)
    size = f"{100 * abs(decision.gap):.1f}"
    side = "below" if decision.gap < 0 else "above"
    if decision.slice.kind == "floor":
        clause = f"scores {decision.value:.1%}"
    elif math.isnan(decision.gap):
        clause = f"should be compared with {reference}"
    elif size == "0.0" and is_named:
        clause = f"has the same {rate} as {reference}"
    elif size == "0.0":
        clause = f"scores the same as {reference}"
    elif is_named:
        clause = f"has a {rate} {size} points {side} {reference}"
    else:
        clause = f"scores {size} points {side} {reference}"
    return _in_context(decision, words, f"{subset} {clause}")


def _in_context(decision: Decision, words: Words, clause: str) -> str:
    slice = decision.slice
    context = []
    place = [words.variety(slice.subset) if slice.baseline else "", slice.task.upper()]
    if slice.task and decision.metric != "accuracy" and not decision.label:
        place.append(decision.metric)
    if decision.design == "shared_targets":
        place.append("with shared targets")
    if any(place):
        context.append(" ".join(["on", *filter(None, place)]))
    if slice.tuned_on:
        context.append(f"tuned on {slice.tuned_on}")
    if decision.category:
        context.append(f"in the {decision.column} “{decision.category}”")
    if decision.view:
        context.append(VIEW_WORDS[decision.view])
    sentence = ", ".join([*context, clause])
    return sentence[0].upper() + sentence[1:] if context or not slice.subset else sentence


def _sides(decision: Decision, words: Words) -> tuple[str, str]:
    slice = decision.slice
    if slice.baseline is Baseline.UNTUNED:
        return "the adapter", slice.baseline_name
    if slice.baseline:
        role = "an earlier baseline," if slice.baseline is Baseline.BEST else "the baseline"
        return slice.model or "this version", f"{role} {slice.reference_model}"
    subset = words.variety(slice.subset) or f"the group of {words.terms.item}s with no variety"
    if slice.is_synthetic:
        subset = f"the synthetic {subset}"
    return subset, words.variety(slice.reference)


def _block(decision: Decision) -> str:
    margin = decision.margin
    best = max(decision.sign * decision.error_low, decision.sign * decision.error_high)
    lead = ""
    if abs(decision.gap - decision.error) >= SMALLEST_MIX and _ends(decision)[1] >= 0:
        bounds = f"[{_signed(decision.error_low)}, {_signed(decision.error_high)}]"
        lead = f", but at an equal mix of labels the interval is {bounds}"
    elif abs(decision.gap - decision.error) < SMALLEST_MIX:
        best = _ends(decision)[1]
    if decision.is_strict:
        return f"{lead}: {_proof(_too_large(decision), decision, best < -margin)}"
    size = "is" if best < -margin else "is estimated at"
    if best < 0:
        proof = _proof(f"the {_loss(decision)}", decision, is_plain=True)
        return f"{lead}: {proof}, and {size} more than {_points(margin)}"
    proof = _proof(f"a {_loss(decision)}", decision, is_plain=False)
    return f"{lead}: {proof}, and it {size} more than {_points(margin)}"


def _proof(loss: str, decision: Decision, is_plain: bool) -> str:
    """That a loss is proven. A block is one-sided, so the interval shown can reach further."""
    if is_plain:
        return f"{loss} is proven"
    p = decision.p_shortfall
    shown = "< 0.001" if p < 0.001 else f"= {math.floor(1000 * p) / 1000:.3f}"
    return (
        f"a one-sided test at 5% finds {loss} (p {shown}), which the two-sided 95% interval is "
        "too wide to show"
    )


def _against_floor(decision: Decision, words: Words) -> str:
    floor = f"the required {100 * decision.reference_value:g}%"
    worst, best = _ends(decision)
    if decision.verdict == "pass":
        return f", which meets {floor}{_by_90(worst < 0)}"
    if decision.verdict == "block":
        return f": {_proof(f'a shortfall from {floor}', decision, best < 0)}"
    if decision.cause is Cause.WIDE:
        return f", which may or may not meet {floor}{_after_holm(decision, best < 0)}"
    return f", but {_unknown(decision, words)} could decide whether it meets {floor}"


def _doubt(decision: Decision, words: Words) -> str:
    too_large = _too_large(decision)
    if decision.cause is Cause.LABEL_MIX:
        return f"and with its own mix of labels {too_large} is not ruled out"
    if decision.cause is not Cause.WIDE:
        effect = "be all that makes" if decision.shortfall > decision.margin else "hide"
        return f"but {_unknown(decision, words)} could {effect} {too_large}"
    if decision.p_shortfall < ALPHA:
        return f"which is within the {_limit(decision)}, but {too_large} is not ruled out"
    is_split = abs(decision.gap - decision.error) >= SMALLEST_MIX
    is_split |= decision.has_mix and _ends(decision)[0] >= -decision.margin
    ends = (decision.error_low, decision.error_high) if is_split else (decision.low, decision.high)
    excludes_zero = max(decision.sign * end for end in ends) < 0
    at_equal_mix = "at an equal mix of labels " if is_split else ""
    return (
        f"which {at_equal_mix}neither proves a {_loss(decision)}"
        f"{_after_holm(decision, excludes_zero)} nor rules out one of more than "
        f"{_points(decision.margin)}"
    )


def _unknown(decision: Decision, words: Words) -> str:
    subset, reference = _sides(decision, words)
    counts = decision.unknowns
    item = words.terms.item
    unclear = ((subset, counts.unclear), (reference, counts.reference_unclear))
    whose = " and ".join(f"{count:,} of {side}" for side, count in unclear if count)
    return {
        Cause.UNANSWERED: f"{plural(counts.reference_unanswered, 'answer')} of {reference} that "
        "came truncated, refused, empty or not at all",
        Cause.UNSCORED: f"{plural(counts.failed, item)} with an error or no score",
        Cause.UNCLEAR: f"unclear replies ({whose})",
        Cause.DISPUTES: "disputed labels",
        Cause.UNPAIRED: f"its {item}s without a pair, which do worse,",
        Cause.REJECTIONS: "rejected or empty decisions",
        Cause.SKIPPED: f"its {plural(counts.skipped, 'skipped row')}, unlike the written ones,",
    }[decision.cause]


def _obstacle(decision: Decision, words: Words) -> str:
    subset, reference = _sides(decision, words)
    terms = words.terms
    if decision.chance and decision.cause is Cause.CHANCE:
        return (
            f"{reference} scores {decision.chance.score:.1%}, which is not proven better than the "
            f"{decision.chance.level:.1%} that can be had without reading the {terms.text}s"
        )
    score = decision.reference_value
    if score < LOWEST_REFERENCE_SCORE:
        weak = f"only {score:.1%}, and under {LOWEST_REFERENCE_SCORE:.0%}"
    else:
        weak = f"{score:.1%}, so badly that"
    return {
        Cause.SAMPLE: f"sample {terms.item}s are no evidence about any variety",
        Cause.SYNTHETIC: "synthetic rewrites alone cannot pass",
        Cause.FEW_WRITERS: "a few writers wrote nearly all of its pairs",
        Cause.SEEN: f"its adapter may have been trained on these {terms.item}s, or on their "
        "speakers",
        Cause.GUESSED: f"nobody chose {reference} as the reference, and the model would not pass "
        f"against {subset}",
        Cause.NO_VARIETY: f"those {terms.item}s could be anyone's, so nothing can pass",
        Cause.PARTIAL: f"{reference if decision.of_reference else subset} is partial: some of its "
        f"{'test ' if decision.slice.split == 'test' else ''}items failed, or were not asked or "
        "scored",
        Cause.CANDIDATES: "the two chose from different candidates, so they cannot be compared",
        Cause.WEAK_REFERENCE: f"{reference} scores {weak} no shortfall could show",
    }[decision.cause]


def _unsupported(decision: Decision, words: Words) -> str:
    subset, reference = _sides(decision, words)
    support = words.support
    if decision.supported:
        return _in_context(decision, words, f"{subset} has no label that {reference} has.")
    name, n, clusters = subset, decision.n, decision.clusters
    if decision.of_reference:
        name, n, clusters = reference, decision.reference_n, decision.reference_clusters
    has = plural(n, _unit(decision, words))
    needs = str(support.items)
    if (clusters and n >= support.items) or 0 < clusters < n:
        has += f" from {plural(clusters, words.terms.cluster)}"
        needs += f" from {max(support.clusters, 2)}"
    if decision.label:
        has += f" for its {rate_name(decision.metric, decision.label)}"
    if decision.shortfall > decision.margin and (decision.is_strict or not decision.slice.subset):
        has += f", on which it is {100 * decision.shortfall:.1f} points worse"
    remedy = "".join(f"; {needed}" for needed in _data_needed(decision, words))
    return _in_context(
        decision, words, f"{name} has only {has}, and a verdict needs {needs}{remedy}."
    )


def _absence(decision: Decision, words: Words) -> str:
    slice = decision.slice
    subset_key, reference_key = keys_of(slice)
    key = reference_key if decision.of_reference else subset_key
    tuned = f" when tuned on {key.tuned_on}" if key.tuned_on else ""
    role = "reference" if decision.of_reference else "required variety"
    task = slice.task.upper()
    return {
        Cause.NO_ANSWERS: f"{key.model} has no {task} answers for {key.subset}{tuned}.",
        Cause.NO_METRIC: f"{task} has no {decision.metric}. Set tasks or metric under [gate].",
        Cause.NO_SUCH_VARIETY: f"The {role} {key.subset} is not in this corpus, which has "
        f"{', '.join(words.subsets)}.",
        Cause.ONE_VARIETY: f"There is no variety to compare with {slice.reference}.",
        Cause.NO_REWRITE: "The paired design needs a rewritten subset, and this corpus has none.",
        Cause.NO_PAIRS: f"{slice.subset} is no rewrite, so the paired design cannot judge it.",
        Cause.BASELINE_IS_FILE: "The settings take a model as the baseline. Give "
        f"{slice.reference_model} to --baseline.",
    }[decision.cause]


def _data_needed(decision: Decision, words: Words) -> list[str]:
    slice = decision.slice
    unit = _unit(decision, words)
    needed, now = decision.items_needed, decision.n
    # A few repeated texts make no clusters to collect.
    if 0 < decision.clusters < 0.9 * decision.n:
        unit = words.terms.cluster
        needed, now = decision.clusters_needed, decision.clusters
    if math.isnan(needed) or not slice.subset:
        return []
    is_alone = decision.design == "paired" or slice.kind != "gap"
    both = "" if is_alone else f", with {words.variety(slice.reference)} grown in step,"
    such = "such " if decision.label or decision.category or decision.view else ""
    name = slice.subset
    if decision.of_reference and not is_alone:
        needed = decision.reference_n * decision.items_needed / decision.n
        now = decision.reference_n
        name = slice.reference
        unit = _unit(decision, words)
        both = ""
    size = f"about {needed:,.0f} {such}{unit}s of {words.variety(name)}"
    return [f"{size} (now {now:,}){both} would settle it"]


def _unit(decision: Decision, words: Words) -> str:
    return "shared target" if decision.design == "shared_targets" else words.terms.item


def _ends(decision: Decision) -> tuple[float, float]:
    """The bad end and the good end of the interval that is shown, with a loss below zero."""
    worst, best = sorted(decision.sign * end for end in (decision.low, decision.high))
    return worst, best


def _loss(decision: Decision) -> str:
    return "drop" if decision.slice.baseline else "shortfall"


def _too_large(decision: Decision) -> str:
    return f"a {_loss(decision)} of more than {_points(decision.margin)}"


def _limit(decision: Decision) -> str:
    return "allowed regression" if decision.slice.baseline else "margin"


def _by_90(applies: bool) -> str:
    return " by the 90% interval, which is narrower than the 95% one shown" if applies else ""


def _after_holm(decision: Decision, applies: bool) -> str:
    return f" (once {decision.tests} comparisons are allowed for)" if applies else ""


def _points(margin: float) -> str:
    return f"{100 * margin:g} points"


def _signed(gap: float) -> str:
    return f"{100 * gap:+z.1f}".replace("-", "−")
