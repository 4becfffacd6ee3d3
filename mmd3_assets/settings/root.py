"""All settings. None is needed to start."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo

from mmd3_assets.settings.automation import AlertSettings, AutomationSettings, Watch
from mmd3_assets.settings.corpora import (
    BUILT_IN_SUITES,
    DEFAULT_REWRITES,
    LabelledFile,
    Rewrite,
    SuiteSettings,
    distinct_names,
    located,
    with_default_rewrites,
)
from mmd3_assets.settings.hosted import Budget, Endpoint
from mmd3_assets.settings.models import Cluster, Hardware, ModelEntry, TuningSettings
from mmd3_assets.settings.policies import AuditFile, AuditPolicy, DataSettings, GatePolicy
from mmd3_assets.settings.section import Section, SettingsPath, SubsetName, folder_or_name
from mmd3_assets.vocabulary import NAMED_CORPORA


def _corpus(text: str, info: ValidationInfo) -> str:
    is_name = text in NAMED_CORPORA or text in info.data.get("corpora", ())
    return text if is_name else folder_or_name(text, info)


def _suites(suites: dict[str, SuiteSettings], info: ValidationInfo) -> dict[str, SuiteSettings]:
    return located(suites, lambda text: _corpus(text, info))


def _suite(name: str, info: ValidationInfo) -> str:
    known = {**BUILT_IN_SUITES, **info.data.get("suites", {})}
    if name and name not in known:
        raise ValueError(f"there is no suite {name!r}; choose from {', '.join(known)}")
    return name


def _watches(watches: tuple[Watch, ...], info: ValidationInfo) -> tuple[Watch, ...]:
    for watch in watches:
        _suite(watch.suite, info)
    return watches


def _store(text: str, info: ValidationInfo) -> str:
    if "@" in text.partition("://")[2].partition("/")[0]:
        raise ValueError("must not hold a key; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    if not text or "://" in text:
        return text
    return folder_or_name(text if text.startswith(("/", "~")) else f"./{text}", info)


FILE_NAME = "mmd3.toml"


# The other keys say how to read one file, and would not fit another.
_SHARED_BY_AUDITS = (
    "no_text",
    "slice_source",
    "consent",
    "margin",
    "allowed_regression",
    "min_score",
    "support",
)


def _under_shared_policy(
    audits: dict[str, AuditFile], info: ValidationInfo
) -> dict[str, AuditFile]:
    shared = info.data.get("audit", AuditPolicy())
    given = shared.model_fields_set.intersection(_SHARED_BY_AUDITS)
    return {
        name: audit.model_copy(
            update={key: getattr(shared, key) for key in given - audit.model_fields_set}
        )
        for name, audit in audits.items()
    }


class Settings(Section):
    """What mmd3.toml holds. `mmd3 init` lists every setting."""

    home: SettingsPath = Field(
        Path(".mmd3"), validate_default=True, description="The folder that holds all state."
    )
    # Before `corpus`, which may name one.
    corpora: Annotated[dict[SubsetName, LabelledFile], AfterValidator(distinct_names)] = Field(
        {}, description="A labelled file of your own, for --corpus NAME."
    )
    corpus: Annotated[str, AfterValidator(_corpus)] = Field(
        "", description="A corpus's name, a folder or a file; empty: the last one used."
    )
    suites: Annotated[dict[SubsetName, SuiteSettings], AfterValidator(_suites)] = Field(
        {}, description="Corpora that get one verdict together, for --suite NAME."
    )
    suite: Annotated[str, AfterValidator(_suite)] = Field(
        "", description="A suite to use in place of one corpus."
    )
    store: Annotated[str, AfterValidator(_store)] = Field(
        "", description="A shared folder or an s3:// URL for results, in place of HOME/store."
    )
    data: DataSettings = Field(DataSettings(), description="How games are split.")
    rewrites: Annotated[dict[SubsetName, Rewrite], BeforeValidator(with_default_rewrites)] = Field(
        dict(DEFAULT_REWRITES), description="A derived subset. en-MV and en-TR exist by default."
    )
    models: tuple[ModelEntry, ...] = Field(
        (), description="A model that `mmd3 run` evaluates when no --model is given."
    )
    hardware: Hardware = Field(Hardware(), description="Where local models run.")
    endpoints: dict[str, Endpoint] = Field({}, description="An OpenAI-compatible server.")
    budget: Budget = Field(Budget(), description="What hosted models may use.")
    tuning: TuningSettings = Field(TuningSettings(), description="How --tune trains adapters.")
    gate: GatePolicy = Field(GatePolicy(), description="The release policy.")
    audit: AuditPolicy = Field(AuditPolicy(), description="The policy of `mmd3 audit`.")
    audits: Annotated[dict[SubsetName, AuditFile], AfterValidator(_under_shared_policy)] = Field(
        {},
        description="An audit that runs as an asset, with the keys of [audit] and its files. "
        f"Unless it sets them, it takes these from [audit]: {', '.join(_SHARED_BY_AUDITS)}.",
    )
    watch: Annotated[tuple[Watch, ...], AfterValidator(_watches)] = Field(
        (), description="A model whose new versions are evaluated, with the keys of [[models]]."
    )
    automation: AutomationSettings = Field(AutomationSettings(), description="How often to look.")
    alerts: AlertSettings = Field(AlertSettings(), description="Where alerts are sent.")
    cluster: Cluster = Field(Cluster(), description="Running on several machines.")

    # Where `load_settings` found them, so that a sensor can see later edits.
    _file: Path | None = PrivateAttr(None)
    _overrides: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def program(self) -> list[str]:
        """How a command that is shown to the user starts, to reach these settings and this home."""
        words = ["mmd3"]
        if self._file and self._file.resolve() != Path(FILE_NAME).resolve():
            words += ["--settings", str(self._file.resolve())]
        return words if self.home == Path(".mmd3").resolve() else [*words, "--home", str(self.home)]

    @property
    def store_location(self) -> str:
        return self.store or str(self.home / "store")


def settings_file(settings: Settings) -> Path | None:
    return settings._file if settings._file and settings._file.is_file() else None


def code_folders(settings: Settings) -> list[Path]:
    """Where the module of a python: model is looked for, before the installed ones."""
    return [(settings_file(settings) or Path(FILE_NAME).resolve()).parent, Path.cwd()]
