"""Names that every part of the benchmark shares."""

from typing import Literal

Design = Literal["all", "shared_targets", "paired"]
Verdict = Literal["pass", "block", "review"]
Status = Literal["ok", "truncated", "refused", "failed"]
PromptStyle = Literal["zero-shot", "primed"]
EvaluatedSplit = Literal["test", "all"]

SPLITS = ("train", "valid", "test")
NAMED_CORPORA = ("sample", "md3", "published")
DEFAULT_REFERENCE = "en-US"

_PAPER_ORDER = ("en-US", "en-IN", "en-NG", "en-MV", "en-TR")


def subset_order(subset: str) -> tuple[int, str]:
    """Sort key: the benchmark's own subsets first, then the user's by name."""
    return (_PAPER_ORDER.index(subset) if subset in _PAPER_ORDER else len(_PAPER_ORDER), subset)
