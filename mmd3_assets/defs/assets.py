"""Each stage as an asset, once for each corpus, and each [audits.NAME] table as one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dagster as dg

from mmd3_assets.audit.api import AUDITS
from mmd3_assets.checks.audit import AUDIT_CHECKS
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.cell_graph import CellGraph
from mmd3_assets.defs.events import NOTHING, announce, check_specs
from mmd3_assets.defs.links import report_link
from mmd3_assets.defs.partitions import Partitioning, PartitionKeys, partitions_of
from mmd3_assets.defs.runtime.op_context import RESOURCE_KEYS, STORE, open_workspace, reporting_to
from mmd3_assets.pipeline.audits import ensure_audit
from mmd3_assets.pipeline.plan import stages_of
from mmd3_assets.pipeline.stage import Stage
from mmd3_assets.pipeline.stages.report import Report
from mmd3_assets.pipeline.stages.results import Gate
from mmd3_assets.pipeline.workspace import CELL_AXES, Partition, Workspace
from mmd3_assets.settings.audit import AuditFile
from mmd3_assets.settings.root import Settings

PREFIX = "mmd3"


def asset_key(corpus: Corpus, stage: Stage) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, corpus.name, stage.name])


@dataclass(frozen=True)
class CorpusAssets:
    corpus: Corpus
    settings: Settings

    @cached_property
    def partitioning(self) -> Partitioning:
        return Partitioning(self.corpus, self.settings)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """A stage with no partition, such as rewriting when none applies, is left out."""
        keys = self.partitioning.keys
        return {s.name: s for s in stages_of(self.corpus) if s.axis == "none" or keys[s.axis]}

    def build(self) -> list[dg.AssetsDefinition]:
        return list(map(self._asset, self.stages.values()))

    def _asset(self, stage: Stage) -> dg.AssetsDefinition:
        key = asset_key(self.corpus, stage)
        partitions = self.partitioning.definition(stage.axis)
        specs = check_specs(key, stage.checks, partitions)
        assets_read = [reads for reads in stage.reads if reads.stage.name in self.stages]
        upstream = [self.stages[reads.stage.name] for reads in assets_read]
        found = {one.stage.name: self.partitioning.mapping(one, stage.axis) for one in assets_read}
        mappings = {name: mapping for name, mapping in found.items() if mapping is not None}
        shared: dict[str, Any] = {
            "partitions_def": partitions,
            "group_name": f"{PREFIX}_{self.corpus.name}",
            "check_specs": specs,
            # One run for a range of partitions, so that a model or a parser loads once.
            "backfill_policy": dg.BackfillPolicy.single_run() if partitions else None,
        }
        if stage.axis in CELL_AXES:
            graph = CellGraph(
                key.to_python_identifier(),
                stage,
                partial(open_workspace, settings=self.settings, corpus=self.corpus),
                partial(self._announce, stage=stage),
                self.settings.cluster.enabled,
            )
            outputs = ["result", *(spec.get_python_identifier() for spec in specs)]
            return dg.AssetsDefinition.from_graph(
                graph.build([s.name for s in upstream], outputs),
                keys_by_input_name={s.name: asset_key(self.corpus, s) for s in upstream},
                keys_by_output_name={"result": key},
                descriptions_by_output_name={"result": stage.description},
                partition_mappings=mappings,
                **shared,
            )

        @dg.asset(
            key=key,
            description=stage.description,
            deps=[
                dg.AssetDep(asset_key(self.corpus, s), partition_mapping=mappings.get(s.name))
                for s in upstream
            ],
            dagster_type=NOTHING,
            required_resource_keys=RESOURCE_KEYS,
            **shared,
        )
        def table(context: dg.AssetExecutionContext) -> Iterator[Any]:
            with open_workspace(context, self.settings, self.corpus) as work:
                stage.ensure(work, _partitions(context, work, stage))
                yield from self._announce(context, work, stage)

        return table

    def _announce(
        self, context: dg.AssetExecutionContext, work: Workspace, stage: Stage
    ) -> Iterator[Any]:
        keys, own = PartitionKeys(work.store), _partitions(context, work, stage)
        others = [one for one in work.in_use(type(stage)) if one not in own] if stage.checks else []
        has_link = isinstance(stage, Gate | Report)
        return announce(
            context,
            {keys.key(one): work.required(stage.name, *one) for one in own},
            others={
                keys.key(one): found for one in others if (found := work.manifest(stage.name, *one))
            },
            notice=self.corpus.notice,
            columns=self.corpus.columns,
            report=report_link(context.instance, self.settings, self.corpus.name) * has_link,
        )


def _partitions(
    context: dg.AssetExecutionContext, work: Workspace, stage: Stage
) -> list[Partition]:
    return [()] if stage.axis == "none" else partitions_of(context, work.store)


def audit_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, AUDITS, name.replace("-", "_")])


def audit_assets(settings: Settings) -> list[dg.AssetsDefinition]:
    return [_audit_asset(name, audit, settings) for name, audit in settings.audits.items()]


def _audit_asset(name: str, audit: AuditFile, settings: Settings) -> dg.AssetsDefinition:
    @dg.asset(
        key=audit_key(name),
        description="A classifier's error rates by slice, with their gaps and the gate's verdict.",
        group_name=f"{PREFIX}_{AUDITS}",
        check_specs=check_specs(audit_key(name), AUDIT_CHECKS, None),
        dagster_type=NOTHING,
        required_resource_keys={STORE},
    )
    def audited(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with reporting_to(context):
            store = getattr(context.resources, STORE).open()
            link = report_link(context.instance, settings, f"{AUDITS}/{name}")
            yield from announce(context, {"": ensure_audit(name, audit, store)}, report=link)

    return audited
