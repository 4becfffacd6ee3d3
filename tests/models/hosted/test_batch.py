import pytest

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.hosted import batch as batch_files
from mmd3_assets.models.hosted.ledger import BudgetReached, Ledger
from mmd3_assets.settings.hosted import Budget
from tests.models.hosted.making import raws, start_client, stored, texts, wait_until
from tests.models.hosted.test_replies import needing, rejecting
from tests.scripted_openai import DROPPED, EMPTY_ACCOUNT, TIMED_OUT, completion, error


def sizes(server):
    return [len(server.files[b["input_file_id"]].splitlines()) for b in server.batches.values()]


def is_creation(call):
    return (call.method, call.path) == ("POST", "/v1/batches")


def is_poll(call):
    return call.path.startswith("/v1/batches/")


def interrupted(server, run, count, when=is_poll, **settings):
    server.before = lambda call: error(503) if when(call) else None
    with pytest.raises(WorkError, match="again to resume"):
        run(count, batch=True, retries=1, **settings)
    server.before = lambda call: None


def test_a_batch_answers_at_the_discount_and_leaves_no_record(server, store, run):
    prices = {"scripted": {"input": 1000, "output": 1000}}
    replies = run(10, batch=True, prices=prices)
    assert raws(replies) == texts(10)
    assert replies[0].details["sent"]["top_p"] == 0.2
    assert (sizes(server), server.chats) == ([10], [])
    assert Ledger(store, "run").run_usage().cost == pytest.approx(0.025)
    assert list((store.root / "records" / "batches").rglob("*.json")) == []


def test_a_kill_between_submitting_and_storing_the_id_does_not_submit_twice(server, store, run):
    server.after = lambda call: TIMED_OUT if is_creation(call) else None
    with start_client(server.endpoint(batch=True), store, 10) as client:
        try:
            wait_until(lambda: server.batches)
        finally:
            client.kill()
    for number in range(150):  # Other people's batches push it off the first page.
        server.batches[f"other-{number}"] = {"id": f"other-{number}", "input_file_id": "x"}
    assert raws(run(10, batch=True)) == texts(10)
    assert sum(map(is_creation, server.calls)) == 1


def test_a_lost_reply_to_the_submission_does_not_submit_twice(server, run):
    server.after = lambda call: DROPPED if is_creation(call) else None
    assert raws(run(10, batch=True)) == texts(10)
    assert sizes(server) == [10]


def test_a_submission_that_never_arrived_is_made_by_the_next_run(server, store, run):
    budget = Budget(monthly_tokens=40)  # Too little, if the first submission stayed counted.
    interrupted(server, run, 1, is_creation, budget=budget)
    assert raws(run(1, batch=True, budget=budget)) == texts(1)
    assert sizes(server) == [1]


def test_a_restart_with_other_requests_still_uses_the_batch(server, store, run):
    interrupted(server, run, 10)
    assert raws(run(4, batch=True)) == texts(4)
    assert raws(run(15, batch=True)) == texts(15)
    assert sizes(server) == [10, 5]
    assert Ledger(store, "run").month_usage().requests == 15


def test_an_expired_batch_keeps_what_finished(server, run):
    server.batch_endings = [("expired", 7)]
    assert raws(run(10, batch=True)) == texts(10)
    assert sizes(server) == [10, 3]


def test_batches_that_keep_expiring_end_in_failed_requests(server, run):
    server.batch_endings = [("expired", 1)] * 3
    assert [reply.status for reply in run(4, batch=True)] == ["ok", "ok", "ok", "failed"]
    assert raws(run(4, batch=True)) == texts(4)
    assert sizes(server) == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("ending", "says"), [(("cancelled", 6), "was cancelled"), (("failed", 0), "not valid JSON")]
)
def test_a_batch_that_ends_badly_stops_the_run_and_can_be_resumed(server, store, run, ending, says):
    server.batch_endings = [ending]
    with pytest.raises(WorkError, match=says):
        run(10, batch=True)
    assert len(stored(server, store)) == ending[1]
    assert raws(run(10, batch=True)) == texts(10)
    assert sizes(server) == [10, 10 - ending[1]]


def test_an_account_that_runs_dry_in_a_batch_keeps_the_rest(server, store, run):
    server.script = lambda call: call.text if call.text in texts(3) else EMPTY_ACCOUNT
    with pytest.raises(WorkError, match="out of credit"):
        run(10, batch=True)
    server.script = lambda call: call.text
    assert raws(run(10, batch=True)) == texts(10)
    assert sizes(server) == [10, 7]


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 4), ("MOST_BYTES", 1100)])
def test_a_batch_is_split_at_the_limits(server, run, monkeypatch, limit, value):
    monkeypatch.setattr(batch_files, limit, value)
    assert raws(run(10, batch=True)) == texts(10)
    assert sizes(server) == [4, 4, 2]


def overflow(message):
    return {"code": "token_limit_exceeded", "message": message, "line": None, "param": None}


def answered(server):
    ended = zip(sizes(server), server.batches.values(), strict=True)
    return [size for size, batch in ended if batch["status"] == "completed"]


@pytest.mark.parametrize(
    ("message", "submitted"),
    [
        ("Enqueued token limit reached for m. Limit: 90 enqueued tokens.", [20, 6, 6, 6, 2]),
        ("Enqueued tokens surpass the configured limit of 0.09K.", [20, 6, 6, 6, 2]),
        ("Enqueued token limit reached. Limit: 90,000 enqueued tokens.", None),
        ("No room.", [20, 10, 5, 5, 5, 5]),
    ],
)
def test_a_batch_over_the_enqueued_limit_goes_in_parts_one_at_a_time(
    server, store, run, message, submitted
):
    def problem(batch):
        jobs = zip(sizes(server), server.batches.values(), strict=True)
        enqueued = sum(size for size, job in jobs if job["status"] == "in_progress")
        return overflow(message) if enqueued > 8 else None

    server.batch_problem = problem
    assert raws(run(20, batch=True, retries=0)) == texts(20)
    assert sum(answered(server)) == Ledger(store, "run").run_usage().requests == 20
    assert submitted in (None, sizes(server))
    assert list((store.root / "records" / "batches").rglob("*.json")) == []


@pytest.mark.parametrize("status", [400, 429])
def test_a_batch_that_is_turned_away_at_once_is_split_too(server, store, run, status):
    def before(call):
        if is_creation(call) and server.files[call.body["input_file_id"]].count(b"\n") > 3:
            return error(status, "Over the limit.", code="token_limit_exceeded")
        return None

    server.before = before
    budget = Budget(monthly_tokens=10**7)
    assert raws(run(6, batch=True, retries=1, budget=budget)) == texts(6)
    assert sizes(server) == [3, 3]
    ledger = Ledger(store, "run", budget)
    assert ledger.allowance().left["monthly_tokens"] == 10**7 - ledger.run_usage().tokens


def test_parts_grow_again_once_other_batches_have_left_the_queue(server, run):
    full = overflow("Limit: 90,000 enqueued tokens.")
    server.batch_problem = lambda batch: full if len(server.batches) <= 3 else None
    assert raws(run(16, batch=True)) == texts(16)
    assert sizes(server) == [16, 8, 4, 2, 4, 8, 2]


def test_a_queue_with_no_room_at_all_stops_the_run(server, run):
    server.batch_problem = lambda batch: overflow("Limit: 90,000 enqueued tokens.")
    with pytest.raises(WorkError, match=r"no room in its queue.*90,000.*again to resume"):
        run(4, batch=True)
    assert sizes(server) == [4, 2, 1]


def test_a_rejected_parameter_is_adapted_for_the_next_batch(server, run):
    server.script = rejecting("top_p")
    assert raws(run(5, batch=True)) == texts(5)
    assert sizes(server) == [5, 5]


def test_a_cut_off_reply_gets_more_room_and_is_not_bought_again_after_a_restart(server, run):
    server.script = lambda call: needing(100)(call) if call.text == "question 1" else call.text
    interrupted(server, run, 5, lambda call: is_creation(call) and server.batches)
    assert raws(run(5, batch=True)) == texts(5)
    assert sizes(server) == [5, 1]


def test_a_pending_batch_counts_against_the_budget(server, run):
    server.script = lambda call: completion(call, call.text, output_tokens=16)
    budget = Budget(monthly_tokens=340)
    interrupted(server, run, 50, lambda c: is_poll(c) and len(server.batches) == 3, budget=budget)
    with pytest.raises(BudgetReached):
        run(budget=budget, run_id="other", request={"source": "other", "reasoning_tokens": 20})
    with pytest.raises(BudgetReached):
        run(50, batch=True, budget=budget, run_id="next")
    assert 340 - 2 * 19 <= 19 * sum(sizes(server)) <= 340


def test_a_batch_that_the_server_lost_is_not_silently_bought_again(server, store, run):
    interrupted(server, run, 3)
    server.batches.clear()
    [record] = store.root.glob("records/batches/*/*.json")
    with pytest.raises(WorkError, match=f"no longer has batch batch-0.*{record.name}"):
        run(3, batch=True)
    record.unlink()
    assert raws(run(3, batch=True)) == texts(3)


def test_a_server_without_batches_says_so(server, run):
    server.before = lambda call: error(404)
    with pytest.raises(InputError, match="has no Batch API"):
        run(batch=True)
