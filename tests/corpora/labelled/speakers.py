"""A test set with no variety, a model that one word confuses, and people who fill in sheets."""

import json

import pandas as pd

from mmd3_assets.gate.tables import restored
from mmd3_assets.storage import Store

TEAMS = ("billing", "delivery", "account")
CONFUSING = "kindly"
ROUTER = f"""
def route(questions):
    return [
        "billing" if "{CONFUSING}" in q.text or "tricky" in q.text
        else next((team for team in q.choices if team in q.text), "billing")
        for q in questions
    ]
"""
MODEL = "--model=python:router:route@1"


def requests(n=240):
    return pd.DataFrame(
        {"text": f"i need the {TEAMS[i % 3]} team for order {1000 + i}", "label": TEAMS[i % 3]}
        for i in range(n)
    )


def set_up(project, rows=None):
    (requests() if rows is None else rows).to_csv(project.folder / "tickets.csv", index=False)
    (project.folder / "router.py").write_text(ROUTER)
    return project


def drawn(project, name="sheet.csv", *flags, variety="en-IN"):
    project("export", "sheet", "--corpus=tickets.csv", f"--variety={variety}", "-o", name, *flags)
    read = pd.read_excel if name.endswith(".xlsx") else pd.read_csv
    return read(project.folder / name, dtype="str", keep_default_na=False)


def filled(sheet, *, ending="please", writers=10):
    names = [f"writer {number % writers}" for number in range(len(sheet))]
    return sheet.assign(text=sheet["original"] + " " + ending, writer=names)


def save(project, sheet, name="sheet.csv"):
    sheet.to_csv(project.folder / name, index=False)
    return f"--pairs={name}"


def result_of(project):
    """The stored result of the home's one model on its one corpus."""
    store = Store(project.home / "store")
    corpus = json.loads((project.home / "store/records/home/corpus.json").read_text())["name"]
    (result,) = restored(
        store.tables.read(store.tables.manifest((corpus, "gate")), "results")
    ).values()
    return result
