"""Several models in one command, on one machine."""

import shutil
import signal
import sys
import threading
import time
import uuid

import dagster as dg
import pytest

from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.defs.assets import CorpusAssets
from mmd3_assets.defs.definitions import own_definitions
from mmd3_assets.defs.engine import QUIET
from mmd3_assets.defs.events import without_api_stage_warnings
from mmd3_assets.defs.partitions import RANGE_END, RANGE_START
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.defs.runtime.recovery import attending, process_tag
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.pacing import shared_pacer
from mmd3_assets.models.registry import Registry
from mmd3_assets.process.interrupts import Job, pause, side_by_side
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import load_settings
from tests.commands import Project
from tests.defs.recovery.rig import assert_nothing_is_held, store_of, wait_until
from tests.direct_engine import without_dagster
from tests.scripted_openai import PROBE, ScriptedOpenAI, completion, counted, error

ROWS = 40
LOCAL = """
import pathlib, time

def answer(questions):
    pathlib.Path("local began").touch()
    for _ in range(3000):
        if pathlib.Path("hosted began").exists():
            return ["yes"] * len(questions)
        time.sleep(0.01)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    rows = [
        f"Text {n},{('yes', 'no')[n // 2 % 2]},{('en-US', 'en-IN')[n % 2]}" for n in range(ROWS)
    ]
    (file := project.folder / "rows.csv").write_text("\n".join(["text,label,variety", *rows]))
    project("build", "--corpus", file)
    return project


@pytest.fixture
def server(built, project):
    shutil.copytree(built.home, project.home)
    with ScriptedOpenAI(lambda call: "yes") as server:
        settle(project, server)
        yield server


def settle(project, server, more=""):
    project.settings(f'[endpoints.default]\nbase_url = "{server.url}"\nconcurrency = 4\n{more}')


def hosted(*names):
    return [f"--model=openai:{name}" for name in names]


def models_asked(server):
    return {call.body["model"] for call in server.chats}


@pytest.mark.slow
def test_hosted_models_are_asked_together_and_while_a_local_one_runs(project, server):
    def script(call):
        wait_until(lambda: len(models_asked(server)) == 2, lambda: "the other hosted model")
        wait_until((project.folder / "local began").exists, lambda: "the local model")
        (project.folder / "hosted began").touch()
        return "yes"

    server.script = script
    (project.folder / "own.py").write_text(LOCAL)
    project("run", *hosted("b"), "--model=python:own:answer", *hosted("a"))
    assert project.table("predictions").groupby("model").size().tolist() == [ROWS] * 3
    registered = Registry(store_of(project.folder)).all().values()
    assert [version.source for version in registered] == ["b", "own:answer", "a"]
    with open_instance(Settings(home=project.home)) as instance:
        assert_nothing_is_held(instance)
        for run in instance.get_runs():
            said = (e.user_message for e in instance.all_logs(run.run_id) if not e.dagster_event)
            assert len({line.split(":")[0] for line in said if f" of {ROWS}" in line}) <= 1


@pytest.mark.slow
def test_models_share_one_rate_limit(project, server):
    moments = []
    server.script = lambda call: moments.append(time.monotonic()) or "yes"
    settle(project, server, "requests_per_minute = 2400")
    project("run", *hosted("a", "b", "c"))
    assert moments[-1] - moments[10] > 0.9 * (3 * ROWS - 11) / 40


@pytest.mark.slow
def test_models_share_one_budget_and_do_not_stop_each_other_early(project, server):
    def script(call):
        return counted(
            completion(call, "yes"), prompt_tokens=48, completion_tokens=2, total_tokens=50
        )

    server.script, server.latency = script, 0.02
    settle(project, server, "[budget]\ntokens = 4000")
    assert "The budget stopped the run" in project("run", *hosted("a", "b", "c"), expect=1).err
    assert 3600 < Ledger(store_of(project.folder), "").month_usage().tokens <= 4000
    settle(project, server, f"[budget]\ntokens = {50 * (3 * ROWS - len(server.chats)) + 400}")
    project("run", *hosted("a", "b", "c"))
    assert len(server.chats) == 3 * (ROWS + PROBE)


@pytest.mark.slow
def test_versions_that_share_their_replies_pay_for_them_once(project, server):
    server.latency = 0.01
    twins = '[[models]]\nspec = "openai:a"\nname = "{}"\ncandidates = "{}"\n'
    settle(project, server, twins.format("one", "own") + twins.format("two", "shared"))
    project("run")
    assert len(Registry(store_of(project.folder)).all()) == 2 and len(server.chats) == ROWS


@pytest.mark.slow
def test_batches_take_turns_within_a_budget_that_is_enough_for_both(project, server):
    with without_dagster():
        project("run", *hosted("sizing"))
    used = Ledger(store_of(project.folder), "").month_usage().tokens
    settle(project, server, f"batch = true\npoll_seconds = 0.2\n[budget]\ntokens = {3 * used}")
    project("run", *hosted("a", "b"))
    assert len(project.table("predictions")) == 3 * ROWS


def test_one_model_s_retry_after_holds_back_the_others(tmp_path):
    endpoint, settings = Endpoint(base_url="http://127.0.0.1:1/v1"), Settings(home=tmp_path)
    first, second = shared_pacer(endpoint, settings), shared_pacer(endpoint, settings)
    assert second.take_turn(0, tokens=1)
    first.hold_back(0, 500)
    assert not second.take_turn(0, tokens=1) and 400 < second.next_at <= 500


@pytest.mark.slow
def test_a_run_of_two_corpora_does_not_wait_for_its_own_slot(built, project, server):
    shutil.copy(built.folder / "rows.csv", project.folder / "twin.csv")
    with without_dagster():
        project("build", "--corpus", "twin.csv")
    (project.folder / "plain.py").write_text("def answer(asked):\n    return ['yes'] * len(asked)")
    project("models", "add", "python:plain:answer")
    settings = load_settings(project.folder / "mmd3.toml", home=project.home)
    job = own_definitions(settings).resolve_implicit_global_asset_job_def()
    cells = [key for key in job.asset_layer.executable_asset_keys if key.path[-1] == "predictions"]
    with open_instance(settings) as instance, attending(instance, run_id := str(uuid.uuid4())):
        (model,) = instance.get_dynamic_partitions("mmd3_models")
        tags = process_tag() | dict.fromkeys((RANGE_START, RANGE_END), f"{model}|classify.en-US")
        made = job.execute_in_process(
            QUIET, instance=instance, asset_selection=cells, tags=tags, run_id=run_id
        )
    assert len(made.get_asset_materialization_events()) == len(cells) == 2


@pytest.mark.slow
def test_a_misspelt_model_leaves_and_the_other_s_answers_stay(project, server):
    def script(call):
        wait_until(lambda: len(models_asked(server)) == 2, lambda: "both models")
        return "yes" if call.body["model"] == "a" else error(404, code="model_not_found")

    server.script = script
    assert "typo" in project("run", *hosted("typo", "a"), expect=2).err.splitlines()[-1]
    assert [one.source for one in Registry(store_of(project.folder)).all().values()] == ["a"]
    count = len(server.chats)
    with without_dagster():
        project("run")
    assert len(server.chats) == count + PROBE


@pytest.mark.slow
def test_ctrl_c_stops_every_model(project, server):
    ended, main = threading.Event(), threading.get_ident()

    def interrupt():
        wait_until(lambda: len(models_asked(server)) == 2, lambda: "both models")
        signal.pthread_kill(main, signal.SIGINT)

    server.script = lambda call: ended.wait(60) and "yes"
    threading.Thread(target=interrupt).start()
    try:
        said = project("run", *hosted("a", "b"), expect=130).err
    finally:
        ended.set()
    assert said.endswith("the same command resumes.\n") and "Error" not in said
    with open_instance(Settings(home=project.home)) as instance:
        assert_nothing_is_held(instance)
        stopped = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.CANCELED]))
        assert len(stopped) == 2
        assert all("Interrupt" in str(instance.all_logs(run.run_id)) for run in stopped)


@pytest.mark.slow
def test_no_batch_is_submitted_after_ctrl_c(project, server):
    main, uploads = threading.get_ident(), []

    def interrupt_the_second_upload(call):
        if call.path.endswith("/files"):
            uploads.append(call)
            if len(uploads) == 2:
                signal.pthread_kill(main, signal.SIGINT)
            wait_until(lambda: len(uploads) == 2, lambda: "both uploads")
            time.sleep(1)

    server.before = interrupt_the_second_upload
    settle(project, server, "batch = true")
    project("run", *hosted("a", "b"), expect=130)
    assert len(uploads) == 2 and not server.batches


def test_threads_can_define_the_assets_at_the_same_time(tmp_path):
    settings, interval = Settings(home=tmp_path), sys.getswitchinterval()
    corpus = chosen_corpus(settings, store_of(tmp_path))
    jobs = [Job("", CorpusAssets(corpus, settings).build, True) for _ in range(6)]
    sys.setswitchinterval(1e-5)
    try:
        with without_api_stage_warnings():
            side_by_side(jobs, len(jobs))
    finally:
        sys.setswitchinterval(interval)
    assert [job.error for job in jobs] == [None] * 6


def test_after_a_failure_only_its_own_group_is_held_back():
    done = []
    jobs = [
        Job("first", lambda: 1 / 0, False, "one"),
        Job("second", lambda: done.append("second"), False, "one"),
        Job("other", lambda: done.append("other"), True, "two"),
    ]
    side_by_side(jobs, 2)
    assert done == ["other"] and isinstance(jobs[0].error, ZeroDivisionError)


def test_an_interrupt_ends_a_long_pause_in_another_thread():
    began, woke = threading.Event(), []

    def interrupt():
        began.wait()
        raise KeyboardInterrupt

    sleeper = Job("sleeper", lambda: (began.set(), pause(3600), woke.append(True)), True)
    with pytest.raises(KeyboardInterrupt):
        side_by_side([sleeper, Job("main", interrupt, False)], 1)
    assert sleeper.has_started and not woke
