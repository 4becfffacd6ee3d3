"""Format 1 kept a model's results under its name, and moved them when the name changed.

Its tables were under `partition_key(name)`. That becomes the model's id, so no table moves, and
only what was stored under a name such as `mine@1` has to change.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from mmd3_assets.audit.history import AUDITS
from mmd3_assets.errors import DamagedStore
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.models.registry import LAST_NAMES, Registry, partition_key, stored_cells
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.import_commit import UNFINISHED
from mmd3_assets.reviews.error_analysis import SUGGESTIONS
from mmd3_assets.storage import Store
from mmd3_assets.storage.copies import CELL_TABLES
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records

_RENAMING = "renaming"  # Format 1's records of the names that results were being copied to.


def settle_stopped_renames(store: Store) -> None:
    """Undo a move that had not registered the new name, and finish one that had."""
    models = store.records("models")
    for name in store.records(_RENAMING).names():
        if name not in models.names():
            _undo_rename(store, name)
        store.records(_RENAMING).delete(name)
    versions = _stored_versions(store)
    for version in versions.values():
        for former in version.former_names[-1:]:
            if former in versions and versions[former].identity == version.identity:
                _remove_cells(store, former)
                models.delete(former)
    # The last scores may still name the cells that a move has taken away.
    for version in _stored_versions(store).values():
        for former in version.former_names:
            if not _is_accounted_for(store, former):
                store.records("retired_models").put(former, {"identity": ""})


def settle_stopped_imports(store: Store) -> None:
    """Give each stopped import the ids that it needs. The next command then carries it out."""
    for unfinished in list(store.tables.under((UNFINISHED,))):
        plan = unfinished.info
        if "id" in plan["version"]:
            continue
        name = plan["version"]["name"]
        version = plan["version"] | {"id": partition_key(name)}
        earlier = plan["earlier"]
        if earlier:
            earlier = earlier | {"id": partition_key(earlier["name"]), "gave_up": name}
            holder = _stored_versions(store).get(name)
            has_name = holder is not None and holder.registered_at == version["registered_at"]
            was_copied = earlier["name"] in store.records("models").names()
            # Once it has the name, only its own cells are still to be written.
            if not has_name and was_copied:
                _move_sign_offs(store, {name: earlier["name"]})
                _remove_cells(store, name)
            elif not has_name:
                _remove_cells(store, earlier["name"])
                earlier["id"] = version["id"]
                version["id"] = f"{partition_key(name)}~{int(earlier['revision']) + 1}"
        parts = {part: store.tables.read(unfinished, part) for part in unfinished.parts}
        info = plan | {"version": version, "earlier": earlier}
        store.tables.write(unfinished.key, parts, inputs=unfinished.inputs, info=info)


def key_by_ids(store: Store) -> None:
    """The records of the models go last, since they say which names are still to be replaced."""
    versions = _stored_versions(store)
    retired = store.records("retired_models")
    removed = {name: record for name, record in _readable(retired).items() if "name" not in record}
    ids = {name: partition_key(name) for name in (*versions, *removed)}
    changed = {name: model_id for name, model_id in ids.items() if model_id != name}
    _move_sign_offs(store, changed)
    _restate_error_labels(store, changed)
    for name, model_id in changed.items():
        _move(store.records("evaluations"), name, model_id, {})
    for name in removed:
        _move(retired, name, ids[name], {"name": name})
    for name, version in versions.items():
        was_displaced = version.kind == "import" and name != version.source
        if was_displaced or name in changed:
            fields = {"gave_up": version.source} if was_displaced else {}
            _move(store.records("models"), name, ids[name], fields)
    for version in Registry(store).all().values():
        store.records(LAST_NAMES).put(version.id, {"name": version.name})


def note_imported_answers(store: Store) -> None:
    """The first release's cells did not say which imported answers they were made from."""
    for corpus in store.tables.roots():
        for imported in list(store.tables.under((corpus, "imported_answers"))):
            cell = store.tables.manifest((corpus, "predictions", *imported.key[2:]))
            if cell is None or "imported" in cell.info["notes"] or not store.tables.is_whole(cell):
                continue
            parts = {part: store.tables.read(cell, part) for part in cell.parts}
            if cell.written_at > imported.written_at:
                inputs, digest = cell.inputs, imported.digest
            else:
                inputs, digest = "", ""  # So it is made again.
            info = cell.info | {"notes": cell.info["notes"] | {"imported": digest}}
            store.tables.write(cell.key, parts, inputs=inputs, info=info)


def _stored_versions(store: Store) -> dict[str, ModelVersion]:
    """The models whose record lies under their name, as all do in format 1."""
    versions = {name: Registry(store).with_id(name) for name in store.records("models").names()}
    return {name: version for name, version in versions.items() if version and version.name == name}


def _is_accounted_for(store: Store, name: str) -> bool:
    return not Registry(store).accounted_for().isdisjoint([name, partition_key(name)])


def _readable(records: Records) -> dict[str, dict[str, Any]]:
    """The records, less the damaged ones, which stay for `mmd3 doctor` to report."""
    readable = {}
    for name in records.names():
        with suppress(DamagedStore):
            readable[name] = records.get(name) or {}
    return readable


def _move(records: Records, name: str, new_name: str, fields: dict[str, str]) -> None:
    record = _readable(records).get(name)
    if record is not None:
        records.put(new_name, record | fields)
        if new_name != name:
            records.delete(name)


def _undo_rename(store: Store, new_name: str) -> None:
    """Only the copies say which model was being renamed, and the sign-offs moved after them."""

    def contents(name: str) -> set[tuple[str, ...]]:
        cells = stored_cells(store, partition_key(name))
        return {(*cell.key[:2], cell.key[3], cell.inputs, cell.digest) for cell in cells}

    copied = contents(new_name)
    for name in _stored_versions(store):
        if copied and contents(name) == copied:
            _move_sign_offs(store, {new_name: name})
            _move(store.records("evaluations"), new_name, name, {})
    _remove_cells(store, new_name)


def _remove_cells(store: Store, name: str) -> None:
    for corpus in store.tables.roots():
        for stage in CELL_TABLES:
            for key in list(store.tables.keys((corpus, stage, partition_key(name)))):
                store.tables.remove(key)


def _move_sign_offs(store: Store, moves: Mapping[str, str]) -> None:
    for records in _sign_offs_of_models(store):
        for key, record in _readable(records).items():
            if record["model"] in moves:
                moved = record | {"model": moves[record["model"]]}
                records.put(fingerprint(moved), moved)
                records.delete(key)


def _sign_offs_of_models(store: Store) -> Iterator[Records]:
    for corpus in store.records("sign-offs").inner_kinds():
        if corpus == SUITES:
            suites = store.records("sign-offs", SUITES).inner_kinds()
            yield from (store.records("sign-offs", SUITES, suite) for suite in suites)
        elif corpus != AUDITS:
            yield store.records("sign-offs", corpus)


def _restate_error_labels(store: Store, ids: Mapping[str, str]) -> None:
    """Votes and suggested labels name an answer as model|subset|clip."""

    def restated(answer: str) -> str:
        name = max((name for name in ids if answer.startswith(f"{name}|")), key=len, default="")
        return ids[name] + answer.removeprefix(name) if name else answer

    for prefix in (("votes", "errors"), ("vote_files", "errors"), (SUGGESTIONS,)) if ids else ():
        for table in filter(store.tables.is_whole, list(store.tables.under(prefix))):
            rows = store.tables.read(table)
            answers = rows["id"].map(restated).astype("str")
            if not answers.equals(rows["id"]):
                parts = {"rows": rows.assign(id=answers)}
                store.tables.write(table.key, parts, inputs=table.inputs, info=table.info)
