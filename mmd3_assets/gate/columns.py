"""The columns of the gate's tables."""

from mmd3_assets.frames import Columns, counts, flags, numbers, text

DECISIONS: Columns = {
    **text("model"),
    **text("form"),  # untuned; own (each variety has its own adapter); or one adapter's tuned_on
    **text("kind"),  # gap: against the reference variety; regression: against the baseline model
    **text("tuned_on task metric design split"),
    **text("subset reference reference_model reference_tuned_on"),
    **counts("n clusters"),
    **numbers("value reference_value gap low high"),  # The 95% interval.
    **numbers(
        "worst_gap"
    ),  # What must clear the margin: the 90% low end, missing answers at worst.
    **numbers("p_shortfall"),  # One-sided, after Holm.
    **numbers("margin"),  # For a regression, the allowed regression.
    **text("verdict reason"),
    **counts("shared_n"),  # The same gap on shared targets; 0 and NaN where there is none.
    **numbers("shared_gap shared_low shared_high"),
    **numbers("detectable_gap passing_margin pairs_needed items_needed"),
}

VERDICTS: Columns = {
    **text("model verdict reason"),  # The worst of the model's decisions, and why.
    **text("reference baseline"),  # The baseline is empty where there is none.
    **text("note"),  # A choice that the gate made for lack of a setting, or empty.
    **flags("regressed demonstration"),  # Regressed: a regression row blocks.
    **text("fingerprint"),  # Of these exact results and this policy; a sign-off is bound to it.
}

STANDINGS: Columns = {
    **VERDICTS,
    **text("status"),  # The verdict, or signed-off.
    **text("signed_by signed_reason signed_on expires"),  # ISO dates; empty unless signed off.
    **text("sign_off_note"),  # One sentence on a sign-off that holds, expired or no longer fits.
}
