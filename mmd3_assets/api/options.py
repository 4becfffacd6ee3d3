"""The keywords of `load_items` and `evaluate`, checked as the command line checks its flags."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from mmd3_assets.pipeline.options import RunOptions, Texts, as_tuple, columns_of
from mmd3_assets.settings.section import EncodingName, Section


def _as_mapping(value: object) -> object:
    flags = as_tuple(value)
    return columns_of(flags) if isinstance(flags, list | tuple) else flags


class ItemKeywords(Section):
    suite: str = ""
    home: Path | None = None
    subset: Texts = ()
    task: Texts = ()
    column: Annotated[dict[str, str], BeforeValidator(_as_mapping)] = Field(default={})
    encoding: EncodingName = ""
    reference: str = ""
    instruction: str = ""


class EvaluationKeywords(RunOptions, ItemKeywords):
    revision: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    baseline: str | Path = ""
    margin: float | None = None
    min_score: float | None = None
