"""Models that a project declares: the [[models]] tables."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from mmd3_assets.settings.hosted import RequestSettings, without_unasked_top_p
from mmd3_assets.settings.section import LabelText, ModelSpec, Section, SettingsPath
from mmd3_assets.vocabulary import SPEC_FORMS, PromptStyle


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
