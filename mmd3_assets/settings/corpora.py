"""Labelled files that a project declares: the [corpora.NAME] tables."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from mmd3_assets.settings.section import EncodingName, LabelText, Section, beside_settings_file
from mmd3_assets.vocabulary import HUB_FILE, NAMED_CORPORA

LabelledColumn = Literal[
    "text", "label", "variety", "id", "pair_id", "cluster", "split", "category", "choices"
]


def _file(text: str, info: ValidationInfo) -> str:
    return text if text.startswith(HUB_FILE) else str(beside_settings_file(Path(text), info))


def _one_or_more(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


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
    task: Literal["", "classify", "choose", "answer"] = Field(
        default="", description='"classify", "choose" or "answer"; empty: by its columns.'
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


def distinct_names(corpora: dict[str, LabelledFile]) -> dict[str, LabelledFile]:
    """Refuse names that would be the same as asset keys, where case is lost and "-" is "_"."""
    taken = {name.replace("-", "_") for name in (*NAMED_CORPORA, "audits")}
    for name in corpora:
        key = name.lower().replace("-", "_").strip("_")
        if key in taken:
            raise ValueError(f"the name {name} is taken; choose another")
        taken.add(key)
    return corpora
