"""Votes add up in a store. A file that comes again adds nothing, and a change of mind is heard."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.reviews.votes import VOTER, last_words, merge_votes, new_votes
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.storage.hashing import fingerprint

WITHOUT_VOTES = (
    "Or delete its folder and that of its copy, and import the votes again: an audit has them in "
    "kept_votes.csv."
)


@dataclass(frozen=True)
class IncomingVotes:
    """What some files would add. Nothing is stored yet, so that their audit may still fail."""

    kept: pd.DataFrame
    fresh: pd.DataFrame
    last_words: dict[Path, pd.DataFrame]
    notes: list[str]

    @property
    def votes(self) -> pd.DataFrame:
        return merge_votes([self.kept, self.fresh])


class VoteLog:
    """The votes that a store keeps under one name."""

    def __init__(self, store: Store, *name: str) -> None:
        self._store = store
        self._tables = store.tables
        self._root = store.root
        self._name = name

    def read(self) -> pd.DataFrame:
        """Every vote, in the order of its arrival."""
        self.require_whole()
        return merge_votes([self._tables.read(batch) for batch in self._batches()])

    def require_whole(self) -> None:
        for kind in ("votes", "vote_files"):
            self._store.refuse(self._store.damaged_tables(kind, *self._name), WITHOUT_VOTES)

    def receive(self, files: Sequence[tuple[Path, pd.DataFrame]]) -> IncomingVotes:
        """What these files would add to the log.

        A known vote counts again if its voter has since said otherwise. That is a return to an
        earlier label, unless this very file said so at its last import.
        """
        kept = self.read()
        files = [(path, votes) for path, votes in files if len(votes)]
        fresh = new_votes(merge_votes([votes for _, votes in files]), kept)
        said = {path: last_words(votes) for path, votes in files}
        if not files:
            return IncomingVotes(kept, fresh, said, [])
        words = pd.concat(
            said[path].assign(file=place, is_replayed=self._is_replayed(path, said[path]))
            for place, (path, _) in enumerate(files)
        ).drop_duplicates(VOTER, keep="last")
        heard = last_words(merge_votes([kept, fresh]))
        overruled = words[~_is_among(words, heard, [*VOTER, "label"])]
        unheard = overruled[~overruled["is_replayed"]]
        stale = overruled[overruled["is_replayed"]]
        for place in unheard["file"].unique():
            path, _ = files[place]
            self._refuse_copy(path, said[path])
        returns = merge_votes(
            [files[at][1].loc[rows.index] for at, rows in unheard.groupby("file")]
        )
        notes = []
        if len(returns):
            ids = listed(returns["id"].unique())
            notes.append(f"Back to an earlier label: {plural(len(returns), 'vote')} ({ids}).")
        if len(stale):
            notes.append(
                f"Imported before and changed since, so not in force: {plural(len(stale), 'vote')} "
                f"({listed(stale['id'].unique())}). To return to a label, give it in a new file."
            )
        fresh = pd.concat([fresh, returns], ignore_index=True)
        return IncomingVotes(kept, fresh, said, notes)

    def keep(self, arrival: IncomingVotes) -> None:
        self.append(arrival.fresh)
        for path, words in arrival.last_words.items():
            self._tables.write(self._memory_of(path), {"rows": words}, inputs="")

    def append(self, votes: pd.DataFrame) -> None:
        if len(votes):
            digest = fingerprint(votes.to_json(orient="values"))
            # The number orders imports whatever the clocks say. The digest keeps two writers apart.
            key = ("votes", *self._name, f"{len(self._batches()):06}-{digest[:16]}")
            stamped = votes.assign(imported_at=datetime.now(UTC).isoformat(timespec="seconds"))
            self._tables.write(key, {"rows": stamped}, inputs=digest)

    def fingerprint(self) -> str:
        """A digest that changes when a vote is added. It reads manifests only."""
        return fingerprint([batch.inputs for batch in self._batches()])

    def _refuse_copy(self, path: Path, words: pd.DataFrame) -> None:
        """Refuse an old file under a new name, which would undo later votes as a change of mind."""
        if self._tables.manifest(self._memory_of(path)):
            return
        for memory in self._tables.under(("vote_files", *self._name)):
            earlier = self._tables.read(memory)
            if len(earlier) == len(words) and _is_among(words, earlier, list(words)).all():
                raise InputError(
                    f"{path} has the same votes as a file that was imported before, and some have "
                    "been changed since. If it is a copy, leave it out. To return to its labels, "
                    "give them a new rationale, or put them in the file that changed them."
                )

    def _is_replayed(self, path: Path, words: pd.DataFrame) -> pd.Series:
        memory = self._tables.manifest(self._memory_of(path))
        return _is_among(words, self._tables.read(memory) if memory else words[:0], list(words))

    def _memory_of(self, path: Path) -> tuple[str, ...]:
        """The key of what a file last said: its path from the store, so a project can be moved."""
        start = self._root.resolve() if isinstance(self._root, Path) else Path.cwd().anchor
        return ("vote_files", *self._name, fingerprint(os.path.relpath(path.resolve(), start)))

    def _batches(self) -> Sequence[Manifest]:
        return list(self._tables.under(("votes", *self._name)))


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.Series:
    """For each row, whether it is one of the others. Neither may have the same row twice."""
    return pd.concat([others[columns], rows[columns]]).duplicated().iloc[len(others) :]
