"""A comparison of models in words and tables, for the page, the terminal, Markdown and JSON."""

import math
from typing import Any

import pandas as pd

from mmd3_assets.frames import grouped
from mmd3_assets.report.benchmark.data import Used
from mmd3_assets.report.benchmark.grid import NOTHING, Figure, Grid, Heading
from mmd3_assets.report.common.ci import json_document, json_rows
from mmd3_assets.report.common.figures import count, interval, points, with_percent_sign
from mmd3_assets.report.common.markup import markdown_table, markdown_text
from mmd3_assets.report.common.overview import in_a_row
from mmd3_assets.report.common.page import VERDICT_WORDS
from mmd3_assets.report.release.comparison import MOST_ABREAST, Comparison
from mmd3_assets.report.release.overview import Place
from mmd3_assets.stats.intervals import ALPHA
from mmd3_assets.stats.rivals import Entrant

_MOST_TIES = 3
LEGEND = (
    "Differences are in points, on the same items, with 95% intervals. A star marks those that "
    "still exclude zero after Holm's correction, and a dagger those with missing answers, too few "
    "items or other candidates. A gap that is higher is less of a shortfall."
)


def conclusions(comparison: Comparison) -> list[str]:
    """Whether the data names a fairest model, and then the best for each variety."""
    notices = dict.fromkeys(part.data.corpus.notice for part in comparison.release.parts)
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


def summary_grid(comparison: Comparison) -> Grid:
    grid = Grid("", "")
    for entrant in comparison.entrants:
        grid.put("Verdict", str(entrant), VERDICT_WORDS[comparison.release.status(entrant.model)])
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


def difference_grids(comparison: Comparison) -> list[Grid]:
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


def comparison_markdown(comparison: Comparison) -> bytes:
    parts = [f"## Models compared on {markdown_text(comparison.release.title)}"]
    parts.append("\n".join(f"- {markdown_text(line)}" for line in conclusions(comparison)))
    for grid in (summary_grid(comparison), *difference_grids(comparison)):
        rows = [
            [_joined(row), *(f"{figure} {figure.note}".strip() for figure in grid.figures(row))]
            for row in grid.rows
        ]
        frame = pd.DataFrame(rows, columns=[grid.caption or "Score", *map(_joined, grid.columns)])
        parts.append(markdown_table(frame))
    return "\n\n".join([*parts, markdown_text(LEGEND) + "\n"]).encode()


def comparison_json(comparison: Comparison) -> bytes:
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


def _model(comparison: Comparison, entrant: Entrant) -> dict[str, Any]:
    worst = comparison.worst_variety(entrant)
    used = comparison.used(entrant.model)
    return {
        **entrant._asdict(),
        "verdict": comparison.release.results[entrant.model].verdict,
        "status": comparison.release.status(entrant.model),
        "scores": [
            _where(place) | {"value": cells[entrant].value}
            for place, cells in comparison.cells.items()
            if entrant in cells and not math.isnan(cells[entrant].value)
        ],
        "worst_variety": _where(worst[0]) | {"gap": worst[1]} if worst else None,
        "usage": _usage_json(used) if used else None,
    }


def _usage_json(used: Used) -> dict[str, Any]:
    return {
        "input_tokens": used.input_tokens,
        "output_tokens": used.output_tokens,
        "cost": None if math.isnan(used.cost) else used.cost,
        "seconds_a_reply": used.seconds / used.timed_replies if used.timed_replies else None,
    }


def _where(place: Place) -> dict[str, Any]:
    return {"corpus": place.part.data.corpus.name, "task": place.task, "subset": place.subset}


def _fairest(comparison: Comparison) -> str:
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


def _varieties(comparison: Comparison, places: list[Place]) -> str:
    phrases = []
    for where, alike in grouped(places, lambda place: _heading(comparison, place).note).items():
        names = in_a_row([place.part.variety(place.subset) for place in alike], 6)
        phrases.append(f"{names} ({where})" if where else names)
    return "; ".join(phrases)


def _heading(comparison: Comparison, place: Place) -> Heading:
    where = comparison.release.where(place.part, place.task)
    return Heading(place.part.variety(place.subset), ", ".join(where))


def _usage(used: Used | None) -> dict[str, str]:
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


def _reply_time(used: Used) -> str:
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
