"""The next steps that only a corpus has: asking a model more, and tuning it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from mmd3_assets.files.wording import plural
from mmd3_assets.gate.result import Cause, Decision
from mmd3_assets.gate.slices import keys_of
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import has_later_revision
from mmd3_assets.report.commands import HomeCommands, NextStep
from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.stats.cell_pairs import OWN
from mmd3_assets.stats.evidence import NOT_ASKED
from mmd3_assets.stats.order import look_sizes
from mmd3_assets.tasks.metric import REFUSAL_RATE
from mmd3_assets.tasks.task import TASKS

_MORE_DATA_SETTLES = (Cause.WIDE, Cause.UNSUPPORTED, Cause.LABEL_MIX, Cause.UNPAIRED)
_SPEAKERS = {"indian": "en-IN", "nigerian": "en-NG"}  # Whom each built-in rewrite imitates.
_PARITY = ("--tune", "--preset", "parity")
_STANDINGS = {
    "pass": "passes, so ship that one",
    "signed-off": "is signed off, so ship that one",
    "review": "is in review, so settle that one",
    "block": "is blocked too",
}


def steps_on(
    data: ReportData, commands: HomeCommands, model: str, row: Decision | None
) -> Iterator[NextStep]:
    if data.corpus.demonstration:
        real = commands.command("run", corpus="nollysenti")
        yield NextStep("Get a real verdict, on reviews in English and Nigerian Pidgin.", real)
    elif model in data.not_applicable:
        yield NextStep(f"{data.not_applicable[model]} Choose corpora that it can answer.")
    elif row is None:
        yield _evaluating(data, commands, model, None)
    elif row.verdict == "block":
        yield from _tuning(data, commands, row)
    elif _about_the_judge(data, row):
        yield _judging(data, commands, model, row)
    elif row.cause in (Cause.PARTIAL, Cause.NO_ANSWERS):
        yield _completing(data, commands, model, row)
    elif row.slice.is_from_sheets and row.more_pairs > 0:
        yield from _filling_sheets(data, row)
    elif row.cause in _MORE_DATA_SETTLES:
        items = data.evidence.subsets[row.slice.subset]
        if row.slice.split == "test" and not row.slice.tuned_on and not items.in_test.all():
            everything = plural(len(items.in_test), data.corpus.terms.item)
            words = f"Ask all {everything}, and not only the test split."
            yield _evaluating(data, commands, model, row, "--split", "all")._replace(words=words)
        larger = data.corpus.larger.get(row.slice.subset)
        if larger:
            yield NextStep(f"Use a larger corpus: {larger}.")


def _completing(data: ReportData, commands: HomeCommands, model: str, row: Decision) -> NextStep:
    if _may_stop_early(data, row):
        split = ("--split", "all") if row.slice.items == "all" else ()
        asking = commands.under_policy("run", model, *split) + " --until-settled"
        return NextStep("Ask it more, until the verdict is settled.", asking)
    lacking = row.slice.reference_model if row.of_reference else model
    if lacking in data.evidence.models or lacking == model:
        return _evaluating(data, commands, lacking, row)
    return NextStep("Evaluate the baseline's model in full, and save the baseline again.")


def _may_stop_early(data: ReportData, row: Decision) -> bool:
    """Whether a limited run has a look ahead of it, and a command can go on with it."""
    provider = provider_of(data.evidence.version(row.slice.model))
    if not (row.awaits_answers and provider.forms) or row.slice.tuned_on:
        return False
    cell = data.evidence.cells[keys_of(row.slice)[row.of_reference]]
    wanted = int(cell.wanted(row.slice.items).sum())
    return any(size > wanted - cell.count(NOT_ASKED) for size in look_sizes(wanted))


def _about_the_judge(data: ReportData, row: Decision) -> bool:
    """Whether more of its grades, or of people's, are what a review lacks."""
    if row.judge is None:
        return False
    if row.cause is Cause.PARTIAL:
        cells = [data.evidence.comparable[key] for key in keys_of(row.slice) if key.subset]
        return not any(cell.outcomes(REFUSAL_RATE, cell.split).partial for cell in cells)
    is_wide = row.judge.is_corrected and row.cause is Cause.WIDE and row.judge.graded < row.n
    return is_wide or row.cause in (Cause.SIGHTED_JUDGE, Cause.UNEVEN_JUDGE)


def _judging(data: ReportData, commands: HomeCommands, model: str, row: Decision) -> NextStep:
    on_corpus = partial(commands.command, corpus=data.corpus.location)
    if row.cause is Cause.PARTIAL:
        return NextStep("Have the judge grade the stored replies.", on_corpus("build"))
    words = "Have people grade a sample of the replies, to correct the judge."
    graded = row.judge.graded if row.judge else 0
    sheet = f"grades-after-{graded}.xlsx" if graded else "grades.xlsx"
    return NextStep(words, on_corpus("export grading", "--model", model, "--output", sheet))


def sheet_command(data: ReportData, commands: HomeCommands, model: str, row: Decision) -> str:
    corpus = data.corpus
    variety = _SPEAKERS.get(row.slice.subset, "") if row.slice.is_synthetic else ""
    name = "sheet"
    if row.slice.is_from_sheets:
        if row.more_pairs <= row.unknowns.skipped or not _has_undrawn_rows(data, row):
            return ""
        variety = row.slice.subset
        name = f"sheet-after-{row.n}"  # Never that of one which is being filled in.
    elif not variety or variety in corpus.native or row.slice.subset not in corpus.asked_rewrites:
        return ""
    on_corpus = replace(commands, place=("--corpus", corpus.location))
    flags = ("--variety", variety, "--output", f"{variety}-{name}.xlsx")
    return on_corpus.under_policy("export sheet", model, *flags)


def _filling_sheets(data: ReportData, row: Decision) -> Iterator[NextStep]:
    if row.unknowns.skipped and row.cause is not Cause.SKIPPED:
        empty = plural(row.unknowns.skipped, "empty row")
        yield NextStep(f"Have the {empty} of the sheets filled in.")
    if row.more_pairs > row.unknowns.skipped and not _has_undrawn_rows(data, row):
        yield NextStep("Add test rows to the corpus, since every one is in a sheet already.")


def _has_undrawn_rows(data: ReportData, row: Decision) -> bool:
    evidence = data.evidence
    originals = evidence.subsets[row.slice.reference]
    skipped = evidence.skipped.loc[evidence.skipped["subset"] == row.slice.subset, "pair_id"]
    is_drawn = originals.rows["pair_id"].isin(
        [*evidence.subsets[row.slice.subset].rows["pair_id"], *skipped]
    )
    texts = originals.rows["text"]
    return not texts[originals.in_test].isin(texts[is_drawn]).all()


def _tuning(data: ReportData, commands: HomeCommands, row: Decision) -> Iterator[NextStep]:
    evidence = data.evidence
    version = evidence.version(row.slice.model)
    has_training = not (
        evidence.subsets[row.slice.subset].in_test.all() or TASKS[row.slice.task].is_free
    )
    if not has_training or version.protocol.is_parity:
        return
    tuned = [other.name for other in evidence.versions.values() if other.is_parity_of(version)]
    if tuned:
        standing = _STANDINGS[data.results[tuned[-1]].status]
        yield NextStep(f"Its tuned version, {data.words.model(tuned[-1])}, {standing}.")
    elif provider_of(version).takes_adapters and not version.adapter:
        run = commands.command(
            "run", "--model", version.name, *_PARITY, corpus=data.corpus.location
        )
        yield NextStep("Tune an adapter on all varieties, to close the gap.", run)


def _evaluating(
    data: ReportData, commands: HomeCommands, model: str, row: Decision | None, *flags: str
) -> NextStep:
    version = data.evidence.version(model)
    whom = "it" if row is None or row.slice.model == model else data.words.model(model)
    if not provider_of(version).is_asked:
        cells = (cell for key, cell in data.evidence.cells.items() if key.model == model)
        answers = sum(int(((cell.status != NOT_ASKED) & ~cell.lacking).sum()) for cell in cells)
        file = f"questions-after-{answers}.csv"  # Never one that has been filled in and imported.
        return NextStep(
            f"Have {whom} answer the missing questions, and import them under the same name.",
            commands.command("export questions", "--model", model, *flags, "--output", file),
        )
    is_replaced = has_later_revision(version, data.evidence.versions.values())
    if provider_of(version).runs_code and is_replaced:
        # No command, since today's code would answer in its name.
        return NextStep(f"Put the code of {whom} back first, and then evaluate it in full.")
    if not provider_of(version).forms:  # No command can name a function that was passed in.
        return NextStep(f"Evaluate {whom} in full, from Python.")
    if row and row.slice.tuned_on and row.slice.model == model:
        subsets = data.evidence.subsets
        untrainable = {name for name, items in subsets.items() if items.in_test.all()}
        if untrainable == set(subsets):
            return NextStep(
                f"{data.corpus.title} has nothing to train on. Test an adapter from another "
                "corpus as a model of its own, with --adapter, or evaluate it without --tune."
            )
        if row.slice.form == OWN and untrainable & {row.slice.subset, row.slice.reference}:
            return NextStep(
                "Not every variety has items to train on, so tune one adapter for all.",
                commands.command("run", "--model", model, *_PARITY),
            )
        is_usual = row.slice.form == OWN or version.protocol.is_parity
        flags += ("--tune",) if is_usual else ("--tune-on", row.slice.form)
    return NextStep(f"Evaluate {whom} in full.", commands.command("run", "--model", model, *flags))
