"""An adapter's answers on the test split of its own subset, and of others."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

from mmd3_assets.checks.tuning import is_among
from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Model, asker_of
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import open_model, version_at
from mmd3_assets.pipeline.stage import Output, Reads
from mmd3_assets.pipeline.stages.adapters import WITHHELD, Adapters
from mmd3_assets.pipeline.stages.answers import (
    NOT_APPLICABLE,
    AnswerStage,
    Asking,
    answer,
    asking,
    not_applicable,
)
from mmd3_assets.pipeline.stages.questions import Order, Questions
from mmd3_assets.pipeline.workspace import (
    Partition,
    Scope,
    Workspace,
    problem_key,
    problems_of,
    split_problem,
)
from mmd3_assets.tuning.adapters import StoredAdapter
from mmd3_assets.vocabulary import members

ONLY_TEST = "A tuned model has seen the train and valid splits, so only test can be asked."

Limits = dict[str, int | None]  # The subsets that a cell answers, each with its limit.


class TunedPredictions(AnswerStage):
    """An adapter's raw answers on test splits: its own, and those in the tag mmd3/test-on."""

    name = "tuned_predictions"
    axis = "tuned_cell"
    reads = (
        Reads(Adapters),
        Reads(
            Questions,
            lambda known, problem: problems_of(known.keys["subset"], [split_problem(problem)[0]]),
            only=lambda work, cell, read: split_problem(*read)[1] in _limits(work, cell),
        ),
        Reads(Order, only=lambda work, cell, _: any(_limits(work, cell).values()), outdates=False),
    )

    def inputs(self, work: Workspace, partition: Partition) -> object:
        limits = _limits(work, partition)
        # Stored cells are fresh under a fingerprint with the seed.
        seed = work.settings.data.seed if any(limits.values()) else None
        return _adapter(work, partition), _why_untuned(work, partition), limits, seed

    def can_retry(self, work: Workspace, partition: Partition) -> int:
        adapter = work.required(self.name, *partition).info["notes"].get("adapter", {})
        return self.passing_failures(work, partition) if "hosted_as" in adapter else 0

    def answerer(self, work: Workspace, cell: Partition) -> Hashable:
        """Tasks that share an adapter are asked together, so that each prompt is read once."""
        return cell[0], str(_adapter(work, cell))

    def make_batch(self, work: Workspace, cells: Sequence[Partition]) -> Iterator[Output]:
        adapter = _adapter(work, cells[0])
        if not adapter:
            yield from (not_applicable(_why_untuned(work, cell)) for cell in cells)
            return
        version = version_at(work.store, cells[0][0])
        askings = [_asking(work, version, cell) for cell in cells]
        label = f"{version.name}, tuned on {split_problem(cells[-1][1])[1]}"
        if "hosted_as" in adapter:
            version = _as_hosted(version, adapter)
        asker = asker_of(_open(work, version, adapter), work.store, label)
        for output in answer(work, version, asker, askings):
            tested_on = ", ".join(output.notes["limits"])
            yield replace(output, facts={**output.facts, "tested on": tested_on})


def _asking(work: Workspace, version: ModelVersion, cell: Partition) -> Asking:
    task, limits = split_problem(cell[1])[0], _limits(work, cell)
    scopes = {problem_key(task, s): Scope("test", limit) for s, limit in limits.items()}
    whole = asking(work, version, scopes, adapter=_adapter(work, cell), limits=limits)
    if WITHHELD not in work.required(Adapters.name, *cell).parts:
        return whole
    is_asked = ~is_among(whole.items, work.read(Adapters.name, *cell, part=WITHHELD))
    return Asking(whole.items[is_asked], list(compress(whole.requests, is_asked)), whole.notes)


def _as_hosted(version: ModelVersion, adapter: dict[str, Any]) -> ModelVersion:
    return version.model_copy(update={"source": adapter["hosted_as"], "revision": ""})


def _limits(work: Workspace, partition: Partition) -> Limits:
    """What is ordered, on top of what this adapter has answered; no subset gets fewer items."""
    adapter = _adapter(work, partition)
    if not adapter:
        return {}
    manifest, scope = work.manifest(TunedPredictions.name, *partition), work.step_options.scope
    if scope and scope.split != "test":
        raise InputError(ONLY_TEST)
    notes = manifest.info["notes"] if manifest else {}
    holds = scope is None or notes.get("adapter") == adapter
    limits: Limits = dict(notes.get("limits", {})) if holds else {}
    tuned_on = members(split_problem(partition[1])[1])
    for subset in work.step_options.test_on or tuned_on:
        if subset not in work.subsets:
            raise InputError(f"There is no subset {subset!r} to test on.")
        wanted, before = scope.limit if scope else None, limits.get(subset, 0)
        if before == 0 or (scope and before):
            limits[subset] = max(wanted, before or 0) if wanted else None
    return {subset: limits[subset] for subset in work.subsets if subset in limits}


def _adapter(work: Workspace, partition: Partition) -> dict[str, Any]:
    """What tells this adapter from all others; empty if none was trained."""
    manifest = work.manifest(Adapters.name, *partition)
    return manifest.info["notes"] if manifest and "data" in manifest.info["notes"] else {}


def _why_untuned(work: Workspace, partition: Partition) -> str:
    manifest = work.manifest(Adapters.name, *partition)
    return str(manifest.info["facts"].get(NOT_APPLICABLE, "")) if manifest else ""


def _open(work: Workspace, version: ModelVersion, adapter: dict[str, Any]) -> Model:
    if "hosted_as" in adapter:
        return open_model(work, version)
    stored = StoredAdapter(work.store, adapter["key"])
    folder = stored.fetch(adapter["files"], work.settings.home / "adapters")
    return provider_of(version).open_tuned(version, work.model_context, folder, adapter["revision"])
