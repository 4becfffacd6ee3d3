"""Fine-tuning on a host that still offers it. A job is paid for once, however often it is asked."""

import hashlib
import json
from collections.abc import Sequence

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Request
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import Api, Json
from mmd3_assets.models.hosted.chat import Chat
from mmd3_assets.models.hosted.faults import ApiFault, one_line
from mmd3_assets.models.hosted.jobs import Jobs, ProviderFiles
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records

EPOCHS = 5


class TuningRefused(WorkError):
    """The host does not tune this model for this account. Nothing was paid."""


def tune_hosted(
    version: ModelVersion,
    endpoint: Endpoint,
    store: Store,
    examples: Sequence[tuple[Request, str]],
    seed: int = 0,
) -> str:
    """Tune on requests and their answers, and return the tuned model's name at the endpoint."""
    settings = version.protocol.request
    address = Address(endpoint, settings.secret_headers)
    content = _training_file(Chat(version, endpoint, address), examples)
    method = {"type": "supervised", "supervised": {"hyperparameters": {"n_epochs": EPOCHS}}}
    fields = {"model": version.source, "seed": seed, "method": method}
    # The revision is left out, so that a dated re-evaluation does not buy another tuning.
    name = fingerprint(address.shown, fields, hashlib.sha256(content).hexdigest())
    records = store.records("tuning-jobs")
    record = records.get(name) or {}
    if "model" in record:
        return str(record["model"])
    with Api(endpoint, address, settings.headers) as api:
        jobs = Jobs(api, "/fine_tuning/jobs", "training_file")
        files = ProviderFiles(api, store)
        try:
            if "id" not in record:
                record = _submit(jobs, files, records, name, content, fields)
            job = jobs.wait(record["id"])
        except ApiFault as fault:
            raise fault.stop(address) from None
        if not job.get("fine_tuned_model"):
            files.abandon(records, name, record)
            raise _ended_without_a_model(job, address)
        files.release(record)
        record["model"] = address.scrub_answer(job["fine_tuned_model"])
        records.put(name, record)
        files.delete_released()
    return str(record["model"])


def _training_file(chat: Chat, examples: Sequence[tuple[Request, str]]) -> bytes:
    chats = (
        [*chat.messages(request), {"role": "assistant", "content": answer}]
        for request, answer in examples
    )
    return "".join(json.dumps({"messages": messages}) + "\n" for messages in chats).encode()


def _submit(
    jobs: Jobs, files: ProviderFiles, records: Records, name: str, content: bytes, fields: Json
) -> Json:
    record = records.get(name) or {}
    job_id = jobs.find(record["file"]) if "file" in record else ""
    if not job_id:
        if record:
            files.abandon(records, name, record)
        record = {}
        try:
            job_id = jobs.create(files.upload(content, "fine-tune", records, name, record), fields)
        except ApiFault as fault:
            is_refusal = fault.kind in ("rejected", "not_found") or fault.status == 403
            is_uploaded = records.get(name) is not None and "file" in record
            if is_uploaded and (is_refusal or fault.kind == "empty_account"):
                files.abandon(records, name, record)
            if not is_refusal:
                raise
            raise TuningRefused(
                f"{jobs.api.address.shown} will not tune {fields['model']} ({fault.message}). "
                "OpenAI closed self-serve fine-tuning on 2026-12-15, and few other hosts offer "
                "it. Tune an open model instead, by naming an hf: model."
            ) from None
    record["id"] = job_id
    records.put(name, record)
    return record


def _ended_without_a_model(job: Json, address: Address) -> WorkError:
    cause = (job.get("error") or {}).get("message") or "no cause was given"
    ending = one_line(f"Tuning job {job.get('id')} ended as {job['status']} ({cause})", address)
    return WorkError(f"{ending}. Running again starts a new job.")
