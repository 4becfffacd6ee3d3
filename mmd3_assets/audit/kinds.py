"""What a policy audits: labels, a score, a filter's probabilities or a recogniser's transcripts.

Each kind has options of its own. One that is meant for another kind is refused, since ignoring it
would judge something else than the user asked for.
"""

from collections.abc import Iterator

from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import in_a_row
from mmd3_assets.reviews.sources import Source
from mmd3_assets.settings.policies import AuditPolicy

# The options that make each kind of audit, which needs all of them.
_KINDS = (
    ("score_column",),
    ("probability_column", "positive", "cutoff"),
    ("transcript_column", "spoken_column"),
)
_LABEL_COLUMNS = ("--predicted-column", "--reviewed-column")
_MOST_ERRORS = 0.5  # A higher limit on errors was surely meant as an accuracy.


def require_one_kind(policy: AuditPolicy) -> None:
    chosen = []
    for options in _KINDS:
        given = [_flag(name) for name in options if getattr(policy, name) not in ("", None)]
        missing = [flag for flag in map(_flag, options) if flag not in given]
        if given and missing:
            raise InputError(f"With {in_a_row(given)}, the audit also needs {in_a_row(missing)}.")
        chosen += given[:1]
    if len(chosen) > 1:
        raise InputError(f"{in_a_row(chosen)} ask for different audits. Give one of them.")
    if (policy.probability_column or policy.transcript_column) and policy.min_score > _MOST_ERRORS:
        raise InputError(
            "Where less is better, --min-score is the highest rate of errors that is allowed. "
            f"For {policy.min_score:.0%} right, give --min-score {1 - policy.min_score:g}."
        )


def refuse_misplaced(source: Source, policy: AuditPolicy) -> None:
    if policy.probability_column:
        for flag in _unused(policy, also=("--score-range",)):
            raise InputError(
                f"{source.path}: a filter is judged on its false positives and its misses at "
                f"--cutoff, so {flag} does not apply. Leave it out."
            )
    elif policy.transcript_column:
        for flag in _unused(policy, also=("--score-range", *_LABEL_COLUMNS)):
            raise InputError(
                f"{source.path}: transcripts are judged on their word error rate, so {flag} does "
                "not apply. Leave it out."
            )
    elif source.score_name:
        for flag in _unused(policy, also=_LABEL_COLUMNS):
            raise InputError(
                f"{source.path}: the score {source.score_name} is audited, and {flag} is for "
                "labels. Leave it out, or audit labels with --predicted-column and "
                "--reviewed-column."
            )


def _unused(policy: AuditPolicy, also: tuple[str, ...]) -> Iterator[str]:
    """The flags that are given, of those that only labels have a use for and of these."""
    usual = [AuditPolicy().metrics]
    usual.append(usual[0][::-1] if policy.probability_column else ("accuracy",))
    given = {
        "--label": policy.labels,
        "--metric": policy.metrics not in usual,
        "--threshold": policy.threshold,
        "--predicted-column": "predicted" in policy.columns,
        "--reviewed-column": "reviewed" in policy.columns,
        "--score-range": policy.score_range,
    }
    return (flag for flag in ("--label", "--metric", "--threshold", *also) if given[flag])


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
