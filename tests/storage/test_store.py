import errno
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.errors import InputError, WorkError, storage_error
from mmd3_assets.storage import FORMAT_VERSION, Store
from mmd3_assets.storage.atomic import file_name, write_atomically

FRAME = pd.DataFrame({"id": ["a", ""], "value": [0.5, float("nan")]})


@pytest.fixture(params=["folder", "url"])
def any_store(request, tmp_path):
    return Store(tmp_path if request.param == "folder" else f"memory://{tmp_path}")


def test_a_table_comes_back_with_what_produced_it(any_store):
    written = any_store.tables.write(("c", "a/b"), {"rows": FRAME}, inputs="i", info={"n": 2})
    manifest = any_store.tables.manifest(("c", "a/b"))
    assert manifest == written
    assert (manifest.format, manifest.inputs, manifest.info) == (FORMAT_VERSION, "i", {"n": 2})
    assert any_store.tables.read(manifest).equals(FRAME)
    assert any_store.tables.manifest(("c", "other")) is None


def test_tables_are_listed_by_whole_key_parts(any_store):
    for key in [("c", "x", "a/b"), ("c", "y"), ("cc", "z")]:
        any_store.tables.write(key, {"rows": FRAME}, inputs="")
    assert [m.key for m in any_store.tables.under(("c",))] == [("c", "x", "a/b"), ("c", "y")]
    assert list(any_store.tables.under(("none",))) == []


def test_the_digest_follows_content_and_an_old_manifest_stays_readable(store):
    first = store.tables.write(("t",), {"rows": FRAME}, inputs="1")
    assert store.tables.write(("t",), {"rows": FRAME}, inputs="2").digest == first.digest
    assert store.tables.write(("t",), {"rows": FRAME[:1]}, inputs="1").digest != first.digest
    assert store.tables.read(first).equals(FRAME)


def test_a_failed_write_publishes_no_part(store):
    first = store.tables.write(("t",), {"rows": FRAME}, inputs="1")
    unwritable = pd.DataFrame({"x": [object()]})
    with pytest.raises(ValueError, match="Could not convert"):
        store.tables.write(("t",), {"rows": FRAME[:1], "more": unwritable}, inputs="2")
    assert store.tables.manifest(("t",)) == first


def test_a_damaged_table_is_noticed_and_mended_by_writing_again(store):
    manifest = store.tables.write(("t",), {"rows": FRAME}, inputs="")
    next(store.root.rglob("*.parquet")).write_bytes(b"PAR1")
    assert not store.tables.is_whole(manifest)
    with pytest.raises(WorkError, match="damaged or missing"):
        store.tables.read(manifest)
    assert store.tables.is_whole(store.tables.write(("t",), {"rows": FRAME}, inputs=""))


def test_records(any_store):
    records = any_store.records("models")
    assert records.all() == {}
    records.put("../a", {"n": 1})
    records.put("b", {"n": 1})
    records.put("../a", {"n": 2})
    records.delete("b")
    records.delete("b")
    assert records.all() == {"../a": {"n": 2}}
    assert records.get("b") is None


def test_the_earliest_answer_wins(any_store):
    any_store.answers("m").add({"k": {"raw": "first"}})
    any_store.answers("m").add({"k": {"raw": "second"}, "j": {"raw": "other"}})
    assert any_store.answers("m").read() == {"k": {"raw": "first"}, "j": {"raw": "other"}}
    assert any_store.answers("n").read() == {}


def test_answers_survive_racing_writers_and_what_a_crash_leaves(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.answers("m").add({str(n): {}}), range(64)))
    (store.root / "answers" / "m" / "0.json").touch()
    (store.root / "answers" / "m" / ".1.draft").write_text('{"draft": {}}')
    assert set(store.answers("m").read()) == set(map(str, range(64)))


@pytest.mark.parametrize(
    ("marker", "message"),
    [(f'{{"format": {FORMAT_VERSION + 1}}}', "Upgrade mmd3"), ("[]", "format version")],
)
def test_an_unknown_format_is_refused_and_left_alone(tmp_path, marker, message):
    (tmp_path / "format.json").write_text(marker)
    with pytest.raises(InputError, match=message):
        Store(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [marker]


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@given(st.text(min_size=1) | st.sampled_from([".", "..", "../x", "%2E"]))
def test_any_text_names_one_visible_file(text):
    name = file_name(text)
    assert "/" not in name and not name.startswith(".")
    assert unquote(name) == text


def test_a_write_past_a_size_limit_names_the_file(tmp_path):
    def pieces():
        yield b"x"
        raise OSError(errno.EFBIG, "File too large")

    with pytest.raises(OSError, match="too large") as raised:
        write_atomically(tmp_path / "big.csv", pieces())
    assert str(storage_error(raised.value)).startswith(f"{tmp_path / 'big.csv'}: ")
