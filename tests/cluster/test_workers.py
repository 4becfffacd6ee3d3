"""Commands and workers, each with a home of its own, as if on separate machines."""

import json
import shutil
import signal
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import dagster as dg
import pytest

from mmd3_assets.defs.partitions import model_key
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.models.registry import Registry
from mmd3_assets.settings.models import Cluster
from mmd3_assets.settings_file import load_settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.servers import open_redis
from tests.cli.releases import right_label
from tests.cluster.servers import BUCKET, HOST, free_ports
from tests.corpora.labelled.builders import tickets
from tests.corpora.taboo.builders import THINGS
from tests.defs.recovery.rig import (
    REQUESTS,
    answer,
    assert_nothing_is_held,
    open_rig,
    store_of,
    stored_answers,
    tables,
    wait_until,
)

STORE = f"s3://{BUCKET}/mmd3"
SETTINGS = f'store = "{STORE}"\n[cluster]\nenabled = true\nsilence_seconds = 8\n'
BACKFILL = """
mutation($wanted: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $wanted) {
    ... on LaunchBackfillSuccess { backfillId }
    ... on Error { message }
  }
}"""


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


@pytest.fixture(scope="module")
def pair(rig):
    """They stay to the end, so tests that need the queue to themselves come first."""
    both = [worker(rig, name, "api") for name in ("left", "right")]
    for one in both:
        one.wait_to_say("Taking steps")
    return both


def worker(rig, name, queue):
    return rig.start(rig.project(name, SETTINGS), "worker", "--queue", queue)


def clues(rig, name, numbers):
    rows = [f"This is clue {n}.,{THINGS[n % 5]},{('en-US', 'en-IN')[n % 2]}" for n in numbers]
    (file := rig.folder / f"{name}.csv").write_text("\n".join(["text,label,variety", *rows]))
    return file


@contextmanager
def asking_together(rig, workers, note=lambda: None):
    """No reply comes until all the workers have asked. At the end it has each one's requests."""
    before, counts = [rig.requests_of(one) for one in workers], []

    def so_far():
        return [
            rig.requests_of(one) - earlier for one, earlier in zip(workers, before, strict=True)
        ]

    def script(call):
        note()
        wait_until(lambda: all(so_far()), lambda: "all the workers to ask")
        return answer(call)

    rig.server.script = script
    yield counts
    counts += so_far()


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
    assert open_redis(Cluster()).delete("mmd3:api")
    assert "A step was lost between Redis and a worker" in command.finish(1).said


def test_a_step_that_keeps_losing_its_worker_fails(rig, project, general):
    (project / "greedy.py").write_text("import os\n\ndef answer(questions):\n    os._exit(9)\n")
    folders = [rig.project(f"victim{n}", SETTINGS) for n in range(4)]
    for folder in folders:
        shutil.copy(project / "greedy.py", folder)
    victims = [rig.start(folder, "worker", "--queue", "gpu") for folder in folders]
    command = rig.start(project, "run", "--model", "python:greedy:answer").finish(1)
    assert "lost its worker 3 times" in command.said.splitlines()[-1]
    assert sum(victim.is_running for victim in victims) == 1
    for victim in victims:
        victim.kill()


def test_two_workers_share_one_large_cell_within_one_rate_limit(rig, general, pair):
    file, moments = clues(rig, "large", range(500)), []
    desk = rig.project("large", SETTINGS)
    paced = (
        (desk / "mmd3.toml")
        .read_text()
        .replace("concurrency", "requests_per_minute = 6000, concurrency")
    )
    (desk / "mmd3.toml").write_text(paced)
    with asking_together(rig, pair, lambda: moments.append(time.monotonic())) as counts:
        command = rig.start(desk, "run", "--corpus", file, "--model", "openai:wide").finish()
    assert sum(counts) == 500 and min(counts) > 200
    assert moments[-1] - moments[10] > 0.95 * 489 / 100
    assert ", part 2 of 2: " in command.said


def test_workers_share_each_look_and_stop_at_the_verdict(rig, general, pair):
    desk = rig.project("looks", SETTINGS)
    tickets(1000).to_csv(desk / "pairs.csv", index=False)
    before = sum(map(rig.requests_of, pair))
    rig.server.script = right_label
    run = ("run", "--corpus=pairs.csv", "--model=openai:fair", "--margin=0.04", "--until-settled")
    said = rig.start(desk, *run).finish().said
    rig.server.script = answer
    assert sum(map(rig.requests_of, pair)) - before == 800
    assert ", part 2 of 2 (en-IN gap 0.0 " in said


def test_a_cut_off_worker_that_returns_gives_way_and_works_again(rig, general, pair, instance):
    desk, before = rig.project("cut", SETTINGS), [rig.requests_of(one) for one in pair]
    file = clues(rig, "cut", range(500, 600))
    with rig.stalling() as stall:
        command = rig.start(desk, "run", "--corpus", file, "--model", "openai:wide")
        command.wait_until(stall.has_begun)
        (frozen,) = (one for one, n in zip(pair, before, strict=True) if rig.requests_of(one) > n)
        frozen.process.send_signal(signal.SIGSTOP)
        command.wait_to_say("A worker was lost")
        frozen.process.send_signal(signal.SIGCONT)
        frozen.wait_to_say("Another worker has taken the step over")
        asked = rig.requests_of(frozen)
    command.finish()
    assert rig.requests_of(frozen) == asked and frozen.is_running
    assert_nothing_is_held(instance)


def test_a_suite_s_corpora_go_to_different_workers(rig, general, pair):
    files = [str(clues(rig, name, range(n, n + 20))) for n, name in ((600, "one"), (700, "two"))]
    desk = rig.project("suite", f"{SETTINGS}[suites.both]\ncorpora = {json.dumps(files)}\n")
    with asking_together(rig, pair) as counts:
        rig.start(desk, "run", "--suite", "both", "--model", "openai:suited").finish()
    assert counts == [20, 20]


def test_a_backfill_from_the_ui_is_spread_over_the_workers(rig, project, general, pair, instance):
    for model in (new := ("early", "late")):
        rig.start(project, "models", "add", f"openai:{model}").finish()
    (port,) = free_ports(1)
    ui = rig.start(project, "ui", "--port", str(port))
    corpus = next(key[0] for key in tables(Store(STORE)) if key[1] == "raw_md3")
    models = [model_key(v) for v in Registry(Store(STORE)).all().values() if v.source in new]
    ui.wait_until(lambda: set(models) <= set(instance.get_dynamic_partitions("mmd3_models")))
    wanted = {
        "assetSelection": [{"path": ["mmd3", corpus, "predictions"]}],
        "partitionNames": [f"{model}|twp.en-US" for model in models],
    }
    body = json.dumps({"query": BACKFILL, "variables": {"wanted": wanted}}).encode()
    url = f"http://{HOST}:{port}/graphql"
    request = urllib.request.Request(url, body, {"content-type": "application/json"})
    launched = {}

    def launch():
        with suppress(OSError):
            launched.update(launched or json.load(urllib.request.urlopen(request)))
        return launched

    with asking_together(rig, pair) as counts:
        ui.wait_until(launch)
        backfill = launched["data"]["launchPartitionBackfill"]["backfillId"]
        ui.wait_until(lambda: "COMPLETED" in instance.get_backfill(backfill).status.name)
    runs = instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": backfill}))
    assert runs and all(
        run.is_success and f"Run {run.run_id[:8]}: " in general.said for run in runs
    )
    assert counts[0] == counts[1] > 0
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
    assert b"in celery worker" in dump
    files = [path for path in rig.folder.rglob("*") if path.is_file()]
    files += Store(STORE).root.glob("tables/**/*.json")
    assert password.encode() not in dump
    assert [path for path in files if password.encode() in path.read_bytes()] == []
