"""What all labelled corpora share. A kind of them says only how its files become rows."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.label_rates import LabelRates
from mmd3_assets.corpora.labelled.stages import LabelledRows, Sizes, Splits
from mmd3_assets.corpora.varieties import in_words
from mmd3_assets.pipeline.stage import Stage
from mmd3_assets.report.benchmark.grid import Grid, Slices
from mmd3_assets.report.common.figures import count, decimal
from mmd3_assets.vocabulary import SPLITS

USUAL_MARGIN = 0.05

_COUNTED = {
    **{split: split.capitalize() for split in SPLITS},
    "paired": "Paired",
    "clusters": "Clusters",
    "labels": "Labels",
    "set_aside": "Set aside",
}


class LabelledCorpus(Corpus):
    @abstractmethod
    def files(self) -> list[Path]:
        """On this machine, downloaded if need be."""

    @abstractmethod
    def read(self) -> pd.DataFrame:
        """Its `rows.ROWS`."""

    @property
    def stages(self) -> Sequence[Stage]:
        of_labels = [LabelRates()] if self.tasks[0].has_labels else []
        return [LabelledRows(), Splits(), Sizes(), *of_labels]

    def variety_name(self, subset: str) -> str:
        return in_words(subset, self.names)

    def try_files(self) -> tuple[bool, str]:
        self.read()
        return True, " can be read"

    def like_items(self, items: pd.DataFrame) -> dict[tuple[str, str], pd.Series]:
        named = sorted(set(items["category"]) - {""})
        return {("category", name): items["category"] == name for name in named}

    def overview(self, tables: Mapping[str, pd.DataFrame], slices: Slices) -> list[Grid]:
        stats, grid = tables["stats"], Grid("Items", "Variety")
        in_use = [name for name in _COUNTED if name == "test" or stats[name].any()]
        for row in stats.to_dict("records"):
            for name in in_use:
                grid.put(slices.label(row["subset"]), _COUNTED[name], count(row[name]))
            grid.put(slices.label(row["subset"]), "Mean words", decimal(row["words"], 1))
        return [grid]
