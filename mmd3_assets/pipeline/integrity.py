"""The faults in a store: those that stop a verdict, and what `mmd3 doctor --repair` does.

A verdict may come only from whole evidence. Other tables are made again when they are due. A repair
deletes nothing.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from mmd3_assets.errors import DamagedStore
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.import_commit import UNFINISHED, ImportedTable, finish_imports
from mmd3_assets.reviews.grading import PEOPLES_GRADES
from mmd3_assets.reviews.vote_log import WITHOUT_VOTES
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import (
    AnyPath,
    children,
    content_of,
    contents,
    file_name,
    is_whole_page,
)
from mmd3_assets.storage.copies import CELL_TABLES, KEPT_ROOTS, Damage, is_kept_table
from mmd3_assets.storage.records import as_object
from mmd3_assets.tuning.adapters import RECORD, StoredAdapter

WITHOUT_SIGN_OFF = (
    "Or delete it and its copy. What it approved is then no baseline, so name one with --baseline."
)

_RESTORED = "It is restored from its copy."
_WITHOUT = {
    "audit_history": "Or start anew, with another output folder or name for the audit.",
    UNFINISHED: "Or delete its folder, and import again.",
}


class DamagedEvidence(NamedTuple):
    damage: Damage
    message: str

    @property
    def mends_itself(self) -> bool:
        """Whether it is restored in silence, as a cell that is derived from stored replies is."""
        key = self.damage.key
        is_cell = self.damage.area == "tables" and key[1] in CELL_TABLES
        is_derived = is_cell and key[1] != ImportedTable.name
        return is_derived and self.damage.restore is not None


def require_whole(store: Store, corpora: Iterable[str], *, with_parts: bool = True) -> None:
    """Refuse damaged evidence on these corpora, after finishing any import that was stopped."""
    store.refuse(store.damaged_tables(UNFINISHED), _WITHOUT[UNFINISHED])
    _raise_first(store, record_faults(store))
    finish_imports(store)
    cells = (cell_faults(store, corpus, with_parts=with_parts) for corpus in corpora)
    _raise_first(store, chain(*cells))


def require_model_whole(store: Store, model_id: str, *, is_replaced: bool = False) -> None:
    """Refuse to add to a model's damaged results. Replacing them is the remedy for a loss."""
    cells = (cell_faults(store, corpus, model_id) for corpus in store.tables.roots())
    records = (fault for fault in record_faults(store) if fault.damage.key[-1] == model_id)
    faults = chain(records, *cells)
    _raise_first(store, (fault for fault in faults if fault.damage.restore or not is_replaced))


def lost_models(store: Store) -> dict[str, str]:
    """The ids of the models whose record is damaged or missing, each with what to do about it."""
    cells = (cell_faults(store, corpus, with_parts=False) for corpus in store.tables.roots())
    return {
        damage.key[1]: message
        for damage, message in chain(record_faults(store), *cells)
        if damage.area == "records" and damage.key[0] == "models"
    }


def record_faults(store: Store) -> Iterator[DamagedEvidence]:
    for damage in Registry(store).damage():
        yield _record_fault(store, damage)
    for damage in store.damaged_records("retired_models"):
        yield _fault(store, damage, f"Or set it aside with `{store.repair}`.")
    for damage in store.damaged_records(PEOPLES_GRADES):  # They may be all that blocks a model.
        again = f"Or set it aside with `{store.repair}`, and import the grading sheets again."
        yield _fault(store, damage, again)
    for damage in store.damaged_records("sign-offs"):
        yield _fault(store, damage, WITHOUT_SIGN_OFF)


def cell_faults(
    store: Store, corpus: str, *model: str, with_parts: bool = True
) -> Iterator[DamagedEvidence]:
    """The damaged cells of registered models, and results whose model has lost its record."""
    versions = Registry(store).by_id()
    if not model:
        yield from _vanished(store, corpus, versions)
    for stage in CELL_TABLES:
        for key in (key for key in store.tables.keys((corpus, stage, *model)) if len(key) == 4):
            if key[2] not in versions:
                yield from _orphan(store, key)
                continue
            damage = store.tables.examine(key, with_parts=with_parts)
            if damage:
                yield _cell_fault(store, damage, versions[key[2]])


def _cell_fault(store: Store, damage: Damage, version: ModelVersion) -> DamagedEvidence:
    corpus, stage, *cell = damage.key
    name = version.name
    remedy = ""
    if provider_of(version).is_asked:
        tune = [] if stage == "predictions" else ["--tune"]
        again = store.command("run", "--model", name, *tune)
        remedy = f"Or run `{again}` as before, which reuses replies. "
    else:
        imported = store.tables.manifest((corpus, ImportedTable.name, *cell))
        if imported and stage != ImportedTable.name and not damage.restore:
            damage = replace(damage, restore=partial(store.tables.remove, damage.key))
        if not version.gave_up:
            remedy = f"Or import its answers again, with `--model {name} --replace`. "
    return _fault(store, damage, remedy + _going_on_without(store, version.name))


def _vanished(
    store: Store, corpus: str, versions: Mapping[str, ModelVersion]
) -> Iterator[DamagedEvidence]:
    """Cells that were there when the corpus was last scored, and have left no trace."""
    scores = store.tables.manifest((corpus, "scores"))
    if scores is None or any(store.tables.keys((UNFINISHED,))):
        return
    known = Registry(store).accounted_for()
    for stage, *cell in scores.info.get("sources", ()):
        if stage not in CELL_TABLES or _has_traces(store, corpus, stage, *cell):
            continue
        version = versions.get(cell[0])
        if cell[0] not in known:
            yield from _missing_record(store, cell[0])
        elif version and version.registered_at < scores.written_at:  # Else it was added anew.
            path = store.root.joinpath("tables", corpus, stage, *map(file_name, cell))
            damage = Damage(path, True, "tables", (corpus, stage, *cell))
            again = "Or evaluate the model again, or import it with --replace."
            yield _fault(store, damage, f"{again} {_going_on_without(store, version.name)}")


def _has_traces(store: Store, corpus: str, stage: str, *cell: str) -> bool:
    """Whether anything is left of the cell, or of the imported answers that it is made from."""
    stages = (stage, ImportedTable.name)
    return any(any(store.tables.keys((corpus, name, *cell))) for name in stages)


def _orphan(store: Store, key: tuple[str, ...]) -> Iterator[DamagedEvidence]:
    if key[2] not in Registry(store).accounted_for() and store.tables.manifest(key):
        yield from _missing_record(store, key[2])


def _missing_record(store: Store, model_id: str) -> Iterator[DamagedEvidence]:
    path = store.root / "records" / "models" / f"{file_name(model_id)}.json"
    if not store.copies.of(path).exists():  # Otherwise it is among the records' faults.
        damage = Damage(path, True, "records", ("models", model_id))
        yield _record_fault(store, damage)


def _record_fault(store: Store, damage: Damage) -> DamagedEvidence:
    model_id = damage.key[-1]
    name = Registry(store).last_name(model_id)
    again = (
        "Or add it again, or import it with --replace, under that name. Its place among its "
        "versions stays lost, so its corpora then give no pass until you accept that."
    )
    remedy = store.remedy(damage, f"{again} {_going_on_without(store, name)}")
    return DamagedEvidence(damage, f"{damage} It is the record of {name}. {remedy}")


def _going_on_without(store: Store, name: str) -> str:
    return f"To go on without the model, run `{store.command('models', 'remove', name)}`."


def _fault(store: Store, damage: Damage, otherwise: str) -> DamagedEvidence:
    return DamagedEvidence(damage, f"{damage} {store.remedy(damage, otherwise)}")


def _raise_first(store: Store, faults: Iterable[DamagedEvidence]) -> None:
    for fault in faults:
        if not (fault.mends_itself and fault.damage.restore) or store.is_read_only:
            raise DamagedStore(fault.message)
        fault.damage.restore()


class StoreFault(NamedTuple):
    what: str
    outcome: str  # What the cure does; with no cure, what the user can do.
    cure: Callable[[], object] | None = None
    corpus: str = ""  # One whose tables must then be made again.


def survey(store: Store) -> Iterator[StoreFault]:
    """Every fault in a store. It also gives a copy to whatever is whole and lacks one."""
    of_models = [fault for fault in record_faults(store) if fault.damage.key[0] == "models"]
    cells = (cell_faults(store, corpus) for corpus in store.tables.roots())
    by_path = {fault.damage.path: fault for fault in chain(of_models, *cells)}
    for damage, message in by_path.values():
        remedy = _RESTORED if damage.restore else message.removeprefix(f"{damage} ")
        corpus = damage.key[0] if damage.area == "tables" else ""
        yield StoreFault(str(damage), remedy, damage.restore, corpus)
    yield from _records(store)
    lost = {damage.key[-1] for damage, _ in by_path.values() if damage.area == "records"}
    yield from _tables(store, lost - Registry(store).by_id().keys())
    yield from _lost_decisions(store, "audit_history")
    yield from _answers(store)
    yield from _files(store)


def _records(store: Store) -> Iterator[StoreFault]:
    kinds = (kind for kind in store.records().inner_kinds() if kind != "models")
    for damage in chain(*map(store.damaged_records, kinds)):
        if damage.restore:
            yield StoreFault(str(damage), _RESTORED, damage.restore)
        elif damage.key[0] == "audit_history":
            yield _incurable(store, damage, _WITHOUT["audit_history"])
        elif damage.key[0] == "sign-offs":  # Without it, a drop from its model could pass.
            yield _incurable(store, damage, WITHOUT_SIGN_OFF)
        else:
            # Without the last suite, its last corpus alone would be judged.
            paths = children(damage.path.parent) if damage.key[0] == "home" else []
            paths = list(dict.fromkeys([damage.path, *paths]))
            cure = partial(_set_aside, store, *paths, *map(store.copies.of, paths))
            yield StoreFault(
                str(damage), "It is set aside, and what it recorded no longer counts.", cure
            )


def _tables(store: Store, lost: Collection[str]) -> Iterator[StoreFault]:
    for key in filter(None, store.tables.keys(())):
        damage = store.tables.examine(key)
        if damage is None:
            if not store.is_read_only:
                store.tables.renew_copy(key)
        elif not is_kept_table(key):
            cure = partial(store.tables.set_aside, key)
            yield StoreFault(str(damage), "Its table is set aside, to be made again.", cure, key[0])
        elif key[0] in KEPT_ROOTS and damage.restore:
            yield StoreFault(str(damage), _RESTORED, damage.restore)
        elif key[0] in KEPT_ROOTS:
            yield _incurable(store, damage, _WITHOUT.get(key[0], WITHOUT_VOTES))
        elif key[2] in lost:  # `cell_faults` needs its model's record.
            outcome = _RESTORED if damage.restore else "Put the record of its model back first."
            yield StoreFault(str(damage), outcome, damage.restore, key[0])


def _lost_decisions(store: Store, *kind: str) -> Iterator[StoreFault]:
    """The versions that an audit's history lists, and whose table has left no trace."""
    records = store.records(*kind)
    for version in (as_object(records.content("versions")) or {}).get("all", ()):
        key = (*kind, version["key"])
        if not any(store.tables.keys(key)):
            path = store.root.joinpath("tables", *map(file_name, key))
            yield _incurable(store, Damage(path, True, "tables", key), _WITHOUT[kind[0]])
    for inner in records.inner_kinds():
        yield from _lost_decisions(store, *kind, inner)


def _answers(store: Store) -> Iterator[StoreFault]:
    for log in chain(*map(children, children(store.root / "answers"))):
        paths = children(log)
        for path, content in zip(paths, contents(paths), strict=True):
            if as_object(content) is None:
                outcome = "It is set aside. Its replies are asked for again if they are needed."
                yield StoreFault(f"{path} is damaged.", outcome, partial(_set_aside, store, path))


def _files(store: Store) -> Iterator[StoreFault]:
    audits = (folder / "report.html" for folder in children(store.file("audits")))
    for page in (*children(store.file("reports")), *audits):
        if page.suffix == ".html" and content_of(page) is not None and not is_whole_page(page):
            outcome = "It is set aside, to be made again."
            cure = partial(_set_aside, store, page)
            yield StoreFault(f"{page} is damaged.", outcome, cure, page.stem)
    for folder in children(store.file("adapters")):
        bad = StoredAdapter(store, folder.name).damaged_files()
        if bad:
            outcome = "It is set aside. The adapter is trained again if it is needed."
            cure = partial(_set_aside, store, folder / RECORD, *bad)
            yield StoreFault(f"{bad[0]} is damaged or missing.", outcome, cure)


def _incurable(store: Store, damage: Damage, otherwise: str) -> StoreFault:
    return StoreFault(str(damage), store.remedy(damage, otherwise))


def _set_aside(store: Store, *paths: AnyPath) -> None:
    for path in paths:
        store.copies.set_aside(path)
