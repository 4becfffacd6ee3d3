"""An adapter for each model, task and subset to tune on."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mmd3_assets.checks.finding import Finding
from mmd3_assets.checks.tuning import (
    LOSS_FELL,
    TUNING_CHECKS,
    check_leaks,
    check_loss,
    nothing_trained,
)
from mmd3_assets.files.frames import counts, numbers, table, text
from mmd3_assets.models.local.quantising import import_bitsandbytes
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.providers.hosted import endpoint_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import version_at
from mmd3_assets.pipeline.recipients import may_receive
from mmd3_assets.pipeline.stage import Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.stages.answers import NOT_APPLICABLE
from mmd3_assets.pipeline.stages.predictions import obstacle as cannot_answer
from mmd3_assets.pipeline.stages.questions import Questions
from mmd3_assets.pipeline.stages.training_sets import (
    TrainingSet,
    digests_of,
    stored_adapter,
    training_set,
)
from mmd3_assets.pipeline.workspace import (
    Partition,
    Partitions,
    Workspace,
    problem_key,
    problems_of,
    split_problem,
)
from mmd3_assets.process.environment import installed_version
from mmd3_assets.report.charts import loss_markdown
from mmd3_assets.settings.models import Recipe
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.task import NOT_TUNABLE
from mmd3_assets.tuning.adapters import (
    WEIGHTS,
    CannotTune,
    StoredAdapter,
    TrainingData,
    adapter_key,
)
from mmd3_assets.tuning.hosted import TuningRefused, tune_hosted
from mmd3_assets.tuning.recipes import obstacle, summary
from mmd3_assets.vocabulary import members

WITHHELD = "withheld"  # The part that lists the test items that an adapter is not asked.

_USED_COLUMNS = text("subset source clip_id split use target")
_LOSS_COLUMNS = {**counts("epoch"), **numbers("train_loss valid_loss")}
_LIBRARIES = ("mmd3", "torch", "transformers", "peft")
_NO_RECIPE = (
    "It has no recipe. `mmd3 run --tune` and `mmd3 models add --tune` add a model with one."
)


def _trained_on(_: Partitions, problem: str) -> list[str]:
    task, tuned_on = split_problem(problem)
    return problems_of(members(tuned_on), [task])


def _has_recipe(work: Workspace, cell: Partition, _: Partition) -> bool:
    return version_at(work.store, cell[0]).protocol.tuning is not None


class Adapters(Stage):
    """A QLoRA adapter, or a host's tuned model, for one task on one subset or pool.

    Its rows are the items that training saw.
    """

    name = "adapters"
    axis = "tuned_cell"
    reads = (Reads(Questions, _trained_on, only=_has_recipe), Reads(Items, only=_has_recipe))
    checks = TUNING_CHECKS

    def inputs(self, work: Workspace, partition: Partition) -> object:
        version = version_at(work.store, partition[0])
        if not version.protocol.tuning or not may_receive(work, version):
            return None
        prompt = split_problem(partition[1])[0].prompt_key(version)
        key = adapter_key(version, work.settings.hardware, prompt)
        named = work.policy.reference or work.corpus.reference
        pulled_to = [named] if version.protocol.tuning.pull else []
        return version.protocol.key, key, *pulled_to

    def is_fresh(self, work: Workspace, partition: Partition) -> bool:
        if not super().is_fresh(work, partition):
            return False
        notes = work.required(self.name, *partition).info["notes"]
        if "refused_in" in notes:  # The account may have changed by the next command.
            return work.step_options.command in ("", notes["refused_in"])
        if "files" in notes:
            record = StoredAdapter(work.store, notes["key"]).record()
            return record is not None and record["files"] == notes["files"]
        return True

    def make(self, work: Workspace, partition: Partition) -> Output:
        version = version_at(work.store, partition[0])
        recipe = version.protocol.tuning
        if recipe is None:
            return _not_applicable(obstacle(version) or _NO_RECIPE)
        items, (task, tuned_on) = work.items(), split_problem(partition[1])
        if task.is_free:
            return _not_applicable(NOT_TUNABLE)
        cannot = cannot_answer(work, version, problem_key(task, members(tuned_on)[0]))
        if cannot:
            return _not_applicable(cannot)
        training = training_set(work, version, recipe, partition[1], items)
        if not training.data.train:
            apart = (
                "" if training.corpus is items else ", apart from the speakers that it is tested on"
            )
            return _not_applicable(f"{tuned_on} has no items to train on{apart}.")
        leaks = check_leaks(training.items, training.corpus)
        if not leaks.passed:
            return _output(training.items, [leaks, Finding(LOSS_FELL.name, True, "Not trained.")])
        refusal = self._refusal(work, partition)
        if refusal:
            return _not_applicable(refusal, refused_in=work.step_options.command)
        try:
            tune = _tune_on_host if provider_of(version).is_hosted else _tune_here
            record, notes = tune(work, version, recipe, training.data, partition[1])
        except CannotTune as error:
            return _not_applicable(str(error))
        except TuningRefused as error:
            return _not_applicable(str(error), refused_in=work.step_options.command)
        if "key" in notes:
            StoredAdapter(work.store, notes["key"]).note_learnt(digests_of(training.items, items))
        losses = table(record.get("losses", []), _LOSS_COLUMNS)
        trained = training.items[training.items["use"] == "train"]
        is_tested = training.corpus["split"] == "test"
        tested = items[items["subset"].isin(members(tuned_on)) & is_tested]
        withheld = items[(items["split"] == "test") & ~is_tested]
        findings = [leaks, check_loss(losses, record.get("kept_epoch", 0), trained, tested)]
        return replace(
            _output(training.items, findings, losses, withheld),
            facts={"recipe": summary(version, recipe), **_facts(work, training, record, notes)},
            previews={"loss": loss_markdown(losses), "loss by epoch": _loss_table(losses)},
            notes={**notes, "data": training.data.fingerprint},
        )

    def _refusal(self, work: Workspace, partition: Partition) -> str:
        """A host that has refused once in this command is not sent the other cells' data."""
        earlier = work.manifest(self.name, *partition)
        if earlier and "hosted_as" in earlier.info["notes"]:
            return ""  # Its job may still hold, which takes no request.
        for manifest in work.manifests(self.name, partition[0]):
            if manifest.info["notes"].get("refused_in") == work.step_options.command != "":
                return str(manifest.info["facts"][NOT_APPLICABLE])
        return ""


def _tune_here(
    work: Workspace, version: ModelVersion, recipe: Recipe, data: TrainingData, problem: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The adapter's record, and the notes that find it again."""
    adapter, settings = stored_adapter(work, version, data), work.settings
    record = adapter.record()
    if record is None:
        import_bitsandbytes()  # Before PEFT does.
        from mmd3_assets.tuning.training import TrainingJob, train

        label, micro_batch = f"Tuning on {problem}", settings.tuning.micro_batch
        job = TrainingJob(
            version, recipe, data, settings.hardware, adapter.checkpoint, micro_batch, label
        )
        files, outcome = train(job)
        origin = {
            "base": version.source,
            "base_revision": version.revision,
            "quantisation": version.protocol.quantisation,
            "prompt": version.protocol.prompt,
            "recipe": recipe.model_dump(),
            "corpus": work.corpus.name,
            "tuned_on": split_problem(problem)[1],
            "data_fingerprint": data.fingerprint,
            "libraries": {name: installed_version(name) for name in _LIBRARIES},
        }
        record = adapter.save(files, origin | outcome)
    revision = fingerprint(adapter.key, record["files"][WEIGHTS])
    return record, {"key": adapter.key, "files": record["files"], "revision": revision}


def _tune_on_host(
    work: Workspace, version: ModelVersion, recipe: Recipe, data: TrainingData, problem: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    endpoint = endpoint_of(work.settings, version)
    return {}, {"hosted_as": tune_hosted(version, endpoint, work.store, data.train, recipe.seed)}


def _facts(
    work: Workspace, training: TrainingSet, record: dict[str, Any], notes: dict[str, Any]
) -> dict[str, int | float | str]:
    facts: dict[str, int | float | str] = {
        "data fingerprint": training.data.fingerprint,
        "train items": len(training.data.train),
        "valid items": len(training.data.valid),
        "copies of test items left out": training.copies,
    }
    if "hosted_as" in notes:
        return {**facts, "tuned model": notes["hosted_as"]}
    shown = ("base_revision", "kept_epoch", "too_long", "micro_batch", "device", "seconds")
    return {
        **facts,
        "path": str(StoredAdapter(work.store, notes["key"]).folder),
        **{name.replace("_", " "): record[name] for name in shown},
        **{name: record[name] for name in ("optimiser", "quantised", "pulled") if name in record},
    }


def _loss_table(losses: pd.DataFrame) -> str:
    return "" if losses.empty else preview(losses.round(3), len(losses))


def _output(used: Any, findings: list[Finding], losses: Any = (), withheld: Any = ()) -> Output:
    parts = {"rows": table(used, _USED_COLUMNS), "losses": table(losses, _LOSS_COLUMNS)}
    if len(withheld):  # An empty part would make stored answers look stale.
        parts[WITHHELD] = table(withheld, text("subset clip_id"))
    return Output(parts, findings=findings)


def _not_applicable(reason: str, **notes: str) -> Output:
    return replace(
        _output((), nothing_trained(reason)), facts={NOT_APPLICABLE: reason}, notes=notes
    )
