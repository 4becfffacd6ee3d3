"""The editions of corpora that a home has judged, and which of them have much the same items.

An edition is a corpus as it was until its items or its instruction changed. Items are known by
their content, so it makes no difference how a corpus is named, stored or ordered.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel

from mmd3_assets.gate.lost_items import Tested, digests_in, tested_in
from mmd3_assets.pipeline.workspace import ItemsTable, Workspace
from mmd3_assets.stats.subsets import SubsetItems, read_subsets
from mmd3_assets.storage.hashing import fingerprint

_EDITIONS = "editions"
_MOST_REMEMBERED = 8


class Edition(BaseModel):
    title: str
    first_judged_at: str
    tested: dict[str, list[str]]


class Relative(NamedTuple):
    """An edition of which most items are today's, or which has most of today's."""

    key: str
    edition: Edition
    names: Mapping[str, str]  # What each of its subsets is called today.

    @property
    def tested(self) -> Tested:
        return {self.names[subset]: labels for subset, labels in self.edition.tested.items()}


# An edition never changes, and each stage asks several times. Today's own comes first.
_RELATIVES: dict[str, list[Relative]] = {}


def edition_key(work: Workspace) -> str:
    """Empty until the corpus has its items."""
    manifests = [work.manifest(ItemsTable.name, subset) for subset in work.built_subsets()]
    digests = [manifest.digest if manifest else "" for manifest in manifests]
    return fingerprint(work.name, work.corpus.instruction, digests) if all(digests) else ""


def note_edition(work: Workspace, subsets: Mapping[str, SubsetItems]) -> str:
    key, records = edition_key(work), work.store.records(_EDITIONS)
    if key not in records.names():
        records.put(key, _edition(work, subsets).model_dump())
    return key


def relatives_of(work: Workspace) -> list[Relative]:
    """Today's edition and then its relatives, or nothing if it has none."""
    keys = work.store.records(_EDITIONS).names()
    key = edition_key(work) if keys else ""
    others = [other for other in keys if other != key]
    if not (key and others):
        return []
    state = fingerprint(str(work.store.root), key, others)
    relatives = _RELATIVES.get(state) or list(_relatives(work, key, others))
    if len(_RELATIVES) > _MOST_REMEMBERED:
        _RELATIVES.clear()
    _RELATIVES[state] = relatives
    return relatives if len(relatives) > 1 else []


def _relatives(work: Workspace, key: str, others: list[str]) -> Iterator[Relative]:
    records = work.store.records(_EDITIONS)
    stored = records.get(key)
    if stored:
        today = Edition.model_validate(stored)
    else:
        has_labels = any(task.has_labels for task in work.corpus.tasks)
        items = replace(work, handed=None).items()
        today = _edition(work, read_subsets(items, has_labels=has_labels))
    yield Relative(key, today, {subset: subset for subset in today.tested})
    now = digests_in(today.tested)
    for other in others:
        edition = Edition.model_validate(records.get(other))
        then = digests_in(edition.tested)
        names = _names_today(then, now)
        shared = sum(len(then[subset] & now.get(names[subset], set())) for subset in then)
        if 2 * shared > min(sum(map(len, side.values())) for side in (then, now)):
            yield Relative(other, edition, names)


def _names_today(then: Mapping[str, set[str]], now: Mapping[str, set[str]]) -> dict[str, str]:
    """A variety may be spelt otherwise now, or have been given its name by a declaration."""
    names = {subset: subset for subset in then}
    for subset in sorted(then.keys() - now.keys()):
        for name in sorted(now.keys() - names.values()):
            if 2 * len(then[subset] & now[name]) > min(len(then[subset]), len(now[name])):
                names[subset] = name
    return names


def _edition(work: Workspace, subsets: Mapping[str, SubsetItems]) -> Edition:
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    return Edition(title=work.corpus.title, first_judged_at=now, tested=tested_in(subsets))
