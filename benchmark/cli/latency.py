"""`bench latency`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from .. import defaults
from .options import DEFAULTS, PROTOCOL, Assignments, Device, Flag, Names, Numbers, Plugins

if TYPE_CHECKING:
    from ...protocols.record import Run


def latency(
    out: Path = DEFAULTS.out,
    *,
    models: Names = (),
    tasks: Names = (),
    horizons: Numbers = (),
    paths: Names = ("stock", "fused", "deployed"),
    baseline: str | None = None,
    device: Device = "auto",
    plugin: Plugins = (),
    untrained: Flag = False,
    data: str | None = None,
    protocol: str | None = None,
    set: Assignments = (),
) -> None:
    """Time the stored runs, or untrained models, and write the latency tables.

    Parameters
    ----------
    out
        The result folder.
    models
        By default all that are stored. If one is not stored, untrained models are timed.
    tasks
        By default those stored, or inverse,forward.
    horizons
        By default those stored, or 1,16,32.
    paths
        `stock` is plain PyTorch, `fused` our kernels, and `deployed` ONNX Runtime.
    baseline
        The label that ratios refer to; by default GRU, or else the first.
    device
        `auto` times one CPU thread, and a GPU too if there is one.
    untrained
        Time untrained models even if runs are stored; so do --data, --protocol and --set.
    data
        Untrained models take its channel counts; by default those of the wing data.
    protocol
        Untrained models take its history and settings; by default `quick`.
    """
    from dataclasses import replace

    from ...models.plugins.loading import load_plugins
    from ...protocols.settings import load_protocol, parse_overrides
    from ...protocols.sources import load_data
    from ...reports import latency_tables, to_text, write_tables
    from ..latency import measure, measure_runs, timed_models
    from ..store import Store, read_results

    store = Store(out)
    load_plugins(plugin)
    runs = [] if untrained or data or protocol or set else _stored(out, models, tasks, horizons)
    if runs:
        print(f"Timing {len(runs)} stored runs of {out}.", file=sys.stderr)
        latencies = measure_runs(runs, baseline, device, paths)
    else:
        grid = models or defaults.MODELS, tasks or defaults.TASKS, horizons or defaults.HORIZONS
        settings = load_protocol(protocol or PROTOCOL, parse_overrides(list(set)))
        info = load_data(data).info if data else timed_models.WING
        chosen = timed_models.untrained(*grid, settings, info)
        print("Timing untrained models.", file=sys.stderr)
        latencies = measure(chosen, baseline, device, paths)
    for each in latencies:
        store.add_latency(each)
    results = read_results(out)
    write_tables(results, out)
    print(*map(to_text, latency_tables(replace(results, latencies=tuple(latencies)))), sep="\n\n")
    if any(timing.noisy for each in latencies for timing in each.timings):
        print("Some timings were noisy: close other programs and measure again.", file=sys.stderr)
    print(f"Markdown and LaTeX are in {out / 'report'}.", file=sys.stderr)


def _stored(out: Path, models: Names, tasks: Names, horizons: Numbers) -> list[tuple[str, "Run"]]:
    """The runs asked for, or none unless every model, task and horizon named has one."""
    from ...models import PAPER_MODELS
    from ...models.registry import canonical
    from ...protocols.errors import InputError
    from ...reports import Selection
    from ..latency import stored_runs
    from ..store import read_results

    if not (out / "runs").is_dir():
        return []
    names = [
        each for name in models for each in (PAPER_MODELS if canonical(name) == "all" else [name])
    ]
    results = read_results(out)
    try:
        return stored_runs(results, Selection(labels=names, tasks=tasks, horizons=horizons))
    except InputError as error:
        print(f"Not among the stored runs: {error}", file=sys.stderr)
        return []
