"""flapnet's validation MSE beside a baseline's under `auto`, in about ten minutes of one core.

    python -m tests.studies.flapnet OUT

It needs `bench data fetch silverbox` and `bench data fetch wiener-hammerstein`.
"""

import sys

import numpy as np
from scipy import signal
from tabulate import tabulate

from flapbench.protocols.simulator.aerodynamics import wing_loads
from flapbench.protocols.simulator.dataset import NOISE_SHARE, RATE_HZ, simulated_episodes

from .validating import validated

CUTOFF_HZ, SETTLING = 1.0, 100


def wing_with_noise_in_the_band():
    """The simulated wing, with its sensor noise low-passed and of the same variance."""
    kinematics = np.stack([each.kinematics for each in simulated_episodes().items])
    loads = wing_loads(kinematics, RATE_HZ)
    episodes, samples, channels = loads.shape
    white = np.random.RandomState(1).randn(episodes, samples + 2 * SETTLING, channels)
    low_pass = signal.butter(4, CUTOFF_HZ, fs=RATE_HZ, output="sos")
    noise = signal.sosfiltfilt(low_pass, white, axis=1)[:, SETTLING:-SETTLING]
    noisy = loads + np.sqrt(NOISE_SHARE * loads.var((0, 1))) * noise / noise.std()
    return {"kinematics": kinematics, "loads": noisy}


def main(out):
    cases = [
        ("Simulated wing", "simulated", "inverse", 32, "bcs-gru"),
        (
            "Simulated wing, noise in the band",
            wing_with_noise_in_the_band(),
            "inverse",
            32,
            "bcs-gru",
        ),
        *(
            (name, name, task, 1, "gru")
            for name in ("wiener-hammerstein", "silverbox")
            for task in ("forward+future", "forward+future+feedback")
        ),
    ]
    rows = []
    for title, data, task, horizon, baseline in cases:
        short, ours, theirs = (
            validated(out, model, data, task, horizon, overrides=settings).validation_loss
            for model, settings in [
                ("flapnet", {"train.max_steps": 3000}),
                ("flapnet", {}),
                (baseline, {}),
            ]
        )
        rows.append([title, task, short, ours, baseline, theirs, ours / theirs])
    columns = ["Data", "Task", "flapnet, 3,000 steps", "12,000", "Baseline", "12,000", "Ratio"]
    print(tabulate(rows, columns, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main(*sys.argv[1:])
