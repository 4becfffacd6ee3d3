"""The comparisons that a corpus's policy requires of a model, whether or not it has answers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.gate.baselines import Lead, lead_of
from mmd3_assets.gate.comparison import Comparison, Policy, Sides, chance_of
from mmd3_assets.gate.judges import with_judge_checked
from mmd3_assets.gate.looks import Narrowing, with_looks
from mmd3_assets.gate.result import Baseline, Cause, Slice
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.cell_pairs import (
    OWN,
    UNTUNED,
    CellPair,
    between_versions,
    forms_of,
    key_in_form,
    names_of,
    ships_adapter,
)
from mmd3_assets.stats.evidence import Cell, CellKey, Evidence
from mmd3_assets.stats.outcomes import CodedItems, Outcomes
from mmd3_assets.stats.sheets import sheet_facts
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import Design, EvaluatedSplit, members, pool_of

_NO_ITEMS = CodedItems.of(np.zeros(0, np.int64), np.zeros(0, np.int64))


def judged_metrics(corpus: Corpus, settings: GatePolicy) -> list[Metric]:
    """The policy's own comes first."""
    always = (metric for metric in corpus.metrics.values() if metric.is_always_judged)
    return list(dict.fromkeys([corpus.metrics[settings.metric], *always]))


def policy_of(settings: GatePolicy, metrics: Iterable[Metric]) -> Policy:
    return Policy(
        metrics=tuple(metric.name for metric in metrics),
        margin=settings.margin,
        allowed_regression=settings.allowed_regression,
        min_score=settings.min_score,
        support=settings.support,
    )


def keys_of(slice: Slice) -> tuple[CellKey, CellKey]:
    return (
        CellKey(slice.model, slice.tuned_on, slice.subset, slice.task),
        CellKey(slice.reference_model, slice.reference_tuned_on, slice.reference, slice.task),
    )


def gaps_of(evidence: Evidence, policy: GatePolicy, model: str) -> list[Comparison]:
    """Each required variety against the reference, and each rewrite paired with its source.

    With no variety to judge, there is a gap whose subset is empty.
    """
    reference = evidence.reference(policy.reference).name
    uses = [
        (form, task)
        for form in policy.tuned_on or _forms(evidence, model, reference)
        for task in policy.tasks or _tasks(evidence, model, form)
    ]
    if not policy.tuned_on:
        uses = _shipped(evidence, model, uses)
    gaps = []
    for form, task in dict.fromkeys(uses):
        for subset in _varieties(evidence, policy, reference) or [""]:
            source = evidence.subsets[subset].source if subset in evidence.subsets else ""
            key = key_in_form(model, form, subset, task)
            other = key_in_form(model, form, source or reference, task)
            is_paired = source or subset in evidence.corpus.sheet_subsets
            design = "paired" if is_paired else policy.design
            gaps += required(evidence, policy, form, key, design, other)
    if has_real_gap(evidence, gaps):
        return gaps
    return [replace(gap, hold=Cause.SYNTHETIC) for gap in gaps]


def has_real_gap(evidence: Evidence, gaps: Iterable[Comparison]) -> bool:
    return any({gap.slice.subset, gap.slice.reference} <= {*evidence.native} for gap in gaps)


def judged_cells(gaps: Sequence[Comparison]) -> list[tuple[str, CellKey]]:
    """Both sides of every gap, by form: a model must not close one by spoiling the reference."""
    cells = [(gap.slice.form, key) for gap in gaps for key in keys_of(gap.slice)[::-1]]
    return [(form, key) for form, key in dict.fromkeys(cells) if key.subset]


def floors_of(
    evidence: Evidence, policy: GatePolicy, gaps: Sequence[Comparison]
) -> list[Comparison]:
    """Each judged cell that has answers against the minimum score, on the items of its gap."""
    if not policy.min_score:
        return []
    metric = evidence.corpus.metrics[policy.metric]
    splits = {key: gap.slice.split for gap in gaps for key in keys_of(gap.slice)}
    floors = []
    for form, key in judged_cells(gaps):
        cell = evidence.cells.get(key)
        if cell and cell.task.has(metric):
            split: EvaluatedSplit = "all" if (splits[key] or cell.split) == "all" else "test"
            slice = Slice("floor", **key._asdict(), form=form, split=split)
            compare = partial(_floor_of, evidence, policy, cell, slice)
            floors.append(with_looks(compare, (cell, cell), evidence, policy))
    return floors


def _floor_of(
    evidence: Evidence, policy: GatePolicy, cell: Cell, slice: Slice, among: Narrowing | None
) -> Comparison:
    scores = cell.outcomes(evidence.corpus.metrics[policy.metric], slice.items)
    scores = scores.narrowed(among.subset) if among else scores
    floor = Comparison.with_floor(slice, scores, _sample(evidence))
    return with_judge_checked(floor, evidence, cell, cell, policy)


def required(
    evidence: Evidence,
    policy: GatePolicy,
    form: str,
    key: CellKey,
    design: Design,
    other: CellKey,
    baseline: Baseline | None = None,
) -> list[Comparison]:
    """Two cells that may be absent, on each judged metric. With a `baseline`, as regressions."""
    return [
        _required_on(metric, evidence, policy, form, key, design, other, baseline)
        for metric in judged_metrics(evidence.corpus, policy)
    ]


def _required_on(
    metric: Metric,
    evidence: Evidence,
    policy: GatePolicy,
    form: str,
    key: CellKey,
    design: Design,
    other: CellKey,
    baseline: Baseline | None,
) -> Comparison:
    cause, of_reference = _why_absent(evidence, key, other, metric, design, baseline)
    if cause:
        names = names_of(key, other)
        slice = Slice("regression" if baseline else "gap", **names, form=form, baseline=baseline)
        nothing = Outcomes.answered(_NO_ITEMS, metric, np.zeros(0))
        return Comparison(
            slice, nothing, nothing, design, obstacle=cause, of_reference=of_reference
        )
    cell, reference = evidence.cells[key], evidence.comparable[other]
    if baseline:
        pair = between_versions(evidence, form, cell, reference)
    else:
        pair = CellPair(
            "rewrite" if cell.items.source else "variety", design, form, cell, reference
        )
    compare = partial(comparison_of, evidence, policy, pair, metric, baseline)
    comparison = with_looks(compare, (cell, reference), evidence, policy)
    is_seen = any(side.rests_on_seen for side in (cell, reference) if side.key.model == key.model)
    return replace(comparison, hold=Cause.SEEN) if is_seen else comparison


def comparison_of(
    evidence: Evidence,
    policy: GatePolicy,
    pair: CellPair,
    metric: Metric,
    baseline: Baseline | None = None,
    among: Narrowing | None = None,
) -> Comparison:
    split = pair.split(policy.split)
    is_early = among is not None and among.is_early
    chance = None
    if pair.kind in ("variety", "rewrite") and not pair.cell.task.is_free:
        accuracy = pair.reference.outcomes(ACCURACY, split)
        accuracy = accuracy.narrowed(among.reference) if among else accuracy
        level = pair.reference.items.chance(pair.cell.task, accuracy.counted)
        chance = chance_of(accuracy, level, policy.support, is_early=is_early)
    slice = Slice(
        "regression" if pair.kind == "version" else "gap",
        **pair.names(),
        form=pair.form,
        split=split,
        is_synthetic=pair.kind == "rewrite",
        baseline=baseline,
        changes=pair.changes,
        is_from_sheets=pair.kind == "variety"
        and pair.cell.key.subset in evidence.corpus.sheet_subsets,
    )
    sides = pair.outcomes(metric, policy.split)
    if among:
        sides = sides[0].narrowed(among.subset), sides[1].narrowed(among.reference)
    sheet = None
    if slice.is_from_sheets:
        skipped = evidence.skipped.loc[evidence.skipped["subset"] == slice.subset, "pair_id"]
        given = evidence.given_items
        sheet = sheet_facts(pair.cell.items, pair.reference.items, skipped, given, *sides)
        if is_early:  # A look is too small to show that the skipped rows are like the others.
            sheet = sheet._replace(is_selective=True)
    obstacle = _sample(evidence)
    if not obstacle and pair.has_other_candidates:
        obstacle = Cause.CANDIDATES
    comparison = Comparison(
        slice,
        *sides,
        design=pair.design,
        same_items=pair.same_items,
        chance=chance,
        obstacle=obstacle,
        hold=Cause.FEW_WRITERS if sheet and sheet.are_too_uneven(policy.support) else Cause.NONE,
        sheet=sheet,
    )
    return with_judge_checked(comparison, evidence, pair.cell, pair.reference, policy)


def leading_cells(
    evidence: Evidence, policy: GatePolicy, metric: Metric, cell: Cell, earlier: Iterable[Cell]
) -> list[tuple[Cell, Lead]]:
    """The earlier versions' cells that can be compared with this one, and did better somewhere."""
    leads = []
    for other in earlier:
        sides = CellPair("version", "paired", "", cell, other).outcomes(metric, policy.split)
        lead = lead_of(Sides(*sides), policy.support)
        if lead.is_ahead and not between_versions(evidence, "", cell, other).has_other_candidates:
            leads.append((other, lead))
    return leads


def _sample(evidence: Evidence) -> Cause:
    return Cause.SAMPLE if evidence.corpus.demonstration else Cause.NONE


def _why_absent(
    evidence: Evidence,
    key: CellKey,
    other: CellKey,
    metric: Metric,
    design: Design,
    baseline: Baseline | None,
) -> tuple[Cause, bool]:
    """Why nothing can be measured, if so, and whether the cause lies with the other side."""
    if not TASKS[key.task].has(metric):
        return Cause.NO_METRIC, False
    if not key.subset:
        return Cause.NO_REWRITE if design == "paired" else Cause.ONE_VARIETY, False
    if {key.subset, other.subset} - evidence.subsets.keys():
        return Cause.NO_SUCH_VARIETY, other.subset not in evidence.subsets
    is_native_gap = not baseline and key.subset in evidence.native
    if design == "paired" and is_native_gap and not evidence.has_pairs:
        return Cause.NO_PAIRS, False
    if is_native_gap and key.subset in evidence.corpus.sheet_subsets:
        written, originals = (
            evidence.subsets[side.subset].rows["pair_id"] for side in (key, other)
        )
        if not written.isin(originals).all():  # The sheets were drawn from another variety.
            return Cause.NO_PAIRS, False
    is_unread_file = other.model.endswith(".json") and not evidence.saved
    if baseline and is_unread_file and not evidence.asked(other.model):
        return Cause.BASELINE_IS_FILE, True
    if {key, other} - evidence.comparable.keys():
        return Cause.NO_ANSWERS, key in evidence.comparable
    return Cause.NONE, False


def _shipped(evidence: Evidence, model: str, uses: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Of these forms and tasks, those in which the model would ship.

    Beside an adapter the untuned form is only a baseline, and never passes for an untested one.
    """
    if not ships_adapter(evidence, model):
        return uses
    tuned = [(form, task) for form, task in uses if form != UNTUNED]
    usual = OWN
    if evidence.version(model).protocol.is_parity:
        usual = pool_of(evidence.native)
        tuned = [(form, task) for form, task in tuned if not _is_replaced(form, task, tuned)]
    tuned_tasks = {task for _, task in tuned}
    return tuned + [(usual, task) for _, task in uses if task not in tuned_tasks]


def _is_replaced(form: str, task: str, uses: list[tuple[str, str]]) -> bool:
    """Whether the task has an adapter for all the varieties of this one, and for more."""
    rivals = (other for other, other_task in uses if other_task == task)
    return any(set(members(form)) < set(members(rival)) for rival in rivals)


def _varieties(evidence: Evidence, policy: GatePolicy, reference: str) -> list[str]:
    rewrites = [name for name in evidence.subsets if name not in evidence.native]
    native = [*evidence.native, *evidence.corpus.native]  # Also one that has no item.
    if evidence.saved:
        native += evidence.saved.varieties
    if policy.varieties:
        wanted = list(policy.varieties)
    elif evidence.has_pairs:
        wanted = native + rewrites
    elif policy.design == "paired" and not evidence.corpus.asked_rewrites:
        wanted = rewrites
    else:
        wanted = native
    wanted = [*wanted, *evidence.corpus.asked_rewrites]
    unjudged = {reference, *evidence.corpus.controls}
    return [name for name in dict.fromkeys(wanted) if name not in unjudged]


def _forms(evidence: Evidence, model: str, reference: str) -> list[str]:
    """The model's forms. An adapter that answered other varieties is one; the rest are OWN."""
    answered: dict[str, set[str]] = {}
    for key in evidence.asked(model):
        answered.setdefault(key.tuned_on, set()).add(key.subset)
    varieties = {*evidence.native, reference}
    forms = []
    for tuned_on, subsets in answered.items():
        if not tuned_on or (subsets & varieties) - {tuned_on}:
            forms.append(tuned_on or UNTUNED)
        elif tuned_on in varieties:
            forms.append(OWN)
    return forms or [OWN]


def _tasks(evidence: Evidence, model: str, form: str) -> list[str]:
    keys = evidence.asked(model)
    in_form = [key for key in keys if form in forms_of(key)]
    answered = {key.task for key in in_form or keys}
    return [task.name for task in evidence.corpus.tasks if task.name in answered]
