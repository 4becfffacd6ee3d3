"""What a model must show. The settings of a corpus and of an audit both come down to this."""

from dataclasses import dataclass

from mmd3_assets.settings.data import Support


@dataclass(frozen=True, kw_only=True)
class Policy:
    metrics: tuple[str, ...]  # The rates that must pass. A label or a category can always block.
    labels: tuple[str, ...] = ()  # Those whose rates are meant.
    margin: float
    allowed_regression: float
    min_score: float = 0
    support: Support
    shows_every_rate: bool = False  # The result also keeps the decisions that do not count.
