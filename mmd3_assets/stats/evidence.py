"""All that the statistics read about one corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mmd3_assets.models.version import ModelVersion
from mmd3_assets.stats.cells import Cell, CellKey, SubsetItems, read_cells, read_subsets

DEFAULT_REFERENCE = "en-US"


@dataclass(frozen=True, eq=False)
class Evidence:
    """Answers are arranged once, when first used, so pass one object to every step."""

    items: pd.DataFrame
    predictions: pd.DataFrame
    edits: pd.DataFrame
    models: Mapping[str, ModelVersion]
    demonstration: bool = False
    # What is absent from the tables, and must not be overlooked for that:
    varieties: Sequence[str] = ()  # The corpus's native subsets, also those without an item.
    outdated: Sequence[CellKey] = ()  # Cells with answers to questions that have since changed.

    @cached_property
    def subsets(self) -> dict[str, SubsetItems]:
        return read_subsets(self.items)

    @cached_property
    def cells(self) -> dict[CellKey, Cell]:
        return read_cells(self.predictions, self.subsets)

    @cached_property
    def native(self) -> list[str]:
        return [name for name, subset in self.subsets.items() if not subset.source]

    @cached_property
    def versions(self) -> dict[str, ModelVersion]:
        """The models that have answers here, oldest first."""
        found = [self.version(name) for name in {key.model for key in self.cells}]
        found.sort(key=lambda version: (version.registered_at, version.name))
        return {version.name: version for version in found}

    def version(self, name: str) -> ModelVersion:
        """One that is not in `models` is an import."""
        known = self.models.get(name)
        return known or ModelVersion(name=name, family=name, kind="import", source=name)

    def cells_of(self, model: str) -> list[Cell]:
        return self._cells_by_model.get(model, [])

    def asked(self, model: str) -> list[CellKey]:
        outdated = [key for key in self.outdated if key.model == model]
        return [*(cell.key for cell in self.cells_of(model)), *outdated]

    def reference(self, named: str = "") -> str:
        """The named variety; else en-US; else the native one with most items, first by name."""
        if named or DEFAULT_REFERENCE in self.native or not self.native:
            return named or DEFAULT_REFERENCE
        return max(self.native, key=lambda name: len(self.subsets[name].clip_ids))

    @cached_property
    def _cells_by_model(self) -> dict[str, list[Cell]]:
        grouped: dict[str, list[Cell]] = {}
        for key, cell in self.cells.items():
            grouped.setdefault(key.model, []).append(cell)
        return grouped
