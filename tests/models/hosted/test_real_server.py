import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Message, Request, ask
from mmd3_assets.models.hosted.api import list_models
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.vocabulary import TOO_LONG
from tests.models.hosted.gguf_model import write_gguf
from tests.models.hosted.making import hosted, wait_until

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "made-up-key"


@contextmanager
def serving(command, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]

    def is_up():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as server,
    ):
        try:
            wait_until(is_up, seconds=600)
            yield Endpoint(base_url=f"http://127.0.0.1:{port}/v1", concurrency=2)
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # The model may run in a child process.


@pytest.fixture
def served(tmp_path):
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL]
    command += ["--device", "cpu", "--dtype", "float32"]
    with serving(command, tmp_path / "serve.log") as endpoint:
        yield endpoint


@pytest.fixture
def llama_cpp(tmp_path):
    """It answers 503 until the model has loaded, which the first request has to outlast."""
    servers = Path(os.environ.get("MMD3_SERVERS", ""), "bin")
    if not (program := shutil.which("llama-server", path=servers) or shutil.which("llama-server")):
        pytest.skip("no llama-server; `make servers` installs it")
    write_gguf(MODEL, weights := tmp_path / "model.gguf")
    command = [program, "--model", weights, "--alias", "smol", "--api-key", KEY, "--no-warmup"]
    command += ["--ctx-size", "512", "--parallel", "1", "--threads", "1"]
    with serving(command, tmp_path / "serve.log") as endpoint:
        patient = {"api_key_env": "TEST_KEY", "backoff_seconds": 0.05, "retries": 100}
        yield endpoint.model_copy(update=patient)
    weights.unlink()


def capital(country, room):
    question = Message(role="user", content=f"What is the capital of {country}?")
    return Request((question,), max_tokens=room)


@pytest.mark.model
def test_llama_cpp_answers_and_its_faults_are_understood(llama_cpp, store, monkeypatch):
    def model(**settings):
        return hosted(llama_cpp, store, source="smol", temperature=0, max_tokens=16, **settings)

    monkeypatch.setenv("TEST_KEY", KEY)
    requests = [capital("France", 16), capital("Italy", 2), Request(prompt="kettle " * 600)]
    whole, regrown, too_long = ask(model(extra_body={"stop": ["."]}), requests, store)

    assert (whole.status, regrown.status, too_long.status) == ("ok", "ok", "failed")
    assert "Paris" in whole.raw
    assert "Rome" in regrown.raw
    assert regrown.details["sent"]["max_completion_tokens"] == 16
    assert too_long.reason.startswith(TOO_LONG)
    usage = Ledger(store, "run").run_usage()
    assert (usage.requests, usage.output_tokens) == (3, whole.output_tokens + regrown.output_tokens)
    assert [listed.name for listed in list_models(llama_cpp)] == ["smol"]
    mistyped = {
        "response_format": {"type": "yaml"},
        "chat_template_kwargs": {"enable_thinking": "no"},
    }
    for name, value in mistyped.items():
        with pytest.raises(InputError, match=f"rejects {name}"):
            ask(model(extra_body={name: value}), requests, store)
    monkeypatch.setenv("TEST_KEY", "another-key")
    with pytest.raises(InputError, match="refused the key"):
        ask(model(), requests, store)


@pytest.mark.model
def test_a_real_model_answers_through_a_real_server(served, store):
    model = hosted(served, store, source=MODEL, temperature=0, max_tokens=16)
    whole, regrown = ask(model, [capital("France", 16), capital("Italy", 2)], store)

    assert (whole.status, regrown.status) == ("ok", "ok")
    assert "Paris" in whole.raw
    assert "Rome" in regrown.raw
    assert regrown.details["sent"]["max_completion_tokens"] == 16
    assert whole.details["model"].startswith(MODEL)
    usage = Ledger(store, "run").run_usage()
    assert (usage.requests, usage.input_tokens) == (3, whole.input_tokens + regrown.input_tokens)
    assert [listed.name for listed in list_models(served)] == [MODEL]
    with pytest.raises(InputError, match="does not know the model"):
        ask(hosted(served, store, source="no-such-model"), [capital("Peru", 16)], store)
