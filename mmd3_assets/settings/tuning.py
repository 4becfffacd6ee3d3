"""How adapters are trained."""

from mmd3_assets.settings.section import Section


class Recipe(Section):
    preset: str = "quick"
    seed: int = 0


class TuningSettings(Section):
    pass
