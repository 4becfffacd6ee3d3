import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Message, Request, ask
from mmd3_assets.models.hosted.catalogue import list_models
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.settings.hosted import Endpoint
from tests.models.hosted.making import hosted, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def served(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    log = tmp_path / "serve.log"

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
            os.killpg(server.pid, signal.SIGKILL)  # The model runs in a child process.


@pytest.mark.model
def test_a_real_model_answers_through_a_real_server(served, store):
    def capital(country, room):
        question = Message(role="user", content=f"What is the capital of {country}?")
        return Request((question,), max_tokens=room)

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
