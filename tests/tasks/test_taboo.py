import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.tasks.taboo import TWS
from mmd3_assets.tasks.task import TASKS

GAME = "Describer: It flies on a string.\nGuesser: [MASK]"
CANDIDATES = ("Kettle", "Kite", "Smith, John")


def ask(task, kind="hf", text=GAME, **protocol):
    version = ModelVersion(
        name="m", family="m", kind=kind, source="a/b", protocol=ModelProtocol(**protocol)
    )
    return TASKS[task].request(version, text, CANDIDATES)


def text_of(request):
    return request.prompt or request.messages[0]["content"]


@pytest.mark.parametrize("kind", ["hf", "openai"])
@pytest.mark.parametrize("prompt", ["zero-shot", "primed"])
def test_twp_never_sees_the_candidates(kind, prompt):
    request = ask("twp", kind, prompt=prompt)
    assert "Kite" not in text_of(request) and not request.choices
    assert "It flies on a string." in text_of(request)


@pytest.mark.parametrize(
    ("kind", "prompt"), [("hf", "zero-shot"), ("openai", "zero-shot"), ("openai", "primed")]
)
def test_a_model_that_is_not_constrained_gets_the_list_first(kind, prompt):
    request = ask("tws", kind, prompt=prompt)
    assert text_of(request).splitlines()[0].endswith("Kettle; Kite; Smith, John")
    assert request.messages and not request.choices


def test_primed_tasks_share_a_prompt_that_ends_at_the_answer():
    predict, select = ask("twp", prompt="primed"), ask("tws", prompt="primed")
    assert predict.prompt == select.prompt
    assert select.prompt.endswith("\n\nDescriber: It flies on a string.\nSecret word:")
    assert select.choices == CANDIDATES and predict.key != select.key


def test_exported_questions_are_what_a_zero_shot_model_is_asked():
    assert TWS.messages(GAME, CANDIDATES) == ask("tws").messages
    assert GAME in text_of(ask("tws"))


def test_an_embedding_model_gets_the_clues_alone():
    request = ask("tws", "embed")
    assert (request.prompt, request.choices) == ("It flies on a string.", CANDIDATES)


def test_a_template_replaces_the_prompt_of_its_task_only():
    templates = {"tws": "{{ candidates | length }} words. {{ conversation }}\n"}
    assert text_of(ask("tws", templates=templates)) == f"3 words. {GAME}"
    assert ask("twp", templates=templates) == ask("twp")


def test_a_conversation_stays_text():
    odd = "Describer: {{ 7 * 7 }} & <b>{% raw %}\nGuesser: [MASK]"
    assert odd in text_of(ask("twp", text=odd))


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Game:\n{{ conversation", "line 2"),
        ("{{ conversation | shout }}", "shout"),
        ("{{ conversation }} {{ target }}", "unknown variable 'target'"),
        ("Guess the word.", "never shows the item"),
        ("{{ clues }} {{ candidates[5] }}", "could not be filled in"),
        ("{{ clues.__class__ }}", "unsafe"),
    ],
)
def test_a_bad_template_gives_one_clear_message(template, message):
    with pytest.raises(InputError, match=message):
        TWS.check_template(template)
