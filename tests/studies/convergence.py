"""`auto` against the search that it replaces. It takes about an hour of one core, so CI skips it.

    python -m tests.studies.convergence OUT MODELS DATA TASK HISTORY HORIZON

The search trains the model's shipped rate times 1, 0.3 and 0.1 for 12,000 steps each. Only the
first split is used, and no test episode is scored.
"""

import sys
from pathlib import Path

from flapbench.benchmark.executors import Compute
from flapbench.benchmark.sweep.sweep import Sweep
from flapbench.benchmark.sweep.variants import lookup, resolve


def main(out, models, data, task, history, horizon, parts="auto,search,standard"):
    def train(model, protocol, **settings):
        with Sweep(
            data=[data],
            protocol=protocol,
            overrides={"history": int(history), "split.folds": "auto", "train": settings},
            plugins=(),
            compute=Compute(workers=1),
            out=Path(out),
            command="",
        ) as sweep:
            variants = resolve([model], sweep.protocol)
            job = sweep.jobs(variants, [task], [int(horizon)], [42], "tuning")[0]
            record = sweep.execute([job]).runs[job.spec.name].record
        rate, steps = record.train.learning_rate, record.train_windows // record.train.batch_size
        print(f"{model} {protocol} rate {rate:.2g} steps {steps} {record.validation_loss:.4g}")

    for model in models.split(","):
        if "auto" in parts:
            train(model, "auto")
        for factor in (1, 0.3, 0.1) if "search" in parts else ():
            rate = round(lookup(model).learning_rate * factor, 10)
            train(model, "standard", max_steps=12_000, learning_rate=rate)
        if "standard" in parts:
            train(model, "standard")


if __name__ == "__main__":
    main(*sys.argv[1:])
