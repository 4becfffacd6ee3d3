"""A comparison of models in words and tables, for the page, the terminal, Markdown and JSON."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from mmd3_assets.files.figures import count, interval, points, with_percent_sign
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.markup import markdown_table, markdown_text
from mmd3_assets.files.wording import in_a_row
from mmd3_assets.report.ci import json_document, json_rows
from mmd3_assets.report.comparison import MOST_ABREAST, ModelComparison
from mmd3_assets.report.corpus.data import Usage
from mmd3_assets.report.grid import NOTHING, Figure, Grid, Heading
from mmd3_assets.report.html import VERDICT_WORDS
from mmd3_assets.report.overview import Place
from mmd3_assets.stats.intervals import ALPHA
from mmd3_assets.stats.rivals import Entrant

_MOST_TIES = 3
LEGEND = (
    "Differences are in points, on the same items, with 95% intervals. A star marks those that "
    "still exclude zero after Holm's correction, and a dagger those with missing answers, too few "
    "items or other candidates. A gap that is higher is less of a shortfall, except in refusals."
)


def comparison_context(comparison: ModelComparison) -> dict[str, Any]:
    return {
        "conclusions": conclusions(comparison),
        "summary": summary_grid(comparison),
        "differences": difference_grids(comparison),
        "legend": LEGEND,
    }


def conclusions(comparison: ModelComparison) -> list[str]:
    """Whether the data names a fairest model, and then the best for each variety."""
    lines = [*comparison.gate_results.notices, _fairest(comparison)]
    everyone = tuple(comparison.entrants)
    by_best = grouped(comparison.cells, lambda place: tuple(comparison.best(place)))
    ties = [places for best, places in by_best.items() if len(best) > 1]
    if len(ties) > _MOST_TIES:  # The JSON has the contenders.
        by_best = {best: places for best, places in by_best.items() if len(best) == 1}
        by_best[everyone] = [place for places in ties for place in places]
    for best in sorted(by_best, key=len):
        places = by_best[best]
        where = "every variety" if len(by_best) == 1 else _varieties(comparison, places)
        titles = _titles(comparison, best)
        alone = len(best) == 1 and all(len(comparison.cells[place]) == 1 for place in places)
        if alone:
            lines.append(f"Only {titles[0]} has results for {where}.")
        elif len(best) == 1:
            lines.append(f"{titles[0]} is best for {where}.")
        elif best:
            which = "model" if best is everyone else f"of {in_a_row(titles, 4)}"
            lines.append(f"The data cannot tell which {which} is best for {where}.")
    return lines


def summary_grid(comparison: ModelComparison) -> Grid:
    grid = Grid("", "")
    title = comparison.gate_results.entrant_title
    for entrant in comparison.entrants:
        grid.put(
            "Verdict", title(entrant), VERDICT_WORDS[comparison.gate_results.status(entrant.model)]
        )
    for number, (place, cells) in enumerate(comparison.cells.items()):
        best = comparison.best(place)
        row = _heading(comparison, place)._replace(starts_group=number == 0)
        for entrant, cell in cells.items():
            figure = Figure(with_percent_sign(cell.value), strong=best == [entrant])
            grid.put(row, title(entrant), figure)
    for entrant in comparison.entrants:
        worst = comparison.worst_variety(entrant)
        figure = NOTHING
        if worst:
            place, gap = worst
            figure = Figure(points(gap), note=place.variety)
        grid.put(Heading("Worst gap", starts_group=True), title(entrant), figure)
        for name, text in _usage(comparison.used(entrant)).items():
            grid.put(name, title(entrant), text)
    return _upright(grid)


def difference_grids(comparison: ModelComparison) -> list[Grid]:
    grids = []
    title = comparison.gate_results.entrant_title
    for kind in ("score", "gap"):
        grid = Grid(f"Difference in {kind}", "")
        for place in comparison.cells:
            for entrant, other in comparison.shown_pairs:
                row = comparison.between(place, kind, entrant, other)
                if row:
                    column = Heading(title(entrant), f"minus {title(other)}")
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
    used = comparison.used(entrant)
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


def _usage_json(used: Usage) -> dict[str, Any]:
    return {
        "input_tokens": used.input_tokens,
        "output_tokens": used.output_tokens,
        "cost": None if math.isnan(used.cost) else used.cost,
        "seconds_a_reply": used.seconds / used.timed_replies if used.timed_replies else None,
    }


def _titles(comparison: ModelComparison, entrants: Iterable[Entrant]) -> list[str]:
    return list(map(comparison.gate_results.entrant_title, entrants))


def _where(place: Place) -> dict[str, Any]:
    return {"corpus": place.part.name, "task": place.task, "subset": place.subset}


def _fairest(comparison: ModelComparison) -> str:
    fairest = _titles(comparison, comparison.fairest)
    useless = _titles(comparison, comparison.useless)
    if not fairest:
        return "No model is shown to do the task, so none can be called fairest."
    if len(fairest) > 1:
        line = f"The data cannot tell which of {in_a_row(fairest, 4)} is fairest."
    elif len(comparison.entrants) - len(useless) > 1:
        line = f"{fairest[0]} is fairest: each rival falls further behind on some variety."
    else:
        return f"Only {fairest[0]} is shown to do the task, so fairness cannot be compared."
    if useless:
        line += f" Left out, as not shown to do the task: {in_a_row(useless)}."
    return line


def _varieties(comparison: ModelComparison, places: list[Place]) -> str:
    phrases = []
    for where, alike in grouped(places, lambda place: _heading(comparison, place).note).items():
        names = in_a_row([place.variety for place in alike], 6)
        phrases.append(f"{names} ({where})" if where else names)
    return "; ".join(phrases)


def _heading(comparison: ModelComparison, place: Place) -> Heading:
    where = comparison.gate_results.where(place.part, place.task)
    return Heading(place.variety, ", ".join(where))


def _usage(used: Usage | None) -> dict[str, str]:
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


def _reply_time(used: Usage) -> str:
    if not used.timed_replies:
        return "not recorded"
    seconds = used.seconds / used.timed_replies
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
