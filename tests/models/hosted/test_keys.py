import logging
import traceback
from dataclasses import replace

import pytest
from pydantic import ValidationError

from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.models.asking import ask
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.settings.hosted import Endpoint, RequestSettings
from tests.models.hosted.making import hosted, questions, raws
from tests.scripted_openai import Response, ScriptedOpenAI, completion, error

KEY = "made-up-Key-0123456789abcdef"
PLACES = {
    "variable": lambda url: ({"api_key_env": "TEST_KEY"}, {}),
    "header": lambda url: ({}, {"secret_headers": {"X-Gateway-Auth": "TEST_KEY"}}),
    "query": lambda url: ({"base_url": f"{url}?api_key={KEY}"}, {}),
    "login": lambda url: ({"base_url": url.replace("//", f"//me:{KEY}@")}, {}),
    "path": lambda url: ({"base_url": f"{url}/{KEY}"}, {}),
}


@pytest.mark.parametrize("place", PLACES)
def test_an_echoed_key_is_nowhere_in_the_store_or_the_logs(
    server, store, caplog, capfd, monkeypatch, place
):
    def echo(call):
        said = f"{KEY} {call.headers.get('authorization')}"
        response = {
            "question 0": error(400, f"Unsupported: top_p {said}")
            if "top_p" in call.body
            else completion(call, said, reasoning_content=said),
            "question 1": error(500, said),
            "question 2": error(400, "x" * 380 + said, code="content_filter"),
            "question 3": error(401, said),
        }[call.text]
        return replace(response, headers={"x-request-id": KEY})

    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("TEST_KEY", KEY)
    server.script = echo
    endpoint, request = PLACES[place](server.url)
    model = hosted(server.endpoint(retries=1, **endpoint), store, **request)
    replies = ask(model, questions(3), store)
    with pytest.raises(Mmd3Error) as stopped:
        ask(model, questions(4), store)

    assert [reply.status for reply in replies] == ["ok", "failed", "refused"]
    first = server.chats[0]
    assert KEY in repr(first) or first.headers["authorization"].startswith("Basic ")
    files = [f"{path} {path.read_text()}" for path in store.root.rglob("*.json")]
    shown = traceback.format_exception(stopped.value)
    everything = repr([files, shown, replies, model.identity, caplog.text, capfd.readouterr()])
    assert "HTTP Request" in everything
    assert KEY[:10] not in everything
    assert first.headers.get("authorization", KEY).split()[-1] not in everything


def test_the_environments_key_goes_only_to_the_environments_address(server, store, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f" {KEY}\n")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OTHER_KEY", "other-key")
    ask(hosted(Endpoint(), store), questions(1), store)
    assert server.chats[0].headers["authorization"] == f"Bearer {KEY}"

    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Pass: {KEY}")
    with ScriptedOpenAI() as other:
        ask(hosted(other.endpoint(), store), questions(1), store)
        ask(hosted(other.endpoint(api_key_env="OTHER_KEY"), store), questions(2), store)
    assert [call.headers.get("authorization") for call in other.chats] == [None, "Bearer other-key"]
    assert KEY not in repr(other.calls)
    assert "org-1" not in repr(other.calls)


def test_a_redirect_is_not_followed(server, run):
    with ScriptedOpenAI() as other:
        server.script = lambda call: Response(b"", 307, {"location": other.url + call.path[3:]})
        with pytest.raises(InputError, match="HTTP 307"):
            run()
    assert other.calls == []


@pytest.mark.parametrize(("value", "says"), [("", "is not set"), ("ab\ncd", "holds a character")])
def test_an_unusable_key_is_named_before_anything_is_sent(server, run, monkeypatch, value, says):
    monkeypatch.setenv("TEST_KEY", value)
    with pytest.raises(InputError, match=f"TEST_KEY {says}"):
        run(api_key_env="TEST_KEY")
    assert server.calls == []


def test_a_wrong_key_names_its_variable(server, run, monkeypatch):
    server.key = KEY
    monkeypatch.setenv("TEST_KEY", "wrong")
    with pytest.raises(InputError, match=r"provided: \[hidden\].*Set a valid one in TEST_KEY"):
        run(50, api_key_env="TEST_KEY")
    assert len(server.calls) == 1


def test_a_placeholder_key_does_not_change_answers(run, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "question")
    assert raws(run(api_key_env="TEST_KEY")) == ["question 0"]


def test_a_partly_starred_key_is_hidden(server):
    assert Address(server.endpoint()).scrub("Wrong: sk-ab*****yz.") == "Wrong: [hidden]."


def test_the_stored_address_ignores_credentials_and_keeps_accounts_apart():
    def shown(url):
        return Address(Endpoint(base_url=url)).shown

    assert shown("http://u:p@LOCALHOST:1/v1/?key=a&zone=b") == "http://localhost:1/v1?zone=b"
    assert shown(f"http://localhost/{'1' * 32}/v1") != shown(f"http://localhost/{'2' * 32}/v1")


def test_azure_gets_its_deployment_version_and_header(server, run, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "meant-for-something-else")
    azure = {"base_url": server.url.removesuffix("/v1"), "azure_api_version": "2026-01-01"}
    assert raws(run(api_key_env="TEST_KEY", **azure)) == ["question 0"]
    [call] = server.calls
    assert call.path == "/openai/deployments/scripted/chat/completions"
    assert (call.query, call.headers["api-key"]) == ({"api-version": "2026-01-01"}, KEY)
    assert "meant-for" not in repr(call)


@pytest.mark.parametrize(
    "settings",
    [
        {"headers": {"Authorization": "x"}},
        {"extra_body": {"api_key": "x"}},
        {"secret_headers": {"X-Auth": KEY}},
        {"extra_body": {"max_tokens": 5}},
    ],
)
def test_settings_that_would_store_a_secret_or_evade_the_budget_are_refused(settings):
    with pytest.raises(ValidationError):
        RequestSettings(**settings)
