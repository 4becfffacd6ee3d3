"""Stores of format 1 to migrate, and what a store holds."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

from upath import UPath

from mmd3_assets.migration import open_store, steps
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint
from tests.release.visit import archive_of, unpack

# In the first release's frozen home.
HOSTED_LOG = "55ad2deacac8639223450c234d178140"
LOCAL_MODEL = fingerprint("/tmp/mmd3-release/tiny", "6842e400330bdfe17ba7a247f0cd05cb")
TUNED = "tiny-primed-nf4-tuned-60f07f"


def frozen_store(commit, folder):
    return unpack(archive_of(commit), folder).home / "store"


def unmigrated(location):
    return Store(location, for_migration=True)


def faulty_store(folder):
    """A small part of the first release's home, in which every step has work to do."""
    root = frozen_store("59a04c0", folder)
    kept = ["questions/*.en-US", "*/hosted/twp.en-US", f"*/{TUNED}/*", "*/imported/twp.en-US"]
    kept_tables = {path for pattern in kept for path in root.glob(f"tables/sample/{pattern}")}
    for manifest in list(root.glob("tables/**/manifest.json")):
        if manifest.parent not in kept_tables:
            shutil.rmtree(manifest.parent)
    for path in sorted(root.glob("tables/**/"), reverse=True):
        if not any(path.iterdir()):
            path.rmdir()
    for name in ("reports", "audits"):
        shutil.rmtree(root / "files" / name)
    store = unmigrated(root)
    replies = store.answers("models", HOSTED_LOG).read()
    shutil.rmtree(root / "answers" / "models" / HOSTED_LOG)
    for reply in replies.values():
        reply["details"]["finish_reason"] = "error"
    store.answers("models", HOSTED_LOG).add(replies)
    store.records("amendments").put(LOCAL_MODEL, {"writing": True, "chat_answers": False})
    store.records("sound-cells").put("cell", {})
    return root


def contents_of(store):
    """Every file that is not a copy, a lease or a draft. Manifests are without their time."""
    root = UPath(store.root)
    contents = {}
    for path, content in root.fs.cat(root.fs.find(root.path)).items():
        key = PurePosixPath(path).relative_to(root.path).parts
        if key[0] in ("copies", "leases") or key[-1].startswith("."):
            continue
        is_manifest = key[-1] == "manifest.json"
        contents[key] = json.loads(content) | {"written_at": ""} if is_manifest else content
    return contents


def migrations_among(count, location, monkeypatch):
    """How often the steps are taken when this many threads open a store together."""
    taken = []
    monkeypatch.setattr(steps, "STEPS", [taken.append, *steps.STEPS])
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(open_store, [location] * count))
    return len(taken)


def before_each_change(patch, action):
    """Call `action` before any file is published, moved or deleted."""

    def watched(change):
        def call(path, *arguments, **keywords):
            if os.path.lexists(path):
                action()
            return change(path, *arguments, **keywords)

        return call

    for name in ("replace", "rename", "unlink"):
        patch.setattr(os, name, watched(getattr(os, name)))
