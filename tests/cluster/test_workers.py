"""Commands and workers, each with a home of its own, as if on separate machines."""

import json
import logging
import os
import signal
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
from celery import Celery

from mmd3_assets.defs.runtime.cluster.channel import CELERY_SETTINGS, queue_name
from mmd3_assets.defs.runtime.cluster.executor import _Step
from mmd3_assets.defs.runtime.cluster.servers import open_redis, redis_url
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.errors import WorkError
from mmd3_assets.settings.hardware import Cluster
from mmd3_assets.settings.loading import load_settings
from mmd3_assets.storage import Store
from tests.cluster.servers import BUCKET, HOST, free_ports, running_servers
from tests.defs.recovery.rig import (
    REQUESTS,
    assert_nothing_is_held,
    open_rig,
    store_of,
    stored_answers,
    tables,
    wait_until,
)

STORE = f"s3://{BUCKET}/mmd3"
SETTINGS = f'store = "{STORE}"\n[cluster]\nenabled = true\nsilence_seconds = 8\n'
LAUNCH = """
mutation($selector: JobOrPipelineSelector!) {
  launchRun(executionParams: {selector: $selector}) { ... on LaunchRunSuccess { run { id } } }
}"""


@pytest.fixture(scope="module")
def programs():
    return Path(os.environ["MMD3_SERVERS"]).resolve() / "bin"


@pytest.fixture(scope="module")
def servers(programs):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with running_servers(programs) as (password, environment):
            for name, value in environment.items():
                patch.setenv(name, value)
            yield password, environment


@pytest.fixture(scope="module")
def rig(servers, tmp_path_factory):
    with open_rig(tmp_path_factory.mktemp("cluster")) as rig:
        rig.environment = servers[1]
        yield rig


@pytest.fixture(scope="module")
def general(rig):
    return worker(rig, "general", "default")


@pytest.fixture(scope="module")
def project(rig):
    return rig.project("desk", SETTINGS)


@pytest.fixture
def instance(project):
    with open_instance(load_settings(project / "mmd3.toml")) as instance:
        yield instance


def worker(rig, name, queue):
    return rig.start(rig.project(name, SETTINGS), "worker", "--queue", queue)


def test_a_killed_worker_s_step_is_redone_with_the_tables_of_one_process(
    rig, project, general, instance
):
    doomed = worker(rig, "doomed", "api")
    alone = rig.project("alone")
    rig.run(alone).finish()
    with rig.stalling() as stall:
        command = rig.run(project)
        command.wait_until(stall.has_begun)
        command.wait_until(lambda: len(stored_answers(Store(STORE))) == 20)
        doomed.kill()
    relief = worker(rig, "relief", "api")
    command.finish()

    assert tables(Store(STORE)) == tables(store_of(alone))
    assert "A worker was lost" in command.said and "140/140" in command.said
    assert (rig.requests_of(relief), rig.requests_of(general)) == (REQUESTS - 20, 0)
    assert "__api" in relief.said and "__api" not in general.said
    assert_nothing_is_held(instance)
    assert all(run.is_success for run in instance.get_runs())
    relief.process.send_signal(signal.SIGTERM)
    relief.finish()


def test_ctrl_c_stops_the_step_and_a_stopped_worker_hands_it_back(rig, project, general, instance):
    asker = worker(rig, "asker", "api")
    with rig.stalling() as stall:
        command = rig.run(project, "second")
        command.wait_until(stall.has_begun)
        command.process.send_signal(signal.SIGINT)
        assert command.finish(130).said.endswith("the same command resumes.\n")
        asker.wait_to_say("The run has gone")
    assert_nothing_is_held(instance)

    with rig.stalling() as stall:
        command = rig.run(project, "second")
        command.wait_until(stall.has_begun)
        asker.process.send_signal(signal.SIGTERM)
        asker.finish()
    command.wait_to_say("stopped, so ")
    command.wait_to_say("`mmd3 worker --queue api` starts one")
    command.kill()


def test_a_step_that_keeps_losing_its_worker_fails(servers):
    redis, taken = open_redis(Cluster()), []
    app = Celery(broker=redis_url(Cluster()), changes=dict(CELERY_SETTINGS))
    context = SimpleNamespace(log=logging.getLogger(__name__))
    step = _Step(app, redis, context, "gpu", {"step_key": "greedy", "silence_seconds": 0.1})

    def take_and_die():
        taken.extend(redis.rpop(queue_name("gpu"), 1) or [])
        return step.ready()

    with pytest.raises(WorkError, match="greedy lost its worker 3 times"):
        wait_until(take_and_die, lambda: "the third loss")
    assert len(taken) == 3


def test_the_ui_sends_its_runs_to_the_workers(rig, project, general, instance):
    (port,) = free_ports(1)
    ui = rig.start(project, "ui", "--port", str(port))
    corpus = next(iter(tables(Store(STORE))))[0]
    selector = {
        "repositoryLocationName": "mmd3_assets.definitions",
        "repositoryName": "__repository__",
        "jobName": "__ASSET_JOB",
        "assetSelection": [{"path": ["mmd3", corpus, "stats"]}],
    }
    body = json.dumps({"query": LAUNCH, "variables": {"selector": selector}}).encode()
    url = f"http://{HOST}:{port}/graphql"
    request = urllib.request.Request(url, body, {"content-type": "application/json"})
    launched = {}

    def launch():
        with suppress(OSError):
            launched.update(launched or json.load(urllib.request.urlopen(request)))
        return launched

    ui.wait_until(launch)
    run_id = launched["data"]["launchRun"]["run"]["id"]
    ui.wait_until(lambda: instance.get_run_by_id(run_id).is_finished)
    assert instance.get_run_by_id(run_id).status == dg.DagsterRunStatus.SUCCESS
    assert f"Run {run_id[:8]}: " in general.said
    ui.process.send_signal(signal.SIGINT)
    ui.finish()


@pytest.mark.parametrize(
    ("variable", "server"),
    [
        ("MMD3_REDIS_URL", "Redis"),
        ("MMD3_POSTGRES_URL", "Postgres"),
        ("AWS_SECRET_ACCESS_KEY", f"The store {STORE}"),
    ],
)
def test_a_wrong_password_gives_one_message_without_it(rig, servers, monkeypatch, variable, server):
    password, environment = servers
    wrong = environment[variable].replace(password, f"{password}0")
    monkeypatch.setitem(rig.environment, variable, wrong)
    (message,) = rig.start(rig.project(variable, SETTINGS), "worker").finish(1).said.splitlines()
    assert message.startswith(f"Error: {server} cannot be reached") and password not in message


def test_the_password_is_in_no_log_home_store_or_database(rig, servers, programs):
    password, environment = servers
    dump = subprocess.check_output([programs / "pg_dump", environment["MMD3_POSTGRES_URL"]])
    assert b"Taken by the worker" in dump
    files = [path for path in rig.folder.rglob("*") if path.is_file()]
    files += Store(STORE).root.glob("tables/**/*.json")
    assert password.encode() not in dump
    assert [path for path in files if password.encode() in path.read_bytes()] == []
