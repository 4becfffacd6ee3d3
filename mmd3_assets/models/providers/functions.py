"""Python functions: one that a spec names in a module, and one that `evaluate` was passed."""

from collections.abc import Sequence
from functools import partial

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Model, Reply
from mmd3_assets.models.function_modules import function_path, load_function, module_revision
from mmd3_assets.models.functions import Function, FunctionModel, passed_function
from mmd3_assets.models.hosted.usage import Usage
from mmd3_assets.models.providers.provider import ModelContext, Provider
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.root import Settings, code_folders


class _Function(Provider):
    method = "a Python function"
    follows_prompts = False
    takes_questions = True
    untunable = "A function cannot be tuned."
    failures_may_pass = True

    def can_drift(self, version: ModelVersion) -> bool:
        return version.is_unpinned

    def cost(self, usage: Usage) -> str:
        return "unknown"

    def facts(
        self, version: ModelVersion, context: ModelContext, replies: Sequence[Reply]
    ) -> dict[str, int | float | str]:
        return {}  # It counts no tokens.


class ModuleFunction(_Function):
    kind = "python"
    forms = ("python:MODULE:FUNCTION",)
    runs_code = True

    def parse(self, text: str) -> tuple[str, str]:
        path, revision = super().parse(text)
        return function_path(path), revision

    def revision(
        self, source: str, asked: str, earlier: Sequence[ModelVersion], settings: Settings
    ) -> str:
        as_it_is = module_revision(source, code_folders(settings))  # It also has to exist.
        return asked or as_it_is

    def changes_on_disk(self, version: ModelVersion, settings: Settings) -> dict[str, str]:
        if not version.is_unpinned:
            return {}
        on_disk = module_revision(version.source, code_folders(settings))
        return {} if on_disk == version.module_revision else {"revision": on_disk, "edited_to": ""}

    def can_still_answer(self, version: ModelVersion, *, is_newest: bool) -> bool:
        return is_newest

    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        # With no revision, its module is loaded anew for each command.
        command = context.command if version.is_unpinned else ""
        folders = code_folders(context.settings)
        load = partial(load_function, version.source, version.module_revision, folders, command)
        return FunctionModel(version, load, context.command, context.corpus)


class PassedFunction(_Function):
    """It exists only during the call of `evaluate` that it was passed to."""

    kind = "function"

    def is_at_hand(self, version: ModelVersion) -> bool:
        return passed_function(version.source) is not None

    def can_still_answer(self, version: ModelVersion, *, is_newest: bool) -> bool:
        return False

    def open(self, version: ModelVersion, context: ModelContext) -> Model:
        def load() -> Function:
            function = passed_function(version.source)
            if function is None:
                raise InputError(
                    f"{version.name} is a function that was passed to evaluate(), so only that can "
                    "ask it. Pass it again, or put it in a module and name it as "
                    "python:MODULE:FUNCTION."
                )
            return function

        return FunctionModel(version, load, context.command, context.corpus)
