"""The job that does in the UI what `mmd3 run` does at the terminal."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from mmd3_assets.console import gathering
from mmd3_assets.corpora.catalogue import (
    chosen_corpus,
    chosen_suite,
    corpus_named,
    current,
    known_corpora,
    remember_suite,
    suite_named,
)
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.engine import DagsterEngine
from mmd3_assets.defs.events import REPORT
from mmd3_assets.defs.links import report_link
from mmd3_assets.defs.partitions import sync_model_partitions
from mmd3_assets.defs.runtime.op_context import RESOURCE_KEYS, STORE, reporting_to, with_resources
from mmd3_assets.defs.runtime.recovery import local_executor
from mmd3_assets.errors import InputError
from mmd3_assets.pipeline.models import named_in_ui
from mmd3_assets.pipeline.options import RunOptions
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.report.advice import advice_on
from mmd3_assets.runner.evaluate import evaluate
from mmd3_assets.runner.runner import Runner, introduce
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import NAMED_CORPORA

FORM_JOB = "mmd3_evaluate"


class Form(dg.Config):
    model: str = Field(description="openai:NAME, hf:ID, embed:ID, or a model of this home.")
    name: str = Field(default="", description="A name of your own for a new model.")
    endpoint: str = Field(default="", description="The NAME of an [endpoints.NAME] in mmd3.toml.")
    corpus: str = Field(
        default="", description="A built-in, declared or known one. Empty: the last."
    )
    suite: str = Field(default="", description="In place of a corpus, such as english.")
    subsets: list[str] = Field(default=[], description="Such as [en-US, en-IN]. Empty: all.")
    tasks: list[str] = Field(default=[], description="Those of the corpus. Empty: all.")
    split: Literal["test", "all"] = Field(default="test", description="The items that are asked.")
    dry_run: bool = Field(
        default=False, description="Show requests, tokens and cost, and ask nothing."
    )


def form_job(loaded: Settings) -> dg.JobDefinition:
    @dg.op(name="evaluate_model", required_resource_keys=RESOURCE_KEYS)
    def evaluate_model(context: dg.OpExecutionContext, config: Form) -> None:
        store_resource = getattr(context.resources, STORE)
        settings = with_resources(loaded, context.resources)
        settings = settings.model_copy(update={"store": store_resource.location})
        store = store_resource.open()
        with reporting_to(context), gathering() as shown:
            try:
                _evaluate(context, config, settings, store)
            finally:
                sync_model_partitions(context.instance, store)
        if shown:
            estimate = "\n".join(shown)
            context.log.info(estimate)
            context.add_output_metadata({"estimate": estimate})

    blank = Form(model="").model_dump()

    @dg.job(
        name=FORM_JOB,
        executor_def=local_executor,
        config={"ops": {evaluate_model.name: {"config": blank}}},
    )
    def job() -> None:
        """Registers a model and evaluates it through to the report. Fill in the Launchpad."""
        evaluate_model()

    return job


def _evaluate(context: dg.OpExecutionContext, form: Form, settings: Settings, store: Store) -> None:
    def show_results(runner: Runner, models: Sequence[str]) -> None:
        gate_results = runner.gate_results().about(models)
        shown: dict[str, Any] = {name: advice_on(gate_results, name).sentence for name in models}
        for name, sentence in shown.items():
            context.log.info(f"{name}: {sentence}")
        link = report_link(context.instance, settings, runner.report_path.stem)
        if link:
            shown[REPORT] = dg.MetadataValue.url(link)
        context.add_output_metadata(shown)

    model = form.model.strip()
    if not model:
        raise InputError("Fill in model, as in openai:gpt-4o-mini or hf:OWNER/NAME.")
    options = RunOptions(
        subset=form.subsets,
        task=form.tasks,
        split=form.split,
        dry_run=form.dry_run,
        name=form.name,
        endpoint=form.endpoint,
    )
    named_in_ui(model, options, settings, store)
    chosen = _chosen(form, settings, store)
    if isinstance(chosen, Suite):
        remember_suite(chosen)
    else:
        introduce(chosen)
    step_options = replace(options.step_options, from_ui=True)
    runner = Runner(settings, store, DagsterEngine(context.instance), chosen, step_options)
    evaluate(runner, [model], options, show_results)


def _chosen(form: Form, settings: Settings, store: Store) -> Suite | Corpus:
    """The form's corpus or suite. Never a new path, or the UI could read any table here."""
    if form.corpus and form.suite:
        raise InputError("A suite names its own corpora. Leave corpus or suite empty.")
    if not form.corpus:
        suite = form.suite or chosen_suite(settings, store)
        return suite_named(suite, settings, store) if suite else chosen_corpus(settings, store)
    known = known_corpora(store)
    if form.corpus in (*NAMED_CORPORA, *settings.corpora):
        return corpus_named(form.corpus, settings, known)
    if form.corpus in known:
        return current(known[form.corpus], settings)
    names = ", ".join(dict.fromkeys([*settings.corpora, *known, *NAMED_CORPORA]))
    raise InputError(
        f"There is no corpus {form.corpus!r}. Choose one of {names}, or declare a file as "
        "[corpora.NAME] in mmd3.toml."
    )
