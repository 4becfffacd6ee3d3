import pandas as pd
import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.files.writing import render_table
from mmd3_assets.pipeline.answer_files import read_answers

SPLITS = {"a": "test", "b": "test", "7": "test", "t": "train"}
QUESTIONS = pd.DataFrame(
    {"clip_id": c, "subset": s, "task": t, "split": split, "question_hash": f"f{c}{t}{s}".lower()}
    for s in ("en-US", "en-IN")
    for t in ("twp", "tws")
    for c, split in SPLITS.items()
)


@pytest.fixture
def read(tmp_path):
    def read(*lines, header="clip_id,subset,task,answer"):
        path = tmp_path / "answers.csv"
        path.write_text("\n".join([header, *lines]) + "\n")
        return read_answers(path, QUESTIONS)

    return read


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx"])
def test_exported_questions_with_an_answer_column(tmp_path, form):
    filled = QUESTIONS.assign(messages='[{"content": "a,\\n b"}]', answer="None")
    path = tmp_path / f"answers.{form}"
    path.write_bytes(render_table(filled, form))
    answers, notices = read_answers(path, QUESTIONS)
    assert answers.equals(filled.assign(status="ok")[list(answers.columns)])
    assert notices == []


def test_spelling_of_subset_and_task_is_forgiven(read):
    answers, notices = read("a,EN_us,TWP,x", "b,en us,twp,y", "7,en-US,Twp,z", "t,en-us,twp,w")
    assert answers[["subset", "task"]].drop_duplicates().to_numpy().tolist() == [["en-US", "twp"]]
    assert answers["clip_id"].tolist() == ["a", "b", "7", "t"]
    assert notices == []


def test_an_empty_answer_is_kept_and_an_exact_duplicate_counts_once(read):
    answers, notices = read("a,en-US,twp,x", "b,en-US,twp,", "7,en-US,twp,z", "a,en_us,twp,x")
    assert answers["answer"].tolist() == ["x", "", "z"]
    assert "counted once: row 5 'a'" in notices[0]
    assert "the worst score: row 3 'b'" in notices[1]


def test_status_and_hash_may_be_blank(read):
    header = "clip_id,subset,task,answer,status,question_hash"
    answers, _ = read("a,en-US,twp,,Refused,", "b,en-US,twp,y,,FBTWPEN-US", header=header)
    assert answers["status"].tolist() == ["refused", "ok"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["a,en-US,twp,x,,", "zz,en-US,twp,x,,"], "Unknown ids.*row 3 'zz'"),
        (["a,en-US,twp,x,,", "b,en-US,twp,x,,", "a,en-US,twp,y,,"], "Dupl.*row 2 'a'.*row 4 'a'"),
        (["a,en-US,twp,x,,other"], "another corpus's questions.*row 2 'a'.*--corpus"),
        (["a,en-US,twp,x,,", "a,en-US,twp,x,,other"], "another corpus's questions.*row 3"),
        (["zz,en-US,twp,x,,h", "a,en-US,twp,x,,h"], "Unknown ids.*'zz'.*another corpus.*'a'"),
        (["a,en-GB,twp,x,,"], "row 2: subset 'en-GB' is not one of en-US, en-IN"),
        (["a,en-US,pick,x,,"], "row 2: task 'pick' is not one of twp, tws"),
        (["a,en-US,twp,x,done,"], "row 2: status 'done' is not one of ok"),
        ([",en-US,twp,x,,"], "row 2: clip_id is empty"),
        ([f"z{n},en-US,twp,x,," for n in range(30)], "and 22 more"),
    ],
)
def test_bad_answers_are_named(read, lines, message):
    with pytest.raises(InputError, match=rf"answers\.csv.*{message}"):
        read(*lines, header="clip_id,subset,task,answer,status,question_hash")
