"""Several corpora judged as one: Holm's correction runs over all, and the worst verdict wins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.files.wording import listed
from mmd3_assets.frames import grouped
from mmd3_assets.gate.reasons import Words, compared_with, verdict_reason
from mmd3_assets.gate.result import Cause, Hold, Result
from mmd3_assets.gate.tables import NO_EARLIER
from mmd3_assets.gate.versions import Results
from mmd3_assets.hashing import fingerprint
from mmd3_assets.settings.data import Support
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.evidence import Evidence


@dataclass(frozen=True)
class Entry:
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
    """A variety or task that the policy names binds the corpora that have it.

    One that no corpus has binds them all, so that a misspelt name cannot pass.
    """
    names = [
        {*one.subsets, *one.corpus.subsets, *(t.name for t in one.corpus.tasks)} for one in evidence
    ]
    known = set[str]().union(*names)

    def narrowed(policy: GatePolicy, own: set[str]) -> GatePolicy:
        elsewhere = set(map(variety_key, known)) - set(map(variety_key, own))
        changes = {
            "reference": "" if variety_key(policy.reference) in elsewhere else policy.reference,
            "varieties": tuple(
                name for name in policy.varieties if variety_key(name) not in elsewhere
            ),
            "tasks": tuple(name for name in policy.tasks if variety_key(name) not in elsewhere),
        }
        return policy.model_copy(update=changes)

    return list(map(narrowed, policies, names))


def suite_result(model: str, entries: Sequence[Entry]) -> Result:
    binding = [entry.result(model) for entry in entries if entry.binds(model)]
    return Result(
        model=model,
        decisions=tuple(decision for result in binding for decision in result.decisions),
        suspects=tuple(suspect for result in binding for suspect in result.suspects),
        holds=tuple(hold for result in binding for hold in result.holds),
        fingerprint=fingerprint(sorted(result.fingerprint for result in binding)),
    )


def suite_reason(result: Result, entries: Sequence[Entry]) -> str:
    model = result.model
    binding = [entry for entry in entries if entry.binds(model)]
    reasons = (
        [f"It passes on {listed([e.title for e in binding])}."] if result.verdict == "pass" else []
    )
    for entry in binding:
        own = entry.result(model)
        if own.verdict == result.verdict and (own.verdict != "pass" or own.suspects):
            why = verdict_reason(own, entry.words) if own.decisions else own.holds[0].doubt
            reasons.append(f"{entry.title}: {why}")
    unsettled = [e.title for e in entries if e.advisory and e.result(model).verdict == "review"]
    if unsettled:
        reasons.append(f"Advisory and unsettled: {listed(unsettled)}.")
    return " ".join(reasons)


def suite_baselines(model: str, entries: Sequence[Entry]) -> Iterator[str]:
    """Each sentence on its baselines once, with its corpora unless all share it."""
    judged = [entry for entry in entries if entry.result(model).decisions]
    by_sentence = grouped(judged, lambda entry: compared_with(entry.result(model), NO_EARLIER))
    for sentence, alike in by_sentence.items():
        titles = listed([entry.title for entry in alike])
        yield sentence if len(alike) == len(judged) else f"{titles}: {sentence}"
