"""`auto` against the search that it replaces. It takes minutes for each model, so CI skips it.

    python -m tests.studies.convergence OUT MODELS DATA TASK HISTORY HORIZON

The search trains the model's shipped rate times 1, 0.3 and 0.1 for 12,000 steps each. Only the
first split is used, and no test episode is scored.
"""

import sys

from flapbench.benchmark.sweep.variants import lookup

from .validating import validated


def search_settings(model):
    rates = (round(lookup(model).learning_rate * factor, 10) for factor in (1, 0.3, 0.1))
    return [{"train.max_steps": 12_000, "train.learning_rate": rate} for rate in rates]


def main(out, models, data, task, history, horizon):
    for model in models.split(","):
        search = [("standard", each) for each in search_settings(model)]
        for protocol, settings in [("auto", {}), *search, ("standard", {})]:
            overrides = {"history": int(history), **settings}
            record = validated(out, model, data, task, int(horizon), protocol, overrides)
            rate, loss = record.train.learning_rate, record.validation_loss
            steps = record.train_windows // record.train.batch_size
            print(f"{model} {protocol} rate {rate:.2g} steps {steps} {loss:.4g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
