"""The rewrites and the sheets that flags and the settings add to a labelled corpus."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.corpus import LabelledCorpus
from mmd3_assets.corpora.labelled.judges import NO_FLAGS, JudgeFlags, with_judge
from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.corpora.labelled.sheets import read_sheets
from mmd3_assets.corpora.varieties import subset_name, variety_key
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.settings.corpora import BUILT_IN_REWRITES, DEFAULT_REWRITES, OwnTask
from mmd3_assets.settings.root import Settings
from mmd3_assets.vocabulary import MD3_SUBSETS, NOTHING, subset_order


class Additions(NamedTuple):
    """What flags add to a corpus. None leaves what the home remembers."""

    rewrites: Sequence[str] | None = None
    pairs: Sequence[str | Path] | None = None
    draws_sheet: bool = False  # For that, a file needs no variety either.
    tasks: Sequence[str] = ()  # What `--task` names.
    judging: JudgeFlags = NO_FLAGS

    @property
    def task(self) -> str:
        """The task that a file of the user's own is to be read for, if just one is named."""
        named = {word.strip().lower() for text in self.tasks for word in text.split(",")}
        return min(named) if len(named) == 1 and named <= set(get_args(OwnTask)) else ""

    @property
    def are_given(self) -> bool:
        return self.are_subsets or self.judging.are_given

    @property
    def are_subsets(self) -> bool:
        return self.rewrites is not None or self.pairs is not None or self.draws_sheet


AS_REMEMBERED = Additions()


def with_additions(
    corpus: Corpus, earlier: Corpus | None, settings: Settings, given: Additions
) -> Corpus:
    """The corpus with all that is added to it. `earlier` is the home's record of it."""
    corpus = with_judge(corpus, earlier, settings, given.judging)
    if not isinstance(corpus, LabelledCorpus):
        if given.are_subsets:
            raise InputError(
                f"--rewrite, --pairs and sheets are for labelled data, and {corpus.title} has "
                "games. Their rewrites are subsets already, such as en-MV."
            )
        return corpus
    remembered = earlier if isinstance(earlier, LabelledCorpus) else corpus
    names, sheets = remembered.flagged_rewrites, remembered.flagged_sheets
    if given.rewrites is not None:
        words = (word.strip() for text in given.rewrites for word in text.split(","))
        names = tuple(_rewrite_named(word, settings) for word in words if word.lower() != NOTHING)
    if given.pairs is not None:
        paths = (Path(path) for path in given.pairs if path != NOTHING)
        sheets = tuple(str(path.expanduser().resolve()) for path in paths)
    corpus = corpus.model_copy(update={"flagged_rewrites": names, "flagged_sheets": sheets})
    if isinstance(corpus, OwnCorpus):
        corpus = _with_named_rows(corpus, settings)
        names = (*(corpus.declared.rewrites or ()), *(names or ()))
        sheets = (*map(str, corpus.declared.pairs), *sheets)
    corpus = _with_rewrites(_with_sheets(corpus, tuple(sorted(set(sheets)))), names or (), settings)
    is_bare = not (corpus.sheets or corpus.asked_rewrites or given.are_subsets)
    if isinstance(corpus, OwnCorpus) and not corpus.has_variety and is_bare:
        raise InputError(
            f"{corpus.declared.file}: the column variety is missing, so there is nothing to "
            "compare. For a first warning from synthetic rewrites, add --rewrite indian or "
            "--rewrite nigerian. For real evidence, have speakers fill in the sheet of `mmd3 "
            "export sheet`, and add --pairs SHEET. If a column does hold the variety, name it "
            "with --column variety=COLUMN."
        )
    return corpus


def refuse_unused_rewrites(corpus: Corpus, settings: Settings, others: Collection[Corpus]) -> None:
    """Refuse a [rewrites.NAME] that seems meant for this corpus, and that nothing uses."""
    declared = corpus.declared.rewrites if isinstance(corpus, OwnCorpus) else None
    flagged = corpus.flagged_rewrites if isinstance(corpus, LabelledCorpus) else None
    if declared is not None or flagged is not None:
        return
    used = set(DEFAULT_REWRITES)
    used.update(name for file in settings.corpora.values() for name in file.rewrites or ())
    used.update(name for other in (corpus, *others) for name in other.rewrites(settings))
    elsewhere = {*MD3_SUBSETS, *(s for other in others for s in other.native)} - {*corpus.native}
    for name, rewrite in settings.rewrites.items():
        if not rewrite.enabled or name in used or rewrite.source in elsewhere:
            continue
        if isinstance(corpus, LabelledCorpus):
            raise InputError(
                f"The settings have [rewrites.{name}], and nothing uses it. Add --rewrite {name}, "
                f"or --rewrite {NOTHING} if it is not for {corpus.title}."
            )
        if not rewrite.source:
            raise InputError(
                f"[rewrites.{name}] needs a source for games. For labelled data, give --corpus "
                f"and --rewrite {name}."
            )


def require_free(variety: str, corpus: LabelledCorpus, where: str) -> None:
    """Refuse a variety for sheets that the corpus's files have too, as the two would be mixed."""
    if variety_key(variety) in map(variety_key, (*corpus.file_subsets, *corpus.derived)):
        raise InputError(
            f"{where}: {corpus.title} has the variety {variety} already. Give the pairs another "
            f"name, such as {variety}-pairs."
        )


def _with_named_rows(corpus: OwnCorpus, settings: Settings) -> OwnCorpus:
    """The rows of a file with no variety are the reference, whichever setting names that."""
    named = settings.gate.reference
    if corpus.has_variety or corpus.declared.reference or corpus.files_are_gone or not named:
        return corpus
    name = subset_name(named)
    return corpus.model_copy(update={"native": (name,), "reference_subset": name})


def _with_sheets(corpus: LabelledCorpus, sheets: tuple[str, ...]) -> LabelledCorpus:
    if corpus.files_are_gone and sheets != corpus.sheets:
        raise InputError(f"{corpus.origin} is gone. Put it back to change its pairs.")
    if corpus.files_are_gone or not sheets:
        return corpus
    firsts = read_sheets(sheets).drop_duplicates("subset")
    for row in firsts.itertuples():
        require_free(str(row.subset), corpus, f"{row.path}, row {row.row}")
    subsets = tuple(sorted(firsts["subset"], key=subset_order))
    native = (*corpus.file_subsets, *subsets)
    return corpus.model_copy(update={"sheets": sheets, "sheet_subsets": subsets, "native": native})


def _with_rewrites(
    corpus: LabelledCorpus, names: Sequence[str], settings: Settings
) -> LabelledCorpus:
    tables = {**BUILT_IN_REWRITES, **settings.rewrites}
    asked = sorted({_rewrite_named(name, settings, may_be_off=True) for name in names})
    asked = [name for name in asked if tables[name].enabled]
    corpus = corpus.model_copy(update={"asked_rewrites": tuple(asked)})
    taken = set(map(variety_key, corpus.subsets))
    for name in corpus.rewrites_and_controls:
        if variety_key(name) in taken:
            raise InputError(
                f"{corpus.title} has a subset {name} already. Declare the rewrite under another "
                "name, as [rewrites.NAME]."
            )
        taken.add(variety_key(name))
    for name in asked:
        rewrite = tables[name]
        if name not in corpus.rewrites(settings):
            raise InputError(
                f"[rewrites.{name}] has the source {rewrite.source}, and {corpus.title} has "
                f"{listed(corpus.file_subsets)}. Without a source, it rewrites the reference."
            )
        if rewrite.file and isinstance(corpus, OwnCorpus) and corpus.lacks_ids():
            # Its ids would be taken for row numbers, and join each rewrite to another text.
            raise InputError(
                f"{corpus.declared.file}: the column id is missing, and {rewrite.file.name} needs "
                "it to find its rows. Add it, or name yours with --column id=COLUMN."
            )
        if rewrite.method == "normalise" and not rewrite.model:
            raise InputError(
                f"[rewrites.{name}]: the normaliser's rules are for speech. For labelled data, "
                "name a chat model with model."
            )
    return corpus


def _rewrite_named(word: str, settings: Settings, *, may_be_off: bool = False) -> str:
    tables = {**BUILT_IN_REWRITES, **settings.rewrites}
    alike = [name for name in tables if name.lower() == word.lower()]
    if not alike:
        known = [name for name in tables if name not in DEFAULT_REWRITES]
        raise InputError(
            f"There is no rewrite {shown(word)}. Give --rewrite with {listed(known)} or "
            f"{NOTHING}, or declare it as [rewrites.NAME] in mmd3.toml."
        )
    name = word if word in alike else alike[0]
    if not (tables[name].enabled or may_be_off):
        raise InputError(f"[rewrites.{name}] has enabled = false.")
    return name
