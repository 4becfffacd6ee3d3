"""An audit of labels or scores as a report. The page shows the head of long tables."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmd3_assets.audit.outcomes import GRADE
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.tables import SLICE_METRICS, worst_first
from mmd3_assets.files.figures import count, interval, margin_points, percent, points
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.result import Cause, Decision, Slice
from mmd3_assets.gate.words import rate_name
from mmd3_assets.report.commands import Commands, NextStep
from mmd3_assets.report.gate_results import Part, SliceVerdict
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
    template = "audit.html.j2"
    row_noun = "decision"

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
            plural(result.slices["rows"].sum(), self.row_noun),
            plural(len(result.slices), "slice"),
        )
        self.description = f"The audit has {' in '.join(sizes)}."
        self.words = result._words
        self.results = {name: replace(result._gate, model=name)}

    def rates(self, metric: str) -> pd.DataFrame:
        """The row of each slice for a rate that has one."""
        return self.audit.rates[self.audit.rates["metric"] == metric]

    def headline_rates(self) -> dict[str, pd.DataFrame]:
        """The rates to follow from one audit to the next, by their names in words."""
        return {rate_name(self.metric.name, ""): self.rates(self.metric.name)}

    def score(self, entrant: Entrant, task: str, subset: str) -> float:
        rates = self.rates(task or self.metric.name)
        return rates.loc[rates["audit_slice"] == subset, "value"].max()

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

    def slice_grid(self, most: int) -> Grid:
        score = self.audit.score
        headings = [f"{score} %"] if score else ["Accuracy %", "Rejected %", "To review %"]
        return self.grid_of(most, dict(zip(headings, SLICE_METRICS, strict=False)))

    def grid_of(self, most: int, metrics: Mapping[str, str]) -> Grid:
        """The slices with their sizes, and these rates under these headings."""
        slices = self.audit.slices
        caption = f"slices.csv has all {len(slices):,} slices" if len(slices) > most else ""
        grid = Grid(caption, "Slice")
        shown = shown_slices(self.audit, most)
        for row in shown.itertuples():
            grid.put(row.audit_slice, f"{self.words.terms.item.capitalize()}s", count(row.rows))
        for heading, metric in metrics.items():
            rates = self.rates(metric)
            for rate in rates[rates["audit_slice"].isin(shown["audit_slice"])].itertuples():
                grid.put(rate.audit_slice, heading, rate_figure(rate))
        return grid

    def largest_gaps(self, most: int, *, in_full: bool = True) -> Grid:
        """The largest of all supported gaps, judged or not, and each slice's gap in accuracy."""
        result = self.audit
        gaps = result.gaps.dropna(subset="rank")
        ranked = gaps[gaps["gap"] != 0].drop_duplicates("rank").head(most)
        in_accuracy = gaps.query("metric == 'accuracy' and category == ''").head(most)
        has_mix = not (result.score or result.policy.probability_column)
        grid = Grid(f"Largest gaps against {result.reference}", "Slice and rate")
        for gap in pd.concat([ranked, in_accuracy]).itertuples():
            name = result.score or self.heading(gap.metric) or rate_name(gap.metric, gap.label)
            row = Heading(gap.audit_slice, f"{name} in “{gap.category}”" if gap.category else name)
            grid.put(row, "Points", difference(gap, ""))
            if has_mix:
                grid.put(row, "From label mix", points(gap.mix))
            if in_full and has_mix:
                bounds = interval(gap.error_low, gap.error_high, signed=True)
                grid.put(row, "From errors", Figure(points(gap.error), interval=bounds))
        return grid

    def add_sections(self, sections: Sections, *, no_text: bool) -> None:
        result = self.audit
        slices = shown_slices(result, MOST_SLICES)
        names = slices["audit_slice"].tolist()
        sections.add(
            self.template,
            result=result,
            slices=list(slices.itertuples()),
            slice_grid=self.slice_grid(MOST_SLICES),
            accuracy={row.audit_slice: row for row in self.rates("accuracy").itertuples()},
            flips=result.flips.head(MOST_SLICES),
            agreement=result.agreement.set_index("audit_slice").loc[names].reset_index(),
            queued=result.queue["reason"].value_counts(sort=False).to_dict(),
            **self.context(names),
        )

    def context(self, names: list[str]) -> dict[str, object]:
        """What only this kind of audit shows of these slices. `policy_facts` replace the usual."""
        result = self.audit
        labels = _labels(result)[: max(1, _MOST_LABEL_ROWS // len(names))]
        rates = result.rates[result.rates["audit_slice"].isin(names)]
        return {
            "largest_gaps": self.largest_gaps(10),
            "label_grids": [_label_grid(rates, names, label) for label in labels],
            "trades": list(_trades(result, names[:_MOST_TRADED], labels[:_MOST_TRADED])),
            "policy_facts": {},
        }

    def limit_on_errors(self) -> dict[str, str]:
        """The policy's facts on `min_score`, where less is better."""
        most = self.audit.policy.min_score
        allowed = f"{margin_points(most)}% in every slice" if most else "No limit"
        return {"Minimum accuracy": "", "Highest error rate": allowed}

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


def shown_slices(result: AuditResult, most: int) -> pd.DataFrame:
    """The reference first, then the slices that are furthest from passing."""
    ordered = worst_first(result.slices)
    is_other = ordered["audit_slice"] != result.reference
    return ordered.loc[is_other.sort_values(kind="stable").index[:most]]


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


def rate_figure(rate: Any, note: str = "") -> Figure:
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
                rate.audit_slice,
                heading,
                rate_figure(rate, f"{count(rate.count)} of {count(rate.n)}"),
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
