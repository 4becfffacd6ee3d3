"""Measure the dialect rules for written text on CLINC150's requests.

    python benchmarks/written_rewrites.py data_full.json [--draw 1] [--sample] [--speed 100000]

It prints the share of 1,000 test requests that each profile changes. Each `--draw` takes another
1,000. `--sample` also prints 200 changed ones beside their sources, to be read, under the numbers
that `written_readings.csv` gives those of draw 1. Draw 0 has been used to mend the rules.
`--speed` rewrites that many distinct rows instead.
"""

import argparse
import json
import random
import resource
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from mmd3_assets.rewrites.slips import add_typing_slips, words_changed
from mmd3_assets.rewrites.written import add_dialect_to
from mmd3_assets.settings.corpora import BUILT_IN_REWRITES

PROFILES = ("indian", "nigerian")
REQUESTS = 1000
SAMPLE = 200


def print_changes(rows: list[list[str]], draw: int, with_sample: bool) -> None:
    order = random.Random(0).sample(range(len(rows)), len(rows))
    numbers = order[draw * REQUESTS : (draw + 1) * REQUESTS]
    for profile in PROFILES:
        rewrites = add_dialect_to(
            [rows[n][0] for n in numbers], BUILT_IN_REWRITES[profile].written_rates, seed=0
        )
        changed = [(n, made) for n, made in zip(numbers, rewrites, strict=True) if made.edits]
        features = Counter(name for _, made in changed for name in {e.feature for e in made.edits})
        print(f"{profile}: {len(changed)} of {len(numbers)} changed; {features.most_common(6)}")
        sample = random.Random(profile).sample(changed, SAMPLE) if with_sample else []
        for number, made in sample:
            print(f"{number} ({rows[number][1]}) {rows[number][0]}\n  -> {made.text}")


def print_speed(requests: list[str], size: int) -> None:
    # The number makes each row distinct, so that none is spared its parse.
    texts = [f"{text}, ticket {n}" for n, text in zip(range(size), cycle(requests))]
    started = time.perf_counter()
    rewrites = add_dialect_to(texts, BUILT_IN_REWRITES["indian"].written_rates, seed=0)
    print(f"dialect: {time.perf_counter() - started:.0f} s, {time.process_time():.0f} s of CPU")
    for text, made in zip(texts, rewrites, strict=True):
        add_typing_slips(text, words_changed(text, made.text), seed=0)
    print(f"and slips: {time.perf_counter() - started:.0f} s, {time.process_time():.0f} s of CPU")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--draw", type=int, default=1, choices=range(4))
    parser.add_argument("--sample", action="store_true")
    parser.add_argument("--speed", type=int, default=0)
    options = parser.parse_args()
    splits = json.loads(options.file.read_text(encoding="utf-8"))
    if options.speed:
        print_speed([text for text, _ in splits["train"]], options.speed)
    else:
        print_changes(splits["test"], options.draw, options.sample)


if __name__ == "__main__":
    main()
