"""`mmd3 run --dry-run`: what a run would ask, and what that would cost."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table

from mmd3_assets.benchmark.bench import Bench, problems_of
from mmd3_assets.benchmark.graph import PREDICTIONS, REWRITES
from mmd3_assets.benchmark.models import open_hosted, open_model
from mmd3_assets.cli.console import say, show
from mmd3_assets.cli.session import Session
from mmd3_assets.models.asking import stored_replies, unanswered
from mmd3_assets.models.hosted.usage import Usage, message_tokens, text_tokens, total
from mmd3_assets.models.protocol import Request
from mmd3_assets.models.registry import partition_key
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.vocabulary import Task

_HEADINGS = ("Questions", "Requests", "Input tokens", "Output tokens", "Cost")


def show_estimate(
    session: Session, versions: Sequence[ModelVersion], subsets: list[str], tasks: tuple[Task, ...]
) -> None:
    bench = session.bench
    by_model = [name for name, rewrite in bench.rewrites.items() if rewrite.model]
    session.build(subsets)
    stand_ins = {
        name: bench.rewrites[name].source
        for name in by_model
        if not (REWRITES.is_fresh(bench, (name,)) and name in bench.built_subsets())
    }
    columns = (Column(heading, justify="right") for heading in _HEADINGS)
    table = Table(Column("Model", overflow="fold"), *columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for version in (version for version in versions if version.kind != "import"):
        able = tuple(task for task in tasks if task in version.tasks)
        real = _requests(
            bench, version, problems_of([s for s in subsets if s not in stand_ins], able)
        )
        like = _requests(
            bench, version, problems_of([stand_ins[s] for s in subsets if s in stand_ins], able)
        )
        usages = [_usage(bench, version, real), _usage(bench, version, like)]
        table.add_row(version.name, f"{len(real) + len(like):,}", *_cells(version, total(usages)))
    show(table)
    for name in (name for name in stand_ins if name in subsets):
        count = len(bench.read("splits", stand_ins[name]))
        say(
            f"{name} is counted as {stand_ins[name]}, since it is yet to be rewritten. That takes "
            f"about {count:,} further requests to {bench.rewrites[name].model}."
        )
    say(
        "Nothing was asked. Requests leave out stored answers. Tokens are estimates, and a model "
        "that reasons uses more. A cost needs prices under [endpoints]."
    )


def _requests(bench: Bench, version: ModelVersion, problems: list[str]) -> list[Request]:
    cells = [(partition_key(version.name), problem) for problem in problems]
    return [r for cell in cells for r in PREDICTIONS.asking(bench, version, cell).requests]


def _usage(bench: Bench, version: ModelVersion, requests: list[Request]) -> Usage:
    if version.kind == "openai":
        return open_hosted(bench, version).estimate(requests)
    stored = stored_replies(open_model(bench, version), bench.store)
    missing = unanswered(requests, stored).values()
    return Usage(
        requests=len(missing),
        input_tokens=sum(message_tokens(r.messages) + text_tokens(r.prompt) for r in missing),
        output_tokens=sum(r.max_tokens for r in missing) if version.kind == "hf" else 0,
    )


def _cells(version: ModelVersion, usage: Usage) -> list[str]:
    cost = "no price" if usage.unpriced_tokens else f"{usage.cost:,.4f}"
    counts = (usage.requests, usage.input_tokens, usage.output_tokens)
    return [*(f"{count:,}" for count in counts), cost if version.kind == "openai" else "local"]
