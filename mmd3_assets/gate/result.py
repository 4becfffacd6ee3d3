"""What the gate decides. It holds figures and causes, and `reasons` puts them into words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple, Self

from mmd3_assets.stats.reference import Reference
from mmd3_assets.vocabulary import Design, EvaluatedSplit, Verdict

SIGNED_OFF = "signed-off"
EXIT_CODES = {"pass": 0, SIGNED_OFF: 0, "block": 3, "review": 4}
SEVERITY = {"pass": 0, "review": 1, "block": 2}
_NO_REFERENCE = Reference("")


class Cause(StrEnum):
    """Why a slice or a model needs review. Tables show these words."""

    NONE = ""

    # Nothing could be measured.
    NO_ANSWERS = "no answers"
    NO_METRIC = "no such metric"
    NO_SUCH_VARIETY = "no such variety"
    ONE_VARIETY = "one variety"
    NO_REWRITE = "no rewrite"
    NO_PAIRS = "no pairs"
    BASELINE_IS_FILE = "baseline is a file"

    # The figures can neither pass nor block.
    SAMPLE = "sample"
    CANDIDATES = "candidates"
    UNSUPPORTED = "unsupported"
    WEAK_REFERENCE = "reference under 10%"
    LAX_JUDGE = "lax judge"  # It also accepts replies to other requests.
    SIGHTED_JUDGE = "judge sees the variety"
    UNEVEN_JUDGE = "judge errs by variety"
    OTHER_JUDGE = "other judge"

    # The figures cannot pass, at any margin.
    PARTIAL = "partial"
    CHANCE = "chance"
    SYNTHETIC = "synthetic"
    SEEN = "seen"
    GUESSED = "guessed"
    NO_VARIETY = "no variety"
    FEW_WRITERS = "few writers"  # There are enough, but a few of them wrote nearly all the pairs.

    # A shortfall beyond the margin is not ruled out: as measured, or with a doubt gone badly.
    WIDE = "interval too wide"
    LABEL_MIX = "label mix"
    UNANSWERED = "unanswered"
    UNSCORED = "unscored"
    UNCLEAR = "unclear replies"
    DISPUTES = "disputes"
    UNPAIRED = "unpaired"
    REJECTIONS = "rejections"
    SKIPPED = "skipped rows"  # The rows of a sheet that nobody wrote are unlike the others.

    # The whole model is held.
    UNCONFIRMED = "unconfirmed"
    MIXED_MODELS = "mixed models"
    LOST_RECORD = "lost record"
    NO_RESULTS = "no results"
    DOUBTFUL_INPUT = "doubtful input"
    LOST_ROWS = "lost rows"
    MIXED_VOTES = "mixed votes"
    UNRECORDED = "unrecorded"
    DROPPED = "dropped evidence"  # Items or a judge have gone that blocked it, or could.


UNMEASURED = (
    Cause.NO_ANSWERS,
    Cause.NO_METRIC,
    Cause.NO_SUCH_VARIETY,
    Cause.ONE_VARIETY,
    Cause.NO_REWRITE,
    Cause.NO_PAIRS,
    Cause.BASELINE_IS_FILE,
)
DOUBTS = (
    Cause.WIDE,
    Cause.LABEL_MIX,
    Cause.UNANSWERED,
    Cause.UNSCORED,
    Cause.UNCLEAR,
    Cause.DISPUTES,
    Cause.UNPAIRED,
    Cause.REJECTIONS,
    Cause.SKIPPED,
)
USELESS = (Cause.CHANCE, Cause.WEAK_REFERENCE)  # The model is too poor for its gap to matter.


class Baseline(StrEnum):
    """What an earlier version is to the one that is judged."""

    NAMED = "named"
    APPROVED = "approved"  # The last one that was.
    UNTUNED = "untuned"  # An adapter's own model.
    PROVISIONAL = "provisional"  # Never approved, so only a drop proven beyond the margin counts.
    BEST = "best"  # An approved one that did better, which can only block.


class View(StrEnum):
    """Which rows a decision rests on. The worst view of a rate stands."""

    ALL = ""
    DISTINCT = "distinct texts"
    DIFFERING = "pairs that differ"


class Slice(NamedTuple):
    """What is compared with what."""

    kind: Literal["gap", "regression", "floor"]
    model: str
    subset: str  # Empty for rows with no variety, or where there is none to judge.
    reference: str = ""
    reference_model: str = ""
    # These stay empty in an audit.
    form: str = ""
    task: str = ""
    split: str = ""
    tuned_on: str = ""
    reference_tuned_on: str = ""

    is_synthetic: bool = False
    baseline: Baseline | None = None
    changes: tuple[str, ...] = ()  # What else differs between two versions.
    is_from_sheets: bool = False  # It is the gap of pairs that speakers wrote in sheets.

    @property
    def items(self) -> EvaluatedSplit:
        """Those of a corpus that it is on."""
        return "all" if self.split == "all" else "test"

    @property
    def baseline_name(self) -> str:
        return "the untuned model" if self.baseline is Baseline.UNTUNED else self.reference_model


class Chance(NamedTuple):
    level: float  # What can be had without reading the text.
    score: float  # The reference's.
    is_beaten: bool


class JudgeFacts(NamedTuple):
    """What is known of the judge in one comparison."""

    graded: int  # By people, on the side that has fewer.
    is_corrected: bool  # By those grades.
    mismatches_accepted: float  # A share, on the side where it is larger. NaN if none was tried.


class Unknowns(NamedTuple):
    """How many of a comparison's items are in each kind of doubt."""

    failed: int = 0  # On both sides.
    reference_unanswered: int = 0
    unclear: int = 0
    reference_unclear: int = 0
    unpaired: int = 0  # On both sides.
    skipped: int = 0  # Rows of its sheets that nobody has written.


class Decision(NamedTuple):
    """One rate of one slice. A figure that could not be measured is NaN."""

    slice: Slice
    metric: str
    sign: int  # -1 where less is better.
    design: Design
    view: View
    label: str
    column: str  # The title of the column that has the category.
    category: str
    verdict: Verdict
    cause: Cause
    of_reference: bool  # The cause lies with the other side.
    unknowns: Unknowns
    chance: Chance | None
    margin: float  # For a regression, the allowed regression.
    is_strict: bool  # It blocks only where a shortfall beyond the margin is proven.
    is_glaring: bool  # It is too thin to block, and yet beyond the margin for certain.
    claim: int  # The same for two names of one rate, within a slice.

    supported: bool
    n: int
    reference_n: int
    clusters: int
    reference_clusters: int
    value: float
    reference_value: float
    gap: float
    low: float  # The 95% interval.
    high: float
    has_mix: bool  # Otherwise the error part is the whole gap.
    error: float  # The gap at an equal mix of labels.
    error_low: float
    error_high: float
    worst_gap: float  # What must clear the margin, signed so that a shortfall is negative.
    p: float  # Two-sided.
    p_alone: float  # One-sided, for the shortfall that blocks.
    p_shortfall: float  # The same after Holm's correction.
    tests: int  # In its family.
    detectable_gap: float

    # What would settle a review.
    passing_margin: float
    items_needed: float
    clusters_needed: float
    # The same for a gap from sheets, on top of what is there. NaN where no size would.
    more_pairs: float = math.nan
    more_writers: float = math.nan
    judge: JudgeFacts | None = None
    look: int = 0  # The size of the look that settled it, or 0 where it rests on all its answers.
    is_early: bool = False  # That took the stricter test.

    @property
    def shortfall(self) -> float:
        """The error part of the gap, or else all of it, above zero where the subset does worse."""
        return 0 - self.sign * (self.gap if math.isnan(self.error) else self.error)

    @property
    def is_whole(self) -> bool:
        """Whether it is on all of its slice, and not on a label, a category or some rows."""
        return not (self.label or self.category or self.view)

    @property
    def is_provisional(self) -> bool:
        return self.slice.baseline is Baseline.PROVISIONAL

    @property
    def awaits_answers(self) -> bool:
        """Whether further answers of the model itself could settle it."""
        return self.cause is Cause.PARTIAL and not self.awaits_baseline

    @property
    def awaits_baseline(self) -> bool:
        is_baselines = self.slice.kind == "regression" and self.of_reference
        return self.cause is Cause.PARTIAL and is_baselines

    def held(self, cause: Cause) -> "Decision":
        """This decision under a hold: a pass becomes a review, which no margin settles."""
        if self.verdict != "pass":
            return self
        return self._replace(verdict="review", cause=cause, passing_margin=math.nan)


class RewriteLoss(NamedTuple):
    """A rewrite's gap beside that of its control. One that could not be measured is NaN."""

    slice: Slice  # The rewrite against its source.
    blocks: bool
    n: int
    gap: float
    low: float  # The 95% interval.
    high: float
    control: str  # Its subset.
    control_gap: float  # Against the same source.
    control_low: float
    control_high: float
    p: float  # One-sided, for a larger loss than the control's, after Holm's correction.
    is_larger: bool  # That is proven.
    metric: str = "accuracy"
    sign: int = 1


class QuestionCount(NamedTuple):
    """Of a model's cells, or of those in a suite."""

    asked: int = 0
    total: int = 0


_NO_QUESTIONS = QuestionCount()


class Hold(NamedTuple):
    """What keeps a model from passing, whatever its scores, in the words of whoever found it."""

    cause: Cause
    doubt: str  # A clause that follows "since". Without a remedy, it is a whole sentence.
    remedy: str = ""


@dataclass(frozen=True)
class SignOff:
    model: str
    fingerprint: str
    by: str
    reason: str
    signed_on: str  # ISO dates. It still holds on the day that it expires.
    expires: str
    flags: str = ""  # Those that made its policy differ from the settings'.


@dataclass(frozen=True, kw_only=True)
class Result:
    """The gate's answer on one model."""

    model: str
    decisions: tuple[Decision, ...] = ()  # Those that count.
    suspects: tuple[Decision, ...] = ()  # Labels and categories that stand out, and decide nothing.
    shown: tuple[Decision, ...] = ()  # The other rates, where the policy asks for them.
    holds: tuple[Hold, ...] = ()
    rewrites: tuple[RewriteLoss, ...] = ()  # Also of those that have no decision, as none blocks.
    questions: QuestionCount = _NO_QUESTIONS
    is_unfinished: bool = False  # A gap lacks answers, whether or not it needs them.
    reference: Reference = _NO_REFERENCE
    compared: tuple[Slice, ...] = ()  # With every baseline, also where no decision came of it.
    has_earlier: bool = False  # There are earlier versions, whether or not one could be compared.
    is_baseline: bool = False  # The policy names it as the baseline.
    fingerprint: str = ""  # Of these exact results and this policy. A sign-off is bound to it.
    sign_off: SignOff | None = None  # The one that is most to the point, even if it has lapsed.
    is_signed_off: bool = False

    @cached_property
    def verdict(self) -> Verdict:
        held = ["review" for _ in self.holds]
        return worst_verdict([*(decision.verdict for decision in self.decisions), *held])

    @property
    def status(self) -> str:
        return SIGNED_OFF if self.is_signed_off else self.verdict

    @property
    def stopped_early(self) -> bool:
        """Whether its verdict is settled without the answers that it lacks."""
        has_look = any(decision.is_early for decision in self.decisions)
        if self.verdict == "review":
            return has_look and all(d.cause is not Cause.PARTIAL for d in self.decisions)
        return has_look or (self.is_unfinished and self.questions.asked < self.questions.total)

    @property
    def regressed(self) -> bool:
        return any(drop.verdict == "block" for drop in self.of_kind("regression"))

    @property
    def is_demonstration(self) -> bool:
        return any(decision.cause is Cause.SAMPLE for decision in self.decisions)

    @cached_property
    def baselines(self) -> list[Slice]:
        """One slice for each version that it was compared with, the firm ones first."""
        by_name: dict[str, Slice] = {}
        for decision in sorted(self.of_kind("regression"), key=lambda drop: drop.is_provisional):
            by_name.setdefault(decision.slice.reference_model, decision.slice)
        return list(by_name.values())

    @property
    def baseline(self) -> str:
        """The name of the first version that it was compared with, or empty."""
        return self.baselines[0].baseline_name if self.baselines else ""

    def fits(self, sign_off: SignOff) -> bool:
        return self.verdict == "review" and sign_off.fingerprint == self.fingerprint

    def of_kind(self, kind: str) -> list[Decision]:
        return [decision for decision in self.decisions if decision.slice.kind == kind]

    def held(self, hold: Hold) -> Self:
        """This result under a hold, which each slice shows too."""
        decisions = tuple(decision.held(hold.cause) for decision in self.decisions)
        return replace(self, decisions=decisions, holds=(*self.holds, hold))


def worst_verdict(verdicts: Iterable[str]) -> Verdict:
    """The worst verdict: block, then review, then pass. With nothing judged, nothing passes."""
    distinct = set(verdicts)
    if "block" in distinct:
        return "block"
    return "pass" if distinct == {"pass"} else "review"


def urgency(decision: Decision) -> tuple[int, float, float]:
    """A sort key, highest for the decision that says most about a verdict.

    That is the largest shortfall that blocks, or else what is furthest from a pass.
    """
    if decision.verdict == "block":
        return SEVERITY["block"], 0, decision.shortfall
    if decision.is_provisional and decision.verdict == "pass":
        return SEVERITY["pass"], -1, 0
    if decision.cause is Cause.GUESSED:  # The variety that is furthest ahead shows why.
        return SEVERITY["review"], 0, -decision.shortfall - 1
    if decision.cause is Cause.CHANCE:
        rank = 2
    elif not decision.supported:
        rank = 1
    else:
        rank = 0
    distance = -decision.worst_gap - decision.margin
    return SEVERITY[decision.verdict], rank, math.inf if math.isnan(distance) else distance
