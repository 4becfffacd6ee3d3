"""The gate's results as a notebook shows them: the first screen, and the gaps that were judged."""

from dataclasses import replace

from mmd3_assets.report.benchmark.verdicts import verdicts_of
from mmd3_assets.report.common.forest import forest_plot
from mmd3_assets.report.common.page import render_cell
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.overview import overview_of


def release_fragment(gate_results: Release) -> str:
    plots, notes = [], []
    for part in gate_results.parts:
        data = part.data
        verdicts = verdicts_of(data, gate_results.models)
        corpus = part.title if gate_results.suite else ""
        rows = []
        for model in verdicts.models:
            for judged in model.slices:
                group = ", ".join(filter(None, [corpus, model.name, judged.plotted.group]))
                rows.append(replace(judged.plotted, group=group))
        plots.append(forest_plot(rows, data.policy.margin))
        notes += verdicts.legend
    notices = dict.fromkeys(filter(None, (part.data.corpus.notice for part in gate_results.parts)))
    return render_cell(
        overview=overview_of(gate_results), plots=plots, notices=notices, notes=dict.fromkeys(notes)
    )
