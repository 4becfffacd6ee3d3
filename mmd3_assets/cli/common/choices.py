"""Read the flags that choose models, a policy and a protocol."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmd3_assets.cli.common.options import PolicyFlags
from mmd3_assets.errors import InputError
from mmd3_assets.gate.baseline_file import read_baseline
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.model_selection import Variation
from mmd3_assets.pipeline.trials import Trial
from mmd3_assets.storage import Store
from mmd3_assets.tuning.recipes import RecipeChoice
from mmd3_assets.vocabulary import EvaluatedSplit, Tuning


def chosen_models(store: Store, texts: Sequence[str]) -> list[str]:
    """The registered names that these mean; none when none is named."""
    return [Registry(store).newest(text).name for text in texts]


def trial_of(store: Store, flags: PolicyFlags) -> Trial:
    """A model's exact name wins over a file."""
    changes, saved, registry, path = flags.given, None, Registry(store), Path(flags.baseline)
    known = registry.all()
    if (
        flags.baseline
        and flags.baseline not in known
        and (path.is_file() or path.suffix == ".json")
    ):
        saved = read_baseline(path)
        changes["baseline"] = (
            f"{saved.model} in {path.name}" if saved.model in known else saved.model
        )
    elif flags.baseline:
        changes["baseline"] = registry.find(flags.baseline).name
    return Trial(changes, saved, str(flags))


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
