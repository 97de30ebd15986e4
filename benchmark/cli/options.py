"""Options that several commands share."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, Token

from ..arguments import split_overrides, words

if TYPE_CHECKING:
    from ..sweep.sweep import Sweep


def _names(_: Any, tokens: Sequence[Token]) -> list[str]:
    names = [name for token in tokens for name in words(token.value)]
    if not names:
        raise ValueError("give at least one value")
    return names


def _numbers(kind: Any, tokens: Sequence[Token]) -> list[int]:
    names = _names(kind, tokens)
    if wrong := [name for name in names if not name.isdecimal()]:
        raise ValueError(f"'{wrong[0]}' is not a whole number of 0 or more")
    return [int(name) for name in names]


def _listed(values: Any) -> str | None:
    return ",".join(map(str, values)) if values else None


# Lists take commas or spaces.
_LIST = Parameter(consume_multiple=True, negative=(), show_default=_listed)
Names = Annotated[Sequence[str], _LIST, Parameter(converter=_names)]
Numbers = Annotated[Sequence[int], _LIST, Parameter(converter=_numbers)]
Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Plugins = Annotated[
    Sequence[Path],
    Parameter(negative=(), show_default=False, help="A Python file that registers models."),
]
Assignments = Annotated[
    Sequence[str],
    Parameter(
        consume_multiple=True,
        negative=(),
        show_default=False,
        help="KEY=VALUE, changing one setting of the protocol, such as history=64.",
    ),
]
Device = Literal["auto", "cpu", "cuda"]
DATA, PROTOCOL = "simulated", "quick"


@Parameter(name="*")
@dataclass(frozen=True)
class SweepOptions:
    """What every command that trains takes.

    Parameters
    ----------
    data
        `simulated`, a fetched data set's name, a path, or `loader.py:function`.
        For `bench run`, repeat it to train on several.
    protocol
        `auto`, `quick`, `standard`, `paper` or a YAML file.
        By default `auto` for `bench run` and `bench track`, and otherwise `quick`, a preview.
    folds
        Cross-validate with this many folds. `auto` does so if one split would test too little.
    hold_out
        A tag, such as a field of the file names. Each of its values is the test set of one fold.
    device
        `auto` takes CUDA if there is a GPU.
    workers
        Runs at once; by default one per core or GPU. 0 trains in this process, for debugging.
    threads
        Threads per run.
    ray
        A Ray cluster's address, or `local` to start one.
    out
        The result folder.
    dry_run
        List the runs and estimate the time; train nothing.
    """

    data: Annotated[Sequence[str], Parameter(negative=(), show_default=_listed)] = (DATA,)
    protocol: str | None = None
    folds: str | None = None
    hold_out: str | None = None
    set: Assignments = ()
    plugin: Plugins = ()
    device: Device = "auto"
    workers: int | None = None
    threads: int = 1
    ray: str | None = None
    out: Path = Path("results")
    dry_run: Flag = False

    def open(self, protocol: str = PROTOCOL) -> "Sweep":
        """`protocol` is the command's default."""
        from ...protocols.settings import parse_overrides
        from ..executors import Compute
        from ..sweep.sweep import Sweep

        return Sweep(
            data=self.data,
            protocol=self.protocol or protocol,
            overrides=parse_overrides(list(self.set)) | split_overrides(self.folds, self.hold_out),
            plugins=self.plugin,
            compute=Compute(self.device, self.workers, self.threads, self.ray),
            out=self.out,
            command=shlex.join(["bench", *sys.argv[1:]]),
        )


DEFAULTS = SweepOptions()
