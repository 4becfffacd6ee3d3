"""A release as a notebook shows it: the first screen, and the gaps that were judged."""

from dataclasses import replace

from mmd3_assets.report.benchmark.verdicts import verdicts_of
from mmd3_assets.report.common.forest import forest_plot
from mmd3_assets.report.common.page import render_cell
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.overview import overview_of


def release_fragment(release: Release) -> str:
    plots, notes = [], []
    for part in release.parts:
        data = part.data
        verdicts = verdicts_of(data, release.models)
        rows = [
            replace(one.plotted, group=", ".join(filter(None, [*titles, one.plotted.group])))
            for model in verdicts.models
            for titles in [(part.title * bool(release.suite), model.name)]
            for one in model.slices
        ]
        plots.append(forest_plot(rows, data.policy.margin))
        notes += verdicts.legend
    notices = dict.fromkeys(filter(None, (part.data.corpus.notice for part in release.parts)))
    return render_cell(
        overview=overview_of(release), plots=plots, notices=notices, notes=dict.fromkeys(notes)
    )
