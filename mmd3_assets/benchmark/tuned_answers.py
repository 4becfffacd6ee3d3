"""Which tuned cells count in the results."""

from collections.abc import Iterator, Sequence

import pandas as pd

from mmd3_assets.benchmark.adapters import Adapters
from mmd3_assets.benchmark.bench import Bench, Table, split_problem
from mmd3_assets.benchmark.models import versions_by_key
from mmd3_assets.benchmark.pools import members
from mmd3_assets.benchmark.stage import findings_of
from mmd3_assets.benchmark.training_sets import training_set
from mmd3_assets.benchmark.tuned_predictions import TunedPredictions
from mmd3_assets.checks.tuning import check_leaks


def trained_cells(bench: Bench) -> list[Table]:
    """The `adapters` tables with a training, of the models and subsets that the home has now."""
    models, built = versions_by_key(bench.store), set(bench.built_subsets())
    return [
        manifest.key[1:]
        for key, version in models.items()
        if version.protocol.tuning
        for manifest in bench.manifests(Adapters.name, key)
        if manifest.info["rows"] and built.issuperset(members(split_problem(manifest.key[3])[1]))
    ]


def tuned_cells(bench: Bench) -> list[Table]:
    """One whose training leaked is left out, so that it cannot stop every other model's results."""
    return [
        answers.key[1:]
        for cell in trained_cells(bench)
        if all(f.passed or not f.blocking for f in findings_of(bench.required(*cell)))
        and (answers := bench.manifest(TunedPredictions.name, *cell[1:]))
        and answers.info["rows"]
    ]


def tuned_answers(bench: Bench, cells: Sequence[Table]) -> Iterator[pd.DataFrame]:
    """An answer that no longer counts loses its question hash, and so is reported as outdated.

    It counts while its item is a test item and its adapter's data is what training would use now.
    """
    if not cells:
        return
    models, items = versions_by_key(bench.store), bench.items()
    test = items[items["split"] == "test"]
    tested = set(zip(test["subset"], test["clip_id"], strict=True))
    for _, model, problem in cells:
        version, manifest = models[model], bench.required(TunedPredictions.name, model, problem)
        if recipe := version.protocol.tuning:
            now = training_set(bench, version, recipe, problem, items)
            holds = now.data.fingerprint == manifest.info["notes"]["adapter"]["data"]
            holds = holds and check_leaks(now.items, items).passed
            rows = bench.store.tables.read(manifest)
            rows = rows[rows["subset"].isin(bench.built_subsets())]
            keys = zip(rows["subset"], rows["clip_id"], strict=True)
            counts = pd.array([holds and key in tested for key in keys], dtype=bool)
            yield rows.assign(
                model=version.name,
                tuned_on=split_problem(problem)[1],
                own=version.protocol.candidates == "own",
                question_hash=rows["question_hash"].where(counts, ""),
            )
