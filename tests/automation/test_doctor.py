import pytest
import typer

from mmd3_assets.cli.doctor import doctor
from tests.automation.project import Webhook, endpoint_table
from tests.scripted_openai import error

CPU = 'hardware.device = "cpu"\n'


def examine(capsys, **flags):
    with pytest.raises(typer.Exit) as stop:
        doctor(**flags)
    return stop.value.exit_code, [
        line.split(None, 2) for line in capsys.readouterr().out.splitlines()
    ]


def test_a_sound_project_passes_and_no_home_is_made(project, webhook, server, capsys):
    project.configure(CPU + endpoint_table(server))
    code, lines = examine(capsys, home=project.folder / "new", corpus="md3")
    assert code == 0, lines
    assert {"device", "corpus", "endpoints", "disk", "instance"} <= {line[1] for line in lines}
    assert [call.path for call in server.calls] == ["/v1/models"]
    assert not (project.folder / "new").exists() and not webhook.calls


def test_every_fault_is_shown_with_no_secret(project, server, capsys, monkeypatch):
    project.configure(CPU + '[[watch]]\nspec = "hf:./gone"\n' + endpoint_table(server))
    (project.folder / "corpus" / "prompts_en_in.tsv").write_text("id\tword\n1\tKite\n")
    server.before = lambda call: error(401)
    monkeypatch.setenv("TEAM_HOOK", f"nonsense://{Webhook.TOKEN}")
    code, lines = examine(capsys)
    faults = {area: text for status, area, text in lines if status == "fix"}
    assert code == 1
    assert set(faults) == {"corpus", "endpoints", "watches", "alerts"}
    assert "prompts_en_in.tsv" in faults["corpus"]
    assert Webhook.TOKEN not in str(lines)
