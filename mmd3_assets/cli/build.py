"""`mmd3 build`."""

from mmd3_assets.cli.common import options


def build(
    subsets: options.Subsets = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
    columns: options.Columns = None,
) -> None:
    """Make the data assets and run their checks. No model is evaluated."""
    from mmd3_assets.cli.common.choices import chosen_subsets
    from mmd3_assets.cli.common.results import show_data
    from mmd3_assets.cli.common.session import open_session

    with open_session(home, corpus, columns=columns) as session:
        session.build(chosen_subsets(session.work, subsets or ()), ask_models=True)
        show_data(session.work)
