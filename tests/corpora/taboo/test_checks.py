import pandas as pd
import pytest

from mmd3_assets.checks.items import check_splits
from mmd3_assets.corpora.taboo.checks import ITEM_CHECKS, check_games, check_items
from mmd3_assets.corpora.taboo.schema import ITEMS, TERMS
from mmd3_assets.files.frames import typed_frame
from mmd3_assets.settings.policies import DataSettings, Support

SOUND = "Describer: It boils water.\nGuesser: [MASK]"
ANY_SIZE = Support(items=1, clusters=1)


def items_with(count=4, **last):
    rows = [
        (f"g{n}", "en-US", "test", "Kettle", SOUND, f"p{n % 2}", "", "", "exact", False)
        for n in range(count)
    ]
    items = typed_frame(rows, ITEMS).set_axis(range(10, 10 + count))
    for column, value in last.items():
        items.loc[items.index[-1], column] = value
    return items


def failures(findings):
    return {f.check: (f.offenders, f.blocking) for f in findings if not f.passed}


@pytest.mark.parametrize("items", [items_with(), items_with(0), items_with().drop(columns="split")])
def test_sound_items_pass_in_silence(items, capfd):
    findings = check_items(items)
    assert [(f.check, f.passed) for f in findings] == [(c.name, True) for c in ITEM_CHECKS]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("change", "check", "known_defect"),
    [
        ({"text": "Describer: It boils.\nGuesser: A pot?"}, "one_mask", False),
        ({"text": SOUND + "\nDescriber: Yes."}, "one_mask", False),
        ({"text": "Guesser: [MASK]\n" + SOUND}, "one_mask", True),
        ({"text": "Guesser: Two kettles?\n" + SOUND}, "target_hidden", True),
        ({"text": "Describer: Um, okay.\nGuesser: [MASK]"}, "has_clue", True),
        ({"text": "Person 1: Hello.\n" + SOUND}, "schema", True),
        ({"target": None}, "schema", False),
        ({"clip_id": "g0"}, "schema", False),
    ],
)
def test_a_defect_blocks_and_names_its_clip(change, check, known_defect):
    items = items_with(**change)
    offenders = [items["clip_id"].iloc[-1]]
    assert failures(check_items(items)) == {check: (offenders, True)}
    assert failures(check_items(items, published=True)) == {check: (offenders, not known_defect)}


def test_a_missing_column_blocks():
    items = items_with().drop(columns="target")
    assert all(f.blocking and not f.passed and "target" in f.message for f in check_items(items))


@pytest.mark.parametrize(
    ("change", "split_by", "offenders"),
    [
        ({"split": "train"}, "game", None),
        ({"split": "train"}, "pair", ["g1", "g3"]),
        ({"split": "train", "clip_id": "g0"}, "game", ["g0"]),
        ({"split": "dev"}, "game", ["g3"]),
    ],
)
def test_splits_must_be_disjoint(change, split_by, offenders):
    findings = check_splits(items_with(**change), DataSettings(split_by=split_by), ANY_SIZE, TERMS)
    assert failures(findings) == ({"splits_disjoint": (offenders, True)} if offenders else {})


def test_a_rewrite_must_share_its_sources_split():
    source = items_with(split="train")
    findings = check_splits(items_with(), DataSettings(), ANY_SIZE, TERMS, source=source)
    assert failures(findings) == {"splits_disjoint": (["g3"], True)}


@pytest.mark.parametrize(
    ("items", "support", "passed"),
    [
        (items_with(), Support(items=4, clusters=2), True),
        (items_with(split="train"), Support(items=4, clusters=2), False),
        (items_with(), Support(items=4, clusters=3), False),
        (items_with().assign(cluster=""), Support(items=4, clusters=3), True),
        (items_with(0), ANY_SIZE, False),
    ],
)
def test_a_thin_slice_warns(items, support, passed):
    findings = check_splits(items, DataSettings(), support, TERMS)
    assert failures(findings) == ({} if passed else {"slice_support": ([], False)})


def test_a_large_share_set_aside_warns():
    games = pd.DataFrame(
        {"clip_id": ["a", "b"], "status": ["kept", "set_aside"], "reason": ["", "one_speaker"]}
    )
    assert not failures(check_games(games, DataSettings(max_set_aside=0.5)))
    (finding,) = check_games(games, DataSettings())
    assert failures([finding]) == {"set_aside_share": (["b"], False)}
    assert "50.0%" in finding.message
    assert "1 one_speaker" in finding.message
