"""Made-up corpora and answers, in the shape of the real tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmd3_assets.corpora.taboo.corpus import TabooCorpus
from mmd3_assets.gate.corpus import Submission, judge_models
from mmd3_assets.gate.reasons import compared_with, verdict_reason
from mmd3_assets.gate.tables import Assessment, gap_tables, gate_table, words_of
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.tables import metrics_table


def make_items(subset, n, *, pairs=25, source="", train=0, targets=10**6):
    """Items are dealt to speaker pairs in turn. The last `train` are not in the test split."""
    numbers = range(n + train)
    return pd.DataFrame(
        {
            "clip_id": [f"{source or subset}-{i:05}" for i in numbers],
            "subset": subset,
            "split": ["test"] * n + ["train"] * train,
            "target": [f"word{i % targets}" for i in numbers],
            "text": [
                f"Describer: {subset}-{i} {'clue ' * (i % 9)}\nGuesser: [MASK]" for i in numbers
            ],
            "cluster": [f"{source or subset}-pair{i % pairs}" if pairs else "" for i in numbers],
            "source": source,
            "method": "rules" if source else "",
            "match": "exact",
            "partly_visible": False,
        }
    )


def make_answers(items, right, *, model="m", task="twp", tuned_on="", split="test"):
    """`right` is a count (the first so many items) or a flag for each item."""
    asked = items if split == "all" else items[items["split"] == "test"]
    correct = np.arange(len(asked)) < right if np.isscalar(right) else np.asarray(right, bool)
    return pd.DataFrame(
        {
            "model": model,
            "tuned_on": tuned_on,
            "subset": asked["subset"].to_numpy(),
            "task": task,
            "clip_id": asked["clip_id"].to_numpy(),
            "answer": np.where(correct, asked["target"], "other"),
            "status": "ok",
            "reason": "",
            "correct": correct,
            "unclear": False,
            "similarity": np.where(correct, 1.0, 0.25),
        }
    )


def unanswered(answers, rows, status):
    answers = answers.copy()
    answers.loc[list(rows), ["status", "correct", "similarity"]] = [status, False, np.nan]
    return answers


def version(name, day=1, *, family="family", **protocol):
    return ModelVersion(
        name=name,
        family=family,
        kind="hf",
        source=family,
        protocol=ModelProtocol(**protocol),
        registered_at=f"2026-01-{day:02}",
    )


def taboo(demonstration=False, layout="raw"):
    return TabooCorpus(
        name="generated", layout=layout, location="md3", native=(), demonstration=demonstration
    )


def evidence_of(items, answers, *, models=(), edits=None, demonstration=False):
    return Evidence(
        taboo(demonstration),
        pd.concat(items, ignore_index=True),
        pd.concat(answers, ignore_index=True) if answers else pd.DataFrame(),
        pd.DataFrame() if edits is None else edits,
        {model.name: model for model in models},
    )


def only(frame, **wanted):
    for column, value in wanted.items():
        frame = frame[frame[column] == value]
    assert len(frame) == 1, frame
    return frame.iloc[0]


def results_of(evidence, policy, signed_off=()):
    return judge_models(Submission(evidence, policy, signed_off))[0]


def gate_tables(evidence, policy, signed_off=()):
    """The `gate` table, and a row for each model."""
    results, words = results_of(evidence, policy, signed_off), words_of(evidence, policy)
    verdicts = [
        (
            r.model,
            r.verdict,
            verdict_reason(r, words),
            r.baseline,
            compared_with(r, words),
            r.regressed,
        )
        for r in results.values()
    ]
    columns = ["model", "verdict", "reason", "baseline", "compared", "regressed"]
    return {
        "decisions": gate_table(evidence, policy, results),
        "verdicts": pd.DataFrame(verdicts, columns=columns),
    }


@dataclass(frozen=True)
class Assessed(Assessment):
    decisions: pd.DataFrame


def assess(evidence, policy):
    results = results_of(evidence, policy)
    return Assessed(
        metrics=metrics_table(evidence, policy.support),
        results=results,
        decisions=gate_table(evidence, policy, results),
        **gap_tables(evidence, policy, results),
    )
