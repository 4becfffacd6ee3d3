"""What reports call a model: by the name that its user gave it, or else by its spec."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from mmd3_assets.files.frames import grouped
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import is_unnamed
from mmd3_assets.models.version import ModelVersion


def titles_of(versions: Collection[ModelVersion]) -> dict[str, str]:
    """A distinct title for each version, by name. Pass the oldest first."""
    titles = {version.name: version.name for version in versions}
    unnamed = filter(is_unnamed, versions)
    for typed, alike in grouped(unnamed, _as_typed).items():
        for ways, same in grouped(alike, partial(_told_apart, alike)).items():
            for number, version in enumerate(same, 1):
                ending = f", version {number}" if len(same) > 1 else ""
                titles[version.name] = typed + ways + ending
    return titles


def tuning_note(version: ModelVersion, versions: Collection[ModelVersion]) -> str:
    """What a tuned version is, since its user never named it. Empty for any other."""
    if not version.protocol.tuning:
        return ""
    bases = [
        other.name
        for other in versions
        if (other.spec, other.revision) == (version.spec, version.revision)
        if not other.protocol.tuning and not is_unnamed(other)
    ]
    adapters = "one adapter for all varieties" if version.protocol.is_parity else "its adapters"
    return f"This is {bases[-1] if bases else 'the same model'} with {adapters}."


def _as_typed(version: ModelVersion) -> str:
    source = Path(version.source)
    is_nearby = provider_of(version).loads_folders and source.is_relative_to(Path.cwd())
    spec = f"{version.kind}:./{source.relative_to(Path.cwd())}" if is_nearby else version.spec
    if version.adapter:  # Or its verdict would read as that of the model without it.
        spec += f", adapter {Path(version.adapter).name}"
    return f"{spec}, tuned" if version.protocol.tuning else spec


def _told_apart(alike: Sequence[ModelVersion], version: ModelVersion) -> str:
    """The ways of asking it that are not those of all the others."""
    shared = set.intersection(*(set(_ways(other)) for other in alike))
    return "".join(f", {way}" for way in _ways(version) if way not in shared)


def _ways(version: ModelVersion) -> Iterator[str]:
    protocol = version.protocol
    if provider_of(version).takes_prompts(version):
        yield protocol.prompt
    if protocol.candidates == "own":
        yield "own candidates"
    if protocol.quantisation == "nf4":
        yield "4-bit"
    if protocol.tuning:
        yield protocol.tuning.preset
        yield f"seed {protocol.tuning.seed}"
