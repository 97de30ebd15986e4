"""One run that is never scored on test episodes."""

from pathlib import Path

from flapbench.benchmark.executors import Compute
from flapbench.benchmark.sweep.sweep import Sweep
from flapbench.benchmark.sweep.variants import resolve


def validated(out, model, data, task, horizon, protocol="auto", overrides=None):
    """The record of seed 42 on the first split."""
    with Sweep(
        data=[data],
        protocol=protocol,
        overrides={"split.folds": "auto", **(overrides or {})},
        plugins=(),
        compute=Compute(device="cpu", workers=0),
        out=Path(out),
        command="",
    ) as sweep:
        job = sweep.jobs(resolve([model], sweep.protocol), [task], [horizon], [42], "tuning")[0]
        return sweep.execute([job]).runs[job.spec.name].record
