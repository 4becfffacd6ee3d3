"""What an audit has seen before: earlier decisions to compare with, and sign-offs."""

import hashlib
import io
import shlex
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import NONE, Codes
from mmd3_assets.gate.baselines import Earlier
from mmd3_assets.gate.signoffs import Signature, SignOffs, require_review
from mmd3_assets.reviews.votes import id_stems, positions_in
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.store import REPAIR

AUDITS = "audits"  # In a home's store, before the NAME of an [audits.NAME].
FOLDER = "history"  # In an audit's output folder.
_KEPT = 4  # Versions, beside those that serve as baselines.
_KIND = "audit_history"


@dataclass(frozen=True)
class AuditedVersion:
    """One model's decisions, as they were last audited."""

    key: str  # Of its rows and what the model said, so that new votes make no new version.
    name: str
    verdict: str
    reason: str
    regressed: bool
    fingerprint: str  # Of the results and the policy; a sign-off is bound to it.
    terms: str  # Of the settings under which it was checked for a regression.
    labelled: int
    is_cutoff_picked: bool = False  # After another had failed on the same probabilities.


def repair_of(folder: Path) -> str:
    return f"{REPAIR} --audit {shlex.quote(str(folder))}"


def outcomes_of(audited: AuditRows) -> pd.DataFrame:
    """All that a later comparison needs, by id. It holds no message."""
    rows = audited.source.rows
    labels = audited.labels.names
    outcomes = rows.reindex(columns=["id", "cluster", "pair_id"], fill_value="").assign(
        audit_slice=named(audited.slice_names, audited.slice),
        reviewed=named(labels, audited.truth),
        proposed=named(labels, audited.proposed),
        predicted=named(labels, audited.predicted),
        confidence=audited.confidence,
    )
    if audited.score is not None:
        outcomes["score"] = audited.score
    if audited.probability is not None:
        outcomes["probability"] = audited.probability
    if audited.is_speech:
        outcomes[["errors", "words"]] = rows[["errors", "words"]]
    outcomes = outcomes.sort_values("id", ignore_index=True)
    if audited.is_speech:  # Read sentences are their own pair ids.
        outcomes[["cluster", "pair_id"]] = outcomes[["cluster", "pair_id"]].apply(numbered)
    return outcomes


def numbered(names: pd.Series) -> pd.Series:
    """A number in place of each name that is not empty."""
    return pd.Series(pd.factorize(names)[0], names.index).astype("str").where(names != "", "")


def same_rows(known: pd.Series, ids: pd.Series) -> Codes:
    """Where each id of one version is among those of another, or NONE.

    A spreadsheet saves the id 007 as 7, and pandas may save it as 7.0.
    """
    places = positions_in(known, ids)
    if (places != NONE).all():
        return places
    stems = id_stems(known), id_stems(ids)
    return positions_in(*stems) if all(side.is_unique for side in stems) else places


def regression_terms(policy: AuditPolicy) -> str:
    terms = {"allowed_regression", "metrics", "labels", "support"}
    if policy.score_column or policy.score_range:
        terms |= {"score_column", "score_range"}
    return fingerprint(policy.model_dump(mode="json", include=terms), bool(policy.baseline))


def digest_of(rows: pd.DataFrame) -> str:
    written = io.BytesIO()
    pyarrow.csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), written)
    return hashlib.sha256(written.getbuffer()).hexdigest()


class AuditHistory:
    def __init__(self, store: Store, *name: str) -> None:
        self._store = store
        self._tables = store.tables
        self._name = name
        self._records = store.records(_KIND, *name)
        self.sign_offs = SignOffs(store, _KIND, *name)
        self.location = store.root

    @classmethod
    def in_folder(cls, folder: Path) -> "AuditHistory":
        history = cls(Store(folder / FOLDER, create=False, repair=repair_of(folder)))
        history.require_whole()
        return history

    def require_whole(self) -> None:
        store = self._store
        key = (_KIND, *self._name)
        damage = chain(
            store.damaged_records(*key),
            store.damaged_records("sign-offs", *key),
            store.damaged_tables(*key),
        )
        store.refuse(damage, "Or start anew, with another output folder or name for the audit.")

    @property
    def was_shown(self) -> bool:
        """Whether an audit has ever got as far as writing all of its outputs."""
        return self._records.get("shown") is not None

    def note_shown(self) -> None:
        if not self.was_shown:
            self._records.put("shown", {})

    def versions(self) -> list[AuditedVersion]:
        """The kept versions, oldest first."""
        record = self._records.get("versions") or {}
        return [AuditedVersion(**fields) for fields in record.get("all", [])]

    def latest(self) -> AuditedVersion | None:
        return next(reversed(self.versions()), None)

    def earlier(self, key: str) -> list[tuple[AuditedVersion, Earlier]]:
        """All but these very decisions, newest first."""
        signed = self.sign_offs.models()
        return [
            (old, Earlier(old.key, old.verdict, old.regressed, old.key in signed))
            for old in reversed(self.versions())
            if old.key != key
        ]

    def name_for(self, key: str, file_name: str) -> str:
        names = {version.key: version.name for version in self.versions()}
        if key in names:
            return names[key]
        name = f"{file_name} of {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
        further = (f"{name} ({number})" for number in count(2))
        return next(free for free in chain([name], further) if free not in names.values())

    def outcomes(self, version: AuditedVersion) -> pd.DataFrame:
        manifest = self._tables.manifest((_KIND, *self._name, version.key))
        if manifest is None:
            raise InputError(f"{self.location} has lost {version.name}. Use a new output folder.")
        return self._tables.read(manifest)

    def record(
        self, version: AuditedVersion, outcomes: pd.DataFrame, needed: Collection[str]
    ) -> None:
        self._tables.write((_KIND, *self._name, version.key), {"rows": outcomes}, inputs="")
        versions = [old for old in self.versions() if old.key != version.key] + [version]
        # The largest stays, so that a run of small trials cannot push it out.
        largest = max(reversed(versions), key=lambda old: (not old.regressed, old.labelled))
        # So do the baselines of those, which a trial on other rows does not need.
        needs = (self._records.get("versions") or {}).get("needs", {}) | {version.key: [*needed]}
        needs = {old.key: needs.get(old.key, []) for old in (*versions[-_KEPT:], largest)}
        kept = set(chain(needs, *needs.values()))
        listed = [asdict(old) for old in versions if old.key in kept]
        self._records.put("versions", {"all": listed, "needs": needs})
        for old in versions:
            if old.key not in kept:
                self._tables.remove((_KIND, *self._name, old.key))

    def sign(self, seen: AuditedVersion | None, signature: Signature) -> None:
        """Sign the latest version off. `seen` is the one shown before the audit ran again."""
        latest = self.latest()
        if seen is None or latest is None or seen.fingerprint != latest.fingerprint:
            raise InputError(
                "The audit's results are not those that it last showed. Read its new report, and "
                "sign again."
            )
        require_review("The audit", latest.verdict, latest.reason)
        self.sign_offs.add(latest.key, latest.fingerprint, signature)
