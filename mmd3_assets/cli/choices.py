"""Read the flags that choose subsets, tasks and a protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmd3_assets.benchmark.bench import Bench
from mmd3_assets.benchmark.selection import Variation
from mmd3_assets.cli.tuning_options import Tuning
from mmd3_assets.errors import InputError
from mmd3_assets.models.registry import Registry
from mmd3_assets.tuning.recipes import RecipeChoice
from mmd3_assets.vocabulary import TASKS, EvaluatedSplit, Task


def chosen_subsets(bench: Bench, texts: Sequence[str]) -> list[str]:
    """All of them when none is named."""
    named = {subset_named(bench, text) for text in _split(texts)}
    return [subset for subset in bench.subsets if subset in named or not named]


def subset_named(bench: Bench, text: str) -> str:
    alike = [subset for subset in bench.subsets if _loosely(subset) == _loosely(text)]
    if not alike:
        raise InputError(
            f"The corpus {bench.corpus.location} has no subset {text!r}. "
            f"It has {', '.join(bench.subsets)}."
        )
    return text if text in alike else alike[0]


def chosen_tasks(texts: Sequence[str]) -> tuple[Task, ...]:
    named = {text.lower() for text in _split(texts)}
    for unknown in sorted(named.difference(TASKS)):
        raise InputError(f"There is no task {unknown!r}. Choose twp (predict) or tws (select).")
    return tuple(task for task in TASKS if task in named or not named)


def chosen_models(bench: Bench, texts: Sequence[str]) -> list[str]:
    """The registered names that these mean; none when none is named."""
    return [Registry(bench.store).newest(text).name for text in texts]


def variation_of(
    protocol: str | None, split: EvaluatedSplit = "test", tuning: Tuning | None = None, **flags: Any
) -> Variation:
    variation = Variation(**flags)
    if tuning and variation.adapter:
        raise InputError("--tune trains new adapters and --adapter tests yours. Choose one.")
    if tuning:
        choice = RecipeChoice(tuning.preset, tuning.seeds, variation.quantisation)
        variation = replace(variation, tuning=choice)
    if protocol != "paper":
        return variation
    if variation.prompt == "primed" or split != "test":
        raise InputError(
            "--protocol paper is zero-shot on the test split. "
            "Leave out either it, or --prompt and --split."
        )
    return replace(variation, prompt="zero-shot", candidates="own")


def _split(texts: Sequence[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _loosely(name: str) -> str:
    return name.casefold().replace("_", "-")
