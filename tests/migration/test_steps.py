"""A migration ends the same however it is stopped or raced, and keeps other programs out."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
from upath import UPath

from mmd3_assets.errors import InputError
from mmd3_assets.migration import open_store, steps
from mmd3_assets.storage import Store, lock
from mmd3_assets.storage.store import mend_format
from tests.commands import Project
from tests.migration.old_stores import (
    before_each_change,
    contents_of,
    faulty_store,
    frozen_store,
    migrations_among,
)

# Opens a store once both processes are ready, and prints how often it took the steps.
RACER = """
import sys
from mmd3_assets.migration import open_store, steps
taken = []
steps.STEPS.insert(0, taken.append)
print("ready", flush=True)
input()
open_store(sys.argv[1])
print(len(taken), "torch" in sys.modules)
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return faulty_store(tmp_path_factory.mktemp("original"))


@pytest.fixture(scope="module")
def migrated(original, tmp_path_factory):
    """What the store holds after a migration that nothing disturbed."""
    folder = shutil.copytree(original, tmp_path_factory.mktemp("migrated") / "store")
    return contents_of(open_store(folder))


@pytest.fixture
def old(original, tmp_path):
    return shutil.copytree(original, tmp_path / ".mmd3" / "store")


def is_refused_by_older_releases(root):
    """Both of them refuse a store whose marker has a format above 1, and tell you to upgrade."""
    return json.loads((root / "format.json").read_bytes())["format"] > 1


def test_a_kill_at_any_write_leaves_a_store_that_finishes(old, migrated, tmp_path):
    """What a kill leaves is the folder as it is at that moment, drafts included."""
    untouched = contents_of(Store(old, for_migration=True))
    left = []
    with pytest.MonkeyPatch.context() as patch:
        before_each_change(
            patch, lambda: left.append(shutil.copytree(old, tmp_path / str(len(left))))
        )
        open_store(old)
    assert len(left) > 20
    for root in left:
        store = Store(root, for_migration=True)
        contents = contents_of(store)
        assert contents == untouched or is_refused_by_older_releases(root)
        assert contents == migrated or store.format.must_migrate
        assert contents_of(open_store(root)) == migrated


def test_a_full_disk_stops_it_and_it_finishes_next_time(old, migrated):
    """Each try has room for a few more writes than the last."""
    room = 0

    def fill():
        nonlocal room
        room -= 1
        if room < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    project = Project(old.parents[1])
    with pytest.MonkeyPatch.context() as patch:
        replace = os.replace
        patch.setattr(os, "replace", lambda *paths: fill() or replace(*paths))
        for writes in range(0, 1000, 3):
            room = writes
            ended = project("models", "list", expect=(0, 1))
            if ended.code == 0:
                break
            assert "No space left on device" in ended.err
    assert writes > 3
    assert contents_of(Store(old)) == migrated


def test_two_processes_that_start_together_migrate_once(old, migrated):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", RACER, old]
    racers = [subprocess.Popen(command, text=True, bufsize=1, **pipes) for _ in range(2)]
    for racer in racers:
        assert racer.stdout.readline() == "ready\n"
    for racer in racers:
        racer.stdin.write("\n")
    printed, messages = zip(*(racer.communicate() for racer in racers), strict=True)
    assert sorted(printed) == ["0 False\n", "1 False\n"]
    assert max(messages) == f"Migrating {old} to store format 2. This is done once.\n"
    assert contents_of(Store(old)) == migrated


def test_object_storage_is_migrated_once_and_past_a_killed_holder(old, migrated, monkeypatch):
    root = UPath(f"memory://{old}")
    root.fs.put(f"{old}/", root.path, recursive=True)
    (root / "leases" / "0").write_bytes(b"a holder that was killed")
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 1)
    monkeypatch.setattr(lock, "_POLL_SECONDS", 0.02)
    assert migrations_among(3, str(root), monkeypatch) == 1
    assert contents_of(Store(str(root))) == migrated


def test_a_living_holder_keeps_its_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 1)
    monkeypatch.setattr(lock, "_POLL_SECONDS", 0.02)
    root = UPath(f"memory://{tmp_path}")
    entered = threading.Event()

    def enter():
        with lock.only_one_process(root):
            entered.set()

    with lock.only_one_process(root):
        threading.Thread(target=enter).start()
        assert not entered.wait(1.5)
    assert entered.wait(10)


def test_every_step_can_be_taken_twice(old, migrated):
    store = open_store(old)
    for step in steps.STEPS:
        step(store)
    assert contents_of(store) == migrated


def test_a_plain_store_refuses_what_is_not_migrated(old):
    for marker in ('{"format": 1}', '{"format": 2, "migration_steps_done": 1}'):
        (old / "format.json").write_text(marker)
        with pytest.raises(InputError, match="has not been migrated"):
            Store(old)


@pytest.mark.parametrize("is_missing", [True, False])
def test_a_lost_marker_does_not_skip_the_migration(old, migrated, is_missing):
    (old / "format.json").write_text("")
    if is_missing:
        (old / "format.json").unlink()
    mend_format(old)
    contents = contents_of(open_store(old))
    assert {key: contents[key] for key in contents if key[0] != "damaged"} == migrated


def test_a_read_only_store_gets_one_message(old, monkeypatch, caplog):
    before = sorted(old.rglob("*"))
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    ended = Project(old.parents[1])("gate", expect=2)
    assert "has to be migrated to format 2, and it is read-only" in ended.err
    assert len(ended.err.splitlines()) == 1
    assert not caplog.records
    assert sorted(old.rglob("*")) == before


def test_an_audit_keeps_its_format_and_an_empty_home_does_not(tmp_path):
    history = frozen_store("f0a12da", tmp_path).parents[1] / "audit" / "history"
    assert Store(history).records("audit_history").get("versions")
    open_store(history, create=False)
    assert not is_refused_by_older_releases(history)
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "format.json").write_text('{"format": 1}')
    assert is_refused_by_older_releases(open_store(tmp_path / "empty").root)


def test_a_current_store_opens_without_the_steps(store, monkeypatch):
    store.records("models").put("model", {})
    monkeypatch.setitem(sys.modules, steps.__name__, None)  # Importing them would now fail.
    assert open_store(store.root).records("models").names() == ["model"]
