"""Which model is best for each variety and which is fairest, as far as the data can tell.

The comparison is put into words and tables for the page, the terminal, Markdown and JSON.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import pandas as pd

from mmd3_assets.files.frames import grouped, table
from mmd3_assets.gate.result import UNMEASURED, USELESS, Cause
from mmd3_assets.report.benchmark.data import CellUsage
from mmd3_assets.report.benchmark.grid import NOTHING, Figure, Grid, Heading
from mmd3_assets.report.ci import json_document, json_rows
from mmd3_assets.report.figures import count, interval, points, with_percent_sign
from mmd3_assets.report.first_screen import in_a_row
from mmd3_assets.report.html import VERDICT_WORDS
from mmd3_assets.report.markup import markdown_table, markdown_text
from mmd3_assets.report.verdicts.gate_results import GateResults
from mmd3_assets.report.verdicts.overview import CellResult, Place, best_first, cell_results
from mmd3_assets.stats.intervals import ALPHA, holm
from mmd3_assets.stats.rivals import RIVALS, Entrant, rivals_table

MOST_ABREAST = 4
_UNTOLD = (Cause.PARTIAL, Cause.UNSUPPORTED, Cause.SAMPLE, *UNMEASURED)  # These hide a guesser.
_KEY = ["corpus", "task", "subset", "kind", "model", "form", "other", "other_form"]
_TURNED = {"model": "other", "other": "model", "form": "other_form", "other_form": "form"}

_MOST_TIES = 3
LEGEND = (
    "Differences are in points, on the same items, with 95% intervals. A star marks those that "
    "still exclude zero after Holm's correction, and a dagger those with missing answers, too few "
    "items or other candidates. A gap that is higher is less of a shortfall."
)


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """The models that are asked about, with the differences between each two of them."""

    gate_results: GateResults

    @classmethod
    def of(cls, gate_results: GateResults, named: Sequence[str] = ()) -> Self:
        """The comparison of the named models.

        One named model meets the newest of the others, and one family its earlier versions.
        """
        models = list(dict.fromkeys(named))
        for further in (gate_results.models, gate_results.results):
            if len(models) < 2:
                models += [
                    name for name in further if name not in models and name in gate_results.results
                ]
        return cls(gate_results.about(models))

    @cached_property
    def entrants(self) -> list[Entrant]:
        return [
            entrant
            for model in best_first(self.gate_results)
            for entrant in self.gate_results.entrants(model)
        ]

    @cached_property
    def cells(self) -> Mapping[Place, Mapping[Entrant, CellResult]]:
        return cell_results(self.gate_results, self.entrants)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The comparisons table, with each pair both ways round."""
        frames = []
        for part in self.gate_results.parts:
            corpus = part.data.corpus
            rivals = rivals_table(part.data.evidence, part.data.policy, self.entrants)
            signs = {name: metric.sign for name, metric in corpus.metrics.items()}
            sign = rivals["metric"].map(signs).astype(int)
            frames.append(rivals.assign(corpus=corpus.name, sign=sign))
        rows = pd.concat(frames or [table([], RIVALS).assign(corpus="", sign=1)], ignore_index=True)
        rows["p_holm"] = rows["p"].where(rows["comparable"]).groupby(rows["kind"]).transform(holm)
        turned = rows.rename(columns=_TURNED).assign(
            difference=0 - rows["difference"], low=-rows["high"], high=-rows["low"]
        )
        both = pd.concat([rows, turned], ignore_index=True)
        both["ahead"] = (both["p_holm"] < ALPHA) & (both["difference"] * both["sign"] > 0)
        return both[["corpus", *RIVALS, "p_holm", "ahead"]]

    @cached_property
    def shown_pairs(self) -> list[tuple[Entrant, Entrant]]:
        """Each two of a few models, or else the first against each of the rest."""
        pairs = list(combinations(self.entrants, 2))
        count = len(self.entrants)
        return pairs if count <= MOST_ABREAST else pairs[: count - 1]

    def between(self, place: Place, kind: str, entrant: Entrant, other: Entrant) -> Any:
        return self._index.get(_row_key(place, kind, entrant, other))

    def best(self, place: Place) -> list[Entrant]:
        """The entrants that nobody is proven ahead of. A lone one is proven ahead of the rest."""
        scored = [
            entrant for entrant, cell in self.cells[place].items() if not math.isnan(cell.value)
        ]
        beats = {(a, b) for a in scored for b in scored if self._is_ahead(place, "score", a, b)}
        return _leaders(scored, beats)

    @cached_property
    def useless(self) -> list[Entrant]:
        """The entrants that are no better than guessing on any task, so their gaps show nothing."""
        return [entrant for entrant, causes in self._causes.items() if causes.issubset(USELESS)]

    @cached_property
    def _causes(self) -> Mapping[Entrant, set[str]]:
        causes: dict[Entrant, set[str]] = {}
        for cells in self.cells.values():
            for entrant, cell in cells.items():
                if cell.gap and cell.decisions:
                    causes.setdefault(entrant, set()).add(cell.gap.cause)
        return causes

    @cached_property
    def fairest(self) -> list[Entrant]:
        """The entrants that none is proven fairer than.

        One is fairer if its shortfall is proven smaller somewhere, and larger nowhere.
        """
        smaller = set()
        for place, cells in self.cells.items():
            gaps = {
                entrant: cell.gap
                for entrant, cell in cells.items()
                if cell.gap and getattr(cell.gap, "cause", "") not in USELESS
            }
            data = place.part.data
            sign = data.corpus.metrics[data.policy.metric].sign
            behind = [entrant for entrant, gap in gaps.items() if sign * gap.gap < 0]
            smaller |= {(a, b) for a in gaps for b in behind if self._is_ahead(place, "gap", a, b)}
        contenders = [entrant for entrant in self.entrants if entrant not in self.useless]
        if len(contenders) == 1:
            causes = self._causes.get(contenders[0], set())
            if causes.issubset((*USELESS, *_UNTOLD)):
                return []
        return _leaders(contenders, {(a, b) for a, b in smaller if (b, a) not in smaller})

    def worst_variety(self, entrant: Entrant) -> tuple[Place, float] | None:
        """The place where its gap is worst, and that gap."""
        gaps: dict[Place, float] = {}
        shortfalls: dict[Place, float] = {}
        for place, cells in self.cells.items():
            row = cells[entrant].gap if entrant in cells else None
            if row and not math.isnan(row.gap):
                gaps[place] = row.gap
                shortfalls[place] = -place.part.data.corpus.metrics[row.metric].sign * row.gap
        if not gaps:
            return None
        worst = max(shortfalls, key=shortfalls.__getitem__)
        return worst, gaps[worst]

    def used(self, model: str) -> CellUsage | None:
        """What its answers took on all corpora, or None for imported answers."""
        cells = [
            cell for part in self.gate_results.parts for cell in part.data.usage.get(model, ())
        ]
        return CellUsage(*map(sum, zip(*cells, strict=True))) if cells else None

    def _is_ahead(self, place: Place, kind: str, entrant: Entrant, other: Entrant) -> bool:
        return _row_key(place, kind, entrant, other) in self._ahead

    @cached_property
    def _ahead(self) -> Collection[tuple[str, ...]]:
        return set(map(tuple, self.rows.loc[self.rows["ahead"], _KEY].to_numpy(object).tolist()))

    @cached_property
    def _index(self) -> Mapping[tuple[str, ...], Any]:
        """The rows of the pairs that are shown, by their keys."""
        rows = self.rows[
            self.rows["model"].isin({entrant.model for entrant, _ in self.shown_pairs})
        ]
        keys = map(tuple, rows[_KEY].to_numpy(object).tolist())
        return dict(zip(keys, rows.itertuples(index=False), strict=True))


def _row_key(place: Place, kind: str, entrant: Entrant, other: Entrant) -> tuple[str, ...]:
    """A row's values in the columns of `_KEY`."""
    return (place.part.data.corpus.name, place.task, place.subset, kind, *entrant, *other)


def _leaders(
    entrants: Sequence[Entrant], beats: Collection[tuple[Entrant, Entrant]]
) -> list[Entrant]:
    """The unbeaten. One that is alone in that keeps the company of those it has not beaten."""
    unbeaten = [b for b in entrants if not any((a, b) in beats for a in entrants)]
    if len(unbeaten) != 1:
        return unbeaten or list(entrants)
    return [*unbeaten, *(b for b in entrants if b != unbeaten[0] and (unbeaten[0], b) not in beats)]


def conclusions(comparison: ModelComparison) -> list[str]:
    """Whether the data names a fairest model, and then the best for each variety."""
    notices = dict.fromkeys(part.data.corpus.notice for part in comparison.gate_results.parts)
    lines = [*filter(None, notices), _fairest(comparison)]
    everyone = tuple(comparison.entrants)
    by_best = grouped(comparison.cells, lambda place: tuple(comparison.best(place)))
    ties = [places for best, places in by_best.items() if len(best) > 1]
    if len(ties) > _MOST_TIES:  # The JSON has the contenders.
        by_best = {best: places for best, places in by_best.items() if len(best) == 1}
        by_best[everyone] = [place for places in ties for place in places]
    for best in sorted(by_best, key=len):
        places = by_best[best]
        where = "every variety" if len(by_best) == 1 else _varieties(comparison, places)
        alone = len(best) == 1 and all(len(comparison.cells[place]) == 1 for place in places)
        if alone:
            lines.append(f"Only {best[0]} has results for {where}.")
        elif len(best) == 1:
            lines.append(f"{best[0]} is best for {where}.")
        elif best:
            which = "model" if best is everyone else f"of {in_a_row(list(map(str, best)), 4)}"
            lines.append(f"The data cannot tell which {which} is best for {where}.")
    return lines


def summary_grid(comparison: ModelComparison) -> Grid:
    grid = Grid("", "")
    for entrant in comparison.entrants:
        grid.put(
            "Verdict", str(entrant), VERDICT_WORDS[comparison.gate_results.status(entrant.model)]
        )
    for number, (place, cells) in enumerate(comparison.cells.items()):
        best = comparison.best(place)
        row = _heading(comparison, place)._replace(starts_group=number == 0)
        for entrant, cell in cells.items():
            figure = Figure(with_percent_sign(cell.value), strong=best == [entrant])
            grid.put(row, str(entrant), figure)
    for entrant in comparison.entrants:
        worst = comparison.worst_variety(entrant)
        figure = NOTHING
        if worst:
            place, gap = worst
            figure = Figure(points(gap), note=place.part.variety(place.subset))
        grid.put(Heading("Worst gap", starts_group=True), str(entrant), figure)
        for name, text in _usage(comparison.used(entrant.model)).items():
            grid.put(name, str(entrant), text)
    return _upright(grid)


def difference_grids(comparison: ModelComparison) -> list[Grid]:
    grids = []
    for kind in ("score", "gap"):
        grid = Grid(f"Difference in {kind}", "")
        for place in comparison.cells:
            for entrant, other in comparison.shown_pairs:
                row = comparison.between(place, kind, entrant, other)
                if row:
                    column = Heading(str(entrant), f"minus {other}")
                    grid.put(_heading(comparison, place), column, _difference(row))
        if grid.rows:
            grids.append(_upright(grid))
    return grids


def _difference(row: Any) -> Figure:
    is_proven = row.p_holm < ALPHA
    marks = "*" if is_proven else ""
    if not row.comparable:
        marks += "†"
    bounds = interval(row.low, row.high, signed=True)
    return Figure(points(row.difference), marks, bounds, strong=is_proven)


def comparison_markdown(comparison: ModelComparison) -> bytes:
    parts = [f"## Models compared on {markdown_text(comparison.gate_results.title)}"]
    parts.append("\n".join(f"- {markdown_text(line)}" for line in conclusions(comparison)))
    for grid in (summary_grid(comparison), *difference_grids(comparison)):
        rows = [
            [_joined(row), *(f"{figure} {figure.note}".strip() for figure in grid.figures(row))]
            for row in grid.rows
        ]
        frame = pd.DataFrame(rows, columns=[grid.caption or "Score", *map(_joined, grid.columns)])
        parts.append(markdown_table(frame))
    return "\n\n".join([*parts, markdown_text(LEGEND) + "\n"]).encode()


def comparison_json(comparison: ModelComparison) -> bytes:
    def choice(entrants: list[Entrant]) -> dict[str, Any]:
        names = list(map(str, entrants))
        return {"model": names[0] if len(names) == 1 else None, "contenders": names}

    return json_document(
        {
            "conclusions": conclusions(comparison),
            "fairest": choice(comparison.fairest),
            "best": [_where(place) | choice(comparison.best(place)) for place in comparison.cells],
            "models": [_model(comparison, entrant) for entrant in comparison.entrants],
            "comparisons": json_rows(comparison.rows),
        }
    )


def _model(comparison: ModelComparison, entrant: Entrant) -> dict[str, Any]:
    worst = comparison.worst_variety(entrant)
    used = comparison.used(entrant.model)
    return {
        **entrant._asdict(),
        "verdict": comparison.gate_results.results[entrant.model].verdict,
        "status": comparison.gate_results.status(entrant.model),
        "scores": [
            _where(place) | {"value": cells[entrant].value}
            for place, cells in comparison.cells.items()
            if entrant in cells and not math.isnan(cells[entrant].value)
        ],
        "worst_variety": _where(worst[0]) | {"gap": worst[1]} if worst else None,
        "usage": _usage_json(used) if used else None,
    }


def _usage_json(used: CellUsage) -> dict[str, Any]:
    return {
        "input_tokens": used.input_tokens,
        "output_tokens": used.output_tokens,
        "cost": None if math.isnan(used.cost) else used.cost,
        "seconds_a_reply": used.seconds / used.timed_replies if used.timed_replies else None,
    }


def _where(place: Place) -> dict[str, Any]:
    return {"corpus": place.part.data.corpus.name, "task": place.task, "subset": place.subset}


def _fairest(comparison: ModelComparison) -> str:
    fairest = list(map(str, comparison.fairest))
    useless = list(map(str, comparison.useless))
    if not fairest:
        return "No model is shown to beat guessing, so none can be called fairest."
    if len(fairest) > 1:
        line = f"The data cannot tell which of {in_a_row(fairest, 4)} is fairest."
    elif len(comparison.entrants) - len(useless) > 1:
        line = f"{fairest[0]} is fairest: each rival falls further behind on some variety."
    else:
        return f"Only {fairest[0]} does better than guessing, so fairness cannot be compared."
    if useless:
        line += f" Left out, as no better than guessing: {in_a_row(useless)}."
    return line


def _varieties(comparison: ModelComparison, places: list[Place]) -> str:
    phrases = []
    for where, alike in grouped(places, lambda place: _heading(comparison, place).note).items():
        names = in_a_row([place.part.variety(place.subset) for place in alike], 6)
        phrases.append(f"{names} ({where})" if where else names)
    return "; ".join(phrases)


def _heading(comparison: ModelComparison, place: Place) -> Heading:
    where = comparison.gate_results.where(place.part, place.task)
    return Heading(place.part.variety(place.subset), ", ".join(where))


def _usage(used: CellUsage | None) -> dict[str, str]:
    if used is None:
        return dict.fromkeys(("Tokens", "Cost", "Time for a reply"), "not recorded")
    return {
        "Tokens": count(used.input_tokens + used.output_tokens),
        "Cost": _cost(used.cost),
        "Time for a reply": _reply_time(used),
    }


def _cost(cost: float) -> str:
    if math.isnan(cost):
        return "no price"
    return f"{cost:,.4f}" if cost else "none"


def _reply_time(used: CellUsage) -> str:
    seconds = used.seconds / used.timed_replies if used.timed_replies else math.nan
    if math.isnan(seconds):
        return "not recorded"
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def _upright(grid: Grid) -> Grid:
    """The grid, turned if it has many models, which read better as rows."""
    if len(grid.columns) <= MOST_ABREAST:
        return grid
    turned = Grid(grid.caption, grid.corner)
    for row in grid.rows:
        for column, figure in zip(grid.columns, grid.figures(row), strict=True):
            turned.put(column, row._replace(starts_group=False), figure)
    return turned


def _joined(heading: Heading) -> str:
    return f"{heading.text} ({heading.note})" if heading.note else heading.text
