"""The stage of an audit that the settings name."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from mmd3_assets.audit.files import audit_file, audit_fingerprint
from mmd3_assets.audit.history import AUDITS, AuditHistory
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.checks.audit import AUDIT_CHECKS, audit_findings
from mmd3_assets.checks.gate import STANDINGS, Standing
from mmd3_assets.pipeline.audit_folder import REPORT, write_audit
from mmd3_assets.pipeline.plan import Step
from mmd3_assets.pipeline.stage import BaseStage, Output, preview
from mmd3_assets.pipeline.stages import headlines
from mmd3_assets.pipeline.workspace import Partition, TableGroup
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.report.audit import part_of
from mmd3_assets.report.audit_part import AuditPart
from mmd3_assets.report.commands import AuditCommands
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import is_whole_page

_PLOTTED = 20


class AuditTables(TableGroup):
    name = AUDITS


class FileAudit(BaseStage[AuditTables]):
    """A model's error rates by slice, with their gaps and the gate's verdict."""

    checks = AUDIT_CHECKS

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def title(self) -> str:
        return f"the audit {self.name}"

    def inputs(self, work: AuditTables, partition: Partition) -> object:
        return audit_fingerprint(self.name, work.settings.audits[self.name], work.store)

    def is_fresh(self, work: AuditTables, partition: Partition) -> bool:
        page = work.store.file(AUDITS, self.name, REPORT)
        return super().is_fresh(work, partition) and is_whole_page(page)

    def ensure(self, work: AuditTables, partitions: Sequence[Partition]) -> None:
        VoteLog(work.store, AUDITS, self.name).require_whole()
        AuditHistory(work.store, AUDITS, self.name).require_whole()
        if not self.is_fresh(work, ()):
            output = self.make(work, ())
            # The state is taken last, since the audit adds the reviews to the votes that it covers.
            self.write(work, (), output, self.state(work, ()))

    def make(self, work: AuditTables, partition: Partition) -> Output:
        result = audit_file(self.name, work.settings.audits[self.name], work.store)
        folder = work.store.file(AUDITS, self.name)
        commands = AuditCommands(signed_as=self.name, program=work.settings.program)
        kept_queue = write_audit(result, folder, self.name, commands)
        if kept_queue:
            LOGGER.warning("The review queue had been edited, and is kept as %s.", kept_queue)
        standing = Standing.of(self.name, result._gate, (result.reasons[0], result.compared), {})
        latest = AuditHistory(work.store, AUDITS, self.name).latest()
        if latest and standing.regressed:  # A daily file that stays as it was is no new version.
            standing = replace(standing, version=latest.key)
        return Output(
            {"rows": result.rates, "gaps": result.gaps},
            findings=audit_findings(result),
            facts={
                "verdict": result.verdict,
                "verdict in words": headlines.in_words(standing),
                "status": result.status,
                **_worst_rates(part_of(result, self.name)),
                "folder": str(folder),
            },
            previews={
                "slices": preview(worst_first(result.slices), 40),
                "gaps": preview(headlines.worst_first(result.gaps, "verdict"), 20),
            },
            notes={STANDINGS: [asdict(standing)]},
        )


def _worst_rates(part: AuditPart) -> dict[str, float]:
    plotted = {}
    for title, rates in part.headline_rates().items():
        worst = rates.dropna(subset="value").sort_values("value", ascending=part.metric.sign > 0)
        for rate in worst.head(_PLOTTED).itertuples():
            plotted[f"{title}: {rate.audit_slice}"] = round(rate.value, 4)
    return plotted


def audit_step(name: str, settings: Settings, store: Store) -> Step:
    return Step(AuditTables(settings, store), (FileAudit(name),), [()])
