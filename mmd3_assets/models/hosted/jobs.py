"""Batches and tuning jobs at a provider, and the files that hold users' text for them.

A job is paid for when it is created, so it is created only once. The uploaded file's id is stored
before that. Whoever cannot tell whether the creation went through, after a kill or a lost reply,
looks for a job on that file first.

A job's record names its upload before that is sent, so the file is found even if its id never
came back. A file that is no longer needed has a record of its own until the provider has deleted
it, so a deletion that fails is tried again.
"""

import logging
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from urllib.parse import quote

from mmd3_assets.models.hosted.api import Api, Json, T, id_of
from mmd3_assets.models.hosted.faults import ApiFault, one_line
from mmd3_assets.process.interrupts import pause
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records

logger = logging.getLogger(__name__)

_ENDED = ("completed", "succeeded", "failed", "expired", "cancelled")

LONGEST_PROCESSING_SECONDS = 1800
_LONGEST_POLL_SECONDS = 5
# These are Azure's. "uploaded" is not among them, as some hosts never say anything else.
_UNFINISHED = ("pending", "running")
_UNUSABLE = ("error", "deleting", "deleted")


@dataclass(frozen=True)
class Jobs:
    api: Api
    path: str
    file_field: str

    def find(self, file_id: str) -> str:
        """The id of the job on this file, or ""."""
        return self.api.patiently(lambda: self._find(file_id))

    def create(self, file_id: str, fields: Json) -> str:
        """Create a job on a file that has none."""
        body = {self.file_field: file_id, **fields}
        return _only_once(
            self.api, lambda: id_of(self.api.post(self.path, body)), lambda: self.find(file_id)
        )

    def wait(self, job_id: str) -> Json:
        """The job, once it has ended."""
        path = f"{self.path}/{quote(job_id, safe='')}"
        last_state = ""
        while True:
            job = self.api.patiently(lambda: self.api.get(path))
            if job.get("status") in _ENDED:
                return job
            state = self.api.address.scrub(f"{job_id} is {job.get('status')}")
            if state != last_state:
                logger.info("%s. You can stop now: the same command picks it up again.", state)
            last_state = state
            pause(self.api.endpoint.poll_seconds)

    def _find(self, file_id: str) -> str:
        jobs = self.api.listing(self.path)
        return next((id_of(job) for job in jobs if job.get(self.file_field) == file_id), "")


class ProviderFiles:
    def __init__(self, api: Api, store: Store) -> None:
        self._api = api
        # Another key may be another account's, which would say that the file is gone.
        account = fingerprint(api.address.shown, api.address.key_variable)
        self._unneeded = store.records("unneeded-files", account)

    def upload(self, content: bytes, purpose: str, jobs: Records, job: str, record: Json) -> str:
        """The id of a file that is ready for a job. The job's record is told of each step."""
        name = record["upload"] = f"mmd3-{uuid.uuid4().hex}.jsonl"
        jobs.put(job, record)
        try:
            file = _only_once(
                self._api,
                lambda: self._api.upload(name, content, purpose),
                lambda: next(iter(self._named(name)), None),
            )
            record["file"] = id_of(file)
            jobs.put(job, record)
            self._wait_until_processed(file)
        except ApiFault as fault:
            if fault.may_pass:  # The next run finds the record, and clears up.
                raise
            if "file" in record:
                self.abandon(jobs, job, record)
            else:
                jobs.delete(job)
            raise
        return id_of(file)

    def abandon(self, jobs: Records, job: str, record: Json) -> None:
        """Delete the record and the upload of a job that gives nothing."""
        self.release(record)
        jobs.delete(job)
        self.delete_released()

    def release(self, job_record: Json, result_ids: Iterable[str] = ()) -> None:
        """Note that a job's upload, and these files of its results, are to be deleted."""
        if "file" in job_record:
            self._unneeded.put(job_record["file"], {"is_name": False})
        else:
            self._unneeded.put(job_record["upload"], {"is_name": True})
        for file_id in result_ids:
            self._unneeded.put(file_id, {"is_name": False})

    def delete_released(self, *, patiently: bool = True) -> None:
        """Delete what this or an earlier run released. A failure stops no work."""
        last_fault = None
        for file, record in self._unneeded.all().items():
            delete = partial(self._delete, file, is_name=record["is_name"])
            try:
                if patiently:
                    self._api.patiently(delete)
                else:
                    delete()
            except ApiFault as fault:
                last_fault = fault
                if fault.may_pass:
                    break
            else:
                self._unneeded.delete(file)
        if last_fault:
            logger.warning(
                "%s has not deleted these files (%s), so the next run tries again: %s",
                self._api.address.shown,
                last_fault.message,
                one_line(", ".join(self._unneeded.names()), self._api.address),
            )

    def _wait_until_processed(self, file: Json) -> None:
        """Wait until the provider has read the file through. Azure refuses a job before that."""
        deadline = time.monotonic() + LONGEST_PROCESSING_SECONDS
        look = partial(self._api.get, _path(id_of(file)))
        while file.get("status") in _UNFINISHED:
            if time.monotonic() > deadline:
                raise ApiFault("passing", f"the upload is still {file['status']}")
            pause(min(self._api.endpoint.poll_seconds, _LONGEST_POLL_SECONDS))
            file = self._api.patiently(look)
        if file.get("status") in _UNUSABLE:
            cause = one_line(str(file.get("status_details") or file["status"]), self._api.address)
            raise ApiFault("rejected", f"the upload could not be processed: {cause}")

    def _delete(self, file: str, *, is_name: bool) -> None:
        file_ids = map(id_of, self._named(file)) if is_name else [file]
        for file_id in file_ids:
            try:
                self._api.delete(_path(file_id))
            except ApiFault as fault:
                if fault.status not in (404, 410):  # With those, it is gone already.
                    raise

    def _named(self, name: str) -> list[Json]:
        try:
            return [file for file in self._api.listing("/files") if file.get("filename") == name]
        except ApiFault as fault:
            if fault.kind != "not_found":
                raise
            return []  # The host does not list its files.


def _only_once(api: Api, make: Callable[[], T], find: Callable[[], T | None]) -> T:
    """Make something through passing faults. A try whose reply was lost makes no second one."""
    tries = count()
    return api.patiently(lambda: (find() if next(tries) else None) or make())


def _path(file_id: str) -> str:
    return f"/files/{quote(file_id, safe='')}"
