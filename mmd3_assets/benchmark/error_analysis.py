"""The paper's error analysis as a stage."""

from mmd3_assets.audit.error_analysis import error_fingerprint, error_table
from mmd3_assets.benchmark.bench import Bench, Partition
from mmd3_assets.benchmark.results import OfEvidence
from mmd3_assets.benchmark.stage import Output, preview


class ErrorAnalysis(OfEvidence):
    """The paper's Table 4: kinds of error in a sample of wrong answers, from imported reviews."""

    name = "error_analysis"
    after = ("scores",)
    code = ("audit",)

    def inputs(self, bench: Bench, partition: Partition) -> object:
        settings = bench.settings
        votes = error_fingerprint(bench.store, bench.corpus.name)
        return votes, settings.data.seed, settings.audit.policy_versions

    def make(self, bench: Bench, partition: Partition) -> Output:
        rows = error_table(
            bench.read("scores"),
            bench.items(),
            bench.store,
            bench.corpus.name,
            seed=bench.settings.data.seed,
            policy_versions=bench.settings.audit.policy_versions,
        )
        hint = "No reviews yet. `mmd3 errors sheet --output FILE` draws a sample to review."
        return Output({"rows": rows}, previews={"table": preview(rows, 56) if len(rows) else hint})
