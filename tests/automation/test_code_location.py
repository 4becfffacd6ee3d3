import dagster as dg
import pytest
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget

from mmd3_assets import build_definitions
from mmd3_assets.defs.engine import QUIET
from mmd3_assets.resources.alerts import AlertsResource
from tests.automation.project import skip_time


@dg.asset(key=["sales", "gate"], check_specs=[dg.AssetCheckSpec("sums", asset=["sales", "gate"])])
def foreign_asset():
    yield dg.Output(None)
    yield dg.AssetCheckResult(passed=False)
    raise ValueError("Not mmd3's concern.")


@pytest.mark.slow
def test_it_loads_beside_a_foreign_location_with_its_automation_stopped(project):
    (project.folder / "theirs.py").write_text(
        "import dagster\nsales = dagster.asset(name='sales')(lambda: 1)"
    )
    (project.folder / "ours.py").write_text(
        "import dagster, mmd3_assets\n"
        "defs = mmd3_assets.build_definitions(executor=dagster.multiprocess_executor)"
    )
    workspace = project.folder / "workspace.yaml"
    workspace.write_text("load_from: [{python_file: theirs.py}, {python_file: ours.py}]")
    target = WorkspaceFileTarget(paths=[str(workspace)])
    with WorkspaceProcessContext(project.instance, target) as process:
        context = process.create_request_context()
        assert {key.path[0] for key in context.asset_graph.get_all_asset_keys()} == {
            "mmd3",
            "sales",
        }
        (ours,) = context.get_code_location("ours.py").get_repositories().values()
        automation = [*ours.get_sensors(), *ours.get_schedules()]
        running = {
            one.name: one.get_current_instigator_state(None).is_running for one in automation
        }
    names = ("mmd3_watch", "mmd3_refresh", "mmd3_alert", "mmd3_aliases")
    assert running == dict.fromkeys(names, False)


def test_its_sensors_heed_only_its_own_runs_and_use_the_hosts_resources(
    project, webhook, monkeypatch
):
    monkeypatch.setenv("HOST_HOOK", webhook.apprise_url)
    monkeypatch.delenv("TEAM_HOOK")
    project.configure('[audits.routing]\nfile = "absent.csv"')
    alerts = AlertsResource(url_envs=["HOST_HOOK"], ui_url="http://127.0.0.1:3998/dagster")
    project.load = lambda: build_definitions(resources={"mmd3_alerts": alerts}).get_repository_def()

    failed = dg.materialize([foreign_asset], QUIET, project.instance, raise_on_error=False)
    assert not failed.success
    project.instance.add_run(dg.DagsterRun("sales", status=dg.DagsterRunStatus.STARTED))
    assert project.refresh() == ["routing failed"]
    project.tick("alert")
    (message,) = webhook.messages
    assert "mmd3/audits/routing" in message["title"] and "absent.csv" in message["message"]
    assert "http://127.0.0.1:3998/dagster/runs/" in message["message"]

    project.instance.add_run(dg.DagsterRun("mmd3_job", status=dg.DagsterRunStatus.STARTED))
    assert "has not finished" in project.tick("refresh").skip_message
    skip_time(monkeypatch, "automation.alerts", 27 * 3600)
    project.tick("refresh")
    assert "held up" in project.alerts()[-1]["title"]
