"""The report, and the stored tables that it gathers."""

from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd

from mmd3_assets.benchmark.bench import Bench, Partition, Table
from mmd3_assets.benchmark.results import OfEvidence, read_evidence, sign_offs, standings
from mmd3_assets.benchmark.stage import Output, findings_of
from mmd3_assets.benchmark.tuned_answers import trained_cells
from mmd3_assets.checks.finding import Finding
from mmd3_assets.corpus.tables import GAMES
from mmd3_assets.frames import typed_frame
from mmd3_assets.gate.assessment import Assessment
from mmd3_assets.models.sentences import SENTENCE_MODEL
from mmd3_assets.report.benchmark import render_report
from mmd3_assets.report.charts import forest_markdown
from mmd3_assets.report.data import ReportData
from mmd3_assets.report.verdicts import verdicts_of
from mmd3_assets.storage import FORMAT_VERSION
from mmd3_assets.storage.atomic import AnyPath, write_atomically

_LIBRARIES = ("dagster", "torch", "transformers", "sentence-transformers", "spacy")


class Report(OfEvidence):
    """One HTML page that opens offline: verdicts, gaps, the paper's tables and every item."""

    name = "report"
    after = ("gate", "error_analysis", "stats", "feature_rates")
    code = ("report",)

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        return [*super().sources(bench, partition), ("metrics",), ("gaps",)]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        found = [(table, asdict(finding)) for table, finding in all_findings(bench)]
        gate = bench.manifest("gate")
        return found, gate.inputs if gate else None, _provenance(bench)

    def is_fresh(self, bench: Bench, partition: Partition) -> bool:
        return super().is_fresh(bench, partition) and report_path(bench).exists()

    def make(self, bench: Bench, partition: Partition) -> Output:
        evidence, assessment = read_evidence(bench), read_assessment(bench)
        data = ReportData(
            corpus=bench.corpus.name,
            layout=bench.corpus.layout,
            evidence=evidence,
            assessment=assessment,
            policy=bench.settings.gate,
            sign_offs=sign_offs(bench).all(),
            games=read_games(bench),
            stats=bench.read("stats"),
            checks=checks_table(bench),
            feature_rates=bench.read("feature_rates"),
            errors=bench.read("error_analysis"),
            provenance=_provenance(bench),
        )
        page = render_report(data).encode()
        write_atomically(report_path(bench), page)
        verdicts = verdicts_of(evidence, assessment, standings(bench, assessment.verdicts))
        return Output(
            {"rows": assessment.verdicts[["model", "verdict"]]},
            facts={"path": str(report_path(bench)), "bytes": len(page)},
            previews={"gaps": forest_markdown(verdicts)},
        )


def report_path(bench: Bench) -> AnyPath:
    return bench.store.file("reports", f"{bench.corpus.name}.html")


def read_games(bench: Bench) -> pd.DataFrame:
    """Empty for a corpus that came masked."""
    if bench.corpus.layout == "published":
        return typed_frame([], GAMES)
    frames = [bench.read("masked_games", subset, part="games") for subset in bench.corpus.native]
    return pd.concat(frames, ignore_index=True)


def read_assessment(bench: Bench) -> Assessment:
    gaps, gate = bench.parts("gaps"), bench.parts("gate")
    return Assessment(
        metrics=bench.read("metrics"),
        gaps=gaps.pop("rows"),
        decisions=gate.pop("rows"),
        **gaps,
        **gate,
    )


def data_findings(bench: Bench) -> Iterator[tuple[Table, Finding]]:
    for subset in bench.built_subsets():
        first = "rewritten_games" if subset in bench.rewrites else "masked_games"
        yield from _findings(bench, [(first, subset), ("splits", subset)])


def answer_findings(bench: Bench) -> Iterator[tuple[Table, Finding]]:
    return _findings(bench, [*trained_cells(bench), ("scores",)])


def all_findings(bench: Bench) -> list[tuple[Table, Finding]]:
    return [*data_findings(bench), *answer_findings(bench)]


def checks_table(bench: Bench) -> pd.DataFrame:
    return pd.DataFrame(
        {"stage": table[0], "partition": " ".join(table[1:]), **asdict(finding)}
        for table, finding in all_findings(bench)
    )


def _findings(bench: Bench, tables: list[Table]) -> Iterator[tuple[Table, Finding]]:
    for table in tables:
        if manifest := bench.manifest(*table):
            yield from ((table, finding) for finding in findings_of(manifest))


def _provenance(bench: Bench) -> dict[str, str]:
    data = bench.settings.data
    return {
        "mmd3": f"{version('mmd3')}, store format {FORMAT_VERSION}",
        "Seed": str(data.seed),
        "Split by": data.split_by,
        "Similarity model": SENTENCE_MODEL,
        "Libraries": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    }
