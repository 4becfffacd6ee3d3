"""Give a model the recipe that `--tune` means on this machine, with an optimiser that runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mmd3_assets.files.wording import plural
from mmd3_assets.models.local.quantising import bitsandbytes_runs
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.settings.models import Hardware, Optimiser, Preset, Recipe
from mmd3_assets.settings.root import Settings
from mmd3_assets.tuning.hosted import EPOCHS


@dataclass(frozen=True)
class RecipeChoice:
    """What flags say. The settings, and then the hardware, decide the rest."""

    preset: Preset | None = None
    seeds: Sequence[int] = ()
    quantisation: Literal["none", "nf4"] | None = None


def obstacle(version: ModelVersion) -> str:
    """Why this model can have no recipe; empty if it can."""
    if provider_of(version).untunable:
        return provider_of(version).untunable
    return "A model that comes with an adapter is not tuned again." if version.adapter else ""


def with_recipes(
    version: ModelVersion, choice: RecipeChoice, settings: Settings
) -> list[ModelVersion]:
    """One unnamed version for each seed; or this one, if it needs or can have no new recipe."""
    earlier = version.protocol.tuning
    if obstacle(version) or (earlier and not choice.preset and not choice.seeds):
        return [version]
    update: dict[str, Any] = {}
    if earlier and choice.preset in (None, earlier.preset):
        recipe = earlier
    elif provider_of(version).is_hosted:  # The host chooses all but the epochs.
        recipe = Recipe(preset=choice.preset or settings.tuning.preset or "quick", epochs=EPOCHS)
    else:
        recipe = _local_recipe(choice.preset, settings)
        if not version.classes:
            update["quantisation"] = choice.quantisation or _quantisation(settings, recipe)
    usual_seeds = [earlier.seed] if earlier else settings.tuning.seeds
    seeds = choice.seeds or usual_seeds
    protocols = (
        version.protocol.model_copy(
            update={**update, "tuning": recipe.model_copy(update={"seed": seed})}
        )
        for seed in dict.fromkeys(seeds)
    )
    return [version.model_copy(update={"protocol": p, "name": ""}) for p in protocols]


def summary(version: ModelVersion, recipe: Recipe) -> str:
    splits = " and ".join(recipe.trained_splits)
    if provider_of(version).is_hosted:
        return f"a job at {version.address}, {recipe.epochs} epochs on {splits}, seed {recipe.seed}"
    method = "QLoRA" if version.protocol.quantisation == "nf4" else "LoRA"
    epochs = ("up to " if recipe.preset == "quick" else "") + plural(recipe.epochs, "epoch")
    return (
        f"{recipe.preset} preset, {method} of rank {recipe.rank}, {epochs} on {splits}, "
        f"batch {recipe.batch}, learning rate {recipe.learning_rate:g}, seed {recipe.seed}"
    )


def usable_optimiser(wanted: Optimiser, hardware: Hardware) -> Optimiser:
    """The wanted optimiser, or AdamW. On MPS bitsandbytes quantises, but has no optimiser."""
    if wanted == "adamw":
        return wanted
    device = hardware.chosen_device()
    if device != "mps" and bitsandbytes_runs(hardware):
        return wanted
    LOGGER.warning("bitsandbytes has no 8-bit optimiser here (%s), so AdamW is used.", device)
    return "adamw"


def _local_recipe(preset: Preset | None, settings: Settings) -> Recipe:
    preset = preset or settings.tuning.preset
    if preset is None:
        preset = "paper" if settings.hardware.chosen_device() == "cuda" else "quick"
    recipe = settings.tuning.recipe(preset, seed=0)
    optimiser = usable_optimiser(recipe.optimiser, settings.hardware)
    return recipe.model_copy(update={"optimiser": optimiser})


def _quantisation(settings: Settings, recipe: Recipe) -> str:
    if settings.tuning.quantisation != "auto":
        return settings.tuning.quantisation
    if recipe.preset == "parity" and settings.hardware.chosen_device() != "cuda":
        return "none"  # It is meant to ship, and 4 bits would cost accuracy and save nothing here.
    return "nf4" if bitsandbytes_runs(settings.hardware) else "none"
