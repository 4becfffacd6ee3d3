"""What is raced: real items, as the requests that `mmd3 run` makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from race_reference import first_line

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.games import mask_games, read_raw, won_games
from mmd3_assets.corpora.taboo.subsets import assign_splits
from mmd3_assets.models.asking import Reply, Request
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.models.local.classifier import classes_of
from mmd3_assets.models.revisions import resolve_revision
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.policies import DataSettings
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import PromptStyle


class Work(NamedTuple):
    corpus: str
    task: str
    style: PromptStyle


_WORK = {
    "twp": Work("md3", "twp", "zero-shot"),
    "tws": Work("md3", "tws", "zero-shot"),
    "classifier": Work("nollysenti", "sentiment", "primed"),
    "intents": Work("intents", "intent", "primed"),
}


@dataclass
class Row:
    requests: list[Request]  # In the corpus's order.
    answers: dict[str, str] = field(default_factory=dict)  # mmd3's, by request key.
    seconds: float = 0
    size: int = 0  # The texts that the rival would have to answer.
    outcome: str = ""

    def keep(self, replies: Mapping[str, Reply]) -> None:
        """Note mmd3's answers, and drop the requests that have none."""
        self.answers = {
            key: first_line(reply.raw) for key, reply in replies.items() if reply.status != "failed"
        }
        self.requests = [request for request in self.requests if request.key in self.answers]

    def sample(self, size: int) -> list[Request]:
        """This many requests, which are spread evenly over the lengths."""
        count = len(self.requests)
        if size >= count:
            return self.requests
        ordered = sorted(self.requests, key=lambda r: len(r.prompt or str(r.messages)))
        return [ordered[(2 * at + 1) * count // (2 * size)] for at in range(size)]

    def agreement(self, requests: Sequence[Request], others: Sequence[str]) -> str:
        same = [self.answers[r.key] == other for r, other in zip(requests, others, strict=True)]
        return f"{sum(same)} of {len(same)}"


def version_of(model: str) -> ModelVersion:
    source = str(Path(model).resolve()) if Path(model).is_dir() else model
    revision = resolve_revision(source)
    return ModelVersion(
        name="race",
        family="race",
        kind="hf",
        source=source,
        revision=revision,
        classes=classes_of(source, revision),
        protocol=ModelProtocol(prompt="primed"),
    )


def corpus_in(folder: Path | None, name: str) -> Any:
    return resolve_corpus(str(folder / name) if folder else name)


def make_row(
    race: str, version: ModelVersion, folder: Path | None, split: str, limit: int | None
) -> Row:
    """The games in en-US, or a labelled corpus in both its varieties."""
    work = _WORK[race]
    task = TASKS[work.task]
    if work.corpus == "md3":
        rows = _games(folder)
        asked = rows[rows["subset"] == "en-US"]
    else:
        rows = asked = corpus_in(folder, work.corpus).read()
    candidates = task.candidates(set(rows["target"]) - {""}, 0)
    texts = asked.loc[(asked["split"] == split) & (asked["text"] != ""), "text"].drop_duplicates()
    count = min(limit or len(texts), len(texts))
    spread = [texts.iloc[at * len(texts) // count] for at in range(count)]
    styled = version.model_copy(update={"protocol": ModelProtocol(prompt=work.style)})
    return Row([task.request(styled, text, candidates) for text in spread])


@cache
def _games(folder: Path | None) -> pd.DataFrame:
    corpus = corpus_in(folder, "md3")

    def read(name: str) -> pd.DataFrame:
        _, items = mask_games(won_games(read_raw(corpus, name)), name, embed_sentences)
        return assign_splits(items, DataSettings()).assign(subset=name)

    return pd.concat(map(read, corpus.native))
