import json
import shutil

import pytest

from mmd3_assets.corpora import upstream
from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.storage.hashing import file_digest
from mmd3_assets.tasks.labelled import REASONING
from tests.corpora.labelled import builders
from tests.corpora.labelled.builders import failures

WRITERS = {
    "nollysenti": builders.write_nollysenti,
    "redial": builders.write_redial,
    "intents": builders.write_intents,
    "hinglish": builders.write_hinglish,
}


def pin_invented_files(name, root, monkeypatch):
    WRITERS[name](root)
    digests = {
        f"{release.repository}/{path}": file_digest(root / path)
        for release in resolve_corpus(name).releases
        for path in release.digests
    }
    monkeypatch.setattr(upstream, "checksums", lambda: digests)
    return digests


@pytest.mark.parametrize(
    ("name", "licence", "sizes", "margin"),
    [
        ("nollysenti", "CC BY 4.0", {"en": 120, "pcm": 119}, 0.05),
        ("redial", "MIT", {"en": 40, "aave": 40}, 0.05),
        ("intents", "Apache 2.0", {"clinc150": 40, "injongo": 48}, 0.10),
        ("hinglish", "Apache 2.0", {"en": 90, "hi-en": 90}, 0.05),
    ],
)
def test_each_is_downloaded_once_with_its_credit(
    project, mirror, monkeypatch, name, licence, sizes, margin
):
    digests = pin_invented_files(name, mirror.root, monkeypatch)
    said = project("build", "--corpus", name).err
    assert all(words in said for words in ("Downloading", licence, "The gap shows"))
    assert project.table("items")["subset"].value_counts().to_dict() == sizes
    assert len(mirror.requests) == len(digests)
    assert resolve_corpus(name).policy.margin == margin


def test_a_file_with_another_checksum_is_refused(mirror, monkeypatch):
    pin_invented_files("intents", mirror.root, monkeypatch)
    (mirror.root / "data/data_full.json").write_text("{}")
    with pytest.raises(WorkError, match="pinned checksum"):
        resolve_corpus("intents").read()


def test_a_folder_that_lacks_a_file_or_a_row_is_refused(tmp_path):
    reviews = builders.write_nollysenti(tmp_path) / "data/pcm/test.tsv"
    reviews.write_text("".join(reviews.read_text().splitlines(True)[:-1]))
    with pytest.raises(InputError, match=r"pair by their order.*pcm/test.tsv has 39"):
        resolve_corpus(str(tmp_path)).read()
    reviews.unlink()
    with pytest.raises(InputError, match=r"layout of nollysenti, but lacks data/pcm/test\.tsv"):
        resolve_corpus(str(tmp_path))


def test_durations_are_parsed_and_never_run(tmp_path):
    corpus = resolve_corpus(str(builders.write_redial(tmp_path)))
    assert set(corpus.read().query("category == 'planning'")["target"]) == {
        "1 hour",
        "1 hour to 1 day",
    }
    entries = [{"prompt": "?", "label": "[1 + 1]"}]
    planning = tmp_path / "data/redial/redial_gold/comprehensive.json"
    planning.write_text(json.dumps({"vanilla": {"original": entries, "aave": entries}}))
    with pytest.raises(InputError, match=r"row 1 of original: the label '\[1 \+ 1\]' is no range"):
        corpus.read()
    planning.write_text("{")
    with pytest.raises(InputError, match=r"comprehensive\.json: it cannot be read as JSON"):
        corpus.read()


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("nollysenti", {"en": 1010, "pcm": 1008}),
        ("redial", {"en": 899, "aave": 899}),
        ("intents", {"clinc150": 1200, "injongo": 1779}),
        ("hinglish", {"en": 1970, "hi-en": 1970}),
    ],
)
def test_the_real_files_match_their_pins_and_pass_the_checks(mirror, real_data, name, sizes):
    shutil.copytree(real_data / name, mirror.root)
    corpus = resolve_corpus(name)
    items = corpus.read().query("set_aside == ''")
    assert items["subset"].value_counts().to_dict() == sizes
    assert not any(finding.blocking for finding in failures(corpus).values())
    assert all(REASONING.is_correct(target, target) for target in items["target"])
