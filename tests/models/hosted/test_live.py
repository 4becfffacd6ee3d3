import signal
import subprocess
import sys
import threading
from dataclasses import replace
from email.utils import formatdate
from time import time

import pytest

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.asking import Request, ask
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.faults import fault_from
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.pacing import Pacer
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.storage import Store
from tests import scripted_openai as scripted
from tests.models.hosted.making import (
    ROOT,
    hosted,
    questions,
    raws,
    start_client,
    stored,
    texts,
    wait_until,
)
from tests.scripted_openai import Response, ScriptedOpenAI, completion, error


def test_a_reply_records_what_was_sent_and_who_answered(server, run):
    shipping = {
        "system": "Be brief.",
        "reasoning_effort": "low",
        "extra_body": {"seed": 3},
        "headers": {"X-Title": "mmd3"},
    }
    [reply] = run(request=shipping)
    [call] = server.chats
    sent = {"model": "scripted", "top_p": 0.2, "store": False, "max_completion_tokens": 16}
    sent |= {"reasoning_effort": "low", "seed": 3}
    system = {"role": "system", "content": "Be brief."}
    assert call.body == sent | {"messages": [system, {"role": "user", "content": "question 0"}]}
    assert call.headers["x-title"] == "mmd3"
    assert reply.details["sent"] == sent
    assert reply.details["model"] == "scripted-2026-01-01"
    assert (reply.raw, reply.status, reply.output_tokens) == ("question 0", "ok", 2)


def test_requests_fill_the_concurrency_and_never_pass_it(server, run):
    together = threading.Barrier(5, timeout=60)

    def meet(call):
        if call.text != "question 0":
            together.wait()
        return call.text

    server.script = meet
    assert raws(run(21, concurrency=5)) == texts(21)
    assert server.most_in_flight == 5


def test_a_fifth_of_replies_failing_changes_no_result(server, run, tmp_path):
    clean_store = Store(tmp_path / "clean")
    clean = ask(hosted(server.endpoint(), clean_store), questions(200), clean_store)
    script, seen = scripted.faulty(lambda call: call.text), []
    server.script = lambda call: seen.append(answer := script(call)) or answer
    faulty = run(200, timeout_seconds=0.5)
    assert all(reply.details.pop("seconds") > 0 for reply in (*faulty, *clean))
    assert faulty == clean
    assert all(fault in seen for fault in scripted.FAULTS)


def test_only_failed_requests_are_asked_again(server, run):
    server.script = lambda call: error(500, "Oops.") if call.text == "question 2" else call.text
    replies = run(5, retries=2)
    assert [reply.status for reply in replies] == ["ok", "ok", "failed", "ok", "ok"]
    assert replies[2].reason == "HTTP 500: Oops."
    assert len(server.chats) == 4 + 3
    server.script = lambda call: call.text
    assert raws(run(5)) == texts(5)
    assert len(server.chats) == 4 + 3 + 1


def test_a_rerun_after_kill_9_asks_only_for_what_is_missing(server, store, run):
    server.script = lambda call: call.text if call.text in texts(30) else scripted.TIMED_OUT
    with start_client(server.endpoint(concurrency=4), store, 50) as client:
        try:
            wait_until(lambda: len(stored(server, store)) == 30 and len(server.chats) == 34)
        finally:
            client.kill()
    server.calls.clear()
    server.script = lambda call: call.text
    assert raws(run(50)) == texts(50)
    assert sorted(call.text for call in server.chats) == texts(50)[30:]


def test_ctrl_c_does_not_wait_for_replies_in_flight(server, store):
    server.script = lambda call: call.text if call.text in texts(3) else scripted.TIMED_OUT
    with start_client(server.endpoint(), store, 6) as client:
        try:
            wait_until(lambda: len(stored(server, store)) == 3 and len(server.chats) == 6)
            client.send_signal(signal.SIGINT)
            assert client.wait(60) == -signal.SIGINT
        finally:
            client.kill()
    assert Ledger(store, "run").run_usage().requests == 3


@pytest.mark.parametrize(
    ("response", "raised", "says"),
    [
        (error(401, code="invalid_api_key"), InputError, "wants a key"),
        (error(404, code="model_not_found"), InputError, "does not know the model scripted"),
        (error(400, "x/y is not a valid model ID"), InputError, "does not know the model"),
        (Response(b"<html>Not Found</html>", 404), InputError, "ends in /v1"),
        (scripted.EMPTY_ACCOUNT, WorkError, "out of credit"),
        (error(429, code="billing_not_active"), WorkError, "out of credit"),
        (error(429, code="credit_balance_exhausted"), WorkError, "out of credit"),
        (error(429, code="project_spend_limit_exceeded"), WorkError, "out of credit"),
        (Response({"error": {"code": 402, "message": "No credits"}}), WorkError, "out of credit"),
        (error(429, headers={"retry-after": "7200"}), WorkError, "wait of 120 minutes"),
    ],
)
def test_a_hopeless_fault_stops_after_one_request(server, run, response, raised, says):
    server.script = lambda call: response
    with pytest.raises(raised, match=f"{says}.*again to resume"):
        run(100)
    assert len(server.chats) == 1


def test_an_account_that_runs_dry_keeps_the_replies_in_flight(server, store, run):
    def script(call):
        if call.text == "question 4":
            return scripted.EMPTY_ACCOUNT
        wait_until(lambda: call.text == "question 0" or len(server.chats) >= 5)
        return replace(completion(call, call.text), delay=0.2)

    server.script = script
    with pytest.raises(WorkError, match="out of credit"):
        run(100, concurrency=4)
    paid_for = {call.text for call in server.chats} - {"question 4"}
    assert set(stored(server, store)) == paid_for >= set(texts(4))


def test_a_server_that_is_down_stops_the_run(store):
    with ScriptedOpenAI() as gone:
        endpoint = gone.endpoint()
    with pytest.raises(WorkError, match=f"{gone.url} cannot be reached"):
        ask(hosted(endpoint, store), questions(100), store)


def test_a_server_that_fails_everything_is_not_sent_everything(server, run):
    server.script = lambda call: error(503, "Overloaded.")
    with pytest.raises(WorkError, match="HTTP 503: Overloaded"):
        run(500, concurrency=4, retries=1)
    assert len(server.chats) <= 2 * (8 + 4)


def test_prompts_that_are_too_long_fail_alone(server, run):
    too_long = error(400, "Too many tokens.", code="context_length_exceeded")
    server.script = lambda call: too_long if call.text in texts(30) else call.text
    assert [reply.status for reply in run(60)] == ["failed"] * 30 + ["ok"] * 30


def test_retry_after_holds_back_every_request(server, run):
    times = []

    def script(call):
        times.append(time())
        return error(429, headers={"retry-after": "0.3"}) if len(times) == 1 else call.text

    server.script = script
    assert raws(run(5)) == texts(5)
    assert min(times[1:]) >= times[0] + 0.3


def test_retry_after_may_be_a_date_or_nonsense(server):
    def seconds(value):
        return fault_from(429, "", Address(server.endpoint()), {"retry-after": value}).retry_after

    assert 500 < seconds(formatdate(time() + 600, usegmt=True)) <= 600
    assert seconds("soon") == seconds("nan") == seconds("-3") == 0


def test_throttling_fails_no_request_while_others_get_through(server, run):
    seen = []

    def script(call):
        if call.text != "question 1":
            return call.text
        seen.append(count := len(server.chats))
        wait_until(lambda: len(server.chats) > count + 2 or len(seen) > 5)
        return scripted.THROTTLED if len(seen) <= 5 else call.text

    server.script = script
    assert raws(run(100, concurrency=2, retries=1)) == texts(100)


def test_the_tighter_rate_limit_spaces_requests():
    pacer = Pacer(Endpoint(requests_per_minute=120, tokens_per_minute=6000))
    assert pacer.take_turn(10, tokens=10)
    assert pacer.next_at == 10.5
    assert pacer.take_turn(11, tokens=300)
    assert pacer.next_at == 14


def test_the_rate_limit_holds_in_a_run(run):
    run(1)
    started = time()
    run(7, requests_per_minute=1200)
    assert time() - started >= 5 * 0.05


def test_a_plain_prompt_is_sent_as_a_message(server, store):
    [reply] = ask(hosted(server.endpoint(), store), [Request(prompt="Secret word:")], store)
    assert (reply.status, [call.text for call in server.chats]) == ("ok", ["Secret word:"])


@pytest.mark.parametrize(
    "change",
    [
        {"source": "other"},
        {"revision": "2026-12-01"},
        {"system": "Be brief."},
        {"top_p": 0.9},
        {"temperature": 0},
        {"reasoning_effort": "low"},
        {"max_tokens": 99},
        {"extra_body": {"seed": 1}},
        {"headers": {"X-Route": "b"}},
    ],
    ids=str,
)
def test_a_changed_setting_is_asked_again(server, store, run, change):
    run()
    run(request=change)
    run(request=change)
    assert len(server.chats) == 2


def test_another_address_is_asked_again_but_other_limits_are_not(server, store, run):
    run()
    run(concurrency=2, batch=True, base_url=server.url + "/", request={"endpoint": "renamed"})
    assert len(server.calls) == 1
    with ScriptedOpenAI(lambda call: "other") as other:
        assert raws(run(base_url=other.url)) == ["other"]


def test_identity_and_estimate_import_no_sdk(server, tmp_path):
    code = (
        "import sys; from tests.models.hosted.making import *;"
        "model = hosted(Endpoint(), Store(sys.argv[1]));"
        "print(model.identity['address'], model.estimate(questions(2)).requests,"
        " {'openai', 'httpx2'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=ROOT, text=True)
    assert output.split() == [server.url, "2", "set()"]
    assert server.calls == []
