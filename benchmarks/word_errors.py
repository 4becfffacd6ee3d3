"""How often a gap in word error rate has its true value in its interval, and how fast an audit is.

python benchmarks/word_errors.py [--file artie/amazon-en-us.csv] [--draws 4000] [--rows 100000]

The file needs the columns accent, speaker, sentence and transcript, and the accents us and indian.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.audit.inputs import DecisionsFile, read_decisions
from mmd3_assets.audit.word_errors import as_word_errors
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.stats.designs import contrast
from mmd3_assets.stats.differences import GapBatch
from mmd3_assets.stats.outcomes import CodedItems, Outcomes
from mmd3_assets.stats.rates import WORD_ERROR_RATE

POLICY = AuditPolicy(transcript_column="transcript", spoken_column="sentence")
# Among made-up words, some that give the normaliser work.
COMMON = "the a of to and in it's don't twenty five 3 colour Mr. café was on for "
VOCABULARY = [*(3 * COMMON).split(), *map("".join, product("bdfgklmprst", "aeiou", "bdgkmptxz"))]


def clips_in(path: Path) -> list[pd.DataFrame]:
    """The errors, words and speaker of each Indian clip, and of each US one."""
    rows = read_decisions([DecisionsFile(path)], POLICY).rows.query("words > 0")
    return [rows[rows["audit_slice"] == accent] for accent in ("indian", "us")]


def resampled(
    clips: pd.DataFrame, speakers: int, random: np.random.Generator
) -> Iterator[Outcomes]:
    """Endless samples of so many speakers, drawn with replacement and with all their clips."""
    by_speaker = list(clips.groupby("cluster").indices.values())
    counts = clips[["errors", "words"]].reset_index(drop=True)
    while True:
        drawn = [by_speaker[at] for at in random.integers(len(by_speaker), size=speakers)]
        cluster = np.repeat(np.arange(speakers), list(map(len, drawn)))
        items = CodedItems.of(0 * cluster, 0 * cluster, cluster=cluster)
        counted = Outcomes.answered(items, WORD_ERROR_RATE, np.zeros(len(cluster)))
        yield as_word_errors(counted, counts.iloc[np.concatenate(drawn)])


def simulate(sides: list[pd.DataFrame], speakers: list[int], draws: int) -> tuple[float, float]:
    """How often the 95% interval covers the true gap, and a gap on the margin would pass."""
    random = np.random.default_rng(0)
    ours, theirs = (side["errors"].sum() / side["words"].sum() for side in sides)
    samples = [resampled(side, size, random) for side, size in zip(sides, speakers, strict=True)]
    gaps = GapBatch.of([contrast("all", *map(next, samples)).gap for _ in range(draws)])
    low, high = gaps.interval()
    truth = ours - theirs
    return np.mean((low <= truth) & (truth <= high)), np.mean(gaps.pass_interval()[1] <= truth)


def write_transcripts(path: Path, rows: int) -> None:
    """Distinct sentences of 5 to 25 words, of which a sixth are replaced."""
    random = np.random.default_rng(0)
    said = random.choice(VOCABULARY, (rows, 25))
    heard = np.where(random.random(said.shape) < 1 / 6, random.choice(VOCABULARY, said.shape), said)
    lengths = random.integers(5, 26, rows)
    speaker = random.integers(rows // 20, size=rows)
    texts = {
        name: [" ".join(row[:length]) + "." for row, length in zip(words, lengths, strict=True)]
        for name, words in (("sentence", said), ("transcript", heard))
    }
    columns = {"id": np.arange(rows), "accent": speaker % 5, "speaker": speaker, **texts}
    pd.DataFrame(columns).to_csv(path, index=False)


def audit_file(path: Path) -> tuple[float, float]:
    """What the command does. Gives its processor time, and the peak memory in GB."""
    from peak_memory import peak_bytes

    from mmd3_assets.pipeline.audit_folder import audit_into_folder

    audit_into_folder(path, path.with_suffix(".out"), POLICY)
    return time.process_time(), peak_bytes() / 1e9


if __name__ == "__main__":
    from audit_speed import in_new_process, timed

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path)
    parser.add_argument("--draws", type=int, default=4000)
    parser.add_argument("--rows", type=int, default=100_000)
    options = parser.parse_args()
    if options.file:
        sides = clips_in(options.file)
        for speakers in ([side["cluster"].nunique() for side in sides], [50, 50], [20, 20]):
            coverage, passes = simulate(sides, speakers, options.draws)
            print(f"{speakers} speakers: covers {coverage:.1%}, passes on the margin {passes:.1%}")
    if options.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "transcripts.csv")
            in_new_process(write_transcripts, path, options.rows)
            seconds, (busy, peak) = timed(lambda: in_new_process(audit_file, path))
        print(f"{options.rows:,} clips: {seconds:.0f} s, {busy:.0f} s of processor, {peak:.2f} GB")
