"""`mmd3 import`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError


def import_(
    file: Annotated[
        Path,
        typer.Argument(
            help="clip_id, subset, task and answer, as CSV, JSON Lines, Parquet or xlsx."
        ),
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="What to call the model.")],
    family: options.Family = "",
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Discard the answers that the name has, and make no new version."
        ),
    ] = False,
    grades: Annotated[
        bool,
        typer.Option("--grades", help="The file has people's grades, from `mmd3 export grading`."),
    ] = False,
    task: Annotated[
        str, typer.Option(metavar="T", help="That of your own file, such as respond. Remembered.")
    ] = "",
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.FileEncoding = "",
    rewrites: options.Rewrites = None,
    pairs: options.Pairs = None,
    judge: options.Judge = None,
    criterion: options.Criterion = None,
) -> None:
    """Score answers that were made elsewhere, from `mmd3 export questions`."""
    from mmd3_assets.cli.grading import import_grades
    from mmd3_assets.cli.output import show_results
    from mmd3_assets.console import warn
    from mmd3_assets.corpora.labelled.additions import Additions
    from mmd3_assets.corpora.labelled.judges import JudgeFlags
    from mmd3_assets.files.encoding import WrongEncoding
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.pipeline.options import narrowed
    from mmd3_assets.pipeline.plan import PREDICTIONS, model_step
    from mmd3_assets.pipeline.stages.imports import import_answers
    from mmd3_assets.pipeline.workspace import Workspace
    from mmd3_assets.runner.runner import require_answers
    from mmd3_assets.storage.lock import only_one_process

    added = Additions(rewrites, pairs, tasks=[task], judging=JudgeFlags(judge, criterion))
    opened = partial(open_runner, home, corpus, suite, columns, additions=added)
    with ExitStack() as stack:
        try:
            runner = stack.enter_context(opened())
        except WrongEncoding:  # The flag is the answers' own, unless the corpus needs one too.
            if not encoding or not corpus:
                raise
            runner = stack.enter_context(opened(encoding=encoding))
        narrowed(runner.works, (), [task] if task else ())  # It refuses an unknown one.
        if not model.strip():
            raise InputError("--model needs a name for the imported answers.")
        if not file.is_file():
            raise InputError(f"{file}: there is no such file.")
        if grades:
            if replace or family:
                raise InputError("--replace and --family are for answers. Leave them out.")
            show_results(runner, [import_grades(runner, file, model.strip(), encoding)])
            return
        runner.each(lambda work: runner.build(work, work.subsets), is_building=True)
        works = runner.each(lambda work: work)
        # Until its results are shown, or another import could take its name in between.
        stack.enter_context(only_one_process(runner.store.root, "import"))
        imported = import_answers(
            works, file, model.strip(), family, replace=replace, encoding=encoding
        )
        for notice in imported.notices:
            warn(notice)

        def keep(work: Workspace) -> int:
            problems = imported.problems[work.name]
            runner.complete([model_step(work, PREDICTIONS, imported.version, problems)])
            return runner.grade(work)

        try:
            failed = sum(runner.each(keep))
        finally:
            runner.say_usage()
        show_results(runner, [imported.version.name])
        require_answers(failed)
