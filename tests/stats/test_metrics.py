import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.tables import metrics_table
from tests.stats.builders import evidence_of, make_answers, make_items, only, unanswered, version

ITEMS = make_items("en-US", 100, train=40)


def metric(answers, name="accuracy", items=ITEMS, **more):
    return only(metrics_table(evidence_of([items], [answers], **more), Support()), metric=name)


def test_a_full_cell():
    row = metric(make_answers(ITEMS, 60), models=[version("m", prompt="primed")])
    assert row[["n", "value", "clusters", "prompt", "split"]].tolist() == [
        100,
        0.6,
        25,
        "primed",
        "test",
    ]
    assert row.supported and not row.partial and row.low < 0.6 < row.high
    assert metric(make_answers(ITEMS, 60), "similarity").value == pytest.approx(0.7)


def test_without_clusters_the_interval_is_plain_wilson():
    items = make_items("en-US", 100, pairs=0)
    row = metric(make_answers(items, 60), items=items)
    assert (row.low, row.high) == pytest.approx(proportion_confint(60, 100, method="wilson"))
    assert row.supported and row.clusters == 0


def test_answers_that_follow_the_speaker_pair_widen_the_interval():
    spread = metric(make_answers(ITEMS, 60))
    bunched = metric(make_answers(ITEMS, np.arange(100) % 25 < 15))
    assert bunched.value == spread.value
    assert bunched.high - bunched.low > 1.7 * (spread.high - spread.low)


@pytest.mark.parametrize("status", ["truncated", "refused", "failed"])
@pytest.mark.parametrize("name", ["accuracy", "similarity"])
def test_an_item_without_an_answer_scores_nothing(status, name):
    row = metric(unanswered(make_answers(ITEMS, 100), range(30), status), name)
    assert (row.n, row.value, row[status], row.missing) == (100, pytest.approx(0.7), 30, 0)
    assert row.partial == (status == "failed")


def test_a_limited_run_shows_the_rate_over_what_was_asked():
    row = metric(make_answers(ITEMS, 4).head(10))
    assert (row.n, row.value, row.missing, row.partial, row.supported) == (10, 0.4, 90, True, False)


def test_a_run_on_all_items_is_judged_on_all_but_never_replaces_a_full_test_cell():
    everything = make_answers(ITEMS, 70, split="all")
    runs = [
        everything,
        everything.head(110),
        unanswered(everything, [120], "failed"),
        everything.tail(50),
    ]
    assert [metric(run)[["split", "n", "partial"]].tolist() for run in runs] == [
        ["all", 140, False],
        ["test", 100, False],
        ["test", 100, False],
        ["all", 50, True],
    ]


def test_a_tuned_cell_is_never_judged_on_its_training_items():
    assert metric(make_answers(ITEMS, 70, split="all", tuned_on="en-US")).n == 100


def test_similarity_that_was_not_computed_is_undefined():
    answers = unanswered(make_answers(ITEMS, 60), [0], "refused").assign(similarity=np.nan)
    row = metric(answers, "similarity")
    assert row.n == 0 and row.partial and np.isnan([row.value, row.low, row.high]).all()


def test_row_order_and_answers_to_unknown_items_change_nothing():
    answers = make_answers(ITEMS, 60)
    strays = [answers.head(3).assign(clip_id="gone"), answers.head(3).assign(subset="gone")]
    messy = pd.concat([answers, *strays]).sample(frac=1, random_state=0)
    assert metric(messy, items=ITEMS.sample(frac=1, random_state=1)).equals(metric(answers))
