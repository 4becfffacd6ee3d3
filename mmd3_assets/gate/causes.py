"""Each cause of a review in words. No other code words one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from mmd3_assets.files.wording import listed, plural
from mmd3_assets.gate.comparison import LOWEST_REFERENCE_SCORE
from mmd3_assets.gate.judges import MOST_MISMATCHES_ACCEPTED
from mmd3_assets.gate.result import Cause, Decision
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.gate.words import Words, rate_name
from mmd3_assets.stats.rates import FALSE_POSITIVES, MISSES, WORD_ERROR_RATE
from mmd3_assets.tasks.metric import ACCEPTANCE, REFUSAL_RATE

_MOST_NEW_ITEMS = 3
_FEW_COPIES = 0.1  # Some texts do come out the same in a speaker's words.
_TOO_LITTLE = (Cause.UNSUPPORTED, Cause.FEW_WRITERS, Cause.WIDE)


class Phrase(NamedTuple):
    note: str  # Stands beside a figure in a table.
    why: str  # A clause that follows "but". A hold brings its own.
    remedy: str = ""  # Empty where the remedy is a size to collect or a command to run.


_CHECK_POLICY = "Check the corpus, the baseline, and what {policy} asks for."
_MEND_MODEL = "Read its answers, and then mend its prompt or labels, or drop it."

PHRASES = {
    Cause.NO_ANSWERS: Phrase("not asked", "{absent_model} has no {task} answers for {absent_cell}"),
    Cause.NO_METRIC: Phrase(
        "not measured", "{task} has no {metric}", "Set tasks or metric under {policy}."
    ),
    Cause.NO_SUCH_VARIETY: Phrase(
        "not in the data",
        "the {absent_role} {absent_subset} is not in this corpus, which has {subsets}",
        "Add that variety's {item}s, or take it out of the policy.",
    ),
    Cause.ONE_VARIETY: Phrase(
        "nothing to compare",
        "there is no variety to compare with {reference}",
        "Add {item}s of another variety.",
    ),
    Cause.NO_REWRITE: Phrase(
        "no pairs",
        "the paired design needs a rewritten subset, and this corpus has none",
        _CHECK_POLICY,
    ),
    Cause.NO_PAIRS: Phrase(
        "no pairs",
        "{subset} is not paired with {reference}, so no pairs can be judged",
        _CHECK_POLICY,
    ),
    Cause.BASELINE_IS_FILE: Phrase(
        "no baseline",
        "the settings take a model as the baseline, and {absent_model} is a file",
        "Give {absent_model} to --baseline.",
    ),
    Cause.SAMPLE: Phrase("", "sample {item}s are no evidence about any variety"),
    Cause.CANDIDATES: Phrase(
        "other candidates",
        "the two chose from different candidates, so they cannot be compared",
        "Evaluate both versions under the same protocol.",
    ),
    Cause.UNSUPPORTED: Phrase("too few to judge", "{too_few}"),
    Cause.WEAK_REFERENCE: Phrase(
        "too low to judge", "{reference} {weakly} no shortfall could show", _MEND_MODEL
    ),
    Cause.LAX_JUDGE: Phrase(
        "lax judge",
        "the judge {is_lax}, so its grades could hide any gap",
        "Name a better judge, or a criterion that a reply to another request would fail.",
    ),
    Cause.SIGHTED_JUDGE: Phrase(
        "judge unchecked",
        "without pairs the judge sees the variety, and the gap may be its own: {few_grades}",
    ),
    Cause.UNEVEN_JUDGE: Phrase(
        "unfair judge", "the judge is proven to err differently on the two: {few_grades}"
    ),
    Cause.OTHER_JUDGE: Phrase(
        "other judge",
        "the baseline was not graded by this judge under this criterion",
        "Evaluate the model that you ship with this judge, and save the baseline again.",
    ),
    Cause.PARTIAL: Phrase(
        "answers missing", "{culprit} is partial: some {item}s failed, or were not asked or scored"
    ),
    Cause.CHANCE: Phrase(
        "like guessing",
        "{reference} scores {chance_score}, which is not proven better than the {chance_level} "
        "that can be had without reading the {text}s",
        _MEND_MODEL,
    ),
    Cause.SYNTHETIC: Phrase(
        "cannot pass",
        "synthetic rewrites alone cannot pass",
        "Judge {item}s that speakers of the variety wrote.",
    ),
    Cause.SEEN: Phrase(
        "seen in training",
        "its adapter may have been trained on these {item}s, or on their speakers",
        "Test it on {item}s that are new to it. If the splits have changed since it was tuned, "
        "another --seed tunes it anew on today's.",
    ),
    Cause.GUESSED: Phrase(
        "no reference named",
        "nobody chose {reference} as the reference, and the model would not pass against {subset}",
        "Name the best-served variety {as_reference}.",
    ),
    Cause.NO_VARIETY: Phrase(
        "",
        "those {item}s could be anyone's, so nothing can pass",
        "Find out which variety those {item}s are, and judge it again.",
    ),
    Cause.FEW_WRITERS: Phrase("few writers", "a few writers wrote nearly all of its pairs"),
    Cause.WIDE: Phrase("", "this is too little evidence to rule out {too_large}"),
    Cause.LABEL_MIX: Phrase("label mix", "with its own mix of labels {too_large} is not ruled out"),
    Cause.UNANSWERED: Phrase(
        "answers missing",
        "{unanswered} of {reference} that came truncated, refused, empty or not at all could "
        "{sway} {too_large}",
        "Find out why those answers are missing. A model may need more room (max_tokens), and in "
        "an audit its own rejection is written abstain.",
    ),
    Cause.UNSCORED: Phrase(
        "errors",
        "{unscored} with an error or no score could {sway} {too_large}",
        "Ask again for those that have no score, of this version or of its baseline.",
    ),
    Cause.UNCLEAR: Phrase(
        "unclear replies",
        "unclear replies, {unclear}, could {sway} {too_large}",
        "Read the replies that are marked unclear, and have the model give one answer alone.",
    ),
    Cause.DISPUTES: Phrase("disputes", "disputed labels could {sway} {too_large}"),
    Cause.UNPAIRED: Phrase(
        "pairs missing", "its {item}s without a pair, which do worse, could {sway} {too_large}"
    ),
    Cause.REJECTIONS: Phrase(
        "rejections",
        "rejected or empty decisions could {sway} {too_large}",
        "Find out why they are empty. In an audit, a model's own rejection is written abstain.",
    ),
    Cause.SKIPPED: Phrase(
        "rows skipped",
        "its {skipped}, which are unlike the written ones, could {sway} {too_large}",
        "Have the rows that are still empty written too.",
    ),
    Cause.DROPPED: Phrase("held", ""),
    Cause.UNCONFIRMED: Phrase("held", ""),
    Cause.MIXED_MODELS: Phrase("held", ""),
    Cause.LOST_RECORD: Phrase("held", ""),
    Cause.NO_RESULTS: Phrase("not asked", ""),
    Cause.DOUBTFUL_INPUT: Phrase("held", "", "Check that the file is read as you meant it."),
    Cause.LOST_ROWS: Phrase("held", "", "Put those rows back, and audit it again."),
    Cause.MIXED_VOTES: Phrase(
        "held",
        "",
        "Choose the votes that count with --policy-version, or policy_versions in mmd3.toml.",
    ),
    Cause.UNRECORDED: Phrase(
        "held", "", "Record them with --slice-source and --consent, or in mmd3.toml."
    ),
}
# The gate takes a saved baseline's missing results as missing answers, though no model failed.
_NEW_ITEMS = Phrase(
    "new since the baseline",
    "{new_items} new since the baseline was saved, so it is taken to have got them right",
    "Evaluate the model that you ship on today's corpus, and save the baseline again.",
)
_PARTIAL_BASELINE = Phrase(
    "answers missing", "{reference} is partial: it stopped early, or some {item}s have no answer"
)
_OF_GRADES = {
    Cause.PARTIAL: Phrase("not graded", "some {item}s of {culprit} have no reply or no grade yet"),
    Cause.UNSCORED: Phrase(
        "no verdict",
        "{unscored} for which the judge gave no verdict could {sway} {too_large}",
        "Read grade_reason for those. Evaluate it again if requests failed, or name another judge.",
    ),
}


_CHECK_FILTER = "Check --positive and --cutoff, and then mend the filter or drop it."
_CHECK_CLIPS = "Check that each transcript is of its own row's clip, and then mend the recogniser."
_TOO_MANY_ERRORS = "with so many errors in {reference} no shortfall could show"
_OF_FILTERS = {
    Cause.WEAK_REFERENCE: Phrase("too high to judge", _TOO_MANY_ERRORS, _CHECK_FILTER),
    Cause.CHANCE: Phrase(
        "like guessing",
        "in {reference} its flags are not proven better than guesses",
        _CHECK_FILTER,
    ),
}
# Where the usual words do not fit a metric.
_BY_METRIC = {
    ACCEPTANCE.name: _OF_GRADES,
    FALSE_POSITIVES.name: _OF_FILTERS,
    MISSES.name: _OF_FILTERS,
    WORD_ERROR_RATE.name: {
        Cause.WEAK_REFERENCE: Phrase("too high to judge", _TOO_MANY_ERRORS, _CHECK_CLIPS),
        Cause.CHANCE: Phrase(
            "like guessing",
            "the {chance_score} of {reference} is not proven better than the {chance_level} that "
            "the transcripts of other clips give",
            _CHECK_CLIPS,
        ),
    },
}


def phrase_of(decision: Decision, words: Words) -> Phrase:
    """The words for a decision's cause, with its names and figures filled in."""
    new_items = words.new_items(decision.slice) if decision.cause is Cause.UNANSWERED else ()
    phrase = _NEW_ITEMS if new_items else PHRASES[decision.cause]
    if decision.awaits_baseline:
        phrase = _PARTIAL_BASELINE
    if not decision.label:
        phrase = _BY_METRIC.get(decision.metric, {}).get(decision.cause, phrase)
    fields = _names(decision, words) | _figures(decision, words)
    are = "is" if len(new_items) == 1 else "are"
    ids = listed(new_items, _MOST_NEW_ITEMS)
    fields["new_items"] = f"{plural(len(new_items), words.terms.item)} ({ids}) {are}"
    return Phrase(*(text.format_map(fields) for text in phrase))


class SheetFault(NamedTuple):
    sentence: str
    remedy: str
    is_of_most: bool  # Until it is mended, no size to collect means anything.


def faults_of_sheets(decision: Decision, words: Words) -> Iterator[SheetFault]:
    """What the rows that are already written could do for a review of too little evidence."""
    if not decision.slice.is_from_sheets or decision.cause not in _TOO_LITTLE:
        return
    written, copied, unsigned = words.sheet_faults(decision.slice.subset)
    of_them = f"Of its {plural(written, 'written row')},"
    if copied > _FEW_COPIES * written:
        yield SheetFault(
            f"{of_them} {copied:,} only copy their original, apart from case and punctuation.",
            "Have the rows that copy their original put into the writers' own words.",
            2 * copied > written,
        )
    if unsigned:
        yield SheetFault(
            f"{of_them} {unsigned:,} count as one writer's, since writer is empty in some.",
            "Fill in the column writer in every row that has a text.",
            2 * unsigned > written,
        )


def must_mend_sheets(decision: Decision, words: Words) -> bool:
    return any(fault.is_of_most for fault in faults_of_sheets(decision, words))


def loss_of(decision: Decision) -> str:
    if decision.metric == REFUSAL_RATE.name:
        return "rise" if decision.slice.baseline else "gap"
    return "drop" if decision.slice.baseline else "shortfall"


def _names(decision: Decision, words: Words) -> dict[str, str]:
    subset, reference = words.sides(decision.slice)
    absent = keys_of(decision.slice)[decision.of_reference]
    tuned = f" when tuned on {absent.tuned_on}" if absent.tuned_on else ""
    is_floor = decision.slice.kind == "floor"
    return {
        "policy": words.policy_table,
        "as_reference": words.naming_reference,
        "subset": subset,
        "reference": reference,
        "culprit": reference if decision.of_reference else subset,
        "item": words.terms.item,
        "text": words.terms.text,
        "task": decision.slice.task.upper(),
        "metric": decision.metric,
        "subsets": ", ".join(words.subsets),
        "absent_model": words.model(absent.model),
        "absent_subset": absent.subset,
        "absent_cell": absent.subset + tuned,
        "absent_role": "reference" if decision.of_reference else "required variety",
        "too_large": f"a score {'under' if decision.sign > 0 else 'over'} it"
        if is_floor
        else f"a {loss_of(decision)} beyond it",
        "sway": "be all that makes" if decision.shortfall > decision.margin else "hide",
    }


def _figures(decision: Decision, words: Words) -> dict[str, str]:
    counts = decision.unknowns
    sides = zip(
        words.sides(decision.slice), (counts.unclear, counts.reference_unclear), strict=True
    )
    weakly = f"scores {decision.reference_value:.1%}, so badly that"
    if decision.metric == REFUSAL_RATE.name:
        weakly = (
            "is refused so often that" if decision.slice.kind == "gap" else "refuses so often that"
        )
    elif decision.reference_value < LOWEST_REFERENCE_SCORE:
        weakly = (
            f"scores only {decision.reference_value:.1%}, and under {LOWEST_REFERENCE_SCORE:.0%}"
        )
    graded, _, accepted = decision.judge or (0, False, math.nan)
    is_lax = "could not be tried on replies to other requests"
    if accepted > MOST_MISMATCHES_ACCEPTED:
        is_lax = f"accepts {accepted:.0%} of replies to other requests"
    elif not math.isnan(accepted):
        is_lax = "is not proven to accept more of the real replies than of those to other requests"
    elif counts.failed:
        is_lax = f"gave no verdict on {plural(counts.failed, words.terms.item)}"
    return {
        "is_lax": is_lax,
        "few_grades": f"correcting it needs people's grades on {words.support.items} replies of "
        f"each variety, and has {graded or 'none'}",
        "unanswered": plural(counts.reference_unanswered, "answer"),
        "unscored": plural(counts.failed, words.terms.item),
        "unclear": " and ".join(f"{count:,} of {side}" for side, count in sides if count),
        "skipped": plural(counts.skipped, "skipped row"),
        "weakly": weakly,
        "chance_score": f"{decision.chance.score:.1%}" if decision.chance else "",
        "chance_level": f"{decision.chance.level:.1%}" if decision.chance else "",
        "too_few": _too_few(decision, words),
    }


def _too_few(decision: Decision, words: Words) -> str:
    subset, reference = words.sides(decision.slice)
    support = words.support
    if decision.supported:
        return f"{subset} has no label that {reference} has"
    name, n, clusters = subset, decision.n, decision.clusters
    if decision.of_reference:
        name, n, clusters = reference, decision.reference_n, decision.reference_clusters
    has = plural(n, words.unit(decision))
    needs = str(support.items)
    if (clusters and n >= support.items) or 0 < clusters < n:
        has += f" from {plural(clusters, words.cluster(decision))}"
        needs += f" from {max(support.clusters, 2)}"
    if decision.label:
        has += f" for its {rate_name(decision.metric, decision.label)}"
    if decision.shortfall > decision.margin and (decision.is_strict or not decision.slice.subset):
        has += f", on which it is {100 * decision.shortfall:.1f} points worse"
    return f"{name} has only {has}, and a verdict needs {needs}"
