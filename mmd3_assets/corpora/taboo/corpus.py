"""Games of Taboo as a kind of corpus: raw MD3, the paper's splits, or a file of one's own."""

import filecmp
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus, name_at
from mmd3_assets.corpora.taboo.folders import (
    PUBLISHED,
    PUBLISHED_REWRITES,
    RAW,
    RELEASES,
    sample_folder,
)
from mmd3_assets.corpora.taboo.games import (
    MaskedGames,
    PublishedGames,
    RawGames,
    WonGames,
    read_published,
    read_raw,
)
from mmd3_assets.corpora.taboo.own_games import are_of_games, subsets_of
from mmd3_assets.corpora.taboo.report import (
    PaperComparison,
    compare_with_paper,
    construction_tables,
    funnel,
)
from mmd3_assets.corpora.taboo.schema import TERMS
from mmd3_assets.corpora.taboo.subsets import FeatureRates, GameSplits, RewrittenGames, SubsetStats
from mmd3_assets.corpora.upstream import download_state
from mmd3_assets.errors import InputError
from mmd3_assets.pipeline.stage import Stage
from mmd3_assets.pipeline.stages.results import ErrorAnalysis
from mmd3_assets.report.corpus.results import ResultsTable
from mmd3_assets.report.grid import Grid, Slices
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.settings.root import Settings
from mmd3_assets.tasks.taboo import MASK, TWP, TWS
from mmd3_assets.tasks.task import Task
from mmd3_assets.vocabulary import MD3_SUBSETS, subset_order

_BUILT_IN: dict[str, dict[str, Any]] = {
    "sample": {"layout": "raw", "demonstration": True},
    "md3": {"layout": "raw"},
    "published": {"layout": "published", "derived": PUBLISHED_REWRITES},
}
_SPEAKER_LABEL = r"(?m)^[^\s:][^:\n]{0,39}:(?: |$)"


class TabooCorpus(Corpus):
    layouts = ("raw", "published", "games")
    tasks: ClassVar[tuple[Task, ...]] = (TWP, TWS)
    terms = TERMS
    columns: ClassVar[Mapping[str, str]] = {
        "match": "How the winning guess matched the target.",
        "partly_visible": "Whether a part of the target still shows in the text.",
        "game_type": "A word game or an image game.",
        "outcome": "How the game ended.",
        "turns": "Turns in an average conversation.",
        "words_without_labels": "Words in an average conversation, without the speakers' labels.",
        "single": "Items whose target is one word.",
        "multiple": "Items whose target has several words.",
    }
    larger: ClassVar[Mapping[str, str]] = {
        "en-NG": "intents has requests by Nigerian and other African writers",
        "en-IN": "BESSTIE has Indian English reviews, and can be read as a labelled file",
    }
    has_shared_targets = True

    @classmethod
    def find(cls, text: str) -> Corpus | None:
        return cls.find_encoded(text, "")

    @classmethod
    def find_encoded(cls, text: str, encoding: str) -> Corpus | None:
        """The games that `text` names. A built-in name wins, and `./md3` reaches a folder."""
        name = text.strip().lower()
        if name in _BUILT_IN:
            return cls(name=name, location=name, native=MD3_SUBSETS, **_BUILT_IN[name])
        path = Path(text).expanduser().resolve()
        if name and path.is_dir():
            return _folder_corpus(path, encoding)
        return _file_corpus(path, encoding, {}) if path.is_file() else None

    @classmethod
    def with_columns(cls, text: str, columns: Mapping[str, str], encoding: str) -> Corpus | None:
        """The file of games that these --column flags describe, if it is one."""
        path = Path(text).expanduser().resolve()
        is_games = columns and are_of_games(path, encoding, columns)
        return _file_corpus(path, encoding, dict(columns)) if is_games else None

    @property
    def stages(self) -> Sequence[Stage]:
        is_masked = self.layout == "published"
        games = [PublishedGames()] if is_masked else [RawGames(), WonGames(), MaskedGames()]
        return [
            *games,
            RewrittenGames(),
            GameSplits(),
            SubsetStats(),
            FeatureRates(),
            ErrorAnalysis(),
        ]

    @property
    def title(self) -> str:
        named = {"md3": "MD3", "published": "M-MD3 as published", "sample": "the sample games"}
        return named.get(self.location) or Path(self.location).name

    def try_files(self) -> tuple[bool, str]:
        if self.location in RELEASES:
            return download_state(RELEASES[self.location])
        read = read_published if self.layout == "published" else read_raw
        for subset in self.subsets:
            read(self, subset)
        return True, " can be read"

    def rewrites(self, settings: Settings) -> dict[str, Rewrite]:
        """The enabled rewrites of its subsets. One that comes with the corpus is never replaced."""
        return {
            name: rewrite
            for name, rewrite in sorted(settings.rewrites.items(), key=lambda e: subset_order(e[0]))
            if rewrite.enabled and rewrite.source in self.native and name not in self.subsets
        }

    def provenance(self, settings: Settings) -> dict[str, str]:
        return {"Split by": settings.data.split_by}

    def lengths(self, texts: pd.Series) -> pd.Series:
        spoken = texts.str.replace(_SPEAKER_LABEL, "", regex=True).str.replace(MASK, "")
        return super().lengths(spoken)

    def like_items(self, items: pd.DataFrame) -> dict[tuple[str, str], pd.Series]:
        single = items["target"].str.split().str.len() <= 1
        return {
            ("target", "single word"): single,
            ("target", "multi-word"): ~single,
            ("visibility", "not partly visible"): ~items["partly_visible"],
        }

    def overview(self, tables: Mapping[str, pd.DataFrame], slices: Slices) -> list[Grid]:
        made = funnel(tables["games"], tables["items"], slices)
        return [made, *construction_tables(tables["stats"], slices)]

    def beside_paper(self, results: ResultsTable, slices: Slices) -> PaperComparison | None:
        return compare_with_paper(results, slices) if self.layout == "published" else None


def _folder_corpus(folder: Path, encoding: str) -> TabooCorpus:
    raw = RAW.subsets(folder)
    published = PUBLISHED.subsets(folder)
    if raw and published:
        raise InputError(
            f"{folder} holds both raw MD3 files and published splits. Give each its own folder."
        )
    if not raw and not published:
        raise InputError(_no_layout_message(folder))
    layout = RAW if raw else PUBLISHED
    for subset in raw or published:  # A missing file is refused now, before any work.
        layout.files(folder, subset)
    derived = {name: of for name, of in PUBLISHED_REWRITES.items() if name in published}
    for name, source in derived.items():
        if source not in published:
            raise InputError(f"{folder} has the rewrite {name} without its source, {source}.")
    return TabooCorpus(
        name=name_at(str(folder), folder.name),
        layout="raw" if raw else "published",
        location=str(folder),
        encoding=encoding,
        demonstration=bool(raw) and _copies_sample(folder, raw),
        native=tuple(subset for subset in raw or published if subset not in derived),
        derived=derived,
    )


def _copies_sample(folder: Path, subsets: list[str]) -> bool:
    """Whether a folder holds the sample's games, which are no evidence under any path."""
    for subset in set(subsets).intersection(MD3_SUBSETS):
        _, bundled, _ = RAW.files(sample_folder(), subset)
        _, transcripts, _ = RAW.files(folder, subset)
        if filecmp.cmp(bundled, transcripts, shallow=False):
            return True
    return False


def _no_layout_message(folder: Path) -> str:
    nearby = [
        str(inner)
        for inner in sorted([*folder.glob("*/"), *folder.glob("md3/*/")])[:200]
        if RAW.subsets(inner) or PUBLISHED.subsets(inner)
    ]
    hint = f" Did you mean {' or '.join(nearby)}?" if nearby else ""
    return (
        f"{folder} holds no corpus. Raw MD3 has files such as prompts_en_us.tsv, "
        "transcripts_en_us.tsv and speakers_en_us.tsv; the published layout has "
        f"train/en_us.jsonl, valid/en_us.jsonl and test/en_us.jsonl.{hint}"
    )


def _file_corpus(path: Path, encoding: str, titles: dict[str, str]) -> TabooCorpus:
    if RAW.identify(path):
        raise InputError(f"{path} is one file of raw MD3. Give its folder: --corpus {path.parent}")
    return TabooCorpus(
        name=name_at(str(path), path.stem),
        layout="games",
        location=str(path),
        encoding=encoding,
        column_titles=titles,
        native=tuple(sorted(subsets_of(path, encoding, titles), key=subset_order)),
    )
