"""A labelled file of the user's own as a corpus, with or without a [corpora.NAME] table.

A file on the Hugging Face hub is pinned to a commit.
"""

import filecmp
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Self, get_args
from urllib.parse import unquote

import pandas as pd
from pydantic import Field

from mmd3_assets.corpora.corpus import Corpus, Terms, asset_name, name_at
from mmd3_assets.corpora.labelled.corpus import USUAL_MARGIN, LabelledCorpus
from mmd3_assets.corpora.labelled.options import by_place
from mmd3_assets.corpora.labelled.own_file import named, read_own_file
from mmd3_assets.corpora.varieties import subset_name, variety_key
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.reviews.labels import tidy
from mmd3_assets.settings.corpora import LabelledColumn, LabelledFile
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.settings.root import Settings
from mmd3_assets.stats.reference import choose_reference
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.vocabulary import HUB_FILE, Design, subset_order

SAMPLE = "sample-tickets"

_HUB_ADDRESS = re.compile(
    r"hf://datasets/(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?/(?P<path>.+)"
)


class OwnCorpus(LabelledCorpus):
    layouts = ("labelled",)
    terms = Terms(
        sample_notice="The sample tickets are model-written. They are a demonstration, and no "
        "evidence about any variety."
    )

    declared: LabelledFile
    # Those of its columns that flags named before the file was declared.
    inherited_columns: dict[LabelledColumn, str] = Field(default={}, exclude_if=lambda c: not c)
    commit: str = ""  # Of a file on the hub, as it was when it was first used.
    task: str
    has_pairs: bool
    reference_subset: str
    has_variety: bool = True

    @classmethod
    def find(cls, text: str) -> Corpus | None:
        return cls.find_encoded(text, "")

    @classmethod
    def find_encoded(cls, text: str, encoding: str) -> Corpus | None:
        if text.strip().lower() == SAMPLE:
            instruction = "Which team should handle this message from a customer?"
            sample = LabelledFile(file=str(_sample_file()), instruction=instruction)
            return cls.declared_as(SAMPLE, sample)
        return cls.with_columns(text, {}, encoding) if is_file(text) else None

    @classmethod
    def with_columns(
        cls,
        text: str,
        columns: Mapping[str, str],
        encoding: str,
        earlier: Self | None = None,
        task: str = "",
    ) -> Self:
        if not is_file(text):
            raise InputError(f"--column is for a labelled file, and {text} is no file.")
        unknown = set(columns).difference(get_args(LabelledColumn))
        if unknown:
            fields = ", ".join(get_args(LabelledColumn))
            raise InputError(f"--column has no field {shown(min(unknown))}. Choose from {fields}.")
        declared = LabelledFile.model_validate(
            {"file": text, "columns": columns, "encoding": encoding, "task": task}
        )
        return cls.declared_as(declared.file, declared, earlier)

    @classmethod
    def declared_as(
        cls, location: str, declared: LabelledFile, earlier: Self | None = None
    ) -> Self:
        """The corpus that a declaration describes.

        `earlier` is the home's record of it, which holds the commit of a file on the hub.
        """
        if earlier and earlier.declared == declared and earlier.files_are_gone:
            return earlier
        pinned = earlier.commit if earlier and earlier.declared.file == declared.file else ""
        path, commit = _local(declared.file, pinned)
        rows, task, _, has_variety, _ = read_own_file(path, declared)
        sizes = rows["subset"].value_counts(sort=False)
        if declared.reference and not has_variety:
            sizes = sizes.set_axis([subset_name(declared.reference)])
        for variety in () if declared.pairs else declared.names:  # A sheet may have the others.
            _subset(variety, sizes, path)
        synthetic = [_subset(variety, sizes, path) for variety in declared.synthetic]
        reference = _reference(declared.reference, sizes.drop(synthetic), path)
        paired = rows[rows["pair_id"] != ""].groupby("pair_id")["subset"].nunique()
        has_pairs = bool((paired > 1).any())
        if synthetic and not has_pairs:
            raise InputError(f"{path}: a synthetic variety needs a pair_id, to find its source by.")
        is_named = location != declared.file
        return cls(
            name=asset_name(location) if is_named else name_at(location, PurePosixPath(path).stem),
            layout="labelled",
            location=location,
            encoding=declared.encoding,
            demonstration=filecmp.cmp(path, _sample_file(), shallow=False),
            native=tuple(sorted(sizes.index.difference(synthetic), key=subset_order)),
            derived=dict.fromkeys(synthetic, reference),
            declared=declared,
            commit=commit,
            task=task,
            has_pairs=has_pairs,
            reference_subset=reference,
            has_variety=has_variety,
        )

    def files(self) -> list[Path]:
        return [_local(self.declared.file, self.commit)[0]]

    def lacks_ids(self) -> bool:
        return not (self.files_are_gone or read_own_file(self.files()[0], self.declared).has_ids)

    def read(self) -> pd.DataFrame:
        rows = read_own_file(self.files()[0], self.declared).rows
        return rows if self.has_variety else rows.assign(subset=self.reference_subset)

    def decoded(self, answers: pd.Series, offered: pd.Series) -> pd.Series:
        if self.task == "choose" and not self.files_are_gone:
            first = read_own_file(self.files()[0], self.declared).first_place
            if first is not None:
                texts = by_place(answers.tolist(), list(map(list, offered)), first)
                return pd.Series(texts, answers.index, dtype="str")
        return named(answers, self.declared.labels) if self.declared.labels else answers

    def provenance(self, settings: Settings) -> dict[str, str]:
        kept = (
            f"{column} is {' or '.join(values)}" for column, values in self.declared.where.items()
        )
        facts = {
            "File": PurePosixPath(self.declared.file).name if not self.commit else self.origin,
            "Rows where": ", and ".join(kept),
            "Instruction": self.instruction or self.tasks[0].instruction,
        }
        return {name: fact for name, fact in facts.items() if fact} | super().provenance(settings)

    @property
    def files_are_gone(self) -> bool:
        is_own_copy = not self.commit and self.location != SAMPLE
        return is_own_copy and not Path(self.declared.file).exists()

    @property
    def tasks(self) -> tuple[Task, ...]:
        return (TASKS[self.task],)

    @property
    def policy(self) -> GatePolicy:
        is_paired = self.has_pairs or self._is_paired_by_additions
        design: Design = "paired" if is_paired else "all"
        return GatePolicy(metric=self.main_metric.name, design=design, margin=USUAL_MARGIN)

    @property
    def reference(self) -> str:
        is_known = self.declared.reference or self._is_paired_by_additions
        return self.reference_subset if is_known else ""

    @property
    def usual_source(self) -> str:
        return self.reference_subset

    @property
    def _is_paired_by_additions(self) -> bool:
        """Whether every other subset is a wording of its file's one variety."""
        return len(self.file_subsets) == 1 and bool(self.sheets or self.asked_rewrites)

    @property
    def title(self) -> str:
        return PurePosixPath(self.location).name

    @property
    def origin(self) -> str:
        if self.location == SAMPLE:
            return SAMPLE
        return self.declared.file + (f", at commit {self.commit}" if self.commit else "")

    @property
    def instruction(self) -> str:
        return self.declared.instruction

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(tidy, self.declared.labels.values())))

    @property
    def names(self) -> Mapping[str, str]:
        subsets = {subset.lower(): subset for subset in self.subsets}
        return {
            subsets[variety_key(variety)]: tidy(name)
            for variety, name in self.declared.names.items()
            if variety_key(variety) in subsets
        }


def is_file(text: str) -> bool:
    return text.startswith(HUB_FILE) or Path(text).expanduser().is_file()


def _local(file: str, commit: str) -> tuple[Path, str]:
    return hub_file(file, commit) if file.startswith(HUB_FILE) else (Path(file), "")


def _sample_file() -> Path:
    return Path(str(files("mmd3_assets.corpora.labelled") / f"{SAMPLE}.csv"))


def _reference(chosen: str, sizes: pd.Series, path: Path) -> str:
    if sizes.empty:
        raise InputError(f"{path}: every variety is declared synthetic, so none is the reference.")
    subset = _subset(chosen, sizes, path) if chosen else ""
    return choose_reference(subset, sizes.to_dict()).name


def _subset(variety: str, sizes: pd.Series, path: Path) -> str:
    for subset in sizes.index:
        if subset.lower() == variety_key(variety):
            return subset
    raise InputError(
        f"{path}: the settings name the variety {shown(variety)}, which is not one of "
        f"{listed(sizes.index.tolist(), 20)}."
    )


def hub_file(address: str, commit: str = "") -> tuple[Path, str]:
    """A local copy of a data set's file, and its commit.

    With a commit, a copy that is cached needs no network.
    """
    import httpx2
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    parts = _HUB_ADDRESS.fullmatch(address)
    if not parts:
        raise InputError(f"{address} must have the form hf://datasets/OWNER/NAME[@REVISION]/PATH.")
    revision = commit or unquote(parts["revision"] or "main")
    try:
        copy = hf_hub_download(
            parts["repository"], parts["path"], repo_type="dataset", revision=revision
        )
    except (HFValidationError, ValueError, OSError, httpx2.HTTPError) as error:
        is_refused = isinstance(error, HfHubHTTPError) and error.response.status_code < 429
        if is_refused or not isinstance(error, OSError | httpx2.HTTPError):
            raise InputError(
                f"{address} was not found on the Hugging Face hub. Check the spelling; a private "
                "or gated data set needs HF_TOKEN."
            ) from error
        raise WorkError(
            f"{address} could not be fetched from the Hugging Face hub. Run again when it can be "
            "reached, or give a copy of the file."
        ) from error
    snapshot = Path(copy).parents[parts["path"].count("/")]
    return Path(copy), snapshot.name
