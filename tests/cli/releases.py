"""Two small corpora of pairs as a suite, and stand-in models for them."""

import pandas as pd

from tests.corpora.labelled.builders import TEAMS, tickets

OTHER_TEAM = dict(zip(TEAMS, reversed(TEAMS), strict=True))
CORPORA = {"chat": tickets(200), "mail": tickets(200, ("en", "pcm"))}
SETTINGS = """
corpora.chat.file = "chat.csv"
corpora.mail.file = "mail.csv"
suites.launch.corpora = ["chat", "mail"]
suites.gentle = { corpora = ["chat", "mail"], advisory = ["mail"] }
"""
SIGNED = ("--by", "Release owner", "--reason", "A small pilot.", "--expires", "2999-01-01")


def set_up(project, more=""):
    for name, rows in CORPORA.items():
        rows.to_csv(project.folder / f"{name}.csv", index=False)
    project.settings(SETTINGS + more)
    return project


def answers(corpus, *, wrong=(), lost=(), gained=()):
    """Pairs by number: wrong on both sides, only in the variety, and only in the reference."""
    rows = CORPORA[corpus]
    number, is_reference = rows["pair_id"].str[1:].astype(int), rows.index < 200
    is_wrong = number.isin(wrong) | number.isin(gained).where(is_reference, number.isin(lost))
    return pd.DataFrame(
        {
            "corpus": corpus,
            "subset": rows["variety"],
            "task": "classify",
            "id": rows["id"],
            "answer": rows["label"].mask(is_wrong, rows["label"].map(OTHER_TEAM)),
        }
    )


def everywhere(**errors):
    return [answers(corpus, **errors) for corpus in CORPORA]


def bring(project, model, frames, *flags):
    pd.concat(frames).to_csv(project.folder / "answers.csv", index=False)
    return project("import", "answers.csv", "--model", model, *flags)


def words(text):
    return " ".join(text.split())


def right_label(call):
    return next(team for team in TEAMS if f"about {team}" in call.text)
