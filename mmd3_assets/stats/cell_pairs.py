"""Which cells are compared with which."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mmd3_assets.files.frames import Codes
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.policies import GatePolicy, PolicySplit
from mmd3_assets.stats.evidence import Cell, CellKey, Evidence
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.metric import Metric
from mmd3_assets.vocabulary import Design, EvaluatedSplit

Kind = Literal["variety", "rewrite", "tuning", "version"]

# A form is a model as it could be shipped: untuned, with one adapter (named by what it was tuned
# on), or with each subset answered by its own adapter, as in the paper.
UNTUNED = "untuned"
OWN = "own"
CANDIDATES = "candidates"
_RECIPE = "tuning recipe"
_PROTOCOL_WORDS = {"templates": "prompt", "tuning": _RECIPE, "labels": "label mapping"}


@dataclass(frozen=True)
class CellPair:
    kind: Kind
    design: Design
    form: str
    cell: Cell
    reference: Cell
    changes: tuple[str, ...] = ()  # What else differs between two versions, in words.

    @property
    def has_other_candidates(self) -> bool:
        return CANDIDATES in self.changes

    def split(self, wanted: PolicySplit) -> EvaluatedSplit:
        if self.cell.key.tuned_on or self.reference.key.tuned_on:
            return "test"
        if wanted != "evaluated":
            return wanted
        return "all" if self.cell.split == self.reference.split == "all" else "test"

    @property
    def same_items(self) -> Codes | None:
        """Each item's own place, where both cells are of one subset."""
        is_same = self.cell.key.subset == self.reference.key.subset
        return np.arange(len(self.cell.status)) if is_same else None

    def outcomes(self, metric: Metric, wanted: PolicySplit) -> tuple[Outcomes, Outcomes]:
        split = self.split(wanted)
        subset = self.cell.outcomes(metric, split)
        other = self.reference.outcomes(metric, split)
        if self.kind == "version" and other.count(State.FAILED):
            # A baseline's failed requests count as wrong, which would hide a drop.
            other = other.scoring(np.where(other.state == State.FAILED, np.nan, other.score))
        return subset, other

    def names(self) -> dict[str, Any]:
        return names_of(self.cell.key, self.reference.key)


def names_of(key: CellKey, reference: CellKey) -> dict[str, Any]:
    return {
        **key._asdict(),
        "reference": reference.subset,
        "reference_model": reference.model,
        "reference_tuned_on": reference.tuned_on,
    }


def key_in_form(model: str, form: str, subset: str, task: str) -> CellKey:
    return CellKey(model, {UNTUNED: "", OWN: subset}.get(form, form), subset, task)


def forms_of(key: CellKey) -> tuple[str, ...]:
    return (key.tuned_on, OWN) if key.tuned_on == key.subset else (key.tuned_on or UNTUNED,)


def ships_adapter(evidence: Evidence, model: str) -> bool:
    """Whether it is judged with its adapters alone. The paper's experiments judge both forms."""
    protocol = evidence.version(model).protocol
    return protocol.is_parity or bool(protocol.tuning and not evidence.corpus.has_shared_targets)


def shipped_key(evidence: Evidence, key: CellKey, model: str) -> CellKey:
    """The cell with which another model would have served this one's subset and task."""
    same = key._replace(model=model)
    untuned = same._replace(tuned_on="")
    if evidence.saved and evidence.saved.name == model:
        # A file leaves out the untuned cells of a model that ships an adapter.
        asked = [] if untuned in evidence.saved.cells else [*evidence.saved.cells]
    else:
        asked = evidence.asked(model) if ships_adapter(evidence, model) else []
    tuned = [other for other in asked if other.tuned_on and other._replace(tuned_on="") == untuned]
    if same in tuned:
        return same
    if tuned:
        return max(tuned, key=lambda other: len(other.tuned_on))
    is_replaced = same not in evidence.comparable and ships_adapter(evidence, key.model)
    return untuned if is_replaced else same


def all_comparisons(
    evidence: Evidence, policy: GatePolicy, baselines: Collection[tuple[str, str]]
) -> list[CellPair]:
    designs: tuple[Design, ...] = ("all", "shared_targets")
    if not evidence.corpus.has_shared_targets:
        designs = (policy.design,)
    varieties = [
        pair for design in designs for pair in variety_comparisons(evidence, policy, design)
    ]
    return [
        *varieties,
        *rewrite_comparisons(evidence),
        *tuning_comparisons(evidence),
        *version_comparisons(evidence, baselines),
    ]


def variety_comparisons(
    evidence: Evidence, policy: GatePolicy, design: Design
) -> Iterator[CellPair]:
    reference = evidence.reference(policy.reference).name
    if design == "paired" and not evidence.has_pairs:
        design = "all"
    for key, cell in evidence.cells.items():
        if key.subset in evidence.native and key.subset != reference:
            for form, other in _in_same_form(evidence, key, reference):
                is_paired = key.subset in evidence.corpus.sheet_subsets
                yield CellPair("variety", "paired" if is_paired else design, form, cell, other)


def rewrite_comparisons(evidence: Evidence) -> Iterator[CellPair]:
    for key, cell in evidence.cells.items():
        for form, other in _in_same_form(evidence, key, cell.items.source):
            yield CellPair("rewrite", "paired", form, cell, other)


def tuning_comparisons(evidence: Evidence) -> Iterator[CellPair]:
    for key, cell in evidence.cells.items():
        untuned = evidence.cells.get(key._replace(tuned_on=""))
        if key.tuned_on and untuned:
            yield CellPair("tuning", "paired", forms_of(key)[-1], cell, untuned)


def version_comparisons(
    evidence: Evidence, baselines: Collection[tuple[str, str]]
) -> Iterator[CellPair]:
    """Each model against the version before it in its family, and each (model, baseline)."""
    latest: dict[str, str] = {}
    for name, version in evidence.versions.items():
        others = {baseline for model, baseline in baselines if model == name}
        others.add(latest.get(version.family, ""))
        latest[version.family] = name
        for other in sorted((others - {name}) & evidence.versions.keys()):
            for cell in evidence.cells_of(name):
                earlier = evidence.cells.get(cell.key._replace(model=other))
                if earlier:
                    yield between_versions(evidence, forms_of(cell.key)[-1], cell, earlier)


def between_versions(evidence: Evidence, form: str, cell: Cell, baseline: Cell) -> CellPair:
    ours, theirs = (protocol_terms(evidence.version(side.key.model)) for side in (cell, baseline))
    if evidence.saved and baseline.is_saved:
        theirs = dict(evidence.saved.protocol)
    changes = _changes(ours, theirs, tuned=bool(cell.key.tuned_on))
    relevant = tuple(
        name for name in changes if name != CANDIDATES or narrows_candidates(evidence, cell)
    )
    return CellPair("version", "paired", form, cell, baseline, relevant)


def protocol_differences(
    version: ModelVersion, other: ModelVersion, *, tuned: bool
) -> tuple[str, ...]:
    return _changes(protocol_terms(version), protocol_terms(other), tuned=tuned)


def protocol_terms(version: ModelVersion) -> dict[str, str]:
    """A digest of each part of the protocol that is not the default, under its name in words."""
    chosen = version.protocol.model_dump(mode="json", exclude_defaults=True)
    request = chosen.pop("request", {})
    parts: dict[str, dict[str, object]] = {}
    for name, value in chosen.items():
        parts.setdefault(_PROTOCOL_WORDS.get(name, name), {})[name] = value
    for name, value in request.items():
        word = "system prompt" if name == "system" else "request settings"
        parts.setdefault(word, {})[name] = value
    return {word: fingerprint(values)[:12] for word, values in parts.items()}


def _changes(ours: Mapping[str, str], theirs: Mapping[str, str], *, tuned: bool) -> tuple[str, ...]:
    """The parts in which two protocols differ. A recipe has no bearing on untuned answers."""
    differing = (word for word in {**ours, **theirs} if ours.get(word) != theirs.get(word))
    return tuple(sorted(word for word in differing if tuned or word != _RECIPE))


def narrows_candidates(evidence: Evidence, cell: Cell) -> bool:
    """Whether a subset's own candidates are fewer than the corpus's."""
    return cell.task.selects and not all(
        np.isin(other.coded.label, cell.items.coded.label).all()
        for other in evidence.subsets.values()
    )


def _in_same_form(evidence: Evidence, key: CellKey, subset: str) -> Iterator[tuple[str, Cell]]:
    for form in forms_of(key):
        other = evidence.cells.get(key_in_form(key.model, form, subset, key.task))
        if other:
            yield form, other
