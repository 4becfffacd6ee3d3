"""What a derived subset depends on, and what its method is called. Nothing heavy is imported."""

from mmd3_assets.errors import InputError
from mmd3_assets.hashing import file_digest, fingerprint
from mmd3_assets.settings.rewrite import Rewrite

# Raise this with any change to a rule, the parser's model, the prompt or the validation.
ENGINE_VERSION = 1


def rewrite_inputs(rewrite: Rewrite) -> str:
    """A fingerprint of all but the source's items, the seed and the chat model's identity."""
    try:
        content = file_digest(rewrite.file) if rewrite.file else ""
    except OSError as error:
        raise InputError(f"{rewrite.file}: cannot be read ({error.strerror}).") from error
    threshold = rewrite.min_similarity if rewrite.model else None
    return fingerprint(
        ENGINE_VERSION, rewrite.source, method_label(rewrite), rewrite.rates, threshold, content
    )


def method_label(rewrite: Rewrite) -> str:
    """The `method` of the subset's items, shown beside its results."""
    if rewrite.file:
        return f"file: {rewrite.file.name}"
    if rewrite.method == "normalise":
        return f"normalised by {rewrite.model or 'rules'}"
    if rewrite.profile:
        return f"dialect rules: {rewrite.profile}" + (", adjusted" if rewrite.features else "")
    names = sorted(rewrite.rates)
    return f"dialect rules: {', '.join(names) if 0 < len(names) < 4 else f'{len(names)} features'}"
