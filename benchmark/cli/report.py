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
        A data set's name. By default `report` shows all, and `compare` the latest.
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
    metrics: Names = ("mse", "mae", "p95", "r2"),
    baseline: str | None = None,
    digits: Annotated[int | None, Parameter(validator=Number(gte=0, lte=15))] = None,
    variants: Names = (),
    caption: str | None = None,
    label: str | None = None,
    tabular: Flag = False,
    no_titles: Flag = False,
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
        The columns, of mse, mae, p95, rmse, nrmse and r2. The first is tested and drawn.
    baseline
        Compare every model with this one, not with the best.
    digits
        Decimals; by default enough for three significant digits.
    variants
        Ids of earlier settings to show in place of a model's latest.
    caption
        The main tables' caption in LaTeX, as plain text.
    label
        Their LaTeX label. With several tables, each one's name is appended.
    tabular
        Write each LaTeX table as a bare `tabular`, for a float of your own.
    no_titles
        Leave the titles out of the figures.
    """
    from ...protocols.errors import InputError
    from ...reports import LatexOptions, latency_tables, to_text, write_report
    from ...reports.selection import each_data_set
    from ...reports.tables.provenance import other_setups
    from ...reports.tables.take_away import advice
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
    latex = LatexOptions(caption, label, tabular)
    results = read_results(*folders)
    _warn(f"Skipped: {cause}" for cause in results.newer.values())
    _warn(f"Damaged: {cause}" for cause in results.damaged.values())
    data_sets = [rows for _, rows in each_data_set(results, selection)]
    if not (data_sets or results.latencies):
        raise InputError(f"{', '.join(map(str, folders))}: no benchmark runs. Try `bench run`.")
    command = shlex.join(["bench", *sys.argv[1:]])
    tables = write_report(results, out, selection, command, latex, titles=not no_titles)
    print(*map(to_text, tables or latency_tables(results, selection)), sep="\n")
    _warn(line for rows in data_sets for line in advice(rows))
    _warn(other_setups(results, [row for rows in data_sets for row in rows]))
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
        Any of mse, mae, p95, rmse, nrmse and r2. All comparisons are corrected together.
    json
        Print a list of objects.
    """
    from json import dumps

    from ...reports.render import paragraph
    from ...reports.two_models import compare_models
    from ...reports.verdicts import as_json, verdict
    from ..store import read_results

    compared = compare_models(read_results(*out), baseline, candidate, filters.selection(metrics))
    if json:
        print(dumps([as_json(each) for each in compared.comparisons], indent=2))
        _warn(compared.unpaired)
    else:
        verdicts = map(verdict, compared.comparisons)
        texts = (
            f"{paragraph(f'{each.context}: {each.headline}')}\n{paragraph(each.evidence, '  ')}"
            for each in verdicts
        )
        print(*texts, *map(paragraph, compared.unpaired), sep="\n\n")


def _warn(lines: Iterable[str]) -> None:
    from ...reports.render import plain

    for line in lines:
        print(plain(line), file=sys.stderr)
