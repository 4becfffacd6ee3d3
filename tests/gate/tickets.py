"""One table that is a corpus, its answers and an audit's decisions at once, judged both ways."""

import numpy as np
import pandas as pd

from mmd3_assets import audit_decisions
from mmd3_assets.corpora.labelled.rows import ITEMS
from mmd3_assets.files.frames import table
from mmd3_assets.stats.evidence import Evidence
from tests.audit.generated import RECORDED
from tests.corpora.labelled.builders import corpus_of
from tests.stats.builders import results_of

LABELS = np.array(["parcel", "invoice", "password"])
AS_AUDIT = ("--gate", "--slice-source=profile", "--consent=terms")
AS_AUDIT += ("--predicted-column=answer", "--reviewed-column=label")
CODES = {"pass": 0, "block": 3, "review": 4}


def tickets(n, *, wrong=(), lost=(), gained=(), varieties=("en-US", "en-IN"), **columns):
    """Pairs by number: wrong on both sides, only in the second variety, and only in the first."""
    number, sides = np.arange(n), []
    label = np.asarray(columns.pop("label", LABELS[number % 3]))
    for variety, errors in zip(varieties, (gained, lost), strict=True):
        is_wrong = np.isin(number, [*wrong, *errors])
        side = {
            "id": [f"{variety}/{i}" for i in number],
            "pair_id": [f"p{i}" for i in number],
            "variety": variety,
            "text": [f"Message {i}, as {variety} puts it." for i in number],
            "label": label,
            "answer": np.where(is_wrong, np.where(label == "parcel", "invoice", "parcel"), label),
        }
        sides.append(pd.DataFrame(side | columns))
    return pd.concat(sides, ignore_index=True)


def by_gate(rows, folder, **settings):
    """What an import of these answers gives, without the store."""
    corpus = corpus_of(folder, rows.drop(columns="answer"))
    read = corpus.read()
    items = table(read.assign(source="", method="", task=corpus.task), ITEMS)
    answers = items[["subset", "task", "clip_id"]].assign(
        model="m",
        tuned_on="",
        answer=rows["answer"].to_numpy(),
        status=np.where(rows["answer"] == "", "refused", "ok"),
        reason="",
        correct=(rows["answer"] == rows["label"]).to_numpy(),
    )
    policy = corpus.policy.model_copy(update=settings)
    return results_of(Evidence(corpus, items, answers, None, {}), policy)["m"]


def by_audit(rows, **settings):
    columns = {"predicted": "answer", "reviewed": "label"}
    return audit_decisions(rows, columns=columns, **RECORDED, **settings)._gate
