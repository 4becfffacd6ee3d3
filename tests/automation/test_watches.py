import json
import os
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from mmd3_assets.automation.checkpoints import checkpoints_in
from mmd3_assets.automation.evaluations import waiting_evaluations
from mmd3_assets.models.registry import Registry
from tests.automation.project import endpoint_table, listing, skip_time
from tests.corpora.labelled.builders import TEAMS
from tests.models.local_models import use_hub_at
from tests.scripted_openai import DROPPED, Response, error

pytestmark = pytest.mark.slow


def save_checkpoint(folder, seed, config="config.json"):
    folder.mkdir(parents=True, exist_ok=True)
    save_file({"weight": np.full(64, seed, dtype="float32")}, folder / "model.safetensors")
    (folder / config).write_text("{}")
    (folder / "tokenizer.json").write_text("{}")
    return folder


def settle(project):
    project.tick("watch")
    return project.tick("watch").skip_message


def sources(project):
    return [version.source.rpartition("/")[2] for version in project.models()]


def test_a_folder_gives_its_newest_checkpoint_and_then_each_new_one_once(project):
    project.configure('[[watch]]\nspec = "hf:./runs"')
    for step in (1000, 900):  # The higher step is the newer, whichever was copied last.
        save_checkpoint(project.folder / "runs" / f"step-{step}", step)
    assert "still be being written" in project.tick("watch").skip_message
    assert not project.models()
    project.tick("watch")
    assert sources(project) == ["step-1000"]

    for step in (1100, 1200):
        save_checkpoint(project.folder / "runs" / f"step-{step}", step)
    settle(project)
    assert sources(project) == ["step-1000", "step-1100", "step-1200"]
    assert {version.family for version in project.models()} == {"runs"}
    names = [version.name for version in project.models()]
    assert project.instance.get_dynamic_partitions("mmd3_models") == names

    Registry(project.store).remove(names[0])
    project.cursors.clear()
    assert settle(project) == "No new version."
    waiting = waiting_evaluations(project.settings, project.store)
    assert [evaluation.version.name for evaluation in waiting] == names[1:]


def test_a_watched_module_is_evaluated_after_each_edit(project, chat, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    chat('[[watch]]\nspec = "python:guesser:answer"')
    for word in TEAMS:
        (project.folder / "guesser.py").write_text(f"answer = lambda qs: ['{word}'] * len(qs)")
        assert "is registered as" in project.tick("watch").skip_message
        assert "predictions" in project.refresh()
    assert project.tick("watch").skip_message == "No new version."
    (scores,) = (one for one in project.store.tables.under(()) if one.key[1] == "scores")
    answers = project.store.tables.read(scores).groupby("model")["answer"].first()
    assert answers[[version.name for version in project.models()]].tolist() == [*TEAMS]


def test_a_checkpoint_saved_over_is_new_only_if_the_model_differs(project):
    project.configure('[[watch]]\nspec = "hf:./latest"')
    folder = save_checkpoint(project.folder / "latest", 1)
    settle(project)
    (folder / "trainer_state.json").write_text("{}")
    os.utime(folder / "model.safetensors", (1, 1))
    settle(project)
    assert len(project.models()) == 1
    save_checkpoint(folder, 2)
    settle(project)
    first, second = project.models()
    assert first.family == second.family and first.revision != second.revision


def test_a_watch_with_an_adapter_follows_the_adapter(project):
    project.configure('[[watch]]\nspec = "hf:./base"\nadapter = "lora"')
    save_checkpoint(project.folder / "base", 0)
    for step in (1, 2):
        save_checkpoint(project.folder / "lora" / f"step-{step}", step, "adapter_config.json")
        settle(project)
    assert sources(project) == ["base", "base"]
    assert [version.adapter[-6:] for version in project.models()] == ["step-1", "step-2"]


@pytest.mark.parametrize(
    ("file", "content", "lack"),
    [
        ("model.safetensors", lambda whole: whole[:-8], "model.safetensors is missing or cut"),
        ("config.json", lambda whole: b"{", "config.json is missing or cut"),
        ("config.json", None, "no config.json"),
        ("tokenizer.json", None, "no tokenizer"),
        (
            "model.safetensors.index.json",
            lambda _: json.dumps({"weight_map": {"bias": "second.safetensors"}}).encode(),
            "second.safetensors is missing",
        ),
    ],
)
def test_what_an_unfinished_checkpoint_lacks(tmp_path, file, content, lack):
    path = save_checkpoint(tmp_path, 1) / file
    assert checkpoints_in(tmp_path)[0].missing() == ""
    if content:
        path.write_bytes(content((tmp_path / "model.safetensors").read_bytes()))
    else:
        path.unlink()
    assert lack in checkpoints_in(tmp_path)[0].missing()


def test_a_checkpoint_that_stays_unfinished_alerts_and_is_taken_once_whole(project, monkeypatch):
    project.configure('[[watch]]\nspec = "hf:./runs"')
    folder = save_checkpoint(project.folder / "runs" / "step-1", 1)
    (folder / "tokenizer.json").unlink()
    assert "no tokenizer" in settle(project)
    assert not project.models() and not project.alerts()
    skip_time(monkeypatch, "automation.alerts", 3700)
    settle(project)
    assert ["stays unfinished" in alert["title"] for alert in project.alerts()] == [True]
    save_checkpoint(folder, 1)
    settle(project)
    assert sources(project) == ["step-1"]


def test_an_endpoint_that_is_down_skips_the_tick_and_loses_nothing(project, server):
    project.configure('[[watch]]\nspec = "openai:chat-*"\n' + endpoint_table(server))
    server.models = listing("chat-1", "chat-2", "speech-1")
    project.tick("watch")
    assert sources(project) == ["chat-2"]
    server.models = listing("chat-1", "chat-2", "speech-1", "chat-3", "chat-4")
    server.before = lambda call: DROPPED
    assert server.url in project.tick("watch").skip_message
    assert sources(project) == ["chat-2"] and not project.alerts()
    server.before = lambda call: None
    project.tick("watch")
    assert sources(project) == ["chat-2", "chat-3", "chat-4"]
    assert {version.family for version in project.models()} == {"chat"}
    assert not server.chats


def test_an_announced_shutdown_alerts_once(project, server):
    project.configure('[[watch]]\nspec = "openai:chat"\n' + endpoint_table(server))
    server.models = listing("chat", "unused", shutdown_date="2099-01-31")
    for _ in range(2):
        project.cursors.clear()
        project.tick("watch")
    (alert,) = project.alerts()
    assert "chat down on 2099-01-31" in alert["body"] and "unused" not in alert["body"]


def test_a_hub_commit_is_a_version_only_if_it_changes_the_model(project, server, monkeypatch):
    commits = {"a" * 40: ("weights 1", "card 1")}

    def hub(call):
        commit = next((c for c in commits if c in call.path), list(commits)[-1])
        weights, card = commits[commit]
        files = {"model.safetensors": weights, "config.json": "same", "README.md": card}
        if "/tree/" in call.path:
            rows = [{"type": "file", "path": n, "oid": o, "size": 1} for n, o in files.items()]
            return Response(rows)
        if "/resolve/" in call.path:
            return Response({}, headers={"x-repo-commit": commit, "etag": "config"})
        siblings = [{"rfilename": name} for name in files]
        return Response({"id": "team/model", "sha": commit, "siblings": siblings})

    use_hub_at(server.url.removesuffix("/v1"), project.folder, monkeypatch)
    project.configure('[[watch]]\nspec = "hf:team/model"')
    server.before = hub
    project.tick("watch")
    commits["b" * 40] = ("weights 1", "card 2")
    assert project.tick("watch").skip_message == "No new version."
    commits["c" * 40] = ("weights 2", "card 2")
    server.before = lambda call: error(501)  # The hub's client would wait and retry a 503.
    assert "could not be fetched" in project.tick("watch").skip_message
    server.before = hub
    project.tick("watch")
    assert [version.revision for version in project.models()] == ["a" * 40, "c" * 40]


def test_declared_models_become_partitions_and_are_not_evaluated(project, server):
    project.configure('[[models]]\nspec = "openai:chat"\nname = "ours"\n' + endpoint_table(server))
    project.tick("watch")
    assert project.instance.get_dynamic_partitions("mmd3_models") == ["ours"]
    assert project.refresh() == []


@pytest.mark.model
def test_an_empty_home_offers_the_default_models(project):
    project.tick("watch")
    assert [version.kind for version in project.models()] == ["hf", "embed"]
    assert len(project.instance.get_dynamic_partitions("mmd3_models")) == 2
    assert project.refresh() == []
