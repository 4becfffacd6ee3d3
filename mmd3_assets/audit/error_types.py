"""The paper's six kinds of error, and the columns of the error analysis."""

ERROR_TYPES = {
    "AD": "Ambiguous description: the clues fit several answers.",
    "WD": "Wrong description: the clues are mistaken, or the guess came before they were done.",
    "BDD": "Broken-down description: the target is described piece by piece.",
    "CC": "Cultural context: the clues lean on something that the two players share.",
    "PF": "Public figure: the target is a well-known person.",
    "ERR": "Fallback: the clues were good and no other type applies. It stands alone.",
}
TOTAL = "total"  # The `error_type` of the row that sums the six.
REVIEWERS = "reviewers"
MODEL_LABELLED = "model-labelled"

SHEET_COLUMNS = (
    "id",
    "model",
    "subset",
    "clip_id",
    "task",
    "target",
    "answer",
    "text",
    "label",  # This column and those after it are the reviewer's to fill in.
    "reviewer",
    "rationale",
    "policy_version",
    "adjudicated",
)

# The paper's Table 4, with one row for each cell, source and type.
ERROR_TABLE_COLUMNS = (
    "model",
    "tuned_on",
    "subset",
    "task",
    "source",  # REVIEWERS or MODEL_LABELLED; the two are never added up.
    "labelled_by",  # The suggesting model's name; empty for reviewers.
    "error_type",  # A key of ERROR_TYPES, or TOTAL.
    "count",  # Sampled conversations of this type that the cell got wrong.
    "unresolved",  # Further ones that some reviewer gave this type, and that are still disputed.
    "reviewed",  # Sampled conversations of this model and subset that have a label or a dispute.
    "sampled",
    "raw_agreement",  # On this type, or on the whole set of types in the TOTAL row.
    "alpha",
)
