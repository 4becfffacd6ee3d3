"""An audit's result as what every surface renders."""

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.report.audit_part import AuditPart
from mmd3_assets.report.ci import gate_json
from mmd3_assets.report.commands import AuditCommands
from mmd3_assets.report.filter_part import FilterPart
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.report.speech_part import SpeechPart


def part_of(result: AuditResult, name: str) -> AuditPart:
    if result.policy.transcript_column:
        return SpeechPart(result, name)
    return (FilterPart if result.policy.probability_column else AuditPart)(result, name)


def audit_results(
    result: AuditResult, name: str, commands: AuditCommands | None = None
) -> GateResults:
    part = part_of(result, name)
    title = f"the audit of {name}"
    return GateResults(title, [part], part.results, [name], commands or AuditCommands())


def audit_json(result: AuditResult, gate_results: GateResults) -> bytes:
    slices = dict.fromkeys(gate_results.models, worst_first(result.slices))
    return gate_json(gate_results, {"reference": result.reference}, slices)
