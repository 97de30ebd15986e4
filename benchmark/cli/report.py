"""`bench report` and `bench compare`."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from .options import DEFAULTS, Flag, Names, Numbers

if TYPE_CHECKING:
    from ...reports import Selection


@Parameter(name="*")
@dataclass(frozen=True)
class Filters:
    """Which runs to read.

    Parameters
    ----------
    data
        A data set's name; by default the latest used.
    protocol
        A protocol's name; by default the latest used.
    setup
        A setup's id, where data and protocol names don't tell two apart.
    tasks
        Only these tasks.
    horizons
        Only these horizons.
    seeds
        Only these seeds.
    """

    data: str | None = None
    protocol: str | None = None
    setup: str | None = None
    tasks: Names = ()
    horizons: Numbers = ()
    seeds: Numbers = ()

    def selection(self, metrics: Sequence[str]) -> "Selection":
        from ...reports.selection import Selection, find_metrics

        return Selection(**vars(self), metrics=find_metrics(metrics))


EVERYTHING = Filters()


def report(
    *folders: Path,
    out: Path | None = None,
    models: Names = (),
    metrics: Names = ("mse", "mae", "p95"),
    baseline: str | None = None,
    digits: Annotated[int | None, Parameter(validator=Number(gte=0, lte=15))] = None,
    variants: Names = (),
    filters: Filters = EVERYTHING,
) -> None:
    """Rebuild the tables, figures and page from result folders.

    Parameters
    ----------
    folders
        Result folders, read together; by default `results`.
    out
        Where `results.csv` and `report/` go; by default the first folder.
    models
        Only these, in this order.
    metrics
        The columns. The first is the one that is tested and drawn.
    baseline
        Compare every model with this one, not with the best.
    digits
        Decimals; by default enough for three significant digits.
    variants
        Ids of earlier settings to show in place of a model's latest.
    """
    from ...protocols.errors import InputError
    from ...reports import latency_tables, main_tables, select, to_text, write_report
    from ...reports.tables.provenance import other_setups
    from ..store import Store, read_results

    folders = folders or (out or DEFAULTS.out,)
    out = Store(out or folders[0]).folder  # refuses what is no writable folder
    selection = replace(
        filters.selection(metrics),
        labels=[*models, baseline] if models and baseline else models,
        variants=variants,
        baseline=baseline,
        digits=digits,
    )
    results = read_results(*folders)
    _warn(f"Skipped: {cause}" for cause in results.newer.values())
    _warn(f"Damaged: {cause}" for cause in results.damaged.values())
    tables = main_tables(results, selection) or latency_tables(results, selection)
    if not tables:
        raise InputError(f"{', '.join(map(str, folders))}: no benchmark runs. Try `bench run`.")
    write_report(results, out, selection, shlex.join(["bench", *sys.argv[1:]]))
    print(*map(to_text, tables), sep="\n")
    _warn(other_setups(results, select(results, selection)))
    _warn([f"The report is {out / 'report' / 'index.html'}."])


def compare(
    baseline: str,
    candidate: str,
    /,
    *,
    out: Annotated[Sequence[Path], Parameter(negative=(), show_default=False)] = (DEFAULTS.out,),
    metrics: Names = ("mse",),
    json: Flag = False,
    filters: Filters = EVERYTHING,
) -> None:
    """Say whether two models really differ, for each task and horizon.

    Parameters
    ----------
    baseline
        A model. MODEL@ID picks a variant or setup, and MODEL@PROTOCOL a protocol.
    candidate
        The model whose reduction of the baseline's error is measured.
    out
        The result folder, by default `results`. Repeat it to read several together.
    metrics
        Any of mse, mae and p95. All comparisons are corrected together.
    json
        Print a list of objects.
    """
    from json import dumps

    from ...reports.matchup import match
    from ...reports.render import paragraph
    from ...reports.verdicts import as_json, verdict
    from ..store import read_results

    matchup = match(read_results(*out), baseline, candidate, filters.selection(metrics))
    if json:
        print(dumps([as_json(each) for each in matchup.comparisons], indent=2))
        _warn(matchup.unpaired)
    else:
        verdicts = map(verdict, matchup.comparisons)
        texts = (
            f"{paragraph(f'{each.context}: {each.headline}')}\n{paragraph(each.evidence, '  ')}"
            for each in verdicts
        )
        print(*texts, *map(paragraph, matchup.unpaired), sep="\n\n")


def _warn(lines: Iterable[str]) -> None:
    from ...reports.render import plain

    for line in lines:
        print(plain(line), file=sys.stderr)
