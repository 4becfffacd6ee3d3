"""Names that every part of the benchmark shares."""

from typing import Literal

Task = Literal["twp", "tws"]
Metric = Literal["accuracy", "similarity"]
Design = Literal["all", "shared_targets", "paired"]
Verdict = Literal["pass", "block", "review"]
Status = Literal["ok", "truncated", "refused", "failed"]
PromptStyle = Literal["zero-shot", "primed"]
EvaluatedSplit = Literal["test", "all"]

TASKS: tuple[Task, ...] = ("twp", "tws")
SPLITS = ("train", "valid", "test")
NAMED_CORPORA = ("sample", "md3", "published")
MASK = "[MASK]"
DESCRIBER = "Describer"
GUESSER = "Guesser"
MASKED_LINE = f"{GUESSER}: {MASK}"

SAMPLE_NOTICE = (
    "This is a demonstration on model-written sample games, and no evidence about any variety. "
    "For the real corpus, run: mmd3 run --corpus md3"
)

_PAPER_ORDER = ("en-US", "en-IN", "en-NG", "en-MV", "en-TR")


def subset_order(subset: str) -> tuple[int, str]:
    """Sort key: the benchmark's own subsets first, then the user's by name."""
    return (_PAPER_ORDER.index(subset) if subset in _PAPER_ORDER else len(_PAPER_ORDER), subset)
