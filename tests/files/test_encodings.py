"""A text file is UTF-8, or what its mark or its user says. Nothing is guessed."""

import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmd3_assets import InputError, audit_decisions, load_items
from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.games import read_raw
from mmd3_assets.rewrites.outcomes import RewriteOutcome
from mmd3_assets.rewrites.supplied import read_rewrites
from tests.audit.generated import RECORDED

reuses_file = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
TICKETS = pd.DataFrame(
    {
        "id": f"{variety}-{number}",
        "variety": variety,
        "text": f"The café charged me £{number} in {variety}",
        "label": ["refund", "réclamation"][number % 2],
    }
    for variety in ("en-US", "en-IN")
    for number in range(4)
)
DECISIONS = TICKETS.assign(predicted=TICKETS["label"], reviewed=TICKETS["label"])


def as_given(clip_id, text):
    return RewriteOutcome(text)


def saved(rows, path, encoding="cp1252"):
    rows.to_csv(path, index=False, encoding=encoding)
    return path


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "“Soufflé”…"),
        ("cp1250", "Zażółć gęślą jaźń"),
        ("cp1251", "где мой заказ"),
        ("shift_jis", "注文はどこ"),
        ("utf-16-le", "plain"),
        ("utf-16-be", "café"),
        ("utf-32-le", "₹5"),
    ],
)
def test_a_file_without_a_mark_is_refused_until_its_encoding_is_named(read, encoding, text):
    content = f"id,label\n1,{text}\n".encode(encoding)
    with pytest.raises(InputError, match=r"table\.csv, row [12]: .*--encoding"):
        read(content)
    assert read(content, encoding=encoding).rows["label"].tolist() == [text]


@pytest.mark.parametrize("named", ["", "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_decides(read, encoding, named):
    content = "\ufeffid,label\n1,₹5\n".encode(encoding)
    assert read(content, encoding=named).rows["label"].tolist() == ["₹5"]


@reuses_file
@given(
    texts=st.lists(st.text('a₹",\n', min_size=1, max_size=6), min_size=1, max_size=6),
    line_end=st.sampled_from(["\n", "\r\n"]),
    mark=st.sampled_from(["", "\ufeff"]),
    data=st.data(),
)
def test_a_stray_byte_is_named_by_its_row(read, texts, line_end, mark, data):
    at = data.draw(st.integers(0, len(texts) - 1))
    rows = pd.DataFrame({"id": range(len(texts)), "label": texts})
    rows.loc[at, "label"] += "?" + texts[0]
    as_csv = rows.to_csv(index=False, lineterminator=line_end)
    as_lines = "".join(json.dumps(row) + line_end for row in rows.to_dict("records"))
    for text, row in ((as_csv, at + 2), (as_lines, at + 1)):
        with pytest.raises(InputError, match=f"row {row}: "):
            read((mark + text).encode().replace(b"?", b"\x92"))


def test_utf8_is_not_garbled_by_an_encoding_that_was_named_for_another_file(read):
    with pytest.raises(InputError, match="--encoding utf-8"):
        read("id,label\n1,₹5\n", encoding="cp1252")
    assert len(read("id,label\n1,plain\n", encoding="cp1252").rows) == 1


@pytest.mark.parametrize("name", ["ansi-ish", "hex", "undefined"])
def test_an_unknown_encoding_is_refused_by_name(project, name):
    saved(TICKETS, project.folder / "t.csv")
    for command in (("build", "--corpus=t.csv"), ("audit", "t.csv", "--output=out")):
        assert name in project(*command, "--encoding", name, expect=2).err
    project.settings(f'[corpora.t]\nfile = "t.csv"\nencoding = "{name}"')
    assert "line 3" in project("build", "--corpus=t", expect=2).err


def test_a_corpus_remembers_its_encoding_beside_its_columns(project):
    rows = TICKETS.rename(columns={"text": "body"})
    path = saved(rows, project.folder / "t.csv")
    refusal = project("build", "--corpus=t.csv", "--column=text=body", expect=2).err
    assert "t.csv, row 2" in refusal and "--encoding" in refusal
    project("build", "--corpus=t.csv", "--column=text=body", "--encoding=Windows-1252")
    for flags in ((), ("--corpus=t.csv",), ("--column=text=body",)):
        assert set(project.table("items", *flags)["text"]) == set(TICKETS["text"])
    saved(rows, path, "utf-8")
    project("build", expect=2)
    assert set(project.table("items", "--encoding=utf-8")["text"]) == set(TICKETS["text"])


def test_the_settings_and_python_name_an_encoding(project):
    path = saved(TICKETS, project.folder / "t.csv")
    project.settings('[corpora.t]\nfile = "t.csv"\nencoding = "cp1252"')
    assert set(project.table("items", "--corpus=t")["text"]) == set(TICKETS["text"])
    project("build", "--corpus=t", "--encoding=cp1250", expect=2)
    items = load_items(path, encoding="cp1252", home=project.home)
    assert set(items["text"]) == set(TICKETS["text"])


def test_games_and_rewrites(tmp_path):
    talk = "Ada: You drink it in a café.\nBen: Coffee?"
    games = pd.DataFrame(
        [{"id": "g", "variety": "en-US", "target": "coffee", "conversation": talk}]
    )
    path = saved(games.assign(clip_id="g"), tmp_path / "games.csv")
    with pytest.raises(InputError, match="row 2"):
        resolve_corpus(str(path))
    raw = read_raw(resolve_corpus(str(path), "cp1252"), "en-US")
    assert "café" in raw["utterances"]["text"][0]
    with pytest.raises(InputError, match="row 2"):
        read_rewrites(path, "en-XX", {"g": talk}, as_given)
    assert set(read_rewrites(path, "en-XX", {"g": talk}, as_given, "cp1252")) == {"g"}


@pytest.mark.parametrize("of_corpus", ["utf-8", "cp1252"])
def test_imported_answers_whatever_the_corpus_is_in(project, of_corpus):
    saved(TICKETS, project.folder / "t.csv", of_corpus)
    saved(TICKETS[["id"]].assign(answer=TICKETS["label"]), project.folder / "a.csv")
    command = ("import", "a.csv", "--corpus=t.csv", "--model=m")
    project(*command, "--encoding=cp1252")
    assert project.table("predictions")["correct"].tolist() == [True] * len(TICKETS)
    assert "a.csv, row 3" in project(*command, expect=2).err


def test_an_audit_its_votes_and_its_own_queue(project):
    saved(DECISIONS.drop(columns=["reviewed", "label"]), project.folder / "d.csv")
    votes = pd.concat(TICKETS[["id", "label"]].assign(reviewer=name) for name in ("Zoé", "Ada"))
    saved(votes, project.folder / "v.csv")
    command = ("audit", "d.csv", "--output=out", "--reviews=v.csv")
    assert "d.csv, row 2" in project(*command, expect=2).err
    project(*command, "--encoding=cp1252")
    project("audit", "d.csv", "--output=out", "--reviews=out/kept_votes.csv")
    kept = pd.read_csv(project.folder / "out/kept_votes.csv")
    assert set(kept["reviewer"]) == {"Zoé", "Ada"} and set(kept["label"]) == set(TICKETS["label"])


def test_a_log(tmp_path):
    lines = (
        {"doc_id": at, "doc": row, "filtered_resps": ["a"], "acc": 1}
        for at, row in enumerate(TICKETS.to_dict("records"))
    )
    text = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    for encoding in ("cp1252", "utf-16-le"):
        (path := tmp_path / "samples.jsonl").write_text(text, encoding)
        with pytest.raises(InputError, match=r"samples\.jsonl, row 1: .*--encoding"):
            audit_decisions(path, **RECORDED)
        assert audit_decisions(path, encoding=encoding, **RECORDED).rates["n"].sum() == len(TICKETS)
