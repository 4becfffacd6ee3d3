import json

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def accuracy(project):
    return project.table("metrics").query("metric == 'accuracy'").set_index("subset")


def test_exported_questions_come_back_as_a_model(sample):
    questions = sample.table("questions", "--subset", "en-NG")
    assert "[MASK]" in json.loads(questions["messages"][0])[0]["content"]
    answered = questions.merge(sample.table("items")[["clip_id", "subset", "target"]])
    answered["answer"] = "**" + answered.pop("target").str.upper() + "**."
    answered.to_excel(sample.folder / "answers.xlsx", index=False)
    sample("import", "answers.xlsx", "--model", "Our model (v2)")
    cells = accuracy(sample)[["model", "task", "value"]].values.tolist()
    assert cells == [["Our model (v2)", "twp", 1], ["Our model (v2)", "tws", 1]]


def test_missing_answers_never_raise_a_score_or_replace_a_full_cell(sample):
    file = sample.answers({"en-US": 20})
    whole = pd.read_csv(file)
    whole[:20].to_csv(sample.folder / "part.csv", index=False)
    assert whole["clip_id"][20] in sample("import", "part.csv", "--model", "m").err
    assert accuracy(sample).loc["en-US", ["value", "partial"]].tolist() == [20 / len(whole), True]
    sample("import", file, "--model", "m")
    whole[:5].to_csv(sample.folder / "part.csv", index=False)
    assert "was kept" in sample("import", "part.csv", "--model", "m").err
    assert accuracy(sample).loc["en-US", ["value", "partial"]].tolist() == [20 / len(whole), False]


def test_a_refused_file_stores_nothing(sample):
    (sample.folder / "a.csv").write_text("clip_id,subset,task,answer\nunheard-of,en-US,twp,Kite\n")
    assert "unheard-of" in sample("import", "a.csv", "--model", "m", expect=2).err
    assert sample("models", "list").out == ""


def test_answers_to_a_changed_question_are_left_out(project):
    def write_games(first_clue):
        clues = [first_clue, *(f"Clue {n}." for n in range(1, 12))]
        rows = [
            (f"g{n}", "en-GB", "Kite", f"Describer: {c}\nGuesser: Kite")
            for n, c in enumerate(clues)
        ]
        frame = pd.DataFrame(rows, columns=["id", "variety", "target", "conversation"])
        frame.to_csv(project.folder / "games.csv", index=False)

    write_games("It flies.")
    items = project.table("items", "--corpus", "games.csv")
    items.assign(task="twp", answer="Kite").to_csv(project.folder / "a.csv", index=False)
    project("import", "a.csv", "--model", "m")
    write_games("It has a tail.")
    assert sorted(project.table("predictions")["clip_id"]) == sorted(items["clip_id"][1:])
    assert not project.table("checks").set_index("check").loc["answers_current", "passed"]


def test_reviews_of_errors_reach_the_error_table(sample):
    sample("import", sample.answers({"en-US": 5}), "--model", "m")
    sample("errors", "sheet", "--output", "sheet.csv")
    sheet = pd.read_csv(sample.folder / "sheet.csv").assign(label="AD+CC", reviewer="first")
    sheet.to_csv(sample.folder / "sheet.csv", index=False)
    sample("errors", "import", "sheet.csv")
    counts = sample.table("errors").set_index("error_type")["count"]
    assert (counts["AD"], counts["CC"], counts["PF"]) == (30, 30, 0)
    assert "Ambiguous description" in (sample.home / "store/files/reports/sample.html").read_text()


def test_the_papers_counts_on_the_published_corpus(project, real_data):
    project("build", "--corpus", real_data / "mmd3-published")
    shown = project("import", project.answers({"en-US": 211, "en-IN": 73}), "--model", "gpt-4").out
    assert accuracy(project)["value"].tolist() == pytest.approx([0.678, 0.456], abs=5e-4)
    assert "67.8" in shown
    project("gate", expect=3)

    project("import", project.answers({"en-US": 232, "en-IN": 119}, "tws"), "--model", "llama")
    project.settings('[gate]\nvarieties = ["en-IN"]')
    narrow = ("--model", "llama", "--margin", "0.05")
    project("gate", *narrow, expect=4)
    signed = ("--by", "Release owner", "--reason", "A small pilot.", "--expires", "2999-01-01")
    project("sign-off", *narrow, *signed)
    assert "A small pilot." in project("gate", *narrow).out
    project("sign-off", "--model", "gpt-4", *signed, expect=2)
    project("gate", expect=3)
