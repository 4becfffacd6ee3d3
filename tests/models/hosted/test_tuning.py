import json

import pytest

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.asking import ask
from mmd3_assets.tuning.hosted import TuningRefused, tune_hosted
from tests.models.hosted.making import hosted, questions, version
from tests.scripted_openai import DROPPED, error

TUNED = "ft:scripted:tests::ftjob-0"


@pytest.fixture
def tune(server, store):
    def tune(seed=0, answer="Kettle", **endpoint):
        examples = [(request, answer) for request in questions(10)]
        model = version(system="Be brief.")
        return tune_hosted(model, server.endpoint(**endpoint), store, examples, seed)

    return tune


def is_creation(call):
    return (call.method, call.path) == ("POST", "/v1/fine_tuning/jobs")


def test_the_tuned_model_is_asked_as_it_was_trained(server, store, tune):
    assert tune() == TUNED
    [job] = server.tuning_jobs.values()
    assert job["method"]["supervised"]["hyperparameters"] == {"n_epochs": 5}
    assert server.calls[0].body["purpose"] == b"fine-tune"
    ask(hosted(server.endpoint(), store, source=TUNED, system="Be brief."), questions(1), store)
    [call] = server.chats
    trained = json.loads(server.files[job["training_file"]].splitlines()[0])["messages"]
    assert trained == [*call.body["messages"], {"role": "assistant", "content": "Kettle"}]
    assert call.body["model"] == TUNED


def test_only_other_data_or_another_seed_is_another_job(server, tune):
    tune()
    server.calls.clear()
    assert (tune(), server.calls) == (TUNED, [])
    assert len({TUNED, tune(seed=1), tune(answer="Kite")}) == 3


@pytest.mark.parametrize("lost", [is_creation, lambda call: call.path.endswith("ftjob-0")])
def test_a_run_that_is_cut_off_resumes_without_paying_twice(server, tune, lost):
    server.after = lambda call: DROPPED if lost(call) else None
    with pytest.raises(WorkError, match="again to resume"):
        tune(retries=0)
    server.after = lambda call: None
    assert tune() == TUNED
    assert len(server.tuning_jobs) == len(server.files) == 1


@pytest.mark.parametrize("status", [400, 403, 404, 410])
def test_a_refusal_explains_the_closure_and_points_to_local_tuning(server, tune, status):
    server.before = lambda call: error(status, "Not offered.") if is_creation(call) else None
    with pytest.raises(TuningRefused, match=r"Not offered.*closed self-serve.*an hf: model"):
        tune()


def test_a_bad_key_is_no_refusal(server, tune):
    server.key = "a-key"
    with pytest.raises(InputError, match="wants a key"):
        tune()


def test_a_failed_job_gives_its_cause_and_can_be_tried_again(server, tune):
    server.tuning_ending = "failed"
    with pytest.raises(WorkError, match=r"ftjob-0 ended as failed \(Too few examples"):
        tune()
    server.tuning_ending = "succeeded"
    assert tune().endswith("ftjob-1")
