import os
import time

import pandas as pd

from mmd3_assets.storage import Store

DAY = 24 * 3600


def write(store, value):
    return store.tables.write(("t",), {"rows": pd.DataFrame({"n": [value]})}, inputs="")


def pass_a_day(store):
    for path in store.root.rglob("*"):
        os.utime(path, (time.time(), path.stat().st_mtime - DAY))


def test_old_parts_do_not_pile_up(store):
    for value in range(10):
        last = write(store, value)
        pass_a_day(store)
    assert len(list(store.root.rglob("*.parquet"))) == 3
    assert store.tables.read(last)["n"].tolist() == [9]


def test_a_reader_keeps_an_old_table_through_a_burst_of_rewrites(store):
    held = write(store, 0)
    pass_a_day(store)
    for value in range(1, 6):
        write(store, value)
    assert store.tables.read(held)["n"].tolist() == [0]


def test_only_old_drafts_are_removed(store):
    write(store, 0)
    old, young = (store.root / "tables" / "t" / name for name in (".a.draft", ".b.draft"))
    old.touch()
    pass_a_day(store)
    young.touch()
    before = set(store.root.rglob("*"))
    store.remove_old_drafts()
    assert before - set(store.root.rglob("*")) == {old}


def test_a_file_url_is_a_folder(tmp_path):
    assert Store(f"file://{tmp_path}").root == tmp_path
