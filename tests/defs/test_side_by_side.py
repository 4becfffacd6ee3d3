"""Several models in one command, on one machine."""

import shutil
import signal
import threading
import time

import dagster as dg
import pytest

from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.registry import Registry
from mmd3_assets.settings.root import Settings
from mmd3_assets.side_by_side import Errand, pause, side_by_side
from tests.commands import Project
from tests.defs.recovery.rig import assert_nothing_is_held, store_of, wait_until
from tests.scripted_openai import ScriptedOpenAI, completion, counted, error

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


def test_models_share_one_rate_limit(project, server):
    moments = []
    server.script = lambda call: moments.append(time.monotonic()) or "yes"
    settle(project, server, "requests_per_minute = 2400")
    project("run", *hosted("a", "b", "c"))
    assert moments[-1] - moments[10] > 0.9 * (3 * ROWS - 11) / 40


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
    assert len(server.chats) == 3 * ROWS


def test_a_misspelt_model_leaves_and_the_other_s_answers_stay(project, server):
    def script(call):
        wait_until(lambda: len(models_asked(server)) == 2, lambda: "both models")
        return "yes" if call.body["model"] == "a" else error(404, code="model_not_found")

    server.script = script
    assert "typo" in project("run", *hosted("typo", "a"), expect=2).err.splitlines()[-1]
    assert [one.source for one in Registry(store_of(project.folder)).all().values()] == ["a"]
    count = len(server.chats)
    project("run")
    assert len(server.chats) == count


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
        stopped = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        assert len(stopped) == 2
        assert all("Interrupt" in str(instance.all_logs(run.run_id)) for run in stopped)


def test_after_a_failure_only_its_own_group_is_held_back():
    done = []
    errands = [
        Errand("first", lambda: 1 / 0, False, "one"),
        Errand("second", lambda: done.append("second"), False, "one"),
        Errand("other", lambda: done.append("other"), True, "two"),
    ]
    side_by_side(errands, 2)
    assert done == ["other"] and isinstance(errands[0].error, ZeroDivisionError)


def test_an_interrupt_ends_a_long_pause_in_another_thread():
    began, woke = threading.Event(), []

    def interrupt():
        began.wait()
        raise KeyboardInterrupt

    sleeper = Errand("sleeper", lambda: (began.set(), pause(3600), woke.append(True)), True)
    with pytest.raises(KeyboardInterrupt):
        side_by_side([sleeper, Errand("main", interrupt, False)], 1)
    assert sleeper.has_started and not woke
