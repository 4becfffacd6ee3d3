"""The flags about tuning, and what they ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from mmd3_assets.errors import InputError

Tune = Annotated[
    bool,
    typer.Option("--tune", help="Also train an adapter for each subset and task, and test it."),
]
TuneOn = Annotated[
    list[str] | None,
    typer.Option(
        "--tune-on",
        metavar="S[+S]",
        help="Train on this subset, or pool such as en-US+en-IN, and test on all. Repeatable.",
    ),
]
Transfer = Annotated[
    bool, typer.Option("--transfer", help="Train on each subset, and test each adapter on all.")
]
Preset = Annotated[
    Literal["quick", "paper"] | None,
    typer.Option(help="The tuning recipe. Default: paper on a CUDA GPU, else quick."),
]
Seeds = Annotated[
    list[int] | None,
    typer.Option("--seed", metavar="N", min=0, max=2**31 - 1, help="A training seed. Repeatable."),
]


@dataclass(frozen=True)
class Tuning:
    preset: Literal["quick", "paper"] | None = None
    seeds: Sequence[int] = ()
    tune_on: Sequence[str] = ()
    transfer: bool = False


def tuning_of(
    tune: bool,
    protocol: str | None,
    preset: Literal["quick", "paper"] | None,
    seeds: Sequence[int] | None,
    tune_on: Sequence[str] | None = None,
    transfer: bool = False,
) -> Tuning | None:
    """None when nothing is to be tuned."""
    if not (tune or tune_on or transfer):
        if preset or seeds:
            raise InputError("--preset and --seed are about training. Add --tune.")
        return None
    if protocol == "paper" and preset == "quick":
        raise InputError(
            "--protocol paper has the paper's recipe. Leave out either it or --preset."
        )
    return Tuning("paper" if protocol == "paper" else preset, seeds or (), tune_on or (), transfer)
