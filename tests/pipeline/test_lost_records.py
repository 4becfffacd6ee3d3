"""A file that is lost together with its copy must not take a block with it."""

import shutil

import pytest

from tests.cli.releases import answers, bring, set_up

pytestmark = pytest.mark.slow
GOOD, WORSE = [answers("chat")], [answers("chat", wrong=range(60))]
ON_CHAT = ("--corpus", "chat")


def lose(project, pattern):
    paths = list(project.home.glob(f"store/**/{pattern}"))
    assert len(paths) >= 2
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def blocked(project):
    """v2 is blocked only for its drop from v1."""
    bring(set_up(project), "v1", GOOD, "--family=v", *ON_CHAT)
    bring(project, "v2", WORSE, "--family=v")
    project("gate", expect=3)
    return project


def test_an_import_under_a_lost_name_is_a_review_until_the_record_is_back(blocked):
    record = blocked.home / "store/records/models/v1.json"
    backup = record.read_bytes()
    lose(blocked, "models/v1.json*")
    bring(blocked, "v1", GOOD, "--family=v", "--replace")
    assert "mmd3 models remove v1" in " ".join(blocked("gate", expect=4).out.split())
    blocked("gate", "--model=v2", expect=4)
    record.write_bytes(backup)
    blocked("gate", expect=3)


def test_removing_the_model_accepts_the_loss(blocked):
    lose(blocked, "models/v2.json*")
    bring(blocked, "v2", WORSE, "--replace")
    assert set(blocked.table("gate")["cause"]) == {"lost record"}
    blocked("models", "remove", "v2")
    bring(blocked, "v2", WORSE)
    blocked("gate")


def test_a_later_import_does_not_overwrite_a_lost_earlier_version(project):
    bring(set_up(project), "m", GOOD, *ON_CHAT)
    bring(project, "m", WORSE)
    lose(project, "models/m.json*")
    frame = answers("chat", wrong=range(61))
    frame.to_csv(project.folder / "later.csv", index=False)
    project("import", "later.csv", "--model", "m", expect=1)
    assert "mmd3 models remove m@1" in " ".join(project("gate", expect=1).err.split())
    project("models", "remove", "m@1")
    assert set(project.table("gate")["model"]) == {"m@2", "m"}


def test_one_lost_cell_of_a_baseline_is_missed(blocked):
    lose(blocked, "chat/*/v1/classify.en-IN")
    assert "classify.en-IN" in blocked("gate", expect=1).err


def test_a_baseline_that_is_lost_whole_is_missed(blocked):
    lose(blocked, "chat/*/v1")
    lose(blocked, "models/v1.json*")
    assert "mmd3 models remove v1" in blocked("gate", expect=1).err
    blocked("models", "remove", "v1")
    blocked("gate")
