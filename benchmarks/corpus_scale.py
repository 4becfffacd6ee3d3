"""Time and peak memory of building a raw MD3 folder, at its own size and at ten times that.

Usage: python benchmarks/corpus_scale.py FOLDER [--scales 1 10]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from mmd3_assets.checks.data import check_items, check_splits
from mmd3_assets.corpus.sources import resolve_corpus, source_files
from mmd3_assets.corpus.splits import assign_splits
from mmd3_assets.corpus.stages import mask_games, read_raw, won_games
from mmd3_assets.corpus.tables import ITEMS, typed_frame
from mmd3_assets.models.sentences import embed_sentences
from mmd3_assets.settings.data import DataSettings, Support


def write_copies(location: str, folder: Path, copies: int) -> None:
    """Each copy has matches of its own. Their words repeat, so embedding does not grow."""
    corpus = resolve_corpus(location)
    for subset in corpus.native:
        for path in source_files(corpus, subset):
            rows = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
            ids = [name for name in ("clip_identifier", "match_id") if name in rows]
            scaled = pd.concat(
                rows.assign(**{name: f"c{copy}x" + rows[name] for name in ids})
                for copy in range(copies)
            )
            scaled.to_csv(folder / path.name, sep="\t", index=False)


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(folder: str) -> dict[str, float]:
    figures: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        figures[f"{step} s"] += time.perf_counter() - start

    with timed("imports"):
        embed_sentences(["warm-up"])
        check_items(typed_frame([], ITEMS))
    figures["MB after imports"] = peak_megabytes()
    corpus = resolve_corpus(folder)
    for subset in corpus.native:
        with timed("read"):
            won = won_games(read_raw(corpus, subset))
        with timed("mask"):
            games, items = mask_games(won, subset, embed_sentences)
            items = assign_splits(items, DataSettings())
        with timed("check"):
            check_items(items)
            check_splits(items, DataSettings(), Support())
        figures["won games"] += len(games)
    return {**figures, "peak MB": peak_megabytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder of raw MD3, or md3 or sample")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    options = parser.parse_args()
    results = {}
    for scale in options.scales:
        # A process for each scale, since peak memory never falls.
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as process,
        ):
            write_copies(options.folder, Path(folder), scale)
            results[f"{scale}x"] = process.submit(measure, folder).result()
    print(pd.DataFrame(results).round(1).to_string())


if __name__ == "__main__":
    main()
