"""Turn whatever a model's libraries raise into one message with a remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mmd3_assets.errors import InputError, Mmd3Error, WorkError

_CHECK_FILES = "Check that its files are whole, and that the installed transformers supports it."
_LONGEST_CAUSE = 300
# How quantisers refuse a model that has spilled over from the GPUs.
_SPILLED = re.compile(r"CPU or (?:the )?disk")


def is_out_of_memory(error: BaseException) -> bool:
    """Whether memory ran out. On CPU and MPS only the message tells."""
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)
    )


def cause_of(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0].rstrip(".: ") or type(error).__name__
    return line if len(line) <= _LONGEST_CAUSE else f"{line[:_LONGEST_CAUSE]}…"


@contextmanager
def loading_errors(
    source: str, remedy: str = _CHECK_FILES, *, can_quantise: bool = False
) -> Iterator[None]:
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        yield
    except Mmd3Error:
        raise
    except Exception as error:  # Each architecture and each quantiser has errors of its own.
        if is_out_of_memory(error) or _SPILLED.search(str(error)):
            other_way = "nf4 quantisation" if can_quantise else "a device with more memory"
            raise WorkError(
                f"{source} does not fit in memory. Choose a smaller model, or {other_way}."
            ) from error
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{source} needs its own code, which mmd3 never runs. Serve it with a program "
                "that does, and name it as an openai: model."
            ) from error
        remedy = _remedy(error) or remedy
        raise InputError(f"{source} could not be loaded: {cause_of(error)}. {remedy}") from error


def cannot_run(name: str, purpose: str, error: Exception) -> WorkError:
    remedy = _remedy(error) or (
        "Check that its tokenizer and weights belong together, or try another device or dtype "
        "under [hardware]."
    )
    return WorkError(f"{name} could not {purpose}: {cause_of(error)}. {remedy}")


def _remedy(error: Exception) -> str:
    """Advice for an overflow, or for a missing package or device; empty for any other error."""
    if isinstance(error, FloatingPointError):
        return 'Set dtype = "float32" under [hardware]. If it ran so, its weights are damaged.'
    if re.search(r"\b(?:GPU|CUDA)\b.*quanti|quanti.*\b(?:GPU|CUDA)\b", cause_of(error)):
        return "Run it on a CUDA GPU, or choose its unquantised release."
    if isinstance(error, ImportError):
        return "Install that in mmd3's environment, or choose a release that does not need it."
    return ""
