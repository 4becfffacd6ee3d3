"""One plain sentence on a model, and what to do next. It needs no statistics to read.

The sentence is built from what the gate's decisions found, as clauses in everyday words.
"""

import math
import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.reasons import SMALLEST_MIX, VIEW_WORDS, reason
from mmd3_assets.gate.result import SIGNED_OFF, UNMEASURED, USELESS, Cause, Decision, urgency
from mmd3_assets.models.providers import provider_of
from mmd3_assets.report.figures import count, margin_points, percent
from mmd3_assets.report.first_screen import (
    Advice,
    NextStep,
    in_100,
    in_a_row,
    short_too,
    standing_out,
)
from mmd3_assets.report.verdicts.gate_results import GateResults, Part, Ruling
from mmd3_assets.stats.cell_pairs import OWN
from mmd3_assets.stats.intervals import margin_to_show
from mmd3_assets.stats.rates import FALSE_POSITIVES
from mmd3_assets.stats.rivals import Entrant

_MORE_DATA_SETTLES = (Cause.WIDE, Cause.UNSUPPORTED, Cause.LABEL_MIX, Cause.UNPAIRED)
_DOUBTS = {
    Cause.UNANSWERED: "answers that are missing on the other side could hide a larger shortfall",
    Cause.UNPAIRED: "the items that have no pair could hide a larger shortfall",
    Cause.UNCLEAR: "replies that give no plain answer could change that",
    Cause.UNSCORED: "some requests failed",
    Cause.REJECTIONS: "answers that are missing could have been wrong labels",
    Cause.UNSUPPORTED: "there are too few of them to tell",
    Cause.PARTIAL: "some answers are missing",
    Cause.SKIPPED: "the rows that writers skipped could hide a larger shortfall",
    Cause.FEW_WRITERS: "a few writers wrote nearly all the pairs",
    Cause.CANDIDATES: "the two versions chose from different lists",
    Cause.SYNTHETIC: "synthetic rewrites alone cannot show that it serves real speakers",
    Cause.GUESSED: "nobody has said which variety is the reference",
    Cause.SEEN: "its adapter may have been trained on these items or their speakers",
}
_REMEDIES = {
    Cause.UNANSWERED: "Give the model more room to answer (max_tokens), or find out why it "
    "refuses.",
    Cause.UNCLEAR: "Read the replies that are marked unclear in `mmd3 export predictions`, and "
    "have the model give one answer alone.",
    Cause.CANDIDATES: "Evaluate both versions under the same protocol.",
    Cause.SYNTHETIC: "Judge a variety that people wrote: see varieties and design under [gate].",
    Cause.GUESSED: "Name the best-served variety as reference under [gate] in mmd3.toml.",
    Cause.SEEN: "Tune it again with another --seed, or test it on items that are new to it.",
}


def advice_on(gate_results: GateResults, model: str) -> Advice:
    status = gate_results.status(model)
    rulings = gate_results.rulings(model)
    binding = [ruling for ruling in rulings if not ruling.part.advisory]
    if status == "block":
        blocking = [ruling for ruling in rulings if ruling.row.verdict == "block"]
        lead, because, steps = _blocked(gate_results, blocking)
    elif status == "pass":
        lead, because, steps = _passed(gate_results, model, binding)
    else:
        reviews = [ruling for ruling in binding if ruling.row.verdict == "review"]
        lead, because, steps = _open(gate_results, model, reviews)
    result = gate_results.result(model)
    if result.sign_off and result.is_signed_off:
        lead = f"Signed off by {result.sign_off.by} until {result.sign_off.expires}"
        steps = [NextStep(f"It may ship until then. The reason given: {result.sign_off.reason}")]
    may_ship = status in ("pass", SIGNED_OFF)
    unsettled = _unsettled(gate_results, model) if may_ship else []
    if unsettled:
        because += f"; advisory corpora leave {in_a_row(unsettled, 8)} unsettled"
    skipped = [
        p.variety(row.subset) for p in gate_results.parts for row in p.unjudged_gaps.get(model, [])
    ]
    if may_ship and skipped:
        because += f"; your policy leaves out {in_a_row(skipped, 8)}"
    suspects = [
        Ruling(part, suspect)
        for part in gate_results.parts
        if model in part.decisions
        for suspect in part.data.results[model].suspects
    ]
    if suspects:
        worst = max(suspects, key=shortfall)
        because += standing_out(worst.row, finding(worst), status)
    return Advice(model, status, lead, because, steps)


def shortfall(ruling: Ruling) -> float:
    """The gap, above zero where the subset does worse, or the error part that a block rests on."""
    return ruling.row.shortfall if _rests_on_error(ruling) else -ruling.row.sign * ruling.row.gap


def finding(ruling: Ruling) -> str:
    part, row = ruling
    if row.slice.kind == "floor":
        return f"{_score_of(ruling)}, and you require {margin_points(row.reference_value)}"
    things = f"{part.data.corpus.terms.item}s"
    variety = part.variety(row.slice.subset)
    if row.slice.kind == "regression":
        other = row.slice.baseline_name
    elif row.design == "paired":
        other = f"the same {things} in {part.variety(row.slice.reference)}"
    else:
        other = f"{things} in {part.variety(row.slice.reference)}"
    size = shortfall(ruling)
    if math.isnan(size):
        return f"its {variety} {things} should be compared with {other}"
    if row.label:
        amount = f"{in_100(size)} in 100 {'more' if size > 0 else 'fewer'} {variety}"
        if row.metric == FALSE_POSITIVES.name:
            return f"{_when(ruling)}it wrongly calls {amount} {things} “{row.label}” than {other}"
        return f"{_when(ruling)}it misses {amount} “{row.label}” {things} than {other}"
    if row.metric != "accuracy":
        change = f"{in_100(size)} points {'worse' if size > 0 else 'better'}"
        return f"{_when(ruling)}its {row.metric} on {variety} {things} is {change} than {other}"
    if in_100(size) == "0":
        return f"{_when(ruling)}it gets as many {variety} {things} right as {other}"
    mix = ", at the same mix of labels" if _rests_on_error(ruling) else ""
    change = f"{in_100(size)} in 100 {'fewer' if size > 0 else 'more'}"
    return f"{_when(ruling)}it gets {change} {variety} {things} right than {other}{mix}"


def _blocked(
    gate_results: GateResults, blocking: Sequence[Ruling]
) -> tuple[str, str, list[NextStep]]:
    worst = max(
        blocking,
        key=lambda ruling: (
            ruling.slice.kind == "regression",
            not ruling.part.advisory,
            ruling.row.is_whole,
            shortfall(ruling),
        ),
    )
    variety, *others = _varieties(worst, blocking)
    baseline = worst.slice.baseline_name
    step = {
        "gap": f"See which {worst.part.data.corpus.terms.item}s it fails in the report, improve "
        f"its training data or prompt for {variety}, and evaluate it again.",
        "regression": f"Keep {baseline}, and find out what changed since.",
        "floor": "Use a stronger model or prompt, and evaluate it again.",
    }[worst.slice.kind]
    steps = [*_tuning(gate_results, blocking), NextStep(step)]
    return "Do not ship", finding(worst) + short_too(others), steps


def _tuning(gate_results: GateResults, blocking: Sequence[Ruling]) -> Iterator[NextStep]:
    """The step of tuning, for the worst gap on a corpus that has items to train on."""
    gaps = (ruling for ruling in blocking if ruling.slice.kind == "gap")
    for part, row in sorted(gaps, key=shortfall, reverse=True):
        version = part.data.evidence.version(row.slice.model)
        subsets = part.data.evidence.subsets
        if subsets[row.slice.subset].in_test.all() or version.protocol.is_parity:
            continue
        tuned = [v for v in part.data.evidence.versions.values() if v.is_parity_of(version)]
        if tuned:
            judging = gate_results.command("gate", "--model", tuned[-1].name)
            yield NextStep("Judge the version of it that was tuned on all varieties.", judging)
            return
        is_tunable = provider_of(version).takes_adapters and not version.adapter
        words = ["--model", row.slice.model if is_tunable else "hf:YOUR_MODEL", "--tune"]
        run = ["mmd3", "run", "--corpus", part.data.corpus.location, *words, "--preset", "parity"]
        what = "an adapter" if is_tunable else "a model whose weights you have"
        yield NextStep(f"Tune {what} on all varieties, to close the gap.", shlex.join(run))
        return


def _passed(
    gate_results: GateResults, model: str, binding: Sequence[Ruling]
) -> tuple[str, str, list[NextStep]]:
    gaps = [ruling for ruling in binding if ruling.slice.kind == "gap"]
    margin = margin_points(max(ruling.row.margin for ruling in gaps))
    references = {ruling.part.variety(ruling.slice.reference) for ruling in gaps}
    behind = references.pop() if len(references) == 1 else "its reference"
    values = [value for ruling in gaps for value in (ruling.row.value, ruling.row.reference_value)]
    scores = " to ".join(dict.fromkeys(map(in_100, _ends(values))))
    metric = gaps[0].row.metric
    level = (
        f"it gets {scores} in 100 right" if metric == "accuracy" else f"its {metric} is {scores}"
    )
    is_narrow = any(part.advisory or part.unjudged_gaps for part in gate_results.parts)
    judged = "required " if is_narrow else ""
    steps = []
    if not any(ruling.slice.kind == "floor" for ruling in binding):
        steps.append(NextStep("Check that the scores are high enough, as no minimum is set."))
    saving = gate_results.command("gate", "--model", model, "--save-baseline", "baseline.json")
    steps.append(NextStep("Save it as the baseline for later versions.", saving))
    if all(ruling.slice.tuned_on for ruling in gaps):
        level = f"with its adapter, {level}"
    return (
        "Ready to ship",
        f"{level}, and no {judged}variety is over {margin} in 100 behind {behind}",
        steps,
    )


def _open(
    gate_results: GateResults, model: str, reviews: Sequence[Ruling]
) -> tuple[str, str, list[NextStep]]:
    by_cause = grouped(reviews, lambda ruling: ruling.row.cause)
    if Cause.SAMPLE in by_cause:
        real = NextStep("Evaluate it on real data.", "mmd3 run --corpus nollysenti")
        return "No verdict", "a bundled sample is a demonstration, and no evidence", [real]
    for part in (part for part in gate_results.parts if not part.advisory):
        for hold in part.data.results[model].holds if model in part.decisions else ():
            return "Not settled yet", hold.doubt, [NextStep(hold.remedy)]
    useless = [ruling for ruling in reviews if ruling.row.cause in USELESS]
    if useless:
        return _useless(useless)
    lacking = _lacking(gate_results, model)
    if lacking:
        return lacking
    absent = [ruling for ruling in reviews if ruling.row.cause in UNMEASURED]
    if absent:
        step = NextStep("Check the corpus, the baseline, and what [gate] in mmd3.toml asks for.")
        unanswered = [ruling for ruling in absent if _lacks_own_answers(ruling)]
        if unanswered:
            absent = unanswered
            step = _evaluate(gate_results, model, *unanswered[0])
        why = reason(absent[0].row, absent[0].part.data.words).rstrip(".")
        return "Not judged yet", re.sub("^The", "the", why), [step]
    worst = max(by_cause.get(Cause.PARTIAL) or reviews, key=lambda ruling: urgency(ruling.row))
    steps = list(_ways_to_settle(gate_results, model, worst))
    varieties = _varieties(worst, reviews)
    too = f"; that leaves {in_a_row(varieties)} open" if len(varieties) > 1 else ""
    return "Not settled yet", f"{finding(worst)}, but {_doubt(worst)}{too}", steps


def _varieties(worst: Ruling, rulings: Sequence[Ruling]) -> list[str]:
    """The worst ruling's variety, and then that of each ruling on another variety."""
    first = worst.part.variety(worst.slice.subset)
    names = [ruling.part.variety(ruling.slice.subset) for ruling in rulings]
    return [first, *(name for name in names if name != first)]


def _lacks_own_answers(ruling: Ruling) -> bool:
    is_baselines = ruling.row.of_reference and ruling.slice.reference_model != ruling.slice.model
    return ruling.row.cause is Cause.NO_ANSWERS and not is_baselines


def _useless(useless: Sequence[Ruling]) -> tuple[str, str, list[NextStep]]:
    worst = max(useless, key=lambda ruling: (ruling.row.cause == Cause.CHANCE, ruling.row.n))
    why = (
        "which guessing could do too"
        if worst.row.cause == Cause.CHANCE
        else "too few to show a gap"
    )
    because = f"{_score_of(worst, of_reference=True)}, {why}"
    others = [ruling.part.title for ruling in useless if ruling.part is not worst.part]
    if others:
        because += f"; it is as poor on {in_a_row(others)}"
    steps = [
        NextStep("Read its answers in the report, then mend its prompt or labels, or drop it.")
    ]
    if worst.part.task_words(worst.slice.task):
        steps.append(
            NextStep("If you do not need this task, name the others as tasks under [gate].")
        )
    return "Not ready", because, steps


def _lacking(gate_results: GateResults, model: str) -> tuple[str, str, list[NextStep]] | None:
    broken = [member.title for member in gate_results.missing if not member.advisory]
    if broken:
        again = NextStep(
            "Put that right, and run it again.", gate_results.command("run", "--model", model)
        )
        return "Not judged yet", f"{in_a_row(broken)} could not be used", [again]
    unasked = [
        part for part in gate_results.parts if not part.advisory and model not in part.decisions
    ]
    if not unasked:
        return None
    because = f"it has no current results on {in_a_row([part.title for part in unasked])}"
    why = unasked[0].data.not_applicable.get(model)
    if why:
        return "Not judged yet", because, [NextStep(f"{why} Choose corpora that it can answer.")]
    return "Not judged yet", because, [_evaluate(gate_results, model, unasked[0], None)]


def _unsettled(gate_results: GateResults, model: str) -> list[str]:
    names = [member.title for member in gate_results.missing]
    for part in (part for part in gate_results.parts if part.advisory):
        rows = part.decisions.get(model, [])
        names += [part.variety(row.slice.subset) for row in rows if row.verdict == "review"]
        if not rows:
            names.append(part.title)
    return names


def _doubt(ruling: Ruling) -> str:
    row = ruling.row
    if row.cause in _DOUBTS:
        return _DOUBTS[row.cause]
    few = f"{count(row.n)} {ruling.part.data.corpus.terms.item}s are too few"
    if math.isnan(row.passing_margin):
        return f"{few} to be sure"
    most = 100 * margin_to_show(row.passing_margin)
    allowed = margin_points(row.margin)
    return (
        f"{few} to rule out a shortfall of {math.ceil(round(most, 6))}, and {allowed} is the limit"
    )


def _ways_to_settle(gate_results: GateResults, model: str, worst: Ruling) -> Iterator[NextStep]:
    part, row = worst
    corpus = part.data.corpus
    variety = part.variety(row.slice.subset)
    if row.cause == Cause.PARTIAL:
        yield _evaluate(gate_results, model, *worst)
        return
    if (row.slice.kind, row.cause) == ("regression", Cause.UNANSWERED):
        yield NextStep(
            f"Evaluate {row.slice.reference_model} in full, and save it again if it is a file."
        )
    elif row.cause in _REMEDIES:
        yield NextStep(_REMEDIES[row.cause])
    if row.cause in _MORE_DATA_SETTLES:
        items = part.data.evidence.subsets[row.slice.subset]
        if row.slice.split == "test" and not row.slice.tuned_on and not items.in_test.all():
            words = f"Ask all {len(items.in_test):,} {corpus.terms.item}s, not only the test split."
            yield _evaluate(gate_results, model, *worst, "--split", "all")._replace(words=words)
        larger = corpus.larger.get(row.slice.subset)
        if larger:
            yield NextStep(f"Use a larger corpus: {larger}.")
        reviews = (r for r in part.decisions[model] if r.verdict == "review" and r.view == row.view)
        # The one size that settles all of this variety.
        size = np.max([r.items_needed for r in reviews if r.slice.subset == row.slice.subset])
        kind = " differently worded" if row.view else ""
        needed = f": about {count(size)} would do" if size > row.n else ""
        examples = (
            f"“{row.label or row.category}” examples" if row.label or row.category else "examples"
        )
        yield NextStep(
            f"Bring your own{kind} {variety} {examples}{needed}.", "mmd3 run --corpus YOUR_FILE.csv"
        )
    undecided = [r for r in gate_results.rulings(model) if r.row.verdict == "review"]
    margins = [ruling.row.passing_margin for ruling in undecided]
    is_all_gaps = all(ruling.slice.kind == "gap" for ruling in undecided)
    if is_all_gaps and np.max(margins) < 1:
        margin = margin_points(margin_to_show(np.max(margins)))
        yield NextStep(f"It would pass if you accepted a shortfall of up to {margin} in 100.")
    signature = ("--by", "NAME", "--reason", "WHY", "--expires", "YYYY-MM-DD")
    signing = (
        f"{gate_results.command('sign-off', '--model', model, *signature)} {gate_results.flags}"
    )
    yield NextStep("Or accept the risk with a sign-off.", signing.strip())


def _evaluate(
    gate_results: GateResults, model: str, part: Part, row: Decision | None, *flags: str
) -> NextStep:
    version = part.data.evidence.version(model)
    if not provider_of(version).is_asked:
        questions = gate_results.command("export questions", *flags)
        return NextStep("Answer the missing questions, and import them.", questions)
    if not provider_of(version).forms:  # No command can name it.
        call = 'evaluate(FUNCTION, split="all")' if flags else "evaluate(FUNCTION)"
        return NextStep("Evaluate it in full.", call)
    if row and row.slice.tuned_on:
        subsets = part.data.evidence.subsets
        untrainable = {name for name, items in subsets.items() if items.in_test.all()}
        if untrainable == set(subsets):
            return NextStep(
                f"{part.title} has nothing to train on. Test an adapter from another corpus "
                "as a model of its own, or evaluate the model without --tune.",
                gate_results.command("run", "--model", version.spec, "--adapter", "ADAPTER_FOLDER"),
            )
        if row.slice.form == OWN and untrainable & {row.slice.subset, row.slice.reference}:
            return NextStep(
                "Not every variety has items to train on, so tune one adapter for all.",
                gate_results.command("run", "--model", model, "--tune", "--preset", "parity"),
            )
        is_usual = row.slice.form == OWN or version.protocol.is_parity
        flags += ("--tune",) if is_usual else ("--tune-on", row.slice.form)
    command = gate_results.command("run", "--model", model, *flags)
    return NextStep("Evaluate it in full.", command)


def _ends(values: Sequence[float]) -> list[float]:
    return list(dict.fromkeys((min(values), max(values))))


def _score_of(ruling: Ruling, *, of_reference: bool = False) -> str:
    part, row = ruling
    subset = row.slice.reference if of_reference else row.slice.subset
    value = row.reference_value if of_reference else row.value
    things = f"{part.variety(subset or row.slice.subset)} {part.data.corpus.terms.item}s"
    if math.isnan(value):
        return f"it has no score on {things}"
    # A score can be within a point of its floor, so that keeps its decimal.
    size = percent(value) if row.slice.kind == "floor" else in_100(value)
    if row.metric != "accuracy":
        return f"{_when(ruling)}its {row.metric} on {things} is {size} in 100"
    only = "only " if of_reference else ""
    return f"{_when(ruling)}it gets {only}{size} in 100 {things} right"


def _rests_on_error(ruling: Ruling) -> bool:
    return bool(
        ruling.row.verdict == "block" and abs(ruling.row.gap - ruling.row.error) >= SMALLEST_MIX
    )


def _when(ruling: Ruling) -> str:
    task = ruling.part.task_words(ruling.slice.task)
    conditions = (
        Entrant(ruling.slice.model, ruling.slice.form).tuning,
        f"asked to {task}" if task else "",
        f"in the category “{ruling.row.category}”" if ruling.row.category else "",
        VIEW_WORDS.get(ruling.row.view),
    )
    return "".join(f"{words}, " for words in conditions if words)
