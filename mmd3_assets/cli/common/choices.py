"""Read the flags that choose subsets, tasks, models, a policy and a protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmd3_assets.cli.common.options import PolicyFlags, Tuning
from mmd3_assets.errors import InputError
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.model_selection import Variation
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.tasks.task import ByName, Task
from mmd3_assets.tuning.recipes import RecipeChoice
from mmd3_assets.vocabulary import EvaluatedSplit


def chosen_subsets(work: Workspace, texts: Sequence[str]) -> list[str]:
    """All of them when none is named."""
    named = {subset_named(work, text) for text in _split(texts)}
    return [subset for subset in work.subsets if subset in named or not named]


def subset_named(work: Workspace, text: str) -> str:
    alike = [subset for subset in work.subsets if _loosely(subset) == _loosely(text)]
    if not alike:
        raise InputError(
            f"The corpus {work.corpus.location} has no subset {text!r}. "
            f"It has {', '.join(work.subsets)}."
        )
    return text if text in alike else alike[0]


def chosen_tasks(work: Workspace, texts: Sequence[str]) -> list[Task]:
    """All of them when none is named."""
    known = ByName("task", work.corpus.tasks)
    named = [known[text.lower()] for text in _split(texts)]
    return [task for task in known.values() if task in named or not named]


def chosen_models(work: Workspace, texts: Sequence[str]) -> list[str]:
    """The registered names that these mean; none when none is named."""
    return [Registry(work.store).newest(text).name for text in texts]


def under_flags(work: Workspace, flags: PolicyFlags) -> Workspace:
    """The same workspace, under the policy that the flags ask for."""
    changes = flags.given
    if flags.baseline:
        changes["baseline"] = Registry(work.store).find(flags.baseline).name
    gate = work.settings.gate.model_copy(update=changes)
    return replace(work, settings=work.settings.model_copy(update={"gate": gate}))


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
