"""A case that is named after a server has the shape of that server's error."""

import json

import pytest

from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.batch import read_outcomes
from mmd3_assets.vocabulary import TOO_LONG
from tests.corpora.labelled.builders import tickets
from tests.scripted_openai import Response, error

CODE, LIMIT = "context_length_exceeded", "This model's maximum context length is 512 tokens."
OPENAI = error(400, f"{LIMIT} Your messages resulted in 900 tokens.", code=CODE, param="messages")
ERRORS = {
    "OpenAI": OPENAI,
    "OpenAI, by characters": error(
        400,
        "Invalid 'messages[0].content': string too long.",
        code="string_above_max_length",
        param="messages[0].content",
    ),
    "Azure": error(400, "Input tokens exceed the configured limit of 512 tokens.", code=CODE),
    "Azure, through a gateway": error(400, "Input tokens exceed the configured limit of 512."),
    "vLLM": error(400, f"{LIMIT} However, your prompt contains 900 input tokens.", code=400),
    "vLLM, with the room": error(
        400,
        f"'max_tokens' or 'max_completion_tokens' is too large: 16. {LIMIT}",
        param="max_tokens",
    ),
    "vLLM's engine": Response(
        {"message": "The decoder prompt (length 900) is longer than the maximum model length."}, 400
    ),
    "llama.cpp": error(
        400,
        "request (900 tokens) exceeds the available context size (512 tokens), try increasing it",
        type="exceed_context_size_error",
    ),
    "a proxy": Response("Request Entity Too Large", 413),
}
OTHER_CAUSES = {
    "llama.cpp's shared cache": error(500, "Context size has been exceeded."),
    "a rate limit": error(
        413, "Request too large on tokens per minute.", code="rate_limit_exceeded"
    ),
    "a header": error(400, "Request header or cookie too large."),
}


@pytest.mark.parametrize("batch", [False, True], ids=["live", "batch"])
@pytest.mark.parametrize("case", [*ERRORS, *OTHER_CAUSES])
def test_only_a_prompt_that_can_never_fit_is_too_long(server, run, case, batch):
    response = (ERRORS | OTHER_CAUSES)[case]
    server.script = lambda call: response if call.text == "question 0" else call.text
    failed, answered = run(2, batch=batch, retries=0)
    assert (failed.status, answered.status) == ("failed", "ok")
    assert failed.reason.startswith(TOO_LONG) == (case in ERRORS)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ({"response": None, "error": OPENAI.body["error"]}, "too_long"),
        ({"response": {"status_code": 400}, "error": OPENAI.body}, "too_long"),
        ({"response": {"status_code": 400}, "error": {"message": OPENAI.body}}, "too_long"),
        ({"response": None, "error": {"code": "batch_expired", "message": "Late."}}, "passing"),
    ],
)
def test_a_batch_may_give_the_error_beside_the_response(server, line, kind):
    content = json.dumps({"custom_id": "key", **line}).encode()
    assert read_outcomes(content, Address(server.endpoint()))["key"].kind == kind


def test_a_text_that_is_too_long_leaves_a_whole_cell_that_is_not_asked_again(project, server):
    rows = tickets(100)
    rows.loc[0, "text"] = "Endless " + rows.loc[0, "text"]
    rows.to_csv(project.folder / "tickets.csv", index=False)
    labels = dict(zip(rows["text"], rows["label"], strict=True))

    def script(call):
        if "Endless" in call.text:
            return OPENAI
        return next(label for text, label in labels.items() if text in call.text)

    server.script = script
    for _ in range(2):
        project("run", "--corpus", "tickets.csv", "--model", "openai:chat")
        assert sum("Endless" in call.text for call in server.chats) == 1
    project("run", "--corpus", "tickets.csv", "--model", "openai:chat", "--limit", 5)
    project("gate")
    assert project.table("predictions")["status"].value_counts().to_dict() == {
        "ok": 199,
        "failed": 1,
    }
