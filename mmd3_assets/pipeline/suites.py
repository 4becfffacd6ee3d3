"""A suite's verdict and report, made from the stored results of its corpora."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

from mmd3_assets.checks.gate import (
    STANDINGS,
    SUITE_CHECKS,
    Standing,
    check_gate,
    check_suite,
    standings_in,
)
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.files.wording import without_quotations
from mmd3_assets.gate.corpus import newest_asked
from mmd3_assets.gate.signoffs import SUITES, ModelSignOffs, SignOffs, all_signed
from mmd3_assets.gate.suites import SuiteMember, policies_over, suite_result
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.titles import titles_of
from mmd3_assets.pipeline.blocks import note_acceptance, note_blocks
from mmd3_assets.pipeline.integrity import require_whole
from mmd3_assets.pipeline.overrides import AS_STORED, PolicyOverrides, reassessed, under
from mmd3_assets.pipeline.plan import Step, data_steps, due, result_step
from mmd3_assets.pipeline.stage import BaseStage, Output, require_sound
from mmd3_assets.pipeline.stages.headlines import verdict_facts
from mmd3_assets.pipeline.stages.imports import behind_imports
from mmd3_assets.pipeline.stages.report import Report, report_data
from mmd3_assets.pipeline.stages.results import judged
from mmd3_assets.pipeline.workspace import Partition, StepOptions, TableGroup, Workspace
from mmd3_assets.report.ci import gate_markdown
from mmd3_assets.report.commands import HomeCommands
from mmd3_assets.report.corpus.part import CorpusPart
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.report.page import render_report
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, is_whole_page, write_atomically

BUILD_FAILURES = "build_failures"  # By corpus: why a command could not bring it up to date.


@dataclass(frozen=True)
class Member:
    title: str
    advisory: bool
    corpus: Corpus | None  # None where it cannot be used.
    problem: str = ""


@dataclass(frozen=True)
class Suite:
    name: str
    members: Sequence[Member]
    settings: Settings
    store: Store
    left_out: Sequence[str] = ()  # The corpora whose results are not up to date.

    @property
    def named(self) -> list[str]:
        return [*(corpus.name for corpus in self.corpora), *self.left_out]

    @property
    def corpora(self) -> list[Corpus]:
        return [member.corpus for member in self.members if member.corpus]

    @property
    def sign_offs(self) -> SignOffs:
        return ModelSignOffs(self.store, SUITES, self.name)

    @property
    def report_path(self) -> AnyPath:
        return self.store.file("reports", f"suite-{self.name}.html")

    def work(self, corpus: Corpus) -> Workspace:
        return Workspace(self.settings, self.store, corpus)

    def as_it_stands(self) -> "Suite":
        """The suite less each corpus whose results are stale, so that old ones cannot pass."""
        members = []
        for member in self.members:
            problem = self._obstacle(member)
            members.append(replace(member, corpus=None, problem=problem) if problem else member)
        kept = {member.corpus.name for member in members if member.corpus}
        left_out = [name for name in self.named if name not in kept]
        return replace(self, members=members, left_out=left_out)

    def _obstacle(self, member: Member) -> str:
        if member.corpus is None:
            return member.problem
        failure = self.store.records(BUILD_FAILURES).get(member.corpus.name) or {}
        try:
            work = self.work(member.corpus)
            if behind_imports(work):
                return "Its results are behind its imported answers."
            for step in (*data_steps(work, ask_models=False), result_step(work)):
                if due(step, lambda group, stage, partition: stage.is_fresh(group, partition)):
                    return failure.get("message", "Its results are not up to date.")
                require_sound(work, step.tables)
        except (Mmd3Error, OSError) as error:
            return str(error)
        return ""


def suite_results(suite: Suite, overrides: PolicyOverrides = AS_STORED) -> GateResults:
    """The gate's results over a suite. Pass the suite as it stands."""
    works = list(map(suite.work, suite.corpora))
    evidence = list(map(overrides.evidence, works))
    policies = policies_over(evidence, list(map(overrides.policy, works)))
    corpora = list(zip(map(under, works, policies), evidence, strict=True))
    decided = judged(*corpora, signed_off=suite.sign_offs.models())
    data = {}
    for (work, its_evidence), judged_there in zip(corpora, decided, strict=True):
        note_blocks(work, its_evidence, judged_there, is_trial=True)
        whole = report_data(work, its_evidence, reassessed(work, its_evidence, judged_there))
        data[work.name] = replace(whole, sign_offs=())  # A suite is signed as a whole.
    entries = []
    for member in suite.members:
        if member.corpus:
            its_data = data[member.corpus.name]
            entry = SuiteMember(member.title, member.advisory, its_data.results, its_data.words)
        else:  # The problem reaches CI's files, which hold no text.
            problem = without_quotations(member.problem)
            entry = SuiteMember(member.title, member.advisory, problem=problem)
        entries.append(entry)
    versions = Registry(suite.store).all()
    answering = [name for name in versions if any(name in known.versions for known in evidence)]
    results = {name: suite_result(name, entries) for name in answering}
    results = all_signed(results, suite.sign_offs.all(), date.today())
    for work in works:
        note_acceptance(work, results)
    binding_first = sorted(suite.members, key=lambda member: member.advisory)
    flags = overrides.flags if any(map(overrides.alters, works)) else ""
    return GateResults(
        title=f"the {suite.name} suite",
        parts=[
            CorpusPart(data[m.corpus.name], advisory=m.advisory) for m in binding_first if m.corpus
        ],
        results=results,
        models=newest_asked(evidence, policies[0].baseline if policies else ""),
        suite=suite.name,
        entries=entries,
        commands=HomeCommands(("--suite", suite.name), suite.settings.program, flags),
    )


def standings_asked(gate_results: GateResults, store: Store) -> list[Standing]:
    versions = Registry(store).all()
    asked = [versions[name] for name in gate_results.models]
    lacks_a_corpus = any(not member.advisory for member in gate_results.missing)
    return [
        replace(standing, is_waiting=lacks_a_corpus and standing.status == "review")
        for standing in standings_in(
            gate_results.standings, gate_results.results, asked, titles_of(versions.values())
        )
    ]


class SuiteTables(TableGroup):
    name = SUITES


class SuiteVerdict(BaseStage[SuiteTables]):
    """One verdict for each model over the suite's corpora, and one report."""

    checks = SUITE_CHECKS

    def __init__(self, suite: Suite) -> None:
        self.name = suite.name
        self.suite = suite

    @property
    def title(self) -> str:
        return "the suite's verdict and report"

    def inputs(self, work: SuiteTables, partition: Partition) -> object:
        members = [
            (member.title, member.advisory, member.problem, self._state_of(member))
            for member in self.suite.members
        ]
        today = date.today().isoformat()
        signed = [(asdict(given), given.expires >= today) for given in self.suite.sign_offs.all()]
        return members, signed

    def is_fresh(self, work: SuiteTables, partition: Partition) -> bool:
        return super().is_fresh(work, partition) and is_whole_page(self.suite.report_path)

    def ensure(self, work: SuiteTables, partitions: Sequence[Partition]) -> None:
        # Also an advisory corpus, which a verdict would otherwise go without.
        require_whole(work.store, self.suite.named, with_parts=False)
        super().ensure(work, partitions)

    def make(self, work: SuiteTables, partition: Partition) -> Output:
        gate_results = suite_results(self.suite)
        write_atomically(self.suite.report_path, render_report(gate_results).encode())
        standings = standings_asked(gate_results, work.store)
        return Output(
            {"rows": gate_results.standings},
            findings=[*check_gate(standings), check_suite(gate_results.missing)],
            facts={
                **verdict_facts(standings),
                "status": gate_results.overall,
                "report": str(self.suite.report_path),
            },
            previews={"summary": gate_markdown(gate_results).decode()},
            notes={STANDINGS: list(map(asdict, standings))},
        )

    def _state_of(self, member: Member) -> str:
        """That of a corpus's report, which rests on all its other tables."""
        return self.suite.work(member.corpus).required(Report.name).inputs if member.corpus else ""


def suite_step(suite: Suite, step_options: StepOptions | None = None) -> Step:
    """The step that makes a suite's verdict. Pass the suite as it stands."""
    tables = SuiteTables(suite.settings, suite.store, step_options=step_options or StepOptions())
    return Step(tables, (SuiteVerdict(suite),), [()])
