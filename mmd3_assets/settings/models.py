"""What is evaluated, and where: [[models]], [tuning], [hardware] and [cluster].

They say which models a project declares, how adapters are trained, and on which device or machines
the work runs.
"""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from mmd3_assets.errors import InputError
from mmd3_assets.settings.hosted import RequestSettings, VariableName, without_unasked_top_p
from mmd3_assets.settings.section import LabelText, ModelSpec, Section, SettingsPath
from mmd3_assets.vocabulary import SPEC_FORMS, PromptStyle, TuningPreset

Preset = TuningPreset
Optimiser = Literal["adamw", "paged_adamw_8bit"]
MAX_SEED = 2**31 - 1

_Pool = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*(\+[A-Za-z0-9][\w-]*)+$")]

Device = Literal["cuda", "mps", "cpu"]
Dtype = Literal["float32", "bfloat16", "float16"]


class ModelEntry(Section):
    spec: ModelSpec = Field(description=f"{SPEC_FORMS}.")
    name: str = Field("", description="A name of your own; later versions get a suffix.")
    family: str = Field("", description="Versions of one family are compared with each other.")
    prompt: PromptStyle | None = Field(
        None, description='"zero-shot" or "primed"; by default hf: is primed and openai: is not.'
    )
    templates: dict[str, SettingsPath] = Field(
        {}, description='Jinja files that replace the prompts, as in { twp = "twp.j2" }.'
    )
    candidates: Literal["shared", "own"] = Field(
        "shared", description="One TWS list for all subsets, or each subset's own targets."
    )
    quantisation: Literal["none", "nf4"] = Field("none", description='"nf4" loads in 4 bits.')
    adapter: SettingsPath | None = Field(None, description="The folder of your own PEFT adapter.")
    labels: dict[str, LabelText] = Field(
        {}, description="A classifier's labels as the corpus's, as in { LABEL_0 = \"spam\" }."
    )
    request: Annotated[RequestSettings, AfterValidator(without_unasked_top_p)] = Field(
        RequestSettings(), description="How a hosted model is asked."
    )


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


class Hardware(Section):
    device: Literal["auto"] | Device = Field(
        "auto", description='"cuda", "mps" or "cpu"; "auto" takes the first of them that is there.'
    )
    dtype: Literal["auto"] | Dtype = Field(
        "auto",
        description='"auto" is half precision on CUDA, else "float32". It rounds no classifier.',
    )
    threads: int | None = Field(
        None, ge=1, le=1024, description="CPU threads; torch chooses unless this is set."
    )
    batch_tokens: int | None = Field(
        None, ge=1, description="Tokens in a batch; unset: 16384 on CUDA, else 4096 or more."
    )

    def chosen_device(self) -> Device:
        if self.device == "cpu":
            return "cpu"
        import torch

        present: dict[Device, bool] = {
            "cuda": torch.cuda.is_available(),
            "mps": torch.backends.mps.is_available(),
            "cpu": True,
        }
        if self.device == "auto":
            return next(device for device, is_there in present.items() if is_there)
        if not present[self.device]:
            raise InputError(
                f"The device is set to {self.device}, which torch cannot find on this machine. "
                'Set it to "auto" or "cpu".'
            )
        return self.device

    def chosen_dtype(self) -> Dtype:
        if self.dtype != "auto":
            return self.dtype
        # Half precision is slow on most CPUs, and float16 overflows in some models.
        if self.chosen_device() != "cuda":
            return "float32"
        import torch

        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"

    def for_classifier(self, saved_in: str) -> "Hardware":
        """The settings for a classifier: "auto" gives it no less precision than it was saved in."""
        is_rounded = self.dtype == "auto" and self.chosen_dtype() != saved_in
        return self.model_copy(update={"dtype": "float32"}) if is_rounded else self

    def chosen_batch_tokens(self) -> int:
        return self.batch_tokens or (16384 if self.chosen_device() == "cuda" else 4096)

    def apply_threads(self) -> None:
        if self.threads:
            import torch

            torch.set_num_threads(self.threads)


class Cluster(Section):
    enabled: bool = Field(
        default=False, description="Send every step to `mmd3 worker` processes. Needs `store`."
    )
    redis_url_env: VariableName = Field(
        default="MMD3_REDIS_URL",
        min_length=1,
        description="The environment variable that holds the queues' redis:// URL.",
    )
    postgres_url_env: VariableName = Field(
        default="MMD3_POSTGRES_URL",
        min_length=1,
        description="The environment variable that holds the instance's postgresql:// URL.",
    )
    silence_seconds: float = Field(
        default=60, ge=1, description="A step is given to another worker after this much silence."
    )
