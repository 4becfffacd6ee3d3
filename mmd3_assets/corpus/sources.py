"""What `--corpus` names, and the files behind it."""

import filecmp
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mmd3_assets.corpus import layouts, own_games, upstream
from mmd3_assets.corpus.sample import sample_folder
from mmd3_assets.errors import InputError
from mmd3_assets.hashing import fingerprint, slug
from mmd3_assets.vocabulary import subset_order

Layout = Literal["raw", "published", "games"]

_MD3_SUBSETS = ("en-US", "en-IN", "en-NG")
_CHOICES = "sample, md3, published, a folder in either of those two layouts, or a file of games"


class Corpus(BaseModel):
    """`model_dump(mode="json")` and `Corpus.model_validate` store it and read it back."""

    model_config = ConfigDict(frozen=True)

    name: str  # Lower-case letters, digits and underscores, as asset keys need.
    layout: Layout
    location: str  # A built-in name or an absolute path; `resolve_corpus` takes either.
    demonstration: bool = False
    native: tuple[str, ...]
    derived: dict[str, str] = {}  # Each frozen rewrite that comes with the corpus, and its source.

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def subsets(self) -> tuple[str, ...]:
        return (*self.native, *self.derived)


_BUILT_IN = {
    "sample": Corpus(
        name="sample", layout="raw", location="sample", demonstration=True, native=_MD3_SUBSETS
    ),
    "md3": Corpus(name="md3", layout="raw", location="md3", native=_MD3_SUBSETS),
    "published": Corpus(
        name="published",
        layout="published",
        location="published",
        native=_MD3_SUBSETS,
        derived=layouts.PUBLISHED_REWRITES,
    ),
}


def resolve_corpus(text: str) -> Corpus:
    """Downloads nothing. A built-in name wins over a folder, which `./md3` still reaches."""
    if built_in := _BUILT_IN.get(text.strip().lower()):
        return built_in
    try:
        path = Path(text).expanduser().resolve()
        if text.strip() and path.is_dir():
            return _folder_corpus(path)
        if path.is_file():
            return _file_corpus(path)
    except (OSError, RuntimeError) as error:
        raise InputError(f"The corpus {text} cannot be read: {error}.") from error
    raise InputError(f"There is no corpus {text!r}. Give {_CHOICES}.")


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
    layout = layouts.RAW if corpus.layout == "raw" else layouts.PUBLISHED
    if release := upstream.RELEASES.get(corpus.location):
        return upstream.fetch(release, layout.pick(release.paths, subset))
    folder = sample_folder() if corpus.location == "sample" else Path(corpus.location)
    return layout.files(folder, subset)


def _folder_corpus(folder: Path) -> Corpus:
    raw, published = layouts.RAW.subsets(folder), layouts.PUBLISHED.subsets(folder)
    if raw and published:
        raise InputError(
            f"{folder} holds both raw MD3 files and published splits. Give each its own folder."
        )
    if not raw and not published:
        raise InputError(_no_layout_message(folder))
    for subset in raw or published:  # A missing file is refused now, before any work.
        (layouts.RAW if raw else layouts.PUBLISHED).files(folder, subset)
    derived = {name: of for name, of in layouts.PUBLISHED_REWRITES.items() if name in published}
    for name, source in derived.items():
        if source not in published:
            raise InputError(f"{folder} has the rewrite {name} without its source, {source}.")
    return Corpus(
        name=_name_of(folder, folder.name),
        layout="raw" if raw else "published",
        location=str(folder),
        demonstration=bool(raw) and _copies_sample(folder, raw),
        native=tuple(subset for subset in raw or published if subset not in derived),
        derived=derived,
    )


def _copies_sample(folder: Path, subsets: list[str]) -> bool:
    """The sample's games are no evidence under another path either."""
    for subset in set(subsets).intersection(_MD3_SUBSETS):
        _, bundled, _ = layouts.RAW.files(sample_folder(), subset)
        _, transcripts, _ = layouts.RAW.files(folder, subset)
        if filecmp.cmp(bundled, transcripts, shallow=False):
            return True
    return False


def _no_layout_message(folder: Path) -> str:
    nearby = [
        str(inner)
        for inner in sorted([*folder.glob("*/"), *folder.glob("md3/*/")])[:200]
        if layouts.RAW.subsets(inner) or layouts.PUBLISHED.subsets(inner)
    ]
    hint = f" Did you mean {' or '.join(nearby)}?" if nearby else ""
    return (
        f"{folder} holds no corpus. Raw MD3 has files such as prompts_en_us.tsv, "
        "transcripts_en_us.tsv and speakers_en_us.tsv; the published layout has "
        f"train/en_us.jsonl, valid/en_us.jsonl and test/en_us.jsonl.{hint}"
    )


def _file_corpus(path: Path) -> Corpus:
    if layouts.RAW.identify(path):
        raise InputError(f"{path} is one file of raw MD3. Give its folder: --corpus {path.parent}")
    return Corpus(
        name=_name_of(path, path.stem),
        layout="games",
        location=str(path),
        native=tuple(sorted(own_games.subsets_of(path), key=subset_order)),
    )


def _name_of(path: Path, title: str) -> str:
    readable = slug(title).replace("-", "_").replace(".", "_")[:32].strip("_") or "corpus"
    return f"{readable}_{fingerprint(str(path))[:8]}"
