"""What a table of results shows first in the UI: verdicts in words, and figures to plot."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mmd3_assets.checks.gate import Standing
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.report.gate_results import BEST_FIRST
from mmd3_assets.report.html import VERDICT_WORDS

_MOST_MODELS = 8


def worst_first(rows: pd.DataFrame, status: str, *then: str) -> pd.DataFrame:
    """Rows without a status come after the reviews, as they may still show a shortfall."""
    rank = rows[status].map({name: -place for place, name in enumerate(BEST_FIRST)}).fillna(-1.5)
    return rows.assign(_rank=rank).sort_values(["_rank", *then], kind="stable")[rows.columns]


def verdict_facts(standings: Sequence[Standing]) -> dict[str, str]:
    """The verdicts in words, the worst and then the newest first."""
    ordered = sorted(standings, key=lambda standing: BEST_FIRST.index(standing.status))[::-1]
    groups = (
        f"{VERDICT_WORDS[status]}: {listed([standing.title for standing in alike])}."
        for status, alike in grouped(ordered, lambda standing: standing.status).items()
    )
    facts = {"verdict": " ".join(groups) or "No model has results yet."}
    for place, standing in enumerate(ordered[:_MOST_MODELS], 1):
        facts[f"verdict {place}"] = f"{standing.title}: {in_words(standing)}"
    more = len(ordered) - _MOST_MODELS
    if more > 0:
        facts["verdicts left out"] = f"The report has {plural(more, 'more model')}."
    return facts


def in_words(standing: Standing) -> str:
    return f"{VERDICT_WORDS[standing.status]}. {standing.reason}"


def plotted(
    rows: pd.DataFrame, column: str, label: str, models: Mapping[str, ModelVersion]
) -> dict[str, float]:
    """Named by family, so that Dagster draws one line through a family's newest versions."""
    scored = set(rows["model"])
    newest = {version.family: name for name, version in models.items() if name in scored}
    order = {name: place for place, name in enumerate(models)}
    families = {name: family for family, name in newest.items()}
    shown = sorted(families, key=order.__getitem__)[-_MOST_MODELS:]
    rows = rows[rows["model"].isin(shown) & rows[column].notna()]
    return {
        f"{label}: {families[row['model']]} {row['task']}.{row['subset']}"
        + (f" tuned on {row['tuned_on']}" if row["tuned_on"] else ""): round(float(row[column]), 4)
        for row in rows.to_dict("records")
    }
