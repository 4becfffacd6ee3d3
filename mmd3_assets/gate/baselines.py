"""Which earlier versions a model must not fall behind, in the benchmark and in an audit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from mmd3_assets.files.frames import Codes
from mmd3_assets.gate.comparison import Sides
from mmd3_assets.gate.rules import ROUNDING
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.rates import tally, weights_of

Version = TypeVar("Version")
_BEST_ON_PARTS = 2  # Each costs a comparison, and room in a saved baseline.


class Earlier(NamedTuple):
    """An earlier version, as the gate left it."""

    name: str
    verdict: str
    regressed: bool
    signed: bool  # Ever, since a version that shipped stays the one to match.

    @property
    def approved(self) -> bool:
        return self.verdict == "pass" or (self.verdict == "review" and self.signed)


def baselines_among(history: Iterable[tuple[Earlier, bool]]) -> Iterator[Earlier]:
    """The earlier versions that a model must not fall behind.

    `history` has comparable versions, newest first, each with whether it answered everything.
    The last approved one is a baseline. So is the previous one, unless it regressed itself, which
    would let a second bad version pass. One that lacks answers cannot stand in for those before it.
    """
    previous: list[Earlier] = []
    has_whole = has_approved = False
    for earlier, is_whole in history:
        if earlier.approved:
            has_approved = True
            yield earlier
            if is_whole:
                break
        elif not earlier.regressed and not has_whole:
            previous.append(earlier)
            has_whole = is_whole
    # Going back from a blocked version to an approved one is no regression.
    for earlier in previous:
        if not (has_approved and earlier.verdict == "block"):
            yield earlier


class Lead(NamedTuple):
    """How far an earlier version is ahead of today's."""

    whole: float  # On the items that both have, as a share of all today's.
    part: float  # On the label or category where that is clearest.

    @property
    def is_ahead(self) -> bool:
        return max(self) > 0


def lead_of(sides: Sides, support: Support, same_items: Codes | None = None) -> Lead:
    subset, baseline = sides
    scores = baseline.score if same_items is None else np.append(baseline.score, np.nan)[same_items]
    weight = weights_of(subset)
    ahead = np.nansum((scores - subset.score)[subset.rows] * weight)
    part = -np.inf
    for breakdown in sides.parts():
        now, then = (tally(side, breakdown) for side in sides)
        clarity = breakdown.metric.sign * (then.value - now.value) * np.sqrt(then.n)
        part = clarity[now.supported(support) & then.supported(support)].max(initial=part)
    return Lead(float(subset.metric.sign * ahead / max(weight.sum(), 1)), float(part))


def best_of(leads: Sequence[tuple[Version, Lead]]) -> list[Version]:
    """The approved versions that stay baselines, since small drops add up.

    They are the best overall, and those that lead most clearly on a label or a category.
    """
    # A file that is both compared and saved over brings its versions twice.
    versions = {lead: version for version, lead in leads}
    by_whole = sorted(versions, key=lambda lead: -lead.whole)
    others = [lead for lead in by_whole[1:] if np.isfinite(lead.part)]
    by_part = sorted(others, key=lambda lead: -lead.part)
    return [versions[lead] for lead in by_whole[:1] + by_part[:_BEST_ON_PARTS]]


def still_binding(
    overwritten: Iterable[tuple[Version, Lead]], allowed_regression: float
) -> list[tuple[Version, Lead]]:
    """The versions of an overwritten file that stay baselines.

    Saving over a file without comparing with it accepts a drop that is more than may pass.
    """
    most = allowed_regression + ROUNDING
    return [(version, lead) for version, lead in overwritten if lead.whole <= most]


def name_before(baseline: str, number: int) -> str:
    """The name of one of the better versions that a saved baseline holds."""
    return f"a version before {baseline}" + (f" ({number})" if number > 1 else "")
