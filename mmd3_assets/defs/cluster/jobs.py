"""A run's job, in a form that another process can build again from the settings alone."""

import dagster as dg
from dagster._core.code_pointer import CustomPointer, ModuleCodePointer
from dagster._core.definitions.reconstruct import ReconstructableJob, ReconstructableRepository

from mmd3_assets.defs.build import own_definitions
from mmd3_assets.settings.root import Settings

ASSET_JOB = "__ASSET_JOB"


def rebuildable_job(settings: Settings, name: str = ASSET_JOB) -> ReconstructableJob:
    builder = ModuleCodePointer(__name__, definitions_from.__name__, None)
    pointer = CustomPointer(builder, [settings.model_dump_json()], [])
    return ReconstructableRepository(pointer).get_reconstructable_job(name)


def definitions_from(settings: str) -> dg.Definitions:
    return own_definitions(Settings.model_validate_json(settings))
