"""How adapters are trained."""

from typing import Annotated, Literal

from pydantic import Field

from mmd3_assets.settings.section import Section
from mmd3_assets.vocabulary import TuningPreset

Preset = TuningPreset
Optimiser = Literal["adamw", "paged_adamw_8bit"]
MAX_SEED = 2**31 - 1

_Pool = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*(\+[A-Za-z0-9][\w-]*)+$")]


class Recipe(Section):
    """Part of a model's protocol. Stored models omit its defaults, so those must never change."""

    preset: Preset = "quick"
    seed: int = 0
    epochs: int = 4
    patience: int = 1  # Epochs without a lower valid loss that end a quick training.
    batch: int = 8
    learning_rate: float = 5e-4
    rank: int = 8
    alpha: int = 16
    dropout: float = 0
    optimiser: Optimiser = "adamw"
    pull: float = 0  # The weight of an item's distance from its counterpart in the reference.

    @property
    def trained_splits(self) -> tuple[str, ...]:
        return ("train",) if self.preset == "quick" else ("train", "valid")


PRESETS: dict[Preset, Recipe] = {
    "quick": Recipe(),
    "paper": Recipe(
        preset="paper",
        epochs=20,
        batch=16,
        learning_rate=2e-4,
        rank=16,
        alpha=32,
        dropout=0.05,
        optimiser="paged_adamw_8bit",
    ),
    "parity": Recipe(preset="parity", epochs=3, batch=16, pull=5),
}


class TuningSettings(Section):
    preset: Preset | None = Field(
        default=None,
        description='"quick", "paper" or "parity"; unset: paper on a CUDA GPU, else quick.',
    )
    seeds: tuple[Annotated[int, Field(ge=0, le=MAX_SEED)], ...] = Field(
        default=(0,), min_length=1, description="Each seed is trained as a model of its own."
    )
    pools: tuple[_Pool, ...] = Field(
        default=(), description='Pools that the UI offers to train on, as in ["en-US+en-IN"].'
    )
    quantisation: Literal["auto", "nf4", "none"] = Field(
        default="auto", description='"none" is plain LoRA; "auto" is nf4 where bitsandbytes runs.'
    )
    micro_batch: int | None = Field(
        default=None,
        ge=1,
        description="Items in one pass; by default 1 or 4 on a CPU, else the whole batch.",
    )
    epochs: int | None = Field(default=None, ge=1, le=1000, description="In place of the preset's.")
    patience: int | None = Field(
        default=None,
        ge=1,
        description="Epochs without a lower valid loss that end a quick training.",
    )
    batch: int | None = Field(default=None, ge=1, description="Items in one step of the optimiser.")
    learning_rate: float | None = Field(
        default=None, gt=0, le=1, description="In place of the preset's."
    )
    rank: int | None = Field(default=None, ge=1, le=1024, description="LoRA's r.")
    alpha: int | None = Field(default=None, ge=1, description="LoRA's scale is alpha / rank.")
    dropout: float | None = Field(default=None, ge=0, lt=1, description="On the adapter's input.")
    pull: float | None = Field(
        default=None, ge=0, description="How hard varieties are pulled to the reference; parity: 5."
    )

    def recipe(self, preset: Preset, seed: int) -> Recipe:
        """The preset, with the numbers that are set here."""
        numbers = self.model_dump(include=set(Recipe.model_fields), exclude_none=True)
        return PRESETS[preset].model_copy(update={**numbers, "preset": preset, "seed": seed})
