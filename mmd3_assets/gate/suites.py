"""Several corpora judged as one: Holm's correction runs over all, and the worst verdict wins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import in_a_row, listed
from mmd3_assets.gate.corpus import Results
from mmd3_assets.gate.reasons import compared_with, early_note, gravity, leading, verdict_reason
from mmd3_assets.gate.result import SEVERITY, Cause, Hold, QuestionCount, Result
from mmd3_assets.gate.words import Words
from mmd3_assets.settings.policies import GatePolicy, Support
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.storage.hashing import fingerprint


@dataclass(frozen=True)
class SuiteMember:
    """One corpus of a suite, as the suite's verdict sees it."""

    title: str
    advisory: bool = False  # It can block, and its review holds nothing up.
    results: Results | None = None
    words: Words = field(default_factory=lambda: Words(Support()))
    problem: str = ""  # Why it has no results.

    def result(self, model: str) -> Result:
        if self.results and model in self.results:
            return self.results[model]
        state = "cannot use" if self.results is None else "no results on"
        hold = Hold(Cause.NO_RESULTS, self.problem or "The model has no current results on it.")
        return Result(model=model, holds=(hold,), fingerprint=f"{state} {self.title}")

    def binds(self, model: str) -> bool:
        result = self.result(model)
        stands_for_a_block = any(hold.cause is Cause.DROPPED for hold in result.holds)
        has_more = result.questions.asked < result.questions.total
        may_yet_block = has_more and any(decision.awaits_answers for decision in result.decisions)
        return not self.advisory or result.verdict == "block" or stands_for_a_block or may_yet_block


def policies_over(evidence: Sequence[Evidence], policies: Sequence[GatePolicy]) -> list[GatePolicy]:
    """Each corpus's policy, without the varieties and tasks that only other corpora have.

    One that no corpus has binds them all, so that a misspelt name cannot pass.
    """
    names = [
        {*member.subsets, *member.corpus.subsets, *(task.name for task in member.corpus.tasks)}
        for member in evidence
    ]
    known = set[str]().union(*names)

    def narrowed(policy: GatePolicy, present: set[str]) -> GatePolicy:
        elsewhere = set(map(variety_key, known)) - set(map(variety_key, present))
        changes = {
            "reference": "" if variety_key(policy.reference) in elsewhere else policy.reference,
            "varieties": tuple(
                name for name in policy.varieties if variety_key(name) not in elsewhere
            ),
            "tasks": tuple(name for name in policy.tasks if variety_key(name) not in elsewhere),
        }
        return policy.model_copy(update=changes)

    return list(map(narrowed, policies, names))


def suite_result(model: str, members: Sequence[SuiteMember]) -> Result:
    binding = [member.result(model) for member in members if member.binds(model)]
    counts = [member.result(model).questions for member in members]
    return Result(
        model=model,
        decisions=tuple(decision for result in binding for decision in result.decisions),
        suspects=tuple(suspect for result in binding for suspect in result.suspects),
        holds=tuple(hold for result in binding for hold in result.holds),
        questions=QuestionCount(sum(n.asked for n in counts), sum(n.total for n in counts)),
        is_unfinished=any(result.is_unfinished for result in binding),
        fingerprint=fingerprint(sorted(result.fingerprint for result in binding)),
    )


def gravest_member(model: str, members: Sequence[SuiteMember]) -> SuiteMember:
    """The corpus that a model's verdict on the suite is to lead with."""

    def rank(member: SuiteMember) -> tuple[object, ...]:
        result = member.result(model)
        first = leading(result.decisions)
        is_held = result.verdict == "review" and bool(result.holds)
        return (
            member.binds(model),
            SEVERITY[result.verdict],
            is_held,
            gravity(first) if first else (),
        )

    return max(members, key=rank)


def suite_reason(result: Result, members: Sequence[SuiteMember]) -> str:
    model = result.model
    first = gravest_member(model, members)
    alike = [
        member
        for member in members
        if member is not first and member.binds(model)
        if member.result(model).verdict == result.verdict
    ]
    told = [first, *(member for member in alike if member.result(model).suspects)]
    sentences = [
        f"{member.title}: {verdict_reason(member.result(model), member.words, is_in_suite=True)}"
        for member in (told[:1] if result.verdict == "block" else told)
    ]
    if alike:
        verb = {"pass": "passes", "block": "is blocked", "review": "needs review"}[result.verdict]
        sentences.append(f"It {verb} on {in_a_row([member.title for member in alike], 8)} too.")
    unsettled = [
        member.title
        for member in members
        if not member.binds(model) and member.result(model).verdict == "review"
    ]
    if unsettled:
        sentences.append(f"Advisory and unsettled: {listed(unsettled)}.")
    return " ".join([*sentences, *early_note(result)])


def suite_baselines(model: str, members: Sequence[SuiteMember]) -> Iterator[str]:
    """Each sentence on its baselines once, with its corpora unless all share it."""
    judged = [member for member in members if member.result(model).decisions]
    by_sentence = grouped(judged, lambda member: compared_with(member.result(model), member.words))
    for sentence, alike in by_sentence.items():
        titles = listed([member.title for member in alike])
        yield sentence if len(alike) == len(judged) else f"{titles}: {sentence}"
