import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.conversations import parse_conversation
from mmd3_assets.corpora.varieties import subset_name
from mmd3_assets.errors import InputError
from mmd3_assets.settings.section import SubsetName
from tests.corpora.taboo.builders import build, write_rows

HEADER = ["id", "variety", "target", "conversation"]
TURNS = [("Ada", "It boils water."), ("Ben", "A pot?"), ("Ada", "For tea."), ("Ben", "Kettle!")]
MASKED = "Describer: It boils water.\nGuesser: A pot?\nDescriber: For tea.\nGuesser: [MASK]"


def written(style, separator="\n"):
    return separator.join(style.format(*turn) for turn in TURNS)


def games_file(tmp_path, *rows):
    return write_rows(tmp_path / "games.csv", [HEADER, *rows], delimiter=",")


@pytest.mark.parametrize(
    "conversation",
    [
        *map(written, ["{}: {}", "{}:{}", "**{}:** {}", "[{}] {}", "<{}> {}", "{} - {}"]),
        *map(written, ["- Dr. {}: {}", "[00:12] {}: {}", "{} (0:12): {}"]),
        *(written("{}: {}", separator) for separator in (" ", " | ", "\\n", "\r\n\r\n", "<br>")),
        written("{}: {}", " ").replace("Ada", "Speaker 1").replace("Ben", "Speaker 2"),
        written("{}: {}").replace("Ada: For", "ADA: For").replace("boils ", "boils\n"),
        "Round one\nBen: Ready?\n" + written("{}: {}") + "\nAda: Yes, kettle.",
        json.dumps([{"speaker": name, "text": text} for name, text in TURNS]),
        json.dumps([f"{name}: {text}" for name, text in TURNS]),
        json.dumps(TURNS),
        *map(str, [TURNS, [f"{name}: {text}" for name, text in TURNS]]),
        *(form.format(written("{}: {}")) for form in ('"{}"', "“{}”", "'''{}'''", "```\n{}\n```")),
        json.dumps(written("{}: {}")),
        written('"{}: {}"'),
        written("{}:{}", " "),
        written("<p>{}: {}</p>", ""),
        "<ul>" + written('<li class="turn"><b>{}:</b>&nbsp;{}</li>') + "</ul>",
        "<div>" + written("{}: {}", "<BR />") + "</div>",
        written("{}: {}").replace("water.\nBen", "water. Ben"),
        written("{}: {}").replace("Ben: A pot", "Ben - A pot"),
        written("{}: {}").replace("Ada: For", "Ada (laughing): For"),
        written("{}: {}").replace("Ben: A pot", "Ben A pot").replace("Ada: For", ">> Ada: For"),
        written("{}: {}").replace("Ada", "Sam (1)").replace("Ben", "Sam (2)"),
        written("{}: {}", ";"),
        written("<P><B>{}:</B> {}</P>"),
        "[" + written("'{}: {}'", " ") + "]",
        "Game 3: Kettle\n" + written("{}: {}"),
        MASKED,
        MASKED.lower().replace("it b", "It b").replace("a pot", "A pot").replace("for", "For"),
        written("{}: {}").replace("Kettle!", "Is it a <mask>?"),
        written("{}: {}").replace("Ben: Kettle!", "[MASK]"),
    ],
)
def test_every_way_to_write_a_game_gives_the_same_item(tmp_path, conversation):
    _, items = build(games_file(tmp_path, ["1", "en-US", "Kettle", conversation]))
    assert items["text"].tolist() == [MASKED]


def test_a_colon_within_a_turn_starts_no_other():
    turns = parse_conversation("A: Meet at 10:30 for this clue: it boils. B: Kettle?").turns
    assert [turn.speaker for turn in turns] == ["A", "B"]


@pytest.mark.parametrize("more", ["Last of all: It has a spout.", "Hint: Steam."])
def test_a_line_with_a_colon_goes_on_its_turn(more):
    read = parse_conversation(written("{}: {}").replace("water.", f"water.\n{more}"))
    assert (read.turns[:2], read.notes) == ([TURNS[0], ("Ada", more)], [])


@pytest.mark.parametrize("name", ["Ada", "Player 1"])
def test_a_turn_may_start_with_a_figure(name):
    text = written("{}: {}").replace(": For", ":20 mugs of").replace("Ada", name)
    assert parse_conversation(text).turns[2] == (name, "20 mugs of tea.")


@pytest.mark.parametrize(
    ("conversation", "reason", "note"),
    [
        ("It is in the kitchen.\n" + written("{}: {}"), "unclear_turns", "in the kitchen.' stands"),
        (written("{}: {}").replace("r.", "r.\nColour: Red."), "unclear_turns", "'Colour: Red.'"),
        ("Evening session\n" + written("{}: {}"), "", "'Evening session' is taken for a title"),
        (written("{}: {}").replace("pot?", "pot?\nCy: An urn?"), "", "'Cy' speaks once"),
        (written("{}: {}").replace("r.", "r.\nListen: a hiss."), "", "go on the turn before"),
        (written("{}: {}").replace("tea.", "tea.\nCy: an urn\nAda: No."), "", "'Cy' speaks once"),
        (json.dumps([("system", "Play."), *TURNS]), "", "system message 'Play.'"),
    ],
)
def test_what_is_left_out_or_in_doubt_is_reported(tmp_path, conversation, reason, note):
    games, _ = build(games_file(tmp_path, ["1", "en-US", "Kettle", conversation]))
    assert games["reason"].tolist() == [reason]
    assert games["note"][0].startswith("Row 2: ")
    assert note in games["note"][0]


def test_a_player_who_is_spoken_to_does_not_speak():
    text = written("{}: {}").replace("For tea.", "No. Ben: think of tea.")
    assert parse_conversation(text).turns[2] == ("Ada", "No. Ben: think of tea.")


def test_row_numbers_serve_as_ids(tmp_path):
    rows = [HEADER[1:], *[["en-US", "Kettle", MASKED]] * 2]
    _, items = build(write_rows(tmp_path / "games.csv", rows))
    assert items["clip_id"].tolist() == ["2", "3"]


@pytest.mark.parametrize("suffix", ["tsv", "jsonl", "parquet"])
def test_formats_and_clusters(tmp_path, suffix):
    path = tmp_path / f"games.{suffix}"
    frame = pd.DataFrame(
        [[7, "en_us", "Kettle", written("{}: {}"), 3], [8, "en_us", "Pot", "", 3]],
        columns=[*HEADER, "cluster"],
    )
    if suffix == "parquet":
        frame.to_parquet(path)
    elif suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, sep="\t", index=False)
    games, items = build(path)
    assert games["reason"].tolist() == ["", "no_transcript"]
    assert items[["clip_id", "cluster", "text"]].values.tolist() == [["7", "3", MASKED]]


def test_varieties_become_subsets(tmp_path):
    labels = ["Scottish English", "scottish english", "EN_in", "Māori", "NA", "中文", "日本語"]
    rows = [[n, label, "Kettle", MASKED] for n, label in enumerate(labels)]
    native = resolve_corpus(str(games_file(tmp_path, *rows))).native
    assert native[:4] == ("en-IN", "Maori", "NA", "Scottish-English")
    assert len(native) == 6


def test_an_edited_file_is_read_again(tmp_path):
    for target in ("Kettle", "Samovar"):
        _, items = build(games_file(tmp_path, ["1", "en-US", target, MASKED]))
        assert items["target"].tolist() == [target]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["1", "en_us", "Kettle", MASKED], "id '1' is also in row 2"),
        (["2", "", "Kettle", MASKED], "variety is empty"),
        (["2", "en-IN", "???", MASKED], "no letter or digit"),
        (["2", "en-IN", "x" * 201, MASKED], "limit of 200 "),
        (["2", "en-IN", "Kettle", "x" * 200_001], "limit of 200,000"),
        (["2", "en-IN", "Kettle", "It boils.\nKettle?"], "says who speaks"),
        (["2", "en-IN", "Kettle", '[{"speaker": "A"'], "is not JSON"),
        (["2", "en-IN", "Kettle", '[{"speaker": "A"}]'], "must look like"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"games.csv, row 3: .*{cause}"):
        build(games_file(tmp_path, ["1", "en-US", "Kettle", MASKED], row), "en-IN")


@given(st.text(min_size=1, max_size=80))
def test_any_label_gives_a_safe_name(label):
    name = subset_name(label)
    assert TypeAdapter(SubsetName).validate_python(name) == name


PAIRS = [("Ada", "Speaker 2"), ("Chloé", "p_1")]
NAMES = st.shared(st.sampled_from(PAIRS)).flatmap(st.sampled_from)
SPEECH = st.text("ab1 :,.?-[]", min_size=1, max_size=20).map(lambda text: " ".join(text.split()))


@given(st.lists(st.tuples(NAMES, SPEECH.filter(bool)), min_size=2, max_size=6))
def test_labelled_lines_are_read_back_whatever_is_said(turns):
    text = "\n".join(f"{name}: {text}" for name, text in turns)
    assert parse_conversation(text) == (turns, [], True)


@pytest.mark.parametrize(("field", "title"), [("target", "Secret word"), ("variety", "Accent")])
def test_games_keep_their_own_column_names(project, field, title):
    header = [title if name == field else name for name in HEADER]
    games = [(f"g{n}", "Scots", "Kettle", written("{}: {}") + "!" * n) for n in range(3)]
    write_rows(project.folder / "games.csv", [header, *games], delimiter=",")
    assert f"--column {field}=" in project("build", "--corpus=games.csv", expect=2).err
    project("build", "--corpus=games.csv", f"--column={field}={title}")
    for remembered in ((), ("--corpus=games.csv",)):
        items = project.table("items", *remembered)
        assert set(zip(items["subset"], items["target"], strict=True)) == {("Scots", "Kettle")}
