import io

import pandas as pd
import pytest

READERS = {
    "csv": lambda file: pd.read_csv(file, dtype=str),
    "jsonl": lambda file: pd.read_json(file, lines=True, dtype=False),
    "parquet": pd.read_parquet,
}


@pytest.mark.slow
def test_questions_are_the_same_in_many_pieces_as_in_one(sample, monkeypatch):
    whole = sample.table("questions", "--subset=en-US")
    monkeypatch.setattr("mmd3_assets.pipeline.stages.questions._PIECE_CHARACTERS", 10_000)
    for format, read in READERS.items():
        written = sample("export", "questions", "--subset=en-US", f"--format={format}").data
        assert read(io.BytesIO(written)).to_dict() == whole.to_dict()


def test_a_format_that_holds_every_question_has_a_limit(sample, monkeypatch):
    monkeypatch.setattr("mmd3_assets.cli.export_files.MOST_HELD_BYTES", 1000)
    assert "csv, jsonl or parquet" in sample("export", "questions", "--output=q.xlsx", expect=2).err
    assert not (sample.folder / "q.xlsx").exists()


def test_the_list_of_models_cannot_steer_a_terminal(project):
    project("models", "add", "openai:small", "--family", "red\x1b[31m")
    assert "red [31m" in project("models", "list").out
