"""How much more evidence would settle a review."""

import math

from mmd3_assets.files.wording import plural
from mmd3_assets.gate.causes import must_mend_sheets
from mmd3_assets.gate.result import DOUBTS, Cause, Decision
from mmd3_assets.gate.words import Words, has_clusters

_MORE_DATA_SETTLES = (Cause.WIDE, Cause.UNSUPPORTED, Cause.LABEL_MIX)


def growth_needed(decision: Decision) -> float:
    """How many times its present evidence would settle a review."""
    is_drawn = not math.isnan(decision.more_pairs)
    return (decision.n + decision.more_pairs if is_drawn else decision.items_needed) / max(
        decision.n, 1
    )


def size_needed(decision: Decision, words: Words) -> str:
    """How much evidence would settle a review, as in "about 900 pairs of X, up from 500"."""
    slice = decision.slice
    if must_mend_sheets(decision, words):
        return ""
    if not math.isnan(decision.more_pairs):
        pairs = f"about {plural(int(decision.more_pairs), 'more pair')}"
        size = f"{pairs} of {words.variety(slice.subset)}"
        writers = plural(int(decision.more_writers), "more writer")
        if not decision.more_writers:
            return size
        if decision.cause in DOUBTS:  # There are enough writers, and they could write more each.
            return f"{size}, which is {writers} if each writes as many as the present ones"
        return f"{size}, from at least {writers}"
    if decision.cause not in _MORE_DATA_SETTLES:
        return ""
    if decision.judge and decision.judge.is_corrected:  # More grades may do without more items.
        return ""
    if math.isnan(decision.items_needed) or slice.is_from_sheets or not slice.subset:
        return ""
    name = slice.subset
    unit = words.unit(decision)
    growth = growth_needed(decision)
    needed, now = decision.items_needed, decision.n
    is_two_samples = decision.design != "paired" and slice.kind == "gap"
    in_step = f", with {words.variety(slice.reference)} grown in step" if is_two_samples else ""
    if decision.of_reference and is_two_samples:
        name = slice.reference
        needed, now = growth * decision.reference_n, decision.reference_n
        in_step = ""
    elif has_clusters(decision):
        unit = words.terms.cluster
        needed, now = decision.clusters_needed, decision.clusters
    if not decision.is_whole:
        kind = "differently worded " if decision.view else ""
        times = math.ceil(10 * growth) / 10 if growth < 10 else math.ceil(growth)
        return f"about {times:,g} times as many {kind}{unit}s of {words.variety(name)}{in_step}"
    return f"about {needed:,.0f} {unit}s of {words.variety(name)}, up from {now:,}{in_step}"
