"""Names that every part of the benchmark shares."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

Design = Literal["all", "shared_targets", "paired"]
Verdict = Literal["pass", "block", "review"]
Status = Literal["ok", "truncated", "refused", "failed"]
PromptStyle = Literal["zero-shot", "primed"]
TuningPreset = Literal["quick", "paper", "parity"]
EvaluatedSplit = Literal["test", "all"]

SPLITS = ("train", "valid", "test")
NOTHING = "none"  # Given to a flag that the home remembers, it takes that away.
# Each is named by its file. The help and the settings need the names without loading the corpora.
BUILT_IN_LABELLED = tuple(
    sorted(file.stem for file in Path(__file__).parent.glob("corpora/labelled/built_in/[a-z]*.py"))
)
NAMED_CORPORA = ("sample", "md3", "published", "sample-tickets", *BUILT_IN_LABELLED)
# The help and the settings need these two without loading the providers. A test keeps them true.
SPEC_FORMS = "hf:ID[@REVISION], hf:FOLDER, embed:ID, openai:NAME or python:MODULE:FUNCTION"
FOLDER_KINDS = ("hf", "embed")
HUB_FILE = "hf://"
TOO_LONG = "The prompt is too long"  # Starts the reason for a failure that no rerun can mend.
DEFAULT_REFERENCE = "en-US"
MD3_SUBSETS = ("en-US", "en-IN", "en-NG")
ORIGINAL = "original"  # The subset of a file that names no variety.

_USUAL_ORDER = ("en", "en-US", "en-IN", "en-NG", "en-MV", "en-TR")


def subset_order(subset: str) -> tuple[int, str]:
    """Sort key: the usual references and the paper's subsets first, then the rest by name."""
    return (-1, subset) if subset == ORIGINAL else _order_in_pool(subset)


def _order_in_pool(subset: str) -> tuple[int, str]:
    """Adapters are stored under their pool's name, so this order must never change."""
    return (_USUAL_ORDER.index(subset) if subset in _USUAL_ORDER else len(_USUAL_ORDER), subset)


def control_of(rewrite: str) -> str:
    """The subset that has typing slips where a rewrite of labelled data has its changes."""
    return f"{rewrite}-typos"


def pool_of(subsets: Iterable[str]) -> str:
    """What an adapter is tuned on: one subset, or a pool such as en-US+en-IN."""
    return "+".join(sorted(set(subsets), key=_order_in_pool))


def members(tuned_on: str) -> list[str]:
    return tuned_on.split("+")
