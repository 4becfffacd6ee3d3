"""Every model's answers in one table, scored against the targets."""

import math

import pandas as pd

from mmd3_assets.benchmark.answers import ANSWER_COLUMNS, with_answers
from mmd3_assets.benchmark.bench import Bench, Partition, Table, problem_key, problems_of
from mmd3_assets.benchmark.models import versions_by_key
from mmd3_assets.benchmark.questions import read_problem
from mmd3_assets.benchmark.stage import Output, Stage, preview
from mmd3_assets.benchmark.tuned_answers import tuned_answers, tuned_cells
from mmd3_assets.checks.answers import ANSWER_CHECKS, check_answers
from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.frames import flags, numbers, table, text
from mmd3_assets.models.sentences import embed_sentences
from mmd3_assets.stats.cells import CellKey
from mmd3_assets.tasks.similarity import similarities

PREDICTION_COLUMNS = {
    **text("model tuned_on subset task clip_id raw answer status"),
    **flags("correct"),
    **numbers("similarity"),
    **text("reason"),
}
ANSWERS_CURRENT = Check("answers_current", "Every answer is to a question as it stands now.")

_CELL_COLUMNS = {**text("model tuned_on"), **flags("own"), **ANSWER_COLUMNS}


class Scores(Stage):
    """Every answer with its exact match and its Sentence-BERT similarity to the target."""

    name = "scores"
    after = ("predictions", "tuned_predictions")
    checks = (*ANSWER_CHECKS, ANSWERS_CURRENT)
    code = ("tasks", "checks")

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        cells = [*self._cells(bench), *tuned_cells(bench)]
        asked = problems_of(bench.built_subsets()) if cells else []
        return [*cells, *(("questions", p) for p in asked if bench.manifest("questions", p))]

    def make(self, bench: Bench, partition: Partition) -> Output:
        current, outdated = _with_targets(bench, self._answers(bench))
        rows = with_answers(current)
        pairs = list(zip(rows["answer"].tolist(), rows["target"].tolist(), strict=True))
        is_ok = (rows["status"] == "ok").tolist()
        scorable = (pair for pair, ok in zip(pairs, is_ok, strict=True) if ok)
        cosines = similarities(scorable, bench.store, embed_sentences)
        values = [cosines[pair] if ok else math.nan for pair, ok in zip(pairs, is_ok, strict=True)]
        rows = table(rows.assign(similarity=values), PREDICTION_COLUMNS)
        return Output(
            {"rows": rows, "outdated": outdated[list(CellKey._fields)].drop_duplicates()},
            findings=[*check_answers(rows), _check_current(outdated)],
            facts={"answers": len(rows), "models": rows["model"].nunique()},
            previews={"preview": preview(rows.drop(columns=["raw", "reason"]))},
            notes={"models": rows["model"].unique().tolist()},
        )

    def _cells(self, bench: Bench) -> list[Table]:
        """Those of a removed model or subset stay in the store, and out of the results."""
        models, problems = versions_by_key(bench.store), problems_of(bench.built_subsets())
        return [
            manifest.key[1:]
            for manifest in bench.manifests("predictions")
            if manifest.info["rows"] and manifest.key[2] in models and manifest.key[3] in problems
        ]

    def _answers(self, bench: Bench) -> pd.DataFrame:
        models = versions_by_key(bench.store)
        frames = [
            bench.read(*cell).assign(
                model=models[cell[1]].name,
                tuned_on="",
                own=models[cell[1]].protocol.candidates == "own",
            )
            for cell in self._cells(bench)
        ]
        frames += tuned_answers(bench, tuned_cells(bench))
        return table(pd.concat(frames) if frames else [], _CELL_COLUMNS)


def _with_targets(bench: Bench, answers: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers whose question is unchanged, with its target, and the others."""
    keys = ["subset", "task", "own", "clip_id", "question_hash"]
    problems = answers[keys[:3]].drop_duplicates().itertuples(index=False)
    frames = [
        read_problem(bench, problem_key(task, subset), own_candidates=own).items.assign(own=own)
        for subset, task, own in problems
    ]
    questions = pd.concat(frames) if frames else answers.assign(target="")
    joined = answers.merge(questions[[*keys, "target"]], on=keys, how="left")
    return joined[joined["target"].notna()], joined[joined["target"].isna()]


def _check_current(outdated: pd.DataFrame) -> Finding:
    if outdated.empty:
        return Finding(ANSWERS_CURRENT.name, True, "Every answer is to a current question.")
    message = (
        f"{len(outdated)} answers of {', '.join(outdated['model'].unique())} are left out, since "
        "their questions or their training data have changed. Run or import these models again."
    )
    return Finding(ANSWERS_CURRENT.name, False, message, sorted(set(outdated["clip_id"])))
