"""What is removed from Hinglish-TOP. The requests here are model-written."""

import random

import pytest

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.errors import InputError
from tests.corpora.labelled.builders import failures, request_pair, write_hinglish


def rows_of(folder, **further):
    return resolve_corpus(str(write_hinglish(folder, **further))).read()


def kept(rows):
    return rows[rows["set_aside"] == ""]


@pytest.mark.parametrize(
    ("published", "asked"),
    [
        ("What ' s on , Sam ?", "What's on, Sam?"),
        ("Wake me at 9 : 30 a . m .", "Wake me at 9:30 a.m."),
        ("kal \\ \\ n 7 . 15 baje ( subah ) !", "kal 7.15 baje (subah)!"),
        ("Don't stop. Play 2 songs, na?", "Don't stop. Play 2 songs, na?"),
    ],
)
def test_both_sides_lose_their_tokenising(tmp_path, published, asked):
    pair = request_pair(0, en=f"A {published}", mixed=f"B {published}")
    rows = rows_of(tmp_path, test=[pair]).query("pair_id == 'test-0040'")
    assert rows["text"].tolist() == [f"A {asked}", f"B {asked}"]
    assert set(zip(rows["target"], rows["category"], strict=True)) == {("get_weather", "weather")}


@pytest.mark.parametrize(
    "pair",
    [
        request_pair(0, en="request TRAIN 3."),
        request_pair(0, mixed="Request validation 3 karo"),
        request_pair(0, mixed="Request train 3"),
        request_pair(0, en="Request test 3"),
        request_pair(0, en="Play jazz", mixed="play jazz ."),
        request_pair(0, mixed="?"),
    ],
)
def test_a_leak_a_repeat_or_no_rewrite_takes_both_sides_out(tmp_path, pair):
    items = kept(rows_of(tmp_path, test=[pair, request_pair("new")]))
    assert items["pair_id"].tolist().count("test-0041") == 2
    assert "test-0040" not in set(items["pair_id"])


def test_intents_that_are_rare_or_name_no_request_leave_every_split(tmp_path):
    sizes = {"UNSUPPORTED_MUSIC": 25, "GET_SUNSET": 19, "GET_EVENT": 55}
    further = {
        split: [
            request_pair(f"{split} {intent} {n}", intent)
            for intent, size in sizes.items()
            for n in range(size)
        ]
        for split in ("train", "test")
    }
    items = kept(rows_of(tmp_path, **further)).query("subset == 'hi-en'")
    assert set(items["target"]) == {"get_weather", "play_music", "get_event"}
    events = items.query("target == 'get_event'")
    assert events["split"].value_counts().to_dict() == {"test": 40, "train": 20}


def test_no_text_is_kept_twice_however_the_files_repeat_it(tmp_path):
    rng = random.Random(0)

    def pairs():
        texts = ([f"text {rng.randrange(150)}" for _ in range(2)] for _ in range(30))
        return [request_pair(0, en=en, mixed=mixed) for en, mixed in texts]

    items = kept(rows_of(tmp_path, train=pairs(), validation=pairs(), test=pairs()))
    assert items["text"].is_unique
    assert set(items.loc[items["text"].str.startswith("text"), "split"]) >= {"train", "test"}


def test_a_parse_without_an_intent_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"test\.tsv, row 42: .*en_parse"):
        rows_of(tmp_path, test=[{**request_pair(0), "en_parse": "weather"}])


def test_files_that_leave_nothing_to_test_are_refused(tmp_path):
    leaked = [request_pair("test 0"), request_pair("test 1")]
    with pytest.raises(InputError, match=r"20 usable pairs in test\.tsv"):
        rows_of(tmp_path, train=leaked)


def test_a_build_counts_what_is_set_aside_for_each_reason(project, tmp_path):
    folder = write_hinglish(tmp_path / "requests", test=[request_pair("train 3")])
    shown = project("build", "--corpus", str(folder)).out
    reasons = project.table("set_aside").query("subset == 'hi-en'")["reason"].value_counts()
    assert sorted(reasons) == [1, 30]
    assert all(reason in shown for reason in reasons.index)


def test_the_real_files_leave_no_leak_and_no_space_before_punctuation(real_data):
    corpus = resolve_corpus(str(real_data / "hinglish"))
    rows = corpus.read()
    tested = kept(rows).query("split == 'test'")
    assert (len(tested), tested["target"].nunique()) == (2 * 1236, 33)
    learnt = set(rows.query("split != 'test'")["text"].str.lower())
    assert learnt.isdisjoint(tested["text"].str.lower())
    assert not rows["text"].str.contains(r" [.,?!;:]").any()
    assert not failures(corpus)
