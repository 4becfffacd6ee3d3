"""Fit the `calibrated` profile to real Indian English, and print it as TOML.

    python benchmarks/calibrated_profile.py md3 \\
        > mmd3_assets/rewrites/profiles/calibrated.toml

A feature's rate is the share of its full effect that takes its detector from en-US to en-IN.
Only train and valid are read.
"""

import argparse

import pandas as pd
from rewrites import by_rules, native_items

from mmd3_assets.corpora.taboo.feature_rates import feature_rates
from mmd3_assets.settings.corpora import Rewrite

# Features in one row move the same detector, and get one rate.
DETECTED = (
    ("indefinite_article", ["zero_indefinite"]),
    ("definite_article", ["zero_definite"]),
    ("definite_article", ["added_definite"]),
    ("progressive", ["habitual_progressive"]),
    ("stative_progressive", ["stative_progressive"]),
    ("bare_progressive", ["auxiliary_drop"]),
    ("perfect", ["perfect_for_past"]),
    ("would", ["would_for_will"]),
    ("tag", ["invariant_tag"]),
    ("only_itself", ["focus_only", "focus_itself"]),
    ("left_dislocation", ["left_dislocation"]),
    ("uninverted_wh_question", ["uninverted_wh_question"]),
    ("uninverted_question", ["uninverted_question"]),
    ("subjectless_is", ["it_is_drop"]),
    ("too_for_very", ["too_for_very"]),
    ("double_comparative", ["double_comparative"]),
    ("mass_plural", ["mass_plural"]),
    ("like", ["focus_like"]),
)


def rates_of(items: pd.DataFrame) -> pd.Series:
    return feature_rates(items).set_index("feature")["per_1000_words"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    corpus = parser.parse_args().corpus
    source, real = (native_items(corpus, s).query("split != 'test'") for s in ("en-US", "en-IN"))
    start, goal = rates_of(source), rates_of(real)
    print(f"# Fitted by benchmarks/calibrated_profile.py to {len(real)} en-IN games of MD3.")
    print("# Comments give the detector's rate per 1,000 words: en-US, en-IN, and at a rate of 1.")
    for detector, features in DETECTED:
        rewrite = Rewrite(source="en-US", features=dict.fromkeys(features, 1.0))
        full = rates_of(by_rules("full", rewrite, source).items)[detector]
        effect, wanted = full - start[detector], goal[detector] - start[detector]
        rate = min(1.0, max(0.0, wanted / effect)) if effect else 0.0
        for feature in features:
            print(
                f"{feature} = {rate:.2f}  # {start[detector]:.1f}, {goal[detector]:.1f}, {full:.1f}"
            )


if __name__ == "__main__":
    main()
