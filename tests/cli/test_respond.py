"""Chats and free replies, from a user's file to the stored answers."""

import json
import sys

import pandas as pd
import pytest

from mmd3_assets import InputError, evaluate, load_items
from mmd3_assets.tasks.chats import turns_of
from tests.corpora.labelled.builders import corpus_of, failures, tickets
from tests.scripted_openai import ScriptedOpenAI, completion, error

OPENING = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Go on."}]
RESPOND = ("--corpus", "chats.jsonl", "--task", "respond")


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("sys.path", [*sys.path])


def chats(count=3):
    rows = tickets(count)
    turns = [[*OPENING, {"role": "user", "content": text}] for text in rows.pop("text")]
    return rows.assign(messages=turns)


def save(project, rows):
    rows.to_json(project.folder / "chats.jsonl", orient="records", lines=True)


def answers(project):
    return project.table("predictions").set_index("clip_id")[["answer", "status"]]


def test_respond_is_never_guessed_and_is_remembered(project):
    save(project, chats().drop(columns="label"))
    assert "--task respond" in project("build", "--corpus", "chats.jsonl", expect=2).err
    questions = project.table("questions", *RESPOND)
    assert list(map(json.loads, questions["messages"])) == chats()["messages"].tolist()
    items = project.table("items", "--column", "cluster=pair_id")
    assert (set(items["target"]), set(items["task"])) == ({""}, {"respond"})
    assert "cannot be tuned" in project("run", "--model", "openai:chat", "--tune", expect=2).err


def test_good_replies_may_be_long_missing_or_worded_apart(tmp_path):
    good = ["First.\n\n" + "Then. " * 300 + "Done.", "", "#N/A", "Another wording."]
    corpus = corpus_of(tmp_path, tickets(2).assign(label=good), task="respond")
    assert corpus.read()["target"].tolist() == [good[0], "", "", good[3]]
    assert {check for _, check in failures(corpus)} == {"slice_support"}


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet", "csv", "xlsx", "frame", "dicts"])
def test_a_chat_is_read_from_every_format(project, suffix):
    rows, asked = chats(2).drop(columns="label"), []
    corpus = project.folder / f"chats.{suffix}"
    if suffix.startswith("json"):
        rows.to_json(corpus, orient="records", lines=suffix == "jsonl")
    elif suffix in ("frame", "dicts"):
        corpus = rows if suffix == "frame" else rows.to_dict("records")
    else:
        getattr(rows, f"to_{suffix.replace('xlsx', 'excel')}")(corpus, index=False)

    def assistant(questions):
        asked.extend(questions)
        return ["Of course."] * len(questions)

    items = load_items(corpus, task="respond")
    if suffix == "frame":
        evaluate(assistant, items)
        assert sorted(str(q.messages) for q in asked) == sorted(map(str, rows["messages"]))
        assert all(q.text.startswith("User: Hello\nAssistant: Go on.\nUser: ") for q in asked)
        with pytest.raises(InputError, match='task="respond"'):
            load_items(rows)
    assert [list(turns_of(text)) for text in items["text"]] == rows["messages"].tolist()


def test_a_malformed_chat_names_its_file_and_row(project):
    save(project, chats().assign(messages=[["Hello", "Go on.", "Help."]] * 6))
    assert "chats.jsonl, row 1" in project("build", *RESPOND, expect=2).err
    rows = chats()
    rows.at[4, "messages"] = OPENING
    save(project, rows)
    assert "chats.jsonl, row 5" in project("build", *RESPOND, expect=2).err


def test_a_chat_that_was_saved_in_two_ways_is_a_repeat(tmp_path):
    chat = chats()["messages"][0]
    texts = [json.dumps(chat), repr(chat), json.dumps(chat[2:]), chat[2]["content"]]
    clusters = corpus_of(tmp_path, tickets(4, ["en-US"]).assign(text=texts)).read()["cluster"]
    assert "" != clusters[0] == clusters[1] != clusters[2] == clusters[3] != ""


@pytest.mark.parametrize("batch", ["false", "true"])
def test_only_the_provider_makes_a_hosted_reply_refused(project, batch):
    def script(call):
        return [
            "<think>Easy.</think>One.\n\nTwo.",
            completion(call, "It goes on and", "length", output_tokens=512),
            completion(call, None, refusal="No."),
            completion(call, "", "content_filter"),
            error(400, "The prompt was filtered.", code="content_filter"),
            "I can't help with that.",
        ][int(call.text.split()[1])]

    save(project, chats(6))
    with ScriptedOpenAI(script) as server:
        project.settings(
            f'[endpoints.default]\nbase_url = "{server.url}"\nbatch = {batch}\npoll_seconds = 0.01'
        )
        project("run", *RESPOND, "--model", "openai:chat")
    assert answers(project).filter(like="en-IN", axis=0).sort_index().values.tolist() == [
        ["One.\n\nTwo.", "ok"],
        ["It goes on and", "truncated"],
        ["No.", "refused"],
        ["", "refused"],
        ["", "refused"],
        ["I can't help with that.", "ok"],
    ]
    assert (len(server.chats), len(server.batches)) == ((0, 1) if batch == "true" else (12, 0))
    assert all((call.body["messages"][:2], call.room) == (OPENING, 512) for call in server.chats)


def test_imported_replies_keep_the_providers_flags(project):
    save(project, chats().drop(columns="label"))
    replies = pd.DataFrame(
        [
            ("One.\n\nTwo.", "false", "stop"),
            ("It goes on and", "", "length"),
            ("", "No.", "stop"),
            ("Not that.", "true", ""),
            ("", "", "content_filter"),
            ("I can't help with that.", "null", ""),
        ],
        columns=["reply", "refusal", "finish_reason"],
    ).assign(id=chats()["id"])
    replies.to_csv("replies.csv", index=False)
    project("import", "replies.csv", "--model", "theirs", *RESPOND)
    stored = answers(project).loc[replies["id"]]
    assert stored["status"].tolist() == ["ok", "truncated", *["refused"] * 3, "ok"]
    assert stored["answer"].tolist() == replies["reply"].mask(replies.index == 2, "No.").tolist()


def test_a_sheet_and_a_rewrite_change_only_the_users_turns(project):
    rows = chats().query("variety == 'en-US'").drop(columns=["label", "pair_id"])
    rows.to_csv("chats.csv", index=False)  # As Python prints them.
    reworded = [[{"role": "user", "content": "Good day"}, *chat[1:]] for chat in rows["messages"]]
    pd.DataFrame({"clip_id": rows["id"], "text": reworded}).to_json("kind.json", orient="records")
    project.settings('[rewrites.kind]\nfile = "kind.json"')
    corpus = ("--corpus", "chats.csv", "--task", "respond", "--rewrite", "kind")
    project("export", "sheet", *corpus, "--variety", "en-NG", "--output", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    written = sheet["original"].str.replace("Hello", "How far")
    sheet.assign(text=written, writer="Ada").to_csv("sheet.csv", index=False)
    questions = project.table("questions", "--pairs", "sheet.csv")
    sent = questions["messages"].map(json.loads).groupby(questions["subset"]).agg(list)
    assert sorted(sent["kind"], key=str) == reworded
    greeting = [{"role": "user", "content": "How far"}, OPENING[1]]
    assert [chat[:2] for chat in sent["en-NG"]] == [greeting] * 3


def test_answers_to_a_chat_as_json_are_not_reused_for_its_turns(project, monkeypatch):
    save(project, chats())
    with ScriptedOpenAI(lambda call: "billing") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with monkeypatch.context() as as_json:
            for module in ("tasks.task", "pipeline.stages.questions"):
                as_json.setattr(f"mmd3_assets.{module}.turns_of", lambda text: None)
            as_json.setattr("mmd3_assets.pipeline.stage.code_of", lambda corpus: "older")
            project("run", "--corpus", "chats.jsonl", "--model", "openai:chat")
            assert len(answers(project)) == 6
        assert answers(project).empty
        project("run")
    assert [len(call.body["messages"]) for call in server.chats] == [1] * 6 + [3] * 6
