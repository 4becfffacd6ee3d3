"""A person's decision to ship on a review. It holds for those exact results, until it expires."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date

from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.result import Result, SignOff
from mmd3_assets.models.registry import Registry
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

SUITES = "_suites"  # Where a corpus's name would stand in the store. None starts like this.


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

    def sign(self, result: Result, reason: str, signature: Signature, flags: str = "") -> SignOff:
        """Sign off a review, and refuse any other verdict. `reason` is that of the verdict."""
        if result.is_demonstration:
            raise InputError(
                "Results on the sample corpus are no evidence, and cannot be signed off."
            )
        require_review(result.model, result.verdict, reason)
        return self.add(result.model, result.fingerprint, signature, flags)

    def add(self, model: str, results: str, signature: Signature, flags: str = "") -> SignOff:
        by, reason = (" ".join(words.split()) for words in (signature.by, signature.reason))
        signed_on = signature.today.isoformat()
        expires = signature.expires.isoformat()
        sign_off = SignOff(model, results, by, reason, signed_on, expires, flags)
        self._records.put(fingerprint(asdict(sign_off)), asdict(sign_off))
        return sign_off


class ModelSignOffs(SignOffs):
    """The sign-offs of a home's models. They are stored by id, so they stay with their version."""

    def __init__(self, store: Store, *name: str) -> None:
        super().__init__(store, *name)
        self._registry = Registry(store)

    def all(self) -> list[SignOff]:
        """Those of the registered models, under the names that these have now."""
        stored = super().all()
        versions = self._registry.by_id() if stored else {}
        return [
            replace(sign_off, model=versions[sign_off.model].name)
            for sign_off in stored
            if sign_off.model in versions
        ]

    def add(self, model: str, results: str, signature: Signature, flags: str = "") -> SignOff:
        stored = super().add(self._registry.all()[model].id, results, signature, flags)
        return replace(stored, model=model)


def require_review(name: str, verdict: str, reason: str) -> None:
    if verdict == "block":
        raise InputError(f"{name} is blocked, and only a review can be signed off. {reason}")
    if verdict == "pass":
        raise InputError(f"{name} passes the gate, so there is no review to sign off.")


def signed(result: Result, sign_offs: Iterable[SignOff], today: date) -> Result:
    """Where it stands today, from the sign-offs that were given for it."""
    given = sorted(sign_offs, key=lambda sign_off: (sign_off.expires, sign_off.signed_on))
    if not given or result.verdict == "pass":
        return result
    fitting = [sign_off for sign_off in given if result.fits(sign_off)]
    last = fitting[-1] if fitting else given[-1]
    holds = result.fits(last) and last.expires >= today.isoformat()
    return replace(result, sign_off=last, is_signed_off=holds)


def all_signed(
    results: Mapping[str, Result], sign_offs: Iterable[SignOff], today: date
) -> dict[str, Result]:
    by_model = grouped(sign_offs, lambda sign_off: sign_off.model)
    return {name: signed(result, by_model.get(name, []), today) for name, result in results.items()}
