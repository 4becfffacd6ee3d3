"""An audit as a report. The page shows the head of long tables, and the CSV files hold all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmd3_assets.audit.outcomes import GRADE
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.tables import SLICE_METRICS, worst_first
from mmd3_assets.files.figures import count, interval, percent, points
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.result import Cause, Decision, Slice
from mmd3_assets.gate.words import rate_name
from mmd3_assets.report.ci import gate_json
from mmd3_assets.report.commands import AuditCommands, Commands, NextStep
from mmd3_assets.report.gate_results import GateResults, Part, SliceVerdict
from mmd3_assets.report.grid import Figure, Grid, Heading, difference
from mmd3_assets.report.html import Sections
from mmd3_assets.report.items import Browsed
from mmd3_assets.reviews.labels import TRUTH_VALUES, label_key
from mmd3_assets.stats.failures import Failures
from mmd3_assets.stats.rates import LABEL_METRICS
from mmd3_assets.stats.rivals import Entrant

MOST_SLICES = 40
_MOST_LABEL_ROWS = 400
_MOST_TRADED = 6  # Slices, and labels.
_MOST_BROWSED = 10_000
_LONGEST_TEXT = 2_000
_TODAY = "now"  # In the item browser, where a baseline may have the file's own name.
_TRADES = {
    "false_positive_rate": "False positives",
    "false_negative_rate": "Misses",
    "review_burden": "To review",
}


class AuditPart(Part):
    def __init__(self, result: AuditResult, name: str) -> None:
        self.audit = result
        self.name = self.title = name
        self.advisory = False
        self.has_pairs = bool((result.gaps["design"] == "paired").any())
        self.metric = GRADE
        self.meaning = "the share of right decisions"
        if result._is_graded:
            self.meaning = f"the mean of {result.score}, from 0 for the worst to 100"
        sizes = (
            plural(result.slices["rows"].sum(), "decision"),
            plural(len(result.slices), "slice"),
        )
        self.description = f"The audit has {' in '.join(sizes)}."
        self.words = result._words
        self.results = {name: replace(result._gate, model=name)}

    def score(self, entrant: Entrant, task: str, subset: str) -> float:
        rates = self.audit.rates
        return rates["value"][
            (rates["metric"] == "accuracy") & (rates["audit_slice"] == subset)
        ].max()

    def slice_verdicts(self, model: str) -> Iterator[SliceVerdict]:
        slices = self.audit.slices
        for row in worst_first(slices[slices["verdict"] != ""]).itertuples():
            yield SliceVerdict(row.audit_slice, row.verdict, row.reason)
        caveats = " ".join(hold.doubt for hold in self.audit._gate.holds)
        yield SliceVerdict("the audit is complete", "review" if caveats else "pass", caveats)

    def failures(self, slice: Slice, *, no_text: bool) -> Failures:
        return self.audit._rows.failures(slice)  # An audit without text has never read any.

    def browsed(self) -> Browsed:
        judged = self.audit._rows
        rows = judged.worth_reading(_MOST_BROWSED)
        drops = self.audit._gate.of_kind("regression")
        baselines = dict.fromkeys(
            row.slice.reference_model for row in drops if row.verdict != "pass"
        )
        earlier = (
            judged.earlier(name, rows.index).assign(model=_before(name)) for name in baselines
        )
        answers = pd.concat([rows.assign(model=_TODAY), *earlier]).dropna(subset="score")
        outcomes = [answers["score"] >= 1, answers["score"] <= 0], ["correct", "wrong"]
        counted = int(np.isfinite(judged.audited.right).sum())
        note = f"These are {len(rows):,} of the {counted:,} rows, with the wrong ones first."
        return Browsed(
            items=list(_items(rows, judged.categories)),
            answers=answers.assign(
                position=rows.index.get_indexer(answers.index),
                outcome=np.select(*outcomes, "graded"),
                **dict.fromkeys(("tuned_on", "task", "raw", "reason"), ""),
            ),
            names={name: self.words.variety(name) for name in self.audit.slices["audit_slice"]},
            models={_TODAY: self.name, **{_before(name): name for name in baselines}},
            terms=self.words.terms,
            scores=["score"] if self.audit._is_graded else [],
            note=note if len(rows) < counted else "",
        )

    def browsed_as(self, slice: Slice) -> tuple[str, str]:
        return _TODAY, _before(slice.reference_model) if slice.baseline else ""

    def add_sections(self, sections: Sections, *, no_text: bool) -> None:
        result = self.audit
        slices = shown_slices(result, MOST_SLICES)
        names = slices["audit_slice"].tolist()
        labels = _labels(result)[: max(1, _MOST_LABEL_ROWS // len(names))]
        rates = result.rates[result.rates["audit_slice"].isin(names)]
        sections.add(
            "audit.html.j2",
            result=result,
            slices=list(slices.itertuples()),
            slice_grid=slice_grid(result, MOST_SLICES),
            largest_gaps=largest_gaps(result, 10),
            accuracy={
                row.audit_slice: row for row in rates.query("metric == 'accuracy'").itertuples()
            },
            label_grids=[_label_grid(rates, names, label) for label in labels],
            trades=list(_trades(result, names[:_MOST_TRADED], labels[:_MOST_TRADED])),
            flips=result.flips.head(MOST_SLICES),
            agreement=result.agreement.set_index("audit_slice").loc[names].reset_index(),
            queued=result.queue["reason"].value_counts(sort=False).to_dict(),
        )

    def source(self, subset: str) -> str:
        return "rewritten by a program" if subset in self.words.synthetic else ""

    def steps(
        self, commands: Commands, model: str, decision: Decision | None
    ) -> Iterator[NextStep]:
        causes = (Cause.WIDE, Cause.UNSUPPORTED, Cause.DISPUTES)
        if decision and decision.cause in causes and not self.audit.score:
            slices = self.audit.slices.set_index("audit_slice")
            waiting = slices.loc[decision.slice.subset, ["disputed", "unreviewed"]].sum()
            if waiting:
                rows = plural(waiting, "row")
                yield NextStep(f"Label or settle its {rows} in review_queue.csv, for --reviews.")


def audit_results(
    result: AuditResult, name: str, commands: AuditCommands | None = None
) -> GateResults:
    part = AuditPart(result, name)
    title = f"the audit of {name}"
    return GateResults(title, [part], part.results, [name], commands or AuditCommands())


def audit_json(result: AuditResult, gate_results: GateResults) -> bytes:
    slices = dict.fromkeys(gate_results.models, worst_first(result.slices))
    return gate_json(gate_results, {"reference": result.reference}, slices)


def shown_slices(result: AuditResult, most: int) -> pd.DataFrame:
    """The reference first, then the slices that are furthest from passing."""
    ordered = worst_first(result.slices)
    is_other = ordered["audit_slice"] != result.reference
    return ordered.loc[is_other.sort_values(kind="stable").index[:most]]


def slice_grid(result: AuditResult, most: int) -> Grid:
    headings = [result.score] if result.score else ["Accuracy", "Rejected", "To review"]
    whole = result.rates[result.rates["label"] == ""]
    rates = {(rate.audit_slice, rate.metric): rate for rate in whole.itertuples()}
    is_cut = len(result.slices) > most
    grid = Grid(f"slices.csv has all {len(result.slices):,} slices" if is_cut else "", "Slice")
    for row in shown_slices(result, most).itertuples():
        grid.put(row.audit_slice, "Rows", count(row.rows))
        for heading, metric in zip(headings, SLICE_METRICS, strict=False):
            grid.put(row.audit_slice, f"{heading} %", _rate(rates[row.audit_slice, metric]))
    return grid


def largest_gaps(result: AuditResult, most: int, *, in_full: bool = True) -> Grid:
    """The largest of all supported gaps, judged or not, and then each slice's gap in accuracy."""
    gaps = result.gaps.dropna(subset="rank")
    ranked = gaps[gaps["gap"] != 0].drop_duplicates("rank").head(most)
    in_accuracy = gaps.query("metric == 'accuracy' and category == ''").head(most)
    grid = Grid(f"Largest gaps against {result.reference}", "Slice and rate")
    for gap in pd.concat([ranked, in_accuracy]).itertuples():
        name = result.score or rate_name(gap.metric, gap.label)
        row = Heading(gap.audit_slice, f"{name} in “{gap.category}”" if gap.category else name)
        grid.put(row, "Points", difference(gap, ""))
        if not result.score:
            grid.put(row, "From label mix", points(gap.mix))
        if in_full and not result.score:
            bounds = interval(gap.error_low, gap.error_high, signed=True)
            grid.put(row, "From errors", Figure(points(gap.error), interval=bounds))
    return grid


def _before(baseline: str) -> str:
    return f"before: {baseline}"


def _items(rows: pd.DataFrame, categories: list[str]) -> Iterable[dict[str, Any]]:
    texts = rows["text"].where(
        rows["text"].str.len() <= _LONGEST_TEXT, rows["text"].str[:_LONGEST_TEXT] + "…"
    )
    shown = rows[["id", "subset", "target"]].assign(
        text=texts,
        partner=rows.index.get_indexer(rows["partner"]),
        categories=[[*filter(None, names)] for names in rows[categories].to_numpy(object)],
    )
    return shown.to_dict("records")


def _rate(rate: Any, note: str = "") -> Figure:
    if not rate.supported:
        return Figure("unsupported", note=note)
    return Figure(percent(rate.value), interval=interval(rate.low, rate.high), note=note)


def _labels(result: AuditResult) -> list[str]:
    """The labels in the order to show: those that the policy names, then the commonest."""
    named = {TRUTH_VALUES.get(key, key) for key in map(label_key, result.policy.labels)}
    rows = result.rates[result.rates["metric"] == "recall"].groupby("label")["n"].sum()
    return sorted(result.labels, key=lambda label: (label_key(label) not in named, -rows[label]))


def _label_grid(rates: pd.DataFrame, slices: list[str], label: str) -> Grid:
    grid = Grid(f"Label “{label}”", "Slice", {Heading(name): {} for name in slices})
    for metric in LABEL_METRICS:
        heading = f"{rate_name(metric.name, '').capitalize()} %"
        for rate in rates[
            (rates["label"] == label) & (rates["metric"] == metric.name)
        ].itertuples():
            grid.put(
                rate.audit_slice, heading, _rate(rate, f"{count(rate.count)} of {count(rate.n)}")
            )
    return grid


def _trades(result: AuditResult, slices: list[str], labels: list[str]) -> Iterator[Grid]:
    table = result.thresholds[result.thresholds["audit_slice"].isin(slices)]
    for label in ("", *labels):
        grid = Grid(f"Label “{label}”" if label else "All labels", "Threshold")
        for name in slices:
            for row in table[
                (table["label"] == label) & (table["audit_slice"] == name)
            ].itertuples():
                is_policys = row.threshold == result.policy.threshold
                for column, heading in _TRADES.items():
                    figure = Figure(percent(getattr(row, column)), strong=is_policys)
                    grid.put(str(row.threshold or "none"), Heading(heading, name), figure)
        if grid.rows:
            yield grid
