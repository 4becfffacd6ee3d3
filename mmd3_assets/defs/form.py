"""The job that does in the UI what `mmd3 run` does at the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg

from mmd3_assets.console import gathering
from mmd3_assets.corpora.catalogue import (
    chosen_corpus,
    chosen_suite,
    corpus_named,
    current,
    known_corpora,
    remember_suite,
    suite_named,
    take_up,
)
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.additions import Additions
from mmd3_assets.corpora.labelled.judges import JudgeFlags
from mmd3_assets.defs.engine import DagsterEngine
from mmd3_assets.defs.events import REPORT
from mmd3_assets.defs.form_fields import FORM_JOB, field_name, filled_in, form_schema, takes_paths
from mmd3_assets.defs.links import report_link
from mmd3_assets.defs.partitions import sync_model_partitions
from mmd3_assets.defs.runtime.op_context import RESOURCE_KEYS, STORE, reporting_to, with_resources
from mmd3_assets.defs.runtime.recovery import INTERRUPTS, begin_cancelling, local_executor
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.models import named_in_ui, project_folder, require_offered_in_ui
from mmd3_assets.pipeline.options import RunOptions, columns_of
from mmd3_assets.pipeline.stages.headlines import in_words
from mmd3_assets.pipeline.suites import Suite, standings_asked
from mmd3_assets.runner.evaluate import evaluate
from mmd3_assets.runner.runner import Runner, introduce
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings.section import EncodingName, Section, validated
from mmd3_assets.storage import Store
from mmd3_assets.tuning.recipes import obstacle
from mmd3_assets.vocabulary import NAMED_CORPORA, NOTHING

_STOPPED = "Stopped. What had finished is kept, and Re-execute all goes on from there."
_TO_TUNE = (
    "To try tuning, choose Open in Launchpad, set `tune: true` and add `preset: parity`. "
    "The corpus needs a train split."
)


class _Place(Section):
    """The fields that say what the models are evaluated on."""

    corpus: str = ""
    suite: str = ""
    column: tuple[str, ...] = ()
    encoding: EncodingName = ""
    rewrites: tuple[str, ...] | None = None
    pairs: tuple[str, ...] | None = None
    judge: str | None = None
    criterion: str | None = None


def form_job(loaded: Settings) -> dg.JobDefinition:
    @dg.op(name="evaluate_model", config_schema=form_schema(), required_resource_keys=RESOURCE_KEYS)
    def evaluate_model(context: dg.OpExecutionContext) -> None:
        store_resource = getattr(context.resources, STORE)
        settings = with_resources(loaded, context.resources)
        settings = settings.model_copy(update={"store": store_resource.location})
        store = store_resource.open()
        with reporting_to(context), gathering() as tables:
            try:
                _evaluate(context, filled_in(context.op_config), settings, store)
            except INTERRUPTS:  # It was terminated, or one of its inner runs was.
                if begin_cancelling(context.instance, context.run_id):
                    raise dg.Failure(_STOPPED, allow_retries=False) from None
                raise
            finally:
                sync_model_partitions(context.instance, store)
        if tables:
            estimate = "\n".join(tables)
            context.log.info(estimate)
            context.add_output_metadata({"estimate": estimate})

    @dg.job(name=FORM_JOB, executor_def=local_executor)
    def job() -> None:
        """Registers a model and evaluates it through to the report. Fill in the Launchpad."""
        evaluate_model()

    return job


def _evaluate(
    context: dg.OpExecutionContext, given: dict[str, Any], settings: Settings, store: Store
) -> None:
    def show_results(runner: Runner, models: Sequence[str]) -> None:
        standings = standings_asked(runner.gate_results().about(models), store)
        said: dict[str, Any] = {standing.title: in_words(standing) for standing in standings}
        for name, verdict in said.items():
            context.log.info(f"{name}: {verdict}")
        link = report_link(context.instance, settings, runner.report_path.stem)
        if link:
            said[REPORT] = dg.MetadataValue.url(link)
        versions = Registry(store).all()
        blocked = [versions[s.model] for s in standings if s.status == "block" and not s.regressed]
        is_free = all(work.corpus.tasks[0].is_free for work in runner.works)
        if not (options.tunes or is_free or all(map(obstacle, blocked))):
            said["next step"] = _TO_TUNE
        context.add_output_metadata(said)

    given = _with_project_paths(given, settings)
    models = given.pop("model", [])
    if not models:
        raise InputError("Fill in model, as in openai:gpt-4o-mini or hf:OWNER/NAME.")
    place = validated(
        _Place, {name: given.pop(name) for name in given.keys() & _Place.model_fields}
    )
    options = validated(RunOptions, given)
    for model in models:
        named_in_ui(model, options, settings, store)
    if place.judge not in (None, NOTHING, *(file.judge for file in settings.corpora.values())):
        require_offered_in_ui(str(place.judge), settings)
    judging = JudgeFlags(place.judge, place.criterion, options.endpoint, options.dry_run)
    additions = _additions(place, settings)._replace(tasks=options.task, judging=judging)
    chosen = _chosen(place, additions, settings, store)
    if isinstance(chosen, Suite):
        remember_suite(chosen)
    else:
        is_described = bool(place.column or place.encoding or additions.are_given)
        take_up(chosen, settings, store, additions, is_described=is_described)
        introduce(chosen)
    engine = DagsterEngine(context.instance, outer_run=context.run_id)
    runner = Runner(settings, store, engine, chosen, replace(options.step_options, from_ui=True))
    evaluate(runner, models, options, show_results)


def _additions(place: _Place, settings: Settings) -> Additions:
    sheets = [
        text if text == NOTHING else _project_path("pairs", text, settings)
        for text in place.pairs or ()
    ]
    return Additions(place.rewrites, sheets or None)


def _chosen(
    place: _Place, additions: Additions, settings: Settings, store: Store
) -> Suite | Corpus:
    if place.suite and (place.corpus or place.column or place.encoding or additions.are_given):
        raise InputError("A suite names its own corpora. Leave corpus or suite empty.")
    known = known_corpora(store)
    names = list(dict.fromkeys([*settings.corpora, *known, *NAMED_CORPORA]))
    if place.corpus and place.corpus not in names:
        others = f" Or choose one of {listed(names, 20)}."
        path = _project_path("corpus", place.corpus, settings, others)
        columns = columns_of(place.column)
        return corpus_named(str(path), settings, known, columns, place.encoding, additions)
    if place.column or place.encoding:  # They could show the other columns of a file elsewhere.
        raise InputError("With `column` or `encoding`, give the path of the file as `corpus`.")
    if not place.corpus:
        suite = "" if additions.are_given else place.suite or chosen_suite(settings, store)
        if suite:
            return suite_named(suite, settings, store)
        return chosen_corpus(settings, store, additions=additions)
    if place.corpus in (*NAMED_CORPORA, *settings.corpora):
        return corpus_named(place.corpus, settings, known, additions=additions)
    if additions.are_given or additions.task:
        return corpus_named(known[place.corpus].location, settings, known, additions=additions)
    return current(known[place.corpus], settings)


def _with_project_paths(given: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    resolved = dict(given)
    for option in filter(takes_paths, given):
        value = given[option]
        texts = value if isinstance(value, list) else [value]
        paths = [_project_path(field_name(option), text, settings) for text in texts]
        resolved[option] = paths if isinstance(value, list) else paths[0]
    return resolved


def _project_path(field: str, text: str, settings: Settings, advice: str = "") -> Path:
    """A file or folder of the project. The UI has no log-in, so it reads no other on the machine.

    Nor does it read a hidden one, such as .env, whose first line a message would quote.
    """
    project = project_folder(settings)

    def is_offered(path: Path) -> bool:
        return path.is_relative_to(project) and not any(
            part.startswith(".") for part in path.relative_to(project).parts
        )

    try:
        path = (project / Path(text).expanduser()).resolve()
        links = (inner for inner in path.rglob("*") if inner.is_symlink())
        if not is_offered(path) or not all(is_offered(link.resolve()) for link in links):
            raise InputError(
                f"{field}: {shown(text, 200)} is hidden, or leads outside {project}, so the UI "
                "does not read it. Copy it into that folder, or declare it in mmd3.toml."
            )
        path.stat()
    except (OSError, RuntimeError, ValueError):
        raise InputError(f"{field}: {project} has no {shown(text, 200)}.{advice}") from None
    return path
