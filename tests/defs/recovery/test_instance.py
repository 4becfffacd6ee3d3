"""What a dead process leaves in the instance, and how the next one clears it."""

import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest

from mmd3_assets.defs.history import was_reported
from mmd3_assets.defs.runtime import recovery
from mmd3_assets.defs.runtime.instance import api_slots, instance_folder, open_instance
from mmd3_assets.defs.runtime.recovery import (
    PROCESS,
    attendance_tags,
    local_executor,
    process_tag,
    recover,
    repeating,
)
from mmd3_assets.defs.runtime.turns import claim_slots
from mmd3_assets.settings.root import Settings
from tests.defs.recovery.rig import assert_nothing_is_held, wait_until

STARTED = dg.DagsterRunStatus.STARTED


@dg.op(out=dg.Out(dg.Nothing))
def route(context):
    claim_slots(context, {"gpu": "pooled"})


@dg.op(pool="gpu", ins={"start": dg.In(dg.Nothing)})
def pooled():
    pass


@dg.job(executor_def=local_executor)
def launched_from_the_ui():
    pooled(route())


@pytest.fixture
def instance(tmp_path):
    with open_instance(Settings(home=tmp_path)) as instance:
        yield instance


def holder(instance, process):
    tags = {PROCESS: process} if process else {}
    run = instance.create_run_for_job(launched_from_the_ui, status=STARTED, tags=tags)
    instance.event_log_storage.claim_concurrency_slot("gpu", run.run_id, "pooled")
    return run.run_id


def dead_process():
    host, _, start = process_tag()[PROCESS].split()
    with subprocess.Popen([sys.executable, "-c", ""]) as child:
        return f"{host} {child.pid} {start}"


def test_only_a_dead_process_s_run_is_failed(instance):
    host, pid, start = process_tag()[PROCESS].split()
    dead = [holder(instance, p) for p in (dead_process(), f"{host} {pid} {float(start) - 60}")]
    alive = [holder(instance, p) for p in (process_tag()[PROCESS], "elsewhere 1 1.0", None)]
    assert recover(instance) == 2
    assert all(instance.get_run_by_id(run).is_failure for run in dead)
    assert [instance.get_run_by_id(run).status for run in alive] == [STARTED] * 3
    info = instance.event_log_storage.get_concurrency_info("gpu")
    assert info.assigned_run_ids | info.pending_run_ids == set(alive)
    assert (info.claimed_slots, info.assigned_step_count) == ([], 1)


def test_a_run_that_is_launched_again_is_not_failed_for_its_parents_process(instance):
    parent = holder(instance, None)
    dead = {PROCESS: dead_process()}
    instance.add_run_tags(parent, attendance_tags(parent) | dead)
    copied = instance.get_run_by_id(parent).tags
    for again in ({"tags": copied}, {"tags": dead, "parent_run_id": parent, "root_run_id": parent}):
        instance.create_run_for_job(launched_from_the_ui, status=STARTED, **again)
    assert recover(instance) == 1 and instance.get_run_by_id(parent).is_failure


def test_another_host_s_run_is_failed_when_its_heartbeat_stops(instance, monkeypatch):
    run = holder(instance, "elsewhere 1 1.0")
    before = instance.get_run_record_by_id(run).update_timestamp
    instance.add_run_tags(run, {PROCESS: "elsewhere 1 1.0"})
    assert instance.get_run_record_by_id(run).update_timestamp > before
    assert recover(instance) == 0
    monkeypatch.setattr(recovery, "_SILENCE_SECONDS", 0)
    assert recover(instance) == 1
    assert_nothing_is_held(instance)


def test_a_slot_that_was_freed_but_not_handed_on_goes_to_the_waiting_step(instance, monkeypatch):
    pools = instance.event_log_storage
    first, second = holder(instance, None), holder(instance, None)
    with monkeypatch.context() as killed:
        killed.setattr(pools, "assign_pending_steps", lambda _: None)
        pools.free_concurrency_slots_for_run(first)
    assert not pools.claim_concurrency_slot("gpu", second, "pooled").is_claimed
    recover(instance)
    assert pools.claim_concurrency_slot("gpu", second, "pooled").is_claimed


def test_a_run_from_the_ui_is_tagged_and_takes_a_dead_run_s_slot(instance):
    holder(instance, dead_process())
    job = dg.build_reconstructable_job(__name__, ui_job.__name__)
    result = dg.execute_job(job, instance)
    assert result.success
    assert instance.get_run_by_id(result.run_id).tags[PROCESS] == process_tag()[PROCESS]
    assert_nothing_is_held(instance)


def test_a_wait_for_a_slot_is_said_and_can_be_stopped(instance, monkeypatch, caplog):
    def interrupt(_):
        raise KeyboardInterrupt

    run = holder(instance, process_tag()[PROCESS])
    monkeypatch.setattr("mmd3_assets.defs.runtime.turns.pause", interrupt)
    with caplog.at_level("INFO", "mmd3_assets"):
        assert not launched_from_the_ui.execute_in_process(
            instance=instance, raise_on_error=False
        ).success
    assert f"Waiting for a slot in the gpu pool, which run {run[:8]} is using." in caplog.text


def test_a_pool_keeps_the_slots_that_it_was_given(instance, tmp_path):
    assert api_slots(instance) == 4
    instance.event_log_storage.set_concurrency_slots("api", 1)
    with open_instance(Settings(home=tmp_path)) as again:
        assert api_slots(again) == 1


def ui_job():
    return launched_from_the_ui


def test_a_table_is_reported_only_once_its_step_has_ended_well(instance):
    seen, old = [], SimpleNamespace(key=(), written_by="", written_at="2000-01-01")

    @dg.asset(check_specs=[dg.AssetCheckSpec("sound", asset="table")], dagster_type=dg.Nothing)
    def table(context):
        yield dg.Output(None)
        seen.append(was_reported(instance, context.asset_key, old))
        yield dg.AssetCheckResult(passed=True)

    @dg.asset(deps=[table])
    def later():
        raise ValueError

    assert not dg.materialize([table, later], instance=instance, raise_on_error=False).success
    assert seen == [False]
    assert was_reported(instance, table.key, old)
    assert not was_reported(
        instance, table.key, SimpleNamespace(key=(), written_by="", written_at="2999-01-01")
    )


@pytest.mark.parametrize("moved", [0, 1])
def test_an_instance_that_was_killed_while_being_made_is_made_again(tmp_path, monkeypatch, moved):
    settings, rename, renamed = Settings(home=tmp_path), Path.rename, []

    def die(path, target):
        if len(renamed) == moved:
            (path / "runs.db").write_bytes(b"half")
            raise KeyboardInterrupt
        renamed.append(rename(path, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", die)
        open_instance(settings).__enter__()
    with open_instance(settings) as instance:
        assert_nothing_is_held(instance)
        assert instance.all_instigator_state() == []
    assert not (instance_folder(settings) / ".draft").exists()


def test_a_repeated_action_outlives_a_failure():
    turns = []

    def action():
        turns.append(None)
        raise OSError

    with repeating(action, 0.001):
        assert wait_until(lambda: len(turns) > 1, lambda: "a second turn")


@pytest.mark.parametrize(
    "command",
    [
        "build",
        "run",
        "export items",
        "import answers.csv --model m",
        "report",
        "gate",
        "sign-off --model m --by me --reason r --expires 2099-01-01",
        "models list",
        "models add openai:m",
        "models remove m",
        "errors sheet --output sheet.csv",
        "ui",
        "worker",
    ],
)
def test_a_home_of_a_newer_format_is_refused_untouched(project, command):
    marker = project.home / "store" / "format.json"
    marker.parent.mkdir(parents=True)
    marker.write_text('{"format": 999}')
    assert "has format 999" in project(*command.split(), expect=2).err
    assert sorted(project.folder.rglob("*")) == [project.home, marker.parent, marker]
    assert marker.read_text() == '{"format": 999}'


class TestClusterSettings:
    ON = 'store = "shared"\n[cluster]\nenabled = true\n'

    @pytest.fixture(autouse=True)
    def _closed_port(self, monkeypatch):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{closed.getsockname()[1]}"
            monkeypatch.setenv("MMD3_REDIS_URL", f"redis://:hunter2@{self.address}/0")
            monkeypatch.setenv("MMD3_POSTGRES_URL", f"postgresql://me:hunter2@{self.address}/db")
            yield

    @pytest.mark.parametrize(
        ("settings", "code", "message"),
        [
            ("", 2, "set [cluster] enabled = true"),
            ("[cluster]\nenabled = true", 2, "set `store`"),
            (ON + 'postgres_url_env = "UNSET_URL"', 2, "the environment variable UNSET_URL"),
            (ON + 'redis_url_env = "redis://:hunter2@host"', 2, "must name an environment"),
            (ON, 1, "Redis cannot be reached at the URL in MMD3_REDIS_URL"),
        ],
    )
    def test_one_message_says_what_is_missing(self, project, settings, code, message):
        project.settings(settings)
        (said,) = project("worker", expect=code).err.splitlines()
        assert message in said and "hunter2" not in said

    @pytest.mark.parametrize("password", ["a@hunter2", "hunter2/a", "12#hunter2", "[hunter2"])
    def test_an_unescaped_password_is_not_shown(self, project, monkeypatch, password):
        project.settings(self.ON)
        monkeypatch.setenv("MMD3_POSTGRES_URL", f"postgresql://me:{password}@{self.address}/db")
        said = project("worker", expect=2).err
        assert "percent-encoded" in said and "hunter2" not in said

    def test_a_key_in_the_store_s_url_is_refused(self, project):
        project.settings('store = "memory://me:hunter2@bucket/mmd3"')
        said = project("worker", expect=2).err
        assert "must not hold a key" in said and "hunter2" not in said

    def test_the_missing_extra_is_named(self, project, monkeypatch):
        project.settings(self.ON)
        monkeypatch.setitem(sys.modules, "dagster_celery", None)
        assert "pip install 'mmd3[cluster]'" in project("build", expect=2).err
