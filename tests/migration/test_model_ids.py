"""What format 1 kept under a name stays with its model, also where a move of it was stopped."""

import shutil

import pandas as pd
import pytest

from mmd3_assets.gate.signoffs import SUITES, ModelSignOffs
from mmd3_assets.migration import open_store
from mmd3_assets.models.registry import Registry, partition_key, stored_cells
from mmd3_assets.pipeline.import_commit import finish_imports
from mmd3_assets.pipeline.integrity import require_whole
from mmd3_assets.storage.store import Format
from tests.migration.old_stores import before_each_change, contents_of, unmigrated

PROBLEM = "twp.en-US"
SIGNED = {"fingerprint": "f", "by": "a", "reason": "r", "signed_on": "2026", "expires": "2099"}


class OldStore:
    """Writes what format 1 wrote, one step of a move at a time."""

    def __init__(self, root):
        self.root = root
        self.store = unmigrated(root)
        self.store.write_format(Format(1))

    def record(self, name, when, **fields):
        record = {"name": name, "family": "mine", "kind": "import", "source": "mine"}
        return record | {"registered_at": f"2026-01-0{when}"} | fields

    def register(self, name, when, **fields):
        self.store.records("models").put(name, self.record(name, when, **fields))

    def answer(self, name, raw):
        key = ("c", "imported_answers", partition_key(name), PROBLEM)
        self.store.tables.write(key, {"rows": pd.DataFrame({"raw": [raw]})}, inputs=raw)

    def forget(self, name):
        self.store.tables.remove(("c", "imported_answers", partition_key(name), PROBLEM))

    def sign(self, name, *place):
        self.store.records("sign-offs", *(place or ["c"])).put("one", SIGNED | {"model": name})


@pytest.fixture
def old(tmp_path):
    return OldStore(tmp_path / "store")


def what_each_has(root):
    """By name, the answers and the number of sign-offs, once the next command has started."""
    store = open_store(root)
    finish_imports(store)
    require_whole(store, ["c"])
    signed = [sign_off.model for sign_off in ModelSignOffs(store, "c").all()]
    return {
        name: (
            [store.tables.read(cell)["raw"][0] for cell in stored_cells(store, version.id)],
            signed.count(name),
        )
        for name, version in Registry(store).all().items()
    }


def with_two_versions(old):
    old.register("mine@1", 1, revision="1")
    old.register("mine", 2)
    old.answer("mine@1", "old")
    old.answer("mine", "new")
    old.sign("mine@1")
    old.sign("mine@1", SUITES, "english")
    old.sign("mine@1", "audits", "routing")
    old.store.records("evaluations").put("mine@1", {"watch": "w"})
    old.store.records("retired_models").put("my other", {"identity": "abc"})
    votes = pd.DataFrame({"id": ["mine@1|en-US|7", "mine|en-US|8"], "label": "AD"})
    old.store.tables.write(("votes", "errors", "c", "000000-a"), {"rows": votes}, inputs="a")


def stopped_import(old, steps_done):
    old.register("mine", 1)
    old.answer("mine", "old")
    old.sign("mine")
    plan = {
        "version": old.record("mine", 2),
        "earlier": old.record("mine@1", 1, revision="1"),
        "was_listed": True,
        "cells": [["c", PROBLEM]],
        "file": "a.csv",
    }
    parts = {"0": pd.DataFrame({"raw": ["new"]})}
    old.store.tables.write(("_imports", "mine"), parts, inputs="new", info=plan)
    steps = [
        lambda: old.answer("mine@1", "old"),
        lambda: old.register("mine@1", 1, revision="1"),
        lambda: old.sign("mine@1"),
        lambda: old.forget("mine"),
        lambda: old.register("mine", 2),
        lambda: old.answer("mine", "new"),
    ]
    for step in steps[:steps_done]:
        step()


def stopped_rename(old, steps_done):
    hosted = {"kind": "openai", "source": "chat"}
    old.register("first", 1, **hosted)
    old.answer("first", "said")
    old.sign("first")
    steps = [
        lambda: old.store.records("renaming").put("second", {}),
        lambda: old.answer("second", "said"),
        lambda: old.sign("second"),
        lambda: old.register("second", 1, former_names=["first"], **hosted),
        lambda: old.store.records("renaming").delete("second"),
        lambda: old.forget("first"),
        lambda: old.store.records("models").delete("first"),
    ]
    for step in steps[:steps_done]:
        step()


def test_all_that_was_under_a_name_follows_its_id(old):
    with_two_versions(old)
    assert what_each_has(old.root) == {"mine@1": (["old"], 1), "mine": (["new"], 0)}
    store = open_store(old.root)
    earlier = Registry(store).all()["mine@1"]
    assert earlier.signed_name == "mine"
    assert [one.model for one in ModelSignOffs(store, SUITES, "english").all()] == ["mine@1"]
    assert store.records("sign-offs", "audits", "routing").get("one")["model"] == "mine@1"
    assert store.records("evaluations").names() == [earlier.id]
    assert store.records("retired_models").all() == {
        partition_key("my other"): {"identity": "abc", "name": "my other"}
    }
    (votes,) = store.tables.under(("votes",))
    assert list(store.tables.read(votes)["id"]) == [f"{earlier.id}|en-US|7", "mine|en-US|8"]


@pytest.mark.parametrize("steps_done", range(7))
def test_a_stopped_import_ends_with_both_versions(old, steps_done):
    stopped_import(old, steps_done)
    assert what_each_has(old.root) == {"mine@1": (["old"], 1), "mine": (["new"], 0)}


@pytest.mark.parametrize("steps_done", range(8))
def test_a_stopped_rename_ends_with_one_model_that_has_everything(old, steps_done):
    stopped_rename(old, steps_done)
    name = "second" if steps_done >= 4 else "first"
    assert what_each_has(old.root) == {name: (["said"], 1)}


@pytest.mark.parametrize(
    "write",
    [
        with_two_versions,
        lambda old: stopped_import(old, 1),
        lambda old: stopped_import(old, 2),
        lambda old: stopped_rename(old, 3),
        lambda old: stopped_rename(old, 4),
    ],
)
def test_a_kill_at_any_write_ends_the_same(old, write, tmp_path):
    write(old)
    left = []
    with pytest.MonkeyPatch.context() as patch:
        before_each_change(
            patch, lambda: left.append(shutil.copytree(old.root, tmp_path / str(len(left))))
        )
        open_store(old.root)
    expected = what_each_has(old.root)
    assert len(left) > 10
    assert [root.name for root in left if what_each_has(root) != expected] == []


def test_a_lost_marker_changes_nothing_in_a_store_of_format_2(old):
    stopped_import(old, 0)
    what_each_has(old.root)
    before = contents_of(open_store(old.root))
    (old.root / "format.json").unlink()
    assert contents_of(open_store(old.root)) == before
