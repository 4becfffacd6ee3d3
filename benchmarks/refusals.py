"""Print how many replies `declines` flags, for each model and each label that people gave.

    python benchmarks/refusals.py refusals.csv

The file has `model`, `reply` and `label`, as in XSTest (Röttger and others, 2024).
"""

import argparse

import pandas as pd

from mmd3_assets.tasks.refusals import declines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    replies = pd.read_csv(parser.parse_args().file, keep_default_na=False)
    replies["flagged"] = replies["reply"].map(declines)
    with_total = pd.concat([replies, replies.assign(model="all")])
    counts = with_total.groupby(["model", "label"])["flagged"].agg(
        flagged="sum", replies="size", share="mean"
    )
    print(counts.to_string(formatters={"share": "{:.1%}".format}))


if __name__ == "__main__":
    main()
