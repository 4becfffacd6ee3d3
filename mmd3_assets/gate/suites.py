"""Several corpora judged as one: Holm's correction runs over all, and the worst verdict wins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.corpus import Results
from mmd3_assets.gate.reasons import Words, compared_with, verdict_reason
from mmd3_assets.gate.result import Cause, Hold, Result
from mmd3_assets.gate.tables import NO_EARLIER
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
        return not self.advisory or self.result(model).verdict == "block"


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
    return Result(
        model=model,
        decisions=tuple(decision for result in binding for decision in result.decisions),
        suspects=tuple(suspect for result in binding for suspect in result.suspects),
        holds=tuple(hold for result in binding for hold in result.holds),
        fingerprint=fingerprint(sorted(result.fingerprint for result in binding)),
    )


def suite_reason(result: Result, members: Sequence[SuiteMember]) -> str:
    model = result.model
    binding = [member for member in members if member.binds(model)]
    reasons = []
    if result.verdict == "pass":
        reasons.append(f"It passes on {listed([member.title for member in binding])}.")
    for member in binding:
        on_corpus = member.result(model)
        is_plain_pass = on_corpus.verdict == "pass" and not on_corpus.suspects
        if on_corpus.verdict != result.verdict or is_plain_pass:
            continue
        if on_corpus.decisions:
            why = verdict_reason(on_corpus, member.words)
        else:
            why = on_corpus.holds[0].doubt
        reasons.append(f"{member.title}: {why}")
    unsettled = [
        member.title
        for member in members
        if member.advisory and member.result(model).verdict == "review"
    ]
    if unsettled:
        reasons.append(f"Advisory and unsettled: {listed(unsettled)}.")
    return " ".join(reasons)


def suite_baselines(model: str, members: Sequence[SuiteMember]) -> Iterator[str]:
    """Each sentence on its baselines once, with its corpora unless all share it."""
    judged = [member for member in members if member.result(model).decisions]
    by_sentence = grouped(judged, lambda member: compared_with(member.result(model), NO_EARLIER))
    for sentence, alike in by_sentence.items():
        titles = listed([member.title for member in alike])
        yield sentence if len(alike) == len(judged) else f"{titles}: {sentence}"
