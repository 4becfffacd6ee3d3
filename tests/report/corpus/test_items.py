import base64
import gzip
import json

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.report.corpus.items import marked_edits
from mmd3_assets.report.corpus.part import CorpusPart
from mmd3_assets.report.items import browser_data, packed
from tests.report.generated import answers, corpus, evidence_of, report_data

texts = st.text(st.sampled_from("ab é'’,.\n\t😀"), max_size=30)


def browsed(items, edits, predictions):
    return CorpusPart(report_data(evidence_of(items, edits, [predictions]))).browsed()


@given(texts, texts)
def test_marking_edits_loses_nothing(source, rewrite):
    old, new = marked_edits(source, rewrite)
    assert ("".join(old), "".join(new)) == (source, rewrite)
    assert "".join(old[::2]) == "".join(new[::2])


def test_each_answer_comes_back_under_its_item():
    items, edits = corpus(10)
    predictions = pd.concat([answers(items, "b", seed=1), answers(items, "a", tuned_on="en-US")])
    predictions = predictions.sample(frac=1, random_state=0, ignore_index=True)
    predictions.loc[0, ["status", "correct", "similarity"]] = ["refused", False, float("nan")]
    data = json.loads(gzip.decompress(base64.b64decode(packed(browsed(items, edits, predictions)))))

    owners = [item for item, n in zip(data["items"], data["counts"], strict=True) for _ in range(n)]
    found = {
        (item["subset"], item["id"], *data["cells"][cell]): (
            data["strings"][answer],
            data["outcomes"][outcome],
        )
        for item, cell, answer, outcome in zip(
            owners, data["cell"], data["answer"], data["outcome"], strict=True
        )
    }
    assert found == {
        (row.subset, row.clip_id, row.model, row.tuned_on, row.task): (
            row.answer,
            row.status if row.status != "ok" else "correct" if row.correct else "wrong",
        )
        for row in predictions.itertuples()
    }


def test_a_long_output_is_visibly_cut():
    items, edits = corpus(10)
    data = browser_data(browsed(items, edits, answers(items, "a").assign(raw="think " * 5000)))
    raw = data["strings"][data["raw"][0]]
    assert len(raw) == 601
    assert raw.endswith("…")
