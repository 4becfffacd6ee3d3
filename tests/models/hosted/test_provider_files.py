"""Uploads are waited for, and users' text leaves the provider once the store has what it needs."""

import pytest

from mmd3_assets.errors import Mmd3Error, WorkError
from mmd3_assets.models.hosted import jobs
from mmd3_assets.storage import AnswerLog
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tuning.hosted import tune_hosted
from tests.models.hosted.making import hosted, questions, raws, texts, version
from tests.models.hosted.test_batch import interrupted, sizes
from tests.models.hosted.test_replies import needing
from tests.scripted_openai import DROPPED, EMPTY_ACCOUNT, error


@pytest.fixture(params=["batch", "tuning"])
def work(request, server, store, run):
    """Do a job to its end, and give the number of jobs that the server has had."""

    def work(**endpoint):
        if request.param == "batch":
            assert raws(run(3, batch=True, **endpoint)) == texts(3)
        else:
            examples = [(question, "Kettle") for question in questions(3)]
            assert tune_hosted(version(), server.endpoint(**endpoint), store, examples)
        return len(server.batches) + len(server.tuning_jobs)

    return work


def is_upload(call):
    return call.method == "POST" and call.path.endswith("/files")


def is_creation(call):
    return call.method == "POST" and call.path.endswith(("/batches", "/jobs"))


def is_poll(call):
    return call.path.endswith(("batch-0", "ftjob-0"))


def is_look_at_upload(call):
    return call.method == "GET" and call.path.endswith("/file-0")


def is_deletion(call):
    return call.method == "DELETE"


def test_a_job_on_azure_waits_until_its_upload_is_processed(server, work, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "made-up-key")
    server.upload_states = ["pending", "pending", "running", "processed"]
    azure = {"base_url": server.url.removesuffix("/v1"), "azure_api_version": "2024-10-21"}
    assert work(api_key_env="TEST_KEY", **azure) == 1
    assert (sum(map(is_creation, server.calls)), server.held_files) == (1, [])


def test_a_host_that_only_ever_says_uploaded_is_not_waited_for(server, work):
    server.upload_states = ["uploaded"]
    assert work() == 1


def test_an_upload_that_cannot_be_processed_gives_its_cause_and_is_deleted(server, work):
    server.upload_states = ["pending", "error"]
    with pytest.raises(WorkError, match="Line 1"):
        work()
    assert (sum(map(is_creation, server.calls)), server.held_files) == (0, [])


def test_an_upload_that_stays_pending_stops_the_run(server, work, monkeypatch):
    monkeypatch.setattr(jobs, "LONGEST_PROCESSING_SECONDS", 0.05)
    server.upload_states = ["pending"]
    with pytest.raises(WorkError, match="pending"):
        work()
    server.upload_states = ["processed"]
    assert (work(), server.held_files) == (1, [])


def test_only_the_jobs_own_files_are_deleted(server, work):
    server.files["theirs"] = b"Another program's."
    server.after = lambda call: DROPPED if is_upload(call) and len(server.calls) == 1 else None
    assert (work(), server.held_files) == (1, ["theirs"])


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("step", [is_upload, is_look_at_upload, is_creation, is_poll])
def test_a_run_that_is_cut_off_at_any_step_leaves_nothing_once_resumed(server, work, step, side):
    server.upload_states = ["pending", "processed"]
    setattr(server, side, lambda call: DROPPED if step(call) else None)
    with pytest.raises(WorkError):
        work(retries=0)
    assert server.deleted == []
    setattr(server, side, lambda call: None)
    assert (work(), server.held_files) == (1, [])


@pytest.mark.parametrize("refusal", [DROPPED, error(403), error(405)])
def test_a_deletion_that_fails_loses_nothing_and_is_made_when_the_host_is_next_asked(
    server, run, work, caplog, refusal
):
    server.before = lambda call: refusal if is_deletion(call) else None
    assert work(retries=1) == 1
    assert server.deleted == []
    assert "file-0" in caplog.text
    server.before = lambda call: None
    run(4)
    assert server.held_files == []
    server.calls.clear()
    run(5)
    assert server.calls == server.chats


def test_a_file_that_is_already_gone_is_not_tried_again(server, run, work):
    server.after = lambda call: DROPPED if is_deletion(call) else None
    work(retries=0)
    server.after = lambda call: None
    run(4)
    server.calls.clear()
    run(5)
    assert (server.held_files, server.calls) == ([], server.chats)


@pytest.mark.parametrize(
    "refusal",
    [
        lambda call: error(400) if is_creation(call) else None,
        lambda call: EMPTY_ACCOUNT if is_creation(call) else None,
        lambda call: None if "/files" in call.path else error(404),
    ],
    ids=["rejected", "no credit", "not offered"],
)
def test_a_job_that_is_refused_leaves_no_upload(server, work, refusal):
    server.before = refusal
    with pytest.raises(Mmd3Error):
        work()
    assert (len(server.files), server.held_files) == (1, [])


@pytest.mark.parametrize("ending", ["failed", "cancelled"])
def test_a_job_that_ends_badly_leaves_nothing(server, work, ending):
    server.batch_endings, server.tuning_ending = [(ending, 1)], ending
    with pytest.raises(WorkError):
        work()
    assert server.files
    assert server.held_files == []


def test_an_expired_batch_leaves_neither_output_nor_errors(server, run):
    server.batch_endings = [("expired", 2)]
    assert raws(run(3, batch=True)) == texts(3)
    assert (len(server.files), server.held_files) == (5, [])


def test_nothing_is_deleted_until_all_of_a_batchs_results_are_downloaded(server, run):
    server.batch_endings = [("expired", 2)]
    interrupted(server, run, 3, lambda call: call.path.endswith("file-1/content"))
    assert server.deleted == []
    assert raws(run(3, batch=True)) == texts(3)
    assert (sizes(server), server.held_files) == ([3, 1], [])


def test_a_crash_before_the_answers_are_stored_loses_none(server, run, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    server.script = lambda call: needing(100)(call) if call.text == "question 1" else call.text
    with monkeypatch.context() as patch:
        patch.setattr(AnswerLog, "add", crash)
        with pytest.raises(KeyboardInterrupt):
            run(3, batch=True)
    assert raws(run(3, batch=True)) == texts(3)
    assert (sizes(server), server.held_files) == ([3, 1], [])


def test_answers_that_this_run_does_not_need_are_kept_in_the_store(server, run):
    interrupted(server, run, 10)
    run(4, batch=True)
    assert server.held_files == []
    assert (raws(run(10, batch=True)), sizes(server)) == (texts(10), [10])


def test_a_batch_whose_record_names_no_upload_is_cleared_too(server, store, run):
    interrupted(server, run, 3)
    records = store.records("batches", fingerprint(hosted(server.endpoint(), store).identity))
    for name, record in records.all().items():
        records.put(name, {field: record[field] for field in ("file", "entry", "sent", "id")})
    assert (raws(run(3, batch=True)), sizes(server), server.held_files) == (texts(3), [3], [])
