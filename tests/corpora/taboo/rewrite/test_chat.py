from functools import partial

import pytest

from mmd3_assets.corpora.taboo.rewriting import speakers_of
from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Reply, ask
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.rewrites.checks import check_rewrites
from tests.corpora.taboo.rewrite.conversations import conversation, items_of, rewritten
from tests.models.local_models import CPU, version_of

CLUE = "Um you carry this uh light when camping.\nGuesser: A torch?\nDescriber: No, it burns oil."
GOOD = (
    "Describer: You carry this light when camping.\nGuesser: A torch?\nDescriber: No, it burns oil."
)
UNRELATED = (
    "Describer: Banks raise their interest rates often.\nGuesser: Why?\nDescriber: Inflation."
)

pytestmark = pytest.mark.model


def normalise(*replies):
    """A real model cannot be made to fail in each of these ways, so the replies are scripted."""
    asked, waiting = [], [Reply(r) if isinstance(r, str) else r for r in replies]

    def scripted(requests):
        asked.extend(requests)
        return [waiting.pop(0) for _ in requests]

    return rewritten(items_of(CLUE), ask=scripted, embed=embed_sentences, model="chat"), asked


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f"Here it is:\n```\n{GOOD}\n```",
        f"<think>Plan.</think>{GOOD}",
        GOOD.replace("Describer:", "**Describer:**"),
    ],
)
def test_a_valid_rewrite_is_kept_and_the_model_never_sees_the_target(reply):
    result, asked = normalise(reply)
    assert result.items["text"].tolist() == [conversation(GOOD.removeprefix("Describer: "))]
    assert result.items["method"].tolist() == ["normalised by chat"]
    assert result.edits["turn"].tolist() == [0]
    assert len(asked) == 1
    assert "lantern" not in str(asked).lower()


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("They talk about camping.", "summary"),
        (GOOD.replace("\nGuesser: A torch?\nDescriber:", ""), "turns_differ"),
        (GOOD.replace("Guesser", "Describer"), "speakers_differ"),
        (GOOD.replace("light", "lantern"), "leaks_target"),
        (GOOD.replace("light", "[MASK]"), "mask_moved"),
        (GOOD.replace("A torch?", ""), "empty_turn"),
        (GOOD + " " + " ".join(f"extra{n}" for n in range(20)), "added_content"),
        (UNRELATED, "meaning_changed"),
        (Reply("", status="refused"), "refused"),
    ],
)
def test_a_bad_rewrite_is_retried_once_and_then_set_aside(reply, reason):
    result, asked = normalise(reply, reply)
    assert result.lost["reason"].tolist() == [reason]
    assert len({request.key for request in asked}) == len(asked) == 2
    assert len(normalise(reply, GOOD)[0].items) == 1


def test_a_failed_request_stops_the_work_and_loses_no_item():
    with pytest.raises(WorkError, match="run again"):
        normalise(Reply("", status="failed", reason="timed out"))


@pytest.mark.slow
def test_a_real_small_model_gives_pairs_or_reasons_and_is_not_asked_twice(store, small_chat_model):
    model = LocalModel(version_of(small_chat_model), CPU)
    items = items_of("Um you carry this uh light when camping.", "It is uh it is a lamp, right?")
    progress = []
    asker = partial(ask, model, store=store, progress=lambda *counts: progress.append(counts))
    first = rewritten(items, ask=asker, embed=embed_sentences, model="small")
    assert sorted([*first.items["clip_id"], *first.lost["clip_id"]]) == ["pair_0", "pair_1"]
    assert check_rewrites(first, items, speakers_of)[0].passed
    assert progress

    progress.clear()
    again = rewritten(items, ask=asker, embed=embed_sentences, model="small")
    assert again.items.equals(first.items)
    assert not progress
