"""Votes in a store. Each import adds one table of the new ones, and none is ever changed."""

from collections.abc import Sequence
from datetime import UTC, datetime

import pandas as pd

from mmd3_assets.audit.votes import merge_votes, new_votes
from mmd3_assets.hashing import fingerprint
from mmd3_assets.storage import Manifest, Store


class VoteLog:
    def __init__(self, store: Store, *name: str) -> None:
        self._tables = store.tables
        self._prefix = ("votes", *name)

    def read(self) -> pd.DataFrame:
        """Every vote, in the order of its arrival."""
        return merge_votes([self._tables.read(batch) for batch in self._batches()])

    def add(self, votes: pd.DataFrame) -> int:
        """Keep the votes that are not kept yet, and count them."""
        fresh = new_votes(votes, self.read())
        if len(fresh):
            digest = fingerprint(fresh.to_json(orient="values"))
            # The number orders imports whatever the clocks say. The digest keeps two writers apart.
            key = (*self._prefix, f"{len(self._batches()):06}-{digest[:16]}")
            stamped = fresh.assign(imported_at=datetime.now(UTC).isoformat(timespec="seconds"))
            self._tables.write(key, {"rows": stamped}, inputs=digest)
        return len(fresh)

    def fingerprint(self) -> str:
        """Changes when a vote is added. It reads manifests only."""
        return fingerprint([batch.inputs for batch in self._batches()])

    def _batches(self) -> Sequence[Manifest]:
        return list(self._tables.under(self._prefix))
