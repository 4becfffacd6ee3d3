"""A verdict may come only from whole evidence. Other tables are made again when they are due."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from mmd3_assets.errors import DamagedStore
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.import_versions import UNFINISHED, ImportedTable, finish_imports
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import file_name
from mmd3_assets.storage.copies import CELL_TABLES, Damage

WITHOUT_SIGN_OFF = (
    "Or delete it and its copy. What it approved is then no baseline, so name one with --baseline."
)


class Fault(NamedTuple):
    damage: Damage
    message: str

    @property
    def mends_itself(self) -> bool:
        """A cell of answers is derived from stored replies, so nothing about it is news."""
        area, key = self.damage.area, self.damage.key
        is_derived = area == "tables" and key[1] in CELL_TABLES and key[1] != ImportedTable.name
        return is_derived and self.damage.restore is not None


def require_whole(store: Store, corpora: Iterable[str], *, with_parts: bool = True) -> None:
    """Refuse damaged evidence on these corpora, after finishing any import that was stopped."""
    store.refuse(store.damaged_tables(UNFINISHED), "Or delete its folder, and import again.")
    _raise_first(store, record_faults(store))
    finish_imports(store)
    cells = (cell_faults(store, corpus, with_parts=with_parts) for corpus in corpora)
    _raise_first(store, chain(*cells))


def require_model_whole(store: Store, model_id: str, *, is_replaced: bool = False) -> None:
    """Refuse to add to a model's damaged results. Replacing them is the remedy for a loss."""
    cells = (cell_faults(store, corpus, model_id) for corpus in store.tables.roots())
    faults = chain((f for f in record_faults(store) if f.damage.key[-1] == model_id), *cells)
    _raise_first(store, (fault for fault in faults if fault.damage.restore or not is_replaced))


def lost_models(store: Store) -> dict[str, str]:
    """The ids of the models whose record is damaged or missing, each with what to do about it."""
    cells = (cell_faults(store, corpus, with_parts=False) for corpus in store.tables.roots())
    faults = (f for f in chain(record_faults(store), *cells) if f.damage.area == "records")
    return {f.damage.key[1]: f.message for f in faults if f.damage.key[0] == "models"}


def record_faults(store: Store) -> Iterator[Fault]:
    for damage in Registry(store).damage():
        yield _fault(store, damage, _without_record(damage.key[-1]))
    for damage in store.damaged_records("retired_models"):
        yield _fault(store, damage, f"Or set it aside with `{store.repair}`.")
    for damage in store.damaged_records("sign-offs"):
        yield _fault(store, damage, WITHOUT_SIGN_OFF)


def cell_faults(store: Store, corpus: str, *model: str, with_parts: bool = True) -> Iterator[Fault]:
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


def _cell_fault(store: Store, damage: Damage, version: ModelVersion) -> Fault:
    corpus, stage, *cell = damage.key
    name = shlex.quote(version.name)
    remedy = ""
    if provider_of(version).is_asked:
        tune = "" if stage == "predictions" else " --tune"
        remedy = f"Or run `mmd3 run --model {name}{tune}` as before, which reuses replies. "
    else:
        imported = store.tables.manifest((corpus, ImportedTable.name, *cell))
        if imported and stage != ImportedTable.name and not damage.restore:
            damage = replace(damage, restore=partial(store.tables.remove, damage.key))
        if not version.gave_up:
            remedy = f"Or import its answers again, with `--model {name} --replace`. "
    return _fault(store, damage, remedy + _going_on_without(version.name))


def _vanished(store: Store, corpus: str, versions: Mapping[str, ModelVersion]) -> Iterator[Fault]:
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
            yield _fault(store, damage, f"{again} {_going_on_without(version.name)}")


def _has_traces(store: Store, corpus: str, stage: str, *cell: str) -> bool:
    """Of the cell, or of the imported answers from which it is made again."""
    stages = (stage, ImportedTable.name)
    return any(any(store.tables.keys((corpus, name, *cell))) for name in stages)


def _orphan(store: Store, key: tuple[str, ...]) -> Iterator[Fault]:
    if key[2] not in Registry(store).accounted_for() and store.tables.manifest(key):
        yield from _missing_record(store, key[2])


def _missing_record(store: Store, model_id: str) -> Iterator[Fault]:
    path = store.root / "records" / "models" / f"{file_name(model_id)}.json"
    if not store.copies.of(path).exists():  # Otherwise it is among the records' faults.
        damage = Damage(path, True, "records", ("models", model_id))
        yield _fault(store, damage, _without_record(model_id))


def _without_record(name: str) -> str:
    again = (
        "Or add it again, or import it with --replace. Its place among its versions stays lost, "
        "so its corpora then give no pass until you accept that."
    )
    return f"{again} {_going_on_without(name)}"


def _going_on_without(name: str) -> str:
    return f"To go on without the model, run `mmd3 models remove {shlex.quote(name)}`."


def _fault(store: Store, damage: Damage, otherwise: str) -> Fault:
    return Fault(damage, f"{damage} {store.remedy(damage, otherwise)}")


def _raise_first(store: Store, faults: Iterable[Fault]) -> None:
    for fault in faults:
        if not (fault.mends_itself and fault.damage.restore) or store.is_read_only:
            raise DamagedStore(fault.message)
        fault.damage.restore()
