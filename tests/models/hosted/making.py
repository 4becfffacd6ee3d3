"""Models and questions for these tests. Run as a module, it is a client that can be killed."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from mmd3_assets.models.asking import Message, Request, ask, stored_replies
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.model import HostedModel
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.hosted import Endpoint, RequestSettings
from mmd3_assets.storage import Store

ROOT = Path(__file__).parents[3]


def version(source="scripted", revision="", **request):
    protocol = ModelProtocol(request=RequestSettings(**request))
    return ModelVersion(
        name="m", family="m", kind="openai", source=source, revision=revision, protocol=protocol
    )


def hosted(endpoint, store, ledger=None, /, **settings):
    return HostedModel(version(**settings), endpoint, store, ledger or Ledger(store, "run"))


def texts(count):
    return [f"question {number}" for number in range(count)]


def questions(count):
    return [Request((Message(role="user", content=text),)) for text in texts(count)]


def raws(replies):
    return [reply.raw for reply in replies]


def stored(server, store):
    return raws(stored_replies(hosted(server.endpoint(), store), store).values())


def start_client(endpoint, store, count):
    arguments = [endpoint.model_dump_json(), str(store.root), str(count)]
    command = [sys.executable, "-m", __name__, *arguments]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    home = Store(sys.argv[2])
    ask(hosted(Endpoint.model_validate_json(sys.argv[1]), home), questions(int(sys.argv[3])), home)
