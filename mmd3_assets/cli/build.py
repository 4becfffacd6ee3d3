"""`mmd3 build`."""

from mmd3_assets.cli import options


def build(
    subsets: options.Subsets = None,
    tasks: options.Tasks = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
    rewrites: options.Rewrites = None,
    pairs: options.Pairs = None,
    judge: options.Judge = None,
    criterion: options.Criterion = None,
) -> None:
    """Make the data assets and run their checks. No model is evaluated.

    A judge grades the stored replies that lack its grades.
    """
    from mmd3_assets.cli.output import show_data
    from mmd3_assets.corpora.labelled.additions import Additions
    from mmd3_assets.corpora.labelled.judges import JudgeFlags
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.pipeline.options import narrowed
    from mmd3_assets.pipeline.workspace import Workspace
    from mmd3_assets.runner.runner import introduce, require_answers

    added = Additions(rewrites, pairs, tasks=tasks or (), judging=JudgeFlags(judge, criterion))
    with open_runner(home, corpus, suite, columns, encoding=encoding, additions=added) as runner:
        chosen = narrowed(runner.works, subsets or (), tasks or ())

        failed: list[int] = []

        def build_one(work: Workspace) -> None:
            if work.name in chosen:
                if runner.suite:
                    introduce(work.corpus)
                runner.build(work, chosen[work.corpus.name][0], ask_models=True)
                show_data(work)
                failed.append(runner.grade(work))

        try:
            runner.each(build_one, is_building=True)
        finally:
            runner.say_usage()
        runner.require_every_corpus()
        require_answers(sum(failed))
