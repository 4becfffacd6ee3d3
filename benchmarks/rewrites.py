"""Build the default rewrites of a corpus, and print their checks, times and feature rates.

    python benchmarks/rewrites.py md3 [--sample 50]

`--sample` also prints that many changed test items of each kind beside their sources, to be read.
"""

import argparse
import time

import pandas as pd

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.feature_rates import feature_rates, rates_by_subset
from mmd3_assets.corpora.taboo.games import mask_games, read_raw, won_games
from mmd3_assets.corpora.taboo.rewriting import rewrite_subset, speakers_of
from mmd3_assets.corpora.taboo.subsets import assign_splits
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.rewrites.checks import check_rewrites
from mmd3_assets.rewrites.outcomes import RewrittenSubset, side_by_side
from mmd3_assets.settings.corpora import DEFAULT_REWRITES, Rewrite
from mmd3_assets.settings.policies import DataSettings
from mmd3_assets.storage.hashing import seeded_fraction

SAMPLE_SEED = 1


def native_items(corpus: str, subset: str) -> pd.DataFrame:
    won = won_games(read_raw(resolve_corpus(corpus), subset))
    return assign_splits(mask_games(won, subset, embed_sentences)[1], DataSettings())


def by_rules(name: str, rewrite: Rewrite, items: pd.DataFrame) -> RewrittenSubset:
    seed = DataSettings().seed
    return rewrite_subset(name, rewrite, items, seed=seed, ask=None, embed=embed_sentences)


def print_sample(rewritten: RewrittenSubset, source: pd.DataFrame, size: int) -> None:
    tested = source.loc[source["split"] == "test", ["clip_id", "target"]]
    pairs = side_by_side(rewritten, source, limit=len(source)).merge(tested)
    drawn = sorted(pairs.itertuples(), key=lambda row: seeded_fraction(SAMPLE_SEED, row.clip_id))
    for pair in drawn[:size]:
        print(f"\n{pair.clip_id} ({pair.target})\n{pair.source}\n->\n{pair.rewrite}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--sample", type=int, default=0)
    options = parser.parse_args()
    subsets = []
    for name, rewrite in DEFAULT_REWRITES.items():
        source = native_items(options.corpus, rewrite.source)
        started = time.perf_counter()
        rewritten = by_rules(name, rewrite, source)
        print(f"{name}: {len(rewritten.edits)} edits in {time.perf_counter() - started:.1f} s")
        for finding in check_rewrites(rewritten, source, speakers_of):
            print(f"  {finding.message}")
        print_sample(rewritten, source, options.sample)
        subsets += [source, rewritten.items]
    print(rates_by_subset(feature_rates(pd.concat(subsets))).to_string(index=False))


if __name__ == "__main__":
    main()
