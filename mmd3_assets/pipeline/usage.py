"""What each model's stored answers took in tokens, money and time."""

import math
from collections.abc import Mapping
from typing import Any

from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.models import REPLY_SECONDS
from mmd3_assets.pipeline.stages.predictions import Predictions
from mmd3_assets.pipeline.stages.tuned_predictions import TunedPredictions
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.benchmark.data import Used


def usage_by_model(work: Workspace) -> dict[str, list[Used]]:
    """For each cell. An import has none, nor has a model that is only registered."""
    cells = {
        version.name: [
            _used(cell.info["facts"], is_hosted=provider_of(version).is_hosted)
            for stage in (Predictions, TunedPredictions)
            for cell in work.manifests(stage.name, key)
            if "input tokens" in cell.info["facts"]
        ]
        for key, version in Registry(work.store).by_id().items()
        if provider_of(version).is_asked
    }
    return {name: own for name, own in cells.items() if own}


def _used(facts: Mapping[str, Any], *, is_hosted: bool) -> Used:
    timed = facts["answers"] if REPLY_SECONDS in facts else 0
    return Used(
        input_tokens=facts["input tokens"],
        output_tokens=facts["output tokens"],
        cost=facts.get("cost", math.nan if is_hosted else 0),
        timed_replies=timed,
        seconds=timed * facts.get(REPLY_SECONDS, 0),
    )
