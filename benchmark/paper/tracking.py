"""The paper's own question: which motion gives these loads? Each answer is flown in the simulator.

The desired loads are the noise-free ones of a known motion, whose beginning every method is given.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import process_time
from typing import Self

import numpy as np
from scipy.interpolate import make_lsq_spline

from ...protocols.episodes import Samples
from ...protocols.errors import InputError
from ...protocols.record import Results, Task
from ...protocols.simulator import wing_loads
from ...reports.paper.tracking import Flight, Tracking
from ..inference.trained import Trained, load_model
from ..sweep.jobs import Job
from ..sweep.progress import console
from ..sweep.sweep import Sweep
from ..sweep.variants import resolve
from ..training.setup import arithmetic

GIVEN, END = 160, 448  # samples: the motion is given up to the first, and sought up to the second
SCORED = slice(16, -8)  # of those sought, so that neither end decides the score
INVERSE_HORIZON = 32

# From the given motion and the loads of the whole episode to the rest of the motion.
Method = Callable[[Samples, Samples], Samples]


@dataclass(frozen=True, eq=False)
class TrackingStudy:
    sweep: Sweep
    jobs: Mapping[Task, Job]
    motions: Mapping[str, Sequence[Samples]]  # by where they come from

    @classmethod
    def of(
        cls, sweep: Sweep, model: str, seed: int, partition: str, others: Sequence[Samples]
    ) -> Self:
        """Of `others`, as many are flown as the partition has, from the same positions."""
        dataset = sweep.dataset
        if dataset.info.kind != "simulated" or not dataset.info.rate_hz:
            raise InputError(
                "bench track flies motions in the simulator, so it needs simulated data"
            )
        ids, items = getattr(dataset.splits[0], partition), dataset.episodes.items
        places = [place for place, each in enumerate(items) if each.id in ids]
        motions = {"Simulated data": [items[each].kinematics for each in places]}
        if others:
            chosen = sorted({each * len(others) // len(items) for each in places})
            motions["Given file"] = [others[each] for each in chosen]
        for origin, group in motions.items():
            if min(map(len, group)) < END:
                raise InputError(f"{origin}: bench track needs episodes of {END} samples or more")
        cells = {
            Task.INVERSE: ("gru", INVERSE_HORIZON),
            Task.INVERSE_FUTURE: (model, INVERSE_HORIZON),
            Task.FORWARD_FUTURE: (model, 1),
        }
        jobs = {
            task: sweep.jobs(resolve([name], sweep.protocol), [task], [h], [seed], "tracking")[0]
            for task, (name, h) in cells.items()
        }
        if dataset.history > GIVEN:
            raise InputError(f"bench track gives {GIVEN} samples, so the history can't be longer")
        return cls(sweep, jobs, motions)

    def fly(self, results: Results, partition: str) -> Tracking:
        runs = {task: results.runs[job.spec.name] for task, job in self.jobs.items()}
        models = {task: Trained(run.record, load_model(run), False) for task, run in runs.items()}
        forward = runs[Task.FORWARD_FUTURE].record
        flights = []
        with arithmetic("cpu", threads=1):
            for name, method in _methods(models).items():
                console.print(f"Flying: {name}")
                for origin, motions in self.motions.items():
                    flown = [self._fly(method, each[:END].astype(float)) for each in motions]
                    desired, loads, seconds = map(np.array, zip(*flown, strict=True))
                    errors = np.square((loads - desired) / forward.scalers.loads.std)
                    mse = errors[:, SCORED].mean(axis=(1, 2))
                    flights.append(Flight(name, origin, mse, seconds, desired, loads))
        return Tracking(forward, partition, GIVEN, flights)

    def _fly(self, method: Method, motion: Samples) -> tuple[Samples, Samples, float]:
        """The desired loads, those of the motion found, and the CPU seconds that finding took."""
        rate_hz = self.sweep.dataset.info.rate_hz
        assert rate_hz
        desired, began = wing_loads(motion, rate_hz), process_time()
        found = method(motion[:GIVEN], desired)
        seconds = process_time() - began
        loads = wing_loads(np.vstack([motion[:GIVEN], found]), rate_hz)
        return desired[GIVEN:], loads[GIVEN:], seconds


def _methods(models: Mapping[Task, Trained]) -> dict[str, Method]:
    past, known, forward = (
        models[each] for each in (Task.INVERSE, Task.INVERSE_FUTURE, Task.FORWARD_FUTURE)
    )
    assert forward.record.motion
    spacing = forward.record.motion.spacing

    def continued(start: Samples, loads: Samples) -> Samples:
        ends = range(GIVEN, END, INVERSE_HORIZON)
        forecasts = past.predict([loads[end - past.record.history : end] for end in ends])
        return forecasts.reshape(END - GIVEN, -1)

    def translated(start: Samples, loads: Samples) -> Samples:
        return known.free_run(loads, start)[GIVEN:]

    def smoothed(method: Method) -> Method:
        """By the spline that `invert` uses, fitted to the given motion too so that they join."""
        knots = np.r_[[0] * 3, np.linspace(0, END, END // spacing + 1), [END] * 3]
        times = np.arange(END)
        return lambda start, loads: np.asarray(
            make_lsq_spline(times, np.vstack([start, method(start, loads)]), knots)(times[GIVEN:])
        )

    def optimised(guess: Method | None) -> Method:
        return lambda start, loads: (
            forward.inversion(
                loads[GIVEN:], start, guess=guess(start, loads) if guess else None
            ).kinematics
        )

    first, second, third = (f"{m.record.task} {m.record.label}" for m in (past, known, forward))
    return {
        first: continued,
        f"{first}, smoothed": smoothed(continued),
        f"{second}, smoothed": smoothed(translated),
        f"invert() through {third}": optimised(None),
        f"invert(), started from {second}": optimised(smoothed(translated)),
    }
