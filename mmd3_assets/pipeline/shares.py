"""Divide the cells of one run among workers: by model, and a large one by item."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from mmd3_assets.files.frames import grouped
from mmd3_assets.models.asking import Request, ask, stored_replies, unanswered
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.providers.hosted import endpoint_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import open_model, version_at
from mmd3_assets.pipeline.plan import GRADES, PREDICTIONS
from mmd3_assets.pipeline.stage import Stage, require_sound
from mmd3_assets.pipeline.stages.grades import judge_of
from mmd3_assets.pipeline.stages.predictions import obstacle
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.process.progress import reporter
from mmd3_assets.storage.hashing import fingerprint

_FEWEST_REQUESTS = 200  # Fewer are not worth a further step, and perhaps a further load.


class Share(NamedTuple):
    turn: str  # A digest, since a step's key can hold only letters, digits and underscores.
    number: int
    of: int

    @property
    def key(self) -> str:
        return f"{self.turn}_{self.number}_{self.of}"

    @classmethod
    def parse(cls, key: str) -> "Share":
        turn, number, of = key.split("_")
        return cls(turn, int(number), int(of))


def shares_of(
    work: Workspace, stage: Stage, cells: Sequence[Partition], workers: int
) -> list[Share]:
    """The shares to hand out, or none where one step would do as well."""
    if workers <= 1:
        return []
    shares = []
    for turn, its_cells in by_turn(work, stage, cells).items():
        count = 1
        is_one_model = len({cell[0] for cell in its_cells}) == 1
        if stage.name == PREDICTIONS.name and is_one_model and not _is_batched(work, its_cells):
            requests = [request for request, _ in _requests(work, its_cells)]
            answering = open_model(work, version_at(work.store, its_cells[0][0]))
            missing = unanswered(requests, stored_replies(answering, work.store))
            count = min(workers, max(len(missing) // _FEWEST_REQUESTS, 1))
        shares += [Share(turn, number, count) for number in range(1, count + 1)]
    return shares if len(shares) > 1 else []


def do_share(work: Workspace, stage: Stage, cells: Sequence[Partition], share: Share) -> None:
    """A part only stores its replies. The cells are made from those, once all parts are done."""
    its_cells = by_turn(work, stage, cells)[share.turn]
    if share.of == 1:
        stage.ensure(work, its_cells)
        return
    version = version_at(work.store, its_cells[0][0])
    # By item, so that an item's tasks stay together and share its prompt.
    items = _requests(work, its_cells)
    requests = [r for r, item in items if int(fingerprint(item), 16) % share.of == share.number - 1]
    progress = reporter(f"{version.name}, part {share.number} of {share.of}")
    ask(open_model(work, version), requests, work.store, progress)


def by_turn(
    work: Workspace, stage: Stage, cells: Sequence[Partition]
) -> dict[str, list[Partition]]:
    """Cells with the same key must not be made at the same time, in this run or in another."""
    turns = {model: _turn(work, stage, model) for model in {cell[0] for cell in cells}}
    return grouped(cells, lambda cell: fingerprint(turns[cell[0]])[:12])


def asked_by(work: Workspace, stage: Stage, model: str) -> ModelVersion:
    """Who is asked for a model's cell: that model, or the judge."""
    return judge_of(work).version if stage.name == GRADES.name else version_at(work.store, model)


def _turn(work: Workspace, stage: Stage, model: str) -> object:
    version, settings = asked_by(work, stage, model), work.settings
    if provider_of(version).is_hosted:
        has_budget = settings.budget.model_dump(exclude_none=True)
        if has_budget and any(endpoint.batch for endpoint in settings.endpoints.values()):
            return "budget"  # A batch claims its worst case for hours, which would stop the others.
        if endpoint_of(settings, version).batch:
            return version.address, version.source  # They share one queue at the host.
    if stage.name == GRADES.name:  # Two models may give the same reply, which is graded once.
        return work.corpus.name, stage.name
    if stage.name != PREDICTIONS.name:
        return work.corpus.name, model
    # Versions that differ only in their tuning share their replies, and would each pay for them.
    if provider_of(version).is_hosted:
        return work.corpus.name, open_model(work, version).identity
    weights = version.revision, version.adapter_revision, version.protocol.quantisation
    return work.corpus.name, version.spec, weights


def _is_batched(work: Workspace, cells: Sequence[Partition]) -> bool:
    version = version_at(work.store, cells[0][0])
    return provider_of(version).is_hosted and endpoint_of(work.settings, version).batch


def _requests(work: Workspace, cells: Sequence[Partition]) -> list[tuple[Request, str]]:
    """Each distinct request of one model's stale cells, with the first item that makes it."""
    version = version_at(work.store, cells[0][0])
    distinct: dict[str, tuple[Request, str]] = {}
    for cell in chain(*PREDICTIONS.batches(work, cells)):
        require_sound(work, PREDICTIONS.sources(work, cell, sound=True))
        if not (PREDICTIONS.is_fresh(work, cell) or obstacle(work, version, cell[1])):
            items, requests, _ = PREDICTIONS.asking(work, version, cell)
            for request, item in zip(requests, items["clip_id"], strict=True):
                distinct.setdefault(request.key, (request, item))
    return list(distinct.values())
