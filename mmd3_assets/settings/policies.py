"""What is fixed before the results are seen: [data], [gate], [audit] and [audits.NAME].

They say how games are split, how much evidence a slice needs, and how a release or an audit is
judged.
"""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from mmd3_assets.settings.section import EncodingName, LabelText, Section, SettingsPath, SubsetName
from mmd3_assets.vocabulary import Design

PolicySplit = Literal["evaluated", "test", "all"]

AuditMetric = Literal[
    "precision",
    "recall",
    "false_positive_rate",
    "false_negative_rate",
    "accuracy",
    "reject_rate",
    "review_burden",
]
DecisionColumn = Literal[
    "id", "audit_slice", "predicted", "reviewed", "confidence", "text", "cluster", "pair_id"
]
ReviewColumn = Literal["id", "reviewer", "label", "rationale", "policy_version", "adjudicated"]


class DataSettings(Section):
    seed: int = Field(default=0, description="Seeds splits, candidate order and rewrites.")
    split_by: Literal["game", "pair"] = Field(
        "game", description='"pair" keeps all games of a speaker pair in one split.'
    )
    max_set_aside: float = Field(
        0.25, ge=0, le=1, description="Warn when a larger share of won games is set aside."
    )


class Support(Section):
    items: int = Field(default=30, ge=1, description="Items that a slice needs to be supported.")
    clusters: int = Field(
        default=8, ge=1, description="Clusters, such as writers, that it needs where there are any."
    )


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
    metric: str = Field(
        default="accuracy",
        description='What is judged. Taboo also has "similarity"; free replies use "acceptance" '
        'and "refusal_rate".',
    )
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


def _crossable(columns: dict[str, str | tuple[str, ...]]) -> dict[str, str | tuple[str, ...]]:
    """The columns, of which only the slice may have several titles. Those are crossed."""
    for name, titles in columns.items():
        if not isinstance(titles, str) and (not titles or (name != "audit_slice" and titles[1:])):
            raise ValueError(f"{name} takes one column")
    return {
        name: titles[0] if isinstance(titles, tuple) and len(set(titles)) == 1 else titles
        for name, titles in columns.items()
    }


def _distinct(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] == ends[1]:
        raise ValueError("the worst and the best score must differ")
    return ends


class AuditPolicy(Section):
    reference: str = Field(
        default="",
        description="The slice to compare with; empty: en-US, en, else the largest.",
    )
    margin: float = Field(
        default=0.05, gt=0, lt=1, description="The largest shortfall that may pass, as a fraction."
    )
    min_score: float = Field(
        default=0,
        ge=0,
        lt=1,
        description="The accuracy that every slice must reach, or its highest error rate; 0: none.",
    )
    baseline: SettingsPath | None = Field(
        default=None,
        description="An audit's output folder or saved baseline; unset: earlier decisions.",
    )
    allowed_regression: float = Field(
        default=0.05, gt=0, lt=1, description="The largest drop from the baseline that may pass."
    )
    synthetic_pairs: bool = Field(
        default=False, description="Rows with a pair_id are rewrites, which can block and not pass."
    )
    metrics: tuple[AuditMetric, ...] = Field(
        default=("false_negative_rate", "false_positive_rate"),
        min_length=1,
        description="The rates that the gate judges.",
    )
    labels: tuple[str, ...] = Field(
        default=(), description="The labels that the gate judges; empty: all that reviewers used."
    )
    slices: tuple[str, ...] = Field(
        default=(), description="Slices that must be in the file for the gate to pass."
    )
    support: Support = Field(
        default=Support(),
        description="What the denominator of a rate needs for the rate to be published.",
    )
    threshold: float = Field(
        default=0, ge=0, le=1, description="A decision with a lower confidence counts as rejected."
    )
    review_below: float = Field(
        default=0.6,
        ge=0,
        le=1,
        description="A decision with a lower confidence is queued as uncertain.",
    )
    reject_labels: tuple[str, ...] = Field(
        default=("abstain", "reject", "rejected"),
        description="Predictions that mean no decision, unless reviewers use them as labels too.",
    )
    policy_versions: tuple[str, ...] = Field(
        default=(),
        description="Count only the votes under these labelling policies, and pool them.",
    )
    slice_source: str = Field(
        default="", description="Where the slice labels came from; the gate cannot pass without it."
    )
    consent: str = Field(
        default="", description="The consent that covers the slice labels; the gate needs this too."
    )
    no_text: bool = Field(
        default=False, description="Keep messages and reviewers' rationales out of every output."
    )
    queue_limit: int = Field(
        default=10_000,
        ge=1,
        le=1_000_000,
        description="Most rows in the review queue, disputes first.",
    )
    context_columns: tuple[str, ...] = Field(
        default=(), description="Further columns of the decisions to show reviewers in the queue."
    )
    columns: Annotated[dict[DecisionColumn, str | tuple[str, ...]], AfterValidator(_crossable)] = (
        Field(
            default={},
            description='Your names for the decisions\' columns, as in { audit_slice = "locale" }.',
        )
    )
    encoding: EncodingName = Field(
        default="",
        description='That of the decisions and the reviews, as in "cp1252"; empty: UTF-8.',
    )
    score_column: str = Field(
        default="", description="A pass, fail or graded score to audit, in place of labels."
    )
    score_range: Annotated[tuple[float, float], AfterValidator(_distinct)] | None = Field(
        default=None, description="The worst and the best score, as in [1, 5]; unset: 0 and 1."
    )
    probability_column: str = Field(
        default="", description="A filter's probability of `positive`, in place of predicted."
    )
    positive: LabelText | None = Field(
        default=None, description="The reviewed label of the rows that the filter should flag."
    )
    cutoff: float | None = Field(
        default=None, ge=0, le=1, description="The filter flags a probability of this or more."
    )
    transcript_column: str = Field(
        default="", description="What a speech recogniser wrote, to audit its word error rate."
    )
    spoken_column: str = Field(default="", description="What was said in each of those clips.")
    where: dict[str, LabelText] = Field(
        default={}, description='The rows to use, as in { provider = "ours" }.'
    )
    review_columns: dict[ReviewColumn, str] = Field(
        default={},
        description='Your names for the reviews\' columns, as in { reviewer = "annotator" }.',
    )


class AuditFile(AuditPolicy):
    file: SettingsPath = Field(description="The decisions, one in each row, or a tool's log.")
    more_files: tuple[SettingsPath, ...] = Field(
        default=(), description="Further ones, such as a log for each variety."
    )
    reviews: SettingsPath | None = Field(
        default=None, description="Reviewers' votes, one in each row."
    )
