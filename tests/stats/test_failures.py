import numpy as np
import pandas as pd
import pytest

from mmd3_assets.stats.failures import failures_of


def side(name, answers):
    rows = pd.DataFrame({"target": list("aaaabbcc"), "answer": list(answers)})
    return rows.assign(id=name, text=name, correct=rows["target"] == rows["answer"])


def test_lost_pairs_shares_and_confusions():
    own, reference = side("own", "bbbabacc"), side("reference", "aaaabbca")
    found = failures_of(own, reference, np.arange(8), {"Label": "target"})
    assert (found.pairs, found.lost, found.gained) == (8, 4, 1)
    assert [(p.target, p.reference.answer, p.subset.answer) for p in found.examples] == [
        ("a", "a", "b"),
        ("b", "b", "a"),
        ("a", "a", "b"),
    ]
    assert {one.name: one.part for one in found.shares["Label"]} == pytest.approx(
        {"a": -3 / 8, "b": -1 / 8}
    )
    assert found.confusions == [("a", "b", 3, 4, 0, 4)]
    assert not failures_of(own, reference, np.full(8, -1), {}).examples
    assert not failures_of(own[6:], own[6:], np.arange(2), {"Label": "target"})
