"""One corpus's stored results, judged under the settings or under a command's flags."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mmd3_assets.gate.baseline_file import BaselineFile, with_baseline
from mmd3_assets.gate.corpus import Results
from mmd3_assets.gate.tables import Assessment, gaps_table
from mmd3_assets.pipeline.blocks import note_blocks
from mmd3_assets.pipeline.stages.report import read_assessment, report_data
from mmd3_assets.pipeline.stages.results import judged, read_evidence
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.corpus.part import results_on
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.evidence import Evidence


@dataclass(frozen=True)
class PolicyOverrides:
    """A command's changes to the gate's policy. They change nothing that is stored."""

    changes: Mapping[str, str | float] = field(default_factory=dict)  # To the gate's policy.
    saved: BaselineFile | None = None  # What the baseline among them names.
    flags: str = ""

    def policy(self, work: Workspace) -> GatePolicy:
        return work.policy.model_copy(update=self.changes)

    def alters(self, work: Workspace) -> bool:
        return bool(self.saved) or self.policy(work).model_dump() != work.policy.model_dump()

    def evidence(self, work: Workspace) -> Evidence:
        return self.with_saved(read_evidence(work, with_edits=True))

    def with_saved(self, evidence: Evidence) -> Evidence:
        if self.saved is None:
            return evidence
        return with_baseline(evidence, self.saved, str(self.changes["baseline"]))


AS_STORED = PolicyOverrides()


def under(work: Workspace, policy: GatePolicy) -> Workspace:
    # All is set, so no default of a corpus applies.
    gate = GatePolicy.model_construct(**dict(policy))
    return replace(work, settings=work.settings.model_copy(update={"gate": gate}))


def corpus_results(work: Workspace, overrides: PolicyOverrides = AS_STORED) -> GateResults:
    evidence = overrides.evidence(work)
    if not overrides.alters(work):
        return results_on(report_data(work, evidence, read_assessment(work)))
    tried = under(work, overrides.policy(work))
    (results,) = judged((tried, evidence))
    note_blocks(work, evidence, results, is_trial=True)
    assessment = reassessed(tried, evidence, results)
    return results_on(report_data(tried, evidence, assessment), overrides.flags)


def reassessed(work: Workspace, evidence: Evidence, results: Results) -> Assessment:
    """The stored statistics, with these results in place of the stored ones."""
    gaps = gaps_table(evidence, work.policy, results)
    return replace(read_assessment(work), gaps=gaps, results=results)
