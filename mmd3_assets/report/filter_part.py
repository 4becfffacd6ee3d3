"""A filter's audit as a report: its two errors at the cutoff that ships, and at all the others."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.audit.cutoffs import AUC, CROSS_AUC
from mmd3_assets.audit.filters import ERRORS
from mmd3_assets.audit.probabilities import OTHER, POSITIVE
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.files.figures import count
from mmd3_assets.gate.result import Decision
from mmd3_assets.report.audit_part import AuditPart, rate_figure
from mmd3_assets.report.grid import Grid
from mmd3_assets.report.items import Browsed

_ALARMS, _MISSES = ERRORS[OTHER].name, ERRORS[POSITIVE].name
_HEADINGS = {_ALARMS: "False positives", _MISSES: "Misses"}
_OUTCOMES = {_ALARMS: "false positive", _MISSES: "miss"}
_MOST_DRAWN = 12


class Curve(NamedTuple):
    """One slice's rate by cutoff. Points are written as SVG takes them, with both axes 0 to 1."""

    name: str
    line: str
    band: str
    shipped: float  # The rate at the cutoff that ships.


class FilterPart(AuditPart):
    template = "filter.html.j2"

    def __init__(self, result: AuditResult, name: str) -> None:
        super().__init__(result, name)
        self.metric = ERRORS[OTHER]
        self.positive = result.labels[POSITIVE]
        self.meaning = (
            f"an error rate: misses are out of the “{self.positive}” rows, and false positives "
            "out of the others"
        )

    def about(self, model: str) -> str:
        cutoff = self.audit.policy.cutoff
        return f"The filter flags a row as “{self.positive}” at a probability of {cutoff} or more."

    def heading(self, task: str) -> str:
        return _HEADINGS.get(task, "")

    def rates(self, metric: str) -> pd.DataFrame:
        rates = self.audit.rates
        return rates[(rates["metric"] == metric) & (rates["label"] == self.positive)]

    def headline_rates(self) -> dict[str, pd.DataFrame]:
        return {heading.lower(): self.rates(metric) for metric, heading in _HEADINGS.items()}

    def slice_grid(self, most: int) -> Grid:
        errors = {f"{title} %": metric for metric, title in _HEADINGS.items()}
        return self.grid_of(most, errors | {"AUC %": AUC})

    def browsed(self) -> Browsed:
        browsed = super().browsed()
        answers = browsed.answers
        is_flagged = answers["answer"] == self.positive
        error = np.where(is_flagged, _OUTCOMES[_ALARMS], _OUTCOMES[_MISSES])
        outcome = answers["outcome"].where(answers["outcome"] == "correct", error)
        given = answers["probability"].map("Probability {:.6g}".format, na_action="ignore")
        reason = given.astype("str").fillna("")
        return browsed._replace(answers=answers.assign(outcome=outcome, reason=reason))

    def item_filters(self, decision: Decision) -> dict[str, str]:
        return {"outcome": _OUTCOMES[decision.metric], "task": "", "against": ""}

    def context(self, names: list[str]) -> dict[str, object]:
        result = self.audit
        others = [name for name in names if name != result.reference][:_MOST_DRAWN]
        charts = {
            name: {
                title: [self._curve(shown, metric) for shown in (result.reference, name) if shown]
                for metric, title in _HEADINGS.items()
            }
            for name in others or [""]
        }
        aucs = Grid("", "Slice")
        for metric, title in ((AUC, "AUC %"), (CROSS_AUC, "Cross AUC %")):
            rates = self.rates(metric).set_index("audit_slice").loc[names]
            for rate in rates.itertuples():
                rows = f"{count(rate.count)} and {count(rate.n - rate.count)} rows"
                aucs.put(rate.Index, title, rate_figure(rate, rows))
        of_reference = self.rates(AUC).set_index("audit_slice").loc[result.reference]
        return {
            "positive": self.positive,
            "charts": list(charts.items()),
            "aucs": aucs,
            "is_reversed": of_reference["high"] < 0.5,
            "policy_facts": {
                "Judged rates": "False positives and misses, at the cutoff",
                "Judged labels": f"“{self.positive}” against the rest",
                "Cutoff": self.about(self.name),
                **self.limit_on_errors(),
                "Threshold": "",
            },
        }

    def _curve(self, name: str, metric: str) -> Curve:
        cutoffs = self.audit.cutoffs
        rows = cutoffs[cutoffs["audit_slice"] == name].dropna(subset=metric)
        low, high = (metric.replace("rate", end) for end in ("low", "high"))
        band = f"{_points(rows, high)} {_points(rows[::-1], low)}"
        return Curve(name, _points(rows, metric), band, rows.loc[rows["ships"], metric].max())


def _points(rows: pd.DataFrame, column: str) -> str:
    return " ".join(f"{x:g},{y:.3f}" for x, y in zip(rows["cutoff"], rows[column], strict=True))
