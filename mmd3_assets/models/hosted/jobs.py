"""Batches and tuning jobs: work that is paid for when it is created, so created only once.

The uploaded file's id is stored before the job is created. Whoever cannot tell whether the
creation went through, after a kill or a lost reply, looks for a job on that file first.
"""

import logging
from dataclasses import dataclass
from urllib.parse import quote

from mmd3_assets.models.hosted.api import Api, Json, id_of
from mmd3_assets.side_by_side import pause

logger = logging.getLogger(__name__)

_ENDED = ("completed", "succeeded", "failed", "expired", "cancelled")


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
        tried = False

        def create_unless_created() -> str:
            nonlocal tried
            job_id = self.find(file_id) if tried else ""
            tried = True
            return job_id or id_of(self.api.post(self.path, {self.file_field: file_id, **fields}))

        return self.api.patiently(create_unless_created)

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
