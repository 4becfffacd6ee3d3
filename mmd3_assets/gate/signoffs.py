"""A person's decision to ship on a review. It holds for those exact results, until it expires."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.frames import Columns, grouped, table, text
from mmd3_assets.gate.decisions import VERDICTS
from mmd3_assets.gate.verdicts import EXIT_CODES, worst_verdict
from mmd3_assets.hashing import fingerprint
from mmd3_assets.storage import Store

SIGNED_OFF = "signed-off"
SUITES = "_suites"  # Where a corpus's name would stand in the store. None starts like this.

STANDINGS: Columns = {
    **VERDICTS,
    **text("status"),  # The verdict, or signed-off.
    **text("signed_by signed_reason signed_on expires"),  # ISO dates; empty unless signed off.
    **text("sign_off_note"),  # One sentence on a sign-off that holds, expired or no longer fits.
}


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    expires: date
    today: date

    def __post_init__(self) -> None:
        if not self.by.strip() or not self.reason.strip():
            raise InputError("A sign-off needs a person's name (--by) and a reason (--reason).")
        if self.expires < self.today:
            raise InputError(
                f"--expires {self.expires} is in the past; give {self.today} or a later date."
            )


@dataclass(frozen=True)
class SignOff:
    model: str
    fingerprint: str
    by: str
    reason: str
    signed_on: str  # ISO dates. It still holds on the day that it expires.
    expires: str
    flags: str = ""  # Those that made its policy differ from the settings'.


class SignOffs:
    """The sign-offs of one corpus, suite or audit. None is ever overwritten or removed."""

    def __init__(self, store: Store, *name: str) -> None:
        self._records = store.records("sign-offs", *name)

    def all(self) -> list[SignOff]:
        fields = SignOff.__dataclass_fields__
        return [
            SignOff(**{name: record[name] for name in fields if name in record})
            for record in self._records.all().values()
        ]

    def models(self) -> list[str]:
        return sorted({sign_off.model for sign_off in self.all()})

    def sign(
        self, verdicts: pd.DataFrame, model: str, signature: Signature, *, flags: str = ""
    ) -> SignOff:
        rows = verdicts[verdicts["model"] == model]
        if rows.empty:
            known = ", ".join(verdicts["model"]) or "none"
            raise InputError(f"{model} has no results on this corpus. Models that do: {known}.")
        row = rows.iloc[0]
        if row["demonstration"]:
            raise InputError(
                "Results on the sample corpus are no evidence, and cannot be signed off."
            )
        require_review(model, row["verdict"], row["reason"])
        return self.add(model, row["fingerprint"], signature, flags)

    def add(self, model: str, results: str, signature: Signature, flags: str = "") -> SignOff:
        by, reason = (" ".join(words.split()) for words in (signature.by, signature.reason))
        dates = signature.today.isoformat(), signature.expires.isoformat()
        sign_off = SignOff(model, results, by, reason, *dates, flags)
        self._records.put(fingerprint(asdict(sign_off)), asdict(sign_off))
        return sign_off

    def follow(self, model: str, new_name: str) -> None:
        """They stay with the version that they were given for."""
        for name, record in self._records.all().items():
            if record["model"] == model:
                moved = record | {"model": new_name}
                self._records.put(fingerprint(moved), moved)
                self._records.delete(name)


def apply_sign_offs(
    verdicts: pd.DataFrame, sign_offs: Iterable[SignOff], today: date
) -> pd.DataFrame:
    """Where each model stands today: `verdicts` with the further columns of STANDINGS."""
    by_model = grouped(sign_offs, lambda sign_off: sign_off.model)
    rows = (
        row | standing(row["verdict"], row["fingerprint"], by_model.get(row["model"], []), today)
        for row in verdicts.to_dict("records")
    )
    return table(rows, STANDINGS)


def with_standings(decisions: pd.DataFrame, standings: pd.DataFrame) -> pd.DataFrame:
    """Each slice beside where its model stands, so that the table alone gives the gate's answer."""
    models = standings.set_index("model").loc[decisions["model"]].set_axis(decisions.index)
    is_signed = (models["status"] == SIGNED_OFF) & (decisions["verdict"] == "review")
    return decisions.assign(
        status=decisions["verdict"].mask(is_signed, SIGNED_OFF),
        model_status=models["status"],
        **{name: models[name] for name in ("baseline", "compared", "sign_off_note")},
    )


def exit_code(status: str) -> int:
    return EXIT_CODES[worst_verdict(["pass" if status == SIGNED_OFF else status])]


def require_review(name: str, verdict: str, reason: str) -> None:
    if verdict == "block":
        raise InputError(f"{name} is blocked, and only a review can be signed off. {reason}")
    if verdict == "pass":
        raise InputError(f"{name} passes the gate, so there is no review to sign off.")


def standing(
    verdict: str, results: str, sign_offs: Iterable[SignOff], today: date
) -> dict[str, str]:
    """The further columns of STANDINGS, for one model or audit with its own sign-offs."""
    unsigned = dict.fromkeys(STANDINGS.keys() - VERDICTS.keys(), "") | {"status": verdict}
    given = sorted(sign_offs, key=lambda sign_off: (sign_off.expires, sign_off.signed_on))
    if not given or verdict == "pass":
        return unsigned
    fitting = [sign_off for sign_off in given if sign_off.fingerprint == results]
    if not fitting or verdict != "review":
        note = f"The sign-off by {given[-1].by} was for other results or another policy."
        note += f" It was given under {given[-1].flags}." if given[-1].flags else ""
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
