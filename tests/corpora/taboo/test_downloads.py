import shutil
import socket

import pytest

from mmd3_assets.corpora import upstream
from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.folders import RELEASES, source_files
from mmd3_assets.corpora.taboo.games import read_published
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.process.progress import LOGGER, progress_of
from mmd3_assets.storage.hashing import file_digest
from tests.corpora.taboo.builders import build, write_locale

MD3, RELEASE = resolve_corpus("md3"), RELEASES["md3"]


@pytest.fixture
def pinned(mirror, monkeypatch):
    """Invented files on the mirror, pinned in place of MD3's."""
    folder = write_locale(mirror.root / "md3" / "raw_data")
    digests = {
        f"{RELEASE.repository}/{RELEASE.folder}/{p.name}": file_digest(p) for p in folder.iterdir()
    }
    monkeypatch.setattr(upstream, "checksums", lambda: digests)
    return folder


def test_files_download_once_with_progress_and_credit(mirror, pinned, capsys, caplog):
    caplog.set_level("INFO", LOGGER.name)
    assert len(build("md3")[1]) == 40
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Eisenstein" in printed.err and "secret" not in printed.err + caplog.text
    assert [step.done for step in map(progress_of, caplog.records) if step] == [0, 1, 2, 3]
    build("md3")
    assert len(mirror.requests) == 3
    assert capsys.readouterr().err == ""


def test_a_damaged_copy_is_downloaded_again(mirror, pinned):
    prompts = source_files(MD3, "en-US")[0]
    prompts.write_text("damaged")
    source_files(MD3, "en-US")
    assert prompts.read_bytes() == (pinned / prompts.name).read_bytes()
    assert len(mirror.requests) == 4


def test_other_content_is_refused_and_not_kept(pinned, tmp_path):
    (pinned / "prompts_en_us.tsv").write_text("something else")
    with pytest.raises(WorkError, match="pinned checksum"):
        source_files(MD3, "en-US")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_file_that_the_mirror_lacks_is_named_without_the_password(mirror):
    with pytest.raises(WorkError, match=r"prompts_en_in\.tsv .* answered 404") as caught:
        source_files(MD3, "en-IN")
    assert "secret" not in str(caught.value)


def test_offline_the_message_points_to_a_local_copy(mirror, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MMD3_MIRROR", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(WorkError, match=r"connection failed.*local copy with --corpus FOLDER"):
            source_files(MD3, "en-US")


def test_a_mirror_must_be_a_url(mirror, monkeypatch):
    monkeypatch.setenv("MMD3_MIRROR", "some/folder")
    with pytest.raises(InputError, match="MMD3_MIRROR must start with"):
        source_files(MD3, "en-US")


def test_the_pins_are_those_of_the_real_files(mirror, real_data):
    shutil.copytree(real_data / "md3", mirror.root / "md3" / "raw_data")
    shutil.copytree(real_data / "mmd3-published", mirror.root / "data")
    published = resolve_corpus("published")
    for corpus in (MD3, published):
        for subset in corpus.subsets:
            source_files(corpus, subset)
    assert sorted(mirror.requests) == sorted(f"/{p}" for r in RELEASES.values() for p in r.digests)
    assert len(read_published(published, "en-NG")) == 257
