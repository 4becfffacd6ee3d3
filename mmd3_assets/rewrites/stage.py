"""What the stages that rewrite a corpus's items share."""

from collections.abc import Sequence

import pandas as pd

from mmd3_assets.checks.finding import Finding
from mmd3_assets.models.asking import Ask, asker_of
from mmd3_assets.pipeline.models import chat_model, open_model
from mmd3_assets.pipeline.stage import Export, Output, Stage, preview
from mmd3_assets.pipeline.stages.results import EDITS
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.rewrites.outcomes import (
    EDIT_COLUMNS,
    RewrittenSubset,
    method_label,
    rewrite_inputs,
    side_by_side,
)


class RewritingStage(Stage):
    axis = "derived"
    exports = (Export(EDITS, "edits", EDIT_COLUMNS),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return rewrite_inputs(work.rewrites[partition[0]]), work.settings.data.seed

    def asker(self, work: Workspace, subset: str) -> Ask | None:
        """For a rewrite that names a chat model."""
        named = work.rewrites[subset].model
        if not named:
            return None
        model = open_model(work, chat_model(work, named))
        return asker_of(model, work.store, f"Rewriting {subset}")

    def output(
        self,
        work: Workspace,
        subset: str,
        made: RewrittenSubset,
        source_items: pd.DataFrame,
        findings: Sequence[Finding],
        **further_parts: pd.DataFrame,
    ) -> Output:
        return Output(
            {"rows": made.items, "edits": made.edits, "lost": made.lost, **further_parts},
            findings=findings,
            facts={
                "method": method_label(work.rewrites[subset]),
                "changed": made.edits["clip_id"].nunique(),
                "lost": len(made.lost),
                "edits": len(made.edits),
            },
            previews={"source and rewrite": preview(side_by_side(made, source_items))},
        )
