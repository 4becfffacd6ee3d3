"""`mmd3 run --dry-run`: what a run would ask, and what that would cost."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from rich import box
from rich.table import Column, Table
from rich.text import Text

from mmd3_assets.console import say, show
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.asking import Reply, Request, stored_replies
from mmd3_assets.models.hosted.usage import Usage, total
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.titles import titles_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import open_model
from mmd3_assets.pipeline.plan import PREDICTIONS, stale_rewrites
from mmd3_assets.pipeline.stage import Items
from mmd3_assets.pipeline.stages import grades
from mmd3_assets.pipeline.workspace import Workspace, problems_of
from mmd3_assets.tasks.task import Task


class Estimate(NamedTuple):
    """One model's questions on one corpus, and what they would use."""

    version: ModelVersion
    questions: int
    usage: Usage


Estimates = list[Estimate]
_HEADINGS = ("Questions", "Requests", "Input tokens", "Output tokens", "Cost")


def show_estimate(
    work: Workspace, versions: Sequence[ModelVersion], subsets: list[str], tasks: list[Task]
) -> Estimates:
    unbuilt = (name for name in work.rewrites if name not in work.built_subsets())
    waiting = [*stale_rewrites(work, work.rewrites), *unbuilt]
    stand_ins = {name: work.rewrites[name].source for name in waiting if work.rewrites[name].model}
    made_by = {subset: work.corpus.controls.get(subset, subset) for subset in subsets}
    ready = [subset for subset in subsets if made_by[subset] not in stand_ins]
    sources = [stand_ins[name] for name in made_by.values() if name in stand_ins]
    estimates = []
    for version in (version for version in versions if provider_of(version).is_asked):
        able = [task for task in tasks if task.suits(version)]
        real = _requests(work, version, problems_of(ready, able))
        like = _requests(work, version, problems_of(sources, able))
        usages = [_usage(work, version, real), _usage(work, version, like)]
        estimates.append(Estimate(version, len(real) + len(like), total(usages)))
    if work.corpus.judge:
        estimates.append(_of_judge(work, versions, problems_of([*ready, *sources], tasks)))
    _show([estimates], versions)
    for name in (name for name in stand_ins if name in subsets):
        count = len(work.read(Items.name, stand_ins[name]))
        say(
            f"{name} is counted as {stand_ins[name]}, since it is yet to be rewritten. That takes "
            f"about {count:,} further requests to {work.rewrites[name].model}."
        )
    return estimates


def end_estimates(corpora: Sequence[Estimates], versions: Sequence[ModelVersion]) -> None:
    if len(corpora) > 1:
        show("The whole suite:")
        _show(corpora, versions)
    say(
        "Nothing was asked. Requests leave out stored answers. Tokens are estimates, and a model "
        "that reasons uses more. A cost needs prices under [endpoints]."
    )


def _show(corpora: Sequence[Estimates], versions: Sequence[ModelVersion]) -> None:
    columns = (Column(heading, justify="right") for heading in _HEADINGS)
    table = Table(Column("Model", overflow="fold"), *columns, box=box.SIMPLE_HEAD, pad_edge=False)
    titles = titles_of(versions)
    by_name = grouped(chain(*corpora), lambda estimate: estimate.version.name)
    for name, estimates in by_name.items():
        usage = total([estimate.usage for estimate in estimates])
        questions = sum(estimate.questions for estimate in estimates)
        cells = _cells(estimates[0].version, usage)
        table.add_row(Text(titles.get(name, name)), f"{questions:,}", *cells)
    show(table)


def _of_judge(work: Workspace, versions: Sequence[ModelVersion], problems: list[str]) -> Estimate:
    """With the replies that are stored, and one of the greatest length for each of the others."""
    asked = {(version.id, problem) for version in versions for problem in problems}
    earlier = [cell for cell in work.in_use(type(PREDICTIONS)) if cell not in asked]
    replies = [grades.replies_in(work, cell) for cell in earlier]
    for version in versions:
        cells = [(version.id, problem) for problem in problems]
        if not provider_of(version).is_asked:
            imported = (cell for cell in cells if work.manifest(PREDICTIONS.name, *cell))
            replies += [grades.replies_in(work, cell) for cell in imported]
            continue
        known = stored_replies(open_model(work, version), work.store)
        for cell in cells:
            items, requests, _ = PREDICTIONS.asking(work, version, cell)
            said = [_expected(version, request, known) for request in requests]
            fields = {name: [getattr(reply, name) for reply in said] for name in ("raw", "status")}
            replies.append(grades.with_replies(items.assign(**fields, reason="")))
    to_judge = grades.requests_for(work, replies)
    judge = grades.judge_of(work).version
    titled = judge.model_copy(update={"name": f"Judge: {judge.name}"})
    return Estimate(titled, len(to_judge), grades.estimate(work, to_judge))


def _expected(version: ModelVersion, request: Request, known: Mapping[str, Reply]) -> Reply:
    stand_in = f"{version.name} {request.key}" + " etc" * request.max_tokens
    return known.get(request.key) or Reply(stand_in)


def _requests(work: Workspace, version: ModelVersion, problems: list[str]) -> list[Request]:
    cells = [(version.id, problem) for problem in problems]
    return [r for cell in cells for r in PREDICTIONS.asking(work, version, cell).requests]


def _usage(work: Workspace, version: ModelVersion, requests: list[Request]) -> Usage:
    return provider_of(version).estimate(version, work.model_context, requests)


def _cells(version: ModelVersion, usage: Usage) -> list[str]:
    counts = (usage.requests, usage.input_tokens, usage.output_tokens)
    return [*(f"{count:,}" for count in counts), provider_of(version).cost(usage)]
