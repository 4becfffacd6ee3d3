from dataclasses import replace

import pytest

from tests.cli.releases import right_label
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import ScriptedOpenAI, completion


class Host(ScriptedOpenAI):
    """It reports `names` in turn, and the last of them from then on."""

    def __init__(self):
        super().__init__(self._answer)
        self.names, self.label = ["m-v1"], right_label

    def _answer(self, call):
        with self._lock:
            name = self.names.pop(0) if len(self.names) > 1 else self.names[0]
        response = completion(call, self.label(call))
        reported = {"model": name, "system_fingerprint": f"fp_{len(self.calls)}"}
        return replace(response, body=response.body | reported)

    def asked(self):
        """How many requests came since the last look."""
        count, self.calls = len(self.chats), []
        return count


@pytest.fixture
def host(project):
    """The project has the corpora chat and mail, and the suite of both."""
    tickets(80).to_csv(project.folder / "chat.csv", index=False)
    tickets(80, ("en", "pcm")).to_csv(project.folder / "mail.csv", index=False)
    with Host() as host:
        host.settings = (
            'corpora = { chat.file = "chat.csv", mail.file = "mail.csv" }\n'
            'suites.both.corpora = ["chat", "mail"]\n'
            f'endpoints.default = {{ base_url = "{host.url}", retries = 0 }}\n'
        )
        project.settings(host.settings)
        yield host
