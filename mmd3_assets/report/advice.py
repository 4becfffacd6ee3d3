"""What the first screen says of a model: the gate's reason, and what to do next."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.files.figures import margin_points, points
from mmd3_assets.files.wording import in_a_row
from mmd3_assets.gate.causes import PHRASES, faults_of_sheets, must_mend_sheets, phrase_of
from mmd3_assets.gate.reasons import (
    gravity,
    leading,
    short_reason,
    sign_off_note,
    verdict_reason,
)
from mmd3_assets.gate.result import SIGNED_OFF, UNMEASURED, USELESS, Baseline, Cause
from mmd3_assets.gate.sizes import growth_needed, size_needed
from mmd3_assets.gate.suites import gravest_member
from mmd3_assets.gate.words import evidence_amount
from mmd3_assets.report.commands import NextStep
from mmd3_assets.report.gate_results import GateResults, Part, Ruling
from mmd3_assets.stats.intervals import margin_to_show

_NOT_WORTH_SIGNING = (*USELESS, *UNMEASURED, Cause.PARTIAL)
_MOST_GROWTH = 100  # A larger size to collect says more of chance than of the model.
_REAL_SPEAKERS = "For real evidence, have speakers put a sample into their own words."


class KeyFigures(NamedTuple):
    """The reason's figures alone, for a list of many models."""

    place: str = ""
    gap: str = ""
    limit: str = ""
    evidence: str = ""


class Advice(NamedTuple):
    model: str
    title: str
    about: str  # What the model is, where its title does not say.
    status: str
    lead: str  # Such as "Do not ship".
    reason: str
    steps: Sequence[NextStep]
    ruling: Ruling | None  # What the reason leads with.

    @property
    def sentence(self) -> str:
        return f"{self.lead}. {self.reason}"

    @property
    def figures(self) -> KeyFigures:
        if self.ruling is None:
            return KeyFigures(self.lead)
        part, row = self.ruling
        why = short_reason(row, part.words)
        place = ", ".join(filter(None, (plain_name(row.slice.subset, part.words.names), why)))
        if not row.supported:
            return KeyFigures(place, evidence=evidence_amount(row, part.words) if row.n else "")
        limit = margin_points(row.margin)  # A floor's gap is to its minimum, and allows none.
        return KeyFigures(place, points(row.gap), limit, evidence_amount(row, part.words))


def advice_on(gate_results: GateResults, model: str) -> Advice:
    result = gate_results.result(model)
    part = _gravest_part(gate_results, model)
    first = leading(part.results[model].decisions) if part else None
    ruling = Ruling(part, first) if part and first else None
    reason = gate_results.reason(model)
    if_real = part.result_if_real(model) if part else None
    if part and if_real:
        lead = "No verdict"
        would = {"pass": "pass", "block": "be blocked", "review": "need review"}[if_real.verdict]
        gravest = replace(if_real, decisions=(max(if_real.decisions, key=gravity),))
        why = verdict_reason(gravest, replace(part.words, notice=""))
        reason = f"If this were not a sample, it would {would}. {why}"
        steps = list(part.steps(gate_results.commands, model, first))
    elif result.is_signed_off:
        lead, steps = "Signed off", [NextStep(sign_off_note(result))]
    elif ruling and result.verdict == "pass":
        lead, steps = "Ready to ship", list(_after_a_pass(gate_results, model))
    elif ruling and result.verdict == "block":
        lead, steps = "Do not ship", list(_after_a_block(gate_results, model, ruling))
    else:
        lead, steps = _lead_of_review(ruling), list(_ways_to_settle(gate_results, model, ruling))
    if result.status in ("pass", SIGNED_OFF):
        reason += _left_out(gate_results, model)
    about = part.about(model) if part else ""
    title = gate_results.model_title(model)
    steps = list(dict.fromkeys(steps))
    return Advice(model, title, about, result.status, lead, reason, steps, ruling)


def _gravest_part(gate_results: GateResults, model: str) -> Part | None:
    answered = [part for part in gate_results.parts if model in part.results]
    if gate_results.suite and answered:
        member = gravest_member(model, gate_results.entries)
        answered = [part for part in answered if part.results is member.results]
    return next(iter(answered), None)


def _lead_of_review(ruling: Ruling | None) -> str:
    if ruling is None or ruling.row.cause in UNMEASURED:
        return "Not judged yet"
    return "Not ready" if ruling.row.cause in USELESS else "Not settled yet"


def _left_out(gate_results: GateResults, model: str) -> str:
    names = [
        part.words.variety(subset)
        for part in gate_results.parts
        for entrant in gate_results.entrants(model)
        for _, subset in part.unjudged_gaps(entrant)
        if not part.source(subset)
    ]
    return f" Your policy leaves out {in_a_row(names, 8)}." if names else ""


def _after_a_pass(gate_results: GateResults, model: str) -> Iterator[NextStep]:
    saving = gate_results.commands.judging(model, "--save-baseline", "baseline.json")
    yield NextStep("Save it as the baseline for later versions.", saving)
    if not any(ruling.row.slice.kind == "floor" for ruling in gate_results.rulings(model)):
        if all(part.metric.sign < 0 for part in gate_results.parts):
            yield NextStep("Check that these rates are low enough, as no limit is set on them.")
        else:
            yield NextStep("Check that the scores are high enough, as no minimum is set.")


def _after_a_block(gate_results: GateResults, model: str, ruling: Ruling) -> Iterator[NextStep]:
    part, row = ruling
    if row.slice.kind == "regression":
        baseline = part.words.baseline(row.slice)
        earlier = part.results.get(row.slice.reference_model)
        is_unfit = earlier is not None and earlier.status not in ("pass", SIGNED_OFF)
        if row.slice.baseline is Baseline.UNTUNED:
            words = "Find out why the adapter does worse than the untuned model."
        elif row.is_provisional or is_unfit:
            words = f"Find out what changed since {baseline}. That was not ready to ship either."
        else:
            words = f"Keep the earlier version ({baseline}), and find out what changed since."
        yield NextStep(words)
    elif row.slice.kind == "floor":
        yield NextStep("Use a stronger model or prompt, and judge it again.")
    else:
        yield from part.steps(gate_results.commands, model, row)
        drawing = part.collecting(gate_results.commands, model, row)
        if drawing and row.slice.is_synthetic:
            yield NextStep(_REAL_SPEAKERS, drawing)
        variety = part.words.variety(row.slice.subset)
        yield NextStep(f"Improve its training data or prompt for {variety}, and judge it again.")


def _ways_to_settle(
    gate_results: GateResults, model: str, ruling: Ruling | None
) -> Iterator[NextStep]:
    result = gate_results.result(model)
    for hold in result.holds:
        remedy = hold.remedy or PHRASES[hold.cause].remedy.format(item="row")
        if remedy:
            yield NextStep(remedy)
    if ruling is None:
        yield from _without_results(gate_results, model)
        return
    part, row = ruling
    yield from (NextStep(fault.remedy) for fault in faults_of_sheets(row, part.words))
    if must_mend_sheets(row, part.words):
        return
    if row.verdict == "review":
        remedy = phrase_of(row, part.words).remedy
        is_synthetic = row.slice.is_synthetic and row.cause not in _NOT_WORTH_SIGNING
        drawing = part.collecting(gate_results.commands, model, row) if is_synthetic else ""
        if drawing:
            yield NextStep(_REAL_SPEAKERS, drawing)
        elif remedy or is_synthetic:
            yield NextStep(remedy or _REAL_SPEAKERS)
        yield from part.steps(gate_results.commands, model, row)
        if not is_synthetic:  # No number of rewrites can pass.
            yield from _more_evidence(gate_results, model, ruling)
    if row.cause in _NOT_WORTH_SIGNING and not row.awaits_baseline:  # That may be gone.
        return
    reviews = [other.row for other in gate_results.rulings(model) if other.row.verdict == "review"]
    margins = [other.passing_margin if other.slice.kind == "gap" else math.nan for other in reviews]
    if margins and all(margin < 1 for margin in margins) and not result.holds:
        margin = margin_to_show(max(margins))
        words = f"It would pass if you accepted a limit of {margin_points(margin)} points."
        command = gate_results.commands.judging(model, "--margin", f"{margin:g}")
        yield NextStep(words + gate_results.commands.caution if command else words, command)
    yield NextStep(
        "Or accept the risk with a sign-off, which asks who signs, why and until when.",
        gate_results.commands.signing(model),
    )


def _without_results(gate_results: GateResults, model: str) -> Iterator[NextStep]:
    if any(not member.advisory for member in gate_results.missing):
        yield NextStep("Put that right, and judge it again.", gate_results.commands.judging(model))
        return
    for part in gate_results.parts:
        if model not in part.results and not part.advisory:
            yield from part.steps(gate_results.commands, model, None)
            return


def _more_evidence(gate_results: GateResults, model: str, ruling: Ruling) -> Iterator[NextStep]:
    """The one size that settles all of this variety."""
    part, row = ruling
    alike = [
        other
        for other in part.results[model].decisions
        if (other.verdict, other.slice.subset, other.view) == ("review", row.slice.subset, row.view)
        if size_needed(other, part.words)
    ]
    if row not in alike and row.cause not in (Cause.WIDE, Cause.UNSUPPORTED):
        return
    largest = max(alike, key=growth_needed, default=row)
    if row in alike and (largest.cause is not Cause.WIDE or growth_needed(largest) <= _MOST_GROWTH):
        drawing = part.collecting(gate_results.commands, model, row)
        yield NextStep(f"Collect {size_needed(largest, part.words)}.", drawing)
    else:
        thin = row.slice.reference if row.of_reference else row.slice.subset
        more = f"Collect more {part.words.unit(row)}s of {part.words.variety(thin)}"
        near = ", or improve the model: its gap is too near the limit to name a size"
        yield NextStep(f"{more}{near if row.cause is Cause.WIDE else ''}.")
