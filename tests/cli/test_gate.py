"""Evidence that has gone missing must never look like a pass."""

import pandas as pd
import pytest

from tests.scripted_openai import ScriptedOpenAI

ROWS = [
    (f"{variety}{n}x", variety, "Kite", f"Describer: Clue {n}.\nGuesser: Kite")
    for variety in ("en-GB", "en-KE")
    for n in range(90)
]


def write_games(project, rows):
    frame = pd.DataFrame(rows, columns=["id", "variety", "target", "conversation"])
    frame.to_csv(project.folder / "games.csv", index=False)


@pytest.fixture
def passing(project):
    write_games(project, ROWS)
    questions = project.table("questions", "--corpus", "games.csv")
    questions.assign(answer="Kite").to_csv(project.folder / "answers.csv", index=False)
    project("import", "answers.csv", "--model", "m")
    project("gate")
    return project


@pytest.mark.slow
def test_a_task_whose_candidates_changed_needs_review(passing):
    write_games(
        passing, [("en-GB0x", "en-GB", "Oar", "Describer: Clue 0.\nGuesser: Oar"), *ROWS[1:]]
    )
    passing.settings("[gate]\nmargin = 0.5")
    assert "answers_current" in passing("gate", expect=4).err


@pytest.mark.slow
def test_a_variety_with_no_kept_game_needs_review(passing):
    write_games(passing, [*ROWS, ("lone", "en-JM", "Kite", "Describer: Nobody guesses.")])
    assert "en-JM" in passing("gate", expect=4).out


@pytest.mark.slow
def test_reading_results_never_pays_for_a_rewrite(passing, monkeypatch):
    passing.settings('[rewrites.plain]\nsource = "en-KE"\nmodel = "openai:chat"')
    with ScriptedOpenAI() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert "`mmd3 build` asks openai:chat" in passing("export", "stats").err
        passing("gate")
    assert server.chats == []
