"""What a corpus or an audit calls things, and what a decision found, in those words."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.corpora.varieties import in_words
from mmd3_assets.files.wording import capitalised, plural
from mmd3_assets.gate.result import Baseline, Decision, Slice, View
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.rates import FALSE_POSITIVES, MISSES
from mmd3_assets.stats.sheets import SheetFaults
from mmd3_assets.tasks.metric import ACCEPTANCE, ACCURACY, REFUSAL_RATE

Titles = Mapping[str, str]  # What reports call each model.

VIEW_WORDS = {
    View.DISTINCT: "with each repeated text counted once",
    View.DIFFERING: "without the pairs that have one text on both sides",
}
OF_REPLIES = {ACCEPTANCE.name: "acceptance", REFUSAL_RATE.name: "refusals"}
_ERRORS = {MISSES.name: "misses", FALSE_POSITIVES.name: "wrongly answers"}


@dataclass(frozen=True)
class Words:
    support: Support
    terms: Terms = field(default_factory=Terms)
    names: Mapping[str, str] = field(default_factory=dict)  # Of varieties, beside the usual ones.
    subsets: Sequence[str] = ()
    notice: str = ""  # Stands for every reason of a demonstration.
    titles: Titles = field(default_factory=dict)
    goals: Mapping[str, str] = field(default_factory=dict)  # Of tasks, where there are several.
    with_one_adapter: Collection[str] = ()  # Models that have no other form to be told from.
    from_sheets: Collection[str] = ()  # Subsets whose clusters are writers.
    synthetic: Collection[str] = ()  # Subsets that a program wrote.
    kinds: Mapping[str, str] = field(default_factory=dict)  # Of the items that a metric counts.
    # The ids of a slice's items that its saved baseline has no result for.
    new_items: Callable[[Slice], Sequence[str]] = lambda _: ()
    sheet_faults: Callable[[str], SheetFaults] = lambda _: SheetFaults()  # Of a subset.
    is_of_corpus: bool = False  # Otherwise they are an audit's.

    @property
    def policy_table(self) -> str:
        return "[gate] in mmd3.toml" if self.is_of_corpus else "[audit] in mmd3.toml"

    @property
    def naming_reference(self) -> str:
        """Completes "Name it ..."."""
        flag = "" if self.is_of_corpus else "with --reference, or "
        return f"{flag}as reference under {self.policy_table}"

    def variety(self, subset: str) -> str:
        name = in_words(subset, self.names) or f"the group of {self.terms.item}s with no variety"
        return f"the synthetic {name}" if subset in self.synthetic else name

    def model(self, name: str) -> str:
        return self.titles.get(name, name)

    def baseline(self, slice: Slice) -> str:
        return self.model(slice.baseline_name)

    def sides(self, slice: Slice) -> tuple[str, str]:
        """What is judged, and what it is compared with."""
        if slice.baseline is Baseline.UNTUNED:
            return "the adapter", slice.baseline_name
        if slice.baseline:
            role = "an earlier baseline," if slice.baseline is Baseline.BEST else "the baseline,"
            return "this version", f"{role} {self.baseline(slice)}"
        return self.variety(slice.subset), self.variety(slice.reference)

    def cluster(self, decision: Decision) -> str:
        return "writer" if decision.slice.subset in self.from_sheets else self.terms.cluster

    def unit(self, decision: Decision) -> str:
        if decision.design == "shared_targets":
            return "shared target"
        is_paired = decision.design == "paired" and decision.slice.kind == "gap"
        return self.kinds.get(decision.metric, "") + ("pair" if is_paired else self.terms.item)


def rate_name(metric: str, label: str) -> str:
    words = "miss rate" if metric == MISSES.name and not label else metric.replace("_", " ")
    return f"{words} for “{label}”" if label else words


def part_names(decision: Decision) -> list[str]:
    """The label or category that a decision is on, and its view, where it has them."""
    part = rate_name(decision.metric, decision.label) if decision.label else decision.category
    names = (OF_REPLIES.get(decision.metric), part, VIEW_WORDS.get(decision.view))
    return [name for name in names if name]


def has_clusters(decision: Decision) -> bool:
    """Whether its clusters are worth naming. A few repeated texts make none."""
    return 0 < decision.clusters < 0.9 * decision.n


def evidence_amount(decision: Decision, words: Words) -> str:
    amount = plural(decision.n, words.unit(decision))
    if has_clusters(decision):
        amount += f" from {plural(decision.clusters, words.cluster(decision))}"
    return amount


def finding(decision: Decision, words: Words, opening: str = "") -> str:
    """The gap, both scores and the amount of evidence, as a sentence with no full stop."""
    slice = decision.slice
    subset, reference = words.sides(slice)
    amount = evidence_amount(decision, words)
    if slice.kind == "floor":
        has = "scores" if decision.sign > 0 else f"has a {rate_name(decision.metric, '')} of"
        clause = f"{subset} {has} {decision.value:.1%}, on {amount}"
    elif math.isnan(decision.gap):
        clause = f"{subset} should be compared with {reference}"
    else:
        scores = f"{decision.value:.1%} against {decision.reference_value:.1%}"
        clause = f"{_difference(decision, subset, reference)}: {scores}, on {amount}"
    return in_context(decision, words, clause, opening)


def loss_in_brief(decision: Decision, titles: Titles) -> str:
    """The loss in few enough words for an alert's title. Empty where there is none."""
    slice = decision.slice
    loss = round(-100 * decision.sign * decision.gap, 1)
    if math.isnan(loss) or loss <= 0 or not slice.subset:
        return ""
    part = decision.label or decision.category
    where = f"{slice.subset} (“{part}”)" if part else slice.subset
    other = {
        "gap": f"on {slice.reference}",
        "regression": titles.get(slice.baseline_name, slice.baseline_name),
        "floor": "the required score",
    }[slice.kind]
    rate = "" if part or decision.sign > 0 else f" in {rate_name(decision.metric, '')}"
    return f"{loss:.1f} points worse on {where} than {other}{rate}"


def worst_part(decision: Decision) -> str:
    """Completes "It is worst ...", for a label or a category."""
    size = f"{100 * abs(decision.gap):.1f} points"
    if decision.category:
        return f"in the {decision.column} “{decision.category}”, by {size}"
    if decision.metric in _ERRORS:
        return f"on “{decision.label}”, which it {_ERRORS[decision.metric]} {size} more often"
    return f"on “{decision.label}”, by {size} of {decision.metric}"


def _difference(decision: Decision, subset: str, reference: str) -> str:
    size = f"{100 * abs(decision.gap):.1f}"
    is_level = size == "0.0"
    if decision.metric in _ERRORS and decision.label:
        errs = f"{_ERRORS[decision.metric]} “{decision.label}”"
        often = f"{size} points {'less' if decision.gap < 0 else 'more'} often"
        often, than = ("as often", "as") if is_level else (often, "than")
        if decision.slice.baseline:
            return f"{subset} {errs} {often} {than} {reference}"
        return f"the model {errs} {often} in {subset} {than} in {reference}"
    if decision.metric in OF_REPLIES:
        return _of_replies(decision, subset, reference, size)
    apart = f"{size} points {'below' if decision.gap < 0 else 'above'}"
    if decision.metric == ACCURACY.name:
        return f"{subset} scores {'the same as' if is_level else apart} {reference}"
    return f"{subset} has a {rate_name(decision.metric, decision.label)} {apart} {reference}"


def _of_replies(decision: Decision, subset: str, reference: str, size: str) -> str:
    often = f"{size} points {'less' if decision.gap < 0 else 'more'} often"
    often, than = ("as often", "as") if size == "0.0" else (often, "than")
    is_refusal = decision.metric == REFUSAL_RATE.name
    if decision.slice.baseline:
        verb = "refuses" if is_refusal else "is accepted"
        return f"{subset} {verb} {often} {than} {reference}"
    if is_refusal:
        return f"the model refuses {often} in {subset} {than} in {reference}"
    return f"replies are accepted {often} in {subset} {than} in {reference}"


def in_context(decision: Decision, words: Words, clause: str, opening: str = "") -> str:
    """The clause, after all that narrows the decision down."""
    slice = decision.slice
    is_one_of_several = slice.tuned_on and slice.model not in words.with_one_adapter
    context = [
        opening,
        f"in {words.variety(slice.subset)}" if slice.baseline else "",
        f"asked to {words.goals[slice.task]}" if slice.task in words.goals else "",
        f"tuned on {slice.tuned_on}" if is_one_of_several else "",
        f"in the {decision.column} “{decision.category}”" if decision.category else "",
        VIEW_WORDS.get(decision.view, ""),
    ]
    sentence = ", ".join([*filter(None, context), clause])
    # A variety's label keeps its own case.
    starts_with_label = slice.subset and sentence.startswith(in_words(slice.subset, words.names))
    return sentence if starts_with_label else capitalised(sentence)
