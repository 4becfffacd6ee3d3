"""Race mmd3 on a CPU, with the same model, float32, threads, prompts, stop rule and cap.

mmd3 answers a whole split, and a slow rival a sample that is spread evenly over its lengths.
Neither time includes loading the model. lm-eval is installed in .venv-lm-eval on first use.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import race_rivals
import torch
from peak_memory import peak_bytes
from race_flops import counting_flops, peak_flops
from race_reference import first_line, plain_answer, plain_class
from race_rivals import Job
from race_sizes import Timed
from race_work import WORK, Row, make_row, version_of

from mmd3_assets.errors import InputError, Mmd3Error
from mmd3_assets.files.markup import markdown_table
from mmd3_assets.models.asking import Arrivals, Request
from mmd3_assets.models.local.classifier import Classifier
from mmd3_assets.models.local.loading import load_classifier, load_encoding, load_network
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.local.resident import release, resident
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware

_EVERY_ITEM = 10**9


@dataclass(frozen=True)
class Race:
    """Its fields from `model` on are the defaults of the options of the same names."""

    work: tuple[str, ...]
    against: str
    rival: Callable[[Job], list[Timed]]
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    sample: int = 16
    check: int = 8
    limit: int = _EVERY_ITEM
    batch_sizes: tuple[int, ...] = (1, 4, 16)


_CHOICE = ("lm-eval's multiple choice", partial(race_rivals.lm_eval, chooses=True))
RACES = {
    "taboo": Race(("listed", "primed", "zero-shot"), "lm-eval", race_rivals.lm_eval),
    "sentiment": Race(("sentiment",), *_CHOICE, sample=64),
    "intents": Race(("intents",), *_CHOICE, sample=2),
    "classifier": Race(
        ("sentiment",),
        "transformers' pipeline",
        race_rivals.pipeline,
        model="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        sample=_EVERY_ITEM,
        check=_EVERY_ITEM,
        batch_sizes=(1, 2, 4, 8, 16, 32),
    ),
    "phi": Race(
        ("listed",),
        "lm-eval",
        race_rivals.lm_eval,
        model="microsoft/phi-1_5",
        sample=2,
        check=2,
        limit=24,
    ),
    "llama.cpp": Race(
        ("listed",), "llama.cpp's server", race_rivals.llama_cpp, sample=32, batch_sizes=(1, 4, 8)
    ),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("races", nargs="*", metavar="RACE", help=f"{', '.join(RACES)}; all of them by default")
    add("--model", help="a hub id or a folder, in place of the race's own; alone, it runs taboo")
    add("--corpus", default="md3", help="the games")
    add("--subset", default="en-US", help="their variety")
    add("--data", type=Path, help="a folder with nollysenti/ and intents/, in place of a download")
    add("--split", default="test", choices=("train", "valid", "test"))
    add("--sample", type=int, help="items that the rival answers")
    add("--check", type=int, help="items checked against the plain path")
    add("--limit", type=int, help="items that mmd3 answers")
    add("--batch-sizes", type=int, nargs="+", help="for the rival to try")
    add("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    if unknown := set(options.races) - set(RACES):
        parser.error(f"no race is called {min(unknown)}. Choose among {', '.join(RACES)}.")
    counts = (options.sample, options.limit, options.threads, *(options.batch_sizes or ()))
    if any(count is not None and count < 1 for count in counts):
        parser.error("--sample, --limit, --threads and --batch-sizes must be 1 or more.")
    return options


def time_row(row: Row, answer: Callable[[list[Request]], Iterable[Arrivals]]) -> None:
    requests, start = row.requests, time.perf_counter()
    arrivals = [arrival for batch in answer(requests) for arrival in batch]
    row.seconds = time.perf_counter() - start
    row.answers = {
        requests[at].key: first_line(r.raw) for at, r in arrivals if r.status != "failed"
    }
    failures = [reply.reason for _, reply in arrivals if reply.status == "failed"]
    if len(failures) > len(requests) / 100:
        raise InputError(f"The model cannot run this race. {failures[0]}")
    # A text that is too long for the model is left out on both sides.
    row.items = [item for item in row.items if all(r.key in row.answers for r in item)]
    print(f"  mmd3, {row.name}: {row.seconds:.1f} s", file=sys.stderr)


def run_mmd3(rows: list[Row], version: ModelVersion, hardware: Hardware) -> None:
    if version.classes:
        classifier = Classifier(version, hardware)
        answer = partial(classifier.classify, *classifier.load())
        list(answer([Request(prompt="Warm up", choices=version.classes)]))
        for row in rows:
            time_row(row, answer)
        return
    model = LocalModel(version, hardware)
    list(model.answer([Request(prompt="Warm up:", max_tokens=2)]))
    for row in rows:
        with counting_flops(resident(version, hardware, None).network) as counts:
            time_row(row, model.answer)
        # Off the fast path, the count would include padding and miss a model's own layers.
        row.flops = sum(counts) if resident(version, hardware, None).fast else 0
    release()


def check(rows: list[Row], version: ModelVersion, hardware: Hardware, size: int) -> list[str]:
    if version.classes:
        answer = partial(plain_class, *load_classifier(version, hardware))
    else:
        answer = partial(plain_answer, load_network(version, hardware), load_encoding(version))
    samples = [row.sample(size) for row in rows]
    return [row.agreement(s, list(map(answer, s))) for row, s in zip(rows, samples, strict=True)]


def compare(row: Row, race: Race, rival: Timed, peak: float) -> dict[str, str]:
    sampled = min(race.sample, len(row.items))
    ours, theirs = row.seconds / len(row.items), rival["seconds"] / sampled
    # In Taboo the rival cannot be held to the candidates, so only free answers can be the same.
    answers = zip(row.sample(race.sample), rival["answers"], strict=True)
    alike = [(r, first_line(a)) for r, a in answers if not (r.choices and row.is_taboo)]
    return {
        "Work": row.name,
        "Items": f"{len(row.items)} and {sampled}",
        "mmd3, s an item": f"{ours:.4f}",
        "Rival, s an item": f"{theirs:.4f}",
        "Its best batch": str(rival["batch_size"]),
        "Times its speed": f"{theirs / ours:.2f}",
        "Share of peak": f"{row.flops / row.seconds / peak:.0%}" if row.flops else "",
        "Same as the rival": row.agreement([r for r, _ in alike], [a for _, a in alike]),
    }


def run_race(race: Race, options: argparse.Namespace, hardware: Hardware) -> None:
    version = version_of(race.model)
    rows = [make_row(WORK[name], version, options, race.limit) for name in race.work]
    before = peak_flops()  # Before and after, as a busy moment would make any share look good.
    run_mmd3(rows, version, hardware)
    memory, peaks = peak_bytes(), {k: max(rate, before[k]) for k, rate in peak_flops().items()}
    samples = [row.sample(race.sample) for row in rows]
    rivals = race.rival(Job(version, options.threads, race.batch_sizes, samples, rows[0].warm_up))
    table = pd.DataFrame(
        compare(row, race, rival, max(peaks.values()))
        for row, rival in zip(rows, rivals, strict=True)
    )
    if race.check > 0:
        table["Same as the plain path"] = check(rows, version, hardware, race.check)
    print(f"\n{version.source} against {race.against}; float32, threads: {options.threads}\n")
    print(markdown_table(table))
    rates = ", ".join(f"{rate / 1e9:.0f} GFLOP/s ({name})" for name, rate in peaks.items())
    print(f"\nMatrix-product peak: {rates}")
    print(f"mmd3's peak memory so far: {memory / 1e9:.2f} GB", flush=True)


def main() -> None:
    options = parse_options()
    hardware = Hardware(device="cpu", dtype="float32", threads=options.threads)
    hardware.apply_threads()
    names = ("model", "sample", "check", "limit", "batch_sizes")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    for name in options.races or (["taboo"] if options.model else RACES):
        if name == "llama.cpp" and not race_rivals.llama_server():
            print("\nNo race against llama.cpp: `make servers` installs its llama-server.")
        else:
            run_race(replace(RACES[name], **given), options, hardware)


if __name__ == "__main__":
    try:
        main()
    except Mmd3Error as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
