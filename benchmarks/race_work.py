"""What is raced: real items, as the requests that `mmd3 run` makes of them."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.games import mask_games, read_published, read_raw, won_games
from mmd3_assets.corpora.taboo.subsets import assign_splits
from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Request
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.models.local.classifier import classes_of
from mmd3_assets.models.revisions import resolve_revision
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.policies import DataSettings
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import PromptStyle


@dataclass(frozen=True)
class Work:
    name: str
    style: PromptStyle
    tasks: tuple[str, ...]
    corpus: str = ""  # A labelled one; Taboo's games otherwise.


WORK = {
    "listed": Work("TWS with the candidates listed", "zero-shot", ("tws",)),
    "primed": Work("Primed TWP and TWS together", "primed", ("twp", "tws")),
    "zero-shot": Work("Zero-shot TWP", "zero-shot", ("twp",)),
    "sentiment": Work("NollySenti's 2 labels", "primed", ("sentiment",), "nollysenti"),
    "intents": Work("40 intents", "primed", ("intent",), "intents"),
}


@dataclass(frozen=True)
class Items:
    texts: list[str]
    candidates: tuple[str, ...]


@dataclass
class Row:
    name: str
    is_taboo: bool
    items: list[list[Request]]  # The requests of each item, in the corpus's order.
    warm_up: Request  # For an invented item.
    answers: dict[str, str] = field(default_factory=dict)  # mmd3's, by request key.
    seconds: float = 0
    flops: int = 0

    @property
    def requests(self) -> list[Request]:
        return [request for item in self.items for request in item]

    def sample(self, size: int) -> list[Request]:
        """The requests of this many items, which are spread evenly over the lengths."""
        count = len(self.items)
        if size >= count:
            return self.requests
        ordered = sorted(self.items, key=lambda item: len(item[0].prompt or str(item[0].messages)))
        return [r for at in range(size) for r in ordered[(2 * at + 1) * count // (2 * size)]]

    def agreement(self, requests: Sequence[Request], others: Sequence[str]) -> str:
        same = [self.answers[r.key] == other for r, other in zip(requests, others, strict=True)]
        return f"{sum(same)} of {len(same)}"


def version_of(model: str) -> ModelVersion:
    source = str(Path(model).resolve()) if Path(model).is_dir() else model
    revision = resolve_revision(source)
    classes = classes_of(source, revision)
    return ModelVersion(
        name="race", family="race", kind="hf", source=source, revision=revision, classes=classes
    )


def make_row(work: Work, version: ModelVersion, options: Namespace, limit: int) -> Row:
    if work.corpus:
        items = _labelled(work.corpus, options.data, options.split, limit)
    else:
        items = _games(options.corpus, options.subset, options.split, limit)
    styled = version.model_copy(update={"protocol": ModelProtocol(prompt=work.style)})
    tasks = [TASKS[name] for name in work.tasks]
    requests = [[t.request(styled, text, items.candidates) for t in tasks] for text in items.texts]
    warm_up = tasks[0].request(styled, tasks[0].example, items.candidates)
    return Row(work.name, not work.corpus, requests, warm_up)


@cache
def _games(source: str, subset: str, split: str, limit: int) -> Items:
    corpus = resolve_corpus(source)
    if subset not in corpus.native:
        raise InputError(f"--subset must be one of {', '.join(corpus.native)}.")

    def read(name: str) -> pd.DataFrame:
        if corpus.layout == "published":
            return read_published(corpus, name)
        _, items = mask_games(won_games(read_raw(corpus, name)), name, embed_sentences)
        return assign_splits(items, DataSettings())

    subsets = {name: read(name) for name in corpus.native}
    targets = {target for items in subsets.values() for target in items["target"]}
    candidates = tuple(sorted(targets, key=lambda target: seeded_fraction(0, target)))
    return Items(_texts(subsets[subset], split, limit), candidates)


def _labelled(name: str, folder: Path | None, split: str, limit: int) -> Items:
    """Both of its varieties."""
    corpus = resolve_corpus(str(folder / name) if folder else name)
    rows = corpus.read()
    labels = corpus.tasks[0].candidates(set(rows["target"]) - {""}, 0)
    return Items(_texts(rows, split, limit), tuple(labels))


def _texts(rows: pd.DataFrame, split: str, limit: int) -> list[str]:
    texts = rows.loc[(rows["split"] == split) & (rows["text"] != ""), "text"].drop_duplicates()
    if texts.empty:
        raise InputError(f"This corpus has no {split} items. Choose another --split.")
    count = min(limit, len(texts))
    return [texts.iloc[at * len(texts) // count] for at in range(count)]
