"""The models that a home knows. A record is stored under a model's id, and holds its name."""

import re
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, count
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from mmd3_assets.errors import InputError
from mmd3_assets.models.providers import PROVIDERS, parse_spec, provider_of, spec_provider
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.storage import Store
from mmd3_assets.storage.copies import CELL_TABLES, Damage
from mmd3_assets.storage.hashing import fingerprint, slug
from mmd3_assets.storage.records import as_object
from mmd3_assets.storage.tables import Manifest

_PARTITION_KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_+-]*(?:\.[A-Za-z0-9_+-]+)*")
_MAX_NAME_BYTES = 80
LAST_NAMES = "model_names"


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = store.records("models")
        # By id, the name and identity of each removed model, whose results wait for its return.
        self._retired = store.records("retired_models")
        # By id, the name that each last had. It says whose results these are if a record is lost.
        self._names = store.records(LAST_NAMES)

    def all(self) -> dict[str, ModelVersion]:
        """By name, oldest first."""
        versions = filter(None, map(self.with_id, self._records.names()))
        ordered = sorted(versions, key=lambda version: (version.registered_at, version.name))
        holders = {version.name: version.id for version in ordered}
        # A record that is put back from a backup may have a name that has since moved on.
        unique = (
            version if holders[version.name] == version.id else _called(version, f"@{version.id}")
            for version in ordered
        )
        return {version.name: version for version in unique}

    def by_id(self) -> dict[str, ModelVersion]:
        return {version.id: version for version in self.all().values()}

    def with_id(self, model_id: str) -> ModelVersion | None:
        """None also for a damaged record. Whatever gives a verdict looks at `damage` first."""
        if not 0 < len(model_id.encode()) <= 2 * _MAX_NAME_BYTES:
            return None
        return _parsed(model_id, self._records.content(model_id))

    def has(self, version: ModelVersion) -> bool:
        return self.with_id(version.id) is not None

    def damage(self) -> list[Damage]:
        return list(self._records.examine(lambda record: _as_version(record) is not None))

    def accounted_for(self) -> set[str]:
        """The ids of the models that are registered, or were removed on purpose."""
        return {*self._records.names(), *self._retired.names()}

    def add(self, version: ModelVersion) -> ModelVersion:
        """Register a version, or update the family of the one that is the same."""
        named = self.named(version)
        if self.with_id(named.id) != named:
            # Or a model would be registered anew, and lose its place among its family's versions.
            self._store.refuse((damage for damage in self.damage() if damage.restore), "")
            self.put(named)
        return named

    def put(self, version: ModelVersion) -> None:
        record = version.model_dump(mode="json", exclude_defaults=True, exclude={"id"})
        self._records.put(version.id, record)
        self._names.put(version.id, {"name": version.name})
        self._retired.delete(version.id)

    def last_name(self, model_id: str) -> str:
        """The name that goes with an id, also once its model is removed or its record is lost."""
        record = self._names.get(model_id) or self._retired.get(model_id) or {}
        return record.get("name", model_id)

    def succession(self, imported: ModelVersion) -> tuple[ModelVersion, ModelVersion]:
        """An import under its name from now on, and the version that takes its present one."""
        known = self.all()
        taken = {*known, *map(self.last_name, {*self._names.names(), *self._retired.names()})}

        def is_free(name: str) -> bool:
            return name not in taken and self._is_unused(partition_key(name))

        number = next(n for n in count(1) if is_free(f"{imported.name}@{n}"))
        earlier = _called(imported, f"@{number}").model_copy(update={"revision": str(number)})
        new_id = self._new_id(imported.name, [*known.values(), imported])
        later = {"id": new_id, "registered_at": _now(), "replaces_lost": False}
        return earlier, imported.model_copy(update=later)

    def line_of(self, version: ModelVersion) -> list[ModelVersion]:
        """The registered versions of its line, oldest first."""
        return [other for other in self.all().values() if other.line == version.line]

    def current(self, version: ModelVersion) -> ModelVersion:
        """A model that can drift, with the revision that it was last found to have."""
        provider = provider_of(version)
        line = self.line_of(version) if provider.can_drift(version) else []
        if provider.is_hosted:  # An alias starts anew with each date.
            line = [other for other in line if other.base_revision == version.base_revision]
        if not line:
            return version
        last = line[-1]
        is_edited = provider.runs_code and last.module_revision != version.module_revision
        if provider.can_drift(last) and not is_edited:
            return version.model_copy(
                update={"revision": last.revision, "edited_to": last.edited_to}
            )
        # A function that goes back to what it was is still later than all that it has been.
        has_gone_back = any(other.revision == version.revision for other in line)
        return self.successor(version) if has_gone_back else version

    def successor(self, version: ModelVersion) -> ModelVersion:
        """The next version of a model that has drifted. It is named, and not yet registered."""
        number = 1 + max(other.generation for other in (version, *self.line_of(version)))
        changes = {"revision": f"{version.base_revision}+{number}", "edited_to": "", "typed_as": ""}
        later = version.model_copy(update=changes | {"former_names": ()})
        stem = version.name.removesuffix(f"-{version.identity[:6]}")
        if stem != version.name:
            later = later.model_copy(update={"name": f"{stem}-{later.identity[:6]}"})
        return self.named(later)

    def named(self, version: ModelVersion, beside: Iterable[ModelVersion] = ()) -> ModelVersion:
        """The version as it is, or would be, registered after `beside`. Its name is only a wish."""
        known = {**self.all(), **{other.name: other for other in beside}}
        identity = version.identity
        for same in reversed(known.values()):
            if same.identity == identity:
                now_known = {"family": version.family or same.family, "classes": version.classes}
                return same.model_copy(update=now_known)
        name = self._free_name(version, known)
        holder = known.get(version.name)  # A renamed one has kept its family.
        inherited = holder.family if holder and holder.former_names else version.name
        model_id = self._former_id(name, identity) or self._new_id(name, known.values())
        return version.model_copy(
            update={
                "id": model_id,
                "name": name,
                "family": version.family or inherited or _free_family(version, known.values()),
                "registered_at": _now(),
                "replaces_lost": self._is_lost(model_id),
            }
        )

    def rename(self, version: ModelVersion, *, keeping: Collection[str]) -> None:
        """Give a registered model this version's name, unless its own is among `keeping`."""
        known, identity = self.all(), version.identity
        old = next((other for other in known.values() if other.identity == identity), None)
        if old is None or old.name in (version.name, f"{version.name}-{identity[:6]}", *keeping):
            return
        changes: dict[str, object] = {
            "name": self._free_name(version, known),
            "former_names": (*old.former_names, old.name),
            "typed_as": "",
        }
        holder = known.get(version.name)
        if holder and holder.spec == old.spec:  # A watch has found a later version, and named it.
            return
        if holder:  # It takes another's place, so it is judged as that one's next version.
            changes |= {"family": holder.family, "registered_at": _now()}
        self.put(old.model_copy(update=changes))

    def remove(self, model_id: str) -> None:
        """Take a model out. Its id and its name are kept for its return."""
        version = self.with_id(model_id)
        if version:
            self._retired.put(model_id, {"name": version.name, "identity": version.identity})
        elif self._retired.get(model_id) is None:  # Its record was lost, so nothing can return.
            self._retired.put(model_id, {"name": self.last_name(model_id), "identity": ""})
        self._records.delete(model_id)

    def withdraw(self, model_id: str) -> None:
        """Take back a registration. One without results on any corpus leaves no trace."""
        if any(stored_cells(self._store, model_id)):
            self.remove(model_id)
        else:
            self._names.delete(model_id)
            self._records.delete(model_id)

    def find(self, text: str) -> ModelVersion:
        """By name; else the newest version of a family or a spec; else by a name's first words."""
        known = self.all()
        if text in known:
            return known[text]
        wanted = _in_full(text).casefold()
        related = [
            version
            for version in known.values()
            if wanted in map(str.casefold, (version.name, version.family, version.spec))
        ] or [version for version in known.values() if text in version.former_names]
        if len({version.protocol.key for version in related}) == 1:
            return related[-1]
        begun = related or [
            version
            for version in known.values()
            if provider_of(version).is_asked
            if any(f"{name.casefold()}-".startswith(f"{wanted}-") for name in _findable_as(version))
        ]
        if len(begun) == 1:
            return begun[0]
        if begun:
            names = ", ".join(version.name for version in begun)
            raise InputError(f"{text} could mean several models. Choose one of: {names}.")
        self._store.refuse(self.damage(), "")
        listed = f"Its models: {', '.join(known)}." if known else "It has no models yet."
        raise InputError(f"This home has no model {text!r}. {listed}")

    def newest(self, text: str) -> ModelVersion:
        """As `find`, but a name that a user gave means the last version that was given it."""
        first = self.find(text)
        later = (v for v in self.all().values() if v.name == f"{text}-{v.identity[:6]}")
        return [first, *(v for v in later if v.family == first.family)][-1]

    def _former_id(self, name: str, identity: str) -> str:
        """The id of the same model before its removal, or of a lost one of this name; else ""."""
        retired = self._retired.all()
        same = [key for key, record in retired.items() if record["identity"] == identity]
        candidates = dict.fromkeys([*self._names.names(), partition_key(name)])
        lost = [key for key in candidates if self._was_called(key, name) and self._is_lost(key)]
        return next(chain((key for key in same if self._was_called(key, name)), lost, same), "")

    def _was_called(self, model_id: str, name: str) -> bool:
        # Where no name was noted, the id is still the one that the name gave it.
        return self.last_name(model_id) in (name, partition_key(name))

    def _new_id(self, name: str, known: Iterable[ModelVersion]) -> str:
        """An id that starts with the name, so that a person can find a model's files."""
        taken = {version.id for version in known}
        stem = partition_key(name)
        candidates = chain([stem], (f"{stem}~{number}" for number in count(2)))
        return next(key for key in candidates if key not in taken and self._is_unused(key))

    def _is_unused(self, model_id: str) -> bool:
        """Whether no model can have left results, sign-offs or votes under it."""
        return model_id not in self._retired.names() and not self._is_lost(model_id)

    def _is_lost(self, model_id: str) -> bool:
        """Whether results lie under an id that no record accounts for."""
        if self.with_id(model_id) or model_id in self._retired.names():
            return False
        return any(stored_cells(self._store, model_id))

    def _free_name(self, version: ModelVersion, known: dict[str, ModelVersion]) -> str:
        identity = version.identity
        if not version.name:
            return _usual_name(version)
        _check_name(version.name)
        is_kept = any(
            record.get("name", key) == version.name and record["identity"] not in ("", identity)
            for key, record in self._retired.all().items()
        )
        if version.name not in known and not is_kept:
            return version.name
        if not provider_of(version).is_asked:
            owner = known[version.name].spec if version.name in known else "a removed model"
            raise InputError(
                f"{version.name} is already the name of {owner}. "
                "Choose another name for the imported answers."
            )
        return f"{version.name}-{identity[:6]}"


def _in_full(text: str) -> str:
    """A folder's spec as it is registered, with an absolute path. Any other text stays."""
    provider = spec_provider(text)
    source = parse_spec(text).source if provider and provider.loads_folders else ""
    return f"{provider.kind}:{source}" if provider and PurePath(source).is_absolute() else text


def stored_cells(store: Store, model_id: str) -> Iterator[Manifest]:
    """All that a model has answered or learnt, in every corpus."""
    for corpus in store.tables.roots():
        for stage in CELL_TABLES:
            yield from list(store.tables.under((corpus, stage, model_id)))


def newest_versions(versions: Iterable[ModelVersion]) -> list[ModelVersion]:
    """Of versions in the order of their registration, each family's last under each protocol."""
    return list({(v.family, v.protocol.key, v.adapter): v for v in versions}.values())


def has_later_revision(version: ModelVersion, versions: Iterable[ModelVersion]) -> bool:
    """Whether the newest version of its spec is of another revision."""
    kin = (other for other in versions if other.spec == version.spec)
    newest = max([version, *kin], key=lambda other: other.registered_at)
    return newest.revision != version.revision


def is_unnamed(version: ModelVersion) -> bool:
    """Whether its name was made for it, since its user gave it none."""
    return version.name == _usual_name(version)


def tuned_name(untuned: ModelVersion) -> str:
    """The name for a model's tuned version, which follows its user's own. Empty if it has none."""
    name = untuned.name if untuned.protocol.tuning else f"{untuned.name}-tuned"
    return "" if is_unnamed(untuned) or len(name.encode()) > _MAX_NAME_BYTES else name


def partition_key(name: str) -> str:
    """A name as Dagster shows it: the name itself, unless it has a sign that Dagster cannot use."""
    return name if _PARTITION_KEY.fullmatch(name) else f"{_short(name)}-{fingerprint(name)[:6]}"


@lru_cache(maxsize=4096)
def _parsed(model_id: str, content: bytes | None) -> ModelVersion | None:
    """The version in a record's bytes. A command reads each record many times."""
    record = as_object(content)
    return _as_version(record | {"id": model_id}) if record else None


def _as_version(record: dict[str, Any]) -> ModelVersion | None:
    try:
        version = ModelVersion.model_validate(record)
    except ValidationError:
        return None
    return version if version.kind in PROVIDERS else None


def _called(version: ModelVersion, ending: str) -> ModelVersion:
    """The version once a later one has taken its name."""
    return version.model_copy(update={"name": version.name + ending, "gave_up": version.name})


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _free_family(version: ModelVersion, known: Collection[ModelVersion]) -> str:
    """runs/a/final and runs/b/final are not versions of each other."""
    stem = _stem(version)
    holders = {other.spec for other in known if other.family == stem}
    is_free = not holders or version.spec in holders
    return stem if is_free else f"{stem}-{fingerprint(version.spec)[:4]}"


def _findable_as(version: ModelVersion) -> tuple[str, ...]:
    """Its name. Nobody chose a tuned version's, so that also goes by its model's."""
    return (version.name, _usual_name(version)) if version.protocol.tuning else (version.name,)


def _usual_name(version: ModelVersion) -> str:
    return "-".join([_stem(version), *_protocol_words(version), version.identity[:6]])


def _stem(version: ModelVersion) -> str:
    return _short(PurePath(version.source).name)


def _short(text: str) -> str:
    return re.sub(r"\W*\.\W+|\W+\.", "-", slug(text))[:40].strip("-.") or "model"


def _protocol_words(version: ModelVersion) -> list[str]:
    protocol, provider = version.protocol, provider_of(version)
    words = [
        provider.kind if provider.only_selects else "",
        protocol.prompt if provider.takes_prompts(version) else "",
        "own" if protocol.candidates == "own" else "",
        "nf4" if protocol.quantisation == "nf4" else "",
        "adapter" if version.adapter else "",
        "tuned" if protocol.tuning else "",
    ]
    return [word for word in words if word]


def _check_name(name: str) -> None:
    if not name.isprintable() or name != name.strip() or len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(
            f"{name!r} cannot be a model's name: use one line of at most {_MAX_NAME_BYTES} "
            "characters, with no space at either end."
        )
