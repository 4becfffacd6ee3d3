"""The slices that a policy requires of a model, whether or not it has answered them."""

from dataclasses import dataclass

from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.cells import CellKey
from mmd3_assets.stats.comparisons import OWN, UNTUNED, forms_of, key_in_form
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.vocabulary import TASKS, Design


@dataclass(frozen=True)
class Slice:
    form: str
    design: Design
    key: CellKey
    reference: CellKey

    @property
    def is_regression(self) -> bool:
        return self.key.model != self.reference.model


def gap_slices(evidence: Evidence, policy: GatePolicy, model: str) -> list[Slice]:
    """A rewrite is always paired with its source. With no variety to judge, the subset is empty."""
    reference = evidence.reference(policy.reference)
    slices = []
    for form in dict.fromkeys(policy.tuned_on or _forms(evidence, model, reference)):
        for task in dict.fromkeys(policy.tasks or _tasks(evidence, model, form)):
            for subset in _varieties(evidence, policy, reference) or [""]:
                source = evidence.subsets[subset].source if subset in evidence.subsets else ""
                keys = (
                    key_in_form(model, form, name, task) for name in (subset, source or reference)
                )
                slices.append(Slice(form, "paired" if source else policy.design, *keys))
    return slices


def regression_slices(gaps: list[Slice], baseline: str) -> list[Slice]:
    """Both sides of every gap: a model must not close one by getting worse on the reference."""
    cells = [(one.form, key) for one in gaps for key in (one.reference, one.key) if key.subset]
    return [
        Slice(form, "paired", key, key._replace(model=baseline))
        for form, key in dict.fromkeys(cells)
    ]


def _varieties(evidence: Evidence, policy: GatePolicy, reference: str) -> list[str]:
    rewrites = [name for name in evidence.subsets if name not in evidence.native]
    native = [*evidence.native, *evidence.varieties]
    wanted = policy.varieties or (rewrites if policy.design == "paired" else native)
    return [name for name in dict.fromkeys(wanted) if name != reference]


def _forms(evidence: Evidence, model: str, reference: str) -> list[str]:
    """An adapter that answered other varieties is judged alone; the rest are judged as OWN."""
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
    answered = {key.task for key in [key for key in keys if form in forms_of(key)] or keys}
    return [task for task in TASKS if task in answered]
