"""What is evaluated on: [corpora.NAME], [rewrites.NAME] and [suites.NAME].

They say which labelled files a project declares, which subsets are derived, and which corpora are
evaluated and judged together.
"""

import difflib
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mmd3_assets.settings.section import (
    EncodingName,
    LabelText,
    Section,
    SettingsPath,
    SubsetName,
    beside_settings_file,
)
from mmd3_assets.vocabulary import HUB_FILE, NAMED_CORPORA

LabelledColumn = Literal[
    "text", "label", "variety", "id", "pair_id", "cluster", "split", "category", "choices"
]
OwnTask = Literal["classify", "choose", "answer", "respond"]

Profile = Literal["ewave", "calibrated", "indian", "nigerian"]
Method = Literal["dialect", "normalise", "file"]

_WRITTEN = {"ewave": "written-indian", "indian": "written-indian", "nigerian": "written-nigerian"}
_KEYS: dict[Method, tuple[str, ...]] = {
    "dialect": ("profile", "features"),
    "normalise": ("normalise", "model"),
    "file": ("file",),
}


def _file(text: str, info: ValidationInfo) -> str:
    return text if text.startswith(HUB_FILE) else str(beside_settings_file(Path(text), info))


def _one_or_more(value: object) -> object:
    return value if isinstance(value, list | tuple | None) else [value]


def _named_as_they_are(value: object) -> object:
    if not isinstance(value, list | tuple):
        return value
    return {str(label).lower() if isinstance(label, bool) else str(label): label for label in value}


class LabelledFile(Section):
    file: Annotated[str, Field(min_length=1), AfterValidator(_file)] = Field(
        description="A table, or hf://datasets/OWNER/NAME[@REVISION]/PATH."
    )
    encoding: EncodingName = Field(
        default="", description='That of the file, as in "cp1252"; empty: UTF-8.'
    )
    columns: dict[LabelledColumn, str] = Field(
        default={}, description='Its own names for columns, as in { text = "body" }.'
    )
    where: dict[str, Annotated[tuple[LabelText, ...], BeforeValidator(_one_or_more)]] = Field(
        default={}, description='The rows to use, as in { channel = "chat" }.'
    )
    task: Literal["", OwnTask] = Field(
        default="",
        description='"classify", "choose", "answer" or "respond"; empty: by its columns.',
    )
    instruction: str = Field(default="", description="What a language model is asked to do.")
    labels: Annotated[dict[str, LabelText], BeforeValidator(_named_as_they_are)] = Field(
        default={}, description='A list of every label, or their names, as in { 1 = "spam" }.'
    )
    reference: str = Field(
        default="", description="The variety to compare with; empty: en-US, en, else the largest."
    )
    names: dict[str, str] = Field(
        default={}, description='Varieties in words, as in { sco = "Scots" }.'
    )
    synthetic: tuple[str, ...] = Field(
        default=(), description="Varieties that a program rewrote from the reference."
    )
    rewrites: Annotated[tuple[SubsetName, ...], BeforeValidator(_one_or_more)] | None = Field(
        default=None, description='Rewrites to add: "indian", "nigerian" or a [rewrites.NAME].'
    )
    pairs: Annotated[tuple[SettingsPath, ...], BeforeValidator(_one_or_more)] = Field(
        default=(), description="Sheets from `mmd3 export sheet` that speakers have filled in."
    )
    judge: str = Field(
        default="", description="For respond: the model or function that grades the replies."
    )
    criterion: str = Field(default="", description="What the judge asks of a reply, in words.")


def distinct_names(corpora: dict[str, LabelledFile]) -> dict[str, LabelledFile]:
    """Refuse names that would be the same as asset keys, where case is lost and "-" is "_"."""
    taken = {name.replace("-", "_") for name in (*NAMED_CORPORA, "audits")}
    for name in corpora:
        key = name.lower().replace("-", "_").strip("_")
        if key in taken:
            raise ValueError(f"the name {name} is taken; choose another")
        taken.add(key)
    return corpora


def profile_rates(profile: Profile) -> Mapping[str, float]:
    """For each feature, the chance that it is applied where it can be in speech."""
    return _rates_in("ewave" if profile == "indian" else profile)


@cache
def _rates_in(file: str) -> Mapping[str, float]:
    path = files("mmd3_assets") / f"rewrites/profiles/{file}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def feature_names() -> list[str]:
    return sorted({name for profile in get_args(Profile) for name in profile_rates(profile)})


class Rewrite(Section):
    source: SubsetName | Literal[""] = Field(
        default="",
        description="The subset that is rewritten; empty: a labelled corpus's reference.",
    )
    enabled: bool = Field(default=True, description="false leaves this subset out.")
    profile: Profile | None = Field(
        default=None, description="Adds dialect features at built-in rates."
    )
    features: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        default_factory=dict,
        description="Dialect features and their rates from 0 to 1, alone or on top of the profile.",
    )
    normalise: bool = Field(
        default=False, description="Removes fillers, repeats, tags and the like."
    )
    model: str = Field(
        default="",
        description="A chat model (a spec or a registered name) that normalises, not the rules.",
    )
    into: str = Field(
        default="",
        description="What the model rewrites labelled data into; empty: standard English.",
    )
    min_similarity: float = Field(
        default=0.7,
        ge=0,
        le=1,
        description="The chat model's rewrite must stay this close to its source.",
    )
    file: SettingsPath | None = Field(
        default=None, description="A table of rewrites made elsewhere, with clip_id and text."
    )
    encoding: EncodingName = Field(
        default="", description='That of the file, as in "cp1252"; empty: UTF-8.'
    )

    @field_validator("features", mode="before")
    @classmethod
    def _names_alone_always_apply(cls, features: object) -> object:
        names = [features] if isinstance(features, str) else features
        return dict.fromkeys(map(str, names), 1.0) if isinstance(names, list) else features

    @field_validator("features")
    @classmethod
    def _known_features(cls, features: dict[str, float]) -> dict[str, float]:
        known = sorted({*feature_names(), *(n for p in _WRITTEN.values() for n in _rates_in(p))})
        for name in features:
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
                raise ValueError(f"there is no feature {name!r}; {hint}")
        return features

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if self.enabled and len(_methods(dict(self))) != 1:
            raise ValueError(
                "give one method: profile or features, normalise = true or a model, or a file"
            )
        if self.into and not self.model:
            raise ValueError("into needs a model")
        return self

    @property
    def method(self) -> Method:
        return _methods(dict(self))[0]

    @property
    def rates(self) -> dict[str, float]:
        """The dialect features that can apply to speech, with their rates."""
        return self._laid_over(profile_rates(self.profile) if self.profile else {})

    @property
    def written_rates(self) -> dict[str, float]:
        """The same for written text, which has profiles of its own."""
        file = _WRITTEN.get(self.profile or "")
        return self._laid_over(_rates_in(file)) if file else self.rates

    def _laid_over(self, profile: Mapping[str, float]) -> dict[str, float]:
        rates = {**profile, **self.features}
        return {name: float(rate) for name, rate in rates.items() if rate > 0}


def _methods(table: Mapping[str, Any]) -> list[Method]:
    return [method for method, keys in _KEYS.items() if any(table.get(key) for key in keys)]


DEFAULT_REWRITES: Mapping[str, Rewrite] = {
    "en-MV": Rewrite(source="en-US", profile="ewave"),
    "en-TR": Rewrite(source="en-IN", normalise=True),
}

# Those that --rewrite can name without a table.
BUILT_IN_REWRITES: Mapping[str, Rewrite] = {
    "indian": Rewrite(profile="indian"),
    "nigerian": Rewrite(profile="nigerian"),
}


def with_default_rewrites(tables: object) -> object:
    """Lay the user's tables over the defaults, key by key, before they are validated.

    A table that names another method replaces the default's method. What is not a table
    is passed on as it is, for validation to refuse.
    """
    if not isinstance(tables, Mapping):
        return tables
    merged: dict[str, object] = {**DEFAULT_REWRITES, **tables}
    for name, default in DEFAULT_REWRITES.items():
        table = tables.get(name)
        if isinstance(table, Mapping):
            keeps_method = _methods(table) in ([], [default.method])
            kept = default.model_dump(
                exclude_unset=True, include=None if keeps_method else {"source"}
            )
            merged[name] = {**kept, **table}
    return merged


class SuiteSettings(Section):
    corpora: tuple[str, ...] = Field(min_length=1, description="Each as --corpus takes it.")
    advisory: tuple[str, ...] = Field(
        default=(), description="Those of them that can block, but whose review holds nothing up."
    )


BUILT_IN_SUITES = {"english": SuiteSettings(corpora=("md3", "nollysenti", "redial", "intents"))}


def located(
    suites: dict[str, SuiteSettings], locate: Callable[[str], str]
) -> dict[str, SuiteSettings]:
    """The suites with each path made absolute, so that two spellings of a corpus are the same."""
    if len({name.lower().replace("-", "_") for name in suites}) < len(suites):
        raise ValueError('two names differ only in case, or in "-" and "_"')
    absolute = {}
    for name, suite in suites.items():
        corpora = tuple(map(locate, suite.corpora))
        advisory = tuple(map(locate, suite.advisory))
        if not all(corpora) or len(set(corpora)) < len(corpora):
            raise ValueError(f"{name} must name each of its corpora once")
        strangers = [text for text in advisory if text not in corpora]
        if strangers:
            raise ValueError(f"{name} has {strangers[0]} as advisory, but not among its corpora")
        if set(advisory) == set(corpora):
            raise ValueError(f"{name} needs a corpus that is not advisory, or nothing could pass")
        absolute[name] = SuiteSettings(corpora=corpora, advisory=advisory)
    return absolute
