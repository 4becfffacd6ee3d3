"""What a policy audits: labels, a score, a filter's probabilities or a recogniser's transcripts.

Each kind has options of its own. One that is meant for another kind is refused, since ignoring it
would judge something else than the user asked for.
"""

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
_LABEL_COLUMNS = ("predicted", "reviewed")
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
    metrics = AuditPolicy().metrics
    usual = (metrics, metrics[::-1] if policy.probability_column else ("accuracy",))
    unused: dict[str, object] = {
        "--label": policy.labels,
        "--metric": policy.metrics not in usual,
        "--threshold": policy.threshold,
    }
    label_columns = {f"--{name}-column": name in policy.columns for name in _LABEL_COLUMNS}
    score_range = {"--score-range": policy.score_range}
    not_applying = "so {flag} does not apply. Leave it out."
    if policy.probability_column:
        unused |= score_range
        audited = "a filter is judged on its false positives and its misses at --cutoff"
    elif policy.transcript_column:
        unused |= score_range | label_columns
        audited = "transcripts are judged on their word error rate"
    elif source.score_name:
        unused |= label_columns
        audited = f"the score {source.score_name} is audited"
        not_applying = (
            "and {flag} is for labels. Leave it out, or audit labels with --predicted-column and "
            "--reviewed-column."
        )
    else:
        return
    for flag, is_given in unused.items():
        if is_given:
            raise InputError(f"{source.path}: {audited}, {not_applying.format(flag=flag)}")


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
