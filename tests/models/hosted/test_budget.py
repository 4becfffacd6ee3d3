import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import ask
from mmd3_assets.models.hosted import live
from mmd3_assets.models.hosted.ledger import BudgetReached, Ledger, Reservations
from mmd3_assets.models.hosted.usage import Tariff, Usage
from mmd3_assets.settings.hosted import Budget, Endpoint
from tests.models.hosted.making import hosted, questions, raws, stored, texts
from tests.scripted_openai import completion, counted

PRICES = {"scripted": {"input": 1000, "output": 2000}}
TOKENS, COST = 3 + 16, 0.035  # Of one request that fills its room.


@pytest.fixture(autouse=True)
def replies_fill_their_room(server):
    server.script = lambda call: completion(call, call.text, output_tokens=call.room)


@pytest.mark.parametrize("budget", [Budget(tokens=30 * TOKENS), Budget(money=30 * COST)])
def test_a_budget_stops_the_run_without_overshooting_and_the_next_resumes(
    server, store, run, budget
):
    with pytest.raises(BudgetReached, match=r"requests unanswered: budget\..*again to resume"):
        run(50, budget=budget, prices=PRICES, concurrency=32)
    assert 28 <= len(stored(server, store)) == len(server.chats) <= 30
    assert raws(run(50, budget=budget, prices=PRICES, run_id="next")) == texts(50)
    assert len(server.chats) == 50


def test_a_server_that_counts_far_more_than_the_estimate_does_not_overshoot(server, run):
    server.script = lambda call: completion(call, call.text, output_tokens=997)
    with pytest.raises(BudgetReached):
        run(50, budget=Budget(tokens=5500))
    assert len(server.chats) == 5


HIDDEN_REASONING = {
    "in the total": {"total_tokens": 1935},
    "in the details": {"completion_tokens_details": {"reasoning_tokens": 1901}},
    "in both": {"total_tokens": 1935, "completion_tokens_details": {"reasoning_tokens": 1901}},
    "in the completion": {
        "completion_tokens": 1903,
        "completion_tokens_details": {"reasoning_tokens": 1901},
    },
}


def reasoning_unseen(server, usage=HIDDEN_REASONING["in the total"]):
    """Gives the list of the replies that are billed, each of 1,935 tokens."""
    billed = []

    def script(call):
        billed.append(call)
        return counted(completion(call, call.text), prompt_tokens=32, **usage)

    server.script = script
    return billed


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("shape", HIDDEN_REASONING)
def test_reasoning_is_charged_wherever_it_is_counted(server, store, run, shape, batch):
    billed = reasoning_unseen(server, HIDDEN_REASONING[shape])
    with pytest.raises(BudgetReached):
        run(100, budget=Budget(tokens=10_000), batch=batch, prices=PRICES, batch_discount=0)
    usage = Ledger(store, "run").run_usage()
    assert (len(billed), usage.tokens) == (5, 5 * 1935)
    assert usage.cost == pytest.approx(5 * (0.032 + 3.806))
    assert [reply.output_tokens for reply in run(5)] == [1903] * 5
    assert all("max_completion_tokens" in call.body for call in billed)


def test_a_slow_first_reply_does_not_let_a_crowd_pass_the_budget(server, run, monkeypatch):
    monkeypatch.setattr(live, "_PROBE_SECONDS", 0)
    billed, server.latency = reasoning_unseen(server), 0.01
    with pytest.raises(BudgetReached):
        run(100, budget=Budget(tokens=10_000))
    assert (len(billed), server.most_in_flight) == (5, 1)


def test_a_budget_with_room_to_spare_keeps_the_concurrency(server, run):
    together = threading.Barrier(4, timeout=60)

    def script(call):
        if call.text != "question 0":
            together.wait()
        return counted(completion(call, call.text), total_tokens=1935)

    server.script = script
    assert raws(run(13, concurrency=4, budget=Budget(tokens=10**5))) == texts(13)


@pytest.mark.parametrize("batch", [False, True])
def test_one_brief_thought_does_not_vouch_for_the_next(server, store, run, batch):
    server.script = lambda call: counted(
        completion(call, call.text), total_tokens=100 if call.text == "question 0" else 3000
    )
    with pytest.raises(BudgetReached):
        run(100, budget=Budget(tokens=10_000), batch=batch)
    assert Ledger(store, "run").run_usage().tokens == 9100


def test_the_next_run_knows_what_a_request_takes(server, run):
    billed = reasoning_unseen(server)
    for name in "abc":
        with pytest.raises(BudgetReached):
            run(100, budget=Budget(monthly_tokens=10_000), run_id=name)
    assert len(billed) == 5


@pytest.mark.parametrize("finish_reason", ["error", "network_error"])
def test_a_broken_reply_that_was_counted_is_charged(server, store, run, finish_reason):
    server.script = lambda call: counted(completion(call, "K", finish_reason), total_tokens=1000)
    with pytest.raises(BudgetReached):
        run(budget=Budget(tokens=3500))
    assert (len(server.chats), Ledger(store, "run").run_usage().tokens) == (3, 3000)


def test_ledgers_of_one_run_share_its_budget(server, run):
    budget = Budget(tokens=30 * TOKENS)
    run(20, budget=budget)
    with pytest.raises(BudgetReached):
        run(20, budget=budget, request={"source": "other"})
    assert 28 <= len(server.chats) <= 30


def test_a_monthly_budget_holds_across_runs_at_once(server, run):
    server.latency = 0.01
    budget = Budget(monthly_tokens=100 * TOKENS)

    def spend(name):
        with pytest.raises(BudgetReached, match="monthly_tokens"):
            run(200, budget=budget, run_id=name, request={"source": name})

    with ThreadPoolExecutor() as hosts:
        list(hosts.map(spend, "abcd"))
    assert len(server.chats) <= 100
    spend("last")
    assert 98 <= len(server.chats) <= 100


def test_a_new_month_renews_the_monthly_budget_but_not_the_runs(store):
    def ledger(month):
        budget = Budget(tokens=100, monthly_tokens=100)
        return Ledger(store, "run", budget, now=lambda: datetime(2027, month, 1, tzinfo=UTC))

    ledger(1).write(ledger(1).new_entry(), "m", Usage(1, 60, 10))
    assert ledger(1).allowance().left == {"tokens": 30, "monthly_tokens": 30}
    assert ledger(2).allowance().left == {"tokens": 30, "monthly_tokens": 100}


def test_what_a_killed_run_had_in_flight_still_counts(store):
    budget = Budget(monthly_tokens=100)
    assert Reservations(Ledger(store, "killed", budget), "m").reserve(0, Usage(1, 50, 20)) == ""
    assert (
        Reservations(Ledger(store, "next", budget), "m").reserve(0, Usage(1, 50, 20))
        == "monthly_tokens"
    )


def test_stored_answers_need_no_budget(run):
    run(3)
    assert raws(run(3, budget=Budget(tokens=0))) == texts(3)


def test_a_budget_in_money_needs_a_price(server, run):
    with pytest.raises(InputError, match="needs the price of scripted"):
        run(budget=Budget(monthly_money=5))
    assert server.calls == []


def test_usage_is_totalled_by_run_and_month_and_unpriced_tokens_are_counted(store, run):
    run(10, prices=PRICES)
    run(12, run_id="unpriced")
    ledger = Ledger(store, "run")
    usage = ledger.run_usage()
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (10, 30, 160)
    assert (usage.cost, usage.unpriced_tokens) == (pytest.approx(0.35), 0)
    assert ledger.month_usage().requests == 12
    assert ledger.month_usage().unpriced_tokens > 0


def test_prices_know_patterns_cached_input_and_the_batch_discount():
    prices = {"*": {"input": 9, "output": 9}, "m-*": {"input": 2, "output": 8, "cached_input": 1}}
    million = 10**6
    assert Tariff(Endpoint(prices=prices), "m-2").usage(3 * million, million, million).cost == 13
    assert Tariff(Endpoint(prices=prices, batch=True), "m-2").usage(million, 0).cost == 1


def test_an_estimate_counts_only_what_is_missing_and_sends_nothing(server, store):
    model = hosted(server.endpoint(prices=PRICES), store)
    ask(model, questions(4), store)
    estimate = model.estimate(questions(10) * 2)
    assert (estimate.requests, estimate.input_tokens, estimate.output_tokens) == (6, 66, 96)
    assert estimate.cost == pytest.approx(0.066 + 0.192)
    assert len(server.calls) == 4
