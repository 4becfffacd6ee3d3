import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.completions import Completion, read_completion
from mmd3_assets.models.hosted.faults import ApiFault, fault_from
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.settings.hosted import Endpoint
from tests.models.hosted.making import raws, texts
from tests.scripted_openai import Response, completion, counted, error


def rejecting(*names):
    def script(call):
        for name in names:
            if name in call.body:
                return error(400, f"Unsupported parameter: '{name}'.", param=name)
        return call.text

    return script


def needing(room, partial=""):
    def script(call):
        if call.room < room:
            return completion(call, partial, "length", output_tokens=call.room)
        return call.text

    return script


@pytest.mark.parametrize("name", ["top_p", "temperature", "store", "reasoning_effort"])
def test_a_rejected_parameter_is_left_out_once_with_a_warning(server, run, caplog, name):
    server.script = rejecting(name)
    replies = run(30, request={"temperature": 0.5, "reasoning_effort": "low"})
    assert raws(replies) == texts(30)
    assert len(server.chats) == 31
    assert not any(name in reply.details["sent"] for reply in replies)
    [warning] = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert f"scripted rejects {name}" in warning.getMessage()


def test_an_older_server_gets_max_tokens(server, run):
    detail = [{"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}]
    old = Response({"detail": detail}, 422)
    server.script = lambda call: old if "max_completion_tokens" in call.body else call.text
    [reply] = run()
    sent = {"model": "scripted", "top_p": 0.2, "store": False, "max_tokens": 16}
    assert (reply.status, reply.details["sent"]) == ("ok", sent)


def test_adapting_cannot_go_in_circles(server, run):
    server.script = rejecting("max_completion_tokens", "max_tokens")
    with pytest.raises(InputError, match="rejects max_tokens"):
        run(10)
    assert len(server.chats) == 2


def test_what_the_user_means_to_ship_is_not_dropped(server, run):
    server.script = rejecting("top_k")
    with pytest.raises(InputError, match="rejects top_k"):
        run(request={"extra_body": {"top_k": 5}})
    server.script = lambda call: error(400, "Invalid value: 'lwo'.", param="reasoning_effort")
    with pytest.raises(InputError, match="rejects reasoning_effort"):
        run(request={"reasoning_effort": "lwo"})


@pytest.mark.parametrize("partial", ["", None, "<think>It could be"])
def test_reasoning_that_fills_the_room_gets_more_and_later_requests_start_there(
    server, run, partial
):
    server.script = needing(3000, partial)
    replies = run(5, concurrency=1)
    assert raws(replies) == texts(5)
    assert [call.room for call in server.chats] == [16, 128, 1024] + [8192] * 5
    assert replies[0].output_tokens == 16 + 128 + 1024 + 2


def test_an_error_for_lack_of_room_gets_more(server, run):
    full = error(400, "Could not finish: max_tokens or model output limit was reached.")
    server.script = lambda call: full if call.room < 100 else call.text
    assert raws(run()) == texts(1)


def test_a_reply_that_never_fits_is_truncated_and_not_bought_again(server, run):
    server.script = needing(10**6)
    for _ in range(2):
        [reply] = run(request={"max_tokens": 2000})
        assert (reply.status, reply.reason) == (
            "truncated",
            "the reply was empty, with room for 2,000 tokens",
        )
    assert [call.room for call in server.chats] == [16, 128, 1024, 2000]


def test_rambling_is_not_given_all_the_room(server, run):
    server.script = needing(10**6, "and so on")
    [reply] = run()
    assert (reply.status, reply.raw, server.chats[-1].room) == ("truncated", "and so on", 1024)


def test_room_past_the_models_limit_leaves_the_reply_truncated(server, run):
    too_much = error(400, "max_completion_tokens is too large.", param="max_completion_tokens")
    server.script = lambda call: too_much if call.room > 500 else needing(10**6)(call)
    assert run()[0].status == "truncated"


def test_room_that_others_needed_cannot_fail_a_long_prompt(server, run):
    def script(call):
        if call.text == "question 0":
            return needing(1000)(call)
        return error(400, code="context_length_exceeded") if call.room > 500 else call.text

    server.script = script
    assert raws(run(2, concurrency=1)) == texts(2)


@pytest.mark.parametrize(
    ("answer", "status", "raw"),
    [
        (lambda c: "<think>A kite?</think>Kettle", "ok", "<think>A kite?</think>Kettle"),
        (lambda c: "<think>A kite?", "truncated", "<think>A kite?"),
        (lambda c: "", "truncated", ""),
        (lambda c: completion(c, "Kettle", reasoning_content="A kite?"), "ok", "Kettle"),
        (lambda c: completion(c, [{"type": "text", "text": "Kettle"}]), "ok", "Kettle"),
        (lambda c: "Kettle \ud83d", "ok", "Kettle ?"),
        (lambda c: completion(c, None, refusal="No."), "refused", "No."),
        (lambda c: completion(c, None, "content_filter"), "refused", ""),
        (lambda c: error(400, code="content_filter"), "refused", ""),
        (lambda c: "Sorry, I can’t help with that.", "refused", "Sorry, I can’t help with that."),
        (lambda c: "I cannot tell.", "ok", "I cannot tell."),
        (lambda c: Response({"choices": []}), "failed", ""),
        (lambda c: completion(c, "Ket", "error"), "failed", ""),
    ],
)
def test_a_reply_keeps_its_raw_text_and_gets_its_status(server, run, answer, status, raw):
    server.script = answer
    [reply] = run(retries=0)
    assert (reply.status, reply.raw) == (status, raw)


@pytest.mark.parametrize(
    ("raw", "visible"),
    [
        ("<think>kite</think>\nKettle", "Kettle"),
        ("kite, perhaps</think>Kettle", "Kettle"),
        ("[THINK]kite[/THINK]Kettle", "Kettle"),
        ("<think>a</think>Kettle<think>b", None),
        ("think", "think"),
    ],
)
def test_think_blocks_are_stripped(raw, visible):
    assert strip_reasoning(raw) == visible


def choice(**fields):
    return lambda call: Response({"choices": [{"index": 0, **fields}]})


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    "answer",
    [
        choice(finish_reason="content_filter: PROHIBITED_CONTENT"),
        lambda call: completion(call, "Kettle", "content_filter: RECITATION"),
        lambda call: completion(call, "", "SAFETY", output_tokens=0),
        lambda call: completion(call, "Kettle", "refusal"),
        choice(finish_reason="error", native_finish_reason="SPII", error={"code": 502}),
        lambda call: Response({"error": {"code": "content_filter", "message": "Blocked."}}),
    ],
)
def test_a_filtered_reply_is_refused_and_asked_once(server, run, answer, batch):
    asked = []
    server.script = lambda call: asked.append(call) or answer(call)
    assert [run(batch=batch)[0].status for _ in range(2)] == ["refused"] * 2
    assert len(asked) == 1


@pytest.mark.parametrize("finish_reason", ["MAX_TOKENS", "model_length"])
def test_another_word_for_a_cut_off_reply_is_not_ok(server, run, finish_reason):
    server.script = lambda call: completion(call, "Ket", finish_reason)
    assert run(request={"max_tokens": 16})[0].status == "truncated"


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    "answer",
    [
        lambda call: completion(call, "", output_tokens=0),
        lambda call: completion(call, None, None, output_tokens=0),
        lambda call: completion(call, "", "length", output_tokens=0),
        choice(finish_reason="stop", message={"content": "\n"}),
    ],
)
def test_an_outages_empty_reply_fails_and_is_asked_again(server, run, answer, batch):
    server.script = answer
    [reply] = run(retries=1, batch=batch)
    assert (reply.status, "no output tokens" in reply.reason) == ("failed", True)
    server.script = lambda call: call.text
    assert raws(run(batch=batch)) == texts(1)


def test_an_outage_of_empty_replies_stops_the_run(server, run):
    server.script = lambda call: completion(call, "", output_tokens=0)
    with pytest.raises(WorkError, match="no output tokens"):
        run(500, concurrency=1, retries=1)
    assert [call.room for call in server.chats] == [16] * 2 * 8


def test_reasoning_that_only_the_total_shows_is_no_outage(server, run):
    def script(call):
        thought = counted(completion(call, "", output_tokens=0), total_tokens=call.room)
        return thought if call.room < 2000 else call.text

    server.script = script
    assert raws(run(retries=0)) == texts(1)


_FIELDS = ["choices", "message", "content", "usage", "error", "code", "text", "prompt_tokens"]
_FIELDS += ["metadata", "raw", "finish_reason", "total_tokens"]
_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_FIELDS), inner),
)


@given(_JSON)
def test_any_json_is_a_completion_or_a_fault(body):
    address = Address(Endpoint(base_url="http://127.0.0.1/v1"))
    assert isinstance(read_completion(body, address), Completion | ApiFault)
    assert fault_from(500, body, address).may_pass
