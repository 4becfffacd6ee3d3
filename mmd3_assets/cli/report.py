"""`mmd3 report`."""

from mmd3_assets.cli.common import options


def report(
    output: options.Output = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
    columns: options.Columns = None,
) -> None:
    """Make the HTML report from the stored answers, and print its path."""
    from mmd3_assets.cli.common.results import local_report
    from mmd3_assets.cli.common.session import open_session

    with open_session(home, corpus, columns=columns) as session:
        session.build()
        session.score()
        print(local_report(session.work, output))
