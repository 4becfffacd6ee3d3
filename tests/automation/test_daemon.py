import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import dagster as dg
import psutil
import pytest

from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.defs.runtime.instance import instance_folder
from tests.models.local_models import save_tiny_model

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 400


@contextmanager
def daemon(project):
    """Gives a function that waits for a condition."""
    log = project.folder / "daemon.log"
    command = [sys.executable, "-m", "dagster._daemon", "run", "-m", "mmd3_assets.definitions"]
    environment = {**os.environ, "DAGSTER_HOME": str(instance_folder(project.settings))}
    with log.open("w") as output:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)

    def wait_for(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := condition()):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-6000:]
            time.sleep(0.2)
        return found

    try:
        yield wait_for
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


@pytest.mark.model
@pytest.mark.long
def test_the_daemon_evaluates_a_new_checkpoint(project, webhook):
    project.configure('[[watch]]\nspec = "hf:./runs"\ntasks = ["tws"]')
    (project.folder / "runs").mkdir()
    project.build()
    corpus = chosen_corpus(project.settings, project.store).name
    with daemon(project) as wait_for:
        save_tiny_model(project.folder / "runs" / "checkpoint-100")
        (verdict,) = wait_for(lambda: webhook.titled("needs review"))
        (model,) = project.models()
        assert "hf:./runs/checkpoint-100" in verdict["title"]
        run = project.instance.get_run_by_id(verdict["message"].rpartition("/runs/")[2])
        assert run.is_success and run.tags["dagster/sensor_name"] == "mmd3_refresh"
        assert model.name in project.store.file("reports", f"{corpus}.html").read_text()

    launched = project.instance.get_runs(
        dg.RunsFilter(tags={"dagster/sensor_name": "mmd3_refresh"})
    )
    assert [run.is_success for run in reversed(launched)] == [True, True]
    assert webhook.TOKEN not in (project.folder / "daemon.log").read_text()
