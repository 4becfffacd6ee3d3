"""From scored answers to metrics, gaps and the gate's verdicts."""

from dataclasses import asdict
from datetime import date
from typing import ClassVar

import pandas as pd

from mmd3_assets.benchmark.bench import Bench, Partition, Table
from mmd3_assets.benchmark.stage import Output, Stage, preview
from mmd3_assets.checks.gate import GATE_CHECKS, check_gate
from mmd3_assets.frames import table
from mmd3_assets.gate.assessment import gap_tables, gate_tables, metric_tables
from mmd3_assets.gate.signoffs import SignOffs, apply_sign_offs
from mmd3_assets.models.registry import Registry
from mmd3_assets.rewrite.outcome import EDIT_COLUMNS
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.cells import CellKey
from mmd3_assets.stats.evidence import Evidence

_PREVIEW_ROWS = 60


def read_edits(bench: Bench) -> pd.DataFrame:
    rewritten = [subset for subset in bench.built_subsets() if subset in bench.rewrites]
    frames = [bench.read("rewritten_games", subset, part="edits") for subset in rewritten]
    return table(pd.concat(frames) if frames else [], EDIT_COLUMNS)


def read_evidence(bench: Bench) -> Evidence:
    return Evidence(
        items=bench.items(),
        predictions=bench.read("scores"),
        edits=read_edits(bench),
        models=Registry(bench.store).all(),
        demonstration=bench.corpus.demonstration,
        varieties=bench.corpus.native,
        outdated=[CellKey(*row) for row in bench.read("scores", part="outdated").to_numpy()],
    )


def sign_offs(bench: Bench) -> SignOffs:
    return SignOffs(bench.store, bench.corpus.name)


def judge(bench: Bench, policy: GatePolicy) -> dict[str, pd.DataFrame]:
    """`decisions` and `verdicts` under any policy."""
    return gate_tables(read_evidence(bench), policy, signed_off=sign_offs(bench).models())


def standings(bench: Bench, verdicts: pd.DataFrame) -> pd.DataFrame:
    return apply_sign_offs(verdicts, sign_offs(bench).all(), date.today())


class OfEvidence(Stage):
    """A stage that reads the items and the scored answers."""

    code: ClassVar[tuple[str, ...]] = ("stats", "gate")

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        items = [("splits", subset) for subset in bench.built_subsets()]
        return [*items, *((name,) for name in dict.fromkeys(("scores", *self.after)))]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        scores = bench.manifest("scores")
        answering = scores.info["notes"].get("models", ()) if scores else ()
        versions = Registry(bench.store).all().values()
        lineage = [(v.name, v.family) for v in versions if v.name in answering]
        return bench.settings.gate.model_dump(mode="json"), bench.corpus.demonstration, lineage


class Metrics(OfEvidence):
    """Accuracy and similarity for each cell, with n and a 95% interval clustered by pair."""

    name = "metrics"
    after = ("scores",)

    def inputs(self, bench: Bench, partition: Partition) -> object:
        return bench.settings.gate.support.model_dump()

    def make(self, bench: Bench, partition: Partition) -> Output:
        rows = metric_tables(read_evidence(bench), bench.settings.gate)["metrics"]
        shown = rows[rows["metric"] == "accuracy"].loc[:, "model":"supported"]
        return Output({"rows": rows}, previews={"accuracy": preview(shown, _PREVIEW_ROWS)})


class Gaps(OfEvidence):
    """Each variety against the reference, the same on shared targets, and paired comparisons."""

    name = "gaps"
    after = ("metrics",)

    def make(self, bench: Bench, partition: Partition) -> Output:
        tables = gap_tables(read_evidence(bench), bench.settings.gate)
        rows = tables.pop("gaps")
        shown = rows[rows["metric"] == "accuracy"].loc[:, "model":"verdict"]
        return Output(
            {"rows": rows, **tables}, previews={"accuracy": preview(shown, _PREVIEW_ROWS)}
        )


class Gate(OfEvidence):
    """Pass, block or review for each model and slice, under the policy in the settings."""

    name = "gate"
    after = ("gaps",)
    checks = GATE_CHECKS

    def inputs(self, bench: Bench, partition: Partition) -> object:
        today = date.today().isoformat()
        signed = [(asdict(given), given.expires >= today) for given in sign_offs(bench).all()]
        return super().inputs(bench, partition), signed

    def make(self, bench: Bench, partition: Partition) -> Output:
        tables = judge(bench, bench.settings.gate)
        standing = standings(bench, tables["verdicts"])
        return Output(
            {"rows": tables["decisions"], "verdicts": tables["verdicts"]},
            findings=check_gate(standing),
            facts={str(status): int(n) for status, n in standing["status"].value_counts().items()},
            previews={"verdicts": preview(standing[["model", "status", "reason"]], _PREVIEW_ROWS)},
        )
