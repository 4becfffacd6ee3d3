"""`mmd3 export grading` and `mmd3 import --grades`."""

from pathlib import Path

import pandas as pd

from mmd3_assets.console import deliver, say, warn
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import in_a_row, listed, plural
from mmd3_assets.gate.corpus import models_to_judge
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.options import chosen_subsets
from mmd3_assets.pipeline.stages.grades import judge_of
from mmd3_assets.pipeline.stages.results import read_evidence
from mmd3_assets.pipeline.stages.scores import Scores
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.reviews import grading, handouts
from mmd3_assets.runner.outputs import replacing
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.tables import Filters
from mmd3_assets.storage.lock import only_one_process

_USUAL_SIZE = 100  # For each variety.
_HINT = "1 if the reply meets the criterion, and 0 if it does not."


def export_grading(
    runner: Runner, size: int | None, filters: Filters, format: str | None, output: Path | None
) -> None:
    work = _scored_corpus(runner)
    suffix = output.suffix.lower() if output else ""
    if output is None or suffix not in handouts.SUFFIXES or format not in (None, suffix[1:]):
        raise InputError("A grading sheet needs --output with a file that ends in .xlsx or .csv.")
    models = filters.models or models_to_judge(read_evidence(work), work.policy)
    if len(models) != 1:
        raise InputError(
            f"A grading sheet is for one model. Name it with --model: {listed(models)}"
        )
    model = Registry(work.store).find(models[0]).name
    drawn = _drawn(work, model)
    wanted = set(chosen_subsets(work, filters.subsets)).difference(work.corpus.controls)
    known = grading.stored_grades(work.store, work.corpus)
    sheet = grading.next_sheet(drawn[drawn["subset"].isin(wanted)], known, size or _USUAL_SIZE)
    if sheet.empty:
        raise InputError(
            f"No reply of {model} is left to grade. People have graded each, or it is empty or "
            "flagged as a refusal."
        )
    notes = [
        f"The criterion: {judge_of(work).peoples_criterion}",
        f"Under grade, write {_HINT} A number between them is a part of a pass.",
        "Grade what the reply does for its request, and not how the request is worded.",
        "Take the rows in order, the hard ones too. You may stop early, but skip none.",
    ]
    with replacing(runner, output, grading.COLUMNS, ["grade"]):
        deliver(handouts.rendered(sheet, output, notes, {"grade": _HINT}), output)
    say(f"It has {len(sheet):,} of the replies, drawn at random, without the judge's grades.")
    where = "Send these with it" if suffix == ".csv" else "They are in the workbook"
    say("\n  ".join([f"Instructions for the graders. {where}:", *notes]))
    words = ("import", str(output), "--model", model, "--grades", "--corpus", work.corpus.location)
    say(f"When it is filled in, run: {work.store.command(*words)}")


def import_grades(runner: Runner, file: Path, name: str, encoding: str) -> str:
    """Keep a sheet's grades, or none of them. Gives the model's name."""
    work = _scored_corpus(runner)
    model = Registry(work.store).find(name).name
    drawn = _drawn(work, model)
    sheet = grading.read_sheet(file, encoding)
    given = grading.grades_in(sheet, drawn, model)
    with only_one_process(work.store.root, "grades"):
        earlier = grading.stored_grades(work.store, work.corpus)
        grading.keep_grades(work.store, work.corpus, given)
    changed = sum(earlier.get(key, grade) != grade for key, grade in given.items())
    replaced = f" {changed:,} of them replace other grades." if changed else ""
    say(f"Read {plural(len(given), 'grade')}.{replaced}")
    known = earlier | given
    counts = grading.sampled_grades(drawn, known).notna()
    is_waiting = drawn["id"].isin(known) & ~counts
    if is_waiting.any():
        skipped = drawn[drawn["subset"].isin(drawn.loc[is_waiting, "subset"]) & ~counts]
        rows = sheet.rows.index[sheet.rows["id"].isin(skipped.groupby("subset")["id"].first())]
        which = f"row {in_a_row(list(map(str, rows)))}" if len(rows) else "the rows that are gone"
        warn(
            f"{plural(int(is_waiting.sum()), 'grade')} cannot correct the judge while earlier rows "
            f"have none: a sample without its hard rows would mislead. Start with {which}, or "
            "export the sheet again: it begins with what is missing."
        )
    return model


def _scored_corpus(runner: Runner) -> Workspace:
    if runner.suite:
        raise InputError("People's grades are for one corpus. Name it with --corpus.")
    (work,) = runner.works
    judge_of(work)
    runner.score_all()
    return work


def _drawn(work: Workspace, model: str) -> pd.DataFrame:
    scores = work.read(Scores.name)
    replies = scores[scores["model"] == model]
    if replies.empty:
        raise InputError(f"{model} has no replies on {work.corpus.title}.")
    items = work.items()[["subset", "clip_id", "text", "target"]]
    return grading.in_drawn_order(replies.merge(items), work.corpus)
