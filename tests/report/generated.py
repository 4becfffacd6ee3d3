"""A made-up corpus and answers with known rates, assessed by the real statistics."""

from datetime import date

import numpy as np
import pandas as pd

from mmd3_assets.corpora.labelled.rows import ITEMS
from mmd3_assets.files.frames import table
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.report.corpus.part import results_on
from mmd3_assets.report.page import render_report
from mmd3_assets.settings.models import Recipe
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.evidence import Evidence
from tests.corpora.labelled.builders import corpus_of
from tests.stats.builders import assess, taboo

TODAY = date(2030, 3, 1)
NATIVE = ("en-US", "en-IN", "en-NG")
REWRITES = {"en-MV": ("en-US", "dialect rules: ewave"), "en-TR": ("en-IN", "normalised by rules")}
RATES = {"en-US": 0.7, "en-IN": 0.5, "en-NG": 0.68, "en-MV": 0.65, "en-TR": 0.55}
_THINGS = ("kettle", "ladder", "night train", "compass", "paper lantern", "orchard", "anchor")
_EDITS = {
    "en-MV": [("zero_article", "62", "a thing", "thing"), ("tag", "165", "home.", "home, no?")],
    "en-TR": [("filler", "", "um, ", "")],
}


def corpus(size=120):
    """Items and edits: `size` test items and a tenth as many to train on, in five subsets."""
    items, edits = [], []
    for subset in NATIVE:
        for number in range(size + size // 10):
            text = (
                f"Describer: So, um, this is a thing that you find at home. Clue {number}. "
                f"It is from {subset}."
                + "\nGuesser: Is it a chair?\nDescriber: No, try again." * (number % 3)
                + "\nGuesser: [MASK]"
            )
            items.append(
                {
                    "clip_id": f"{subset[3:]}-{number:04}",
                    "subset": subset,
                    "split": "test" if number < size else "train",
                    "target": _THINGS[number % 7]
                    + str(number % 60 + number // size * (number % 2)),
                    "text": text,
                    "cluster": f"{subset}-{number % 23}",
                    "source": "",
                    "method": "",
                    "match": "exact",
                    "partly_visible": number % 11 == 0,
                }
            )
    for subset, (source, method) in REWRITES.items():
        for number, item in enumerate([item for item in items if item["subset"] == source]):
            text = item["text"]
            for feature, ewave, before, after in _EDITS[subset][: 1 + number % 2]:
                text = text.replace(before, after)
                edits.append((item["clip_id"], subset, feature, ewave, 0, before, after))
            items.append(
                item | {"subset": subset, "source": source, "method": method, "text": text}
            )
    columns = ["clip_id", "subset", "feature", "ewave", "turn", "before", "after"]
    return pd.DataFrame(items), pd.DataFrame(edits, columns=columns)


def answers(items, model, rates=RATES, *, tasks=("twp", "tws"), tuned_on="", seed=0):
    """Each subset in `rates` gets exactly that share of its test items right."""
    random, cells = np.random.default_rng(seed), []
    for subset, rate in rates.items():
        asked = items[(items["subset"] == subset) & (items["split"] == "test")]
        for task in tasks:
            correct = random.permutation(len(asked)) < round(rate * len(asked))
            guesses = [f"guess {number}" for number in random.integers(5000, size=len(asked))]
            answer = np.where(correct, asked["target"], guesses)
            cells.append(
                asked[["subset", "clip_id"]].assign(
                    model=model,
                    tuned_on=tuned_on,
                    task=task,
                    raw=[f"Answer: {text}" for text in answer],
                    answer=answer,
                    status="ok",
                    reason="",
                    correct=correct,
                    similarity=np.where(correct, 1, random.uniform(0, 0.6, len(asked))),
                )
            )
    return pd.concat(cells, ignore_index=True)


def version(name, *, family="", kind="hf", day=1, **protocol):
    return ModelVersion(
        name=name,
        family=family or name,
        kind=kind,
        source=f"example/{family or name}",
        revision="0123abcd" * 5,
        protocol=ModelProtocol(**protocol),
        registered_at=f"2030-01-{day:02}T00:00:00",
    )


def evidence_of(items, edits, cells, versions=(), demonstration=False, layout="raw"):
    predictions = pd.concat(cells, ignore_index=True) if cells else pd.DataFrame()
    return Evidence(
        taboo(demonstration, layout), items, predictions, edits, {v.name: v for v in versions}
    )


def report_data(evidence, policy=None, **others):
    policy = policy or GatePolicy()
    tables = {"items": evidence.items, "games": pd.DataFrame(), "stats": pd.DataFrame()}
    given = {"today": TODAY, "tables": tables} | others
    return ReportData(
        evidence=evidence, assessment=assess(evidence, policy), policy=policy, **given
    )


def page_of(data):
    return render_report(results_on(data))


def labelled_data(folder, rows, *, tuned=False, models=None):
    """A labelled file's report data. `rows` has the answers of the model m, or `models` has all.

    Tuned, those are its adapter's answers, and untuned it gets 55% right.
    """
    corpus = corpus_of(folder, rows.drop(columns="answer"))
    items = table(corpus.read().assign(source="", method="", task=corpus.task), ITEMS)

    def cell(model, said, tuned_on=""):
        return items[["subset", "task", "clip_id"]].assign(
            model=model,
            tuned_on=tuned_on,
            answer=np.asarray(said),
            raw="",
            status="ok",
            reason="",
            correct=np.asarray(said == rows["label"]),
        )

    cells = [cell(model, said) for model, said in (models or {"m": rows["answer"]}).items()]
    versions = {}
    if tuned:
        is_right = rows.groupby("variety").cumcount() % 20 >= 9
        untuned = cell("m", rows["label"].where(is_right, "other"))
        cells = [untuned, cell("m", rows["answer"], "en-US+en-IN")]
        versions = {"m": version("m", tuning=Recipe(preset="parity"))}
    return report_data(
        Evidence(corpus, items, pd.concat(cells), None, versions),
        corpus.policy,
        tables=_sizes(items),
    )


def _sizes(items):
    columns = ["train", "valid", "test", "paired", "clusters", "labels", "set_aside", "words"]
    return {"stats": items[["subset"]].drop_duplicates().assign(**dict.fromkeys(columns, 0))}
