"""NollySenti: reviews of Nigerian films in English, and their translations into Nigerian Pidgin."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import pandas as pd

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.corpora.labelled.built_in import BuiltInCorpus
from mmd3_assets.corpora.labelled.corpus import USUAL_MARGIN
from mmd3_assets.corpora.upstream import DataRelease
from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import read_table
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.tasks.labelled import SENTIMENT
from mmd3_assets.tasks.task import Task

_RELEASE = DataRelease(
    "nollysenti",
    "IyanuSh/NollySenti",
    "f21934877befb165f90c07127c7f68d27c1a62fe",
    "data",
    "NollySenti is the work of Shode, Adelani, Peng and Feldman (2023), arXiv 2305.10971, and is "
    "licensed CC BY 4.0.",
)
_FOLDERS = {"en": "en_400", "pcm": "pcm"}
_FILES = {"train": "train", "valid": "dev", "test": "test"}


class NollySenti(BuiltInCorpus):
    layouts = ("nollysenti",)
    releases = (_RELEASE,)
    varieties: ClassVar[Mapping[str, str]] = {"en": "English", "pcm": "Nigerian Pidgin"}
    title: ClassVar[str] = "NollySenti"
    tasks: ClassVar[tuple[Task, ...]] = (SENTIMENT,)
    labels: ClassVar[tuple[str, ...]] = ("negative", "positive")
    policy: ClassVar[GatePolicy] = GatePolicy(design="paired", margin=USUAL_MARGIN)
    terms = Terms(item="review", text="review", reading="a film review")
    about = (
        "The gap shows what is lost when the same film review is translated into Nigerian Pidgin. "
        "Pidgin is a language of its own, so the gap says nothing about Nigerian English, and the "
        "reference is the reviewers' English and not US English.",
        _RELEASE.credit,
    )

    def read_files(self, paths: Mapping[str, Path]) -> pd.DataFrame:
        frames = []
        for split, stem in _FILES.items():
            names = {subset: f"data/{folder}/{stem}.tsv" for subset, folder in _FOLDERS.items()}
            sides = [
                _reviews(paths[name], self.encoding, name, subset, split)
                for subset, name in names.items()
            ]
            if len(sides[0]) != len(sides[1]):
                counts = (
                    f"{paths[name]} has {len(side):,}"
                    for name, side in zip(names.values(), sides, strict=True)
                )
                raise InputError(f"Reviews pair by their order, but {' and '.join(counts)}.")
            frames += sides
        return pd.concat(frames)


def _reviews(path: Path, encoding: str, name: str, subset: str, split: str) -> pd.DataFrame:
    aliases = {"review": [f"{subset}_review"]}
    rows = read_table(
        path, required=["review", "sentiment"], aliases=aliases, encoding=encoding
    ).rows
    ids = [f"{split}-{place:03}" for place in range(len(rows))]
    return rows.assign(
        clip_id=ids,
        pair_id=ids,
        subset=subset,
        split=split,
        text=rows["review"],
        target=rows["sentiment"].str.lower(),
        file=name,
        row=rows.index,
    )
