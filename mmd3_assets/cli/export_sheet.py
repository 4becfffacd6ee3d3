"""`mmd3 export sheet`."""

import math
import shlex
from pathlib import Path
from typing import cast

import pandas as pd

from mmd3_assets.console import deliver, say, warn
from mmd3_assets.corpora.labelled import drawing
from mmd3_assets.corpora.labelled.additions import require_free
from mmd3_assets.corpora.labelled.corpus import LabelledCorpus, LabelledRows
from mmd3_assets.corpora.labelled.sheets import read_sheets
from mmd3_assets.corpora.varieties import plain_name, subset_name
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import plural
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.reviews import handouts
from mmd3_assets.runner.outputs import replacing
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.tables import Filters
from mmd3_assets.runner.verdicts import gated
from mmd3_assets.stats.sheets import DIFFERING_SHARE, pairs_for_margin


def export_sheet(
    runner: Runner,
    variety: str,
    size: int | None,
    filters: Filters,
    format: str | None,
    output: Path | None,
) -> None:
    (work,) = runner.works
    corpus = cast(LabelledCorpus, work.corpus)
    output = _checked_output(output, format)
    if not variety.strip():
        raise InputError("A sheet needs its writers' variety, as in --variety en-IN.")
    if filters.subsets or filters.split != "test":
        raise InputError("A sheet has the reference's test rows. Leave out --subset and --split.")
    variety = subset_name(variety)
    variety = next((s for s in corpus.sheet_subsets if s.lower() == variety.lower()), variety)
    require_free(variety, corpus, "--variety")
    runner.build(work)
    listed = _listed(corpus, variety)
    rows = work.rows(LabelledRows).query("set_aside == ''")
    reference = work.reference(rows)
    rows = drawing.drawable(rows[rows["subset"] == reference], listed["pair_id"])
    empty = listed["pair_id"].nunique() - listed.loc[listed["text"] != "", "pair_id"].nunique()
    unfinished = f" The sheets in use have {plural(empty, 'empty row')} too." if empty else ""
    if rows.empty:
        raise InputError(
            f"No test row of {reference} is left for {variety}. Add some to the corpus.{unfinished}"
        )
    writers = max(work.policy.support.clusters, 2)
    why = "as --rows asks"
    if size is None:
        size, writers, why = _needed(runner, work, filters, variety, listed["pair_id"].nunique())
    sheet = drawing.draw(
        rows, size, variety, work.settings.data.seed, by_label=corpus.tasks[0].has_labels
    )
    notes = drawing.instructions(sheet, plain_name(variety, corpus.names), writers)
    with replacing(runner, output, drawing.COLUMNS, drawing.HINTS):
        deliver(handouts.rendered(sheet, output, notes, drawing.HINTS), output)
    if len(sheet) < size:
        warn(
            f"It has all {plural(len(sheet), 'test row')} of {reference} that can be drawn, and "
            f"needs {size:,}, {why}. So the verdict may be a review.{unfinished}"
        )
    else:
        say(f"It has {plural(size, 'test row')} of {reference}, {why}.{unfinished}")
    where = "Send these with it" if output.suffix.lower() == ".csv" else "They are in the workbook"
    say("\n  ".join([f"Instructions for the writers. {where}:", *notes]))
    sheets = (*corpus.flagged_sheets, str(output))
    flags = [word for sheet_path in sheets for word in ("--pairs", sheet_path)]
    say(f"When it is filled in, evaluate or import your model with: {shlex.join(flags)}")


def _checked_output(output: Path | None, format: str | None) -> Path:
    if output is None or output.suffix.lower() not in handouts.SUFFIXES:
        raise InputError("A sheet needs a file that ends in .xlsx or .csv: --output sheet.xlsx.")
    if format and output.suffix.lower() != f".{format}":
        raise InputError(f"{output} is no {format} file. Leave out --format.")
    return output


def _listed(corpus: LabelledCorpus, variety: str) -> pd.DataFrame:
    """The variety's rows in the sheets in use, written or not."""
    if not corpus.sheets:
        return pd.DataFrame(columns=["pair_id", "text"], dtype="str")
    rows = read_sheets(corpus.sheets)
    return rows[rows["subset"] == variety]


def _needed(
    runner: Runner, work: Workspace, filters: Filters, variety: str, listed: int
) -> tuple[int, int, str]:
    """The sheet's size, its writers, and a clause on why."""
    support = work.policy.support
    if listed:
        results = gated(runner, filters.models, filters.policy)
        reviews = [
            ruling.row
            for model in results.models
            for ruling in results.rulings(model)
            if ruling.row.slice.subset == variety and not math.isnan(ruling.row.more_pairs)
        ]
        if reviews:
            worst = max(reviews, key=lambda review: review.more_pairs)
            why = f"as many as would settle the review of {worst.slice.model}"
            return (
                int(worst.more_pairs),
                max(min(int(worst.more_writers), support.clusters), 2),
                why,
            )
    margin = filters.policy.margin or work.policy.margin
    planned = pairs_for_margin(margin, support)
    why = (
        f"since a margin of {100 * margin:g} points needs {planned:,} pairs: with those, a model "
        f"that has no gap passes at least four times in five, if it is right on just one side of "
        f"{DIFFERING_SHARE:.0%} of them"
    )
    return planned - listed if listed < planned else planned, max(support.clusters, 2), why
