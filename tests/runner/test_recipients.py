"""Text goes only to a hosted model that somebody named for it."""

import sys
from functools import partial

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

from mmd3_assets import build_definitions, load_settings
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.models.registry import Registry
from mmd3_assets.storage import Store
from tests.scripted_openai import error

pytestmark = pytest.mark.slow
LOCAL = "def answer(questions):\n    return [question.choices[0] for question in questions]\n"


@pytest.fixture
def tried(project, host):
    project("run", "--corpus=chat", "--model=openai:m", "--limit=2")
    host.asked()


def mail_sent(host):
    return sum("pcm" in call.text for call in host.chats)


def test_a_model_tried_on_one_corpus_is_not_sent_another(project, host, tried, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    assert "--model" in project("run", "--corpus=mail", expect=2).err
    (project.folder / "first_choice.py").write_text(LOCAL)
    project("models", "add", "python:first_choice:answer")
    said = project("run", "--corpus=mail").err
    assert sum("m-zero-shot" in line for line in said.splitlines()) == 1
    assert host.asked() == 0


def test_in_a_suite_it_gets_only_the_corpora_that_it_was_named_for(project, host, tried):
    project("run", "--suite=both")
    assert (mail_sent(host), host.asked()) == (0, 157)


def test_the_settings_name_it_for_every_corpus(project, host, tried):
    project.settings(host.settings + 'models = [{ spec = "openai:m" }]\n')
    project("run", "--corpus=mail", "--limit=2")
    assert mail_sent(host) == 2


def test_an_earlier_run_has_named_it_even_if_it_got_no_answer(project, host, tried):
    host.before = lambda call: error(401)
    project("run", "--corpus=mail", "--model=openai:m", expect=(1, 2))
    host.before = lambda call: None
    host.asked()
    project("run", "--corpus=mail", "--limit=2")
    assert mail_sent(host) == 2


@pytest.mark.dagster
def test_in_the_ui_only_a_partition_that_somebody_chose_names_it(project, host, tried):
    project("build", "--corpus=mail")
    settings = load_settings(project.folder / "mmd3.toml", home=project.home)
    job = build_definitions(settings).resolve_implicit_global_asset_job_def()
    (model,) = Registry(Store(project.home / "store")).all()
    with open_instance(settings) as instance:
        instance.add_dynamic_partitions("mmd3_models", [model])
        materialize = partial(
            job.execute_in_process,
            instance=instance,
            asset_selection=[dg.AssetKey(["mmd3", "mail", "predictions"])],
            partition_key=f"{model}|classify.pcm",
        )
        assets = [dg.AssetKey(["mmd3", "mail", name]) for name in ("questions", "predictions")]
        status = BulkActionStatus.REQUESTED
        instance.add_backfill(
            PartitionBackfill("all", status, False, {}, 0.0, asset_selection=assets)
        )
        for tag in ("dagster/backfill", "dagster/sensor_name"):
            materialize(tags={tag: "all"})
        assert host.asked() == 0
        materialize()
        assert host.asked() == 80
