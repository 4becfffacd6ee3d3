"""Judge a corpus's models in turn, since each verdict sets the baselines of later versions."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from mmd3_assets.gate.baselines import Earlier, baselines_among, best_of
from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.controls import rewrite_losses
from mmd3_assets.gate.judging import Case, judge
from mmd3_assets.gate.lost_items import FEW
from mmd3_assets.gate.result import Baseline, Cause, Hold, QuestionCount, Result
from mmd3_assets.gate.slices import (
    floors_of,
    gaps_of,
    has_real_gap,
    judged_cells,
    judged_metrics,
    keys_of,
    leading_cells,
    policy_of,
    required,
)
from mmd3_assets.models.registry import newest_versions
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.cell_pairs import (
    CANDIDATES,
    shipped_key,
    ships_adapter,
)
from mmd3_assets.stats.evidence import NOT_ASKED, CellKey, Evidence
from mmd3_assets.stats.tables import all_but_seed
from mmd3_assets.storage.hashing import fingerprint

Results = dict[str, Result]  # By model, oldest first.
_NO_JUDGE = Hold(
    Cause.DROPPED, "a judge graded its baseline, and none is named now", "Name it with --judge."
)
_SAVE_ANEW = (
    "Put them back. If you removed them on purpose, save a new baseline, without --baseline."
)


@dataclass(frozen=True, eq=False)
class Submission:
    """All that the gate needs of one corpus."""

    evidence: Evidence
    policy: GatePolicy
    signed_off: Collection[str] = ()  # The models that ever were.
    holds: Mapping[str, Hold] = field(default_factory=dict)  # By model.


def judge_models(*corpora: Submission, settled: Mapping[str, Result] = {}) -> list[Results]:
    """The results on each corpus. A model's tests on all of them are corrected together.

    `settled` has results on a lone corpus that still hold, and are under no hold. See `reuse.py`.
    """
    versions = {
        name: version for corpus in corpora for name, version in corpus.evidence.versions.items()
    }
    results: dict[Submission, Results] = {corpus: {} for corpus in corpora}
    earlier: dict[tuple[Submission, str], list[Earlier]] = {}
    for model in sorted(versions, key=lambda name: (versions[name].registered_at, name)):
        answered = [corpus for corpus in corpora if model in corpus.evidence.versions]
        families = [earlier.setdefault((corpus, versions[model].family), []) for corpus in answered]
        histories = list(map(partial(_with_past, model), answered, families))
        if model in settled:
            decided = [settled[model]]
        else:
            cases = list(map(partial(_case, model), answered, histories))
            decided = list(map(_with_gap_facts, judge(*cases), cases, answered))
        judged = zip(answered, families, histories, decided, strict=True)
        for corpus, family, history, result in judged:
            results[corpus][model] = _completed(result, corpus, has_earlier=bool(history))
            # A hold must not lower the bar for later versions, so they see the verdict without it.
            family.append(
                Earlier(model, result.verdict, result.regressed, model in corpus.signed_off)
            )
    return list(results.values())


def judged_as_real(evidence: Evidence, policy: GatePolicy) -> Results:
    """What the gate would say of a sample if it were none. No verdict rests on this."""
    real = evidence.corpus.model_copy(update={"demonstration": False})
    return judge_models(Submission(replace(evidence, corpus=real), policy))[0]


def models_to_judge(evidence: Evidence, policy: GatePolicy) -> list[str]:
    return newest_asked([evidence], policy.baseline)


def newest_asked(corpora: Sequence[Evidence], baseline: str) -> list[str]:
    """Each family's newest, also where its answers are outdated, and not a named baseline.

    Once newer answers have taken an import's name, they are what is asked about on every corpus.
    """
    known = corpora[0].models if corpora else {}
    asked = {
        version.first_name
        for version in known.values()
        if any(evidence.asked(version.name) for evidence in corpora)
    }
    versions = [version for version in known.values() if version.first_name in asked]
    newest = [version.name for version in newest_versions(versions)]
    moved = {version.first_name for version in versions if version.first_name != version.name}
    return [name for name in newest if name != baseline or name in moved] or newest


def _with_past(model: str, corpus: Submission, family: Sequence[Earlier]) -> list[Earlier]:
    """Its earlier versions, also as they were on other editions of the corpus, oldest first."""
    evidence = corpus.evidence
    version = evidence.version(model)
    approved = {earlier.name: earlier.approved for earlier in family}
    elsewhere = []
    for past in evidence.past:
        then = Earlier(past.name, past.verdict, False, past.is_signed)
        if past.version == version:
            counts = not past.is_same
        elif past.is_repeated and past.version.name in approved:
            counts = then.approved and not approved[past.version.name]
        else:
            is_before = past.version.registered_at < version.registered_at
            counts = is_before and past.version.family == version.family
        elsewhere += [then] if counts else []
    both = [*elsewhere, *family]
    return sorted(both, key=lambda earlier: evidence.version(earlier.name).registered_at)


def _case(model: str, corpus: Submission, family: Sequence[Earlier]) -> Case:
    evidence = corpus.evidence
    policy = corpus.policy
    gaps = gaps_of(evidence, policy, model)
    regressions = [
        regression
        for form, key in judged_cells(gaps)
        for regression in _against_baselines(evidence, policy, form, key, family)
    ]
    comparisons = [*gaps, *regressions, *floors_of(evidence, policy, gaps)]
    rewrites = set(evidence.corpus.asked_rewrites).difference(policy.varieties)
    return Case(
        model,
        policy_of(policy, judged_metrics(evidence.corpus, policy)),
        evidence.reference(policy.reference),
        comparisons,
        can_only_block=rewrites if has_real_gap(evidence, gaps) else (),
    )


def _with_gap_facts(result: Result, case: Case, corpus: Submission) -> Result:
    gaps = [comparison for comparison in case.comparisons if comparison.is_gap]
    cells = corpus.evidence.cells_of(result.model)
    total = sum(int(cell.wanted(cell.split).sum()) for cell in cells)
    return replace(
        result,
        rewrites=rewrite_losses(corpus.evidence, corpus.policy, gaps, result),
        questions=QuestionCount(total - sum(cell.count(NOT_ASKED) for cell in cells), total),
        is_unfinished=any(gap.is_partial for gap in gaps),
    )


def _against_baselines(
    evidence: Evidence, policy: GatePolicy, form: str, key: CellKey, family: Sequence[Earlier]
) -> Iterator[Comparison]:
    """A cell against each of its baselines. `family` has the earlier versions, oldest first."""
    against = partial(required, evidence, policy, form, key, "paired")
    if policy.baseline and policy.baseline != key.model:
        named = shipped_key(evidence, key, policy.baseline)
        yield from against(named, Baseline.NAMED)
        for best in evidence.saved.best.get(named, ()) if evidence.saved else ():
            yield from against(best.key, Baseline.BEST)
    # A named baseline is exempt, unless newer answers have since been imported under its name.
    elif not policy.baseline or any(
        evidence.version(earlier.name).first_name == key.model for earlier in family
    ):
        keys = {
            earlier: shipped_key(evidence, key, earlier.name)
            for earlier in reversed(family)
            if key in evidence.cells and not _are_seeds(evidence, key.model, earlier.name)
        }
        baselines = baselines_among(_comparable(evidence, keys, against))
        chosen = {earlier.name: earlier.approved for earlier in baselines}
        for name, is_approved in chosen.items():
            role = Baseline.APPROVED if is_approved else Baseline.PROVISIONAL
            yield from against(shipped_key(evidence, key, name), role)
        approved = [
            evidence.comparable[other]
            for earlier, other in keys.items()
            if earlier.approved and earlier.name not in chosen and other in evidence.comparable
        ]
        bests = (
            best.key
            for metric in (judged_metrics(evidence.corpus, policy) if approved else ())
            for best in best_of(
                leading_cells(evidence, policy, metric, evidence.cells[key], approved)
            )
        )
        for best_key in dict.fromkeys(bests):
            yield from against(best_key, Baseline.BEST)
    if key.tuned_on and ships_adapter(evidence, key.model):
        yield from against(key._replace(tuned_on=""), Baseline.UNTUNED)


def _comparable(
    evidence: Evidence,
    keys: Mapping[Earlier, CellKey],
    against: Callable[[CellKey, Baseline], list[Comparison]],
) -> Iterator[tuple[Earlier, bool]]:
    for earlier, key in keys.items():
        if key in evidence.outdated and key._replace(tuned_on="") in evidence.cells:
            # It may have shipped, and a change of training data must not lower the bar.
            yield earlier._replace(verdict="pass"), False
        elif key in evidence.comparable:
            cell = evidence.comparable[key]
            if cell.is_saved and cell.count(NOT_ASKED) > FEW * cell.wanted(cell.split).sum():
                # It can be asked no more, so it can only block: as the best, or as unapproved.
                yield from () if earlier.approved else [(earlier, False)]
                continue
            drops = against(key, Baseline.APPROVED)
            if CANDIDATES not in drops[0].slice.changes:
                # One that passed early has met its own baselines, and so stands in for them.
                is_whole = not any(drop.reference.partial for drop in drops)
                yield earlier, is_whole or earlier.verdict == "pass"


def _are_seeds(evidence: Evidence, *models: str) -> bool:
    """Whether they are seeds of one training, whose order must not decide their verdicts."""
    is_shipped = all(ships_adapter(evidence, model) for model in models)
    return is_shipped and len({all_but_seed(evidence.version(model)) for model in models}) == 1


def _completed(result: Result, corpus: Submission, *, has_earlier: bool) -> Result:
    result = replace(
        result,
        has_earlier=has_earlier,
        is_baseline=corpus.policy.baseline == result.model,
        fingerprint=_fingerprint(result, corpus.evidence, corpus.policy),
    )
    hold = corpus.holds.get(result.model)
    saved = corpus.evidence.saved
    if saved and saved.left_out and not hold:
        doubt = f"{saved.left_out} of its baseline have been left out"
        hold = Hold(Cause.DROPPED, doubt, _SAVE_ANEW)
    if saved and saved.judge and not corpus.evidence.corpus.judge:
        hold = _NO_JUDGE
    if hold:
        return replace(result.held(hold), fingerprint=fingerprint(result.fingerprint, hold.doubt))
    return result


def _fingerprint(result: Result, evidence: Evidence, policy: GatePolicy) -> str:
    """What a sign-off is bound to. Whatever leaves a review as it was must leave this too."""
    decisions = [
        decision
        for decision in result.decisions
        if decision.is_whole and decision.slice.kind != "floor" and not decision.is_provisional
        if not (decision.slice.changes and decision.verdict == "pass")
    ]
    answers = [
        (
            key._replace(model=evidence.version(key.model).signed_name),
            evidence.comparable[key].digest if key in evidence.comparable else "",
        )
        for decision in decisions
        for key in keys_of(decision.slice)
    ]
    # Similarities differ in their last digits between machines, so they enter through the gaps.
    outcomes = [(decision.verdict, f"{decision.gap:.4f}") for decision in decisions]
    terms = policy.model_dump(mode="json", exclude=None if policy.min_score else {"min_score"})
    if evidence.corpus.judge:
        terms["judge"] = evidence.corpus.judge.key
    return fingerprint(terms, answers, outcomes)
