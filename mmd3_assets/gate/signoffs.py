"""A person's decision to ship on a review. It holds for those exact results, until it expires."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.frames import Columns, table, text
from mmd3_assets.gate.decisions import VERDICTS
from mmd3_assets.gate.verdicts import EXIT_CODES, worst_verdict
from mmd3_assets.hashing import fingerprint
from mmd3_assets.storage import Store

SIGNED_OFF = "signed-off"

STANDINGS: Columns = {
    **VERDICTS,
    **text("status"),  # The verdict, or signed-off.
    **text("signed_by signed_reason signed_on expires"),  # ISO dates; empty unless signed off.
    **text("sign_off_note"),  # One sentence on a sign-off that holds, expired or no longer fits.
}


@dataclass(frozen=True)
class SignOff:
    model: str
    fingerprint: str
    by: str
    reason: str
    signed_on: str  # ISO dates. It still holds on the day that it expires.
    expires: str


class SignOffs:
    """The sign-offs of one corpus. None is ever changed or removed."""

    def __init__(self, store: Store, corpus: str) -> None:
        self._records = store.records("sign-offs", corpus)

    def all(self) -> list[SignOff]:
        fields = SignOff.__dataclass_fields__
        return [
            SignOff(**{name: record[name] for name in fields})
            for record in self._records.all().values()
        ]

    def models(self) -> list[str]:
        return sorted({sign_off.model for sign_off in self.all()})

    def sign(
        self,
        verdicts: pd.DataFrame,
        model: str,
        *,
        by: str,
        reason: str,
        expires: date,
        today: date,
    ) -> SignOff:
        by, reason = " ".join(by.split()), " ".join(reason.split())
        if not by or not reason:
            raise InputError("A sign-off needs a person's name (--by) and a reason (--reason).")
        if expires < today:
            raise InputError(f"--expires {expires} is in the past; give {today} or a later date.")
        results = _reviewed_results(verdicts, model)
        sign_off = SignOff(model, results, by, reason, today.isoformat(), expires.isoformat())
        self._records.put(fingerprint(asdict(sign_off)), asdict(sign_off))
        return sign_off


def apply_sign_offs(
    verdicts: pd.DataFrame, sign_offs: Iterable[SignOff], today: date
) -> pd.DataFrame:
    """Where each model stands today: `verdicts` with the further columns of STANDINGS."""
    by_expiry = sorted(sign_offs, key=lambda sign_off: (sign_off.expires, sign_off.signed_on))
    rows = verdicts.to_dict("records")
    return table(({**row, **_standing(row, by_expiry, today)} for row in rows), STANDINGS)


def exit_code(standings: pd.DataFrame) -> int:
    """0, 3 or 4 for these models together. With no model, nothing passes."""
    return EXIT_CODES[worst_verdict(standings["status"].replace(SIGNED_OFF, "pass"))]


def _reviewed_results(verdicts: pd.DataFrame, model: str) -> str:
    rows = verdicts[verdicts["model"] == model]
    if rows.empty:
        known = ", ".join(verdicts["model"]) or "none"
        raise InputError(f"{model} has no results on this corpus. Models that do: {known}.")
    row = rows.iloc[0]
    if row["demonstration"]:
        raise InputError("Results on the sample corpus are no evidence, and cannot be signed off.")
    if row["verdict"] == "block":
        raise InputError(
            f"{model} is blocked, and only a review can be signed off. {row['reason']}"
        )
    if row["verdict"] == "pass":
        raise InputError(f"{model} passes the gate, so there is no review to sign off.")
    return row["fingerprint"]


def _standing(row: dict[str, Any], by_expiry: list[SignOff], today: date) -> dict[str, str]:
    unsigned = dict.fromkeys(STANDINGS.keys() - row.keys(), "") | {"status": row["verdict"]}
    given = [sign_off for sign_off in by_expiry if sign_off.model == row["model"]]
    if not given or row["verdict"] == "pass":
        return unsigned
    fitting = [sign_off for sign_off in given if sign_off.fingerprint == row["fingerprint"]]
    if not fitting or row["verdict"] != "review":
        note = f"The sign-off by {given[-1].by} was for other results or another policy."
        return unsigned | {"sign_off_note": note}
    last = fitting[-1]
    if last.expires < today.isoformat():
        return unsigned | {"sign_off_note": f"The sign-off by {last.by} expired on {last.expires}."}
    return {
        "status": SIGNED_OFF,
        "signed_by": last.by,
        "signed_reason": last.reason,
        "signed_on": last.signed_on,
        "expires": last.expires,
        "sign_off_note": f"Signed off by {last.by} until {last.expires}: {last.reason}",
    }
