"""A hosted name can come to mean another model."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.labelled.builders import TEAMS
from tests.scripted_openai import error

pytestmark = pytest.mark.slow
RUN = ("run", "--corpus=chat", "--model=openai:m")


def versions(project):
    return len(project("models", "list", "--format=jsonl").out.splitlines())


def test_one_question_shows_who_answers_and_another_model_is_a_new_version(project, host):
    project(*RUN)
    assert host.asked() == 160
    project(*RUN)
    project(*RUN, "--dry-run")
    project("gate")
    assert (host.asked(), versions(project)) == (1, 1)

    right, host.names, host.label = host.label, ["m-v2"], lambda call: TEAMS[0]
    assert "m-v2" in project(*RUN).err
    assert (host.asked(), versions(project)) == (160, 2)
    project("gate", expect=3)
    assert "regression" in set(project.table("gate").query("verdict == 'block'")["kind"])

    host.names, host.label = ["m-v1"], right
    project("run")
    project("gate")
    assert (host.asked(), versions(project)) == (1, 3)


def test_mixed_answers_never_pass_and_the_next_run_mends_them(project, host):
    host.names = ["m-v1"] * 100 + ["m-v2"]
    project(*RUN)
    assert "m-v1" in project("gate", expect=4).out
    assert set(project.table("gate")["cause"]) == {"mixed models"}
    host.asked()
    project(*RUN)
    project("gate")
    assert host.asked() in (100, 101)  # The probe may be one that m-v2 had answered.


def test_answers_on_two_corpora_are_not_from_two_models(project, host):
    project(*RUN)
    host.names = ["m-v2"]
    project("run", "--corpus=mail", "--model=openai:m")
    assert (host.asked(), versions(project)) == (320, 2)
    project("gate", "--suite=both", expect=4)
    project("gate", "--corpus=chat", expect=4)
    project(*RUN)
    project("gate", "--suite=both")


def test_a_change_that_is_seen_and_not_evaluated_leaves_no_pass(project, host):
    project(*RUN)
    host.asked()
    host.names = ["m-v2"]
    host.before = lambda call: error(401) if len(host.chats) > 1 else None
    project(*RUN, expect=(1, 2))
    project("gate", expect=4)


def test_a_server_that_cannot_be_asked_is_named_with_the_date_of_its_answers(project, host):
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    project(*RUN)
    host.asked()
    project.settings(host.settings + "budget.monthly_tokens = 100\n")
    assert "budget.monthly_tokens" in (said := project(*RUN).err) and today in said
    assert host.asked() == 0
    project.settings(host.settings)
    host.before = lambda call: error(503)
    assert today in project(*RUN).err


@given(st.sets(st.text(min_size=1), max_size=5))
def test_any_reported_name_is_read_back(names):
    from mmd3_assets.models.hosted.model import as_fact, from_fact

    assert from_fact(as_fact(names)) == names
