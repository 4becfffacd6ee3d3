"""Why a slice or a model got its verdict, in the sentences that every surface shows."""

import math
from collections.abc import Iterable, Iterator, Sequence

from mmd3_assets.files.figures import points
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import capitalised, in_a_row, listed, plural
from mmd3_assets.gate.causes import faults_of_sheets, loss_of, phrase_of
from mmd3_assets.gate.comparison import EARLY_ALPHA
from mmd3_assets.gate.result import (
    SEVERITY,
    UNMEASURED,
    USELESS,
    Baseline,
    Cause,
    Decision,
    Hold,
    Result,
    urgency,
)
from mmd3_assets.gate.sizes import size_needed
from mmd3_assets.gate.words import OF_REPLIES, Words, finding, in_context, worst_part
from mmd3_assets.stats.intervals import ALPHA, margin_to_show
from mmd3_assets.stats.rates import MISSES
from mmd3_assets.tasks.metric import REFUSAL_RATE

SMALLEST_MIX = 0.005
_MOST_SUSPECTS = 3
_MOST_OTHERS = 2
_OF_JUDGES = (Cause.SIGHTED_JUDGE, Cause.UNEVEN_JUDGE, Cause.OTHER_JUDGE, Cause.LAX_JUDGE)
# The last comes first.
_FIRST_TO_MEND = (*_OF_JUDGES, Cause.PARTIAL, *UNMEASURED, *reversed(USELESS))


def gravity(decision: Decision) -> tuple[object, ...]:
    """A sort key, highest for the decision that a verdict is to lead with."""
    kind = decision.slice.kind
    is_a_miss = decision.metric == MISSES.name  # The plainest of the names for one rate.
    if decision.verdict == "block":
        size = round(decision.shortfall, 9)
        return SEVERITY["block"], kind == "regression", decision.is_whole, size, is_a_miss
    if decision.verdict == "pass":
        return SEVERITY["pass"], kind == "gap", decision.is_whole, urgency(decision), is_a_miss
    rank = _FIRST_TO_MEND.index(decision.cause) if decision.cause in _FIRST_TO_MEND else -1
    return SEVERITY["review"], rank, urgency(decision), is_a_miss


def leading(decisions: Iterable[Decision]) -> Decision | None:
    return max(decisions, key=gravity, default=None)


def verdict_reason(result: Result, words: Words, *, is_in_suite: bool = False) -> str:
    """A model's story: what holds it, its gravest finding, and what else is wrong."""
    if words.notice:
        return words.notice
    sentences = [] if result.verdict == "block" else list(map(hold_sentence, result.holds))
    first = leading(result.decisions)
    if first and _is_held(first, result.holds):
        sentences.append(f"{finding(first, words)}.")
    elif first:
        sentences += [
            _gist(first, words),
            *_of_sheets(first, words),
            *_others(first, result, words),
        ]
    sentences += _worst_parts(first, result, words)
    if result.verdict == "pass" and {d.metric for d in result.decisions} == {REFUSAL_RATE.name}:
        sentences.append("Only refusals were judged, and not how good the other replies are.")
    if not is_in_suite:
        sentences += early_note(result)
    return " ".join([*sentences, *_beside_controls(result, words)])


def early_note(result: Result) -> list[str]:
    """The sentence on a verdict that did not need every answer, if it is one."""
    if not result.stopped_early:
        return []
    asked, questions = result.questions
    if asked == questions:
        return ["Some answers are missing, and the first items settle it by a stricter test."]
    saved = math.floor(100 * (questions - asked) / questions)
    return [
        f"It stopped early, after {asked:,} of {plural(questions, 'question')}, which saved "
        f"{f'{saved}%' if saved else 'a few'} of them."
    ]


def reason(decision: Decision, words: Words, holds: Sequence[Hold] = ()) -> str:
    """A slice's story, with the statistical small print."""
    held = [f"{hold_sentence(hold)} {hold.remedy}".strip() for hold in holds]
    if _is_held(decision, holds):
        return " ".join([f"{finding(decision, words)}.", *held])
    sentences = [
        _gist(decision, words),
        *_of_sheets(decision, words),
        *_small_print(decision, words),
    ]
    return " ".join(sentences + held if decision.verdict == "review" else sentences)


def short_reason(decision: Decision, words: Words) -> str:
    """A few words on what decided, where a variety's own gap did not."""
    is_block = decision.verdict == "block"
    if decision.slice.kind == "regression":
        return f"{'worse than' if is_block else 'open against'} {words.baseline(decision.slice)}"
    if decision.slice.kind == "floor":
        if decision.sign < 0:
            return "over the most allowed" if is_block else "near the most allowed"
        return "under the minimum" if is_block else "near the minimum"
    note = phrase_of(decision, words).note if decision.cause else ""
    part = decision.label or decision.category
    if note or decision.is_whole:
        return note
    return f"on “{part}”" if part else f"on {decision.view}"


def hold_sentence(hold: Hold) -> str:
    return f"It cannot pass, since {hold.doubt}." if hold.remedy else hold.doubt


def compared_with(result: Result, words: Words) -> str:
    """One sentence on every baseline."""
    firm: list[str] = []
    provisional: list[str] = []
    for slice in result.baselines:
        changes = f" (changed since: {listed(slice.changes)})" if slice.changes else ""
        names = provisional if slice.baseline is Baseline.PROVISIONAL else firm
        names.append(words.baseline(slice) + changes)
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
    return "No baseline: there is no earlier version to compare with."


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


def baseline_doubt(result: Result) -> str:
    """What to say when these results are saved as a baseline. Empty if they may ship."""
    if result.verdict == "pass" or result.is_signed_off:
        return ""
    return (
        f"Its verdict is {result.verdict}, and only a pass or a sign-off is a baseline to ship "
        "on. The file can show that a later version is worse, and not that it is good enough."
    )


def _is_held(decision: Decision, holds: Sequence[Hold]) -> bool:
    return any(hold.cause is decision.cause for hold in holds)


def _gist(decision: Decision, words: Words) -> str:
    if decision.cause in UNMEASURED:
        why = phrase_of(decision, words).why
        is_a_name = decision.cause in (Cause.NO_ANSWERS, Cause.NO_PAIRS)
        return f"{why if is_a_name else capitalised(why)}."
    if decision.cause is Cause.UNSUPPORTED:
        return f"{in_context(decision, words, phrase_of(decision, words).why)}."
    if decision.slice.kind == "floor":
        bound = "minimum" if decision.sign > 0 else "most allowed"
        limit = f"The {bound} is {100 * decision.reference_value:g}%"
    else:
        limit = f"The limit is {100 * decision.margin:g} points"
    ruling = f"but {phrase_of(decision, words).why}" if decision.cause else _settled(decision)
    sentences = f"{finding(decision, words)}. {limit}, {ruling}."
    if decision.judge and decision.judge.is_corrected:
        sentences += " These figures are the judge's, corrected by people's grades."
    if _has_mix(decision):
        sentences += f" At an equal mix of labels, the gap is {points(decision.error)} points."
    return sentences


def _of_sheets(decision: Decision, words: Words) -> list[str]:
    return [fault.sentence for fault in faults_of_sheets(decision, words)]


def _settled(decision: Decision) -> str:
    loss = loss_of(decision)
    if decision.verdict == "pass" and decision.slice.kind == "floor":
        return "and that is met"
    if decision.verdict == "pass" and decision.is_provisional:
        return (
            "and against a version that was never approved only a drop beyond it counts, "
            "which is not established"
        )
    if decision.verdict == "pass":
        return f"and a {loss} beyond it is ruled out"
    proven = f"a {loss} beyond it" if decision.is_strict else f"the {loss}"
    if _interval_shows_block(decision):
        return f"and {proven} is proven"
    p = decision.p_shortfall
    shown = "< 0.001" if p < 0.001 else f"= {math.floor(1000 * p) / 1000:.3f}"
    return f"and a one-sided test finds {proven} (p {shown})"


def _interval_shows_block(decision: Decision) -> bool:
    """Whether the 95% interval shows it too. A block is one-sided, so that can reach further."""
    best = max(_ends(decision, at_equal_mix=_has_mix(decision)))
    return best < (-decision.margin if decision.is_strict else 0)


def _small_print(decision: Decision, words: Words) -> Iterator[str]:
    """All that keeps a sentence from seeming to deny the interval beside it, and the remedies."""
    worst, best = _ends(decision)
    after_holm = f"That is so once {decision.tests} comparisons are allowed for."
    if decision.verdict == "block":
        if not _interval_shows_block(decision):
            yield "The two-sided 95% interval is too wide to show it."
        elif best >= 0:
            bounds = f"[{points(decision.error_low)}, {points(decision.error_high)}]"
            yield f"Its interval is then {bounds}."
    elif decision.verdict == "pass" and decision.is_provisional:
        if best < -decision.margin:
            yield after_holm
    elif decision.verdict == "pass":
        if worst < -decision.margin:
            yield "That rests on the 90% interval, which is narrower than the 95% one shown."
    else:
        if decision.cause is Cause.WIDE:
            yield from _what_is_proven(decision, after_holm)
        if decision.passing_margin > decision.margin and decision.slice.kind != "floor":
            limit = "An allowed regression" if decision.slice.baseline else "A margin"
            passing = 100 * margin_to_show(decision.passing_margin)
            yield f"{limit} of {passing:.1f} points would pass."
        if size_needed(decision, words):
            yield f"It would be settled by {size_needed(decision, words)}."
    yield from _what_is_left_out(decision, words)


def _what_is_left_out(decision: Decision, words: Words) -> Iterator[str]:
    first = f"the first {plural(decision.look, words.terms.item)}"
    if decision.is_early:
        yield f"It was settled early, on {first}, by a one-sided test at {EARLY_ALPHA:.1%}."
    elif decision.look:
        yield f"The baseline lacks answers, so this rests on {first}."
    if decision.unknowns.unpaired and decision.is_whole:
        alone = plural(decision.unknowns.unpaired, words.terms.item)
        yield f"Left out for lack of their other side: {alone}."


def _what_is_proven(decision: Decision, after_holm: str) -> Iterator[str]:
    if decision.p_shortfall < ALPHA:
        yield f"Some {loss_of(decision)} is established, and its estimate is within the limit."
        return
    at_equal_mix = _has_mix(decision)
    at_equal_mix |= decision.has_mix and _ends(decision)[0] >= -decision.margin
    where = " at an equal mix of labels" if at_equal_mix else ""
    yield f"No {loss_of(decision)} is established{where}."
    if _ends(decision, at_equal_mix=at_equal_mix)[1] < 0:
        yield after_holm


def _others(first: Decision, result: Result, words: Words) -> Iterator[str]:
    """The other varieties that share the first finding's verdict."""
    alike = [decision for decision in result.decisions if decision.verdict == first.verdict]
    worst: dict[tuple[str, str], Decision] = {}
    for decision in sorted(alike, key=gravity, reverse=True):
        worst.setdefault((decision.slice.kind, decision.slice.subset), decision)
    del worst[first.slice.kind, first.slice.subset]
    if first.verdict == "block" and first.metric in OF_REPLIES:
        on_other = leading(decision for decision in alike if decision.metric != first.metric)
        if on_other:
            yield f"{finding(on_other, words, 'also')}."
    if first.verdict == "pass":
        if any(kind == "gap" for kind, _ in worst):
            yield "The other judged varieties pass too."
        return
    if first.verdict == "review":
        open_too = [words.variety(name) for _, name in worst if name != first.slice.subset]
        if open_too and first.cause not in USELESS:
            yield f"Also not settled: {in_a_row(open_too)}."
        return
    for kind in ("regression", "gap", "floor"):
        of_kind = (decision for decision in worst.values() if decision.slice.kind == kind)
        for verb, alike in grouped(of_kind, _verb_of_loss).items():
            losses = [
                f"by {100 * abs(decision.gap):.1f} points in {words.variety(decision.slice.subset)}"
                for decision in alike
            ]
            yield f"It also {verb} {in_a_row(losses, _MOST_OTHERS)}."


def _verb_of_loss(decision: Decision) -> str:
    if decision.slice.kind == "floor":
        return "is under the minimum" if decision.sign > 0 else "is over the most allowed"
    if decision.metric == REFUSAL_RATE.name:
        return "refuses more"
    return "drops" if decision.slice.kind == "regression" else "falls short"


def _worst_parts(first: Decision | None, result: Result, words: Words) -> Iterator[str]:
    """The labels and categories that stand out, also those that decide nothing."""
    blocking = (d for d in result.decisions if d.verdict == "block" and (d.label or d.category))
    parts = sorted(
        (*result.suspects, *blocking),
        key=lambda part: (round(part.shortfall, 9), part.metric == MISSES.name),
        reverse=True,
    )
    if result.verdict != "block":
        by_slice = grouped(parts[:_MOST_SUSPECTS], lambda part: (part.slice, part.verdict))
        for part, *others in by_slice.values():
            beyond = "is" if part.verdict == "block" else "may be"
            names = dict.fromkeys(f"“{d.label or d.category}”" for d in (part, *others))
            too = f", here and on {in_a_row([*names][1:])}" if len(names) > 1 else ""
            yield f"{finding(part, words, 'yet')}. That {beyond} beyond the limit{too}."
    elif first:
        alike = (part for part in parts if part.slice.kind == first.slice.kind)
        worst = next(alike, first)
        if worst.shortfall > first.shortfall + SMALLEST_MIX:
            is_elsewhere = worst.slice.subset != first.slice.subset
            where = f" in {words.variety(worst.slice.subset)}" if is_elsewhere else ""
            yield f"It is worst {worst_part(worst)}{where}."


def _beside_controls(result: Result, words: Words) -> Iterator[str]:
    """For the rewrites that cost most, whether that is more than any odd text would."""
    measured = [loss for loss in result.rewrites if not math.isnan(loss.gap)]
    measured.sort(key=lambda loss: (not loss.blocks, loss.sign * loss.gap))
    for loss in measured[:_MOST_OTHERS]:
        of_what = " in refusals" if loss.metric == REFUSAL_RATE.name else ""
        gap = f"The gap of {words.sides(loss.slice)[0]}{of_what}, {points(loss.gap)}"
        if loss.sign * loss.gap >= 0 and not loss.blocks:
            yield f"{gap}, shows no loss."
        elif math.isnan(loss.p):
            yield f"{gap}, cannot yet be set against that of typing slips."
        else:
            proven = "proven" if loss.is_larger else "not proven"
            yield f"{gap}, is {proven} worse than the {points(loss.control_gap)} of typing slips."
    if measured:
        yield "Nobody wrote the synthetic texts."


def _has_mix(decision: Decision) -> bool:
    return abs(decision.gap - decision.error) >= SMALLEST_MIX


def _ends(decision: Decision, *, at_equal_mix: bool = False) -> tuple[float, float]:
    """The bad end and the good end of an interval, with a loss below zero."""
    ends = (decision.low, decision.high)
    if at_equal_mix:
        ends = (decision.error_low, decision.error_high)
    worst, best = sorted(decision.sign * end for end in ends)
    return worst, best
