"""Decisions and votes with known properties."""

import numpy as np
import pandas as pd

RECORDED = {"slice_source": "chosen by the customer", "consent": "terms of service"}


def random_decisions(rows=900, labels=("a", "b", "c"), slices=("en-US", "en-IN"), seed=0):
    random = np.random.default_rng(seed)
    reviewed = random.choice(labels, rows)
    return pd.DataFrame(
        {
            "id": [f"d{number}" for number in range(rows)],
            "audit_slice": random.choice(slices, rows),
            "reviewed": reviewed,
            "predicted": np.where(random.random(rows) < 0.7, reviewed, random.choice(labels, rows)),
            "confidence": random.uniform(0.3, 1, rows).round(2),
        }
    )


def counted(confusions):
    """Rows from {slice: {"reviewed>predicted": count}}."""
    rows = [
        (name, *cell.split(">"))
        for name, cells in confusions.items()
        for cell, count in cells.items()
        for _ in range(count)
    ]
    frame = pd.DataFrame(rows, columns=["audit_slice", "reviewed", "predicted"])
    return frame.assign(id=[f"d{number}" for number in frame.index])


def binary(rows=2000, missed=0.1):
    """Two labels with `rows` each. The model misses a tenth of "ok", and `missed` of "spam"."""
    misses, alarms = round(rows * missed), rows // 10
    return {
        "spam>spam": rows - misses,
        "spam>ok": misses,
        "ok>ok": rows - alarms,
        "ok>spam": alarms,
    }


def votes(*cast, **columns):
    """Each vote as "id reviewer label", with an optional policy version and "!" to adjudicate."""
    rows = [(*vote.rstrip("!").split(), "")[:4] for vote in cast]
    frame = pd.DataFrame(rows, columns=["id", "reviewer", "label", "policy_version"])
    return frame.assign(adjudicated=[vote.endswith("!") for vote in cast], **columns)


def row(table, audit_slice, metric, label=""):
    return table.set_index(["audit_slice", "label", "metric"]).loc[audit_slice, label, metric]
