"""`evaluate` and `load_items`, their keywords, and what `evaluate` returns."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import AliasChoices, BeforeValidator, Field

from mmd3_assets.api.corpora import AnyCorpus, opened
from mmd3_assets.corpora.labelled.additions import Additions
from mmd3_assets.corpora.labelled.judges import NO_FLAGS, JudgeFlags
from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.models.functions import Caller, Function, calling
from mmd3_assets.models.providers import spec_provider
from mmd3_assets.models.providers.functions import PassedFunction
from mmd3_assets.models.version import PASSED_IN, ModelVersion
from mmd3_assets.pipeline.options import RunOptions, Texts, as_tuple, columns_of, narrowed
from mmd3_assets.pipeline.workspace import StepOptions
from mmd3_assets.report.corpus.part import corpora_of, decisions_table
from mmd3_assets.report.overview import overview_of
from mmd3_assets.report.page import notebook_fragment
from mmd3_assets.runner import evaluate as running
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.tables import Filters, stored_table, table_of
from mmd3_assets.runner.verdicts import PolicyFlags, gated, report_under
from mmd3_assets.settings.section import EncodingName, Section, validated
from mmd3_assets.vocabulary import Verdict


def _as_mapping(value: object) -> object:
    flags = as_tuple(value)
    return columns_of(flags) if isinstance(flags, list | tuple) else flags


def _one_or_more(value: object) -> object:
    if value is None:
        return None
    given = value if isinstance(value, list | tuple) else [value]
    return [os.fspath(name) if isinstance(name, os.PathLike) else name for name in given]


class ItemKeywords(Section):
    suite: str = ""
    home: Path | None = None
    subset: Texts = ()
    task: Texts = ()
    column: Annotated[dict[str, str], BeforeValidator(_as_mapping)] = Field(default={})
    encoding: EncodingName = ""
    reference: str = ""
    instruction: str = ""
    # None leaves what the home remembers, and an empty list takes that away.
    rewrites: Annotated[tuple[str, ...] | None, BeforeValidator(_one_or_more)] = Field(
        default=None, validation_alias=AliasChoices("rewrites", "rewrite")
    )
    pairs: Annotated[tuple[str, ...] | None, BeforeValidator(_one_or_more)] = None

    @property
    def additions(self) -> Additions:
        return Additions(self.rewrites, self.pairs, tasks=self.task)


class EvaluationKeywords(RunOptions, ItemKeywords):
    revision: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    baseline: str | Path = ""
    margin: float | None = None
    min_score: float | None = None
    judge: str | Callable[..., Any] | None = None
    criterion: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationResult:
    """The gate's verdict, and the tables behind it. See docs/reference/tables.md."""

    verdict: Verdict = "review"
    status: str = "review"  # The verdict, or signed-off.
    summary: str = "Not judged yet. Nothing was asked."
    models: tuple[str, ...] = ()  # As the tables name them. Tuning makes one for each seed.
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
    gaps: pd.DataFrame = field(default_factory=pd.DataFrame)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    gate: pd.DataFrame = field(default_factory=pd.DataFrame)
    report: Path | None = None
    _html: Callable[[], str] | None = None

    def __repr__(self) -> str:
        return f"<EvaluationResult {self.status}: {self.summary}>"

    def _repr_html_(self) -> str | None:
        return self._html() if self._html else None


def load_items(corpus: AnyCorpus = None, **options: Any) -> pd.DataFrame:
    """The items table: each item's `text`, `target`, `subset` and `split`. No model is asked.

    `corpus` is anything that `--corpus` takes, or a DataFrame. The options are `suite`, `subset`,
    `task`, `column`, `encoding`, `rewrites`, `pairs` and `home`.
    """
    given = validated(ItemKeywords, options)
    with _opened(corpus, given, StepOptions()) as runner:
        narrowed(runner.works, (), given.task)  # It refuses a task that the corpus cannot have.
        items = table_of(runner, "items", Filters((), given.subset, (), "test", PolicyFlags()))
        runner.require_every_corpus()
    return items


def evaluate(model: str | Function, corpus: AnyCorpus = None, **options: Any) -> EvaluationResult:
    """Do what `mmd3 run` and `mmd3 gate` do, in the same home.

    `model` is a spec, a registered name, or a function from a list of questions to a list of
    replies. `corpus` is anything that `--corpus` takes, or a DataFrame with `text`, `label` and
    `variety`. The options are the two commands' flags, such as `suite`, `subset`, `until_settled`,
    `margin` and `home`, along with `rewrites`, `pairs`, `name`, `family` and a function's
    `revision`.

    With `task="respond"`, `judge` is a spec or a function from questions and replies to grades, and
    `criterion` is what it asks of a reply.

    A function with no `revision` is asked everything on every call, and different replies make a
    new version. With a `revision`, its stored replies are reused until you give another.
    """
    given = validated(EvaluationKeywords, options)
    with calling() as caller:
        try:
            result = _evaluate(model, corpus, given, caller)
        except Mmd3Error:
            if caller.raised is None:
                raise
    if caller.raised is not None:  # Also from an advisory corpus, which a suite can do without.
        raise caller.raised
    return result


def _evaluate(
    model: str | Function, corpus: AnyCorpus, given: EvaluationKeywords, caller: Caller
) -> EvaluationResult:
    flags = PolicyFlags(str(given.baseline), given.margin, given.min_score)
    chosen: str | ModelVersion
    if isinstance(model, str):
        chosen = _spec(model, given)
    else:
        chosen = _lent(model, given, caller)
        given = given.model_copy(update={"name": None, "family": ""})  # Its version has them.
    step_options = replace(given.step_options, is_local=callable(model) or callable(given.judge))
    results = [EvaluationResult()]

    def keep(runner: Runner, models: Sequence[str]) -> None:
        results.append(_result_of(runner, models, flags))

    judging = JudgeFlags(
        _judge(given.judge, caller), given.criterion, given.endpoint, given.dry_run
    )
    with _opened(corpus, given, step_options, judging) as runner:
        running.evaluate(runner, [chosen], given, keep, flags)
    return results[-1]


def _result_of(runner: Runner, models: Sequence[str], flags: PolicyFlags) -> EvaluationResult:
    gate_results = gated(runner, models, flags)
    all_advice = overview_of(gate_results).advice
    sentences = [
        f"{advice.title}: {advice.sentence}" if len(all_advice) > 1 else advice.sentence
        for advice in all_advice
    ]
    report = report_under(runner, flags, None)

    def of_models(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["model"].isin(models)].reset_index(drop=True) if len(table) else table

    def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return of_models(pd.concat(tables)) if tables else pd.DataFrame()

    def stored(name: str) -> pd.DataFrame:
        return joined(runner.each(partial(stored_table, name=name)))

    parts = [part.data for part in corpora_of(gate_results)]
    return EvaluationResult(
        verdict=gate_results.verdict,
        status=gate_results.overall,
        summary=" ".join(sentences),
        models=tuple(models),
        metrics=stored("metrics"),
        gaps=joined([data.assessment.gaps.assign(corpus=data.corpus.name) for data in parts]),
        predictions=stored("predictions"),
        gate=of_models(decisions_table(gate_results)),
        report=report,
        _html=partial(notebook_fragment, gate_results),
    )


def _opened(
    corpus: AnyCorpus,
    given: ItemKeywords,
    step_options: StepOptions,
    judging: JudgeFlags = NO_FLAGS,
) -> AbstractContextManager[Runner]:
    declared = {
        **given.model_dump(include={"reference", "instruction", "encoding"}),
        "columns": given.column,
    }
    additions = given.additions._replace(judging=judging)
    return opened(corpus, given.suite, given.home, declared, step_options, additions)


def _spec(spec: str, given: EvaluationKeywords) -> str:
    provider = spec_provider(spec)
    if given.revision and not (provider and provider.runs_code):
        raise InputError("revision is for a function. Give a hub model's as hf:ID@REVISION.")
    return f"{spec}@{given.revision}" if given.revision else spec


def _lent(function: Function, given: EvaluationKeywords, caller: Caller) -> ModelVersion:
    if not callable(function):
        raise InputError(
            f"A {type(function).__name__} is no model. Give a spec, or a function such as "
            "lambda questions: model.predict([question.text for question in questions])."
        )
    name = given.name or _name_of(function)
    revision = given.revision or PASSED_IN
    caller.functions[name] = function
    return ModelVersion(
        name=name, family=given.family, kind=PassedFunction.kind, source=name, revision=revision
    )


def _judge(judge: str | Callable[..., Any] | None, caller: Caller) -> str | ModelVersion | None:
    if not callable(judge):
        return judge
    source = f"judge {_name_of(judge)}"  # The model may be a function of the same name.
    caller.functions[source] = judge
    return ModelVersion(
        name=_name_of(judge), family="", kind=PassedFunction.kind, source=source, revision=PASSED_IN
    )


def _name_of(function: Callable[..., Any]) -> str:
    named = function.func if isinstance(function, partial) else function
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")
