"""`mmd3 audit`. It needs no model and no home, and imports the core only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mmd3_assets.cli.options import VerdictFormat, encoding_option
from mmd3_assets.errors import InputError


def _option(help: str, panel: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, metavar=metavar)


def _policy(help: str, metavar: str | None, *names: str) -> Any:
    return _option(help, "Policy (also [audit] in mmd3.toml)", *names, metavar=metavar)


def _column(what: str) -> Any:
    return _option(f"Your name for {what}.", "Column names", metavar="NAME")


Text = str | None
Texts = list[str] | None


def audit(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="[SLICE=]FILE...",
            help="A log of lm-eval, Inspect or promptfoo, or a table with a decision in each row: "
            "audit_slice, predicted and reviewed, and optionally id, confidence, text, cluster and "
            "pair_id. Several files can each be one slice.",
        ),
    ],
    output: Annotated[
        Path, typer.Option(metavar="DIR", help="Receives the report, the tables and the queue.")
    ],
    reviews: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Votes (id, reviewer, label), or a filled-in queue; repeatable. DIR keeps them.",
        ),
    ] = None,
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="Signs the votes that name no reviewer.")
    ] = "",
    encoding: Annotated[
        str, encoding_option("That of the files and the reviews, such as cp1252. DIR keeps it.")
    ] = "",
    gate: Annotated[
        bool, typer.Option("--gate", help="Exit with 0 for pass, 3 for block and 4 for review.")
    ] = False,
    format: Annotated[VerdictFormat, typer.Option(help="What standard output gets.")] = "text",
    save_baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep these decisions for --baseline. It holds no text."),
    ] = None,
    reference: Annotated[
        Text, _policy("The slice to compare with. Default: en-US, en, else the largest.", "SLICE")
    ] = None,
    margin: Annotated[
        float | None, _policy("The largest shortfall that may pass. Default: 0.05.", "0-1")
    ] = None,
    min_score: Annotated[
        float | None, _policy("Each slice's least accuracy, or highest error rate.", "0-1")
    ] = None,
    baseline: Annotated[
        Path | None, _policy("An earlier audit's output or saved baseline.", "DIR|FILE")
    ] = None,
    allowed_regression: Annotated[
        float | None,
        _policy("The largest drop from the baseline that may pass. Default: 0.05.", "0-1"),
    ] = None,
    synthetic_pairs: Annotated[
        bool | None,
        _policy(
            "Whether a program rewrote the paired rows. Such rows can block, but not pass.",
            None,
            "--synthetic-pairs/--real-pairs",
        ),
    ] = None,
    slice_source: Annotated[
        Text, _policy("Where the slice labels came from. A pass needs this.", "TEXT")
    ] = None,
    consent: Annotated[
        Text, _policy("The consent that covers the slice labels. A pass needs this.", "TEXT")
    ] = None,
    metric: Annotated[
        Texts,
        _policy(
            "Judge this rate, such as accuracy, precision or reject_rate, in place of "
            "false_negative_rate and false_positive_rate. Repeatable.",
            "RATE",
        ),
    ] = None,
    label: Annotated[Texts, _policy("Judge only this label. Repeatable.", "LABEL")] = None,
    require_slice: Annotated[
        Texts, _policy("A slice that the file must have for a pass. Repeatable.", "SLICE")
    ] = None,
    min_support: Annotated[
        int | None, _policy("The rows that a rate needs to be judged. Default: 30.", "N")
    ] = None,
    threshold: Annotated[
        float | None, _policy("Count a decision with a lower confidence as rejected.", "0-1")
    ] = None,
    review_below: Annotated[
        float | None,
        _policy("Queue a decision with a lower confidence for review. Default: 0.6.", "0-1"),
    ] = None,
    policy_version: Annotated[
        Texts,
        _policy(
            "Count only the votes under this labelling policy. Repeat it to pool several.", "NAME"
        ),
    ] = None,
    queue_limit: Annotated[
        int | None, _policy("The most rows in the review queue. Default: 10,000.", "N")
    ] = None,
    no_text: Annotated[
        bool, _policy("Keep messages and rationales out of every output.", None, "--no-text")
    ] = False,
    with_text: Annotated[bool, _policy("Undo an earlier --no-text.", None, "--with-text")] = False,
    reset_policy: Annotated[
        bool, _policy("Forget the policy that the output folder has kept.", None, "--reset-policy")
    ] = False,
    id_column: Annotated[Text, _column("id")] = None,
    slice_column: Annotated[Texts, _column("audit_slice. Repeat it to cross several")] = None,
    predicted_column: Annotated[Text, _column("predicted")] = None,
    reviewed_column: Annotated[Text, _column("reviewed")] = None,
    score_column: Annotated[
        Text, _column("a pass, fail or graded score, in place of labels")
    ] = None,
    score_range: Annotated[
        tuple[float, float] | None,
        _policy(
            "The worst and the best score, such as 1 5, or 1 0 if lower is better.", "WORST BEST"
        ),
    ] = None,
    probability_column: Annotated[
        Text, _column("a filter's probability, in place of predicted")
    ] = None,
    positive: Annotated[Text, _policy("The label that the filter should flag.", "LABEL")] = None,
    cutoff: Annotated[
        float | None, _policy("The filter flags this probability or more.", "0-1")
    ] = None,
    transcript_column: Annotated[Text, _column("what a speech recogniser wrote")] = None,
    spoken_column: Annotated[Text, _column("what was said to the recogniser")] = None,
    where: Annotated[
        Texts, _policy("Use only these rows, as in filter=strict. Repeatable.", "FIELD=VALUE")
    ] = None,
    confidence_column: Annotated[Text, _column("confidence")] = None,
    text_column: Annotated[Text, _column("text")] = None,
    cluster_column: Annotated[Text, _column("cluster, such as the author or speaker")] = None,
    pair_column: Annotated[Text, _column("pair_id")] = None,
    reviewer_column: Annotated[Text, _column("the reviews' reviewer")] = None,
    label_column: Annotated[Text, _column("the reviews' label")] = None,
    context_column: Annotated[
        Texts,
        _option(
            "A further column to show reviewers. If it has at most 50 values, they are "
            "categories too. Repeatable.",
            "Column names",
            metavar="NAME",
        ),
    ] = None,
) -> None:
    """Audit a classifier, a filter, a speech recogniser or another tool's logs by variety."""
    from mmd3_assets.audit.inputs import DecisionsFile
    from mmd3_assets.audit.remembered import choose_policy
    from mmd3_assets.cli.audit_output import show_audit
    from mmd3_assets.console import showing_progress
    from mmd3_assets.files.wording import printable
    from mmd3_assets.gate.result import EXIT_CODES
    from mmd3_assets.pipeline.audit_folder import REPORT, audit_into_folder, save_folder_baseline
    from mmd3_assets.settings_file import load_settings

    columns = _given(
        id=id_column,
        audit_slice=slice_column,
        predicted=predicted_column,
        reviewed=reviewed_column,
        confidence=confidence_column,
        text=text_column,
        cluster=cluster_column,
        pair_id=pair_column,
    )
    flags = _given(
        reference=reference,
        margin=margin,
        min_score=min_score,
        baseline=baseline,
        allowed_regression=allowed_regression,
        synthetic_pairs=synthetic_pairs,
        slice_source=slice_source,
        consent=consent,
        metrics=metric,
        labels=label,
        slices=require_slice,
        support=_given(items=min_support),
        threshold=threshold,
        review_below=review_below,
        policy_versions=policy_version,
        queue_limit=queue_limit,
        no_text=no_text if no_text or with_text else None,
        context_columns=context_column,
        columns=columns,
        encoding=encoding or None,
        score_column=score_column,
        score_range=score_range,
        probability_column=probability_column,
        positive=positive,
        cutoff=cutoff,
        transcript_column=transcript_column,
        spoken_column=spoken_column,
        where=_conditions(where or []),
        review_columns=_given(reviewer=reviewer_column, label=label_column),
    )
    given = list(map(DecisionsFile.of, files))
    chosen = choose_policy(output, load_settings(), flags, reset=reset_policy)
    try:
        with showing_progress():
            result = audit_into_folder(
                given,
                output,
                chosen.policy,
                reviews=reviews or (),
                reviewer=reviewer,
                settings=chosen.settings,
            )
    except InputError as error:
        raise InputError(f"{error} {chosen.kept}".strip()) from error
    show_audit(result, given, output, format)
    if save_baseline:
        typer.echo(printable(save_folder_baseline(result, save_baseline)), err=True)
    for note in (chosen.kept, chosen.changed, *result.notes, f"Report: {output / REPORT}"):
        if note:
            typer.echo(printable(note), err=True)
    if gate:
        raise typer.Exit(EXIT_CODES[result.status])


def _conditions(flags: list[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for flag in flags:
        field, _, value = (part.strip() for part in flag.partition("="))
        if not (field and value) or conditions.setdefault(field, value) != value:
            raise InputError(f"--where {flag}: give each field once, as in --where filter=strict.")
    return conditions


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
