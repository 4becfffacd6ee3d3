"""The same outcomes give the same rows in a corpus and in an audit, and no dressing up passes."""

from contextlib import chdir
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks import verdicts
from mmd3_assets.gate import corpus
from mmd3_assets.gate.result import Cause
from mmd3_assets.home.opening import open_runner
from tests.gate.tickets import AS_AUDIT, CODES, LABELS, by_audit, by_gate, tickets

seeds = st.integers(0, 10**6)
quick = settings(max_examples=30, suppress_health_check=list(HealthCheck))


def random_tickets(seed, *, repeats=True):
    """With a gap near the margin, and at random with each thing that has a rule of its own."""
    random = np.random.default_rng(seed)
    n = int(random.choice([40, 300, 900]))

    def some(share):
        return np.flatnonzero(random.random(n) < share)

    def maybe():
        return random.random() < 0.35

    rows = tickets(
        n,
        wrong=some(random.choice([0, 0.1, 0.7])),
        lost=some(random.choice([0, 0.02, 0.06, 0.12])),
        gained=some(0.02),
        varieties=("b", "a") if maybe() else ("en-US", "en-IN"),
        label=random.choice(LABELS[: random.integers(2, 4)], n),
        category=random.choice(["chat", "mail", "web"], n) if maybe() else "",
        cluster=random.integers(0, n // 4, n).astype(str) if maybe() else "",
    )
    if maybe():  # Copied pairs.
        copied = some(0.5)
        rows.loc[copied + n, "text"] = rows.loc[copied, "text"].to_numpy()
    if maybe() and repeats:
        for copy, original in zip(some(0.1), some(0.1), strict=False):
            for column in ("text", "label", "answer"):
                rows.loc[[copy, copy + n], column] = rows.loc[
                    [original, original + n], column
                ].array
    if maybe():
        rows.loc[random.random(2 * n) < 0.01, "answer"] = ""
    if maybe():
        rows.loc[np.tile(random.random(n) < random.choice([0.05, 0.5, 1]), 2), "pair_id"] = ""
    return random, rows


def rows_of(result):
    """Without the names that only a corpus has."""
    decisions = [
        d._replace(slice=(d.slice.kind, d.slice.subset), claim=0) for d in result.decisions
    ]
    frame = pd.DataFrame(decisions).drop(columns=["chance", "column"])
    return frame.sort_values(
        ["slice", "metric", "label", "category", "view", "design"], ignore_index=True
    )


@quick
@given(seeds, st.sampled_from([0.03, 0.05, 0.1]), st.sampled_from([0, 0.8]))
def test_the_same_outcomes_give_the_same_rows(tmp_path, seed, margin, min_score):
    rows, policy = random_tickets(seed)[1], {"margin": margin, "min_score": min_score}
    gate, audit = by_gate(rows, tmp_path, **policy), by_audit(rows, metrics=["accuracy"], **policy)
    pd.testing.assert_frame_equal(rows_of(gate), rows_of(audit), atol=1e-9)
    assert (gate.verdict, gate.reference) == (audit.verdict, audit.reference)


@pytest.mark.parametrize("seed", range(3))
def test_so_they_do_through_the_commands(project, seed):
    rows = random_tickets(seed)[1].assign(status="ok")
    rows["status"] = rows["status"].mask(rows["answer"] == "", "refused")
    rows.to_csv(project.folder / "t.csv", index=False)
    project("import", "t.csv", "--corpus=t.csv", "--model=m")
    code = project("gate", expect=tuple(CODES.values())).code
    project("audit", "t.csv", "--output=out", "--metric=accuracy", *AS_AUDIT, expect=code)
    audited = pd.read_csv(project.folder / "out/gaps.csv").query("metric == 'accuracy' and judged")
    columns = ["n", "gap", "low", "high", "verdict", "passing_margin"]
    gaps = project.table("gaps").set_index("design").loc[audited["design"], columns]
    assert gaps.to_numpy().ravel().tolist() == pytest.approx(
        audited[columns].to_numpy().ravel().tolist(), nan_ok=True
    )


def test_the_random_tickets_reach_every_verdict():
    found = {by_audit(random_tickets(seed)[1], metrics=["accuracy"]).verdict for seed in range(12)}
    assert found == set(CODES)


@quick
@given(seeds, st.booleans())
def test_reordering_rows_and_renaming_ids_change_no_row(tmp_path, seed, is_audit):
    random, rows = random_tickets(seed)
    renamed = rows.sample(frac=1, random_state=seed, ignore_index=True)
    for column in ("id", "pair_id", "cluster"):
        names = renamed[column].unique()
        new = dict(zip(names, random.permutation(len(names)).astype(str), strict=True))
        renamed[column] = renamed[column].map(new | {"": ""})
    before, after = (by_audit(t) if is_audit else by_gate(t, tmp_path) for t in (rows, renamed))
    pd.testing.assert_frame_equal(rows_of(before), rows_of(after), atol=1e-9)


@quick
@given(seeds, st.booleans(), st.sampled_from(["all", "right", "any"]), st.integers(1, 12))
def test_copying_rows_never_makes_a_pass(tmp_path, seed, is_audit, which, times):
    random, rows = random_tickets(seed, repeats=False)
    half = len(rows) // 2
    is_right = (rows["answer"] == rows["label"]).to_numpy()[half:]
    chosen = {"all": True, "right": is_right, "any": random.random(half) < 0.3}[which]
    copied = rows[np.tile(np.broadcast_to(chosen, half), 2)]
    names = (
        copied[["id", "pair_id"]].map(lambda name, n=n: name and f"{name}+{n}")
        for n in range(times)
    )
    more = pd.concat([rows, *(copied.assign(**own) for own in names)], ignore_index=True)
    before, after = (by_audit(t) if is_audit else by_gate(t, tmp_path) for t in (rows, more))
    assert before.verdict == "pass" or after.verdict != "pass"


@pytest.mark.slow
@pytest.mark.parametrize("target", verdicts.TARGETS, ids=lambda t: f"{t.corpus} {t.shortfall}")
def test_the_whole_gate_passes_and_blocks_as_often_as_it_should(target):
    shares = verdicts.verdict_shares(target, 1000)
    assert target.is_met(shares), shares


def test_a_command_judges_once(project, monkeypatch):
    tickets(90).to_csv(project.folder / "t.csv", index=False)
    project("import", "t.csv", "--corpus=t.csv", "--model=m")
    judge = Mock(wraps=corpus.judge)
    monkeypatch.setattr(corpus, "judge", judge)
    for margin, command in enumerate((["gate"], ["report"], ["export", "gaps"]), 10):
        (project.folder / "mmd3.toml").write_text(f"gate.margin = 0.{margin}")
        judge.reset_mock()
        project(*command)
        assert judge.call_count == 1, command


def test_own_games_have_a_guarded_reference_that_tuning_shares(project):
    games = pd.DataFrame(
        {
            "id": f"{variety}{number}",
            "variety": variety,
            "target": f"Gadget{number}",
            "conversation": f"A: Clue {number} from the {variety}.\nB: Gadget{number}?",
            "task": "twp",
            "answer": "nothing" if number % 2 and variety == "south" else f"Gadget{number}",
        }
        for variety, size in (("north", 200), ("south", 300))
        for number in range(size)
    )
    games.drop(columns=["task", "answer"]).to_csv(project.folder / "games.csv", index=False)
    games[["id", "variety", "task", "answer"]].to_csv(project.folder / "said.csv", index=False)
    project("import", "said.csv", "--corpus=games.csv", "--model=m")
    project("gate", expect=CODES["review"])
    (row,) = project.table("gate").itertuples()
    assert (row.reference, row.cause) == ("south", Cause.GUESSED)
    with chdir(project.folder), open_runner(None, None) as runner:
        work = runner.works[0]
        assert work.reference(work.items()) == row.reference
