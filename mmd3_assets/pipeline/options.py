"""What a user asks of a run. The command line, Python and the UI's form each fill one object."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.errors import InputError
from mmd3_assets.pipeline.workspace import Scope, StepOptions, Workspace
from mmd3_assets.settings.models import MAX_SEED
from mmd3_assets.settings.section import Section, SettingsPath
from mmd3_assets.tasks.task import ByName, Task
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
    until_settled: bool = False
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
    def step_options(self) -> StepOptions:
        return StepOptions(Scope(self.split, self.limit), until_settled=self.until_settled)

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
        if self.until_settled and self.limit:
            raise InputError("--until-settled chooses how many items to ask. Leave out --limit.")
        if self.until_settled and self.tunes:
            raise InputError("--until-settled does not tune. Leave out one of the two.")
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


def chosen_subsets(work: Workspace, texts: Sequence[str]) -> list[str]:
    """The subsets that these texts name, or all of them when there are none."""
    named = {subset_named(work, text) for text in _split(texts)}
    return [subset for subset in work.subsets if subset in named or not named]


def subset_named(work: Workspace, text: str) -> str:
    alike = [subset for subset in work.subsets if variety_key(subset) == variety_key(text)]
    if not alike:
        raise InputError(
            f"The corpus {work.corpus.location} has no subset {text!r}. "
            f"It has {', '.join(work.subsets)}."
        )
    return text if text in alike else alike[0]


def chosen_tasks(work: Workspace, texts: Sequence[str]) -> list[Task]:
    """The tasks that these texts name, or all of them when there are none."""
    known = ByName("task", work.corpus.tasks)
    named = [known[text.lower()] for text in _split(texts)]
    return [task for task in known.values() if task in named or not named]


def narrowed(
    works: Sequence[Workspace], subsets: Sequence[str], tasks: Sequence[str]
) -> dict[str, tuple[list[str], list[Task]]]:
    """By corpus, the subsets and tasks to work on. One that has none of them is left out."""
    if len(works) == 1:
        return {
            works[0].corpus.name: (chosen_subsets(works[0], subsets), chosen_tasks(works[0], tasks))
        }
    subset_keys = set(map(variety_key, _split(subsets)))
    task_keys = set(map(variety_key, _split(tasks)))
    chosen, known = {}, set()
    for work in works:
        its_subsets = [s for s in work.subsets if variety_key(s) in subset_keys or not subsets]
        its_tasks = [t for t in work.corpus.tasks if variety_key(t.name) in task_keys or not tasks]
        known |= {*work.subsets, *(task.name for task in work.corpus.tasks)}
        if its_subsets and its_tasks:
            chosen[work.name] = its_subsets, its_tasks
    unknown = (subset_keys | task_keys) - set(map(variety_key, known))
    if unknown:
        raise InputError(
            f"No corpus of the suite has {min(unknown)!r}. They have {', '.join(sorted(known))}."
        )
    if works and not chosen:
        raise InputError("No corpus of the suite has both these subsets and these tasks.")
    return chosen


def _split(texts: Sequence[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]
