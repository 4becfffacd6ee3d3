"""How games are split, and how much evidence a slice needs."""

from typing import Literal

from pydantic import Field

from mmd3_assets.settings.section import Section


class DataSettings(Section):
    seed: int = Field(default=0, description="Seeds splits, candidate order, rewrites and --limit.")
    split_by: Literal["game", "pair"] = Field(
        "game", description='"pair" keeps all games of a speaker pair in one split.'
    )
    max_set_aside: float = Field(
        0.25, ge=0, le=1, description="Warn when a larger share of won games is set aside."
    )


class Support(Section):
    items: int = Field(default=30, ge=1, description="Items that a slice needs to be supported.")
    clusters: int = Field(
        default=8, ge=1, description="Speaker pairs that it needs, where there are any."
    )
