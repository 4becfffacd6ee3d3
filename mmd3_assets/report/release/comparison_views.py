"""A comparison of models in words and tables, for the page, the terminal, Markdown and JSON."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from mmd3_assets.frames import grouped
from mmd3_assets.report.benchmark.data import Used
from mmd3_assets.report.benchmark.grid import NOTHING, Figure, Grid, Heading
from mmd3_assets.report.common.ci import json_document, json_rows
from mmd3_assets.report.common.figures import count, interval, percent, points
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
    outcomes = grouped(comparison.entries, lambda place: tuple(comparison.best(place)))
    if sum(len(best) > 1 for best in outcomes) > _MOST_TIES:  # The JSON has the contenders.
        tied = [place for best, own in outcomes.items() if len(best) > 1 for place in own]
        outcomes = {best: own for best, own in outcomes.items() if len(best) == 1} | {
            everyone: tied
        }
    for best, places in sorted(outcomes.items(), key=lambda outcome: len(outcome[0])):
        where = "every variety" if len(outcomes) == 1 else _varieties(comparison, places)
        alone = len(best) == 1 and all(len(comparison.entries[place]) == 1 for place in places)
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
    for one in comparison.entrants:
        grid.put("Verdict", str(one), VERDICT_WORDS[comparison.release.status(one.model)])
    for number, (place, entries) in enumerate(comparison.entries.items()):
        best, row = (
            comparison.best(place),
            _heading(comparison, place)._replace(starts_group=not number),
        )
        for one, entry in entries.items():
            text = percent(entry.value) + "%" * (not math.isnan(entry.value))
            grid.put(row, str(one), Figure(text, strong=best == [one]))
    for one in comparison.entrants:
        worst = comparison.worst_variety(one)
        gap = (
            Figure(points(worst[1]), note=worst[0].part.variety(worst[0].subset))
            if worst
            else NOTHING
        )
        grid.put(Heading("Worst gap", starts_group=True), str(one), gap)
        for name, text in _usage(comparison.used(one.model)).items():
            grid.put(name, str(one), text)
    return _upright(grid)


def difference_grids(comparison: Comparison) -> list[Grid]:
    grids = []
    for kind in ("score", "gap"):
        grid = Grid(f"Difference in {kind}", "")
        for place in comparison.entries:
            for one, other in comparison.shown_pairs:
                if row := comparison.between(place, kind, one, other):
                    is_proven = row.p_holm < ALPHA
                    marks = "*" * is_proven + "†" * (not row.comparable)
                    bounds = interval(row.low, row.high, signed=True)
                    figure = Figure(points(row.difference), marks, bounds, strong=is_proven)
                    grid.put(
                        _heading(comparison, place), Heading(str(one), f"minus {other}"), figure
                    )
        grids += [_upright(grid)] if grid.rows else []
    return grids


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
            "best": [
                _where(place) | choice(comparison.best(place)) for place in comparison.entries
            ],
            "models": [_model(comparison, one) for one in comparison.entrants],
            "comparisons": json_rows(comparison.rows),
        }
    )


def _model(comparison: Comparison, one: Entrant) -> dict[str, Any]:
    worst, used = comparison.worst_variety(one), comparison.used(one.model)
    return {
        **one._asdict(),
        "verdict": comparison.release.results[one.model].verdict,
        "status": comparison.release.status(one.model),
        "scores": [
            _where(place) | {"value": entries[one].value}
            for place, entries in comparison.entries.items()
            if one in entries and not math.isnan(entries[one].value)
        ],
        "worst_variety": worst and _where(worst[0]) | {"gap": worst[1]},
        "usage": used
        and {
            "input_tokens": used.input_tokens,
            "output_tokens": used.output_tokens,
            "cost": None if math.isnan(used.cost) else used.cost,
            "seconds_a_reply": used.seconds / used.timed_replies if used.timed_replies else None,
        },
    }


def _where(place: Place) -> dict[str, Any]:
    return {"corpus": place.part.data.corpus.name, "task": place.task, "subset": place.subset}


def _fairest(comparison: Comparison) -> str:
    fairest, useless = (list(map(str, some)) for some in (comparison.fairest, comparison.useless))
    if not fairest:
        return "No model is shown to beat guessing, so none can be called fairest."
    if len(fairest) > 1:
        line = f"The data cannot tell which of {in_a_row(fairest, 4)} is fairest."
    elif len(comparison.entrants) - len(useless) > 1:
        line = f"{fairest[0]} is fairest: each rival falls further behind on some variety."
    else:
        line = f"Only {fairest[0]} does better than guessing, so fairness cannot be compared."
        useless = []
    return line + f" Left out, as no better than guessing: {in_a_row(useless)}." * bool(useless)


def _varieties(comparison: Comparison, places: list[Place]) -> str:
    def phrases() -> Iterator[str]:
        for where, own in grouped(places, lambda place: _heading(comparison, place).note).items():
            names = in_a_row([place.part.variety(place.subset) for place in own], 6)
            yield f"{names} ({where})" if where else names

    return "; ".join(phrases())


def _heading(comparison: Comparison, place: Place) -> Heading:
    where = (place.part.title * bool(comparison.release.suite), place.part.task_words(place.task))
    return Heading(place.part.variety(place.subset), ", ".join(filter(None, where)))


def _usage(used: Used | None) -> dict[str, str]:
    if used is None:
        return dict.fromkeys(("Tokens", "Cost", "Time for a reply"), "not recorded")
    seconds = used.seconds / used.timed_replies if used.timed_replies else math.nan
    time = f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
    return {
        "Tokens": count(used.input_tokens + used.output_tokens),
        "Cost": "no price"
        if math.isnan(used.cost)
        else f"{used.cost:,.4f}"
        if used.cost
        else "none",
        "Time for a reply": "not recorded" if math.isnan(seconds) else time,
    }


def _upright(grid: Grid) -> Grid:
    """Many models read better as rows."""
    if len(grid.columns) <= MOST_ABREAST:
        return grid
    turned = Grid(grid.caption, grid.corner)
    for row in grid.rows:
        for column, figure in zip(grid.columns, grid.figures(row), strict=True):
            turned.put(column, row._replace(starts_group=False), figure)
    return turned


def _joined(heading: Heading) -> str:
    return f"{heading.text} ({heading.note})" if heading.note else heading.text
