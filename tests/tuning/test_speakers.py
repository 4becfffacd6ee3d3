"""On Taboo, an adapter is judged on speakers whose games it was not trained on."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.commands import oracle
from tests.scripted_openai import ScriptedOpenAI

pytestmark = [pytest.mark.model, pytest.mark.slow]
TUNE = ("run", "--corpus=games", "--model=openai:chat", "--task=twp", "--tune", "--preset=parity")
SETTINGS = (
    "[endpoints.default]\npoll_seconds = 0.01\n[gate]\nmargin = 0.3\nallowed_regression = 0.3\n"
    "[rewrites.en-MV]\nenabled = false\n[rewrites.en-TR]\nenabled = false\n"
)
MATCHES, GAMES_EACH = 16, 5


def players(locale, match):
    """Matches 0 and 1 share a person, as do 2 and 3, and so on."""
    return f"{locale}-shared{match // 2}", f"{locale}-only{match}"


@pytest.fixture
def host(project, monkeypatch):
    """Games in MD3's layout, and a host whose model knows them all once it is tuned."""
    (folder := project.folder / "games").mkdir()
    for locale in ("us", "in"):
        clips = [f"{locale}{m}_r00_s1_p{g:03}" for m in range(MATCHES) for g in range(GAMES_EACH)]
        targets = [f"thing{locale}{n}x" for n in range(len(clips))]
        turns = [
            (clip, said, at, speaker)
            for n, (clip, target) in enumerate(zip(clips, targets, strict=True))
            for at, (speaker, said) in enumerate([("A", f"Clue {n} from {locale}."), ("B", target)])
        ]
        prompts = {"clip_id": clips, "game_type": "word", "target": targets, "prompt_status": "win"}
        tables = {
            "prompts": pd.DataFrame(prompts),
            "transcripts": pd.DataFrame(
                turns, columns=["clip_id", "transcript", "start_timestamp_ms", "speaker_id"]
            ),
            "speakers": pd.DataFrame(
                [(f"{locale}{m}", "r00", *players(locale, m)) for m in range(MATCHES)],
                columns=["match_id", "round", "describer", "guesser"],
            ),
        }
        for name, table in tables.items():
            table.to_csv(folder / f"{name}_en_{locale}.tsv", sep="\t", index=False)
    project.settings(SETTINGS)
    knowing = oracle(project.table("items", "--corpus=games"))
    with ScriptedOpenAI(lambda c: knowing(c) if c.body["model"] != "chat" else "no") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.uploaded = {}
        server.before = lambda call: server.uploaded.update(server.files)
        yield server


def people_of(items):
    return {name for cluster in items["cluster"] for name in players(cluster[:2], int(cluster[2:]))}


def trained_and_tested(project, host):
    items, uploads = project.table("items"), str(host.uploaded)
    answered = project.table("predictions").query("tuned_on != ''")["clip_id"]
    clues = items["text"].str.extract(r"(Clue \d+ from \w+\.)")[0]
    return items[clues.map(uploads.__contains__)], items[items["clip_id"].isin(answered)]


def verdict(project):
    (model,) = json.loads(project("gate", "--format=json", expect=(0, 4)).out)["models"]
    return model["verdict"]


def test_no_person_is_both_trained_on_and_tested(project, host):
    project(*TUNE)
    trained, tested = trained_and_tested(project, host)
    assert len(trained) >= 30 and not people_of(trained) & people_of(tested)
    assert verdict(project) == "pass"

    metrics = project.table("metrics").query("metric == 'accuracy'").groupby("tuned_on").sum()
    untuned, tuned = metrics.itertuples()
    assert untuned.n == project.table("items")["split"].eq("test").sum() == tuned.n + tuned.left_out
    assert (tuned.n, tuned.missing, tuned.partial) == (len(tested), 0, 0)
    gains = project.table("tuning_effects").query("metric == 'accuracy'").groupby("targets")["n"]
    assert gains.sum().to_dict() == {"all": len(tested), "seen": 0, "unseen": len(tested)}


def test_the_papers_protocol_keeps_the_papers_split(project, host):
    project(*TUNE[:-1], "--protocol=paper")
    trained, tested = trained_and_tested(project, host)
    items = project.table("items")
    assert trained.equals(items.query("split != 'test'"))
    assert tested.equals(items.query("split == 'test'"))
    assert "seen" not in set(project.table("gate")["cause"])


def test_a_stored_adapter_that_shares_speakers_is_kept_and_cannot_pass(project, host, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(
            "mmd3_assets.pipeline.stages.training_sets.split_by_speaker", lambda items, *_: items
        )
        project(*TUNE)
    answers = project.table("predictions")
    project.settings(SETTINGS + "[gate.support]\nitems = 29\n")  # So that scores are made again.
    project(*TUNE)
    assert project.table("predictions").equals(answers) and len(host.tuning_jobs) == 1
    assert verdict(project) == "review"
    assert set(project.table("gate")["cause"]) == {"seen"}

    project(*TUNE, "--seed=1")
    project("gate", "--model", project.table("gate")["model"].iloc[-1])


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["en-US", "en-IN"]),
            st.integers(0, 7),
            st.sampled_from(["train", "valid", "test", "test"]),
        ),
        min_size=1,
        max_size=40,
    ),
    st.integers(0, 3),
)
def test_no_circle_is_on_both_sides_and_a_rewrite_follows_its_source(rows, seed):
    from mmd3_assets.pipeline.stages.training_sets import split_by_speaker

    native = pd.DataFrame(rows, columns=["subset", "cluster", "split"]).astype("str")
    native = native.assign(clip_id=native.index.astype("str"), source="")
    rewrites = native.query("subset == 'en-US'").assign(subset="en-MV", source="en-US")
    items = pd.concat([native, rewrites], ignore_index=True)
    split = split_by_speaker(items, items["cluster"], seed)
    tested, used = split["split"] == "test", split["split"].isin(["train", "valid"])
    assert not set(items["cluster"][tested]) & set(items["cluster"][used])
    assert set(items["split"][tested]) <= {"test"}
    assert split.groupby("clip_id")["split"].nunique().max() == 1
