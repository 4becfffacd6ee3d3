"""The judge that flags or the settings name for a corpus of free replies.

It is pinned when it is named, and the home remembers it. Whichever was changed last holds: a flag,
or the key under [corpora.NAME].
"""

from contextlib import suppress
from typing import NamedTuple

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.files.wording import shown
from mmd3_assets.models.providers import parse_spec, provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import declared_entry, pin
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.grading import Judge
from mmd3_assets.vocabulary import NOTHING

_LONGEST_CRITERION = 20_000


class JudgeFlags(NamedTuple):
    """What `--judge` and `--criterion` name. None leaves what the home remembers."""

    judge: str | ModelVersion | None = None  # A version for a function that was passed in.
    criterion: str | None = None
    endpoint: str = ""  # The command's own, so that no reply goes to another one unasked.
    is_dry_run: bool = False

    @property
    def are_given(self) -> bool:
        return self.judge is not None or self.criterion is not None


NO_FLAGS = JudgeFlags()


def with_judge(
    corpus: Corpus, earlier: Corpus | None, settings: Settings, flags: JudgeFlags
) -> Corpus:
    """`earlier` is the home's record of the corpus."""
    judged = _with_judge(corpus, earlier, settings, flags)
    if not (flags.is_dry_run and flags.are_given):
        return judged
    # A judge that was only priced must not be asked by the next command, or by the sensor.
    lasting = earlier.judge if earlier else None
    with suppress(InputError):
        lasting = _with_judge(corpus, earlier, settings, NO_FLAGS).judge
    return judged.model_copy(update={"as_remembered": {"judge": lasting}})


def _with_judge(
    corpus: Corpus, earlier: Corpus | None, settings: Settings, flags: JudgeFlags
) -> Corpus:
    named, criterion = _as_last_changed(corpus, earlier, flags)
    if not corpus.tasks[0].is_free:
        if flags.are_given or any(_declared(corpus)):
            raise InputError(
                f"A judge grades free replies, and the task of {corpus.title} is "
                f"{corpus.tasks[0].name}. Add --task respond, or leave out the judge."
            )
        return corpus.model_copy(update={"judge": None})
    last = earlier.judge if earlier else None
    if named in ("", NOTHING) or (named is None and last is None):
        if flags.criterion or (named != NOTHING and criterion):
            raise InputError("A criterion needs a judge. Name one with --judge.")
        return corpus.model_copy(update={"judge": None})
    if criterion is None:
        criterion = last.asked if last else _declared(corpus)[1]
    if len(criterion) > _LONGEST_CRITERION:
        raise InputError(f"A criterion can have {_LONGEST_CRITERION:,} characters at most.")
    if isinstance(named, ModelVersion):
        judge = Judge(version=named)
    elif named is None and last:
        judge = _as_it_is_now(last, settings)
    else:
        judge = _pinned(str(named), flags.endpoint if flags.judge else "", last, settings)
    judge = judge.model_copy(update={"asked": criterion.strip()})
    return corpus.model_copy(update={"judge": judge})


def _declared(corpus: Corpus | None) -> tuple[str, str]:
    if not isinstance(corpus, OwnCorpus):
        return "", ""
    return corpus.declared.judge, corpus.declared.criterion


def _as_last_changed(
    corpus: Corpus, earlier: Corpus | None, flags: JudgeFlags
) -> tuple[str | ModelVersion | None, str | None]:
    """The judge and the criterion, or None for each that is as the home remembers it."""
    judge, criterion = (
        now if now != before else None
        for now, before in zip(_declared(corpus), _declared(earlier), strict=True)
    )
    named = judge if flags.judge is None else flags.judge
    if isinstance(named, str):
        named = NOTHING if named.strip().lower() == NOTHING else named.strip()
    return named, criterion if flags.criterion is None else flags.criterion


def _as_it_is_now(judge: Judge, settings: Settings) -> Judge:
    """The remembered judge, with any change to its [[models]] table, its folder or its module.

    Without its table it stays as it was, as its bare spec would mean the default endpoint.
    """
    entry = declared_entry(judge.named_as, settings) if judge.entry else None
    if entry and entry in settings.models and _digest(entry) != judge.entry:
        return _pinned(judge.named_as, "", judge, settings)
    with suppress(Mmd3Error):  # Results stay readable where the judge is gone.
        changes = provider_of(judge.version).changes_on_disk(judge.version, settings)
        return judge.model_copy(update={"version": judge.version.model_copy(update=changes)})
    return judge


def _pinned(text: str, endpoint: str, last: Judge | None, settings: Settings) -> Judge:
    declared = declared_entry(text, settings)
    if declared is None:
        raise InputError(
            f"The judge {shown(text)} is no model. Give hf:ID, openai:NAME, python:MODULE:FUNCTION "
            f"or the name of a [[models]] table, or {NOTHING} to go without."
        )
    entry, digest = declared, _digest(declared)
    if last and last.named_as == text:  # `build` and `import` have no --endpoint to repeat.
        endpoint = endpoint or last.version.protocol.request.endpoint
    is_bare = entry not in settings.models and parse_spec(entry.spec).provider.is_hosted
    if is_bare and endpoint:
        entry, digest = ModelEntry(spec=entry.spec, request=RequestSettings(endpoint=endpoint)), ""
    version = pin(entry, settings, [last.version] if last else [])
    provider = provider_of(version)
    if not (provider.takes_questions or provider.takes_prompts(version)):
        raise InputError(f"{text} cannot chat, so it cannot judge. Name an hf: or openai: model.")
    version = version.model_copy(update={"name": entry.name or version.spec})
    return Judge(version=version, named_as=text, entry=digest)


def _digest(entry: ModelEntry) -> str:
    return fingerprint(entry.model_dump(mode="json", exclude_defaults=True))[:12]
