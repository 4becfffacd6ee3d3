"""The form, keys typed as partitions, and [[models]]."""

import dagster as dg
import pytest

from mmd3_assets.automation.evaluations import waiting_evaluations
from mmd3_assets.corpora.catalogue import last_corpus
from mmd3_assets.defs.events import last_materialization
from mmd3_assets.defs.history import InstanceHistory
from mmd3_assets.models.registry import newest_versions
from mmd3_assets.pipeline.plan import PREDICTIONS
from mmd3_assets.pipeline.workspace import Workspace
from tests.automation.project import is_all_clear, listing, skip_time
from tests.cli.releases import SIGNED, right_label
from tests.commands import Project as Command
from tests.direct_engine import without_dagster
from tests.scripted_openai import Response

pytestmark = pytest.mark.slow


def declared(name, spec="openai:first"):
    return f'[[models]]\nspec = "{spec}"\nname = "{name}"\n'


def test_a_typed_key_is_registered_or_refused_with_its_reason(project, chat, monkeypatch):
    typed = ["openai:first", "openai:second", "second"]
    project.instance.add_dynamic_partitions("mmd3_models", typed)
    assert project.materialize("chat/predictions", "openai:first|classify.en-US") == ""
    project.instance.add_dynamic_partitions("mmd3_models", ["a|b"])
    project.tick("watch")
    assert project.partitions() == typed
    assert [version.spec for version in project.models()] == typed[:2]
    refusal = project.materialize("chat/predictions", "second|classify.en-US")
    assert "The partition second is refused" in refusal
    assert "a|b is refused" in project.alerts()[0]["body"]
    assert project.refresh() == ["report"]

    for key in typed[:2]:
        project.instance.delete_dynamic_partition("mmd3_models", key)
    skip_time(monkeypatch, "defs.sensors", 700)
    project.tick("watch")
    assert project.partitions() == ["openai:first"]  # It has results, and the other has none.
    assert len(project.models()) == 1


def test_a_mistyped_entry_alerts_each_time_and_holds_up_no_other(project, chat):
    for _ in range(2):
        chat(declared("a", "opnai:second") + declared("b"))
        project.tick("watch")
        assert project.partitions() == ["b"]
        chat(declared("b"))
        project.tick("watch")
    assert list(map(is_all_clear, project.alerts())) == [False, True] * 2
    assert "opnai:second" in project.alerts()[0]["body"]
    chat(declared("c", "openai:secnod"))
    project.tick("watch")
    assert "does not list secnod" in project.alerts()[-1]["body"]
    chat(declared("d", "openai:second"))
    project.tick("watch")
    assert project.partitions() == ["d"]


def test_a_renamed_entry_keeps_its_answers_its_sign_off_and_its_baseline(project, chat, server):
    mmd3 = Command(project.folder)
    chat(declared("old"))
    project.tick("watch")
    with without_dagster():
        mmd3("run")
        mmd3("sign-off", "--model", "old", *SIGNED)
    chat(declared("new"))
    project.tick("watch")
    assert project.partitions() == ["new"]
    assert project.refresh() == ["predictions", "report"] and len(server.chats) == 80
    assert project.shown("chat/gate")["verdict"] == "Signed off: new."

    with without_dagster():
        mmd3("gate", "--model", "old")
        server.script = lambda call: "billing"
        chat('gate.baseline = "old"\n' + declared("new", "openai:second"))
        assert "Do not ship" in mmd3("run").out and len(server.chats) == 160
    assert {version.family for version in project.models()} == {"old"}


def test_a_model_that_takes_anothers_name_is_its_next_version_and_a_watch_keeps_its_own(
    project, chat, server
):
    chat(declared("candidate", "openai:second") + declared("prod"))
    project.tick("watch")
    chat(declared("prod", "openai:second"))
    Command(project.folder)("models", "add", "prod")
    (newest,) = newest_versions(project.models())
    assert (newest.spec, newest.family) == ("openai:second", "prod")

    server.models, watch = listing("gpt-1"), '[[watch]]\nspec = "openai:gpt-*"\nfamily = "gpt"\n'
    for more in ("", declared("live", "openai:gpt-1")):
        chat(watch + more)
        project.tick("watch")
    (waiting,) = waiting_evaluations(project.settings, project.store)
    assert (waiting.version.name, waiting.version.family) == ("live", "gpt")


def test_a_command_shows_a_renamed_models_answers_under_its_new_name(project, chat, server):
    mmd3, asset = Command(project.folder), dg.AssetKey(["mmd3", "chat", "predictions"])
    chat(declared("old"))
    mmd3("run")
    chat(declared("new"))
    mmd3("run")
    assert "new|classify.en-US" in project.instance.get_materialized_partitions(asset)
    assert len(server.chats) == 81  # The second run only asks the server which model it is.


def test_a_name_that_passes_to_another_model_shows_none_of_the_first_ones_figures(
    project, chat, server
):
    def shown(subset):
        asset = dg.AssetKey(["mmd3", "chat", "predictions"])
        made = last_materialization(project.instance, asset, f"prod|classify.{subset}")
        return made.asset_materialization.metadata.get("accuracy")

    mmd3 = Command(project.folder)
    chat(declared("candidate", "openai:second") + declared("prod"))
    server.script = lambda call: right_label(call) if call.body["model"] == "first" else "billing"
    mmd3("run", "--model=candidate", "--subset=en-US")
    mmd3("run", "--model=prod")
    for candidate in ("candidate", "prod"):
        chat(declared("retired") + declared(candidate, "openai:second"))
        project.tick("watch")
    project.refresh()
    assert (shown("en-US").value, shown("en-IN")) == (0.5, None)


def test_a_former_name_is_no_partition_though_it_is_still_the_models_id(project, chat, server):
    chat(declared("old"))
    project.tick("watch")
    server.before = lambda call: Response({}, 500)
    assert project.materialize("chat/predictions", "old|classify.en-US")
    chat(declared("new"))
    project.tick("watch")
    (version,) = project.models()
    assert (version.id, version.name) == ("old", "new")

    work = Workspace(project.settings, project.store, last_corpus(project.store))
    assert InstanceHistory(project.instance, project.store).failures(work, PREDICTIONS) == {}
    project.instance.add_dynamic_partitions("mmd3_models", ["old"])
    refusal = project.materialize("chat/predictions", "old|classify.en-US")
    assert "That model has the partition new already" in refusal
