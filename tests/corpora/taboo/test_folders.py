import json
import re
import shutil

import pytest
from pandas.testing import assert_frame_equal

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.corpus import TabooCorpus
from mmd3_assets.corpora.taboo.folders import sample_folder
from mmd3_assets.corpora.taboo.games import read_published
from mmd3_assets.corpora.taboo.subsets import stats_table
from mmd3_assets.errors import InputError
from tests.corpora.taboo.builders import build, raw_tables, write_locale

TEXT = "Describer: It boils water.\nGuesser: [MASK]"


def test_built_in_names_resolve_without_files(monkeypatch, tmp_path):
    monkeypatch.setenv("MMD3_CACHE", str(tmp_path / "cache"))
    published = resolve_corpus("published")
    assert published.subsets == ("en-US", "en-IN", "en-NG", "en-MV", "en-TR")
    assert TabooCorpus.model_validate_json(published.model_dump_json()) == published
    assert [resolve_corpus(name).demonstration for name in ("sample", "md3")] == [True, False]
    assert not (tmp_path / "cache").exists()


def test_a_copy_of_the_sample_is_still_a_demonstration(tmp_path):
    assert resolve_corpus(str(shutil.copytree(sample_folder(), tmp_path / "copy"))).demonstration


def test_a_folder_has_the_locales_that_are_there_and_a_name_of_its_own(tmp_path, monkeypatch):
    one = resolve_corpus(str(write_locale(tmp_path / "a" / "My data", "en_ke")))
    other = resolve_corpus(str(write_locale(tmp_path / "b" / "My data")))
    assert (one.native, other.native) == (("en-KE",), ("en-US",))
    assert re.fullmatch("my_data_[0-9a-f]{8}", one.name)
    assert one.name != other.name
    monkeypatch.chdir(tmp_path / "a")
    assert resolve_corpus("My data/") == one


def test_only_won_word_games_are_judged(tmp_path):
    games, items = build(write_locale(tmp_path))
    assert len(games) == len(items) == 40
    assert games.iloc[0].tolist() == [
        *["m0x_r02_s0_p000", "en-US", "Kettle", "kept", "", "Speaker1", 12500, "exact", ""]
    ]
    assert items["cluster"].nunique() == 8


@pytest.mark.parametrize(
    "saving",
    [
        {"encoding": "utf-8-sig", "line_end": "\r\n"},
        {"delimiter": ","},
        {"delimiter": ";", "encoding": "cp1252", "suffix": "csv"},
        {"encoding": "utf-16", "suffix": "txt"},
    ],
)
def test_files_saved_by_a_spreadsheet_give_the_same_tables(tmp_path, saving):
    tables = raw_tables()
    for rows in tables.values():
        rows[0] = [title.upper() for title in rows[0]]
    for row in tables["transcripts"][1:]:
        row[2] = f"{row[2]:,}"
    folder = write_locale(tmp_path / "saved", tables=tables, **saving)
    saved = build(folder, encoding="cp1252" if saving.get("encoding") == "cp1252" else "")
    for ours, theirs in zip(build(write_locale(tmp_path / "clean")), saved, strict=True):
        assert_frame_equal(ours, theirs)


@pytest.mark.parametrize("part", ["prompts", "transcripts", "speakers"])
class TestDamage:
    def test_a_missing_file(self, tmp_path, part):
        (write_locale(tmp_path) / f"{part}_en_us.tsv").unlink()
        with pytest.raises(InputError, match=f"{part}_en_us.tsv is missing"):
            resolve_corpus(str(tmp_path))

    def test_a_missing_column(self, tmp_path, part):
        tables = raw_tables()
        title = tables[part][0][-1]
        tables[part] = [row[:-1] for row in tables[part]]
        with pytest.raises(InputError, match=f"{part}_en_us.tsv.*{title} is missing"):
            build(write_locale(tmp_path, tables=tables))

    @pytest.mark.parametrize("past_the_row", [0, 6])
    def test_a_cut(self, tmp_path, part, past_the_row):
        path = write_locale(tmp_path) / f"{part}_en_us.tsv"
        content = path.read_bytes()
        path.write_bytes(content[: content.index(b"\n", len(content) // 2) + 1 + past_the_row])
        with pytest.raises(InputError, match=rf"{part}_en_us.tsv, row \d+: .*cut off"):
            build(tmp_path)


def test_a_lost_transcript_or_a_selection_of_games_is_no_cut(tmp_path):
    tables = raw_tables(matches=20)
    tables["transcripts"] = tables["transcripts"][:-9]
    assert build(write_locale(tmp_path, tables=tables))[0]["reason"].iloc[-1] == "no_transcript"
    tables["prompts"] = tables["prompts"][:60:3]
    assert set(build(write_locale(tmp_path, tables=tables))[0]["status"]) == {"kept"}


@pytest.mark.parametrize(
    ("part", "column", "value", "cause"),
    [
        ("prompts", 0, "m0x_r02_s0_p000", "is also in row 2"),
        ("prompts", 2, "", "is empty"),
        ("transcripts", 2, "soon", "not a whole number"),
        ("transcripts", 3, "", "speaker_id is empty"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, part, column, value, cause):
    tables = raw_tables()
    tables[part][2][column] = value
    with pytest.raises(InputError, match=f"{part}_en_us.tsv, row 3: .*{cause}"):
        build(write_locale(tmp_path, tables=tables))


def test_what_is_no_corpus_gets_directions(tmp_path):
    inner = write_locale(tmp_path / "inner")
    for text, message in [
        ("md4", "Give sample, md3, published"),
        ("", "There is no corpus"),
        (tmp_path, f"Did you mean {inner}"),
        (inner / "prompts_en_us.tsv", "Give its folder"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            resolve_corpus(str(text))
    with pytest.raises(InputError, match="Keep one"):
        resolve_corpus(str(write_locale(inner, suffix="csv")))


def test_the_published_layout_is_read_as_it_is(tmp_path):
    for split in ("train", "valid", "test"):
        (tmp_path / split).mkdir()
        record = {"clip_id": f"pair_{split}", "transcript": TEXT, "target_word": "Tea kettle"}
        columns = {name: {"0": value, "1": "lost"} for name, value in record.items()}
        columns["transcript"] = {"0": TEXT + "\n", "1": None}
        (tmp_path / split / "en_mv.jsonl").write_text(json.dumps(columns))
        for name in ("en_us", "en_ng" if split == "train" else "ng_eng"):
            (tmp_path / split / f"{name}.jsonl").write_text(json.dumps([record]))
    corpus = resolve_corpus(str(tmp_path))
    assert (corpus.native, corpus.derived) == (("en-US", "en-NG"), {"en-MV": "en-US"})
    items = read_published(corpus, "en-MV")
    assert items["split"].tolist() == ["train", "valid", "test"]
    assert items[["text", "cluster", "source"]].iloc[0].tolist() == [TEXT, "pair", "en-US"]
    assert stats_table(items).iloc[0].tolist() == ["en-MV", 1, 1, 1, 2, 6, 0, 3, 4]

    (tmp_path / "test" / "en_us.jsonl").write_text(json.dumps([record])[:-9])
    with pytest.raises(InputError, match="cut off"):
        read_published(corpus, "en-US")
