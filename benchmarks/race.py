"""Race mmd3 on a CPU, with the same model, float32, threads, prompts, stop rule and cap.

mmd3 answers a whole split, and a slow rival a sample that is spread evenly over its lengths.
Only mmd3's time to a verdict includes loading. lm-eval is installed in .venv-lm-eval on first use.
"""

import argparse
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import race_rivals
import torch
from race_reference import first_line, plain_answer, plain_class
from race_rivals import Job
from race_sizes import Timed
from race_verdict import time_verdict
from race_work import Row, make_row, version_of

from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.files.markup import markdown_table
from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.classifier import Classifier
from mmd3_assets.models.local.loading import load_classifier, load_encoding, load_network
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.local.packing import PackedLinear, can_pack
from mmd3_assets.models.local.resident import release
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.process.environment import quieten_libraries
from mmd3_assets.settings.models import Hardware

_EVERY_ITEM = 10**9
_PEAK_SIZE = 1024


@dataclass(frozen=True)
class Race:
    """Its fields from `model` on are the defaults of the options of the same names."""

    title: str
    against: str
    rival: Callable[[Job], Timed]
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    sample: int = 16
    check: int = 8
    limit: int | None = None
    batch_sizes: tuple[int, ...] = (1, 4, 16)


_CHOICE = ("lm-eval's multiple choice", partial(race_rivals.lm_eval, chooses=True))
RACES = {
    "verdict": Race("A verdict on 10,000 pairs", *_CHOICE, sample=48, batch_sizes=(4, 16, 48)),
    "twp": Race("Zero-shot TWP", "lm-eval", race_rivals.lm_eval),
    "classifier": Race(
        "NollySenti",
        "transformers' pipeline",
        race_rivals.pipeline,
        model="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        sample=_EVERY_ITEM,
        check=64,
        batch_sizes=(1, 2, 4, 8, 16, 32),
    ),
    "tws": Race("TWS with the candidates listed", "lm-eval", race_rivals.lm_eval),
    "intents": Race("40 intents", *_CHOICE, sample=2),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("races", nargs="*", metavar="RACE", help=f"{', '.join(RACES)}; all of them by default")
    add("--model", help="a hub id or a folder, in place of the race's own")
    add("--data", type=Path, help="holds md3/, hinglish/ and the others, in place of a download")
    add("--split", default="test", choices=("train", "valid", "test"))
    add("--sample", type=int, help="items that the rival answers")
    add("--check", type=int, help="items checked against the plain path")
    add("--limit", type=int, help="items that mmd3 answers; in verdict, in place of stopping early")
    add("--batch-sizes", type=int, nargs="+", help="for the rival to try")
    add("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    unknown = set(options.races) - set(RACES)
    if unknown:
        parser.error(f"no race is called {min(unknown)}. Choose among {', '.join(RACES)}.")
    counts = (options.sample, options.limit, options.threads, *(options.batch_sizes or ()))
    if any(count is not None and count < 1 for count in counts):
        parser.error("--sample, --limit, --threads and --batch-sizes must be 1 or more.")
    return options


def time_answers(row: Row, version: ModelVersion, hardware: Hardware) -> None:
    model = Classifier(version, hardware) if version.classes else LocalModel(version, hardware)
    list(model.answer([Request(prompt="Warm up", choices=version.classes, max_tokens=2)]))
    start = time.perf_counter()
    arrivals = [arrival for batch in model.answer(row.requests) for arrival in batch]
    row.seconds = time.perf_counter() - start
    release()
    failures = [reply.reason for _, reply in arrivals if reply.status == "failed"]
    if len(failures) > len(row.requests) / 100:
        raise InputError(f"The model cannot run this race. {failures[0]}")
    row.keep({row.requests[at].key: reply for at, reply in arrivals})
    row.size = len(row.requests)  # A text that is too long for the model counts on neither side.


def check(row: Row, version: ModelVersion, hardware: Hardware, size: int) -> str:
    if version.classes:
        answer = partial(plain_class, *load_classifier(version, hardware))
    else:
        answer = partial(plain_answer, load_network(version, hardware), load_encoding(version))
    sample = row.sample(size)
    return row.agreement(sample, [answer(request) for request in sample])


@torch.inference_mode()
def peak_rates() -> str:
    """The best rate of a float32 matrix product in each library. The rivals use torch's default."""
    linear = torch.nn.Linear(_PEAK_SIZE, _PEAK_SIZE, bias=False)
    kernels: dict[str, torch.nn.Module] = {"torch's default": linear}
    if can_pack(linear.weight):
        kernels["oneDNN"] = PackedLinear(linear.weight)
    values = torch.randn(_PEAK_SIZE, _PEAK_SIZE)
    seconds = {
        name: min(timeit.repeat(partial(kernel, values), number=1, repeat=20))
        for name, kernel in kernels.items()
    }
    operations = 2 * _PEAK_SIZE**3
    return ", ".join(f"{operations / s / 1e9:.0f} GFLOP/s ({name})" for name, s in seconds.items())


def run_race(name: str, race: Race, options: argparse.Namespace) -> dict[str, str]:
    hardware = Hardware(device="cpu", dtype="float32", threads=options.threads)
    version = version_of(race.model)
    print(f"{race.title}, with {version.source}", file=sys.stderr)
    if name == "verdict":
        row = time_verdict(version, hardware, options.data, race.limit)
    else:
        row = make_row(name, version, options.data, options.split, race.limit)
        time_answers(row, version, hardware)
    print(f"  mmd3: {row.seconds:.1f} s", file=sys.stderr)
    sample = row.sample(race.sample)
    rival = race.rival(Job(version, options.threads, race.batch_sizes, sample))
    rival_seconds = rival["seconds"] / len(sample) * row.size
    return {
        "Work": race.title + row.outcome,
        "Rival": race.against,
        "Texts": f"{row.size:,}",
        "mmd3 answered": f"{len(row.requests):,}",
        "The rival answered": f"{len(sample):,}",
        "mmd3, s": f"{row.seconds:.1f}",
        "The rival at that rate, s": f"{rival_seconds:,.1f}",
        "Its best batch": str(rival["batch_size"]),
        "Times its speed": f"{rival_seconds / row.seconds:.2f}",
        "Same as the rival": row.agreement(sample, list(map(first_line, rival["answers"]))),
        "Same as the plain path": check(row, version, hardware, race.check) if race.check else "",
    }


def main() -> None:
    options = parse_options()
    quieten_libraries()
    torch.set_num_threads(options.threads)
    names = ("model", "sample", "check", "limit", "batch_sizes")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    results = [
        run_race(name, replace(RACES[name], **given), options) for name in options.races or RACES
    ]
    print(markdown_table(pd.DataFrame(results)))
    print(f"\nThreads: {options.threads}. Matrix-product peak: {peak_rates()}")


if __name__ == "__main__":
    try:
        main()
    except Mmd3Error as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
