"""One locale of raw MD3: its prompts, transcripts and speakers files."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.taboo.tables import PROMPTS, UTTERANCES, cluster_of, target_field
from mmd3_assets.errors import InputError
from mmd3_assets.files.mapper import typed_rows
from mmd3_assets.files.reading import Table, read_table
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.frames import Columns

_CLIP = "clip_identifier"
_TARGET = "correct_word/image"
_START = "start_timestamp_ms"
_ALIASES = {_CLIP: ["clip_id"], _TARGET: ["correct_word", "target"]}

_MILLISECONDS = re.compile(r"(-?[0-9]{1,3}(?:[,.'\s][0-9]{3}){1,3}|-?[0-9]{1,15})(?:[.,]0{1,2})?")

# MD3 lacks the transcripts of up to 12 games in a row, and of 5% of a locale's games.
_MIN_LOST_GAMES = 13
_MIN_LOST_GAMES_OF_FEW = 5
_MIN_LOST_MATCHES = 2
_MIN_SHARE_PRESENT = 0.75


def read_locale(
    prompts_path: Path, transcripts_path: Path, speakers_path: Path, *, encoding: str
) -> dict[str, pd.DataFrame]:
    """One locale of raw MD3, as the tables `prompts`, `utterances` and `speakers`."""
    read = partial(read_table, encoding=encoding)
    prompts = read(
        prompts_path,
        required=[_CLIP, "game_type", _TARGET, "prompt_status"],
        optional=["match_id"],
        aliases=_ALIASES,
    )
    transcripts = read(
        transcripts_path, required=[_CLIP, "transcript", _START, "speaker_id"], aliases=_ALIASES
    )
    speakers = read(speakers_path, required=["match_id", "round", "describer", "guesser"])
    tables = {"prompts": _prompts(prompts), "utterances": _utterances(transcripts)}
    _refuse_cut_off(prompts, transcripts, speakers)
    return {**tables, "speakers": _speakers(speakers)}


def _speakers(table: Table) -> pd.DataFrame:
    """Who played in each match."""
    roles = table.rows.melt("match_id", ["describer", "guesser"], value_name="speaker")
    named = roles[roles["speaker"] != ""].drop_duplicates(["match_id", "speaker"])
    return _table([named["match_id"], named["speaker"]], {"cluster": "str", "speaker": "str"})


def _prompts(table: Table) -> pd.DataFrame:
    table.require_filled([_CLIP, "game_type", "prompt_status"])
    table.require_unique(_CLIP)
    rows = table.rows
    game_type = rows["game_type"].str.lower()
    outcome = rows["prompt_status"].str.lower()
    won = rows[(game_type == "word") & (outcome == "win")]
    if won.empty:
        raise InputError(f"{table.path}: no game has game_type word and prompt_status win.")
    typed_rows(Table(table.path, won), [target_field(_TARGET)])
    # From the clip id, because a spreadsheet takes a match_id such as 12e45678 for a number.
    clusters = rows[_CLIP].map(cluster_of)
    clusters = clusters.where(clusters != "", rows.get("match_id", ""))
    return _table([rows[_CLIP], game_type, outcome, rows[_TARGET], clusters], PROMPTS)


def _utterances(table: Table) -> pd.DataFrame:
    rows = table.rows
    Table(table.path, rows[rows["transcript"] != ""]).require_filled([_CLIP, "speaker_id"])
    starts = pd.Series(
        [_milliseconds(table, row, text) for row, text in rows[_START].items()],
        index=rows.index,
        dtype="Int64",
    )
    return _table([rows[_CLIP], rows["speaker_id"], rows["transcript"], starts], UTTERANCES)


def _table(columns: Sequence[pd.Series], types: Columns) -> pd.DataFrame:
    frame = pd.DataFrame(dict(zip(types, columns, strict=True)))
    return frame.astype(dict(types)).reset_index(drop=True)


def _milliseconds(table: Table, row: int, text: str) -> int | None:
    """A start time. Times are whole, so `12,345` and `12.345` have a thousands separator."""
    if not text:
        return None
    number = _MILLISECONDS.fullmatch(text)
    if not number:
        raise table.error(row, f"{_START} is {shown(text)}, not a whole number of milliseconds.")
    return int(re.sub(r"[^0-9-]", "", number[1]))


def _refuse_cut_off(prompts: Table, transcripts: Table, speakers: Table) -> None:
    """Refuse a file that was cut at a row's end. Only the other files show what it lacks."""
    played = prompts.rows[_CLIP].tolist()
    transcribed = [clip for clip in transcripts.rows[_CLIP].unique().tolist() if clip]
    if set(played).isdisjoint(transcribed):
        raise InputError(
            f"{transcripts.path}: none of its clips is in {prompts.path.name}. "
            "The files are of different locales, or the clip ids were changed."
        )
    for table, has, other, expected in (
        (transcripts, transcribed, prompts, played),
        (prompts, played, transcripts, transcribed),
    ):
        lost = _lost_tail(expected, has)
        if len(lost) >= min(_MIN_LOST_GAMES, max(_MIN_LOST_GAMES_OF_FEW, len(expected) / 5)):
            raise _cut_off(table, other, f"the last {len(lost):,} games", lost)
    matches = list(dict.fromkeys(filter(None, map(cluster_of, played))))
    lost = _lost_tail(matches, speakers.rows["match_id"].tolist())
    if _MIN_LOST_MATCHES <= len(lost) < len(matches):
        raise _cut_off(speakers, prompts, f"the last {len(lost):,} matches", lost)


def _lost_tail(expected: Sequence[str], present: Sequence[str]) -> Sequence[str]:
    """What is missing from the end. Gaps all the way through are a selection, and not a cut."""
    known = set(present)
    places = [place for place, key in enumerate(expected, start=1) if key in known]
    end = places[-1] if places else 0
    return expected[end:] if len(places) >= _MIN_SHARE_PRESENT * end else []


def _cut_off(table: Table, other: Table, what: str, lost: Sequence[str]) -> InputError:
    return table.error(
        table.rows.index[-1],
        f"the file looks cut off here: it lacks {what} of {other.path.name} ({listed(lost, 2)}). "
        "Copy it again. To use a part of the corpus, keep the same games in each file.",
    )
