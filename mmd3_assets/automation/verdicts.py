"""Which verdicts are news: one alert for a model that fails anew, one when its family recovers."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from mmd3_assets.automation.alerts import Alerts, Message
from mmd3_assets.checks.gate import Standing
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.result import SIGNED_OFF

_FURTHER_FALL = 0.01  # Of a version that is blocked already.
_OUTCOMES = {
    "block": "is blocked",
    "review": "needs review",
    "pass": "passes",
    SIGNED_OFF: "is signed off",
}


@dataclass
class _Memory:
    versions: dict[str, dict[str, Any]] = field(default_factory=dict)  # Status and shortfalls.
    alerted: dict[str, str] = field(default_factory=dict)  # By family, its last alert's title.


class Verdicts:
    """What has been said of the verdicts of one corpus, suite or audit."""

    def __init__(self, alerts: Alerts, asset: str, place: str = "") -> None:
        """`place` names the corpus or the suite in a title. An audit has none."""
        self._alerts = alerts
        self._place = place
        self._subject = f"verdicts {asset}"
        self._memory = _Memory(**alerts.recall(self._subject) or {})

    @property
    def alerted_families(self) -> set[str]:
        return set(self._memory.alerted)

    def news(
        self, standings: Sequence[Standing], told_elsewhere: Collection[str] = ()
    ) -> list[Message]:
        """The messages that these standings call for. Call `keep` once they are sent.

        Another asset speaks of the families in `told_elsewhere`.
        """
        before = self._memory
        self._memory = after = _Memory()
        messages = []
        for family, members in grouped(standings, lambda standing: standing.family).items():
            changed = [s for s in members if _is_news(s, before.versions.get(s.version))]
            for standing in members:
                known = None if standing in changed else before.versions.get(standing.version)
                if not standing.is_waiting:
                    after.versions[standing.version] = _noted(standing, known)
                elif known:
                    after.versions[standing.version] = known
            failures = [self._message(standing) for standing in changed if standing.is_failing]
            alerted = before.alerted.get(family)
            # A tuned version ends its family's trouble, though the untuned one stays in the gate.
            has_recovered = members[-1] in changed or not any(s.is_failing for s in members)
            if failures:
                if family not in told_elsewhere:
                    messages += failures
                    after.alerted[family] = failures[-1].title
            elif alerted and has_recovered:
                messages.append(self._message(members[-1], clears=alerted))
            elif alerted:
                after.alerted[family] = alerted
        return messages

    def keep(self) -> None:
        self._alerts.remember(self._subject, asdict(self._memory))

    def _message(self, standing: Standing, clears: str = "") -> Message:
        outcome = "has regressed" if standing.regressed else _OUTCOMES[standing.status]
        title = f"the audit {standing.title} {outcome}"
        if self._place:
            title = f"{standing.title} {outcome} on {self._place}"
        if standing.figure:
            title += f": {standing.figure}"
        if clears:
            title = f"all clear: {title}"
        lines = [f"{standing.title}: {standing.reason}", standing.compared]
        return Message(title, list(filter(None, lines)), clears=clears)


def _is_news(standing: Standing, known: dict[str, Any] | None) -> bool:
    if standing.is_waiting:
        return False
    if known is None or known["status"] != standing.status:
        return True
    return any(
        fault not in known["shortfalls"] or size - known["shortfalls"][fault] >= _FURTHER_FALL
        for fault, size in standing.shortfalls.items()
    )


def _noted(standing: Standing, known: dict[str, Any] | None) -> dict[str, Any]:
    """The least shortfalls since the last alert are kept, so that small falls add up."""
    earlier = known["shortfalls"] if known else {}
    least = {f: min(size, earlier.get(f, size)) for f, size in standing.shortfalls.items()}
    return {"status": standing.status, "shortfalls": least}
