"""Each kind of file is emptied, cut and deleted. None may bring a pass, and all advice works."""

import errno
import os
import random
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mmd3_assets.models.registry import Registry
from mmd3_assets.storage import Store
from mmd3_assets.storage.tables import Tables
from tests.audit.generated import binary, counted
from tests.cli.releases import SIGNED, answers, bring, right_label, set_up
from tests.commands import Project
from tests.scripted_openai import ScriptedOpenAI

pytestmark = pytest.mark.slow
HARMS = {
    "empty": lambda path, _: path.write_bytes(b""),
    "cut": lambda path, draws: os.truncate(path, draws.randrange(path.stat().st_size // 2 + 1)),
    "delete": lambda path, _: path.unlink(),
}
AUDIT = ("audit", "decisions.csv", "--output", "out", "--gate")
STORE = Path(".mmd3/store")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """v2 blocks only for its drop from v1, which is signed off. The model asked here passes."""
    with ScriptedOpenAI(right_label) as server:
        project = Project(tmp_path_factory.mktemp("damage") / "project")
        project.folder.mkdir()
        set_up(project, f'endpoints.default.base_url = "{server.url}"\n')
        project("models", "add", "openai:asked", "--name", "asked")
        project("run", "--model", "asked", "--corpus", "chat")
        bring(project, "v1", [answers("chat", lost=range(10), gained=range(10, 16))], "--family=v")
        project("sign-off", "--model", "v1", *SIGNED)
        bring(project, "v2", [answers("chat", wrong=range(40))], "--family=v")
        project("gate", expect=3)
        decisions = counted({"en-US": binary(500), "en-NG": binary(500)})
        decisions.to_csv(project.folder / "decisions.csv", index=False)
        overruled = decisions.query("audit_slice == 'en-NG' and predicted == 'ok'")[:200]
        votes = overruled.assign(reviewer="a", label="spam", adjudicated="yes")
        votes.to_csv(project.folder / "votes.csv", index=False)
        project(*AUDIT, "--slice-source=s", "--consent=c", "--reviews=votes.csv", expect=3)
        shutil.copytree(project.folder, project.folder.with_name("saved"))
        yield project


@pytest.fixture
def project(whole):
    reset(whole)
    return whole


def reset(project):
    shutil.rmtree(project.folder)
    shutil.copytree(project.folder.with_name("saved"), project.folder)


def kinds_of_file(project, *folders):
    """By its place, less the names that only tell two of a kind apart."""
    kinds = {}
    for path in sorted(p for folder in folders for p in (project.folder / folder).rglob("*")):
        name = re.sub(r"[\d-]*[0-9a-f]{12,}[\w-]*|(classify\.)?en-\w\w", "*", str(path))
        name = re.sub(r"(?<=/chat/)(rows|splits|stats|candidates|questions)(/\*)?", "data", name)
        name = re.sub(r"(?<=/chat/)(scores|metrics|gaps|gate|label_rates|report)", "results", name)
        name = re.sub(r"(copies/\w+)/.*\.(json|parquet)", r"\1 \2", name).replace("/v1", "/v2")
        if path.is_file() and path.suffix != ".lock":
            kinds.setdefault(name, []).append(path)
    return kinds.values()


def follow_advice(project, ended, path):
    assert "Traceback" not in ended.err
    assert path.name in ended.err
    before = path.read_bytes() if path.exists() else None
    project(*shlex.split(re.search("`mmd3 (doctor .*?)`", ended.err)[1]))
    kept = [p.read_bytes() for p in project.folder.rglob(f"damaged/**/{path.name}*")]
    assert before is None or before in kept


@pytest.fixture(autouse=True)
def _no_look_at_the_device(monkeypatch):
    monkeypatch.setattr("mmd3_assets.cli.examination._device", lambda *_: iter(()))


def trials(project, folders, seed):
    draws = random.Random(seed)
    for paths in list(kinds_of_file(project, *folders)):
        for name, harm in HARMS.items():
            reset(project)
            harm(path := draws.choice(paths), draws)
            print(name, path)
            yield path


@pytest.mark.long
def test_no_harm_to_a_store_changes_the_verdict(project):
    verdict = project("gate", "--format=json", expect=3).out
    for path in trials(project, [STORE], seed=1):
        if (ended := project("gate", "--format=json", expect=(1, 2, 3))).code != 3:
            follow_advice(project, ended, path)
            ended = project("gate", "--format=json", expect=3)
        assert ended.out == verdict


@pytest.mark.long
def test_no_harm_to_an_audits_stores_changes_its_verdict_or_its_votes(project):
    kept = project.folder / "out" / "kept_votes.csv"
    votes = kept.read_bytes()
    for path in trials(project, ["out/vote_store", "out/history"], seed=2):
        if (ended := project(*AUDIT, expect=(1, 2, 3))).code != 3:
            assert kept.read_bytes() == votes
            follow_advice(project, ended, path)
            project(*AUDIT, expect=3)
        assert kept.read_bytes() == votes


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("history/runs.db", "empty"),
        ("history/runs/index.db", "cut"),
        ("schedules/schedules.db", "delete"),
        ("dagster.yaml", "empty"),
    ],
)
@pytest.mark.dagster
def test_a_damaged_instance_is_named_and_set_aside(project, name, harm):
    project("models", "add", "openai:other")  # It makes the instance.
    HARMS[harm](path := project.home / "dagster" / name, random.Random(3))
    follow_advice(project, project("gate", expect=1), path)
    project("models", "remove", "asked")


def test_doctor_finds_what_no_command_has_met_and_rebuilds_it(project):
    assert "is whole" in project("doctor").out
    paths = [
        next((project.folder / STORE).glob(pattern))
        for pattern in (
            "tables/chat/metrics/manifest.json",
            "answers/models/*/*",
            "files/reports/*",
        )
    ]
    for path in paths:
        os.truncate(path, 9)
    assert all(str(path) in project("doctor", expect=1).out for path in paths)
    project("doctor", "--repair")
    assert "is whole" in project("doctor").out
    assert paths[0].stat().st_size > 9 < paths[2].stat().st_size


@pytest.mark.parametrize(
    ("pattern", "remedy", "command"),
    [
        (
            "records/models/v2.json",
            "--replace",
            "import answers.csv --model v2 --family v --replace",
        ),
        (
            "tables/chat/imported_answers/v2/*IN/*.json",
            "--model v2 --replace",
            "import answers.csv --model v2 --replace",
        ),
        ("tables/chat/predictions/asked/*IN/*.json", "mmd3 run --model asked", "run --model asked"),
        ("records/models/asked.json", "mmd3 models remove asked", "models remove asked"),
    ],
)
def test_without_a_copy_the_remedy_works_and_no_repair_brings_a_pass(
    project, pattern, remedy, command
):
    """As in a store that an earlier release wrote."""
    shutil.rmtree(project.folder / STORE / "copies")
    (path := next((project.folder / STORE).glob(pattern))).unlink()
    project("doctor", "--repair", expect=1)
    message = project("gate", expect=1).err
    assert str(path) in message
    assert remedy in message
    project(*command.split())
    project("gate", expect=3)


def test_votes_without_a_copy_are_not_dropped(project):
    shutil.rmtree(project.folder / "out/vote_store/copies")
    (path := next(project.folder.glob("out/vote_store/tables/votes/*/manifest.json"))).unlink()
    assert "kept_votes.csv" in project(*AUDIT, expect=1).err
    shutil.rmtree(path.parent)
    project(*AUDIT, "--reviews=out/kept_votes.csv", expect=3)


def test_a_whole_store_that_is_deleted_from_an_audit_is_missed(project):
    shutil.rmtree(project.folder / "out/vote_store")
    assert "--reviews out/kept_votes.csv" in project(*AUDIT, expect=1).err
    project("doctor", "--audit=out", expect=1)
    project(*AUDIT, "--reviews=out/kept_votes.csv", expect=3)
    shutil.rmtree(project.folder / "out/history")
    assert "has lost the earlier decisions" in project(*AUDIT, expect=1).err


@pytest.mark.parametrize("model", ["v1", "v2"])
def test_a_model_that_loses_all_its_tables_is_missed(project, model):
    for folder in list((project.folder / STORE).glob(f"**/chat/*/{model}")):
        shutil.rmtree(folder)
    assert f"mmd3 models remove {model}" in project("gate", expect=1).err
    project("doctor", "--repair", expect=1)


@pytest.mark.parametrize("kind", ["corpora", "home", "sign-offs/chat"])
def test_another_object_in_place_of_a_record_is_damage(project, kind):
    (path := next((project.folder / STORE / "records" / kind).iterdir())).write_text("{}")
    follow_advice(project, project("gate", expect=1), path)
    project("gate", expect=3)


def test_a_repair_does_not_drop_the_sign_off_that_sets_a_baseline(project):
    for path in (project.folder / STORE).glob("**/sign-offs/chat/*"):
        path.write_text("")
    assert "--baseline" in project("doctor", "--repair", expect=1).out
    project("gate", expect=1)


@pytest.mark.parametrize("harm", HARMS.values())
def test_an_audit_does_not_forget_its_policy(project, harm):
    path = project.folder / "out" / "audit.json"
    before = path.read_bytes()
    harm(path, random.Random(0))
    assert "--reset-policy" in project(*AUDIT, expect=2).err
    project("doctor", "--audit=out", expect=1)
    project("doctor", "--audit=out", "--repair")
    assert path.read_bytes() == before


def test_the_doctor_misses_decisions_that_have_left_an_audits_history(project):
    for folder in ("tables", "copies/tables"):
        shutil.rmtree(project.folder / "out/history" / folder / "audit_history")
    project("doctor", "--audit=out", "--repair", expect=1)


def test_one_repair_mends_a_model_and_its_answers(project):
    record = project.folder / STORE / "records/models/v2.json"
    cell = next((project.folder / STORE).glob("tables/chat/imported_answers/v2/*/*.parquet"))
    for path in (record, cell):
        path.write_bytes(b"")
    listed = project("doctor", expect=1).out
    assert record.name in listed and cell.name in listed
    project("doctor", "--repair")
    project("gate", expect=3)


def test_a_bad_model_record_stops_only_verdicts(project):
    (project.folder / STORE / "records/models/v2.json").write_text('{"name": 2}')
    project("export", "items")
    listed = project("models", "list")
    assert "v1" in listed.out
    assert "v2.json is damaged" in listed.err
    assert "v2.json" in project("import", "answers.csv", "--model", "v2", expect=1).err


def test_damage_to_an_advisory_corpus_is_no_reason_to_go_without_it(project):
    project.settings(
        (project.folder / "mmd3.toml").read_text().replace('y = ["mail"]', 'y = ["chat"]')
    )
    next((project.folder / STORE).glob("tables/chat/imported_answers/v2/*/*.parquet")).unlink()
    assert "restores it" in project("gate", "--suite", "gentle", expect=1).err


class Killed(BaseException):
    pass


@pytest.mark.parametrize("flags", [["--replace"], []], ids=["in place", "as a new version"])
def test_an_import_that_is_stopped_anywhere_counts_wholly_or_not_at_all(
    project, monkeypatch, flags
):
    write, seen = Tables.write, set()
    for allowed in (0, 2, 3) if flags else (2, 6):
        reset(project)
        written = []

        def stopping(tables, key, *arguments, allowed=allowed, written=written, **options):
            if len(written) == allowed:
                raise Killed
            written.append(key)
            return write(tables, key, *arguments, **options)

        with monkeypatch.context() as patched, pytest.raises(Killed):
            patched.setattr(Tables, "write", stopping)
            patched.setattr("tests.direct_engine.DirectEngine.launch", stop)
            bring(project, "v2", [answers("chat", wrong=range(100))], *flags)
        right = project.table("predictions").groupby(["model", "subset"])["correct"].sum()
        seen.add(tuple(right["v2"]))
        assert flags or tuple(right["v2@1"]) == (160, 160)
    assert seen == ({(160, 160), (100, 100)} if flags else {(100, 100)})
    assert len(Registry(Store(project.folder / STORE)).all()) == 3 + (not flags)


def stop(*_):
    raise Killed


def test_a_read_only_home_is_gated_and_exported_while_it_is_current(project, monkeypatch):
    def files():
        return {path: path.stat().st_mtime_ns for path in project.home.rglob("*")}

    before, access = files(), os.access
    # Permissions do not bind root, so the test checks that nothing is written.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
    project("gate", expect=3)
    project("gate", "--margin", "0.2", expect=3)
    assert isinstance(project.table("metrics"), pd.DataFrame)
    project.settings("gate.margin = 0.2\n" + (project.folder / "mmd3.toml").read_text())
    assert "is read-only, and mmd3/chat/" in project("gate", expect=1).err
    assert files() == before


def test_a_full_disk_fails_an_audit_as_work_and_not_as_input(project, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("mmd3_assets.files.writing.write_atomically", full)
    assert "No space left" in project(*AUDIT, expect=1).err
