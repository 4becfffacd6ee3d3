"""A suite's verdict and report, made from the stored results of its corpora."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

from mmd3_assets.checks.gate import check_gate, check_suite
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.files.wording import without_quotations
from mmd3_assets.gate.signoffs import SUITES, SignOffs, all_signed
from mmd3_assets.gate.suites import Entry, policies_over, suite_result
from mmd3_assets.gate.versions import newest_asked
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.headlines import verdict_facts
from mmd3_assets.pipeline.integrity import require_whole
from mmd3_assets.pipeline.plan import data_steps, result_step
from mmd3_assets.pipeline.stage import Output, describe, require_sound
from mmd3_assets.pipeline.stages.report import Report, report_data
from mmd3_assets.pipeline.stages.results import judged
from mmd3_assets.pipeline.stages.scores import behind_imports
from mmd3_assets.pipeline.trials import AS_STORED, Trial, reassessed, under
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.release.data import Part, Release
from mmd3_assets.report.release.formats import gate_markdown
from mmd3_assets.report.release.page import render_release
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Manifest, Store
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
        return SignOffs(self.store, SUITES, self.name)

    @property
    def report_path(self) -> AnyPath:
        return self.store.file("reports", f"suite-{self.name}.html")

    def work(self, corpus: Corpus) -> Workspace:
        return Workspace(self.settings, self.store, corpus)

    def as_it_stands(self) -> "Suite":
        """A corpus whose results are not up to date is left out, so that old ones cannot pass."""
        members = [
            replace(one, corpus=None, problem=problem) if (problem := self._obstacle(one)) else one
            for one in self.members
        ]
        kept = {one.corpus.name for one in members if one.corpus}
        return replace(self, members=members, left_out=[n for n in self.named if n not in kept])

    def _obstacle(self, member: Member) -> str:
        if member.corpus is None:
            return member.problem
        failure = self.store.records(BUILD_FAILURES).get(member.corpus.name) or {}
        try:
            work = self.work(member.corpus)
            if behind_imports(work):
                return "Its results are behind its imported answers."
            for step in (*data_steps(work, ask_models=False), result_step(work.corpus)):
                tables = [(stage, one) for stage in step.stages for one in step.partitions]
                if not all(stage.is_fresh(work, one) for stage, one in tables):
                    return failure.get("message", "Its results are not up to date.")
                require_sound(work, [(stage.name, *one) for stage, one in tables])
        except (Mmd3Error, OSError) as error:
            return str(error)
        return ""


def suite_release(suite: Suite, trial: Trial = AS_STORED) -> Release:
    """Pass the suite as it stands."""
    works = list(map(suite.work, suite.corpora))
    evidence = list(map(trial.evidence, works))
    policies = policies_over(evidence, list(map(trial.policy, works)))
    corpora = list(zip(map(under, works, policies), evidence, strict=True))
    decided = judged(*corpora, signed_off=suite.sign_offs.models())
    data = {}
    for (work, own), results in zip(corpora, decided, strict=True):
        whole = report_data(work, own, reassessed(work, own, results))
        data[work.corpus.name] = replace(whole, sign_offs=())  # A suite is signed as a whole.
    entries = [
        Entry(one.title, one.advisory, data[one.corpus.name].results, data[one.corpus.name].words)
        if one.corpus
        # The problem reaches CI's files, which hold no text.
        else Entry(one.title, one.advisory, problem=without_quotations(one.problem))
        for one in suite.members
    ]
    versions = Registry(suite.store).all()
    answering = [name for name in versions if any(name in one.versions for one in evidence)]
    results = {name: suite_result(name, entries) for name in answering}
    binding_first = sorted(suite.members, key=lambda member: member.advisory)
    return Release(
        title=f"the {suite.name} suite",
        parts=[Part(data[one.corpus.name], one.advisory) for one in binding_first if one.corpus],
        results=all_signed(results, suite.sign_offs.all(), date.today()),
        models=newest_asked(evidence, policies[0].baseline if policies else ""),
        suite=suite.name,
        entries=entries,
        flags=trial.flags * any(map(trial.alters, works)),
    )


def suite_state(suite: Suite) -> str:
    """A fingerprint of all that its verdict depends on. Each corpus's report rests on the rest."""
    members = [
        (
            one.title,
            one.advisory,
            one.problem,
            one.corpus and suite.work(one.corpus).required(Report.name).inputs,
        )
        for one in suite.members
    ]
    today = date.today().isoformat()
    return fingerprint(
        members, [(asdict(one), one.expires >= today) for one in suite.sign_offs.all()]
    )


def fresh_suite(suite: Suite) -> Manifest | None:
    manifest = suite.store.tables.manifest((SUITES, suite.name))
    is_fresh = (
        manifest and manifest.inputs == suite_state(suite) and is_whole_page(suite.report_path)
    )
    return manifest if manifest and is_fresh and suite.store.tables.is_whole(manifest) else None


def ensure_suite(suite: Suite) -> Manifest:
    # Also an advisory corpus, which a verdict would otherwise go without.
    require_whole(suite.settings, suite.store, suite.named, with_parts=False)
    if manifest := fresh_suite(suite):
        return manifest
    state, release = suite_state(suite), suite_release(suite)
    write_atomically(suite.report_path, render_release(release).encode())
    standing = release.standings[release.standings["model"].isin(release.models)]
    unjudged = [name for name in release.models if name not in release.results]
    output = Output(
        {"rows": release.standings},
        findings=[*check_gate(standing, unjudged), check_suite(release.missing)],
        facts={
            **verdict_facts(standing, unjudged),
            "status": release.overall,
            "report": str(suite.report_path),
        },
        previews={"summary": gate_markdown(release).decode()},
    )
    key = (SUITES, suite.name)
    return suite.store.tables.write(key, output.parts, inputs=state, info=describe(output))
