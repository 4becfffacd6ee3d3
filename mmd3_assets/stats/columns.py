"""The columns of each table of statistics. Rates are fractions, and intervals are 95%."""

from mmd3_assets.frames import Columns, counts, flags, numbers, text

METRICS: Columns = {
    **text("model tuned_on subset task metric"),
    **counts("n"),  # Items asked. One that was truncated, refused or failed scores 0.
    **numbers("value low high"),
    **text("prompt split"),
    **flags("partial supported"),
    **counts("clusters"),  # Speaker pairs; 0 where the corpus names none.
    **counts("truncated refused failed missing"),  # Missing items were not asked, and are not in n.
    **text("method"),  # How a rewritten subset was made; empty for a native one.
}

GAPS: Columns = {
    **text("model tuned_on task metric subset reference reference_model reference_tuned_on design"),
    **counts("n"),  # The subset's items; shared targets, or pairs of items, in those designs.
    **numbers("gap low high"),
    **text("verdict"),
    # variety: a native subset against the reference (all, shared_targets)
    # rewrite: against its source; tuning: against untuned; version: against a model (all paired)
    **text("comparison split method"),
    **counts("reference_n clusters"),
    **numbers("value reference_value"),
    **numbers("p p_holm"),  # Two-sided.
    **flags("supported partial"),  # Of both sides together.
    **numbers("detectable_gap passing_margin"),
    **numbers("pairs_needed items_needed"),  # The subset's total that would settle a review.
}

CONFOUNDS: Columns = {
    **text("model tuned_on task subset reference reference_tuned_on"),
    **text("confound"),  # length, target or visibility
    **text("level"),  # In words: "up to 20 words", "multi-word", "not partly visible".
    **counts("n reference_n"),
    **numbers("value reference_value gap low high"),  # Accuracy.
    **flags("supported"),
}

FEATURE_EFFECTS: Columns = {
    **text("model tuned_on task subset reference feature ewave"),
    **counts("n lost gained"),  # Items edited with the feature, and their changed answers.
    **numbers("gap low high"),  # Accuracy of those items, rewritten minus source.
    **numbers("gap_without"),  # The same for the subset's other items.
    **flags("supported exploratory"),  # Always exploratory: features occur together.
}

TUNING_EFFECTS: Columns = {
    **text("model tuned_on subset task metric"),
    **text("targets"),  # all, or those seen or unseen in training
    **counts("n"),
    **numbers("untuned tuned gap low high"),
    **flags("supported partial"),
}

SEED_SPREAD: Columns = {
    **text("family models tuned_on subset task metric"),  # Models are joined with ", ".
    **counts("seeds"),
    **numbers("mean sd lowest highest"),  # Of the tuned score.
    **numbers("mean_gap"),  # Tuned minus untuned.
}
