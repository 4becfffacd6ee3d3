"""The fingerprint under which a model's stored result may stand in for judging it again.

It covers more than a result depends on, since a stale result could be a wrong pass. Whatever
`gate/slices.py` or `gate/corpus.py` comes to read must be added here.
"""

import hashlib

import numpy as np
import pandas as pd
import scipy

from mmd3_assets.gate.corpus import Submission
from mmd3_assets.stats.evidence import Cell
from mmd3_assets.storage.hashing import fingerprint


def bases_of(submission: Submission, code_digest: str) -> dict[str, str]:
    """By model, a fingerprint of all that its result rests on, where one corpus is judged alone.

    Each takes in the one before it, since a verdict sets the baselines of later versions.
    """
    evidence = submission.evidence
    if evidence.saved:
        return {}
    basis = fingerprint(
        code_digest,
        [library.__version__ for library in (np, pd, scipy)],
        evidence.corpus.model_dump(mode="json"),
        hashlib.sha256(evidence.items.to_parquet(index=False)).hexdigest(),
        evidence.skipped.values.tolist(),
        # People's grades of any model's replies can show that the judge is unfair.
        [_about_model(submission, model) for model in evidence.graded_by_people],
        [(past.name, past.digest, past.version.model_dump(mode="json")) for past in evidence.past],
        submission.policy.model_dump(mode="json"),
        _about_model(submission, submission.policy.baseline),
    )
    bases = {}
    for model in evidence.versions:
        basis = fingerprint(basis, _about_model(submission, model))
        bases[model] = basis
    return bases


def _about_model(submission: Submission, model: str) -> object:
    evidence = submission.evidence
    return (
        evidence.version(model).model_dump(mode="json"),
        evidence.asked(model),
        [_cell_digest(cell) for cell in evidence.cells_of(model)],
        model in submission.signed_off,
        submission.holds.get(model),
    )


def _cell_digest(cell: Cell) -> str:
    """A cell's own digest, with what that leaves out: its other scores and its doubts."""
    digest = hashlib.sha256(cell.digest.encode())
    for array in (
        *cell.values.values(),
        cell.lacking,
        cell.unclear,
        cell.seen,
        *(cell.grading or ()),
    ):
        digest.update(array.tobytes())
    return digest.hexdigest()
