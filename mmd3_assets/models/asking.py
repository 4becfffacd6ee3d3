"""Ask a model only for the answers that the store does not hold."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.protocol import Model, Reply, Request
from mmd3_assets.storage import AnswerLog, Store

Progress = Callable[[int, int], None]  # Requests answered so far, and requests to ask.


def stored_replies(model: Model, store: Store) -> dict[str, Reply]:
    """The model's stored replies, by request key."""
    return {key: Reply(**fields) for key, fields in _log(model, store).read().items()}


def unanswered(requests: Sequence[Request], replies: dict[str, Reply]) -> dict[str, Request]:
    """The distinct requests that have no reply yet, by key."""
    return {key: request for request in requests if (key := request.key) not in replies}


def ask(
    model: Model, requests: Sequence[Request], store: Store, progress: Progress | None = None
) -> list[Reply]:
    """One reply for each request. Failed ones are not stored, so a rerun asks for them again."""
    log = _log(model, store)
    replies = stored_replies(model, store)
    missing = unanswered(requests, replies)
    if missing:
        keys = list(missing)
        done = 0
        if progress:
            progress(done, len(keys))
        for arrivals in model.answer(list(missing.values())):
            arrived = {keys[position]: reply for position, reply in arrivals}
            log.add({key: asdict(r) for key, r in arrived.items() if r.status != "failed"})
            replies.update(arrived)
            done += len(arrived)
            if progress:
                progress(done, len(keys))
    return [replies[request.key] for request in requests]


def _log(model: Model, store: Store) -> AnswerLog:
    return store.answers("models", fingerprint(model.identity))
