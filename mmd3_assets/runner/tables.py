"""The tables that `mmd3 export` writes and Python returns."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from mmd3_assets.pipeline.options import narrowed
from mmd3_assets.pipeline.plan import resting_on_answers, stages_of
from mmd3_assets.pipeline.stage import Export, Stage
from mmd3_assets.pipeline.stages.questions import Candidates, Questions
from mmd3_assets.pipeline.stages.report import Report, answer_findings, checks_table
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.corpus.part import corpora_of, decisions_table
from mmd3_assets.runner.runner import Runner, warn_of
from mmd3_assets.runner.verdicts import PolicyFlags, chosen_models, compared, gated
from mmd3_assets.vocabulary import EvaluatedSplit

UNDER_POLICY = ("gate", "gaps")


class Filters(NamedTuple):
    models: Sequence[str]
    subsets: Sequence[str]
    tasks: Sequence[str]
    split: EvaluatedSplit
    policy: PolicyFlags


def table_of(runner: Runner, name: str, filters: Filters) -> pd.DataFrame:
    chosen = narrowed(runner.works, filters.subsets, filters.tasks)
    models = chosen_models(runner.store, filters.models)
    judged = _judged(runner, name, filters)

    def rows_of(work: Workspace) -> pd.DataFrame | None:
        corpus = work.corpus
        if corpus.name not in chosen or name not in tables_of(work):
            return None
        subsets, tasks = chosen[corpus.name]
        if judged is None:
            frame = _rows(runner, work, name, filters, subsets)
        else:
            frame = judged[judged["corpus"] == corpus.name]
        wanted = {
            "model": models,
            "subset": filters.subsets and subsets,
            "task": filters.tasks and [task.name for task in tasks],
        }
        for column, values in wanted.items():
            if values and column in frame:
                is_for_all_tasks = (frame[column] == "") & (name == "items")
                frame = frame[frame[column].isin(values) | is_for_all_tasks]
        return frame.assign(corpus=corpus.name) if runner.suite else frame

    frames = [frame for frame in runner.each(rows_of) if frame is not None]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def stored_table(work: Workspace, name: str) -> pd.DataFrame:
    """A table of results that are known to be up to date."""
    stage, export = tables_of(work)[name]
    assert export is not None
    return stage.exported(work, export).assign(corpus=work.corpus.name)


def tables_of(work: Workspace) -> dict[str, tuple[Stage, Export | None]]:
    stored = {
        export.name: (stage, export) for stage in stages_of(work.corpus) for export in stage.exports
    }
    made = {
        "checks": Report(),
        "comparisons": Report(),
        "questions": Questions(),
        "results": Report(),
    }
    return {**stored, **{name: (stage, None) for name, stage in made.items()}}


def _judged(runner: Runner, name: str, filters: Filters) -> pd.DataFrame | None:
    """A table that is not stored as it is asked for."""
    if name == "comparisons":
        return compared(runner, filters.models, filters.policy).rows
    if name not in UNDER_POLICY or not (runner.suite or filters.policy.given):
        return None
    gate_results = gated(runner, filters.models, filters.policy)
    if name == "gate" or not gate_results.parts:
        return decisions_table(gate_results)
    return pd.concat(
        part.data.assessment.gaps.assign(corpus=part.data.corpus.name)
        for part in corpora_of(gate_results)
    )


def _rows(
    runner: Runner, work: Workspace, name: str, filters: Filters, subsets: list[str]
) -> pd.DataFrame:
    stage, export = tables_of(work)[name]
    of_answers = stage.name in resting_on_answers(work.corpus)
    needs_rewrites = not (of_answers or stage.axis == "given" or isinstance(stage, Candidates))
    runner.build(work, subsets if needs_rewrites else ())
    if of_answers:
        runner.score(work)
        warn_of(answer_findings(work, chosen_models(work.store, filters.models)))
    if export:
        frame = stage.exported(work, export)
    else:
        frame = checks_table(work).assign(offenders=lambda rows: rows["offenders"].map(" ".join))
    return frame.assign(corpus=work.corpus.name) if of_answers else frame
