"""What an output folder remembers of its last run: the policy, and which stores it had.

The policy is kept so that a later run without the flags gives the same verdict. A flag overrides
it, and so does a setting in mmd3.toml that has changed since the last run. The folder's own files
show when a whole store in it has gone.
"""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mmd3_assets.audit.history import FOLDER as HISTORY
from mmd3_assets.audit.history import AuditHistory, repair_of
from mmd3_assets.audit.inputs import DecisionsFile
from mmd3_assets.errors import DamagedStore, InputError
from mmd3_assets.files.reading import read_table
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings.section import with_options
from mmd3_assets.storage.atomic import AnyPath, content_of
from mmd3_assets.storage.records import as_object

SUMMARY = "audit.json"
_ANEW = "give the audit its flags again with --reset-policy, or choose another folder."
_SOURCE = "(file)"  # Among the remembered settings: where they came from.

KEPT_VOTES = "kept_votes.csv"
VOTE_STORE = "vote_store"


class RunInputs(NamedTuple):
    files: Sequence[DecisionsFile]
    settings: Mapping[str, Any]  # What [audit] in mmd3.toml set at the time.


class RememberedRun(NamedTuple):
    policy: AuditPolicy
    origin: RunInputs


class ChosenPolicy(NamedTuple):
    policy: AuditPolicy
    settings: Mapping[str, Any]
    kept: str  # A note on what only the folder asked for, or empty.
    changed: str  # A note on what differs from the last run, or empty.


def run_record(policy: AuditPolicy, folder: AnyPath, origin: RunInputs | None) -> dict[str, Any]:
    """What the summary keeps of a run. Paths are relative to the folder, so a project can move."""
    record: dict[str, Any] = {"policy": _values(policy, folder)}
    if origin and origin.files:
        files = [[_relative(path, folder), name] for path, name in origin.files]
        record |= {"file": files[0][0], "files": files, "settings": origin.settings}
    return record


def remembered_run(folder: Path) -> RememberedRun | None:
    path = folder / SUMMARY
    lost = (
        f"and held this folder's policy. `{repair_of(folder)}` restores it if it has a copy. "
        f"If not, {_ANEW}"
    )
    try:
        summary = json.loads(path.read_bytes())
        policy = AuditPolicy.model_validate(summary["policy"], context={"folder": folder.resolve()})
        named = summary.get("files", [])
        files = [DecisionsFile((folder.resolve() / file).resolve(), name) for file, name in named]
        return RememberedRun(policy, RunInputs(files, dict(summary.get("settings", {}))))
    except (FileNotFoundError, NotADirectoryError):
        if folder.is_dir() and AuditHistory.in_folder(folder).was_shown:
            raise InputError(f"{path} is missing, {lost}") from None
        return None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged, {lost}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = "does not hold a policy that this release can read"
        raise InputError(f"{path} {cause}. To go on, {_ANEW}") from error


def choose_policy(
    folder: Path, project: Settings, flags: Mapping[str, Any], *, reset: bool = False
) -> ChosenPolicy:
    settings = project.audit
    source = {_SOURCE: _relative(project._file or Path(), folder)}
    in_file = {
        name: value
        for name, value in _values(settings, folder).items()
        if name in settings.model_fields_set
    }
    fresh = _overridden(settings, flags)
    last = None if reset else remembered_run(folder)
    if last is None:
        return ChosenPolicy(fresh, in_file | source, "", "")
    was_in_file = last.origin.settings
    last_values = _values(last.policy, folder)
    edited = {name for name, value in in_file.items() if was_in_file.get(name) != value}
    if was_in_file.get(_SOURCE) == source[_SOURCE]:
        # A line that was deleted is an edit too. A run from another folder just does not see it.
        for name, value in last_values.items():
            if name in was_in_file and name not in in_file and was_in_file[name] == value:
                edited.add(name)
        remembered = in_file | source
    elif in_file:
        remembered = {**was_in_file, **in_file, **source}
    else:
        remembered = dict(was_in_file)
    policy = _overridden(with_options(last.policy, settings.model_dump(include=edited)), flags)
    values = _values(policy, folder)
    kept = _kept_note(folder, values, _values(fresh, folder))
    return ChosenPolicy(policy, remembered, kept, _changed_note(folder, values, last_values, flags))


def _kept_note(folder: Path, values: Mapping[str, Any], unaided: Mapping[str, Any]) -> str:
    kept = [f"{name} = {_shown(value)}" for name, value in values.items() if value != unaided[name]]
    if not kept:
        return ""
    return (
        f"Policy kept from the last run in {folder}: {', '.join(kept)}. "
        "Pass --reset-policy to forget it."
    )


def _changed_note(
    folder: Path, values: Mapping[str, Any], before: Mapping[str, Any], flags: Mapping[str, Any]
) -> str:
    changes = []
    for name, value in values.items():
        if value != before[name]:
            where = " (in mmd3.toml)" if flags.get(name, {}) == {} else ""
            changes.append(f"{name} from {_shown(before[name])} to {_shown(value)}{where}")
    return f"This run changes the policy of {folder}: {', '.join(changes)}." if changes else ""


def _overridden(policy: AuditPolicy, flags: Mapping[str, Any]) -> AuditPolicy:
    """The policy under these flags. One for a column or a part of the support leaves the others."""
    values = policy.model_dump()
    merged = {
        name: values[name] | flag if isinstance(flag, dict) else flag
        for name, flag in flags.items()
    }
    return with_options(policy, merged)


def _values(policy: AuditPolicy, folder: AnyPath) -> dict[str, Any]:
    values = policy.model_dump(mode="json", include=set(AuditPolicy.model_fields))
    if policy.baseline:
        values["baseline"] = _relative(policy.baseline, folder)
    return values


def _relative(path: Path, folder: AnyPath) -> str:
    if not isinstance(folder, Path):
        return str(path)
    return os.path.relpath(path.resolve(), folder.resolve())


def _shown(value: object) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def require_history(folder: Path, history: AuditHistory) -> None:
    """Refuse a folder that has lost its history. A summary with a status was made with one."""
    summary = as_object(content_of(folder / SUMMARY)) if folder.is_dir() else None
    if "status" in (summary or {}) and not history.versions():
        raise DamagedStore(
            f"{folder / HISTORY} has lost the earlier decisions, so a drop from them would not "
            "show. Put it back from a backup, or start anew in another --output folder."
        )


def require_votes(folder: Path, count: int, reviews: Sequence[Path] = ()) -> None:
    """Refuse a folder whose store, with `count` votes, has fewer than its table of kept votes."""
    path = folder / KEPT_VOTES
    if not path.is_file() or path.read_bytes().count(b"\n") <= count + 1:
        return
    with suppress(InputError):
        is_restoring = path.resolve() in {review.resolve() for review in reviews}
        if not is_restoring and len(read_table(path, required=["id", "label"]).rows) > count:
            raise DamagedStore(
                f"{folder / VOTE_STORE} has lost votes that {KEPT_VOTES} still has. Audit again "
                f"with --reviews {shlex.quote(str(path))}, or delete that file to go without them."
            )
