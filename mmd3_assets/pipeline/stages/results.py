"""From scored answers to metrics, gaps, the gate's verdicts and the paper's error analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import NamedTuple

import pandas as pd

from mmd3_assets.checks.gate import GATE_CHECKS, STANDINGS, check_gate, standings_in
from mmd3_assets.errors import DamagedStore
from mmd3_assets.files.frames import table
from mmd3_assets.gate.corpus import Results, Submission, judge_models, models_to_judge
from mmd3_assets.gate.reuse import bases_of
from mmd3_assets.gate.signoffs import ModelSignOffs, SignOffs, all_signed
from mmd3_assets.gate.slices import judged_metrics
from mmd3_assets.gate.tables import gap_tables, gate_table, restored, standings_of, stored, words_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.blocks import note_acceptance, note_blocks
from mmd3_assets.pipeline.history import past_state, with_past
from mmd3_assets.pipeline.holds import holds_on
from mmd3_assets.pipeline.stage import (
    Export,
    Items,
    Output,
    Reads,
    Stage,
    code_of,
    own_stages,
    preview,
)
from mmd3_assets.pipeline.stages.headlines import plotted, verdict_facts, worst_first
from mmd3_assets.pipeline.stages.scores import Scores, require_current
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.reviews.error_analysis import error_fingerprint, error_table
from mmd3_assets.stats.evidence import SKIPPED, SKIPPED_COLUMNS, CellKey, Evidence
from mmd3_assets.stats.tables import metrics_table
from mmd3_assets.storage.hashing import fingerprint

EDITS = "edits"  # The export in which a corpus logs what its rewrites changed.

_PREVIEW_ROWS = 60
_BESIDE_GAPS = ("confounds", "feature_effects", "tuning_effects", "seed_spread", "gap_changes")


class _Judgement(NamedTuple):
    results: list[Results]  # For each corpus.
    bases: dict[str, str]  # By model, what its result rests on. Empty where none may be reused.


_LAST_JUDGED: dict[str, _Judgement] = {}
_LAST_READ: list[Evidence] = []  # Each stage of a command reads the same answers.


def corpus_tables(work: Workspace, *names: str) -> dict[str, pd.DataFrame]:
    """What the corpus's own stages export: the named tables, or all."""
    return {
        export.name: stage.exported(work, export)
        for stage in own_stages(work.corpus)
        for export in stage.exports
        if export.name in names or not names
    }


def read_evidence(work: Workspace, *, with_edits: bool = False) -> Evidence:
    return evidence_from(work, work.parts(Scores.name), with_edits=with_edits)


def evidence_from(
    work: Workspace, scores: Mapping[str, pd.DataFrame], *, with_edits: bool = False
) -> Evidence:
    outdated = scores["outdated"][list(CellKey._fields)]
    skipped = [work.read(Items.name, name, part=SKIPPED) for name in work.corpus.sheet_subsets]
    evidence = Evidence(
        corpus=work.corpus,
        items=work.items(),
        predictions=scores["rows"],
        edits=corpus_tables(work, EDITS).get(EDITS) if with_edits else None,
        models=Registry(work.store).all(),
        outdated=[CellKey(*row) for row in outdated.drop_duplicates().to_numpy()],
        seen=scores["seen"],
        skipped=table(pd.concat(skipped) if skipped else [], SKIPPED_COLUMNS),
    )
    for earlier in list(_LAST_READ):
        evidence.take_over(earlier)
    _LAST_READ[:] = [evidence]
    return with_past(work, evidence)


def sign_offs(work: Workspace) -> SignOffs:
    return ModelSignOffs(work.store, work.corpus.name)


def judged(*corpora: tuple[Workspace, Evidence], signed_off: Sequence[str] = ()) -> list[Results]:
    """The results on each corpus, under its workspace's policy."""
    return _judgement(corpora, signed_off).results


def _judgement(
    corpora: Sequence[tuple[Workspace, Evidence]], signed_off: Sequence[str] = ()
) -> _Judgement:
    """The last one is kept, since several stages and then the command need the same."""
    state = fingerprint(
        [(str(work.store.root), Gate().state(work, ())) for work, _ in corpora], signed_off
    )
    has_file = any(evidence.saved for _, evidence in corpora)
    judgement = _LAST_JUDGED.get(state)
    if judgement and not has_file:
        return judgement
    submissions = [
        Submission(evidence, work.policy, [*signed_off, *sign_offs(work).models()], holds_on(work))
        for work, evidence in corpora
    ]
    bases: dict[str, str] = {}
    settled: Results = {}
    if len(corpora) == 1:  # A suite's tests are corrected together, and no table has its results.
        work = corpora[0][0]
        bases = bases_of(submissions[0], code_of(work.corpus))
        settled = _settled(work, bases)
    judgement = _Judgement(judge_models(*submissions, settled=settled), bases)
    _LAST_JUDGED.clear()
    if not has_file:
        _LAST_JUDGED[state] = judgement
    return judgement


def _settled(work: Workspace, bases: Mapping[str, str]) -> Results:
    """The results in the last gate table that rest on these bases, and are under no hold."""
    gate = work.manifest(Gate.name)
    stored_bases = gate.info.get("notes", {}).get("bases", {}) if gate else {}
    unchanged = {model for model, basis in bases.items() if stored_bases.get(model) == basis}
    if gate is None or not unchanged:
        return {}
    try:
        results = restored(work.store.tables.read(gate, "results"))
    except DamagedStore:
        return {}
    return {
        model: result
        for model, result in results.items()
        if model in unchanged and not result.holds
    }


def _lineage(work: Workspace) -> list[tuple[str, str, str]]:
    scores = work.manifest("scores")
    answering = scores.info["notes"].get("models", ()) if scores else ()
    return [
        (name, version.family, version.registered_at)
        for name, version in Registry(work.store).all().items()
        if name in answering
    ]


class OfEvidence(Stage):
    """A stage that reads the items and the scored answers."""

    reads = (Reads(Items), Reads(Scores))

    def inputs(self, work: Workspace, partition: Partition) -> object:
        policy = work.policy.model_dump(mode="json")
        judge = work.corpus.judge and (work.corpus.judge.key, work.corpus.judge.is_function)
        history = _lineage(work), holds_on(work), past_state(work)
        return policy, work.corpus.demonstration, history, judge


class Metrics(OfEvidence):
    """Each cell's scores, with n and a 95% interval that allows for clusters."""

    name = "metrics"
    exports = (Export("metrics"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.policy.support.model_dump(), _lineage(work)

    def make(self, work: Workspace, partition: Partition) -> Output:
        evidence = read_evidence(work)
        rows = metrics_table(evidence, work.policy.support)
        main = work.corpus.main_metric
        shown = rows[rows["metric"] == main.name].loc[:, "model":"supported"]
        worst = shown.sort_values("value", ascending=main.higher_is_better)
        title = f"{'lowest' if main.higher_is_better else 'highest'} {main.name}"
        return Output(
            {"rows": rows},
            facts=plotted(shown, "value", main.name, evidence.models),
            previews={title: preview(worst, _PREVIEW_ROWS)},
        )


class Gaps(OfEvidence):
    """Each variety against the reference, the same on shared targets, and paired comparisons."""

    name = "gaps"
    exports = (Export("gaps"), *(Export(part, part) for part in _BESIDE_GAPS))

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return super().inputs(work, partition), sign_offs(work).models()

    def make(self, work: Workspace, partition: Partition) -> Output:
        evidence = read_evidence(work, with_edits=True)
        tables = gap_tables(evidence, work.policy, *judged((work, evidence)))
        rows = tables["rows"] = tables.pop("gaps")
        main = work.corpus.main_metric.name
        names = [main, *(metric.name for metric in judged_metrics(work.corpus, work.policy))]
        shown = worst_first(
            rows.loc[rows["metric"].isin(names), "model":"verdict"], "verdict", "gap"
        )
        lines = rows[rows["metric"] == main].query(
            "comparison in ('variety', 'rewrite') and design != 'shared_targets'"
        )
        return Output(
            tables,
            facts=plotted(lines, "gap", "gap", evidence.models),
            previews={"worst gaps": preview(shown, _PREVIEW_ROWS)},
        )


class Gate(OfEvidence):
    """Pass, block or review for each model and slice, under the policy in the settings."""

    name = "gate"
    exports = (Export("gate"),)
    checks = GATE_CHECKS

    def inputs(self, work: Workspace, partition: Partition) -> object:
        today = date.today().isoformat()
        signed = [(asdict(given), given.expires >= today) for given in sign_offs(work).all()]
        return super().inputs(work, partition), signed

    def ensure(self, work: Workspace, partitions: Sequence[Partition]) -> None:
        require_current(work)
        super().ensure(work, partitions)

    def make(self, work: Workspace, partition: Partition) -> Output:
        evidence = read_evidence(work)
        (results,), bases = _judgement([(work, evidence)])
        note_blocks(work, evidence, results)
        today = all_signed(results, sign_offs(work).all(), date.today())
        note_acceptance(work, today)
        words = words_of(evidence, work.policy)
        standing = standings_of(today.values(), words)
        asked = [evidence.models[name] for name in models_to_judge(evidence, work.policy)]
        newest = standings_in(standing, today, asked, words.titles)
        counts = {str(status): int(n) for status, n in standing["status"].value_counts().items()}
        shown = worst_first(standing[::-1][["model", "status", "reason"]], "status")
        return Output(
            {"rows": gate_table(evidence, work.policy, today), "results": stored(results)},
            findings=check_gate(newest),
            facts={**verdict_facts(newest), **counts},
            previews={"every version, worst first": preview(shown, _PREVIEW_ROWS)},
            notes={"bases": bases, STANDINGS: list(map(asdict, newest))},
        )


class ErrorAnalysis(OfEvidence):
    """The paper's Table 4: kinds of error in a sample of wrong answers, from imported reviews."""

    name = "error_analysis"
    exports = (Export("errors"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        settings = work.settings
        votes = error_fingerprint(work.store, work.corpus.name)
        return votes, _lineage(work), settings.data.seed, settings.audit.policy_versions

    def make(self, work: Workspace, partition: Partition) -> Output:
        rows = error_table(
            work.read("scores"),
            work.items(),
            work.store,
            work.corpus.name,
            seed=work.settings.data.seed,
            policy_versions=work.settings.audit.policy_versions,
        )
        hint = "No reviews yet. `mmd3 errors sheet --output errors.csv` draws a sample to review."
        return Output({"rows": rows}, previews={"table": preview(rows, 56) if len(rows) else hint})
