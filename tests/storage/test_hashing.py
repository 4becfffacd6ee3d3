import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.storage.hashing import file_digest, fingerprint, seeded_fraction, slug


def test_hashes_that_key_stored_data_never_change():
    expected = hashlib.sha256(rb'["\u00e9",{"a":[1,null],"b":0.5}]').hexdigest()[:32]
    assert fingerprint("é", {"b": 0.5, "a": (1, None)}) == expected
    draw = int(hashlib.sha256(b'[3,"clip"]').hexdigest()[:13], 16) / 2**52
    assert seeded_fraction(3, "clip") == draw


def test_parts_do_not_run_together():
    assert len({fingerprint("ab", "c"), fingerprint("a", "bc"), fingerprint("abc")}) == 3


def test_draws_are_spread_evenly():
    draws = sorted(seeded_fraction(0, n) for n in range(2000))
    assert draws == pytest.approx([n / 2000 for n in range(2000)], abs=0.04)


def test_file_digest_is_sha256(tmp_path):
    (tmp_path / "file").write_bytes(b"abc")
    assert file_digest(tmp_path / "file") == hashlib.sha256(b"abc").hexdigest()


def test_slug_is_readable():
    assert slug("../Org/Modèle_2.5 (v1)") == "org-modele-2.5-v1"


@given(st.text())
def test_a_slug_is_safe_and_settled(text):
    assert set(slug(text)) <= set("abcdefghijklmnopqrstuvwxyz0123456789.-")
    assert slug(slug(text)) == slug(text)
