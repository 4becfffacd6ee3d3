"""The work of `mmd3 models`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from mmd3_assets.benchmark.selection import Variation, select_models
from mmd3_assets.cli.console import say
from mmd3_assets.cli.home import open_home
from mmd3_assets.defs.instance import open_instance
from mmd3_assets.defs.partitions import sync_model_partitions
from mmd3_assets.files.writing import render_table
from mmd3_assets.frames import table, text
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

_COLUMNS = text("name family spec revision prompt candidates quantisation address registered_at")


def add_models(home: Path | None, specs: Sequence[str], variation: Variation) -> None:
    settings, store = open_home(home)
    registry = Registry(store)
    for version in select_models(specs, variation, settings, store):
        if registry.get(version.name):
            say(f"{version.spec} is already registered with this revision and protocol.")
        print(registry.add(version).name)
    _update_partitions(settings, store)


def list_models(home: Path | None, format: Literal["text", "csv", "jsonl"]) -> None:
    _, store = open_home(home)
    rows = table(map(_row, Registry(store).all().values()), _COLUMNS)
    if format != "text":
        sys.stdout.buffer.write(render_table(rows, format))
    elif rows.empty:
        say("This home has no models yet. `mmd3 run` and `mmd3 models add SPEC` register them.")
    else:
        shown = rows[["name", "spec", "revision", "prompt", "candidates", "family"]]
        lines = [list(shown), *shown.assign(revision=shown["revision"].str[:12]).to_numpy()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def remove_models(home: Path | None, names: Sequence[str]) -> None:
    settings, store = open_home(home)
    registry = Registry(store)
    for version in [registry.find(name) for name in names]:
        registry.remove(version.name)
        say(f"Removed {version.name}. Its stored answers are kept.")
    _update_partitions(settings, store)


def _row(version: ModelVersion) -> dict[str, str]:
    row = {**version.protocol.model_dump(), **version.model_dump(), "spec": version.spec}
    return row if version.kind in ("hf", "openai") else {**row, "prompt": ""}


def _update_partitions(settings: Settings, store: Store) -> None:
    with open_instance(settings) as instance:
        sync_model_partitions(instance, store)
