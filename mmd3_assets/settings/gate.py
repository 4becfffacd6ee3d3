"""The release policy, fixed before the results are seen."""

from collections.abc import Callable, Iterable
from typing import Literal

from pydantic import Field

from mmd3_assets.settings.data import Support
from mmd3_assets.settings.section import Section, SubsetName
from mmd3_assets.vocabulary import Design

PolicySplit = Literal["evaluated", "test", "all"]


class GatePolicy(Section):
    reference: SubsetName | Literal[""] = Field(
        default="",
        description="The variety to compare with; empty: en-US, en, else the largest.",
    )
    varieties: tuple[SubsetName, ...] = Field(
        default=(),
        description="The varieties that must pass; empty: every native one of the corpus.",
    )
    tasks: tuple[str, ...] = Field(
        default=(),
        description="The tasks that must pass; empty: every task that the model answered.",
    )
    metric: str = Field(default="accuracy", description='"accuracy" or "similarity".')
    design: Design = Field(
        default="all",
        description='"all", "shared_targets" or "paired"; a corpus with pairs uses "paired".',
    )
    split: PolicySplit = Field(
        default="evaluated",
        description='"test", "all", or "evaluated": all items if both sides answered them.',
    )
    tuned_on: tuple[str, ...] = Field(
        default=(),
        description='Forms to judge: "untuned", "own" or an adapter\'s subset; empty: all.',
    )
    margin: float = Field(
        default=0.10,
        gt=0,
        lt=1,
        description="The largest shortfall that may pass; 0.05 on most labelled corpora.",
    )
    min_score: float = Field(
        default=0, ge=0, lt=1, description="The score that every judged subset must reach; 0: none."
    )
    support: Support = Field(default=Support(), description="What a slice needs to pass or block.")
    baseline: str = Field(
        default="",
        description="The model to compare with; empty: the family's earlier versions.",
    )
    allowed_regression: float = Field(
        default=0.05, gt=0, lt=1, description="The largest drop from the baseline that may pass."
    )

    def spelt_as(self, subsets: Iterable[str], key: Callable[[str], str]) -> "GatePolicy":
        """The policy with the corpus's own names for the varieties that it names."""
        if not self.reference and not self.varieties:
            return self
        names = {key(name): name for name in subsets}
        reference = names.get(key(self.reference), self.reference) if self.reference else ""
        varieties = tuple(names.get(key(name), name) for name in self.varieties)
        return self.model_copy(update={"reference": reference, "varieties": varieties})

    def over(self, defaults: "GatePolicy") -> "GatePolicy":
        """What is set here, and `defaults` for the rest."""
        chosen = {name: getattr(self, name) for name in self.model_fields_set}
        sizes = self.support.model_dump(exclude_unset=True)
        return defaults.model_copy(
            update=chosen | {"support": defaults.support.model_copy(update=sizes)}
        )
