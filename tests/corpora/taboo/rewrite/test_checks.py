import pandas as pd
import pytest

from mmd3_assets.corpora.taboo.rewriting import speakers_of
from mmd3_assets.rewrites.checks import REWRITE_CHECKS, check_rewrites
from mmd3_assets.rewrites.outcomes import RewrittenSubset
from tests.corpora.taboo.rewrite.conversations import items_of

SOURCE = items_of("It's a light.", "It burns oil.")
GOOD = items_of("Is a light.", "It is burning oil.")


def findings(items, lost=(), skipped_turns=0):
    lost = pd.DataFrame(list(lost), columns=["clip_id", "reason"], dtype="str")
    found = check_rewrites(
        RewrittenSubset(items, pd.DataFrame(), lost, skipped_turns), SOURCE, speakers_of
    )
    assert [finding.check for finding in found] == [check.name for check in REWRITE_CHECKS]
    return {finding.check: finding for finding in found}


def test_minimal_pairs_pass():
    assert all(finding.passed for finding in findings(GOOD).values())


@pytest.mark.parametrize(
    "items",
    [
        GOOD.assign(split=["test", "train"]),
        GOOD.assign(cluster=["pair", "other"]),
        GOOD.assign(target=["Lantern", "Torch"]),
        items_of("Is a light.", "It burns.\nGuesser: Oil?"),
    ],
)
def test_a_rewrite_that_leaves_its_source_blocks(items):
    finding = findings(items)["rewrites_paired"]
    assert (finding.passed, finding.blocking, finding.offenders) == (False, True, ["pair_1"])


def test_lost_items_are_counted_with_their_reasons():
    finding = findings(GOOD[:1], [("pair_1", "summary"), ("x", "not_in_source")])["rewrites_kept"]
    assert (finding.passed, finding.offenders) == (False, ["pair_1"])
    assert finding.message == (
        "1 of 2 source items were lost (1 summary), and 1 supplied rewrites have no source item."
    )


def test_losing_every_item_fails_without_an_error():
    assert findings(GOOD[:0])["rewrites_kept"].offenders == ["pair_0", "pair_1"]


def test_unchanged_items_and_skipped_turns_are_counted():
    finding = findings(SOURCE, skipped_turns=3)["rewrites_changed"]
    assert (finding.passed, finding.offenders) == (False, ["pair_0", "pair_1"])
    assert "2 of 2" in finding.message
    assert "3 turns" in finding.message


@pytest.mark.parametrize("clue", ["'s a light.", "It's a lighteding."])
def test_damage_is_found(clue):
    finding = findings(items_of(clue, "It is burning oil."))["rewrites_well_formed"]
    assert (finding.passed, finding.offenders) == (False, ["pair_0"])
