"""The policy of a slice audit, and the audit files that a project names."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from mmd3_assets.settings.data import Support
from mmd3_assets.settings.section import EncodingName, LabelText, Section, SettingsPath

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
        default=0, ge=0, lt=1, description="The accuracy that every slice must reach; 0: none."
    )
    baseline: SettingsPath | None = Field(
        default=None,
        description="The output folder of an audit to compare with; unset: earlier decisions.",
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
