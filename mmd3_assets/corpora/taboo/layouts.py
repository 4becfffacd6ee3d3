"""Where the files of a corpus of games are, and how they are named."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.upstream import Release, fetch
from mmd3_assets.corpora.varieties import subset_name
from mmd3_assets.errors import InputError
from mmd3_assets.vocabulary import SPLITS, subset_order

_UPSTREAM = ("dipankarsrirag/eval-dialect-robust", "cce9ac2f64a635c94ca77a1ff468813cc9abc8f4")
RELEASES = {
    "md3": Release(
        "md3",
        *_UPSTREAM,
        "md3/raw_data",
        "MD3 is the work of Eisenstein, Prabhakaran, Rivera, Demszky and Sharma (2023), "
        "arXiv 2305.11355. It is reported to be licensed CC BY-SA 4.0.",
    ),
    "published": Release(
        "published",
        *_UPSTREAM,
        "data",
        "The M-MD3 splits are the work of Srirag, Sahoo and Joshi (2024), who state no licence. "
        "They derive from MD3, by Eisenstein, Prabhakaran, Rivera, Demszky and Sharma (2023).",
    ),
}
PUBLISHED_REWRITES = {"en-MV": "en-US", "en-TR": "en-IN"}

_OTHER_SPELLINGS = {"ng_eng": "en_ng"}  # The published Nigerian files go by both.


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
