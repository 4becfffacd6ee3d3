"""An adapter's answers on the test split of its own subset, and of others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from mmd3_assets.benchmark.adapters import Adapters
from mmd3_assets.benchmark.answers import (
    NOT_APPLICABLE,
    answered,
    answers_output,
    not_applicable,
    requests_for,
)
from mmd3_assets.benchmark.bench import Bench, Partition, Scope, Table, problem_key, split_problem
from mmd3_assets.benchmark.models import open_hosted, usage_facts, version_at
from mmd3_assets.benchmark.pools import members
from mmd3_assets.benchmark.questions import read_problem
from mmd3_assets.benchmark.stage import Output, Stage, require_sound
from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import ask
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.protocol import Model, Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.progress import reporter
from mmd3_assets.tuning.adapters import StoredAdapter

ONLY_TEST = "A tuned model has seen the train and valid splits, so only test can be asked."

Limits = dict[str, int | None]  # The subsets that a cell answers, each with its limit.


class TunedPredictions(Stage):
    """An adapter's raw answers on test splits: its own, and those in the tag mmd3/test-on."""

    name = "tuned_predictions"
    axis = "tuned_cell"
    after = (Adapters.name, "questions")

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        task, _ = split_problem(partition[1])
        asked = [("questions", problem_key(task, s)) for s in self.limits(bench, partition)]
        return [(Adapters.name, *partition), *asked]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        limits = self.limits(bench, partition)
        drawn_by = bench.settings.data.seed if any(limits.values()) else None
        return _adapter(bench, partition), _why_untuned(bench, partition), limits, drawn_by

    def limits(self, bench: Bench, partition: Partition) -> Limits:
        """What is ordered, on top of what this adapter has answered; a full subset stays full."""
        if not (adapter := _adapter(bench, partition)):
            return {}
        manifest, scope = bench.manifest(self.name, *partition), bench.order.scope
        if scope and scope.split != "test":
            raise InputError(ONLY_TEST)
        notes = manifest.info["notes"] if manifest else {}
        holds = scope is None or notes.get("adapter") == adapter
        limits: Limits = dict(notes.get("limits", {})) if holds else {}
        own = members(split_problem(partition[1])[1])
        for subset in bench.order.test_on or own:
            if subset not in bench.subsets:
                raise InputError(f"There is no subset {subset!r} to test on.")
            if subset not in limits or (scope and limits[subset]):
                limits[subset] = scope.limit if scope else None
        return {subset: limits[subset] for subset in bench.subsets if subset in limits}

    def is_fresh(self, bench: Bench, partition: Partition) -> bool:
        return super().is_fresh(bench, partition) and not self.can_retry(bench, partition)

    def can_retry(self, bench: Bench, partition: Partition) -> int:
        """How many of a host's answers failed."""
        info = bench.required(self.name, *partition).info
        return info["facts"]["failed"] if "hosted_as" in info["notes"].get("adapter", {}) else 0

    def ensure(self, bench: Bench, partitions: Sequence[Partition]) -> None:
        """Tasks that share an adapter are asked together, so that each prompt is read once."""
        together = [(p[0], problem) for p in partitions[:1] for problem in bench.order.together]
        states: dict[tuple[str, str], dict[Partition, str]] = {}
        for cell in dict.fromkeys([*partitions, *together]):
            require_sound(bench, self.sources(bench, cell))
            if not self.is_fresh(bench, cell):
                shared = cell[0], str(_adapter(bench, cell))
                states.setdefault(shared, {})[cell] = self.state(bench, cell)
        for group in states.values():
            for cell, output in zip(group, self._answer(bench, list(group)), strict=True):
                self.publish(bench, cell, group[cell], output)

    def make(self, bench: Bench, partition: Partition) -> Output:
        return next(self._answer(bench, [partition]))

    def _answer(self, bench: Bench, cells: Sequence[Partition]) -> Iterator[Output]:
        if not (adapter := _adapter(bench, cells[0])):
            yield from (not_applicable(_why_untuned(bench, cell)) for cell in cells)
            return
        version = version_at(bench.store, cells[0][0])
        limits = [self.limits(bench, cell) for cell in cells]
        askings = [_asking(bench, version, c, own) for c, own in zip(cells, limits, strict=True)]
        requests = [request for _, requests in askings for request in requests]
        progress = reporter(f"{version.name}, tuned on {split_problem(cells[0][1])[1]}")
        if "hosted_as" in adapter:
            version = version.model_copy(update={"source": adapter["hosted_as"], "revision": ""})
        replies = iter(ask(_open(bench, version, adapter), requests, bench.store, progress))
        for (items, _), own_limits in zip(askings, limits, strict=True):
            own = list(islice(replies, len(items)))
            output = answers_output(answered(items, own), adapter=adapter, limits=own_limits)
            facts = {"tested on": ", ".join(own_limits), **usage_facts(bench, version, own)}
            yield replace(output, facts={**output.facts, **facts})


def _adapter(bench: Bench, partition: Partition) -> dict[str, Any]:
    """What tells this adapter from all others; empty if none was trained."""
    manifest = bench.manifest(Adapters.name, *partition)
    return manifest.info["notes"] if manifest and "data" in manifest.info["notes"] else {}


def _why_untuned(bench: Bench, partition: Partition) -> str:
    manifest = bench.manifest(Adapters.name, *partition)
    return str(manifest.info["facts"].get(NOT_APPLICABLE, "")) if manifest else ""


def _asking(
    bench: Bench, version: ModelVersion, partition: Partition, limits: Limits
) -> tuple[pd.DataFrame, list[Request]]:
    task, _ = split_problem(partition[1])
    own = version.protocol.candidates == "own"
    frames, requests = [], []
    for subset, limit in limits.items():
        problem = read_problem(bench, problem_key(task, subset), own_candidates=own)
        frames.append(problem.within(Scope("test", limit), bench.settings.data.seed))
        requests += requests_for(version, problem, frames[-1])
    return pd.concat(frames, ignore_index=True), requests


def _open(bench: Bench, version: ModelVersion, adapter: dict[str, Any]) -> Model:
    if version.kind == "openai":
        return open_hosted(bench, version)
    settings = bench.settings
    stored = StoredAdapter(bench.store, adapter["key"])
    folder = stored.fetch(adapter["files"], settings.home / "adapters")
    return LocalModel(
        version, settings.hardware, adapter=folder, adapter_revision=adapter["revision"]
    )
