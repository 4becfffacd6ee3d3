"""What the gate is told about each decision: its text's key, its categories and its repeats."""

import json

import pandas as pd
import pytest

from mmd3_assets import InputError
from mmd3_assets.audit.inputs import DecisionsFile, read_decisions
from mmd3_assets.reviews.sources import CATEGORY
from mmd3_assets.settings.policies import AuditPolicy


def decisions(**columns):
    return pd.DataFrame(columns).assign(variety="en-US", predicted="a", reviewed="a")


def read(origin, **options):
    origin = origin if isinstance(origin, pd.DataFrame) else list(map(DecisionsFile, origin))
    return read_decisions(origin, AuditPolicy(**options))


def groups(column):
    return pd.factorize(column)[0].tolist()


def categories(source):
    names = [name for name in source.rows if name.startswith(CATEGORY)]
    return {name.removeprefix(CATEGORY): source.rows[name].tolist() for name in names}


def lm_eval(folder, *lines):
    usual = {"doc": {"variety": "en-US"}, "filtered_resps": ["a"], "target": "a", "acc": 1}
    path = folder / "samples.jsonl"
    path.write_text("\n".join(json.dumps(usual | {"doc_id": n} | x) for n, x in enumerate(lines)))
    return path


def inspect(folder, *samples):
    usual = {"input": "Hi", "metadata": {"variety": "en-US"}, "scores": {"match": {"value": 1}}}
    rows = [usual | {"id": number} | sample for number, sample in enumerate(samples)]
    path = folder / "log.json"
    path.write_text(json.dumps({"eval": {"task": "t", "model": "m"}, "samples": rows}))
    return path


@pytest.mark.parametrize("no_text", [False, True])
def test_rows_that_ask_the_same_share_a_key(no_text):
    texts = ["My secret", "my\u00a0\n SECRET", "My secret", "Another", ""]
    rows = read(decisions(text=texts, options=["", "", "a|b", "", "a|b"]), no_text=no_text).rows
    assert groups(rows["text_key"]) == [0, 0, 1, 2, 3] and rows["text_key"].iloc[-1] == ""
    assert ("secret" in rows.to_csv()) != no_text


def test_there_are_no_keys_without_texts():
    assert "text_key" not in read(decisions(id=[1, 2])).rows
    assert "text_key" not in read(decisions(text=["", ""])).rows


def test_keys_categories_and_errors_hold_across_files(tmp_path):
    decisions(id=["x", "y"], text=["other", "hi"], category="BILLS").to_csv(tmp_path / "a.csv")
    decisions(id=["z"]).to_csv(tmp_path / "b.csv")
    fields = {"variety": "en-IN", "predicted": "a", "reviewed": "a", "category": "Bills"}
    log = inspect(tmp_path, {"metadata": fields, "error": {"message": "429"}}, {"metadata": fields})
    labels = {"predicted": "predicted", "reviewed": "reviewed"}
    source = read([tmp_path / "a.csv", tmp_path / "b.csv", log], columns=labels)
    assert groups(source.rows["text_key"]) == [0, 1, 2, 1, 1]
    assert categories(source) == {"category": ["BILLS", "BILLS", "", "BILLS", "BILLS"]}
    assert source.rows["errored"].dtype == bool
    assert source.rows["errored"].tolist() == [False, False, False, True, False]


def test_a_logs_key_is_of_the_whole_prompt_and_its_options(tmp_path):
    def asking(context, *endings):
        requests = ({"arg_0": context, "arg_1": ending} for ending in endings)
        return {"arguments": {f"gen_args_{n}": request for n, request in enumerate(requests)}}

    tail = " secret" * 1000
    lines = [asking("A" + tail, "x", "y"), asking("B" + tail, "x", "y")]
    lines += [asking("A" + tail, "x", "z"), asking("a " + tail, "x", "y")]
    rows = read([lm_eval(tmp_path, *lines * 300)], no_text=True).rows
    assert groups(rows["text_key"]) == [0, 1, 2, 0] * 300 and "secret" not in rows.to_csv()
    chats = [{"input": [{"content": first}, {"content": "Well?"}]} for first in "ABA"]
    log = inspect(tmp_path, *chats, chats[0] | {"choices": ["x", "y"]})
    assert groups(read([log]).rows["text_key"]) == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("no_text", "channels"),
    [(False, ["WEB", "app", "WEB", ""]), (True, ["value 2", "value 1", "value 2", ""])],
)
def test_the_category_and_context_columns_group_the_rows(no_text, channels):
    frame = decisions(Category=["a b", "A  b", "a b", ""], channel=["web", "app", "WEB", ""])
    source = read(frame, context_columns=["channel", "Category"], no_text=no_text)
    assert categories(source) == {"category": ["a b", "a b", "a b", ""], "channel": channels}
    assert ("context: channel" in source.rows) != no_text


@pytest.mark.parametrize(("column", "most"), [("category", 2000), ("topic", 50)])
def test_too_many_values_are_no_grouping(column, most):
    def with_values(count):
        values = [f"{start}{number}" for start in "tT" for number in range(count)]
        return read(decisions(**{column: [*values, ""]}), context_columns=[column])

    assert list(categories(with_values(most))) == [column]
    source = with_values(most + 1)
    assert not categories(source)
    assert any("more than 2,000" in note for note in source.notes) == (column == "category")


@pytest.mark.parametrize(
    ("options", "is_grouping"),
    [
        ({"columns": {"audit_slice": "Category"}}, False),
        ({"columns": {"audit_slice": ("variety", "category")}}, False),
        ({"columns": {"reviewed": "category"}}, False),
        ({"columns": {"text": "category"}, "no_text": True}, False),
        ({"score_column": "category"}, False),
        ({"columns": {"cluster": "category"}}, True),
    ],
)
def test_a_category_column_that_is_audited_is_no_grouping(options, is_grouping):
    assert bool(categories(read(decisions(category=["pass", "fail"]), **options))) == is_grouping


def test_a_logs_category_is_the_users_own_field(tmp_path):
    log = lm_eval(tmp_path, *({"doc": {"variety": "en-US", "category": name}} for name in "ab"))
    assert categories(read([log])) == {"category": ["a", "b"]}
    for title in ("category", "doc.category"):
        assert not categories(read([log], columns={"audit_slice": title}))


def test_repeats_are_of_one_item_in_one_slice():
    frame = pd.DataFrame({"id": [1, 1, 1, 2], "variety": ["en-US", "EN_us", "en-IN", "en-US"]})
    frame = frame.assign(correct=1, cluster="one speaker")
    assert groups(read(frame, score_column="correct").rows["repeat_of"]) == [0, 0, 1, 2]
    assert "repeat_of" not in read(frame[1:], score_column="correct").rows


def test_only_a_tools_own_scores_and_grades_need_no_range(tmp_path):
    assert read([inspect(tmp_path, {})]).score_name == "match"
    graded = inspect(tmp_path, *({"scores": {"tone": {"value": grade}}} for grade in "CPIN"))
    assert read([graded]).rows["score"].tolist() == [1, 0.5, 0, 0]
    with pytest.raises(InputError, match="only range is --score-range 0 1"):
        read([graded], score_range=(1, 0))
    with pytest.raises(InputError, match="a higher or a lower 'tone'"):
        read([inspect(tmp_path, {"scores": {"tone": {"value": 1}}})])
    log = lm_eval(tmp_path, {"em": 1, "flagged": 1})
    assert read([log], score_column="em").score_name == "em"
    with pytest.raises(InputError, match="a higher or a lower 'flagged'"):
        read([log], score_column="flagged")
