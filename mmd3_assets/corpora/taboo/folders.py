"""Folders of games: where their files are, how they are named, and how raw MD3 is read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.taboo.schema import PLAYERS, PROMPTS, UTTERANCES, cluster_of, target_field
from mmd3_assets.corpora.upstream import DataRelease, fetch
from mmd3_assets.corpora.varieties import subset_name
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import Columns
from mmd3_assets.files.mapper import typed_rows
from mmd3_assets.files.reading import Table, read_table
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.vocabulary import SPLITS, subset_order

_UPSTREAM = ("dipankarsrirag/eval-dialect-robust", "cce9ac2f64a635c94ca77a1ff468813cc9abc8f4")
RELEASES = {
    "md3": DataRelease(
        "md3",
        *_UPSTREAM,
        "md3/raw_data",
        "MD3 is the work of Eisenstein, Prabhakaran, Rivera, Demszky and Sharma (2023), "
        "arXiv 2305.11355. It is reported to be licensed CC BY-SA 4.0.",
    ),
    "published": DataRelease(
        "published",
        *_UPSTREAM,
        "data",
        "The M-MD3 splits are the work of Srirag, Sahoo and Joshi (2024), who state no licence. "
        "They derive from MD3, by Eisenstein, Prabhakaran, Rivera, Demszky and Sharma (2023).",
    ),
}
PUBLISHED_REWRITES = {"en-MV": "en-US", "en-TR": "en-IN"}

_OTHER_SPELLINGS = {"ng_eng": "en_ng"}  # The published Nigerian files go by both.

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


@dataclass(frozen=True)
class FolderLayout:
    """How the files in a folder of games are named. Each subset has one file for each part."""

    parts: tuple[str, ...]
    glob: str
    pattern: str  # Matches the end of a path, and gives its part and its locale.
    usual_name: str

    def identify(self, path: PurePath) -> tuple[str, str] | None:
        """The subset and the part that a file holds, if it belongs to this layout."""
        name = re.search(self.pattern, path.as_posix(), re.IGNORECASE)
        if not name:
            return None
        locale = name["locale"].lower()
        return subset_name(_OTHER_SPELLINGS.get(locale, locale)), name["part"].lower()

    def subsets(self, folder: Path) -> list[str]:
        roles = filter(None, map(self.identify, folder.glob(self.glob)))
        return sorted({subset for subset, _ in roles}, key=subset_order)

    def pick(self, paths: Iterable[str], subset: str) -> list[str]:
        """A subset's files among those of a complete corpus, in the order of the parts."""
        by_role = {self.identify(PurePath(path)): path for path in paths}
        return [by_role[subset, part] for part in self.parts]

    def files(self, folder: Path, subset: str) -> list[Path]:
        """A subset's files in a folder, in the order of the parts."""
        paths = sorted(folder.glob(self.glob))
        return [self._only(folder, paths, subset, part) for part in self.parts]

    def _only(self, folder: Path, paths: list[Path], subset: str, part: str) -> Path:
        fitting = [path for path in paths if self.identify(path) == (subset, part)]
        if len(fitting) > 1:
            raise InputError(
                f"{fitting[0]} and {fitting[1].name} both hold the {part} of {subset}. Keep one."
            )
        if not fitting:
            name = self.usual_name.format(part=part, locale=subset.lower().replace("-", "_"))
            raise InputError(
                f"{folder / name} is missing. {subset} needs a file for each of "
                f"{', '.join(self.parts)}; add it, or remove the others to leave {subset} out."
            )
        return fitting[0]


RAW = FolderLayout(
    parts=("prompts", "transcripts", "speakers"),
    glob="*",
    pattern=r"(?:^|/)(?P<part>prompts|transcripts|speakers)[_-](?P<locale>[\w-]+)"
    r"(?:\.(?:tsv|csv|txt|xlsx))+$",
    usual_name="{part}_{locale}.tsv",
)
PUBLISHED = FolderLayout(
    parts=SPLITS,
    glob="*/*",
    pattern=r"(?:^|/)(?P<part>train|valid|test)/(?P<locale>[\w-]+)\.jsonl?$",
    usual_name="{part}/{locale}.jsonl",
)


def sample_folder() -> Path:
    """The bundled demonstration corpus: model-written games in the raw MD3 layout."""
    return Path(__file__).with_name("sample_data")


def source_files(corpus: Corpus, subset: str) -> list[Path]:
    """The files that a subset is read from, downloaded first if they have to be.

    Raw MD3 gives prompts, transcripts and speakers; the published layout train, valid and test.
    """
    if subset not in corpus.subsets:
        raise InputError(
            f"The corpus {corpus.location} has no subset {subset}. "
            f"It has {', '.join(corpus.subsets)}."
        )
    if corpus.layout == "games":
        return [Path(corpus.location)]
    layout = RAW if corpus.layout == "raw" else PUBLISHED
    release = RELEASES.get(corpus.location)
    if release:
        return fetch(release, layout.pick(list(release.digests), subset))
    folder = sample_folder() if corpus.location == "sample" else Path(corpus.location)
    return layout.files(folder, subset)


def read_locale(
    prompts_path: Path, transcripts_path: Path, speakers_path: Path, *, encoding: str
) -> dict[str, pd.DataFrame]:
    """One locale of raw MD3, as the tables `rows` (its prompts), `utterances` and `speakers`."""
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
    tables = {"rows": _prompts(prompts), "utterances": _utterances(transcripts)}
    _refuse_cut_off(prompts, transcripts, speakers)
    return {**tables, "speakers": _speakers(speakers)}


def _speakers(table: Table) -> pd.DataFrame:
    """Who played in each match."""
    roles = table.rows.melt("match_id", ["describer", "guesser"], value_name="speaker")
    named = roles[roles["speaker"] != ""].drop_duplicates(["match_id", "speaker"])
    return _table([named["match_id"], named["speaker"]], PLAYERS)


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
