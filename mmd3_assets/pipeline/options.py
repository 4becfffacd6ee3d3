"""What a user asks of a run. The command line, Python and the UI's form each fill one object."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mmd3_assets.errors import InputError
from mmd3_assets.pipeline.workspace import Order, Scope
from mmd3_assets.settings.section import Section, SettingsPath
from mmd3_assets.settings.tuning import MAX_SEED
from mmd3_assets.tuning.recipes import RecipeChoice
from mmd3_assets.vocabulary import EvaluatedSplit, PromptStyle, TuningPreset


def as_tuple(value: object) -> object:
    """Lets one value stand for a list of one, and None for an empty list."""
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(as_tuple)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


class RunOptions(Section):
    """The fields are the flags of `mmd3 run`, and the keywords of `evaluate`."""

    # What is asked.
    subset: Texts = ()
    task: Texts = ()
    split: EvaluatedSplit = "test"
    limit: int | None = Field(default=None, ge=1)
    dry_run: bool = False
    # What the named models are called.
    name: str | None = None
    family: str = ""
    # How they are asked. Each change makes another model.
    prompt: PromptStyle | None = None
    protocol: Literal["paper"] | None = None
    quantisation: Literal["none", "nf4"] | None = None
    adapter: SettingsPath | None = None
    endpoint: str = ""
    # How they are tuned.
    tune: bool = False
    tune_on: Texts = ()
    transfer: bool = False
    preset: TuningPreset | None = None
    seed: Annotated[tuple[Seed, ...], BeforeValidator(as_tuple)] = ()

    @property
    def order(self) -> Order:
        return Order(Scope(self.split, self.limit))

    @property
    def tunes(self) -> bool:
        return bool(self.tune or self.tune_on or self.transfer)

    @property
    def recipe_choice(self) -> RecipeChoice:
        preset = "paper" if self.protocol == "paper" else self.preset
        return RecipeChoice(preset, self.seed, self.quantisation)

    @property
    def protocol_changes(self) -> dict[str, str]:
        """The fields of a model's protocol that these options set."""
        changes = {"prompt": self.prompt, "quantisation": self.quantisation}
        given: dict[str, str] = {name: value for name, value in changes.items() if value}
        if self.protocol == "paper":
            given |= {"prompt": "zero-shot", "candidates": "own"}
        return given

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        is_paper = self.protocol == "paper"
        if (self.preset or self.seed) and not self.tunes:
            raise InputError("--preset and --seed are about training. Add --tune.")
        if is_paper and self.preset not in (None, "paper"):
            raise InputError(
                "--protocol paper has the paper's recipe. Leave out either it or --preset."
            )
        if self.tunes and self.adapter:
            raise InputError("--tune trains new adapters and --adapter tests yours. Choose one.")
        if is_paper and (self.prompt == "primed" or self.split != "test"):
            raise InputError(
                "--protocol paper is zero-shot on the test split. "
                "Leave out either it, or --prompt and --split."
            )
        return self


def columns_of(flags: Sequence[str] | None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for flag in flags or ():
        field, equals, column = (part.strip() for part in flag.partition("="))
        if not equals or columns.setdefault(field.lower(), column) != column:
            raise InputError(f"--column {flag}: give each field once, as in --column text=body.")
    return columns
